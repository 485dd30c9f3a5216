//! What a second run does with each file.

use bricksink_source::{
    Chain, ChunkLimits, Files, Memory, Notice, Reading, forget_files, remembered_files,
};

use crate::run::{Run, SMALL, Site, every_form, gzip, lines, objects, parquet, rows};

const ALL: usize = usize::MAX;

#[test]
fn each_record_comes_once_wherever_runs_are_killed() {
    let forms = every_form(0..60);
    let names: Vec<_> = forms.iter().map(|(name, _)| *name).collect();
    let mut site = Site::new();
    forms.iter().for_each(|(name, content)| drop(site.write(name, content)));
    let expected = Run::whole(site.files(&names, Memory::Off)).numbered();
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let memory = [Memory::Remember, Memory::Force, Memory::ThisRun][seed as usize % 3];
        if memory == Memory::Remember {
            site.marks.clear();
        }
        let (mut files, mut loaded) = (site.files(&names, memory), Vec::new());
        loop {
            let limits = ChunkLimits { bytes: rng.usize(1..400), records: rng.usize(1..30) };
            // Chunks that are read ahead and then given up must come again.
            Run::of(&mut files, &mut site.marks.clone(), limits, rng.usize(..3));
            let most = rng.usize(1..12);
            let run = Run::of(&mut files, &mut site.marks, limits, most);
            loaded.extend(run.numbered());
            if run.chunks.len() < most {
                break;
            } else if rng.bool() {
                files = site.files(&names, memory);
            }
        }
        assert_eq!(loaded, expected, "seed {seed}");
        assert!(
            remembered_files(&site.marks).iter().all(|file| file.complete && !file.unfinished_run)
        );
    }
}

#[test]
fn a_loaded_file_is_skipped_until_it_is_forgotten() {
    for (name, content) in every_form(0..30) {
        let mut site = Site::new();
        site.append(name, &content);
        let again = site.append(name, &content);
        assert_eq!(
            (again.chunks.len(), again.notices),
            (0, vec![Notice::Skipped { path: site.path(name) }])
        );
        assert_eq!(remembered_files(&site.marks)[0].records, 30);

        std::fs::remove_file(site.path(name)).unwrap();
        assert_eq!(forget_files(&site.marks, Some(&site.path("other"))), []);
        forget_files(&site.marks, Some(&site.path(name)))
            .iter()
            .for_each(|mark| mark.apply(&mut site.marks));
        assert_eq!(site.append(name, &content).records(), objects(0..30));
    }
}

#[test]
fn a_grown_file_continues() {
    for ((name, short), (_, long)) in every_form(0..30).into_iter().zip(every_form(0..45)).take(9) {
        let mut site = Site::new();
        site.append(name, short);
        let run = site.append(name, long);
        assert_eq!(run.records(), objects(30..45), "{name}");
        assert!(matches!(run.notices[..], [Notice::Continued { .. }]), "{name}");
    }
    let mut site = Site::new();
    site.append("a.csv", "id;name\n1;a\n");
    let run = site.append("a.csv", "id;name\n1;a\n2;b\n");
    assert_eq!(run.numbered(), [(3, b"2;b".to_vec())]);
    assert_eq!(run.notices, [Notice::Continued { path: site.path("a.csv"), line: 3 }]);
}

#[test]
fn a_file_that_is_mended_past_its_fault_continues() {
    let mut site = Site::new();
    let broken = site.append("a.json", "[{\"id\":0},\n{\"id\":1},\n{\"id\" 2},\n{\"id\":3}]");
    assert!(broken.stop_reason().contains("line 3"));
    let mended = site.append("a.json", "[{\"id\":0},\n{\"id\":1},\n{\"id\":2},\n{\"id\":3}]");
    assert_eq!([broken.records(), mended.records()].concat(), objects(0..4));

    let whole = gzip(&lines(0..5000));
    let (cut, fetched) =
        (site.append("a.gz", &whole[..whole.len() / 2]), site.append("a.gz", &whole));
    assert!(!cut.chunks.is_empty());
    assert_eq!([cut.records(), fetched.records()].concat(), objects(0..5000));
}

#[test]
fn a_last_line_that_was_unfinished_stops_the_file() {
    let mut site = Site::new();
    site.append("a.csv", "id,total\n1,10\n2,2");
    let run = site.append("a.csv", "id,total\n1,10\n2,20\n3,30\n");
    assert!(run.chunks.is_empty() && run.stop_reason().contains("line 3 was still being written"));
}

