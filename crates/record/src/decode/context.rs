use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::RejectCode;
use crate::convert::Converter;
use crate::field_use::MAX_IGNORED_NAMES;
use crate::reject::{Fault, excerpt};

/// What every column needs while a record is read.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) converter: Converter,
    /// Whether the JSON stands for Arrow values, in which bytes are tagged and a VARIANT is text.
    pub(crate) is_arrow_json: bool,
    /// Whether a loosely matching field looks for an exact one first. That takes a pass over
    /// its object, so it is done only for a record that has failed without it.
    pub(super) is_careful: bool,
    /// Whether the record is read only to see if it is a deletion, which needs little.
    pub(super) is_lenient: bool,
    pub(super) rejects_unknown: bool,
    pub(super) ignored: Ignored,
}

impl Context {
    /// Runs `read` for JSON that a string or a cell holds.
    pub(crate) fn within_text<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let was_arrow_json = std::mem::take(&mut self.is_arrow_json);
        let outcome = read(self);
        self.is_arrow_json = was_arrow_json;
        outcome
    }

    /// Runs `read`, in which no field counts as left out if `is_kept`.
    pub(super) fn unless_kept<T>(&mut self, is_kept: bool, read: impl FnOnce(&mut Self) -> T) -> T {
        let (pending, rejects_unknown) = (self.ignored.pending.len(), self.rejects_unknown);
        self.rejects_unknown &= !is_kept;
        let outcome = read(self);
        self.rejects_unknown = rejects_unknown;
        if is_kept {
            self.ignored.pending.truncate(pending);
        }
        outcome
    }

    /// Notes that the record being read has a field that the table lacks.
    #[inline]
    pub(super) fn ignore(&mut self, name: IgnoredName) -> Result<(), Fault> {
        if self.rejects_unknown {
            return Err(self.unknown(name));
        }
        self.ignored.pending.push(name);
        Ok(())
    }

    #[cold]
    fn unknown(&self, name: IgnoredName) -> Fault {
        let name = self.ignored.names.get(name.0 as usize).unwrap_or(&self.ignored.uncounted);
        let reason = format_args!(
            "the table has no column for the field \"{}\"; pass --new-fields ignore or add to \
             load such records",
            excerpt(name)
        );
        Fault::new(RejectCode::UnknownField, reason)
    }
}

/// Stands for the path of a field that the table lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct IgnoredName(u32);

impl IgnoredName {
    /// Any name past the ones that are counted.
    pub(super) const UNCOUNTED: Self = Self(u32::MAX);
}

/// Counts the fields that are left out.
#[derive(Debug, Default)]
pub(super) struct Ignored {
    names: Vec<String>,
    numbers: HashMap<String, IgnoredName>,
    counts: Vec<u64>,
    /// The latest name for which there was no room.
    uncounted: String,
    /// Those of the record being read.
    pending: Vec<IgnoredName>,
}

impl Ignored {
    pub(super) fn name(&mut self, parent: &str, field: &str) -> IgnoredName {
        const LONGEST: usize = 255;
        let path = &mut self.uncounted;
        path.clear();
        if !parent.is_empty() {
            path.extend([parent, "."]);
        }
        path.push_str(&field[..field.floor_char_boundary(LONGEST)]);
        if let Some(&known) = self.numbers.get(path) {
            return known;
        }
        if self.names.len() == MAX_IGNORED_NAMES {
            return IgnoredName::UNCOUNTED;
        }
        let name = IgnoredName(self.names.len() as u32);
        self.names.push(path.clone());
        self.numbers.insert(path.clone(), name);
        self.counts.push(0);
        name
    }

    pub(super) fn add(&mut self, name: IgnoredName, times: u64) {
        if let Some(count) = self.counts.get_mut(name.0 as usize) {
            *count += times;
        }
    }

    #[inline]
    pub(super) fn keep_pending(&mut self) {
        while let Some(name) = self.pending.pop() {
            self.add(name, 1);
        }
    }

    pub(super) fn drop_pending(&mut self) {
        self.pending.clear();
    }

    pub(super) fn take_counts(&mut self) -> BTreeMap<String, u64> {
        let counted = self.names.iter().zip(&mut self.counts).filter(|(_, count)| **count > 0);
        counted.map(|(name, count)| (name.clone(), std::mem::take(count))).collect()
    }
}
