//! Tests of the dead-letter queue.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod edits;
mod model;
mod storage;

use std::sync::Arc;

use bricksink_disk::MemoryDisk;
use bricksink_dlq::{Dlq, Error, Letter};

fn letter(id: &str, record: &[u8]) -> Letter {
    Letter { id: id.into(), record: record.into(), ..Letter::default() }
}

fn draft(dlq: &Dlq, name: &str, letters: &[Letter]) -> Result<(), Error> {
    let mut draft = dlq.draft(name);
    letters.iter().try_for_each(|letter| draft.write(letter))?;
    draft.finish()
}

fn queue_with(letters: &[Letter]) -> (MemoryDisk, Dlq) {
    let disk = MemoryDisk::new(0);
    let dlq = Dlq::new(Arc::new(disk.clone()), "/dlq");
    draft(&dlq, "one", letters).unwrap();
    dlq.publish("one").unwrap();
    (disk, dlq)
}

fn stored(dlq: &Dlq) -> Vec<Letter> {
    dlq.letters().map(|stored| stored.unwrap().letter).collect()
}
