//! Folds each key's records into the one source row that a MERGE allows.
//!
//! The stored row is unknown here, and so is whether the server will take a record. The rule is
//! that *if the server accepts a folded row*, the table is as if its records had been applied one at
//! a time. A record that would break the rule waits for the next statement. A folded row that the
//! server refuses is cut in two and tried again, down to single records.

use super::ColumnSet;
use super::index::{ChangeIndex, Pattern};

/// What about the table limits folding.
#[derive(Debug, Clone, Default)]
pub(crate) struct Guards {
    /// Columns that a CHECK constraint looks at.
    pub(crate) checked: ColumnSet,
    /// Columns without which an insert can be refused.
    pub(crate) required: ColumnSet,
    /// Whether a row that is deleted and inserted again differs from one whose columns are all set,
    /// as when it would get a new identity.
    pub(crate) reinsert_differs: bool,
}

/// The staged rows that make one source row: perhaps a deletion, then perhaps upserts, oldest first.
#[derive(Debug, Clone)]
pub(crate) struct Blend {
    pub(crate) deletion: Option<u32>,
    pub(crate) upserts: Vec<u32>,
}

impl Blend {
    pub(crate) fn rows(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.deletion.into_iter().chain(self.upserts.iter().copied())
    }

    /// The row that names the source row, and supplies its key and sequence.
    pub(crate) fn lead(&self) -> u32 {
        self.rows().next_back().unwrap_or_default()
    }

    /// The row that supplies a column: the newest that sets it.
    pub(crate) fn supplier(&self, column: usize, index: &ChangeIndex) -> u32 {
        self.upserts.iter().copied().rfind(|row| index.sets(*row, column)).unwrap_or(self.lead())
    }
}

/// A fold under way.
#[derive(Debug, Clone, Default)]
pub(crate) struct Folded {
    /// The deletion that reaches furthest.
    deletion: Option<u32>,
    /// The upserts after it that still supply a column, oldest first.
    layers: Vec<(u32, Pattern)>,
    /// The columns that the layers set.
    sets: ColumnSet,
    /// Those, and the columns of upserts that were dropped as older.
    touched: ColumnSet,
    dropped_a_deletion: bool,
}

impl Folded {
    /// Folds as many of one key's rows as it can, and says how many. It stops before any row but the
    /// first for which `is_cut` holds.
    pub(crate) fn fold(
        &mut self,
        rows: &[u32],
        (index, guards): (&ChangeIndex, &Guards),
        is_cut: impl Fn(u32) -> bool,
    ) -> usize {
        self.deletion = None;
        self.forget_upserts();
        let fits = |(n, row): &(usize, &u32)| {
            (*n == 0 || !is_cut(**row)) && self.add(**row, index, guards)
        };
        rows.iter().enumerate().take_while(fits).count()
    }

    pub(crate) fn to_blend(&self) -> Blend {
        Blend {
            deletion: self.deletion,
            upserts: self.layers.iter().map(|(row, _)| *row).collect(),
        }
    }

    fn add(&mut self, row: u32, index: &ChangeIndex, guards: &Guards) -> bool {
        let pattern = index.pattern(row);
        let newest = self.layers.last();
        // After the newest upsert, the stored row is at least that new whether or not it applied.
        if newest.is_some_and(|(newest, _)| index.is_older(row, *newest)) {
            self.dropped_a_deletion |= pattern.deletes;
            self.touched.add_all(&pattern.sets);
            return true;
        }
        if pattern.deletes {
            self.deletion =
                self.deletion.filter(|earlier| index.is_older(row, *earlier)).or(Some(row));
            self.forget_upserts();
            return true;
        }
        let fits = match newest {
            Some((_, newest)) => self.can_overlay(&pattern, newest, guards),
            None => self.deletion.is_none() || !guards.reinsert_differs,
        };
        if fits {
            self.overlay(row, pattern);
        }
        fits
    }

    fn can_overlay(&self, next: &Pattern, newest: &Pattern, guards: &Guards) -> bool {
        // Which of the two would be the insert is unknown, so they must agree on what it defaults.
        let (ours, theirs) = (&next.nulled_defaults, &newest.nulled_defaults);
        if !ours.covers(theirs) || !theirs.covers(ours) {
            return false;
        }
        // Then it makes no difference whether the earlier records would have been accepted.
        let hides_all = next.sets.covers(&self.touched) && !self.dropped_a_deletion;
        // Then accepting the result proves that they would have been.
        let mends_nothing = !next.sets.meets(&guards.checked)
            && !next.sets.meets_outside(&guards.required, &self.sets);
        hides_all || mends_nothing
    }

    fn overlay(&mut self, row: u32, pattern: Pattern) {
        self.touched.add_all(&pattern.sets);
        self.sets.clone_from(&pattern.sets);
        // Dropping hidden layers keeps a hot key's list no longer than the row is wide.
        for position in (0..self.layers.len()).rev() {
            let below = &self.layers[position].1.sets;
            if self.sets.covers(below) {
                self.layers.remove(position);
            } else {
                self.sets.add_all(below);
            }
        }
        self.layers.push((row, pattern));
    }

    fn forget_upserts(&mut self) {
        self.layers.clear();
        self.sets.clear();
        self.touched.clear();
        self.dropped_a_deletion = false;
    }
}
