use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bricksink_disk::{Disk, MemoryDisk};
use bricksink_record::{Layout, Records, Rules};
use bricksink_source::{
    ChunkLimits, ErrorKind, History, Input, Intake, Marks, Next, Notice, Reading, Source,
    StoredHistory, Stream, Ticket, WhenFull, export_spool,
};
use bricksink_spool::{Limits, Spool};

use crate::run::{Run, SMALL, empty_dlq, gzip, lines, objects, records, rows};

const PATIENCE: Duration = Duration::from_secs(30);

fn open(disk: &MemoryDisk, cap: u64, when_full: WhenFull) -> Intake {
    let limits = Limits::default().with_max_bytes(cap);
    Intake::new(Spool::open(Arc::new(disk.clone()), "/spool", limits).unwrap(), when_full)
}

fn roomy(disk: &MemoryDisk) -> Intake {
    open(disk, 1 << 20, WhenFull::Block)
}

fn history(intake: &Intake) -> StoredHistory {
    StoredHistory::new(Some(intake.spool().clone()), empty_dlq())
}

fn input(layout: Layout) -> Arc<Input> {
    Arc::new(Input::new("pushed", layout, Rules::default(), "append".into()))
}

fn push(intake: &Intake, id: u32) -> Ticket {
    let text = Records::Text(objects(id..id + 1).remove(0).into());
    intake.append(&input(Layout::JsonLines), text, u64::from(id) + 1, 1).unwrap()
}

/// Gives a few bytes at a time.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.by_ref().take(self.1.u64(1..20)).read(buffer)
    }
}

#[test]
fn records_and_line_numbers_do_not_depend_on_how_the_pipe_delivers() {
    let csv =
        "id,note\r\n1,\"two\r\nlines\"\r\n\r\n2,\"stray\r\n3,c\r\n4,\"d\"\r\n5,e\r\n6,f".repeat(3);
    let inputs: [(&str, Vec<u8>); 4] = [
        ("stdin", lines(0..50).replace("5}\n", "5}\n\n\n").into()),
        ("stdin", gzip(&lines(0..50))),
        ("stdin", format!("[\n{}\n]", objects(0..50).join(",\n")).into()),
        ("stdin.csv", csv.into()),
    ];
    for (seed, (name, bytes)) in (0..80).zip(inputs.iter().cycle()) {
        let intake = roomy(&MemoryDisk::new(0));
        intake
            .pump(name, Trickle(bytes, fastrand::Rng::with_seed(seed)), &Reading::default())
            .unwrap();
        intake.close();
        let limits = ChunkLimits { bytes: 4096, records: 100 };
        let run = Run::of(&mut intake.source(), &mut Marks::new(), limits, usize::MAX);
        let direct =
            Stream::new(*name, Box::new(std::io::Cursor::new(bytes.clone())), Reading::default());
        assert_eq!(run.numbered(), Run::whole(direct).numbered(), "seed {seed}");
        assert!(run.chunks.len() <= 3, "seed {seed}: {} chunks", run.chunks.len());
        run.assert_rereads(&history(&intake));
    }
}

#[test]
fn a_record_is_not_held_back_while_the_pipe_is_idle() {
    let intake = roomy(&MemoryDisk::new(0));
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut source = intake.source();
    std::thread::scope(|scope| {
        scope.spawn(|| intake.pump("stdin", reader, &Reading::default()).unwrap());
        writer.write_all(b"{}\n{\"half").unwrap();
        let next = source.next(SMALL, PATIENCE).unwrap();
        let after = source.next(SMALL, Duration::ZERO).unwrap();
        drop(writer);
        assert!(matches!(next, Next::Chunk(chunk) if records(&chunk) == [(1, b"{}".to_vec())]));
        assert!(matches!(after, Next::Idle));
    });
    assert_eq!(intake.accepted(), 2);
}

#[test]
fn an_earlier_runs_records_come_first_once_and_under_their_own_input() {
    let (disk, mut marks) = (MemoryDisk::new(0), Marks::new());
    let intake = roomy(&disk);
    let last = (0..25).map(|id| push(&intake, id)).collect::<Vec<_>>()[24];
    intake.wait_synced(last).unwrap();
    assert_eq!(Run::of(&mut intake.source(), &mut marks, SMALL, 1).records(), objects(0..10));
    disk.crash();

    let intake = roomy(&disk);
    let reading = Reading { intent: "merge".into(), ..Reading::default() };
    intake.pump("stdin.csv", &b"id,name\n25,a\n"[..], &reading).unwrap();
    intake.close();
    let run = Run::of(&mut intake.source(), &mut marks, SMALL, usize::MAX);
    assert_eq!(run.records(), [objects(10..25), vec!["25,a".into()]].concat());
    let intents: Vec<_> = run.chunks.iter().map(|chunk| &chunk.span.input.intent).collect();
    assert_eq!(intents, ["append", "append", "merge"]);
    assert_eq!((intake.accepted(), intake.backlog_records()), (1, 16));

    let spans: Vec<_> = run.chunks.into_iter().map(|chunk| chunk.span).collect();
    (0..2).for_each(|_| history(&intake).release(&spans).unwrap());
    assert_eq!(intake.backlog_records(), 0);
    assert!(history(&intake).reread(&spans[0]).unwrap().is_none());
}

#[test]
fn the_checkpoint_of_another_spool_skips_nothing() {
    let mut marks = Marks::new();
    for _ in 0..2 {
        let intake = roomy(&MemoryDisk::new(0));
        push(&intake, 0);
        assert_eq!(Run::of(&mut intake.source(), &mut marks, SMALL, 1).records(), objects(0..1));
    }
}

