//! An open connection to a table.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bricksink_record::Records;
use bricksink_schema::Schema;
use bricksink_sink::{Batch, BatchId, Batching, Encoder, RecordSet, Result, Sink};
use bricksink_source::Input;

use crate::convert::{Rows, TableEncoder};
use crate::delivery::Delivery;
use crate::staging::{StagingVolume, TableBatch, TemporaryTables};
use crate::table::{Server, Target};
use crate::{CopyOptions, Intent, Mode};

/// What a [`TableDestination`](crate::TableDestination) opens. Only the engine calls it.
pub struct TableSink {
    pub(crate) connection: Arc<Connection>,
    pub(crate) batching: Batching,
}

/// What the sink's encoders and deliveries share.
pub(crate) struct Connection {
    pub(crate) server: Server,
    pub(crate) target: Target,
    pub(crate) volume: StagingVolume,
    pub(crate) temporary_tables: TemporaryTables,
    pub(crate) intent: Intent,
    pub(crate) copy_options: CopyOptions,
    pub(crate) run_id: String,
    pub(crate) runtime: tokio::runtime::Handle,
}

#[async_trait]
impl Sink for TableSink {
    type Writer = TableBatch;

    fn identity(&self) -> Option<String> {
        Some(self.connection.target.view().id.clone())
    }

    fn schema(&self) -> Option<Schema> {
        Some(self.connection.target.view().columns.decoded.clone())
    }

    fn place_of_claims(&self) -> Option<String> {
        let is_append = self.connection.intent.mode == Mode::Append;
        is_append.then(|| self.connection.volume.shared_folder().to_string())
    }

    fn batching(&self) -> Batching {
        self.batching
    }

    fn encoder(&self, input: &Input) -> Result<Box<dyn Encoder<Rows>>> {
        Ok(Box::new(TableEncoder::new(Arc::clone(&self.connection), input)?))
    }

    fn begin(&self, id: &BatchId, folder: &Path) -> Result<TableBatch> {
        let connection = &self.connection;
        TableBatch::new(
            connection.target.view(),
            connection.intent.mode,
            &connection.volume,
            id,
            folder,
        )
    }

    async fn send(
        &self,
        batch: Batch,
        writer: Option<TableBatch>,
    ) -> Result<bricksink_sink::Delivery> {
        let connection = Arc::clone(&self.connection);
        // All in the future, so that only one statement runs at a time. The uploads are under way.
        Ok(Box::pin(async move {
            let is_uploaded = match writer {
                Some(writer) => writer.finish_uploads().await,
                None if batch.is_claimed() => {
                    return Delivery::new(connection, batch, false)?.leave_to_group().await;
                }
                None => false,
            };
            Delivery::new(connection, batch, is_uploaded)?.run().await
        }))
    }

    async fn staged_records(&self, batch: &Batch, which: &RecordSet) -> Result<Option<Records>> {
        Delivery::new(Arc::clone(&self.connection), batch.clone(), false)?
            .staged_records(which)
            .await
    }

    async fn clean_up(&self, batch: &Batch) {
        let volume = &self.connection.volume;
        let claims: Vec<_> = batch.spans().filter_map(|(_, span)| span.claim()).collect();
        let removed = async {
            if !claims.is_empty() && self.connection.intent.mode == Mode::Append {
                volume.remove_claims(&claims).await?;
            }
            volume.remove(&volume.folder_for(batch.id())?).await
        };
        if let Err(error) = removed.await {
            tracing::debug!("left for later: {}", error.with_causes());
        }
    }

    async fn sweep(&self) -> Result<()> {
        // Files first: without them, a late statement cannot make a table that was just dropped.
        self.connection.volume.sweep().await?;
        self.connection.temporary_tables.drop_all().await
    }

    async fn close(&self) -> Result<()> {
        self.connection.volume.close().await
    }
}
