//! What must be true of every summary, and of the table and the dead letters at the end.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::data::{Fate, Record, id_in};
use super::scenario::Scenario;

const MOST_SHOWN: usize = 10;

/// Records that are not exactly where they should be.
#[derive(Debug)]
pub(super) struct Misplaced(Vec<String>);

impl fmt::Display for Misplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records are lost, doubled or changed:", self.0.len())?;
        self.0.iter().take(MOST_SHOWN).try_for_each(|fault| write!(f, "\n{fault}"))
    }
}

impl std::error::Error for Misplaced {}

pub(super) fn total(summary: &Value, name: &str) -> Result<u64> {
    summary[name].as_u64().with_context(|| format!("the summary lacks `{name}`: {summary}"))
}

pub(super) fn summary(summary: &Value, status: i32) -> Result<()> {
    let total = |name| total(summary, name);
    let (rejected, pending) = (total("rejected")?, total("pending")?);
    let placed = total("delivered")? + rejected + total("superseded")? + pending;
    ensure!(
        total("read")? == placed && total("dropped")? == 0,
        "the totals do not balance: {summary}"
    );
    let fits_status = match status {
        0 => pending == 0 && rejected == 0,
        3 => pending == 0 && rejected > 0,
        4 => pending > 0,
        _ => true,
    };
    ensure!(fits_status, "exit status {status} does not fit the totals: {summary}");
    Ok(())
}

/// The rows and the letters that were found for one record.
#[derive(Clone, Default)]
pub(super) struct Found {
    pub(super) rows: Vec<Value>,
    pub(super) letters: Vec<Value>,
}

/// Sorts rows and letters by the id of their record.
pub(super) fn sort_out(
    records: usize,
    rows: Vec<Value>,
    letters: Vec<Value>,
) -> Result<Vec<Found>> {
    let mut found = vec![Found::default(); records];
    for row in rows {
        let place = row["id"].as_u64().and_then(|id| found.get_mut(id as usize));
        place.with_context(|| format!("a row that was never sent: {row}"))?.rows.push(row);
    }
    for letter in letters {
        let place = letter["record"].as_str().and_then(id_in).and_then(|id| found.get_mut(id));
        place
            .with_context(|| format!("a letter that was never sent: {letter}"))?
            .letters
            .push(letter);
    }
    Ok(found)
}

pub(super) fn places(
    records: &[Record],
    found: &[Found],
    scenario: &Scenario,
) -> Result<(), Misplaced> {
    // A command that takes all of its input again after a finished run also rejects all of it again.
    let rejects = records.iter().zip(found).filter(|(record, _)| record.fate == Fate::DeadLetter);
    let runs = rejects.map(|(_, found)| found.letters.len()).min();
    let runs = runs.filter(|_| scenario.starts_afresh).unwrap_or(1).max(1);
    let fault = |(record, Found { rows, letters }): (&Record, &Found)| {
        let is_placed = match record.fate {
            Fate::Delivered => {
                (rows.len() == 1 || (rows.len() > 1 && scenario.rows_may_repeat))
                    && letters.is_empty()
            }
            Fate::DeadLetter => rows.is_empty() && letters.len() == runs,
            Fate::RefusedOrHidden => rows.is_empty() && letters.len() <= runs,
            Fate::Nowhere | Fate::Overwritten => rows.is_empty() && letters.is_empty(),
        };
        let is_intact = rows.iter().all(|row| *row == record.row())
            && letters
                .iter()
                .all(|letter| letter["record"] == record.text() && letter["line"] == record.line);
        (!is_placed || !is_intact).then(|| {
            let (rows, letters) = (Value::from(&rows[..]), Value::from(&letters[..]));
            let (text, line, fate) = (record.text(), record.line, record.fate);
            format!("{text} (line {line}, meant for {fate:?}) has the rows {rows} and the letters {letters}")
        })
    };
    let faults: Vec<_> = records.iter().zip(found).filter_map(fault).collect();
    if faults.is_empty() { Ok(()) } else { Err(Misplaced(faults)) }
}
