use arrow_array::RecordBatch;
use bricksink_record::{
    Block, DecodeOptions, Decoded, Decoder, Error, Format, FormatOptions, Framer, Layout, Records,
    Rules, join, originals,
};
use bricksink_schema::Schema;
use bytes::{Bytes, BytesMut};
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn schema(ddl: &str) -> Schema {
    Schema::from_ddl(ddl).unwrap()
}

pub(crate) fn text(text: impl AsRef<[u8]>) -> Records {
    Records::Text(Bytes::copy_from_slice(text.as_ref()))
}

pub(crate) fn decode(ddl: &str, lines: impl AsRef<[u8]>) -> Decoded {
    decode_with(ddl, &DecodeOptions::default(), &Layout::JsonLines, &text(lines))
}

pub(crate) fn decode_with(
    ddl: &str,
    options: &DecodeOptions,
    layout: &Layout,
    records: &Records,
) -> Decoded {
    let mut decoder =
        Decoder::with_options(&schema(ddl), layout, &Rules::default(), options).unwrap();
    let decoded = decoder.decode(records).unwrap();
    assert_eq!(decoded.records, originals(layout, records).count());
    assert_eq!(decoded.records, decoded.batch.num_rows() + decoded.rejects.len());
    decoded.batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
    decoded
}

/// Each row of a batch as JSON.
pub(crate) fn rows(batch: &RecordBatch) -> Vec<String> {
    let records = Records::Arrow(batch.clone());
    let rows = originals(&Layout::Arrow, &records);
    rows.map(|row| String::from_utf8(row.bytes.into()).unwrap()).collect()
}

/// For each record, its row as JSON or `!` and its reject's code.
pub(crate) fn outcomes(decoded: &Decoded) -> Vec<String> {
    let mut outcomes = rows(&decoded.batch);
    for reject in &decoded.rejects {
        outcomes.insert(reject.index, format!("!{}", reject.code));
    }
    outcomes
}

/// Checks what a column makes of JSON values: JSON, or `!code` and perhaps words of the reason.
#[track_caller]
pub(crate) fn check(data_type: &str, rules: &Rules, cases: &[(&str, &str)]) {
    let schema = schema(&format!("v {data_type}"));
    let mut decoder = Decoder::new(&schema, &Layout::JsonLines, rules).unwrap();
    for (given, expected) in cases {
        let line = format!("{{\"v\":{given}}}");
        let decoded =
            decoder.decode(&join(&Layout::JsonLines, [line.as_bytes()].into_iter())).unwrap();
        let (expected, words) = match expected.split_once(' ') {
            Some((code, words)) if code.starts_with('!') => (code.to_owned(), words),
            _ if expected.starts_with('!') => ((*expected).to_owned(), ""),
            _ => (format!("{{\"v\":{expected}}}"), ""),
        };
        assert_eq!(outcomes(&decoded), [expected], "{given} as {data_type}: {:?}", decoded.rejects);
        for reject in &decoded.rejects {
            assert!(reject.reason.contains(words), "{given} as {data_type}: {}", reject.reason);
        }
    }
}

pub(crate) fn named(format: Format) -> FormatOptions {
    FormatOptions { format: Some(format), ..FormatOptions::default() }
}

pub(crate) struct Framed {
    pub(crate) layout: Option<Layout>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) error: Option<Error>,
}

/// Frames an input that arrives `step` bytes at a time.
pub(crate) fn frame(
    input: &[u8],
    options: &FormatOptions,
    rules: &Rules,
    step: usize,
    max_records: usize,
) -> Framed {
    let mut framer = Framer::new(options, rules);
    let (mut buffer, mut blocks, mut taken) = (BytesMut::new(), Vec::new(), Vec::new());
    let mut pieces = input.chunks(step);
    let mut at_end = false;
    let error = loop {
        let mut observe = |piece: &[u8]| taken.extend_from_slice(piece);
        match framer.next_block_observed(&mut buffer, at_end, max_records, &mut observe) {
            Ok(Some(block)) => {
                assert!((1..=max_records).contains(&block.records));
                assert!(input[block.offset as usize..].starts_with(&block.text));
                blocks.push(block);
            }
            Ok(None) if at_end => {
                assert_eq!(taken, input);
                break None;
            }
            Ok(None) => match pieces.next() {
                Some(piece) => buffer.extend_from_slice(piece),
                None => at_end = true,
            },
            Err(error) => break Some(error),
        }
        assert_eq!(framer.position().offset, taken.len() as u64);
    };
    Framed { layout: framer.layout().cloned(), blocks, error }
}

impl Framed {
    /// Each record with its line.
    pub(crate) fn records(&self) -> Vec<(u64, String)> {
        let mut all = Vec::new();
        for block in &self.blocks {
            let records = Records::Text(block.text.clone());
            let found: Vec<_> = originals(self.layout.as_ref().unwrap(), &records).collect();
            assert_eq!(found.len(), block.records);
            all.extend(found.iter().map(|original| {
                let text = String::from_utf8_lossy(&original.bytes).into_owned();
                (block.first_line + original.line_offset, text)
            }));
        }
        all
    }

    pub(crate) fn decode(&self, ddl: &str, rules: &Rules) -> Vec<Decoded> {
        let Some(layout) = &self.layout else { return Vec::new() };
        let mut decoder = Decoder::new(&schema(ddl), layout, rules).unwrap();
        let decode = |block: &Block| {
            let decoded = decoder.decode(&Records::Text(block.text.clone())).unwrap();
            assert_eq!(decoded.records, block.records);
            decoded
        };
        self.blocks.iter().map(decode).collect()
    }

    pub(crate) fn outcomes(&self, ddl: &str, rules: &Rules) -> Vec<String> {
        self.decode(ddl, rules).iter().flat_map(outcomes).collect()
    }
}

/// The outcomes of a whole input, which must not depend on how it arrives.
#[track_caller]
pub(crate) fn load(ddl: &str, options: FormatOptions, input: impl AsRef<[u8]>) -> Vec<String> {
    let columns = schema(ddl).fields().iter().map(|column| column.name().to_owned()).collect();
    let (options, rules) = (FormatOptions { columns, ..options }, Rules::default());
    let input = input.as_ref();
    let [whole, dripped] = [usize::MAX, 1 + input.len() / 200].map(|step| {
        let framed = frame(input, &options, &rules, step, usize::MAX);
        assert!(framed.error.is_none(), "{:?}", framed.error);
        framed.outcomes(ddl, &rules)
    });
    assert_eq!(whole, dripped);
    whole
}
