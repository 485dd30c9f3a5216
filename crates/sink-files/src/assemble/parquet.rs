//! Converts a closed file's records to Parquet, under a given schema or their own.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use bricksink_dlq::Letter;
use bricksink_parquet::{Codec, FileWriter};
use bricksink_record::{DecodeOptions, Decoder, Inference, Records, join, originals};
use bricksink_schema::{DataType, Field, Schema};
use bricksink_sink::Batching;
use bytes::Bytes;

use crate::shape::{ParquetContent, Places};
use crate::staging::{ClosedFile, StoredRun};

const NO_SCHEMA: &str = "no_schema";

/// Why records are left out, by their index in a block.
type Misfits = BTreeMap<usize, (&'static str, Option<String>, String)>;

/// Records that are converted together.
struct Block {
    records: Records,
    /// The input and line of each.
    places: Vec<(Arc<str>, u64)>,
}

pub(super) fn write(
    file: &ClosedFile,
    content: &ParquetContent,
    out: impl Write + Send,
    reject: &mut dyn FnMut(Letter) -> io::Result<()>,
) -> io::Result<()> {
    // One record can spoil inference for all, so after a failure each is first tried alone.
    let (schema, screens) = match content.columns.clone() {
        Some(columns) => (Ok(columns), false),
        None => match infer(file, content, false)? {
            Ok(schema) => (Ok(schema), false),
            Err(_) => (infer(file, content, true)?, true),
        },
    };
    let mut conversion = match &schema {
        Ok(schema) => Some(Conversion::new(schema, content, out).map_err(io::Error::other)?),
        Err(_) => None,
    };
    let context = Arc::new(content.letter_context.clone());
    let most_records = schema.as_ref().map_or(usize::MAX, Batching::chunk_records_for);
    let mut rejected = 0;
    for block in blocks(file, content, most_records) {
        let block = block?;
        let mut misfits = if screens { screen(&block, content) } else { Misfits::new() };
        match (&mut conversion, &schema) {
            (Some(conversion), _) => {
                conversion.add(&block, &mut misfits).map_err(io::Error::other)?
            }
            (None, schema) => {
                let reason = schema.as_ref().err().cloned().unwrap_or_default();
                for index in 0..block.places.len() {
                    misfits.entry(index).or_insert((NO_SCHEMA, None, reason.clone()));
                }
            }
        }
        if misfits.is_empty() {
            continue;
        }
        for (index, original) in originals(&content.layout, &block.records).enumerate() {
            let Some((code, column, reason)) = misfits.remove(&index) else { continue };
            rejected += 1;
            reject(Letter {
                id: format!("{}-{rejected}", file.random.rsplit('-').next().unwrap_or_default()),
                source: block.places[index].0.to_string(),
                line: block.places[index].1,
                column,
                code: code.to_owned(),
                reason,
                record: original.bytes.into_owned(),
                time: jiff::Timestamp::now(),
                context: Arc::clone(&context),
            })?;
        }
    }
    conversion.map_or(Ok(()), |it| it.writer.finish().map(drop).map_err(io::Error::other))
}

type AnyError = Box<dyn std::error::Error + Send + Sync>;

struct Conversion<'a, W: Write + Send> {
    content: &'a ParquetContent,
    decoder: Decoder,
    /// The columns of the system fields, with their values.
    system: Vec<(usize, &'a str)>,
    writer: FileWriter<W>,
}

impl<'a, W: Write + Send> Conversion<'a, W> {
    fn new(schema: &Schema, content: &'a ParquetContent, out: W) -> Result<Self, AnyError> {
        let (mut columns, mut system) = (schema.fields().to_vec(), Vec::new());
        for (name, value) in &content.system_fields {
            let column = schema.index_of(name).unwrap_or_else(|| {
                columns.push(Field::new(name, DataType::String));
                columns.len() - 1
            });
            system.extend(columns[column].data_type().is_text().then_some((column, &**value)));
        }
        let decoder = Decoder::new(schema, &content.layout, &content.rules)?;
        let codec = content.compression.map_or(Codec::Snappy, |it| it.for_parquet(content.level));
        let arrow = bricksink_record::arrow_schema(&Schema::new(columns)?);
        let writer = FileWriter::new(out, arrow, &content.settings, codec)?;
        Ok(Self { content, decoder, system, writer })
    }

    /// Writes the block's records but for `misfits`, to which it adds those that do not convert.
    fn add(&mut self, block: &Block, misfits: &mut Misfits) -> Result<(), AnyError> {
        let indexes: Vec<_> =
            (0..block.places.len()).filter(|it| !misfits.contains_key(it)).collect();
        let decoded = self.decoder.decode(&without(block, misfits, self.content))?;
        for reject in decoded.rejects {
            misfits.insert(
                indexes[reject.index],
                (reject.code.as_str(), reject.column, reject.reason),
            );
        }
        let (_, mut arrays, rows) = decoded.batch.into_parts();
        for &(column, value) in &self.system {
            let filled = |own: &ArrayRef| -> StringArray {
                own.as_string::<i32>().iter().map(|own| own.or(Some(value))).collect()
            };
            match arrays.get_mut(column) {
                Some(own) => *own = Arc::new(filled(own)),
                None => arrays.push(Arc::new(StringArray::new_repeated(value, rows))),
            }
        }
        Ok(self.writer.write(&RecordBatch::try_new(self.writer.schema().clone(), arrays)?)?)
    }
}

/// The columns that hold all of the file's records, or the reason that there are none.
fn infer(
    file: &ClosedFile,
    content: &ParquetContent,
    screens: bool,
) -> io::Result<Result<Schema, String>> {
    let mut inference = Inference::new(&content.rules).map_err(io::Error::other)?;
    for (number, block) in (0..).zip(blocks(file, content, usize::MAX)) {
        let block = block?;
        let misfits = if screens { screen(&block, content) } else { Misfits::new() };
        if let Err(error) =
            inference.observe(&content.layout, &without(&block, &misfits, content), number)
        {
            return Ok(Err(error.to_string()));
        }
    }
    let columns = inference.columns(&DecodeOptions::default()).map_err(|error| error.to_string());
    Ok(columns.and_then(|columns| Schema::new(columns).map_err(|error| error.to_string())))
}

/// The records from which no columns can be inferred, even alone.
fn screen(block: &Block, content: &ParquetContent) -> Misfits {
    let check = |record: &[u8]| {
        let mut inference = Inference::new(&content.rules)?;
        inference.observe(&content.layout, &join(&content.layout, [record].into_iter()), 0)?;
        let columns = inference.columns(&DecodeOptions::default())?;
        if !columns.is_empty() {
            Schema::new(columns)?;
        }
        Ok::<_, AnyError>(())
    };
    let records = originals(&content.layout, &block.records).enumerate();
    let faults = records.filter_map(|(index, record)| Some((index, check(&record.bytes).err()?)));
    faults.map(|(index, fault)| (index, (NO_SCHEMA, None, fault.to_string()))).collect()
}

fn without(block: &Block, misfits: &Misfits, content: &ParquetContent) -> Records {
    if misfits.is_empty() {
        return block.records.clone();
    }
    let records = originals(&content.layout, &block.records).enumerate();
    let kept: Vec<_> = records.filter(|(index, _)| !misfits.contains_key(index)).collect();
    join(&content.layout, kept.iter().map(|(_, record)| &*record.bytes))
}

/// The file's runs, cut further where sparse records would make too large a batch.
fn blocks<'a>(
    file: &'a ClosedFile,
    content: &'a ParquetContent,
    most_records: usize,
) -> impl Iterator<Item = io::Result<Block>> + 'a {
    file.runs().flat_map(move |run| match run.and_then(Block::read) {
        Ok(block) if block.places.len() > most_records => {
            let records: Vec<_> = originals(&content.layout, &block.records).collect();
            let parts = records.chunks(most_records).zip(block.places.chunks(most_records));
            let parts = parts.map(|(records, places)| {
                let records = join(&content.layout, records.iter().map(|record| &*record.bytes));
                Ok(Block { records, places: places.to_vec() })
            });
            parts.collect()
        }
        whole => vec![whole],
    })
}

impl Block {
    fn read(run: StoredRun) -> io::Result<Self> {
        let mut text = Bytes::from(run.bytes);
        let first_line = text.split_to(memchr::memchr(b'\n', &text).map_or(0, |end| end + 1));
        let places = serde_json::from_slice::<Places>(&first_line)?.into_iter().flat_map(
            |(input, lines)| {
                let input = Arc::<str>::from(input);
                lines.into_iter().map(move |line| (Arc::clone(&input), line))
            },
        );
        Ok(Self { records: Records::Text(text), places: places.collect() })
    }
}
