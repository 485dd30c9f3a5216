//! Persistent streams. The catalog knows each by its id, and its table's log holds its watermark.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tonic::Status;
use uuid::Uuid;

use super::destination::Destination;
use super::generated::RecordType;
use super::status::{Result, invalid};
use crate::catalog::Stream;

/// For each stream, how often it has changed hands.
#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<String, Arc<Mutex<u64>>>>);

/// One connection's right to write to a stream, until another resumes or retires it.
pub(super) struct Lease {
    pub(super) stream_id: String,
    /// The last offset that was stored before this lease.
    pub(super) watermark: Option<i64>,
    number: u64,
    latest: Arc<Mutex<u64>>,
}

impl Streams {
    pub(super) fn create(&self, table: &Destination, record_type: RecordType) -> Result<Lease> {
        let id = Uuid::new_v4().to_string();
        let stream = Stream { table_id: table.table_id.clone(), record_type: record_type.into() };
        table.state.edit_catalog(|catalog| Ok(catalog.streams.insert(id.clone(), stream)))?;
        self.resume(table, &id, record_type)
    }

    pub(super) fn resume(
        &self,
        table: &Destination,
        id: &str,
        record_type: RecordType,
    ) -> Result<Lease> {
        let latest = self.latest(id);
        // Waits for the older connection's commit, if any, so that the watermark is final.
        let mut number = latest.lock();
        match find(table, id)? {
            None => return Err(Status::not_found(format!("There is no stream '{id}'."))),
            Some(stream) if stream.record_type != i32::from(record_type) => {
                invalid!("The stream '{id}' was created with another record type.")
            }
            Some(_) => *number += 1,
        }
        let watermark = table.opened.table.mark(&mark(id))?;
        Ok(Lease { stream_id: id.to_owned(), watermark, number: *number, latest: latest.clone() })
    }

    pub(super) fn retire(&self, table: &Destination, id: &str) -> Result<()> {
        let latest = self.latest(id);
        let mut number = latest.lock();
        if find(table, id)?.is_some() {
            table.state.edit_catalog(|catalog| Ok(catalog.streams.remove(id)))?;
            *number += 1;
        }
        Ok(())
    }

    fn latest(&self, id: &str) -> Arc<Mutex<u64>> {
        self.0.lock().entry(id.to_owned()).or_default().clone()
    }
}

impl Lease {
    /// Runs `commit`, which must store the mark that it is given, while the lease holds.
    pub(super) fn advance<T>(
        &self,
        offset: i64,
        commit: impl FnOnce((String, i64)) -> Result<T>,
    ) -> Result<T> {
        let latest = self.latest.lock();
        if *latest != self.number {
            return Err(Status::aborted("The stream was resumed elsewhere, or retired."));
        }
        commit((mark(&self.stream_id), offset))
    }
}

fn find(table: &Destination, id: &str) -> Result<Option<Stream>> {
    let stream = table.state.catalog().streams.get(id).cloned();
    if stream.as_ref().is_some_and(|stream| stream.table_id != table.table_id) {
        invalid!("The stream '{id}' belongs to another table.");
    }
    Ok(stream)
}

/// The application id of the stream's transactions in the Delta log.
fn mark(stream_id: &str) -> String {
    format!("zerobus:{stream_id}")
}
