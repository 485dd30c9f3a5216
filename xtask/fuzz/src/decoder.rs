//! Any bytes, framed and decoded: each record is a row or a reject, and no row is broken JSON.

use std::sync::LazyLock;

use bricksink_record::{Decoder, Format, FormatOptions, Framer, Layout, Records, Rules, originals};
use bricksink_schema::Schema;
use bytes::BytesMut;
use serde::de::IgnoredAny;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let columns = "i BIGINT, n TINYINT, f DOUBLE, m DECIMAL(38,6), b BOOLEAN, s VARCHAR(9), x BINARY, \
                   d DATE, t TIMESTAMP, w TIMESTAMP_NTZ, v VARIANT, l ARRAY<ARRAY<INT>>, \
                   k MAP<STRING, DATE>, o STRUCT<i: INT NOT NULL, l: ARRAY<STRUCT<s: STRING>>>";
    Schema::from_ddl(columns).unwrap()
});

pub(crate) fn decode(bytes: &[u8]) {
    let rules = Rules::default();
    // With no format given, the framer tells it from the content.
    for format in [Some(Format::JsonLines), None] {
        let mut framer = Framer::new(&FormatOptions { format, ..FormatOptions::default() }, &rules);
        let mut input = BytesMut::from(bytes);
        while let Ok(Some(block)) = framer.next_block(&mut input, true, 64) {
            let layout = framer.layout().unwrap();
            let Ok(decoder) = Decoder::new(&SCHEMA, layout, &rules) else { break };
            check(decoder, layout, &Records::Text(block.text));
        }
    }
}

fn check(mut decoder: Decoder, layout: &Layout, records: &Records) {
    let decoded = decoder.decode(records).unwrap();
    let (rows, rejects) = (decoded.batch.num_rows(), decoded.rejects);
    assert_eq!(rows + rejects.len(), originals(layout, records).count());
    decoded.batch.columns().iter().for_each(|it| it.to_data().validate_full().unwrap());
    for (index, original) in originals(layout, records).enumerate() {
        if *layout == Layout::JsonLines && !rejects.iter().any(|reject| reject.index == index) {
            // Where two files were joined, a line starts with the second one's byte order mark.
            let text = original.bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&original.bytes);
            serde_json::from_slice::<IgnoredAny>(text).unwrap();
        }
    }
}
