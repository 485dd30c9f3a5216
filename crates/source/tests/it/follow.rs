//! Following files through growth, rotation and restarts.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::time::{Duration, Instant, SystemTime};

use bricksink_source::{
    Chunk, Follow, History, Memory, Next, Notice, Reading, Source, forget_files, remembered_files,
};

use crate::run::{
    SMALL, Site, every_form, file_history, gzip, lines, objects, parquet, records, rows,
};

/// A follower of a site, whose chunks are delivered at once.
struct Tailing {
    site: Site,
    pattern: &'static str,
    patience: Duration,
    follow: Follow,
    chunks: Vec<Chunk>,
    notices: Vec<Notice>,
}

impl Tailing {
    /// So patient that nothing in a test happens by the passing of time.
    fn of(pattern: &'static str) -> Self {
        Self::with_patience(pattern, Duration::from_secs(3600))
    }

    fn with_patience(pattern: &'static str, patience: Duration) -> Self {
        let follow = Follow::new(Vec::new(), Reading::default(), Memory::Remember);
        let mut tailing = Self {
            site: Site::new(),
            pattern,
            patience,
            follow,
            chunks: Vec::new(),
            notices: Vec::new(),
        };
        tailing.restart();
        tailing
    }

    fn restart(&mut self) {
        let inputs = vec![self.site.path(self.pattern).display().to_string()];
        let follow = Follow::new(inputs, Reading::default(), Memory::Remember);
        self.follow = follow.with_poll_interval(Duration::ZERO).with_patience(self.patience);
        let stored = serde_json::to_string(&self.site.marks).unwrap();
        self.follow.resume(&serde_json::from_str(&stored).unwrap()).unwrap();
    }

    /// False if the source is idle.
    fn step(&mut self) -> bool {
        match self.follow.next(SMALL, Duration::ZERO).unwrap() {
            Next::Chunk(chunk) => {
                chunk.marks.iter().for_each(|mark| mark.apply(&mut self.site.marks));
                self.chunks.push(chunk);
            }
            Next::Marks(marks) => marks.iter().for_each(|mark| mark.apply(&mut self.site.marks)),
            Next::Notice(notice) => self.notices.push(notice),
            Next::Idle => return false,
            other => panic!("{other:?}"),
        }
        true
    }

    /// Reads until the source is idle twice in a row.
    fn catch_up(&mut self) {
        while self.step() || self.step() {}
    }

    fn records(&self) -> Vec<String> {
        self.chunks
            .iter()
            .flat_map(records)
            .map(|(_, bytes)| String::from_utf8(bytes).unwrap())
            .collect()
    }

    fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !holds(self) {
            assert!(
                started.elapsed() < Duration::from_secs(30),
                "{:?} {:?}",
                self.records(),
                self.notices
            );
            if !self.step() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        self.catch_up();
    }

    /// Checks all that has been read so far.
    #[track_caller]
    fn expect(&mut self, expected: &[impl AsRef<str>]) {
        self.catch_up();
        self.until(|it| it.records().len() >= expected.len());
        assert_eq!(self.records(), expected.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    }

    fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = fs::OpenOptions::new().create(true).append(true).open(self.site.path(name));
        file.unwrap().write_all(text.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.site.path(from), self.site.path(to)).unwrap();
    }

    fn copy(&self, from: &str, to: &str) {
        fs::copy(self.site.path(from), self.site.path(to)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.site.path(name)).unwrap();
    }

    fn gzipped(&self, name: &str) -> Vec<u8> {
        gzip(&fs::read_to_string(self.site.path(name)).unwrap())
    }

    fn compress(&self, name: &str) {
        self.site.write(&format!("{name}.gz"), self.gzipped(name));
        self.remove(name);
    }

