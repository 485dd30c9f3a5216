//! The batch that is being collected.

use bricksink_dlq::Draft;
use bricksink_source::Span;
use tokio::time::Instant;

use super::feed::EncodedChunk;
use super::letters;
use crate::{BatchId, BatchWriter, Context, ErrorKind, RecordSet, Result, State};

/// Bounds on a batch's entry in the journal, which many tiny files or scattered rejects would swell.
const MOST_SPANS: usize = 10_000;
const MOST_REJECT_RANGES: usize = 200_000;

pub(crate) const LETTERS_UNWRITABLE: &str = "could not write to the dead-letter queue";

pub(super) struct OpenBatch<W> {
    pub(super) id: BatchId,
    pub(super) writer: W,
    pub(super) spans: Vec<Span>,
    pub(super) rejected: RecordSet,
    pub(super) records: u64,
    pub(super) opened: Instant,
    input_bytes: u64,
    letters: Option<Draft>,
}

impl<W: BatchWriter> OpenBatch<W> {
    pub(super) fn new(id: BatchId, writer: W, opened: Instant) -> Self {
        let (spans, rejected) = Default::default();
        Self { id, writer, spans, rejected, records: 0, opened, input_bytes: 0, letters: None }
    }

    /// Claimed records are delivered under other rules, so they never share a batch with others.
    pub(super) fn accepts(&self, chunk: &EncodedChunk<W::Piece>) -> bool {
        self.is_claimed() == chunk.span.claim().is_some() && self.writer.accepts(&chunk.piece)
    }

    /// Whether the records are a group's, which has already let them wait for more.
    pub(super) fn is_claimed(&self) -> bool {
        self.spans.first().is_some_and(|span| span.claim().is_some())
    }

    /// Adds the chunk's rows to the sink's writer and its rejects to the draft. This blocks.
    pub(super) fn append(&mut self, chunk: EncodedChunk<W::Piece>, state: &State) -> Result<()> {
        for (index, mut letter) in chunk.letters {
            let record = self.records + index;
            letters::name(&mut letter, &self.id, record);
            self.rejected.insert(record);
            let draft = match &mut self.letters {
                Some(draft) => draft,
                none => none.insert(state.draft(&state.letter_files(&self.id)[0])?),
            };
            draft.write(&letter).or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)?;
        }
        self.records += chunk.span.records;
        self.input_bytes += chunk.input_bytes;
        self.spans.push(chunk.span);
        self.writer.append(chunk.piece)
    }

    pub(super) fn is_full(&self, max_bytes: u64) -> bool {
        self.input_bytes >= max_bytes
            || self.spans.len() >= MOST_SPANS
            || self.rejected.range_count() >= MOST_REJECT_RANGES
    }

    /// Makes the rejects' letters durable. This blocks.
    pub(super) fn finish_letters(&mut self) -> Result<()> {
        let finished = self.letters.take().map_or(Ok(()), Draft::finish);
        finished.or_fail(ErrorKind::Storage, LETTERS_UNWRITABLE)
    }
}
