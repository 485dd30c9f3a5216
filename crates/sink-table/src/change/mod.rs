//! Turns a batch of keyed changes into statements that have one source row for each key.

mod column_set;
mod fold;
mod index;
mod key_range;
mod round;
pub(crate) mod source_rows;

pub(crate) use self::column_set::ColumnSet;
pub(crate) use self::fold::Guards;
pub(crate) use self::index::ChangeIndex;
pub(crate) use self::key_range::{Bound, KeyRange};
pub(crate) use self::round::{Round, Shape};
