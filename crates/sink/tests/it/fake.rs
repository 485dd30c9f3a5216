//! A destination in memory. Like COPY INTO, it takes a batch at most once, by its name.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use async_trait::async_trait;
use bricksink_disk::MemoryDisk;
use bricksink_record::Decoder;
use bricksink_schema::Schema;
use bricksink_sink::{
    Batch, BatchId, BatchWriter, Batching, Delivery, Destination, Encoded, Encoder, Error,
    ErrorKind, Notes, Outcome, PipelineFolder, PipelineKey, Result, Sink, StateFolder, to_stored,
};
use bricksink_source::{Chunk, Input};
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) ids: Vec<i64>,
    /// The size and the intent of each batch that landed.
    pub(crate) batches: Vec<(usize, Value)>,
    pub(crate) failure: Option<ErrorKind>,
    /// Fails calls at random, before or after they take effect.
    pub(crate) flaky: Option<fastrand::Rng>,
    /// Added to the count that a delivery reports.
    pub(crate) miscount: u64,
    taken: BTreeSet<BatchId>,
}

impl Table {
    fn call(&mut self) -> Result<()> {
        let is_unlucky = self.flaky.as_mut().is_some_and(|luck| luck.u8(..10) == 0);
        let failure = self.failure.or(is_unlucky.then_some(ErrorKind::Transient));
        failure.map_or(Ok(()), |kind| Err(Error::new(kind, "the fake failed")))
    }
}

/// Has one column, `id`, and refuses negative ones.
#[derive(Clone)]
pub(crate) struct Fake {
    pub(crate) table: Arc<Mutex<Table>>,
    pub(crate) batching: Batching,
    pub(crate) intent: Value,
}

impl Fake {
    pub(crate) fn new() -> Self {
        let interval = Duration::from_secs(3600);
        let batching = Batching {
            records: 1000,
            interval,
            max_bytes: Some(1 << 20),
            in_flight: 1,
            chunk_records: 1000,
        };
        Self { table: Arc::default(), batching, intent: json!({}) }
    }

    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap()
    }
}

pub(crate) fn folder_on(disk: &MemoryDisk) -> PipelineFolder {
    let key = PipelineKey {
        host: "host".into(),
        destination: "c.s.t".into(),
        pipeline: "default".into(),
    };
    StateFolder::on_disk(Arc::new(disk.clone()), "/state").pipeline(key)
}

#[async_trait]
impl Destination for Fake {
    type Sink = Self;

    const ROUTE: &'static str = "fake";

    fn intent(&self) -> Value {
        self.intent.clone()
    }

    async fn open(&self, intent: &Value, _notes: Notes) -> Result<Self> {
        self.table().call().map(|()| Self { intent: intent.clone(), ..self.clone() })
    }
}

#[async_trait]
impl Sink for Fake {
    type Writer = Ids;

    fn batching(&self) -> Batching {
        self.batching
    }

    fn encoder(&self, input: &Input) -> Result<Box<dyn Encoder<Vec<i64>>>> {
        let schema = Schema::from_ddl("id BIGINT NOT NULL").unwrap();
        Ok(Box::new(IdEncoder(Decoder::new(&schema, &input.layout, &input.rules).unwrap())))
    }

    fn begin(&self, _id: &BatchId, _folder: &Path) -> Result<Ids> {
        Ok(Ids(Vec::new()))
    }

    async fn send(&self, batch: Batch, _writer: Option<Ids>) -> Result<Delivery> {
        let fake = self.clone();
        Ok(Box::pin(async move {
            let (ids, mut outcome): (Vec<i64>, Outcome) = batch.saved()?;
            for (record, _) in batch.accepted().iter().zip(&ids).filter(|(_, id)| **id < 0) {
                outcome.refuse(record, "constraint", Some("id"), "it is negative");
            }
            let good: Vec<_> = ids.into_iter().filter(|id| *id >= 0).collect();
            let mut table = fake.table();
            outcome.delivered = good.len() as u64 + table.miscount;
            table.call()?;
            if table.taken.insert(batch.id().clone()) {
                table.batches.push((good.len(), fake.intent.clone()));
                table.ids.extend(good);
            }
            table.call().map(|()| outcome)
        }))
    }
}

struct IdEncoder(Decoder);

impl Encoder<Vec<i64>> for IdEncoder {
    fn encode(&mut self, chunk: &Chunk) -> Result<Encoded<Vec<i64>>> {
        let decoded = self.0.decode(&chunk.records).unwrap();
        let piece = decoded.batch.column(0).as_primitive::<Int64Type>().values().to_vec();
        Ok(Encoded {
            accepted: piece.len(),
            piece,
            rejects: decoded.rejects,
            fields: decoded.fields,
        })
    }
}

/// Stages its ids in the plan itself.
pub(crate) struct Ids(Vec<i64>);

#[async_trait]
impl BatchWriter for Ids {
    type Piece = Vec<i64>;

    fn append(&mut self, piece: Vec<i64>) -> Result<()> {
        self.0.extend(piece);
        Ok(())
    }

    async fn seal(&mut self) -> Result<Value> {
        to_stored(&self.0)
    }
}
