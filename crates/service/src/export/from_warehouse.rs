//! Reading a result from a warehouse, as Arrow.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::{ArrowError, FieldRef, SchemaRef};
use bricksink_record::arrow_schema;
use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_sql::{ArrowResult, Warehouse};

use super::{NOT_RUN, Query, Rows, or_cancel, until_stopped};
use crate::Control;
use crate::workspace::OrStop;

const UNREADABLE: &str = "could not read the result";

pub(super) async fn read(
    warehouse: &Warehouse,
    query: &Query,
    rows: Rows,
    control: &Control,
) -> Result<()> {
    let statement = query.statement(query.text.clone()).with_repeatable(true);
    let id = warehouse.submit_arrow(&statement).await.or_stop(NOT_RUN)?;
    let ended = async { warehouse.wait_arrow(&id, query.time_limit).await.or_stop(NOT_RUN) };
    let result = or_cancel(warehouse, &id, control, ended).await?;
    until_stopped(control, read_result(result, query, rows)).await
}

async fn read_result(mut result: ArrowResult, query: &Query, rows: Rows) -> Result<()> {
    let (schema, mut count) = (arrow_schema(&query.columns), 0);
    while let Some(mut stream) = result.next_stream() {
        let mut decoder = StreamDecoder::new();
        while let Some(piece) = stream.next_piece().await.or_stop(UNREADABLE)? {
            let mut piece = Buffer::from(piece);
            while let Some(batch) =
                decoder.decode(&mut piece).or_fail(ErrorKind::Input, UNREADABLE)?
            {
                count += batch.num_rows() as u64;
                rows.send(conformed(&batch, &schema).or_fail(ErrorKind::Input, UNREADABLE)?)
                    .await?;
            }
        }
        decoder.finish().or_fail(ErrorKind::Input, UNREADABLE)?;
    }
    match result.total_rows() {
        Some(total) if total != count => Err(Error::new(
            ErrorKind::Miscounted,
            format!("the result has {total} rows, of which {count} arrived"),
        )),
        _ => Ok(()),
    }
}

/// The server has its own names for zones and for the parts of lists and maps.
fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    if !batch
        .schema_ref()
        .fields()
        .iter()
        .map(|it| it.name())
        .eq(schema.fields().iter().map(|it| it.name()))
    {
        return Err(ArrowError::SchemaError("its columns changed while the export began".into()));
    }
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |(array, field): (&ArrayRef, &FieldRef)| {
        cast_with_options(array, field.data_type(), &strictly)
    };
    RecordBatch::try_new(
        schema.clone(),
        batch.columns().iter().zip(schema.fields()).map(cast).collect::<Result<_, _>>()?,
    )
}
