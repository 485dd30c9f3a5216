//! Random operations on a disk that fails, fills up and crashes, checked against a plain list.

use std::collections::BTreeSet;
use std::sync::Arc;

use bricksink_disk::MemoryDisk;
use bricksink_spool::{Entry, Item, NewEntry, Position, Reader, Spool};
use fastrand::Rng;

use crate::{DIR, limits};

const CAP: u64 = 12_000;

#[derive(Default)]
struct Model {
    /// The end of each entry that was appended, by number. A failed append has none.
    ends: Vec<Option<Position>>,
    /// The entries that were synced or read, and that no release has been tried on.
    promised: BTreeSet<u64>,
    /// The entries appended since the spool was opened.
    unsynced: Vec<u64>,
    released: Position,
    /// As far as any release was tried, which a journal would hand back after a restart.
    checkpoint: Position,
}

fn content(number: u64) -> (Vec<u8>, Vec<u8>) {
    (vec![b'a' + (number / 3 % 3) as u8; 60], vec![number as u8 | 1; (number * 131 % 900) as usize])
}

impl Model {
    fn see(&mut self, entry: &Entry) {
        let (number, (label, data)) = (entry.first_line, content(entry.first_line));
        assert_eq!((&entry.label[..], &entry.data[..]), (&label[..], &data[..]));
        assert_eq!(*self.ends[number as usize].get_or_insert(entry.end), entry.end);
        assert!(entry.end > self.released, "entry {number} came back");
        if entry.end > self.checkpoint {
            self.promised.insert(number);
        }
    }

    fn check_backlog(&mut self, spool: &Spool) {
        let mut seen = Vec::new();
        for item in crate::items(spool) {
            match item {
                Item::Entry(entry) => {
                    self.see(&entry);
                    seen.push(entry.first_line);
                }
                Item::Damage(damage) => {
                    let is_inside = |n: &u64| {
                        self.ends[*n as usize]
                            .is_some_and(|end| damage.start < end && end <= damage.end)
                    };
                    assert!(!self.promised.iter().any(is_inside), "{damage:?}");
                }
            }
        }
        assert!(seen.is_sorted_by(|a, b| a < b));
        assert!(self.promised.iter().all(|n| seen.contains(n)), "{:?} but {seen:?}", self.promised);
    }

    fn step(&mut self, rng: &mut Rng, spool: &Spool, reader: &mut Reader) {
        match rng.u8(..10) {
            0..5 => {
                let number = self.ends.len() as u64;
                let (label, data) = content(number);
                let entry = NewEntry { label: &label, first_line: number, records: 1, data: &data };
                let end = spool.try_append(&entry).ok().flatten();
                assert!(end.is_none() || self.ends.iter().all(|earlier| *earlier < end));
                self.ends.push(end);
                self.unsynced.extend(end.map(|_| number));
            }
            5 if spool.sync(spool.end()).is_ok() => {
                let waiting = |n: &u64| self.ends[*n as usize] > Some(self.checkpoint);
                self.promised
                    .extend(std::mem::take(&mut self.unsynced).into_iter().filter(waiting));
            }
            6..9 => {
                if let Ok(Some(Item::Entry(entry))) = reader.read() {
                    self.see(&entry);
                }
            }
            9 => {
                self.checkpoint = self.checkpoint.max(reader.position());
                self.promised.retain(|n| self.ends[*n as usize] > Some(self.checkpoint));
                if spool.release(self.checkpoint).is_ok() {
                    self.released = self.checkpoint;
                }
            }
            _ => {}
        }
        assert!(spool.bytes() <= CAP);
    }
}

#[test]
fn what_was_synced_or_read_stays_until_it_is_released() {
    let mut delivered = 0;
    for seed in 0..400 {
        println!("seed {seed}");
        let (disk, mut rng, mut model) =
            (MemoryDisk::new(seed), Rng::with_seed(seed), Model::default());
        let open = || Spool::open(Arc::new(disk.clone()), DIR, limits(CAP));
        let mut id = None;
        for _life in 0..8 {
            disk.set_capacity((rng.u8(..4) == 0).then(|| disk.used_bytes() + rng.u64(..5000)));
            match rng.u8(..4) {
                0 => disk.fail_from(rng.u64(..150)),
                1 => disk.fail_nth(rng.u64(..150)),
                2 => disk.fail_randomly(0.03),
                _ => {}
            }
            if let Ok(spool) = open() {
                let mut reader = spool.reader(model.checkpoint);
                (0..rng.u8(..60)).for_each(|_| model.step(&mut rng, &spool, &mut reader));
            }
            model.unsynced.clear();
            if rng.bool() {
                disk.crash()
            } else {
                disk.kill()
            }
            disk.set_capacity(None);

            if rng.bool() {
                let spool = open().unwrap();
                if model.checkpoint > Position::default() {
                    assert_eq!(*id.get_or_insert(spool.id()), spool.id());
                }
                model.check_backlog(&spool);
            }
        }
        disk.crash();
        let spool = open().unwrap();
        model.check_backlog(&spool);
        spool.release(spool.end()).unwrap();
        assert_eq!((spool.bytes(), spool.backlog_records()), (0, 0));
        delivered += model.released.records();
    }
    assert!(delivered > 5000, "the runs did too little: {delivered}");
}
