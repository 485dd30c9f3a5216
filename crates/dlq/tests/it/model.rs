//! Drives the queue as a journalling caller would, on a disk that fails and crashes. Each step is
//! repeated until it succeeds, and what is listed must always be the state before or after it.

use std::sync::Arc;

use bricksink_disk::MemoryDisk;
use bricksink_dlq::{Dlq, Error, Letter};
use fastrand::Rng;
use serde_json::json;

use crate::{draft, letter, stored};

struct World {
    seed: u64,
    rng: Rng,
    disk: MemoryDisk,
    dlq: Dlq,
    listed: Vec<Letter>,
}

impl World {
    fn step(&mut self, after: Vec<Letter>, action: impl Fn(&Dlq) -> Result<(), Error>) {
        loop {
            match self.rng.u8(..3) {
                0 => self.disk.fail_nth(self.rng.u64(..12)),
                1 => self.disk.fail_from(self.rng.u64(..12)),
                _ => {}
            }
            let succeeded = action(&self.dlq).is_ok();
            match self.rng.u8(..3) {
                0 => self.disk.crash(),
                1 => self.disk.kill(),
                _ => self.disk.heal(),
            }
            let now = stored(&self.dlq);
            assert!(now == after || (now == self.listed && !succeeded), "seed {}", self.seed);
            if succeeded {
                return self.listed = after;
            }
        }
    }
}

#[test]
fn each_letter_is_listed_once_from_publishing_to_retiring() {
    for seed in 0..150 {
        let disk = MemoryDisk::new(seed);
        let dlq = Dlq::new(Arc::new(disk.clone()), "/state/dlq");
        let mut world = World { seed, rng: Rng::with_seed(seed), disk, dlq, listed: Vec::new() };
        for batch in 0..8 {
            let name = batch.to_string();
            let new = |index| Letter {
                context: Arc::new(json!(index % 2)),
                ..letter(&format!("{batch}-{index}"), &[index * 60; 300])
            };
            let letters: Vec<_> = (0..world.rng.u8(..5)).map(new).collect();
            let listed = world.listed.clone();
            world.step(listed.clone(), |dlq| draft(dlq, &name, &[letter("superseded", b"")]));
            world.step(listed.clone(), |dlq| draft(dlq, &name, &letters));
            world.step(listed.clone(), |dlq| draft(dlq, "abandoned", &letters));
            world.step(listed.clone(), |dlq| dlq.discard_drafts(|draft| draft == name));
            world.step([listed, letters].concat(), |dlq| dlq.publish(&name));

            let file = world.rng.usize(..=batch).to_string();
            let ids: Vec<_> =
                (0..5).filter(|_| world.rng.bool()).map(|n| format!("{file}-{n}")).collect();
            let kept =
                world.listed.iter().filter(|letter| !ids.contains(&letter.id)).cloned().collect();
            world.step(kept, |dlq| dlq.retire(&file, &ids));
        }
    }
}
