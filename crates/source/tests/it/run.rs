//! Stands in for the delivery engine.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bricksink_disk::MemoryDisk;
use bricksink_dlq::Dlq;
use bricksink_record::originals;
use bricksink_source::{
    Chunk, ChunkLimits, Files, History, Marks, Memory, Next, Notice, Reading, Source, StoredHistory,
};
use tempfile::TempDir;

pub(crate) const SMALL: ChunkLimits = ChunkLimits { bytes: 256, records: 10 };

#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) notices: Vec<Notice>,
}

impl Run {
    /// Delivers up to `most` chunks into `marks`, and finishes the run if the source ends first.
    pub(crate) fn of(
        source: &mut dyn Source,
        marks: &mut Marks,
        limits: ChunkLimits,
        most: usize,
    ) -> Self {
        let mut run = Self::default();
        source.resume(marks).unwrap();
        while run.chunks.len() < most {
            match source.next(limits, Duration::from_secs(5)).unwrap() {
                Next::Chunk(chunk) => {
                    assert_eq!(records(&chunk).len() as u64, chunk.span.records);
                    chunk.marks.iter().for_each(|mark| mark.apply(marks));
                    run.chunks.push(chunk);
                }
                Next::Marks(new) => new.iter().for_each(|mark| mark.apply(marks)),
                Next::Notice(notice) => run.notices.push(notice),
                Next::Flush => {}
                Next::Idle => panic!("the source stalled"),
                Next::End => {
                    source.finish().iter().for_each(|mark| mark.apply(marks));
                    break;
                }
            }
        }
        run
    }

    pub(crate) fn whole(mut source: impl Source) -> Self {
        Self::of(&mut source, &mut Marks::new(), SMALL, usize::MAX)
    }

    pub(crate) fn numbered(&self) -> Vec<(u64, Vec<u8>)> {
        self.chunks.iter().flat_map(records).collect()
    }

    pub(crate) fn records(&self) -> Vec<String> {
        self.numbered().iter().map(|(_, bytes)| String::from_utf8_lossy(bytes).into()).collect()
    }

    pub(crate) fn stop_reason(&self) -> &str {
        match &self.notices[..] {
            [Notice::Stopped { reason, .. }] => reason,
            other => panic!("not stopped: {other:?}"),
        }
    }

    /// Checks that each span, after a trip through JSON, gives its records again in any order.
    pub(crate) fn assert_rereads(&self, history: &dyn History) {
        for chunk in self.chunks.iter().chain(self.chunks.iter().rev()) {
            let span = serde_json::from_str(&serde_json::to_string(&chunk.span).unwrap()).unwrap();
            let again = history.reread(&span).unwrap().unwrap();
            assert_eq!((records(&again), &again.places), (records(chunk), &chunk.places));
        }
    }
}

/// Each record with its line.
pub(crate) fn records(chunk: &Chunk) -> Vec<(u64, Vec<u8>)> {
    let found = originals(&chunk.span.input.layout, &chunk.records);
    found.map(|it| (chunk.span.first_line + it.line_offset, it.bytes.into())).collect()
}

/// A folder of inputs and the checkpoint of their destination.
pub(crate) struct Site {
    pub(crate) dir: TempDir,
    pub(crate) marks: Marks,
}

impl Site {
    pub(crate) fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), marks: Marks::new() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub(crate) fn files(&self, names: &[&str], memory: Memory) -> Files {
        Files::new(names.iter().map(|name| self.path(name)).collect(), Reading::default(), memory)
    }

    pub(crate) fn load_some(&mut self, names: &[&str], memory: Memory, chunks: usize) -> Run {
        Run::of(&mut self.files(names, memory), &mut self.marks, SMALL, chunks)
    }

    /// Writes a file and appends it.
    pub(crate) fn append(&mut self, name: &str, content: impl AsRef<[u8]>) -> Run {
        self.write(name, content);
        let limits = ChunkLimits { bytes: 16 << 10, records: 500 };
        Run::of(&mut self.files(&[name], Memory::Remember), &mut self.marks, limits, usize::MAX)
    }
}

pub(crate) fn empty_dlq() -> Dlq {
    Dlq::new(Arc::new(MemoryDisk::new(0)), "/dlq")
}

pub(crate) fn file_history() -> StoredHistory {
    StoredHistory::new(None, empty_dlq())
}

pub(crate) fn objects(ids: Range<u32>) -> Vec<String> {
    ids.map(|id| format!("{{\"id\":{id}}}")).collect()
}

pub(crate) fn lines(ids: Range<u32>) -> String {
    objects(ids).iter().flat_map(|object| [object, "\n"]).collect()
}

pub(crate) fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

pub(crate) fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

pub(crate) fn rows(ids: Range<u32>) -> arrow_array::RecordBatch {
    let ids: arrow_array::ArrayRef = Arc::new(arrow_array::UInt32Array::from_iter_values(ids));
    arrow_array::RecordBatch::try_from_iter([("id", ids)]).unwrap()
}

pub(crate) fn parquet(batch: &arrow_array::RecordBatch) -> Vec<u8> {
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_max_row_group_row_count(Some(33));
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))
            .unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The same records in each way that a file can hold them.
pub(crate) fn every_form(ids: Range<u32>) -> Vec<(&'static str, Vec<u8>)> {
    let text = lines(ids.clone());
    let (front, back) = text.split_at(text.len() / 2);
    vec![
        ("plain.jsonl", text.clone().into()),
        ("no-extension", text.trim_end().into()),
        ("windows.jsonl", format!("\u{FEFF}{}", text.replace('\n', "\r\n\r\n")).into()),
        ("array.json", format!("[\n{}\n]\n", objects(ids.clone()).join(",\n")).into()),
        ("members.jsonl.gz", [gzip(front), gzip(back)].concat()),
        ("frames.zst", [zstd(front), zstd(back)].concat()),
        ("gzip-in-disguise.json", gzip(&text)),
        ("little.jsonl", utf16(&format!("\u{FEFF}{text}"), u16::to_le_bytes)),
        ("big.jsonl", utf16(&format!("\u{FEFF}{text}"), u16::to_be_bytes)),
        ("rows.parquet", parquet(&rows(ids.clone()))),
        ("part-00000", parquet(&rows(ids))),
    ]
}
