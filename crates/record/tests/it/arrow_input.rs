use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, DictionaryArray, Float64Array, Int32Array,
    Int64Array, LargeListArray, NullArray, RecordBatch, StringArray, StringViewArray,
    Time32SecondArray, TimestampNanosecondArray, TimestampSecondArray, UInt64Array,
};
use bricksink_record::{BinaryText, Decoder, ErrorKind, Layout, Records, Rules, join, originals};

use crate::support::{decode, outcomes, schema, text};

/// The outcomes of a batch, which must also be those of its originals.
#[track_caller]
fn load(ddl: &str, rules: &Rules, batch: RecordBatch) -> Vec<String> {
    let records = Records::Arrow(batch);
    let direct =
        Decoder::new(&schema(ddl), &Layout::Arrow, rules).unwrap().decode(&records).unwrap();
    let stored: Vec<_> = originals(&Layout::Arrow, &records).collect();
    let layout = Layout::Arrow.of_originals();
    let joined = join(&layout, stored.iter().map(|original| &*original.bytes));
    let replayed = Decoder::new(&schema(ddl), &layout, rules).unwrap().decode(&joined).unwrap();
    assert_eq!((outcomes(&direct), &direct.rejects), (outcomes(&replayed), &replayed.rejects));
    outcomes(&direct)
}

#[track_caller]
fn check(array: impl arrow_array::Array + 'static, data_type: &str, expected: &[&str]) {
    let batch = RecordBatch::try_from_iter([("V", Arc::new(array) as ArrayRef)]).unwrap();
    let wrap =
        |it: &&str| if it.starts_with('!') { (*it).to_owned() } else { format!("{{\"v\":{it}}}") };
    let rules = Rules { binary: BinaryText::Base64, ..Rules::default() };
    assert_eq!(
        load(&format!("v {data_type}"), &rules, batch),
        expected.iter().map(wrap).collect::<Vec<_>>()
    );
}

