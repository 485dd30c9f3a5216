//! The records of a trial, and the forms in which they are written.

use std::io::Write;

use anyhow::Result;
use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

pub(super) const COLUMNS: &str = "id BIGINT NOT NULL, slot INT, amount INT, note STRING";
pub(super) const CONSTRAINT: &str = "amount >= 0";
/// A change feed has several records for each of this many keys.
const SLOTS: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    JsonLines,
    JsonArray,
    Gzip,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Delivered,
    /// It fails conversion, or breaks the constraint.
    DeadLetter,
    /// It was on its way to a process that died before accepting it.
    Nowhere,
    /// It is a deletion, or a later change took its row.
    Overwritten,
    /// It breaks the constraint, unless a later change of its key hides it first.
    RefusedOrHidden,
}

pub(super) struct Record {
    pub(super) id: usize,
    pub(super) slot: usize,
    /// `None` is written as text that is no number.
    pub(super) amount: Option<i32>,
    pub(super) form: Form,
    pub(super) fate: Fate,
    /// Its line in its file or stream, once it has been written.
    pub(super) line: usize,
}

impl Record {
    pub(super) fn new(
        id: usize,
        form: Form,
        bad_share: f64,
        has_constraint: bool,
        rng: &mut Rng,
    ) -> Self {
        let (amount, fate) = match rng.f64() < bad_share {
            false => (Some(rng.i32(0..8)), Fate::Delivered),
            true if has_constraint && rng.bool() => (Some(rng.i32(-1000..0)), Fate::DeadLetter),
            true => (None, Fate::DeadLetter),
        };
        Self { id, slot: rng.usize(..SLOTS), amount, form, fate, line: 0 }
    }

    pub(super) fn row(&self) -> Value {
        let amount = self.amount.map_or(json!("many"), Value::from);
        json!({ "id": self.id, "slot": self.slot, "amount": amount, "note": self.note() })
    }

    pub(super) fn text(&self) -> String {
        match self.form {
            Form::Csv => {
                let amount = self.amount.map_or("many".to_owned(), |amount| amount.to_string());
                format!("{},{},{amount},\"{}\"", self.id, self.slot, self.note())
            }
            _ => self.row().to_string(),
        }
    }

    fn note(&self) -> String {
        format!("café, #{}#", self.id)
    }
}

/// Gives the fates that follow from merging the records by `slot`, with an amount of 0 deleting.
pub(super) fn merge_by_slot(records: &mut [Record]) {
    let (mut is_settled, mut is_followed) = ([false; SLOTS], [false; SLOTS]);
    for record in records.iter_mut().rev() {
        let Some(amount) = record.amount else { continue };
        if amount == 0 || amount > 0 && is_settled[record.slot] {
            record.fate = Fate::Overwritten;
        } else if amount < 0 && is_followed[record.slot] {
            record.fate = Fate::RefusedOrHidden;
        }
        is_settled[record.slot] |= amount >= 0;
        is_followed[record.slot] = true;
    }
}

/// The id in a record's text, whatever its form.
pub(super) fn id_in(text: &str) -> Option<usize> {
    text.split('#').nth(1)?.parse().ok()
}

impl Form {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::JsonArray => "json",
            Self::Gzip => "jsonl.gz",
            Self::Csv => "csv",
        }
    }

    /// The records as one file, whose lines they note.
    pub(super) fn write(self, records: &mut [Record]) -> Result<Vec<u8>> {
        let (start, between, end) = match self {
            Self::JsonLines | Self::Gzip => ("", "\n", "\n"),
            Self::JsonArray => ("[\n", ",\n", "\n]\n"),
            Self::Csv => ("id,slot,amount,note\r\n", "\r\n", "\r\n"),
        };
        (1 + start.lines().count()..)
            .zip(&mut *records)
            .for_each(|(line, record)| record.line = line);
        let texts: Vec<_> = records.iter().map(Record::text).collect();
        let text = [start, &texts.join(between), end].concat();
        if self != Self::Gzip {
            return Ok(text.into());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes())?;
        Ok(encoder.finish()?)
    }
}
