//! Entries that are stored once however often they are sent.

use std::path::Path;
use std::sync::Arc;

use bricksink_disk::{Disk, MemoryDisk, OsDisk};
use bricksink_spool::{Appended, Item, Key, Spool, verify};
use jiff::Timestamp;

use crate::{DIR, entry, items, limits, numbers, open};

const CAP: u64 = 4000;

fn key(number: u64) -> Key {
    Key::new(&number.to_le_bytes(), b"content", Timestamp::MAX)
}

fn is_repeat(spool: &Spool, number: u64) -> bool {
    matches!(spool.try_append_once(&entry(number), key(number)).unwrap(), Appended::Repeat(_))
}

#[test]
fn a_key_outlasts_its_entry_and_knows_its_content() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, CAP);
    assert!(!is_repeat(&spool, 1) && is_repeat(&spool, 1));
    spool.sync(spool.end()).unwrap();
    disk.crash();
    // A process that never uses keys delivers the entry.
    let spool = open(&disk, CAP);
    spool.release(spool.end()).unwrap();
    disk.crash();

    let spool = open(&disk, CAP);
    assert!(is_repeat(&spool, 1));
    let other_content = Key::new(&1u64.to_le_bytes(), b"other", Timestamp::MAX);
    assert_eq!(spool.try_append_once(&entry(1), other_content).unwrap(), Appended::Conflict);
    assert_eq!(spool.bytes(), 0);
}

#[test]
fn an_expired_key_is_forgotten_and_takes_no_room() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, CAP);
    let expired = Key::new(b"name", b"content", Timestamp::UNIX_EPOCH);
    for _ in 0..2 {
        assert!(matches!(spool.try_append_once(&entry(1), expired).unwrap(), Appended::Stored(_)));
    }
    spool.sync(spool.end()).unwrap();
    spool.release(spool.end()).unwrap();
    assert_eq!(disk.list(&Path::new(DIR).join("keys")).unwrap(), [""; 0]);
}

#[test]
fn a_refused_entry_leaves_no_key() {
    let spool = open(&MemoryDisk::new(0), 1);
    assert!(!is_repeat(&spool, 1));
    assert_eq!(spool.try_append_once(&entry(2), key(2)).unwrap(), Appended::Full);
    assert!(is_repeat(&spool, 1));
    spool.sync(spool.end()).unwrap();
    spool.release(spool.end()).unwrap();
    assert!(!is_repeat(&spool, 2));
}

/// The sender starts over after each crash, and each entry is delivered under one position.
#[test]
fn each_key_is_stored_once_whichever_call_the_crash_hits() {
    for seed in 0..150 {
        let (disk, mut random) = (MemoryDisk::new(seed), fastrand::Rng::with_seed(seed));
        let mut delivered = std::collections::BTreeMap::new();
        let mut attempt = || {
            let spool = Spool::open(Arc::new(disk.clone()), DIR, limits(CAP))?;
            for number in 0..20 {
                assert_ne!(spool.try_append_once(&entry(number), key(number))?, Appended::Full);
                let mut reader = spool.reader(spool.released());
                while number % 3 == 1
                    && let Some(item) = reader.read()?
                {
                    if let Item::Entry(entry) = item {
                        let first = *delivered.entry(entry.first_line).or_insert(entry.end);
                        assert_eq!(first, entry.end, "seed {seed}");
                        spool.release(entry.end)?;
                    }
                }
            }
            Ok::<_, bricksink_spool::Error>(())
        };
        for _ in 0..6 {
            disk.fail_from(random.u64(0..150));
            let _ = attempt();
            if random.bool() { disk.crash() } else { disk.kill() }
        }
        attempt().unwrap();
        assert_eq!(delivered.len(), 20, "seed {seed}");
    }
}

#[test]
fn an_entry_can_be_released_in_parts() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, CAP);
    crate::fill(&spool, 0..2);
    let Item::Entry(first) = &items(&spool)[0] else { panic!() };
    spool.release(first.position_after(1)).unwrap();
    disk.crash();

    let spool = open(&disk, CAP);
    let passed = |item: &Item| if let Item::Entry(entry) = item { entry.passed } else { panic!() };
    assert_eq!(items(&spool).iter().map(passed).collect::<Vec<_>>(), [1, 0]);
    assert_eq!(spool.backlog_records(), 3);
    assert_eq!(verify(Arc::new(disk), Path::new(DIR)).unwrap().records, 3);
}

/// Key 1 is in a file of keys, and key 2 in its entry.
#[test]
fn stored_keys_of_the_first_release_are_still_known() {
    let (fixture, copy) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1-keys"),
        tempfile::tempdir().unwrap(),
    );
    std::fs::create_dir(copy.path().join("keys")).unwrap();
    for name in ["cursor", "000000000002.segment", "keys/000000000001.keys"] {
        std::fs::copy(fixture.join(name), copy.path().join(name)).unwrap();
    }
    let spool = Spool::open(Arc::new(OsDisk), copy.path(), limits(CAP)).unwrap();
    assert_eq!(numbers(&items(&spool)), [2]);
    assert_eq!([1, 2, 3].map(|number| is_repeat(&spool, number)), [true, true, false]);
}
