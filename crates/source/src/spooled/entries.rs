//! Records as spool entries. The label is the [`Input`] as JSON, and the data is the text of the
//! records or an Arrow IPC stream.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use bricksink_record::{Layout, Records, count_lines, record_starts};
use bricksink_spool::{Damage, Entry, Item, Position, Reader, Spool};
use bytes::Bytes;

use crate::chunk::Extent;
use crate::{Chunk, ChunkLimits, Error, ErrorKind, Input, Origin, Result, Span};

/// The most blank lines that are put between two entries to keep their line numbers right.
const MOST_PADDING: u64 = 1024;

/// An entry up to this size is never split. A larger one of text is cut into chunks.
pub(super) const WHOLE_ENTRY: ChunkLimits = ChunkLimits { bytes: 1 << 20, records: 1024 };

pub(super) fn encode(records: Records) -> Result<Bytes> {
    let write = |batch: RecordBatch| {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        writer.into_inner()
    };
    match records {
        Records::Text(text) => Ok(text),
        Records::Arrow(batch) => write(batch).map(Bytes::from).map_err(arrow_failure),
    }
}

pub(super) fn decode(layout: &Layout, data: &Bytes) -> Result<Records> {
    if *layout != Layout::Arrow {
        return Ok(Records::Text(data.clone()));
    }
    let batch = StreamReader::try_new(&data[..], None).map_err(arrow_failure)?.next();
    let batch = batch.ok_or_else(|| arrow_failure("the entry is empty"))?;
    batch.map(Records::Arrow).map_err(arrow_failure)
}

fn arrow_failure(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::Storage, "cannot keep this Arrow batch in the spool").with_source(cause)
}

/// Parses labels, giving a run of equal ones the same [`Input`].
#[derive(Debug, Default)]
pub(super) struct Labels(Option<(Bytes, Arc<Input>)>);

impl Labels {
    pub(super) fn input(&mut self, label: &Bytes, origin: &Origin) -> Result<Arc<Input>> {
        let known = match self.0.take().filter(|(known, _)| known == label) {
            Some(known) => known,
            None => (
                label.clone(),
                Arc::new(Input { origin: origin.clone(), ..serde_json::from_slice(label)? }),
            ),
        };
        Ok(Arc::clone(&self.0.insert(known).1))
    }
}

/// Reads a spool, joining small entries into chunks and cutting large ones.
#[derive(Debug)]
pub(crate) struct EntryReader {
    spool: Spool,
    reader: Reader,
    origin: Origin,
    labels: Labels,
    /// The end of what has been returned.
    position: Position,
    /// An item that did not fit into the last chunk.
    ahead: Option<Item>,
    /// A large entry of which only the start has been returned.
    large: Option<LargeEntry>,
}

impl EntryReader {
    pub(crate) fn new(spool: &Spool, position: Position) -> Self {
        let reader = spool.reader(position);
        Self {
            spool: spool.clone(),
            position: reader.position(),
            reader,
            origin: Origin::Spool { id: spool.id() },
            labels: Labels::default(),
            ahead: None,
            large: None,
        }
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// The next chunk or damage. Entries after the first are added only up to `end`, or while
    /// that takes no wait.
    pub(crate) fn read(
        &mut self,
        limits: ChunkLimits,
        end: Option<Position>,
    ) -> Result<Option<Result<Chunk, Damage>>> {
        if let Some(large) = self.large.take() {
            return Ok(Some(Ok(self.cut(large, limits, end))));
        }
        let start = self.position;
        let first = match self.next_item()? {
            Some(Item::Entry(entry)) => entry,
            Some(Item::Damage(damage)) => {
                self.position = damage.end;
                return Ok(Some(Err(damage)));
            }
            None => {
                self.position = self.reader.position();
                return Ok(None);
            }
        };
        let input = self.labels.input(&first.label, &self.origin)?;
        let exceeds = |limits: ChunkLimits| {
            first.data.len() > limits.bytes || first.records > limits.records as u64
        };
        let is_wanted_in_part = first.passed > 0 || end.is_some_and(|end| end < first.end);
        if input.layout != Layout::Arrow
            && (is_wanted_in_part || (exceeds(WHOLE_ENTRY) && exceeds(limits)))
        {
            return Ok(Some(Ok(self.cut(LargeEntry::new(first, input), limits, end))));
        }
        let mut run = Run::new(decode(&input.layout, &first.data)?, &first);
        let (end, mut reached, mut bytes) =
            (end.unwrap_or_else(|| self.spool.synced()), first.end, first.data.len());
        while reached < end
            && let Some(item) = self.next_item()?
        {
            if let Item::Entry(entry) = &item
                && entry.label == first.label
                && bytes + entry.data.len() <= limits.bytes
                && run.records + entry.records <= limits.records as u64
                && run.add(&input.layout, entry)?
            {
                (reached, bytes) = (entry.end, bytes + entry.data.len());
            } else {
                self.ahead = Some(item);
                break;
            }
        }
        self.position = reached;
        let extent = Extent::Entries { start, end: reached };
        let span = Span { input, first_line: first.first_line, records: run.records, extent };
        Ok(Some(Ok(Chunk::new(span, run.join()?))))
    }

    fn cut(&mut self, mut large: LargeEntry, limits: ChunkLimits, end: Option<Position>) -> Chunk {
        let (start, first_line) = (self.position, large.line);
        let wanted = end.map_or(u64::MAX, |end| end.records().saturating_sub(start.records()));
        let (text, records) = large.take(wanted.min(limits.records as u64), limits.bytes);
        self.position = large.entry.position_after(large.taken);
        let extent = Extent::Entries { start, end: self.position };
        let span = Span { input: Arc::clone(&large.input), first_line, records, extent };
        self.large = (large.taken < large.entry.records).then_some(large);
        Chunk::new(span, Records::Text(text))
    }

    fn next_item(&mut self) -> Result<Option<Item>> {
        self.ahead.take().map_or_else(|| Ok(self.reader.read()?), |item| Ok(Some(item)))
    }
}

/// An entry of text whose `data` loses its start as records are taken.
#[derive(Debug)]
struct LargeEntry {
    entry: Entry,
    input: Arc<Input>,
    taken: u64,
    /// The line on which the rest starts.
    line: u64,
}

impl LargeEntry {
    fn new(entry: Entry, input: Arc<Input>) -> Self {
        let mut large = Self { taken: 0, line: entry.first_line, entry, input };
        if large.entry.passed > 0 {
            large.take(large.entry.passed, usize::MAX);
        }
        large
    }

