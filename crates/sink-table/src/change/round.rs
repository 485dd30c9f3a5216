//! One statement's worth of changes: as many of each key's waiting records as fold exactly.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use serde::{Deserialize, Serialize};

use super::fold::{Blend, Folded, Guards};
use super::index::ChangeIndex;
use super::key_range::KeyRange;

pub(crate) struct Round {
    /// The staged rows that the statement settles.
    pub(crate) taken: BooleanBuffer,
    /// Those that are source rows just as they are.
    pub(crate) plain: BooleanBuffer,
    /// The other source rows.
    pub(crate) blends: Vec<Blend>,
    pub(crate) shape: Shape,
}

/// What a statement's source rows need of it, so that a simple feed gets a simple statement.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// Whether any row deletes.
    pub(crate) deletes: bool,
    /// Whether any row deletes and then upserts.
    pub(crate) reinserts: bool,
    /// The columns that some rows do not set.
    pub(crate) gaps: Vec<usize>,
    /// The columns that some rows take from a record older than their lead.
    pub(crate) older: Vec<usize>,
    pub(crate) key_ranges: Vec<KeyRange>,
}

impl Round {
    /// Folds the `waiting` rows, never across a row in `cuts`.
    pub(crate) fn fold(
        index: &ChangeIndex,
        guards: &Guards,
        waiting: &BooleanBuffer,
        cuts: &BooleanBuffer,
    ) -> Self {
        let no_rows = || {
            let mut bits = BooleanBufferBuilder::new(waiting.len());
            bits.append_n(waiting.len(), false);
            bits
        };
        let (mut taken, mut plain) = (no_rows(), no_rows());
        let mut blends = Vec::new();
        let (mut rows, mut folded) = (Vec::new(), Folded::default());
        for key in index.keys() {
            rows.clear();
            rows.extend(key.filter(|row| waiting.value(*row as usize)));
            if rows.len() > 1 {
                let count = folded.fold(&rows, (index, guards), |row| cuts.value(row as usize));
                rows.truncate(count);
            }
            rows.iter().for_each(|row| taken.set_bit(*row as usize, true));
            match rows[..] {
                [] => {}
                [only] => plain.set_bit(only as usize, true),
                _ => {
                    let blend = folded.to_blend();
                    match blend.rows().count() {
                        1 => plain.set_bit(blend.lead() as usize, true),
                        _ => blends.push(blend),
                    }
                }
            }
        }
        // In file order, neighbours are read together.
        blends.sort_unstable_by_key(Blend::lead);
        let shape = Shape::of(index, &blends);
        Self { taken: taken.finish(), plain: plain.finish(), blends, shape }
    }
}

impl Shape {
    fn of(index: &ChangeIndex, blends: &[Blend]) -> Self {
        let is_older = |column: &usize| {
            blends.iter().any(|blend| index.is_older(blend.supplier(*column, index), blend.lead()))
        };
        Self {
            deletes: index.has_deletions(),
            reinserts: blends.iter().any(|blend| blend.deletion.is_some()),
            gaps: index.columns_with_gaps().collect(),
            older: index.columns_with_gaps().filter(is_older).collect(),
            key_ranges: index.key_ranges.clone(),
        }
    }
}
