//! The workers' part: checks each record, finds its file, and compresses each file's share.

mod fields;
mod lines;
mod route;
mod runs;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use bricksink_record::{
    DecodeOptions, Decoder, FieldUse, Inference, Layout, Original, Records, Reject, RejectCode,
    join, originals,
};
use bricksink_schema::Schema;
use bricksink_sink::{Context, Destination, Encoded, Encoder, ErrorKind, Result};
use bricksink_source::{Chunk, Input};

use self::fields::{UNDECODABLE, WantedFields, row_for_each_record};
use self::lines::{Columns, LineWriter, csv_header};
use self::route::Router;
pub(crate) use self::runs::{Run, Runs};
use crate::compress::Compressor;
use crate::shape::{Content, ParquetContent, Places, Shape};
use crate::system_fields::{self, SystemField};
use crate::{FilesDestination, Intent, OutputFormat};

/// A shorter run would compress badly alone, so it waits for its neighbours in the file.
const LEAST_COMPRESSED_BYTES: usize = 32 << 10;

/// What the encoders of one connection share.
pub(crate) struct Plan {
    pub(crate) intent: Intent,
    pub(crate) pipeline: String,
    pub(crate) run_bytes: usize,
    pub(crate) misfits: Arc<MisfitLog>,
}

pub(crate) struct RunEncoder {
    plan: Arc<Plan>,
    router: Router,
    fields: Decoder,
    /// Reads whole records: for the given columns of Parquet files, or for CSV that becomes JSON.
    whole: Option<Decoder>,
    /// `None` for Parquet.
    text: Option<(LineWriter, Compressor)>,
    lines: Vec<u8>,
    /// Grows in place of each chunk's piece, which then takes no more memory than its bytes.
    data: Vec<u8>,
}

/// Logs the first few distinct rows that do not fit a Parquet schema.
#[derive(Default)]
pub(crate) struct MisfitLog(Mutex<HashSet<u64>>);

impl Plan {
    fn system_fields(&self, input: &Input) -> Vec<SystemField> {
        let output = self.intent.to.as_str();
        system_fields::all(&input.name, output, &self.pipeline, FilesDestination::ROUTE)
    }

    fn shape(&self, chunk: &Chunk, system_fields: &[SystemField]) -> Shape {
        let (intent, input) = (&self.intent, &chunk.span.input);
        let content = if intent.format == OutputFormat::Parquet {
            Content::Parquet(Box::new(ParquetContent {
                layout: input.layout.of_originals(),
                rules: input.rules.clone(),
                columns: intent.columns.clone().or_else(|| own_columns(chunk)),
                system_fields: system_fields.to_vec(),
                settings: intent.parquet.clone(),
                compression: intent.compression,
                level: intent.level,
                letter_context: input.letter_context(),
            }))
        } else {
            let is_raw = intent.format == OutputFormat::Raw;
            let header =
                intent.header.clone().or_else(|| csv_header(&input.layout).filter(|_| is_raw));
            Content::Text { compression: intent.text_compression(), level: intent.level, header }
        };
        Shape { to: intent.to.clone(), content }
    }
}

impl RunEncoder {
    pub(crate) fn new(plan: &Arc<Plan>, input: &Input) -> Result<Self> {
        let (intent, Input { layout, rules, .. }) = (&plan.intent, input);
        let (system, mut fields) = (plan.system_fields(input), WantedFields::default());
        let router = Router::new(intent, rules, &system, &mut fields)?;
        let (lines, whole) = match intent.format {
            OutputFormat::Raw => (Some(LineWriter::raw(layout, &mut fields)), None),
            OutputFormat::Json => {
                let chosen = system_fields::chosen(&system, &intent.system_fields);
                let (lines, cells) = LineWriter::json(layout, &chosen, &mut fields);
                (Some(lines), cells.map(|cells| cells.decoder(layout, rules)).transpose()?)
            }
            OutputFormat::Parquet => {
                let whole = intent.columns.as_ref().map(|it| Decoder::new(it, layout, rules));
                (None, whole.transpose().or_fail(ErrorKind::Settings, UNDECODABLE)?)
            }
        };
        let compressor = || Compressor::new(intent.text_compression(), intent.level);
        let text = lines.map(|lines| compressor().map(|compressor| (lines, compressor)));
        Ok(Self {
            fields: fields.decoder(&with_column_names(layout, intent.columns.as_ref()), rules)?,
            text: text.transpose().or_fail(ErrorKind::Settings, "could not start compressing")?,
            plan: Arc::clone(plan),
            router,
            whole,
            lines: Vec::new(),
            data: Vec::new(),
        })
    }

