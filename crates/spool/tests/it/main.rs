//! Tests of the spool.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod damage;
mod keys;
mod model;
mod queue;

use std::sync::Arc;

use bricksink_disk::MemoryDisk;
use bricksink_spool::{Item, Limits, NewEntry, Position, Spool};

const DIR: &str = "/spool";

fn limits(max_bytes: u64) -> Limits {
    Limits::default().with_max_bytes(max_bytes).with_headroom(0)
}

fn open(disk: &MemoryDisk, max_bytes: u64) -> Spool {
    Spool::open(Arc::new(disk.clone()), DIR, limits(max_bytes)).unwrap()
}

/// An entry of two records, known by its `first_line`.
fn entry(number: u64) -> NewEntry<'static> {
    NewEntry { label: b"label", first_line: number, records: 2, data: &[b'x'; 106] }
}

/// Appends and syncs the entries with these numbers, giving their ends.
fn fill(spool: &Spool, numbers: std::ops::Range<u64>) -> Vec<Position> {
    let ends = numbers.map(|number| spool.append(&entry(number)).unwrap()).collect();
    spool.sync(spool.end()).unwrap();
    ends
}

fn items(spool: &Spool) -> Vec<Item> {
    let mut reader = spool.reader(Position::default());
    std::iter::from_fn(|| reader.read().unwrap()).collect()
}

fn numbers(items: &[Item]) -> Vec<u64> {
    let number = |item: &Item| match item {
        Item::Entry(entry) => Some(entry.first_line),
        Item::Damage(_) => None,
    };
    items.iter().filter_map(number).collect()
}
