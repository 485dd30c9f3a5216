//! A member of the group, driven as the engine would drive it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bricksink_record::originals;
use bricksink_source::{
    Chunk, ChunkLimits, Claim, Error, Group, Marks, Next, Reading, Source, Terms,
};
use bricksink_source_kafka::{KafkaSource, Settings};

use crate::cluster::{Cluster, PATIENCE};

pub(crate) struct Reader {
    pub(crate) source: KafkaSource,
    pub(crate) group: Arc<dyn Group>,
    pub(crate) limits: ChunkLimits,
}

pub(crate) fn settings(cluster: &Cluster) -> Settings {
    let settings = Settings::new(&cluster.brokers, &cluster.group, [&cluster.topic]);
    cluster
        .quick_properties()
        .into_iter()
        .fold(settings, |settings, (name, value)| settings.with_property(name, value))
}

/// Terms under which chunks are cut only once this many records wait.
pub(crate) fn waiting_for(records: u64) -> Terms {
    Terms { records, interval: PATIENCE, place: Some("here".to_owned()) }
}

impl Reader {
    pub(crate) fn new(cluster: &Cluster, records: u64) -> Self {
        Self::with(settings(cluster), waiting_for(records), &Marks::new())
    }

    pub(crate) fn with(settings: Settings, terms: Terms, marks: &Marks) -> Self {
        let mut source = KafkaSource::new(settings, Reading::default()).unwrap();
        let group = source.group().unwrap();
        group.agree(terms);
        source.resume(marks).unwrap();
        Self { source, group, limits: ChunkLimits::default() }
    }

    pub(crate) fn poll(&mut self, wait: Duration) -> Result<Option<Chunk>, Error> {
        let next = self.source.next(self.limits, wait)?;
        Ok(if let Next::Chunk(chunk) = next { Some(chunk) } else { None })
    }

    pub(crate) fn chunk(&mut self) -> Chunk {
        self.poll(PATIENCE).unwrap().unwrap()
    }

    pub(crate) fn failure(&mut self) -> String {
        self.poll(PATIENCE).unwrap_err().to_string()
    }

    pub(crate) fn deliver(&self, chunk: &Chunk) {
        let spans = [chunk.span.clone()];
        self.group.release(&spans).unwrap();
        self.group.acknowledge(&spans);
    }
}

pub(crate) fn claim(chunk: &Chunk) -> &Claim {
    chunk.span.claim().unwrap()
}

pub(crate) fn values(chunk: &Chunk) -> Vec<Vec<u8>> {
    originals(&chunk.span.input.layout, &chunk.records)
        .map(|record| record.bytes.into_owned())
        .collect()
}

pub(crate) fn ids(chunk: &Chunk) -> Vec<i64> {
    let id = |value: Vec<u8>| {
        serde_json::from_slice::<serde_json::Value>(&value).unwrap()["id"].as_i64().unwrap()
    };
    values(chunk).into_iter().map(id).collect()
}

pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(20));
    }
}