#[test]
fn arrow_batches_are_stored_and_joined() {
    let intake = roomy(&MemoryDisk::new(0));
    for first in [0, 4] {
        intake
            .append(
                &input(Layout::Arrow),
                Records::Arrow(rows(first..first + 4)),
                u64::from(first) + 1,
                4,
            )
            .unwrap();
    }
    let run = Run::of(&mut intake.source(), &mut Marks::new(), ChunkLimits::default(), 1);
    assert_eq!(run.records(), objects(0..8));
    run.assert_rereads(&history(&intake));
}

#[test]
fn a_blocked_intake_asks_for_a_flush_and_goes_on_once_there_is_room() {
    let intake = open(&MemoryDisk::new(0), 3000, WhenFull::Block);
    let (mut source, mut held, mut delivered) = (intake.source(), Vec::new(), Run::default());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            intake.pump("stdin", lines(0..2000).as_bytes(), &Reading::default()).unwrap();
            intake.close();
        });
        loop {
            match source.next(SMALL, PATIENCE).unwrap() {
                Next::Chunk(chunk) => {
                    held.push(chunk.span.clone());
                    delivered.chunks.push(chunk);
                }
                Next::Flush => history(&intake).release(&std::mem::take(&mut held)).unwrap(),
                _ => break intake.close(),
            }
        }
    });
    assert_eq!((delivered.records(), intake.dropped()), (objects(0..2000), 0));
}

#[test]
fn dropping_is_counted_and_closing_refuses() {
    let intake = open(&MemoryDisk::new(0), 1000, WhenFull::Drop);
    let kept = (0..20).filter(|&id| !push(&intake, id).is_dropped()).count() as u32;
    intake.close();
    assert_eq!(Run::whole(intake.source()).records(), objects(0..kept));
    assert!(kept < 20 && intake.accepted() + intake.dropped() == 20);
    let refused = intake.pump("stdin", &b"{}\n"[..], &Reading::default());
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn a_flush_follows_the_records_before_it_also_after_a_resume() {
    let intake = roomy(&MemoryDisk::new(0));
    push(&intake, 0);
    intake.flush();
    let mut source = intake.source();
    for _ in 0..2 {
        source.resume(&Marks::new()).unwrap();
        let events = [(); 3].map(|()| source.next(SMALL, Duration::ZERO).unwrap());
        assert!(matches!(events, [Next::Chunk(_), Next::Flush, Next::Idle]), "{events:?}");
    }
}

#[test]
fn damage_is_reported_and_the_rest_delivered() {
    let disk = MemoryDisk::new(0);
    let intake = roomy(&disk);
    (0..3).for_each(|id| assert!(!push(&intake, id).is_dropped()));
    intake.close();
    let path = Path::new("/spool/000000000001.segment");
    let mut bytes = disk.read(path).unwrap();
    let at = bytes.windows(6).position(|window| window == b"\"id\":1").unwrap();
    bytes[at] = b'!';
    disk.create(path).unwrap().write_all(&bytes).unwrap();
    let run = Run::whole(intake.source());
    assert_eq!(run.records(), [objects(0..1), objects(2..3)].concat());
    assert!(matches!(run.notices[..], [Notice::SpoolDamage { records: Some(1), .. }]));
}

#[test]
fn an_export_is_the_original_text_with_its_headers() {
    let disk = MemoryDisk::new(0);
    let intake = roomy(&disk);
    let csv = "id;\"a;b\"\n1;\"x\ny\"\n2;z\n";
    intake.pump("stdin.csv", csv.as_bytes(), &Reading::default()).unwrap();
    push(&intake, 7);
    let mut text = Vec::new();
    let exported = export_spool(Arc::new(disk), Path::new("/spool"), &mut text).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), format!("{csv}{{\"id\":7}}\n"));
    assert_eq!((exported.records, exported.sections), (3, 2));
}

#[test]
fn a_large_entry_is_cut_into_chunks_that_survive_a_crash_one_by_one() {
    let limits = ChunkLimits { bytes: 8 << 10, records: 700 };
    for (layout, text) in
        [(Layout::JsonLines, lines(0..3000)), (Layout::JsonValues, objects(0..3000).join(" ,\n"))]
    {
        let (disk, mut marks, mut found) = (MemoryDisk::new(0), Marks::new(), Vec::new());
        let intake = roomy(&disk);
        intake.offer(&input(layout), text.as_bytes(), 1, 3000, None).unwrap();
        intake.sync().unwrap();
        while found.len() < 3000 {
            disk.crash();
            let intake = roomy(&disk);
            intake.close();
            let run = Run::of(&mut intake.source(), &mut marks, limits, 2);
            assert!(
                run.chunks.iter().all(|chunk| chunk.span.records <= 700 && chunk.bytes < 9 << 10)
            );
            assert_eq!(intake.backlog_records(), 3000 - found.len() as u64);
            let exported = export_spool(Arc::new(disk.clone()), Path::new("/spool"), Vec::new());
            assert_eq!(exported.unwrap().records, intake.backlog_records());
            run.assert_rereads(&history(&intake));
            found.extend(run.numbered());
        }
        assert_eq!(
            found,
            (1..).zip(objects(0..3000).into_iter().map(Vec::from)).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_broken_pipe_is_still_broken_after_a_resume() {
    let packed = gzip(&lines(0..5));
    let cut_off = std::io::Cursor::new(packed[..packed.len() - 4].to_vec());
    let (mut stream, mut marks) =
        (Stream::new("pipe", Box::new(cut_off), Reading::default()), Marks::new());
    assert_eq!(Run::of(&mut stream, &mut marks, SMALL, 1).records(), objects(0..5));
    for _ in 0..2 {
        assert_eq!(stream.next(SMALL, PATIENCE).unwrap_err().kind(), ErrorKind::Malformed);
        stream.resume(&marks).unwrap();
    }
}
