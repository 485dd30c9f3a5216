use std::path::Path;
use std::sync::Arc;

use bricksink_disk::{Disk, MemoryDisk, OsDisk};
use bricksink_spool::{ErrorKind, Item, NewEntry, Position, Spool, backlog, status, verify};

use crate::{DIR, entry, fill, items, limits, numbers, open};

#[test]
fn version_1_spools_open() {
    let fixture = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1"));
    let copy = tempfile::tempdir().unwrap();
    for name in OsDisk.list(fixture).unwrap() {
        std::fs::copy(fixture.join(&name), copy.path().join(name)).unwrap();
    }
    let spool = Spool::open(Arc::new(OsDisk), copy.path(), limits(1 << 20)).unwrap();
    let entries = items(&spool).into_iter().map(|item| match item {
        Item::Entry(entry) => (entry.label, entry.first_line, entry.records, entry.data),
        Item::Damage(damage) => panic!("{damage:?}"),
    });
    let label = "a label that two entries share";
    let expected = [(label.into(), 2, 2, "b\nc\n".into()), ("another".into(), 1, 1, "d\n".into())];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
    assert_eq!((spool.id().as_str(), spool.backlog_records()), ("da21cb88c2fe0696", 3));
}

#[test]
fn only_one_process_has_it_open() {
    let disk = MemoryDisk::new(0);
    let _spool = open(&disk, 4000);
    assert_eq!(
        Spool::open(Arc::new(disk), DIR, limits(4000)).unwrap_err().kind(),
        ErrorKind::Locked
    );
}

#[test]
fn the_cap_holds_across_restarts_and_releasing_frees_the_disk() {
    let disk = MemoryDisk::new(0);
    let ends = fill(&open(&disk, 4000), 0..20);
    let spool = open(&disk, 4000);
    assert_eq!((spool.bytes(), spool.try_append(&entry(20)).unwrap()), (4000, None));
    spool.release(ends[9]).unwrap();
    assert_eq!((spool.bytes(), spool.backlog_records()), (2200, 20));
    spool.release(fill(&spool, 20..21)[0]).unwrap();
    assert_eq!(disk.list(Path::new(DIR)).unwrap(), ["cursor", "lock"]);
}

#[test]
fn an_entry_above_the_cap_gets_the_spool_to_itself() {
    let spool = open(&MemoryDisk::new(0), 100);
    let end = fill(&spool, 0..1)[0];
    assert_eq!(spool.try_append(&entry(1)).unwrap(), None);
    spool.release(end).unwrap();
    assert!(spool.try_append(&entry(1)).unwrap().is_some());
}

#[test]
fn a_full_disk_is_waited_out_and_can_be_drained() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, 8000);
    let ends = fill(&spool, 0..7);
    disk.set_capacity(Some(disk.used_bytes() + 50));
    assert_eq!(spool.try_append(&entry(7)).unwrap(), None);
    spool.release(ends[5]).unwrap();
    fill(&spool, 7..8);
    assert_eq!(numbers(&items(&spool)), [6, 7]);
}

#[test]
fn headroom_is_left_for_delivery() {
    let disk = MemoryDisk::new(0);
    disk.set_capacity(Some(10_000));
    let spool = Spool::open(Arc::new(disk.clone()), DIR, limits(8000).with_headroom(6000)).unwrap();
    while spool.try_append(&entry(0)).unwrap().is_some() {}
    assert!((3000..=4000).contains(&disk.used_bytes()), "{}", disk.used_bytes());
}

#[test]
fn closing_frees_a_blocked_writer() {
    let spool = open(&MemoryDisk::new(0), 200);
    fill(&spool, 0..1);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| spool.append(&entry(1)));
        spool.close();
        assert_eq!(writer.join().unwrap().unwrap_err().kind(), ErrorKind::Closed);
    });
    assert_eq!(numbers(&items(&spool)), [0]);
}

#[test]
fn nothing_is_written_after_a_failed_sync() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, 1 << 20);
    fill(&spool, 0..1);
    let end = spool.append(&entry(1)).unwrap();
    disk.fail_nth(0);
    assert_eq!(spool.sync(end).unwrap_err().kind(), ErrorKind::Failed);
    assert_eq!(spool.sync(end).unwrap_err().kind(), ErrorKind::Failed);
    assert_eq!(spool.append(&entry(2)).unwrap_err().kind(), ErrorKind::Failed);
    drop(spool);
    assert_eq!(numbers(&items(&open(&disk, 1 << 20))), [0]);
}

#[test]
fn opening_and_status_do_not_read_the_backlog() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, 8 << 20);
    let large = NewEntry { data: &[1; 16 << 10], ..entry(0) };
    while spool.try_append(&large).unwrap().is_some() {}
    let records = spool.end().records();
    drop(spool);
    let calls = |action: &dyn Fn()| {
        let before = disk.calls();
        action();
        disk.calls() - before
    };
    let (shared, dir) = (|| Arc::new(disk.clone()), Path::new(DIR));
    let reading_all = calls(&|| assert_eq!(verify(shared(), dir).unwrap().records, records));
    assert!(
        calls(&|| assert_eq!(open(&disk, 8 << 20).backlog_records(), records)) * 5 < reading_all
    );
    assert!(
        calls(&|| assert_eq!(status(shared(), dir).unwrap().records, records)) * 5 < reading_all
    );
}

#[test]
fn status_gives_the_age_of_the_oldest_waiting_entry() {
    let disk = MemoryDisk::new(0);
    let look = || status(Arc::new(disk.clone()), Path::new(DIR)).unwrap();
    assert_eq!((look().records, look().oldest), (0, None));
    let spool = open(&disk, 1 << 20);
    spool.release(fill(&spool, 0..3)[0]).unwrap();
    let Item::Entry(oldest) = &items(&spool)[0] else { panic!() };
    assert_eq!(
        (look().records, look().bytes, look().oldest),
        (4, spool.bytes(), Some(oldest.time))
    );
}

#[test]
fn writers_a_reader_and_an_inspector_run_side_by_side() {
    let dir = tempfile::tempdir().unwrap();
    let spool = Spool::open(Arc::new(OsDisk), dir.path(), limits(16_000)).unwrap();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let spool = &spool;
            scope.spawn(move || {
                (0..10)
                    .map(|group| writer * 100 + group * 10)
                    .for_each(|n| drop(fill(spool, n..n + 10)))
            });
        }
        let consumer = scope.spawn(|| {
            let (mut reader, mut next) = (spool.reader(Position::default()), [0, 100, 200]);
            while next != [100, 200, 300] {
                match reader.read().unwrap() {
                    Some(Item::Entry(entry)) => {
                        let expected = &mut next[entry.first_line as usize / 100];
                        assert_eq!(
                            entry.first_line,
                            std::mem::replace(expected, entry.first_line + 1)
                        );
                        if entry.end.records() % 20 == 0 {
                            spool.release(entry.end).unwrap();
                        }
                    }
                    Some(Item::Damage(damage)) => panic!("{damage:?}"),
                    None => std::thread::yield_now(),
                }
            }
        });
        while !consumer.is_finished() {
            let report = verify(Arc::new(OsDisk), dir.path()).unwrap();
            assert!(!report.needs_repair(), "{report:?}");
        }
    });
    assert_eq!(backlog(Arc::new(OsDisk), dir.path()).unwrap().count(), 0);
}
