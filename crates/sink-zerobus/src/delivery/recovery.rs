//! Picking up what an earlier connection left unfinished.

use bricksink_sink::{Batch, RecordSet, Result};
use bricksink_zerobus::{ErrorKind, Format, Zerobus};

use super::ledger::StreamEntry;
use super::{Part, Shared};
use crate::encode::{ChunkEncoder, Plan};
use crate::target::Target;
use crate::{Encoding, failure};

/// The offset before which a persistent stream has everything; `None` if the server has forgotten
/// the stream. Resuming also shuts out whatever the earlier connection still has on its way.
pub(super) async fn settle_stream(
    client: &Zerobus,
    target: &Target,
    id: &str,
    stream: &StreamEntry,
) -> Result<Option<u64>> {
    if stream.flights.is_empty() {
        return Ok(Some(0));
    }
    // A stream must be resumed in the encoding that it was made with, whatever this run's is.
    let format = match target.schema().filter(|_| stream.encoding == Encoding::Protobuf) {
        // The table may since have gained a column that protobuf cannot carry.
        Some(schema) => {
            Plan::new(stream.encoding, schema, &|it| stream.encoding.carries(it))?.format()
        }
        None => Format::Json,
    };
    match client.resume_persistent(format, id).await {
        Ok(resumed) => Ok(Some(resumed.first_offset())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure::of_stream(&target.name, error)),
    }
}

/// Reads and encodes the records that a journalled batch still owes. This blocks.
///
/// The table or the encoding may have changed since, so some of them can be refused here.
pub(crate) fn encode_again(batch: &Batch, owed: &RecordSet, shared: &Shared) -> Result<Vec<Part>> {
    let (id, mut parts) = (batch.id(), Vec::new());
    for (first, span) in batch.spans() {
        let all = RecordSet::from(first..first + span.records);
        let done = all.without(owed);
        let wanted = all.without(&done);
        if wanted.is_empty() {
            continue;
        }
        let Some(chunk) = batch.reread(span)? else {
            shared.ledger.write_off(id, &wanted, |outcome| outcome.vanished += wanted.len());
            continue;
        };
        let skipped: Vec<u64> = done.iter().map(|record| record - first).collect();
        let encoded = ChunkEncoder::new(&shared.target.plan, &chunk.span.input, &shared.arena)?
            .encode_without(&chunk, &skipped)?;
        let rejected = encoded.rejects.iter().map(|reject| (first + reject.index as u64, reject));
        shared.ledger.write_off(
            id,
            &rejected.clone().map(|(record, _)| record).collect(),
            |outcome| {
                for (record, reject) in rejected {
                    outcome.refuse(
                        record,
                        reject.code.as_str(),
                        reject.column.as_deref(),
                        &reject.reason,
                    );
                }
            },
        );
        parts.extend(Part::all_of(encoded.piece, id, first));
    }
    Ok(parts)
}