    /// Makes a file look as if it had been quiet for this many hours.
    fn age(&self, name: &str, hours: u64) {
        let file = fs::File::options().write(true).open(self.site.path(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }
}

#[test]
fn a_growing_file_is_read_to_its_last_line_break() {
    let mut it = Tailing::of("");
    it.append("app.log", lines(0..2) + "{\"id\"");
    it.expect(&objects(0..2));
    it.append("app.log", ":2}");
    it.expect(&objects(0..2));
    it.restart();
    it.append("app.log", "\n".to_owned() + &lines(3..9000));
    it.expect(&objects(0..9000));
    it.append("app.log", lines(9000..9001));
    it.expect(&objects(0..9001));
    assert_eq!(it.chunks.last().unwrap().span.first_line, 9001);
    assert_eq!(it.notices, []);
}

#[test]
fn a_file_of_any_form_is_read_once_however_slowly_it_arrives() {
    for (name, content) in every_form(0..100) {
        let mut it = Tailing::with_patience("", Duration::from_millis(40));
        for piece in content.chunks(content.len() / 7) {
            it.append(name, piece);
            it.catch_up();
        }
        it.expect(&objects(0..100));
        it.rename(name, &format!("done-{name}"));
        it.restart();
        it.expect(&objects(0..100));
    }
}

#[test]
fn csv_keeps_its_header_through_growth_and_rotation() {
    let mut it = Tailing::of("");
    it.append("a.csv", "id;name\n1;\"two\nlines\"\n2;b");
    it.age("a.csv", 2);
    it.expect(&["1;\"two\nlines\""]);
    it.append("a.csv", "c\n");
    it.rename("a.csv", "a.csv.1");
    it.append("a.csv", "id;name\n3;d\n");
    it.age("a.csv", 2);
    it.restart();
    it.expect(&["1;\"two\nlines\"", "2;bc", "3;d"]);
    assert!(
        it.chunks.iter().all(|chunk| chunk.span.input.layout == it.chunks[0].span.input.layout)
    );
}

#[test]
fn a_last_line_without_a_break_waits_until_it_is_surely_whole() {
    let mut it = Tailing::of("");
    it.append("a.json", "{\"id\":0}");
    it.append("b.csv", "id,n\n1,1\n2,2");
    it.age("b.csv", 2);
    it.expect(&["1,1"]);
    it.age("a.json", 2);
    it.expect(&["1,1", "{\"id\":0}"]);
    it.rename("b.csv", "b.csv.1");
    it.expect(&["1,1", "{\"id\":0}", "2,2"]);
}

/// Each way to rotate, with the new name among the inputs or not, while running or while down.
#[test]
fn rotation_loses_and_doubles_nothing_and_keeps_the_order() {
    let rotations: [fn(&Tailing); 5] = [
        |it| it.rename("app.log", "app.log.1"),
        |it| it.rename("app.log", "unrelated.old"),
        |it| (it.rename("app.log", "app.log-20270104"), it.compress("app.log-20270104")).1,
        |it| drop((it.copy("app.log", "app.log.1"), it.site.write("app.log", ""))),
        |it| {
            drop((
                it.site.write("app-1.log.gz", it.gzipped("app.log")),
                it.site.write("app.log", ""),
            ))
        },
    ];
    for (index, rotate) in rotations.iter().enumerate() {
        for (pattern, is_down, size) in
            [("", false, 9), ("", true, 9000), ("app.log", false, 9000), ("*.log", true, 9)]
        {
            let mut it = Tailing::of(pattern);
            it.append("app.log", lines(0..size));
            it.expect(&objects(0..size));
            it.append("app.log", lines(size..size + 5));
            rotate(&it);
            // The new file is longer than the old one was, so that its size tells nothing.
            it.append("app.log", lines(size + 5..2 * size + 20));
            let later = SystemTime::now() + Duration::from_secs(1);
            fs::File::options()
                .write(true)
                .open(it.site.path("app.log"))
                .unwrap()
                .set_modified(later)
                .unwrap();
            if is_down {
                it.restart();
            }
            it.catch_up();
            it.restart();
            it.catch_up();
            assert!(it.records() == objects(0..2 * size + 20), "rotation {index} of {pattern:?}");
            assert_eq!(it.notices, []);
        }
    }
}

#[test]
fn generations_that_were_rotated_away_unseen_are_loaded_but_older_ones_are_not() {
    let mut it = Tailing::of("app.log");
    it.append("app.log.9", lines(90..99));
    it.age("app.log.9", 9);
    it.append("app.log", lines(0..3));
    it.expect(&objects(0..3));
    it.append("app.log", lines(3..6));
    it.rename("app.log", "app.log.2");
    it.age("app.log.2", 2);
    it.site.write("app.log.1.gz", gzip(&lines(6..9)));
    it.age("app.log.1.gz", 1);
    it.append("app.log", lines(9..12));
    it.append("app.err", lines(70..79));
    it.restart();
    it.expect(&objects(0..12));
}

#[test]
fn a_file_that_is_moved_far_away_or_deleted_is_read_to_its_end() {
    let mut it = Tailing::of("in");
    it.site.write("in/a.log", lines(0..2));
    it.site.write("out/.keep", "");
    it.expect(&objects(0..2));
    it.rename("in/a.log", "out/b");
    it.catch_up();
    it.append("out/b", lines(2..4));
    it.expect(&objects(0..4));
    it.append("out/b", lines(4..6));
    it.remove("out/b");
    it.expect(&objects(0..6));
}

#[test]
fn a_copy_that_missed_the_last_lines_doubles_nothing() {
    let mut it = Tailing::of("");
    it.append("app.log", lines(0..50));
    it.copy("app.log", "app.log.1");
    it.append("app.log", lines(50..60));
    it.expect(&objects(0..60));
    it.site.write("app.log", lines(60..62));
    it.expect(&objects(0..62));
    it.compress("app.log.1");
    it.age("app.log.1.gz", 2);
    it.restart();
    it.expect(&objects(0..62));
}

#[test]
fn files_that_only_start_alike_are_all_loaded() {
    let mut it = Tailing::with_patience("", Duration::from_millis(200));
    it.site.write("app.log", lines(0..1));
    it.expect(&objects(0..1));
    it.site.write("app-2.log", lines(0..2));
    it.until(|it| it.records().len() == 3);
    it.site.write("elsewhere/app.log", lines(0..1));
    it.site.write("other.log", lines(0..1));
    it.until(|it| it.records().len() == 5);
    it.rename("app.log", "app.log.1");
    it.site.write("app.log", lines(0..1) + &lines(7..8));
    it.until(|it| it.records().len() == 7);
}

#[test]
fn a_writer_that_keeps_its_offset_after_truncation_loses_nothing() {
    let mut it = Tailing::of("");
    let mut writer = fs::File::create(it.site.path("app.log")).unwrap();
    writer.write_all(lines(0..50).as_bytes()).unwrap();
    it.expect(&objects(0..50));
    writer.set_len(0).unwrap();
    writer.write_all(lines(50..52).as_bytes()).unwrap();
    assert_ne!(writer.seek(SeekFrom::End(0)).unwrap(), lines(50..52).len() as u64);
    it.expect(&objects(0..52));
    it.restart();
    writer.write_all(lines(52..53).as_bytes()).unwrap();
    it.expect(&objects(0..53));
}

#[test]
fn a_file_that_is_written_again_with_more_lines_gives_only_those() {
    let mut it = Tailing::of("");
    it.append("a.jsonl", lines(0..40));
    it.expect(&objects(0..40));
    it.site.write("a.jsonl", lines(0..10));
    it.catch_up();
    it.append("a.jsonl", lines(10..45));
    it.expect(&objects(0..45));
    it.site.write(".a.tmp", lines(0..50));
    it.rename(".a.tmp", "a.jsonl");
    it.expect(&objects(0..50));
}

#[test]
fn an_edited_file_is_refused_and_a_broken_one_stops_no_other() {
    let mut it = Tailing::of("");
    it.append("a.jsonl", lines(0..40));
    it.expect(&objects(0..40));
    it.site.write("a.jsonl", lines(1..40));
    it.site.write("b.zip", "PK\x03\x04");
    it.site.write("c.parquet", parquet(&rows(40..42)));
    it.age("a.jsonl", 1);
    it.age("b.zip", 1);
    it.expect(&objects(0..42));
    it.until(|it| it.notices.len() == 2);
    let notices: String = it.notices.iter().map(Notice::to_string).collect();
    assert!(notices.contains("mostly repeats") && notices.contains("ZIP"), "{notices}");
}

#[test]
fn plain_loads_and_following_know_each_other() {
    let mut it = Tailing::of("");
    it.site.append("a.jsonl", lines(0..5));
    it.site.append("b.jsonl", lines(5..9));
    it.append("a.jsonl", lines(9..10));
    it.rename("b.jsonl", "c");
    it.rename("c", "b.jsonl");
    it.restart();
    it.expect(&objects(9..10));
    let grown = lines(0..5) + &lines(9..12);
    assert_eq!(it.site.append("a.jsonl", grown).records(), objects(10..12));

    it.restart();
    it.remove("b.jsonl");
    it.expect(&objects(9..10));
    assert_eq!(remembered_files(&it.site.marks).len(), 1);
    assert_eq!(forget_files(&it.site.marks, None).len(), 2);
}

#[test]
fn a_chunk_can_be_read_again_after_its_file_was_rotated() {
    let mut it = Tailing::of("");
    it.append("app.log", lines(0..30));
    it.catch_up();
    it.rename("app.log", "app.log.1");
    it.compress("app.log.1");
    it.append("app.log", lines(30..60));
    let history = file_history();
    for chunk in &it.chunks {
        assert_eq!(records(&history.reread(&chunk.span).unwrap().unwrap()), records(chunk));
    }
}

#[test]
fn the_state_stays_flat_as_files_come_and_go() {
    let mut it = Tailing::with_patience("", Duration::ZERO);
    for round in 0..30 {
        let names: Vec<_> =
            (round * 50..round * 50 + 50).map(|id| (id, format!("{id:04}.jsonl"))).collect();
        names.iter().for_each(|(id, name)| it.append(name, lines(*id..id + 1)));
        it.expect(&objects(0..round * 50 + 50));
        names.iter().for_each(|(_, name)| it.remove(name));
        it.catch_up();
    }
    assert!((1000..=1100).contains(&it.site.marks.len()), "{}", it.site.marks.len());
}

/// Looks, and is killed, between any two steps of logrotate's, with checkpoints that lag behind.
#[test]
fn seeded_rotations_with_kills_give_each_record_once() {
    for seed in 0..60 {
        let (mut random, mut it, mut written) =
            (fastrand::Rng::with_seed(seed), Tailing::of(""), 0);
        let mut meanwhile = |it: &mut Tailing| {
            for _ in 0..random.usize(0..4) {
                it.step();
            }
            if random.u8(0..5) == 0 {
                let (marks, delivered) = (it.site.marks.clone(), it.chunks.len());
                it.step();
                it.site.marks = marks;
                it.chunks.truncate(delivered);
                it.restart();
            }
            random.u32(1..30)
        };
        for generation in 0..6 {
            for _ in 0..2 {
                let count = meanwhile(&mut it);
                let text = lines(written..written + count);
                it.append("app.log", &text[..text.len() - 3]);
                meanwhile(&mut it);
                it.append("app.log", &text[text.len() - 3..]);
                written += count;
            }
            for older in (2..=generation).rev() {
                it.rename(&format!("app.log.{older}.gz"), &format!("app.log.{}.gz", older + 1));
                meanwhile(&mut it);
            }
            if generation > 0 {
                it.rename("app.log.1", "app.log.2");
                let packed = it.gzipped("app.log.2");
                for half in packed.chunks(packed.len().div_ceil(2)) {
                    meanwhile(&mut it);
                    it.append("app.log.2.gz", half);
                }
                meanwhile(&mut it);
                it.remove("app.log.2");
            }
            if meanwhile(&mut it) % 2 == 0 {
                it.rename("app.log", "app.log.1");
                continue;
            }
            let text = fs::read(it.site.path("app.log")).unwrap();
            for half in text.chunks(text.len().div_ceil(2)) {
                it.append("app.log.1", half);
                meanwhile(&mut it);
            }
            it.site.write("app.log", "");
        }
        it.restart();
        it.until(|it| it.records().len() >= written as usize);
        let (mut found, mut expected) = (it.records(), objects(0..written));
        found.sort();
        expected.sort();
        assert!(found == expected, "seed {seed}: {} records for {written}", found.len());
    }
}

/// The marks are those after `a.log` and `b.log` were loaded and `b.log` was deleted.
#[cfg(unix)]
#[test]
fn marks_of_the_first_release_still_know_rotated_files() {
    let mut it = Tailing::of("");
    let dir = it.site.dir.path().canonicalize().unwrap();
    let marks = include_str!("../fixtures/v1/followed.json").replace("DIR", dir.to_str().unwrap());
    it.site.marks = serde_json::from_str(&marks).unwrap();
    it.append("a.log", lines(0..21));
    it.append("b.log.1", lines(100..115));
    it.restart();
    it.expect(&objects(20..21));
    it.append("b.log.1", lines(115..121));
    it.expect(&[objects(20..21), objects(120..121)].concat());
}