    fn text_runs(
        &mut self,
        members: &[usize],
        (records, columns): (&[Original], &Columns),
        data: &mut Vec<u8>,
    ) -> std::io::Result<Vec<Run>> {
        let Self { text: Some((writer, compressor)), lines, plan, .. } = self else {
            return Ok(Vec::new());
        };
        let mut runs = Vec::with_capacity(1);
        let mut cut = |plain: &[u8], records| {
            let (start, is_compressed) = (data.len(), plain.len() >= LEAST_COMPRESSED_BYTES);
            data.extend_from_slice(if is_compressed { compressor.compress(plain)? } else { plain });
            runs.push(Run {
                range: start..data.len(),
                records,
                plain_bytes: plain.len(),
                is_compressed,
            });
            std::io::Result::Ok(())
        };
        lines.clear();
        let mut waiting = 0;
        for &index in members {
            let start = lines.len();
            writer.write(&records[index].bytes, index, columns, lines);
            if lines.len() > plan.run_bytes && waiting > 0 {
                cut(&lines[..start], std::mem::take(&mut waiting))?;
                lines.drain(..start);
            }
            waiting += 1;
        }
        cut(lines, waiting)?;
        Ok(runs)
    }

    fn parquet_runs(
        &self,
        mut members: &[usize],
        (records, chunk): (&[Original], &Chunk),
        data: &mut Vec<u8>,
    ) -> std::io::Result<Vec<Run>> {
        let size = |index: &usize| records[*index].bytes.len() + 1;
        let mut runs = Vec::with_capacity(1);
        while !members.is_empty() {
            let mut total = 0;
            let fitting = members.iter().take_while(|index| {
                total += size(index);
                total <= self.plan.run_bytes
            });
            let run;
            (run, members) = members.split_at(fitting.count().max(1));

            let start = data.len();
            serde_json::to_writer(&mut *data, &places(run, records, chunk))?;
            data.push(b'\n');
            let originals = run.iter().map(|&index| &*records[index].bytes);
            if let Records::Text(text) = join(&chunk.span.input.layout.of_originals(), originals) {
                data.extend_from_slice(&text);
            }
            let (range, plain_bytes) = (start..data.len(), run.iter().map(size).sum());
            runs.push(Run { range, records: run.len(), plain_bytes, is_compressed: false });
        }
        Ok(runs)
    }
}

