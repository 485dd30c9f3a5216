//! Decides which file takes each run, and when a file closes.

use std::time::Duration;

use bricksink_sink::{BatchId, random_name};
use jiff::Timestamp;

use super::ledger::{Change, Label, Ledger};
use super::segment::{Extent, Group, Index};
use crate::Rolling;

/// How many extents the open files may have. Each takes 32 bytes.
pub(super) const MOST_WEIGHT: usize = 600_000;

/// If every file past the open limit closed at once, interleaved partitions would push each other
/// out with one record each. So the limit closes this many in a period, and the others wait.
const EVICTIONS: usize = 100;
const EVICTION_PERIOD: Duration = Duration::from_secs(10);

/// The files that the open limit has closed lately.
#[derive(Debug, Default)]
pub(super) struct Evictions {
    period_start: Timestamp,
    count: usize,
}

impl Rolling {
    /// Adds a batch's runs to the open files, opening and closing files as their sizes require.
    pub(super) fn place(
        &self,
        ledger: &Ledger,
        batch: &BatchId,
        index: Index,
        now: Timestamp,
    ) -> Vec<Change> {
        let mut changes = vec![Change::LastBatch(batch.clone())];
        if index.groups.is_empty() {
            return changes;
        }
        let (segment, mut numbers) = (ledger.next_number, ledger.next_number + 1..);
        changes.push(Change::Segment { number: segment, batch: batch.clone() });
        let shapes =
            index.shapes.into_iter().filter(|(digest, _)| !ledger.shapes.contains_key(digest));
        changes.extend(shapes.map(|(digest, shape)| Change::Shape { digest, shape }));

        for Group { shape, name, extents } in index.groups {
            let mut open = ledger.open_numbers.get(&(shape, name.clone())).copied();
            let mut extents = extents.into_iter().map(|it| Extent { segment, ..it }).peekable();
            while extents.peek().is_some() {
                let mut bytes = open.map_or(0, |file| ledger.open[&file].load.plain_bytes);
                let file = open.take().unwrap_or_else(|| {
                    let file = numbers.next().unwrap_or_default();
                    let random = format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), random_name());
                    let label = Label { shape, name: name.clone(), random, opened: now };
                    changes.push(Change::Open { file, label });
                    file
                });
                let mut taken = Vec::new();
                while let Some(extent) = extents
                    .next_if(|it| bytes == 0 || bytes + u64::from(it.plain_bytes) <= self.max_bytes)
                {
                    bytes += u64::from(extent.plain_bytes);
                    taken.push(extent);
                }
                changes.push(Change::Extend { file, extents: taken });
                if extents.peek().is_some() || bytes >= self.max_bytes {
                    changes.push(Change::Close { file });
                }
            }
        }
        changes
    }

    /// The open files that are too old, too long idle, or too many.
    pub(super) fn due(
        &self,
        ledger: &Ledger,
        evictions: &mut Evictions,
        now: Timestamp,
    ) -> Vec<u64> {
        // The distance also lets files close after the clock was set back.
        let since = |then: Timestamp| now.duration_since(then).unsigned_abs();
        if since(evictions.period_start) >= EVICTION_PERIOD {
            *evictions = Evictions { period_start: now, count: 0 };
        }
        let (mut due, staying): (Vec<_>, Vec<_>) = ledger.open.iter().partition(|(_, file)| {
            since(file.label.opened) >= self.max_age || since(file.touched) >= self.max_idle
        });
        let evicted =
            staying.len().saturating_sub(self.max_open_files).min(EVICTIONS - evictions.count);
        evictions.count += evicted;

        let mut weight: usize = staying.iter().map(|(_, file)| file.load.weight).sum();
        for (age_rank, (number, file)) in staying.into_iter().enumerate() {
            if age_rank >= evicted && weight <= MOST_WEIGHT {
                break;
            }
            weight -= file.load.weight;
            due.push((number, file));
        }
        due.into_iter().map(|(number, _)| *number).collect()
    }
}