#[test]
fn new_content_is_loaded_and_repeated_content_is_not() {
    let mended = |ids| lines(ids).replace(":0}", ":-1}").replace(":7}", ":-7}");
    let reversed = |ids| objects(ids).into_iter().rev().collect::<Vec<_>>().join("\n");
    let beats = |ids| lines(ids).replace("0}\n", "0}\n{\"beat\":1}\n");
    let cases = [
        ("the nightly export", lines(0..20_000), lines(20_000..40_000), false),
        ("a small overlap", lines(0..20_000), lines(18_000..38_000), false),
        ("one new record", lines(0..1), lines(1..2), false),
        ("a few new records after many", lines(0..20_000), lines(20_000..20_010), false),
        ("many new records after a few", lines(0..3), lines(3..20_000), false),
        ("shared heartbeats", beats(0..20_000), beats(20_000..25_000), false),
        ("two mended of many", lines(0..20_000), mended(0..20_000), true),
        ("one mended of three", lines(0..3), mended(0..3), true),
        ("mended and much grown", lines(0..2000), mended(0..20_000), true),
        ("another order", lines(0..20_000), reversed(0..20_000), true),
        ("a large overlap", lines(0..20_000), lines(4000..24_000), true),
        ("the start alone", lines(0..20_000), lines(0..100), true),
        ("the second half alone", lines(0..20_000), lines(10_000..20_000), true),
        ("saved with spaces", lines(0..500), lines(0..500).replace(':', ": "), true),
    ];
    for (case, old, new, repeats) in cases {
        let mut site = Site::new();
        site.append("a.jsonl", old);
        let run = site.append("a.jsonl", &new);
        if repeats {
            assert!(run.chunks.is_empty(), "{case}");
            assert!(
                run.stop_reason().contains("dlq replay") && run.stop_reason().contains("--force")
            );
        } else {
            assert_eq!((run.records().len(), run.notices), (new.lines().count(), vec![]), "{case}");
        }
    }
}

#[test]
fn repeats_are_seen_through_a_spreadsheet_and_in_parquet() {
    let mut site = Site::new();
    site.append("a.csv", "id,name\n1,a\n2,b\n3,c\n");
    site.append("a.csv", "id;name\r\n1;\"a\"\r\n2;\"B\"\r\n3;\"c\"\r\n").stop_reason();
    site.append("a.parquet", parquet(&rows(0..300)));
    site.append("a.parquet", parquet(&rows(3..303))).stop_reason();
    assert_eq!(site.append("a.parquet", parquet(&rows(300..600))).records(), objects(300..600));
}

#[test]
fn replacing_a_file_during_an_unfinished_run_is_reported() {
    let mut site = Site::new();
    let path = site.write("a.jsonl", lines(0..100));
    site.load_some(&["a.jsonl"], Memory::Remember, 2);
    let run = site.append("a.jsonl", lines(100..130));
    assert_eq!(
        (run.records(), run.notices),
        (objects(100..130), vec![Notice::NeverRead { path, line: 21 }])
    );
}

#[test]
fn a_forced_load_is_remembered_and_other_modes_are_not() {
    let mut site = Site::new();
    site.write("a", lines(0..30));
    let counts = [
        Memory::ThisRun,
        Memory::ThisRun,
        Memory::Force,
        Memory::Force,
        Memory::Remember,
        Memory::ThisRun,
    ]
    .map(|memory| site.load_some(&["a"], memory, ALL).records().len());
    assert_eq!(counts, [30, 30, 30, 30, 0, 30]);
}

#[test]
fn an_unfinished_run_is_resumed_only_by_the_same_command() {
    let mut site = Site::new();
    let path = site.write("a", lines(0..30));
    site.load_some(&["a"], Memory::ThisRun, 1);
    let other = Reading { intent: "other keys".into(), ..Reading::default() };
    let run =
        Run::of(&mut Files::new(vec![path], other, Memory::ThisRun), &mut site.marks, SMALL, ALL);
    assert_eq!((run.records(), site.marks.len()), (objects(0..30), 0));
}

#[test]
fn a_file_named_twice_is_read_once() {
    let mut site = Site::new();
    site.write("sub/a", lines(0..5));
    assert_eq!(
        site.load_some(&["sub/a", "sub/../sub/a"], Memory::ThisRun, ALL).records(),
        objects(0..5)
    );
    let member = || Box::new(site.files(&["sub/a"], Memory::Remember));
    assert_eq!(Run::whole(Chain::new(vec![member(), member()])).records(), objects(0..5));
}

#[test]
fn a_chain_stays_unfinished_until_its_last_member_ends() {
    let mut site = Site::new();
    site.write("a", lines(0..10));
    site.write("b", lines(10..40));
    let mut load = |most| {
        let member = |name| Box::new(site.files(&[name], Memory::Force));
        let mut chain = Chain::new(vec![member("a"), member("b")]);
        Run::of(&mut chain, &mut site.marks, SMALL, most).records()
    };
    assert_eq!([load(2), load(ALL), load(ALL)], [objects(0..20), objects(20..40), objects(0..40)]);
}

#[test]
fn resuming_does_not_report_this_runs_own_work() {
    let mut site = Site::new();
    site.write("a", lines(0..10));
    site.write("b", lines(10..40));
    let mut files = site.files(&["a", "b"], Memory::Remember);
    Run::of(&mut files, &mut site.marks, SMALL, 2);
    let run = Run::of(&mut files, &mut site.marks, SMALL, ALL);
    assert_eq!((run.records(), run.notices), (objects(20..40), vec![]));
}