impl Encoder<Runs> for RunEncoder {
    fn encode(&mut self, chunk: &Chunk) -> Result<Encoded<Runs>> {
        let (plan, input) = (Arc::clone(&self.plan), &chunk.span.input);
        let decode = |decoder: &mut Decoder| {
            decoder.decode(&chunk.records).or_fail(ErrorKind::Input, UNDECODABLE)
        };
        let (decoded, whole) =
            (decode(&mut self.fields)?, self.whole.as_mut().map(decode).transpose()?);
        let (fields, system) = (row_for_each_record(&decoded)?, plan.system_fields(input));
        let routes = self.router.route(&fields, &system)?;
        let records: Vec<_> = originals(&input.layout, &chunk.records).collect();

        // A raw line is kept whatever it holds. One that cannot be read just has no fields.
        let stands = |reject: &&Reject| {
            plan.intent.format != OutputFormat::Raw || reject.code == RejectCode::TooLarge
        };
        let rejects = decoded
            .rejects
            .iter()
            .filter(|it| it.code != RejectCode::NoMatchingField)
            .chain(whole.iter().flat_map(|it| &it.rejects));
        let rejects: BTreeMap<_, _> =
            rejects.filter(stands).map(|it| (it.index, it.clone())).collect();
        let (mut members, mut untimed) = (vec![Vec::new(); routes.names.len()], 0);
        for index in (0..records.len()).filter(|index| !rejects.contains_key(index)) {
            members[routes.name_of_row[index]].push(index);
            untimed += u64::from(routes.is_untimed[index]);
        }

        let is_parquet = self.text.is_none();
        let cells = whole.as_ref().filter(|_| !is_parquet).map(row_for_each_record).transpose()?;
        let system = system_fields::chosen(&system, &plan.intent.system_fields);
        let columns = Columns { fields: &fields, cells: cells.as_ref(), system: &system };
        let (mut names, mut data) =
            (Vec::with_capacity(members.len()), std::mem::take(&mut self.data));
        data.clear();
        for (name, members) in routes.names.into_iter().zip(members).filter(|it| !it.1.is_empty()) {
            let runs = if is_parquet {
                self.parquet_runs(&members, (&records, chunk), &mut data)
            } else {
                self.text_runs(&members, (&records, &columns), &mut data)
            };
            names.push((name, runs.or_fail(ErrorKind::Input, "could not encode the records")?));
        }
        for reject in rejects.values().filter(|_| is_parquet) {
            plan.misfits.log(&records[reject.index].bytes, &reject.reason);
        }
        self.data = data;
        let data = self.data.clone();
        Ok(Encoded {
            piece: Runs { shape: Arc::new(plan.shape(chunk, &system)), names, data, untimed },
            accepted: records.len() - rejects.len(),
            rejects: rejects.into_values().collect(),
            fields: whole.filter(|_| is_parquet).map_or_else(FieldUse::default, |it| it.fields),
        })
    }
}

impl MisfitLog {
    pub(crate) fn log(&self, record: &[u8], reason: &str) {
        const MOST_ROWS: usize = 20;
        const SHOWN_BYTES: usize = 500;
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() < MOST_ROWS && seen.insert(xxhash_rust::xxh3::xxh3_64(record)) {
            let row = String::from_utf8_lossy(&record[..record.len().min(SHOWN_BYTES)]);
            tracing::debug!("a row does not fit the Parquet schema ({reason}): {row:?}");
        }
    }
}

/// Arrow input is staged as JSON, from which its types could not be inferred again.
fn own_columns(chunk: &Chunk) -> Option<Schema> {
    let input = Some(&chunk.span.input).filter(|input| input.layout == Layout::Arrow)?;
    let mut inference = Inference::new(&input.rules).ok()?;
    inference.observe(&input.layout, &chunk.records, 0).ok()?;
    Schema::new(inference.columns(&DecodeOptions::default()).ok()?).ok()
}

/// Lets templates call the cells of CSV without a header by the columns that they go to.
fn with_column_names(layout: &Layout, columns: Option<&Schema>) -> Layout {
    let mut layout = layout.clone();
    if let (Layout::Csv { header: header @ None, .. }, Some(columns)) = (&mut layout, columns) {
        *header = Some(columns.fields().iter().map(|column| column.name().to_owned()).collect());
    }
    layout
}

fn places(members: &[usize], records: &[Original], chunk: &Chunk) -> Places {
    let mut places = Places::new();
    for &index in members {
        let here = (&chunk.span.input.name, chunk.span.first_line + records[index].line_offset);
        let (source, line) = chunk.places.get(index).map_or(here, |it| (&it.source, it.line));
        match places.last_mut() {
            Some((last, lines)) if last == source => lines.push(line),
            _ => places.push((source.clone(), vec![line])),
        }
    }
    places
}
