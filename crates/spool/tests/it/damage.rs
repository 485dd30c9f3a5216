use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bricksink_disk::{Disk, FrameWriter, MemoryDisk};
use bricksink_spool::{Damage, ErrorKind, Item, NewEntry, Spool, repair, verify};

use crate::{DIR, entry, fill, items, limits, numbers, open};

const CAP: u64 = 4800;

/// Nine entries of 200 bytes in three segments.
fn filled_disk() -> MemoryDisk {
    let disk = MemoryDisk::new(0);
    fill(&open(&disk, CAP), 0..9);
    disk
}

fn segment(number: u64) -> PathBuf {
    format!("{DIR}/{number:012}.segment").into()
}

fn edit(disk: &MemoryDisk, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = disk.read(path).unwrap();
    change(&mut bytes);
    disk.create(path).unwrap().write_all(&bytes).unwrap();
}

fn damage(items: &[Item]) -> Vec<&Damage> {
    items
        .iter()
        .filter_map(|item| if let Item::Damage(it) = item { Some(it) } else { None })
        .collect()
}

#[test]
fn a_flipped_bit_anywhere_costs_one_entry_which_is_set_aside() {
    for at in (0..1800).step_by(7) {
        let disk = filled_disk();
        let (path, hit) = (segment(1 + at as u64 / 600), at as u64 / 200);
        edit(&disk, &path, |bytes| bytes[at % 600] ^= 4);
        let original = disk.read(&path).unwrap()[at % 600 / 200 * 200..][..200].to_vec();

        let spool = open(&disk, CAP);
        let found = items(&spool);
        assert_eq!(numbers(&found), (0..9).filter(|&n| n != hit).collect::<Vec<_>>(), "byte {at}");
        let [damage] = damage(&found)[..] else { panic!("byte {at}: {found:?}") };
        assert_eq!(damage.records, (hit < 8).then_some(2));
        assert_eq!(disk.read(damage.set_aside.as_ref().unwrap()).unwrap(), original);
    }
}

#[test]
fn a_missing_or_shortened_segment_is_counted() {
    let disk = filled_disk();
    edit(&disk, &segment(1), |bytes| bytes.truncate(400));
    disk.remove_file(&segment(2)).unwrap();
    let found = items(&open(&disk, CAP));
    assert_eq!((numbers(&found), damage(&found)[0].records), (vec![0, 1, 6, 7, 8], Some(8)));
}

#[test]
fn a_torn_tail_is_trimmed_and_its_position_is_not_used_again() {
    let disk = MemoryDisk::new(0);
    let torn_end = fill(&open(&disk, CAP), 0..2)[1];
    edit(&disk, &segment(1), |bytes| bytes.truncate(330));
    assert_eq!(verify(Arc::new(disk.clone()), Path::new(DIR)).unwrap().torn_bytes, 130);
    let spool = open(&disk, CAP);
    assert!(fill(&spool, 2..3)[0] > torn_end);
    let found = items(&spool);
    assert_eq!((numbers(&found), found.len()), (vec![0, 2], 2));
}

#[test]
fn entries_whose_label_is_lost_are_set_aside_with_it() {
    let disk = MemoryDisk::new(0);
    let spool = open(&disk, 1 << 20);
    for number in 0..6 {
        spool.append(&NewEntry { label: &[b'h'; 40], ..entry(number) }).unwrap();
    }
    edit(&disk, &segment(1), |bytes| bytes[90] ^= 1);
    let found = items(&spool);
    assert_eq!((numbers(&found), damage(&found)[0].records), (vec![4, 5], Some(8)));
}

#[test]
fn damage_at_the_end_does_not_hold_on_to_space() {
    let disk = filled_disk();
    let spool = open(&disk, CAP);
    edit(&disk, &segment(3), |bytes| bytes[599] ^= 1);
    let Item::Entry(last) = &items(&spool)[7] else { panic!() };
    spool.release(last.end).unwrap();
    assert_eq!((spool.bytes(), spool.backlog_records()), (0, 0));
}

#[test]
fn repair_rebuilds_the_cursor_and_sets_damage_aside() {
    let (disk, dir) = (filled_disk(), Path::new(DIR));
    let id = open(&disk, CAP).id();
    edit(&disk, &dir.join("cursor"), |bytes| bytes[20] ^= 1);
    edit(&disk, &segment(2), |bytes| bytes[300] ^= 1);
    let shared = || Arc::new(disk.clone());
    let before = verify(shared(), dir).unwrap();
    assert!(before.needs_repair() && before.cursor_damaged && before.damage[0].set_aside.is_none());
    assert_eq!(repair(shared(), dir).unwrap().records, 16);
    assert!(!verify(shared(), dir).unwrap().needs_repair());
    assert_eq!(open(&disk, CAP).id(), id);
}

#[test]
fn a_later_format_is_refused_untouched() {
    for (path, payload) in
        [(Path::new(DIR).join("cursor"), &b"{\"version\":2}"[..]), (segment(3), &[3])]
    {
        let disk = filled_disk();
        FrameWriter::new(disk.create(&path).unwrap(), 0).write(payload).unwrap();
        let size = disk.used_bytes();
        let error = Spool::open(Arc::new(disk.clone()), DIR, limits(CAP)).unwrap_err();
        assert_eq!((error.kind(), disk.used_bytes()), (ErrorKind::NewerFormat, size));
    }
}

#[test]
fn mangled_segments_never_yield_a_changed_or_repeated_entry() {
    for seed in 0..500 {
        let (disk, mut rng) = (filled_disk(), fastrand::Rng::with_seed(seed));
        for _ in 0..3 {
            let other = disk.read(&segment(rng.u64(1..=3))).unwrap();
            edit(&disk, &segment(rng.u64(1..=3)), |bytes| {
                let at = rng.usize(..=bytes.len());
                let to = rng.usize(at..=bytes.len());
                match rng.u8(..5) {
                    0 => bytes[at..to].fill(0),
                    1 => rng.fill(&mut bytes[at..to]),
                    2 => drop(bytes.drain(at..to)),
                    3 => *bytes = other,
                    _ => bytes.truncate(at),
                }
            });
        }
        let found = items(&open(&disk, CAP));
        assert!(numbers(&found).is_sorted_by(|a, b| a < b), "seed {seed}");
        for item in found {
            assert!(
                !matches!(item, Item::Entry(it) if it.data != entry(0).data || it.label != "label")
            );
        }
    }
}
