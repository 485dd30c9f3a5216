//! The lineage column.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray, StructArray, TimestampMicrosecondArray};
use arrow_schema::{DataType, Field};
use bricksink_record::{Reject, originals};
use bricksink_sink::{Context, ErrorKind, Result, place_of};
use bricksink_source::Chunk;

/// Each accepted record's source and line, with the run's id and the time.
pub(super) fn column(
    tracker: &Field,
    chunk: &Chunk,
    rejects: &[Reject],
    run_id: &str,
) -> Result<ArrayRef> {
    let (input, mut rejects) = (&chunk.span.input, rejects.iter().peekable());
    let accepted = originals(&input.layout, &chunk.records).enumerate();
    let accepted =
        accepted.filter(|(index, _)| rejects.next_if(|reject| reject.index == *index).is_none());
    let (sources, lines): (Vec<_>, Vec<_>) = accepted
        .map(|(index, original)| place_of(chunk, index, &original))
        .map(|(source, line)| (source, line.cast_signed()))
        .unzip();
    let (count, now) = (lines.len(), jiff::Timestamp::now().as_microsecond());
    let members: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(sources)),
        Arc::new(Int64Array::from(lines)),
        Arc::new(StringArray::from_iter_values(repeat_n(run_id, count))),
        Arc::new(TimestampMicrosecondArray::from_value(now, count).with_timezone("UTC")),
    ];
    let fields = match tracker.data_type() {
        DataType::Struct(fields) => fields.clone(),
        _ => Default::default(),
    };
    let tracker = StructArray::try_new(fields, members, None);
    Ok(Arc::new(tracker.or_fail(ErrorKind::Settings, "the tracker's column has another type")?))
}