#[test]
fn a_batch_of_the_right_types_is_passed_on() {
    let ddl = "i BIGINT NOT NULL, s VARCHAR(5), b BINARY, t TIMESTAMP, n TIMESTAMP_NTZ, d DECIMAL(5,2), f FLOAT, \
               l ARRAY<STRUCT<d: DATE, v: VARIANT>>, m MAP<STRING, BOOLEAN>";
    let given = decode(ddl, r#"{"i":0,"l":[{}],"m":{"z":false}}
        {"i":1,"s":"é","b":"\u0000","t":0,"n":0,"d":-0.05,"f":"NaN","l":[{"d":1,"v":{"a":"1"}},null],"m":{"k":true}}
        {"i":2,"f":0.1,"l":[{"v":"1"}]}"#).batch.slice(1, 2);
    let mut decoder = Decoder::new(&schema(ddl), &Layout::Arrow, &Rules::default()).unwrap();
    let taken = decoder.decode(&Records::Arrow(given.clone())).unwrap().batch;
    assert_eq!(taken, given);
    for column in 0..7 {
        let address = |batch: &RecordBatch| batch.column(column).to_data().buffers()[0].as_ptr();
        assert_eq!(address(&taken), address(&given), "column {column} was copied");
    }
    assert_eq!(load(ddl, &Rules::default(), given.clone()), crate::support::rows(&given));
}

#[test]
fn other_types_follow_the_conversion_rules() {
    check(Int64Array::from(vec![1, 300]), "TINYINT", &["1", "!out_of_range"]);
    check(Int32Array::from(vec![Some(1), None]), "BIGINT NOT NULL", &["1", "!not_null"]);
    check(UInt64Array::from(vec![u64::MAX]), "DECIMAL(20,0)", &["18446744073709551615"]);
    check(
        Float64Array::from(vec![2.0, 2.5, f64::NAN]),
        "INT",
        &["2", "!invalid_value", "!invalid_value"],
    );
    check(
        Float64Array::from(vec![1e300, f64::NEG_INFINITY]),
        "FLOAT",
        &["!out_of_range", r#""-Infinity""#],
    );
    check(StringViewArray::from(vec![" 7", "", "x"]), "INT", &["7", "null", "!invalid_value"]);
    check(StringArray::from(vec!["ab", "abc"]), "CHAR(2)", &[r#""ab""#, "!too_long"]);
    check(StringArray::from(vec!["[1, 2]", "x"]), "VARIANT", &[r#""[1,2]""#, r#""\"x\"""#]);
    check(
        ["a", "b", "a"].into_iter().collect::<DictionaryArray<Int8Type>>(),
        "STRING",
        &[r#""a""#, r#""b""#, r#""a""#],
    );
    check(NullArray::new(1), "ARRAY<INT>", &["null"]);
    check(Time32SecondArray::from(vec![3661]), "STRING", &[r#""01:01:01""#]);
    let decimals =
        || Decimal128Array::from(vec![1005, -5, 999_999]).with_precision_and_scale(6, 3).unwrap();
    check(decimals(), "DECIMAL(4,2)", &["1.01", "-0.01", "!out_of_range"]);
    check(decimals(), "DECIMAL(4,3)", &["1.005", "-0.005", "!out_of_range"]);
}

#[test]
fn bytes_stay_bytes() {
    let bytes = || BinaryArray::from(vec![&b"AP8="[..], b"\xFF"]);
    check(bytes(), "BINARY", &[r#"{"$binary":"QVA4PQ=="}"#, r#"{"$binary":"/w=="}"#]);
    check(bytes(), "STRING", &[r#""AP8=""#, "!invalid_utf8"]);
}

#[test]
fn times_are_cut_to_microseconds_and_kept_in_range() {
    let nanos = TimestampNanosecondArray::from(vec![1999, -1]).with_timezone("+02:00");
    check(
        nanos,
        "TIMESTAMP",
        &[r#""1970-01-01T00:00:00.000001Z""#, r#""1969-12-31T23:59:59.999999Z""#],
    );
    check(
        TimestampSecondArray::from(vec![1, i64::MAX]),
        "TIMESTAMP_NTZ",
        &[r#""1970-01-01T00:00:01""#, "!invalid_value"],
    );
    check(Date32Array::from(vec![0, -719_163]), "DATE", &[r#""1970-01-01""#, "!out_of_range"]);

    let batch = RecordBatch::try_from_iter([(
        "v",
        Arc::new(TimestampSecondArray::from(vec![0])) as ArrayRef,
    )]);
    let rules = Rules { timezone: Some("+01:00".into()), ..Rules::default() };
    assert_eq!(load("v TIMESTAMP", &rules, batch.unwrap()), [r#"{"v":"1969-12-31T23:00:00Z"}"#]);
}

#[test]
fn nested_values_are_checked_too() {
    let lists = || {
        LargeListArray::from_iter_primitive::<Int64Type, _, _>([
            Some([Some(1)]),
            None,
            Some([Some(999)]),
        ])
    };
    check(lists(), "ARRAY<INT>", &["[1]", "null", "[999]"]);
    check(lists(), "ARRAY<TINYINT>", &["[1]", "null", "!out_of_range"]);

    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for keys in [["a", "b"], ["a", "a"]] {
        maps.keys().extend(keys.map(Some));
        maps.values().append_slice(&[1, 2]);
        maps.append(true).unwrap();
    }
    check(maps.finish(), "MAP<STRING, INT>", &[r#"{"a":1,"b":2}"#, "!duplicate_field"]);
}

#[test]
fn a_reject_takes_its_row_out_of_every_column() {
    let batch =
        decode("a INT, b STRING, x INT", "{\"a\":1,\"b\":\"no\"}\n{\"a\":2,\"b\":\"5\"}").batch;
    assert_eq!(
        load("a INT, b INT, c INT", &Rules::default(), batch),
        ["!invalid_value", r#"{"a":2,"b":5,"c":null}"#]
    );
}

#[test]
fn text_is_refused_by_a_decoder_for_arrow() {
    let mut decoder = Decoder::new(&schema("a INT"), &Layout::Arrow, &Rules::default()).unwrap();
    assert_eq!(decoder.decode(&text("{}")).unwrap_err().kind(), ErrorKind::WrongLayout);
}
