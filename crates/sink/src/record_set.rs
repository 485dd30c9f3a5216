//! Sets of record numbers, kept as ranges.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Some of a batch's records. A batch numbers every record that was read from 0, rejects included.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecordSet {
    /// Half-open, ascending, and never touching.
    ranges: Vec<(u64, u64)>,
}

impl RecordSet {
    /// How many records the set holds.
    pub fn len(&self) -> u64 {
        self.ranges.iter().map(|(start, end)| end - start).sum()
    }

    /// Whether the set holds no record.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Whether the set holds this record.
    pub fn contains(&self, record: u64) -> bool {
        self.touches(record..record + 1)
    }

    /// Whether the set holds any of these records.
    pub fn touches(&self, records: Range<u64>) -> bool {
        let next = self.ranges.partition_point(|(_, end)| *end <= records.start);
        !records.is_empty() && self.ranges.get(next).is_some_and(|(start, _)| *start < records.end)
    }

    /// The records in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u64> + '_ {
        self.ranges.iter().flat_map(|(start, end)| *start..*end)
    }

    /// Adds a record.
    pub fn insert(&mut self, record: u64) {
        self.insert_range(record..record + 1);
    }

    /// Adds a run of records. Adding in ascending order takes constant time.
    pub fn insert_range(&mut self, records: Range<u64>) {
        if records.is_empty() {
            return;
        }
        let first = self.ranges.partition_point(|(_, end)| *end < records.start);
        let after = self.ranges.partition_point(|(start, _)| *start <= records.end);
        let joined = self.ranges[first..after]
            .iter()
            .fold((records.start, records.end), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.ranges.splice(first..after, [joined]);
    }

    /// The records of this set that are not in the other.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for &(mut start, end) in &self.ranges {
            let first = other.ranges.partition_point(|(_, gap_end)| *gap_end <= start);
            for &(gap_start, gap_end) in other.ranges[first..].iter().take_while(|gap| gap.0 < end)
            {
                rest.insert_range(start..gap_start);
                start = gap_end;
            }
            rest.insert_range(start..end);
        }
        rest
    }

    pub(crate) fn range_count(&self) -> usize {
        self.ranges.len()
    }
}

impl From<Range<u64>> for RecordSet {
    fn from(records: Range<u64>) -> Self {
        let mut set = Self::default();
        set.insert_range(records);
        set
    }
}

impl FromIterator<u64> for RecordSet {
    fn from_iter<I: IntoIterator<Item = u64>>(records: I) -> Self {
        let (mut set, mut run) = (Self::default(), 0..0);
        for record in records {
            if record != run.end {
                set.insert_range(std::mem::replace(&mut run, record..record));
            }
            run.end += 1;
        }
        set.insert_range(run);
        set
    }
}