    /// Takes one record or more, stopping at whichever limit is reached first.
    fn take(&mut self, most_records: u64, bytes: usize) -> (Bytes, u64) {
        let (data, left) = (&mut self.entry.data, self.entry.records - self.taken);
        let mut later_records = (1..left).zip(record_starts(&self.input.layout, data).skip(1));
        let cut = later_records.find(|&(records, start)| records >= most_records || start >= bytes);
        drop(later_records);
        let (records, len) = cut.unwrap_or((left, data.len()));
        let text = data.split_to(len);
        self.taken += records;
        self.line += count_lines(&text);
        (text, records)
    }
}

/// Entries that follow each other in one input.
struct Run {
    parts: Parts,
    records: u64,
    /// The line or row on which the last entry starts.
    last_line: u64,
}

enum Parts {
    Text(Vec<Bytes>),
    Arrow(Vec<RecordBatch>),
}

impl Run {
    fn new(records: Records, entry: &Entry) -> Self {
        let parts = match records {
            Records::Text(text) => Parts::Text(vec![text]),
            Records::Arrow(batch) => Parts::Arrow(vec![batch]),
        };
        Self { parts, records: entry.records, last_line: entry.first_line }
    }

    /// False if joining the entry would change a record or its line number.
    fn add(&mut self, layout: &Layout, entry: &Entry) -> Result<bool> {
        let distance = entry.first_line.checked_sub(self.last_line);
        match (&mut self.parts, decode(layout, &entry.data)?) {
            (Parts::Text(parts), Records::Text(text)) => {
                let last = parts.last().map_or(&[][..], |last| last);
                let Some(padding) = distance.and_then(|lines| lines.checked_sub(count_lines(last)))
                else {
                    return Ok(false);
                };
                let stays_apart = match last.last() {
                    Some(b'\n') => true,
                    Some(b'\r') => padding == 0 && !text.starts_with(b"\n"),
                    Some(b'}') if *layout == Layout::JsonValues => true,
                    _ => padding > 0,
                };
                if !stays_apart || padding > MOST_PADDING {
                    return Ok(false);
                }
                parts.extend([vec![b'\n'; padding as usize].into(), text]);
            }
            (Parts::Arrow(parts), Records::Arrow(batch))
                if parts.last().is_some_and(|last| {
                    distance == Some(last.num_rows() as u64)
                        && last.schema_ref() == batch.schema_ref()
                }) =>
            {
                parts.push(batch);
            }
            _ => return Ok(false),
        }
        self.records += entry.records;
        self.last_line = entry.first_line;
        Ok(true)
    }

    fn join(self) -> Result<Records> {
        Ok(match self.parts {
            Parts::Text(mut parts) if parts.len() == 1 => Records::Text(parts.remove(0)),
            Parts::Text(parts) => Records::Text(parts.concat().into()),
            Parts::Arrow(parts) => {
                let batch = arrow_select::concat::concat_batches(parts[0].schema_ref(), &parts);
                Records::Arrow(batch.map_err(arrow_failure)?)
            }
        })
    }
}
