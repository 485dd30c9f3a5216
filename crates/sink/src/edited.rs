//! Chunks as a route gets them: with their input's field edits made.

use std::sync::Arc;

use bricksink_record::{Edited, Reject};
use bricksink_source::{Chunk, Input};

/// The chunk after the edits that its rules name, if they name any, and why any of its records could
/// not be edited. Each route rejects those records by itself, but cannot know the reason.
///
/// Spools and dead letters keep records as they came, beside the rules, so edits are made once
/// however often a record is read.
pub fn edited(chunk: &Chunk) -> Option<(Chunk, Vec<Reject>)> {
    if chunk.span.input.rules.fields.is_empty() {
        return None;
    }
    let mut input = Input::clone(&chunk.span.input);
    let edits = std::mem::take(&mut input.rules.fields);
    let Edited { layout, records, rejects } =
        edits.apply(&input.layout, &chunk.records, &input.name);
    let mut chunk = chunk.clone();
    (chunk.span.input, chunk.records) = (Arc::new(Input { layout, ..input }), records);
    Some((chunk, rejects))
}

/// Gives the rejects of records that could not be edited their true reasons.
pub(crate) fn explain(rejects: &mut [Reject], uneditable: Vec<Reject>) {
    for reason in uneditable {
        if let Ok(at) = rejects.binary_search_by_key(&reason.index, |reject| reject.index) {
            rejects[at] = reason;
        }
    }
}
