//! Dead letters for rejected and refused records.

use std::sync::Arc;

use bricksink_dlq::Letter;
use bricksink_record::{Layout, Records, Reject, originals};
use bricksink_source::{Chunk, Input, Span};

use crate::{Batch, BatchId, Outcome, RecordSet, Refusal, Result, place_of};

/// Why a record is not delivered.
#[derive(Clone, Copy)]
struct Cause<'a> {
    code: &'a str,
    column: Option<&'a str>,
    reason: &'a str,
}

impl<'a> From<&'a Refusal> for Cause<'a> {
    fn from(refusal: &'a Refusal) -> Self {
        Self { code: &refusal.code, column: refusal.column.as_deref(), reason: &refusal.reason }
    }
}

/// The letters for a chunk's rejects, each with its record's index in the chunk.
pub(super) fn for_rejects(chunk: &Chunk, rejects: &[Reject], route: &str) -> Vec<(u64, Letter)> {
    let causes = rejects.iter().map(|reject| {
        let (code, column) = (reject.code.as_str(), reject.column.as_deref());
        (reject.index as u64, Cause { code, column, reason: &reject.reason })
    });
    from_chunk(chunk, causes, route)
}

/// Gives a letter its id, unless it is a replayed one, which keeps the id that users know.
pub(super) fn name(letter: &mut Letter, batch: &BatchId, record: u64) {
    if letter.id.is_empty() {
        letter.id = batch.letter_id(record);
    }
}

/// A settled batch's refused records in order, handed out a chunk of input at a time.
pub(super) struct Refused<'a> {
    causes: Vec<(u64, &'a Refusal)>,
}

impl<'a> Refused<'a> {
    pub(super) fn new(outcome: &'a Outcome) -> Self {
        let each = |refusal: &'a Refusal| refusal.records.iter().map(move |r| (r, refusal));
        let mut causes: Vec<_> = outcome.refused.iter().flat_map(each).collect();
        causes.sort_unstable_by_key(|(record, _)| *record);
        Self { causes }
    }

    /// The refused records of the span that starts at record `first`.
    pub(super) fn within(&self, first: u64, span: &Span) -> RecordSet {
        self.slice(first, span).iter().map(|(record, _)| *record).collect()
    }

    /// Their letters, with the original bytes.
    pub(super) fn letters(&self, batch: &Batch, first: u64, chunk: &Chunk) -> Vec<Letter> {
        let causes = self.slice(first, &chunk.span).iter();
        let causes = causes.map(|(record, refusal)| (record - first, (*refusal).into()));
        let letters = from_chunk(chunk, causes, &batch.entry.route);
        let named = letters.into_iter().map(|(index, mut letter)| {
            name(&mut letter, batch.id(), first + index);
            letter
        });
        named.collect()
    }

    /// Their letters when the input has changed, and only the staged rows are left.
    pub(super) fn letters_from_staged(
        &self,
        batch: &Batch,
        (first, span): (u64, &Span),
        staged: Option<&Records>,
    ) -> Vec<Letter> {
        let mut input = Input::clone(&span.input);
        (input.layout, input.rules.fields) = (Layout::Arrow, Default::default());
        let context = context(&input, &batch.entry.route);
        let mut rows = staged.into_iter().flat_map(|rows| originals(&input.layout, rows));
        let letters = self.slice(first, span).iter().map(|(record, refusal)| {
            let reason = format!(
                "{} (the input has changed since: this is the row as staged, and the line is a guess)",
                refusal.reason
            );
            let cause = Cause { reason: &reason, ..(*refusal).into() };
            let bytes = rows.next().map(|row| row.bytes.into_owned()).unwrap_or_default();
            let line = span.first_line + (record - first);
            let mut letter = letter(cause, bytes, (&input.name, line), &context);
            name(&mut letter, batch.id(), *record);
            letter
        });
        letters.collect()
    }

    fn slice(&self, first: u64, span: &Span) -> &[(u64, &'a Refusal)] {
        let before = |limit| self.causes.partition_point(|(record, _)| *record < limit);
        &self.causes[before(first)..before(first + span.records)]
    }
}

/// `causes` must be in the order of the records.
fn from_chunk<'a>(
    chunk: &Chunk,
    causes: impl Iterator<Item = (u64, Cause<'a>)>,
    route: &str,
) -> Vec<(u64, Letter)> {
    let mut causes = causes.peekable();
    if causes.peek().is_none() {
        return Vec::new();
    }
    let input = &chunk.span.input;
    let context = context(input, route);
    let mut records = originals(&input.layout, &chunk.records);
    let mut passed = 0;
    let letters = causes.filter_map(|(index, cause)| {
        let original = records.nth((index - passed) as usize)?;
        passed = index + 1;
        let replayed = chunk.places.get(index as usize);
        let place = place_of(chunk, index as usize, &original);
        let mut letter = letter(cause, original.bytes.into_owned(), place, &context);
        letter.id = replayed.map(|place| place.id.clone()).unwrap_or_default();
        Some((index, letter))
    });
    letters.collect()
}

/// What a replay needs: how the record is read, and which route would not take it.
fn context(input: &Input, route: &str) -> Arc<serde_json::Value> {
    let mut context = input.letter_context();
    context["route"] = route.into();
    Arc::new(context)
}

fn letter(
    cause: Cause<'_>,
    record: Vec<u8>,
    (source, line): (&str, u64),
    context: &Arc<serde_json::Value>,
) -> Letter {
    Letter {
        id: String::new(),
        source: source.to_owned(),
        line,
        column: cause.column.map(str::to_owned),
        code: cause.code.to_owned(),
        reason: cause.reason.to_owned(),
        record,
        time: jiff::Timestamp::now(),
        context: Arc::clone(context),
    }
}

/// Stops the run if a letter could not be made for every record, rather than lose one.
pub(super) fn check_count(letters: usize, records: u64, source: &str) -> Result<()> {
    if letters as u64 == records {
        return Ok(());
    }
    let message =
        format!("{records} records of {source} need dead letters, but {letters} were found");
    Err(crate::Error::new(crate::ErrorKind::Miscounted, message))
}
