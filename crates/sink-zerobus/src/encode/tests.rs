//! Each encoding is read back by a library that shares no code with it.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use bricksink_record::Rules;
use parquet_variant::Variant;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message as _;
use prost_reflect::{DescriptorPool, DynamicMessage};
use prost_types::{DescriptorProto, FileDescriptorProto};

use super::*;

fn plan(encoding: Encoding, ddl: &str) -> Result<Plan> {
    Plan::new(encoding, &Schema::from_ddl(ddl).unwrap(), &|_| true)
}

fn decode(plan: &Plan, lines: &str) -> RecordBatch {
    let mut decoder =
        Decoder::new(plan.columns().unwrap(), &Layout::JsonLines, &Rules::default()).unwrap();
    let decoded = decoder.decode(&Records::Text(format!("{lines}\n").into())).unwrap();
    assert_eq!(decoded.rejects, []);
    decoded.batch
}

fn write(plan: &Plan, lines: &str, skipped: &[u64]) -> Written {
    let decoder =
        Decoder::new(plan.columns().unwrap(), &Layout::JsonLines, &Rules::default()).unwrap();
    let mut converter = Converter { plan: plan.clone(), decoder, row_bytes: 0 };
    converter.write(&Records::Text(format!("{lines}\n").into()), skipped).unwrap().0
}

fn through_protobuf(ddl: &str, record: &str) -> DynamicMessage {
    let plan = plan(Encoding::Protobuf, ddl).unwrap();
    let Format::Protobuf { descriptor } = plan.format() else { unreachable!() };
    let message_type = vec![DescriptorProto::decode(descriptor).unwrap()];
    let mut pool = DescriptorPool::new();
    let file =
        FileDescriptorProto { name: Some("row.proto".into()), message_type, ..Default::default() };
    pool.add_file_descriptor_proto(file).unwrap();
    let (rows, mut bytes) = (decode(&plan, record), Vec::new());
    protobuf::write_fields(&Column::of_rows(&rows, 1..), 0, &mut bytes).unwrap();
    DynamicMessage::decode(pool.get_message_by_name("Row").unwrap(), &bytes[..]).unwrap()
}

#[test]
fn json_has_the_forms_that_the_server_takes() {
    let ddl = "d DATE, t TIMESTAMP, n DECIMAL(5,3), b BINARY, v VARIANT, f FLOAT, gone INT, \
               m MAP<INT, ARRAY<STRUCT<`a\"b`: STRING>>>";
    let record = r#"{"d":"1970-01-03","t":"1970-01-01T00:00:01Z","n":-0.05,"b":"hi","v":{"x":1.10},"f":0.5,"m":{"7":[{"a\"b":"\n"},null]}}"#;
    let (rows, mut json) = (decode(&plan(Encoding::Json, ddl).unwrap(), record), Vec::new());
    json::write_object(&Column::of_rows(&rows, 1..), 0, &mut json).unwrap();
    let expected = r#"{"d":2,"t":1000000,"n":"-0.050","b":"aGk=","v":"{\"x\":1.10}","f":0.5,"m":{"7":[{"a\"b":"\n"},null]}}"#;
    assert_eq!(String::from_utf8(json).unwrap(), expected);
}

#[test]
fn names_that_look_alike_make_a_valid_descriptor() {
    let ddl = "a_b STRUCT<x: INT>, aB STRUCT<y: INT>, ABStruct INT, _1 STRUCT<z: INT>, \
               m MAP<STRING, STRUCT<m: MAP<DATE, BOOLEAN>>>";
    let row = through_protobuf(ddl, r#"{"aB":{"y":2}}"#);
    let inner = row.get_field_by_name("aB").unwrap();
    assert_eq!(inner.as_message().unwrap().get_field_by_name("y").unwrap().as_i32(), Some(2));
    assert_eq!(row.fields().count(), 1);
}

#[test]
fn integers_of_every_length_read_back_under_short_and_long_keys() {
    let padding: String = (0..20).map(|nth| format!("unused{nth} INT, ")).collect();
    let ddl = format!("first ARRAY<BIGINT>, {padding} last ARRAY<BIGINT>");
    let edges = (0..64).flat_map(|bit| [1_i64 << bit, (1_i64 << bit).wrapping_sub(1), -1 << bit]);
    let numbers: Vec<i64> = edges.collect();
    let row =
        through_protobuf(&ddl, &serde_json::json!({"first": numbers, "last": numbers}).to_string());
    for name in ["first", "last"] {
        let list = row.get_field_by_name(name).unwrap();
        let read: Vec<i64> = list.as_list().unwrap().iter().flat_map(|it| it.as_i64()).collect();
        assert_eq!(read, numbers);
    }
}

#[test]
fn a_column_that_an_encoding_cannot_carry_is_refused_with_an_alternative() {
    let cases = [
        (
            Encoding::Protobuf,
            "a ARRAY<ARRAY<INT>>",
            "directly inside another; use --encoding arrow",
        ),
        (Encoding::Protobuf, "a STRUCT<`b c`: INT>", "the name \"b c\""),
        (Encoding::Protobuf, "`1a` INT", "the name \"1a\""),
        (Encoding::Json, "a ARRAY<MAP<DOUBLE, INT>>", "map keys of the type DOUBLE"),
        (Encoding::Arrow, "`é` INT", "use --via copy"),
    ];
    for (encoding, ddl, expected) in cases {
        let error = plan(encoding, ddl).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(plan(Encoding::Arrow, ddl).is_ok(), encoding != Encoding::Arrow);
    }
}

#[test]
fn a_row_that_cannot_travel_is_rejected_alone_under_its_own_number() {
    let huge = format!(r#"{{"t":"{}"}}"#, "x".repeat(MAX_BATCH_BYTES));
    let cases = [
        (
            Encoding::Protobuf,
            r#"{"s":{"l":[1,null]}}"#,
            "s.l[1]: protobuf cannot carry a null inside a list; --encoding arrow can",
        ),
        (
            Encoding::Protobuf,
            r#"{"m":{"k":null}}"#,
            "m[0]: protobuf cannot carry a null inside a map",
        ),
        (
            Encoding::Json,
            r#"{"s":{"l":["NaN"]}}"#,
            "s.l[0]: JSON cannot carry NaN; --encoding protobuf",
        ),
        (Encoding::Arrow, r#"{"v":[1e999]}"#, "--encoding json can"),
        (Encoding::Protobuf, &huge, "--via copy has no such limit"),
        (Encoding::Arrow, &huge, "--via copy has no such limit"),
    ];
    for (encoding, unfit, reason) in cases {
        let ddl = "t STRING, s STRUCT<l: ARRAY<DOUBLE>>, m MAP<STRING, INT>, v ARRAY<VARIANT>";
        let good = r#"{"t":"x","v":[1]}"#;
        let lines = [good, "broken", unfit, "broken", good, unfit, good].join("\n");
        let (messages, rejects) = write(&plan(encoding, ddl).unwrap(), &lines, &[0, 1, 2]);
        assert_eq!(messages.iter().map(Message::records).sum::<usize>(), 2);
        assert_eq!(rejects.iter().map(|reject| reject.index).collect::<Vec<_>>(), [3, 5]);
        assert!(rejects[1].reason.contains(reason), "{}", rejects[1].reason);
    }
}

#[test]
fn a_split_arrow_message_holds_the_same_rows() {
    let plan =
        plan(Encoding::Arrow, "s STRING, l ARRAY<DECIMAL(3,1)>, m MAP<STRING, BINARY>").unwrap();
    let lines =
        [r#"{"s":"a","l":[1,null]}"#, r#"{"m":{"k":"v"},"l":[]}"#, r#"{"s":"é","l":[2.5]}"#]
            .join("\n");
    let Plan::Arrow(columns, wire) = &plan else { unreachable!() };
    let read = |message: &Message| {
        let (header, body) = message.as_arrow().unwrap();
        let header = arrow_ipc::root_as_message(header).unwrap();
        let (body, layout) = (body.clone().into(), header.header_as_record_batch().unwrap());
        arrow_ipc::reader::read_record_batch(
            &body,
            layout,
            wire.clone(),
            &HashMap::new(),
            None,
            &header.version(),
        )
        .unwrap()
    };
    let all = flight::convert::<LargeUtf8Type>(columns, &decode(&plan, &lines)).unwrap();
    let [first, rest] = plan.split(&write(&plan, &lines, &[]).0[0], 1).unwrap();
    assert_eq!((read(&first), read(&rest)), (all.slice(0, 1), all.slice(1, 2)));
    assert_eq!(read(&rest).column(1).as_list::<i32>().value(1).as_string::<i64>().value(0), "2.5");
}

#[test]
fn a_variant_keeps_its_numbers_as_written() {
    let json = r#"[7, 70000, 1.10, -0.001, 12345678901234567890123, 1e2, "é\n", null, {"b": true, "a": []}]"#;
    let (metadata, value) = variant::from_json(json).unwrap();
    let list = Variant::try_new(&metadata, &value).unwrap();
    let items: Vec<_> = list.as_list().unwrap().iter().collect();
    let decimal = |item: &Variant| item.as_decimal16().map(|it| (it.integer(), it.scale()));
    assert_eq!(items[..2], [Variant::Int8(7), Variant::Int32(70_000)]);
    assert_eq!(
        items[2..5].iter().flat_map(decimal).collect::<Vec<_>>(),
        [(110, 2), (-1, 3), (12345678901234567890123, 0)]
    );
    assert_eq!(items[5..8], [Variant::Double(100.0), "é\n".into(), Variant::Null]);
    assert_eq!(items[8].get_object_field("b"), Some(Variant::BooleanTrue));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn protobuf_reads_back_as_the_input(
        small: i8,
        big: i64,
        real in proptest::num::f64::NORMAL,
        cents in -99_999_i64..=99_999,
        texts in proptest::collection::vec(".{0,70}", 0..4),
    ) {
        let ddl = "small TINYINT NOT NULL, big BIGINT, real DOUBLE, price DECIMAL(5,2), \
                   nested STRUCT<texts: ARRAY<STRING>>";
        let price = format!("{:.2}", cents as f64 / 100.0);
        let record = serde_json::json!({"small": small, "big": big, "real": real, "price": price, "nested": {"texts": texts}});
        let row = through_protobuf(ddl, &record.to_string());
        let field = |name| row.get_field_by_name(name).unwrap().into_owned();
        prop_assert_eq!(field("small").as_i32(), Some(small.into()));
        prop_assert_eq!(field("big").as_i64(), Some(big));
        prop_assert_eq!(field("real").as_f64(), Some(real));
        prop_assert_eq!(field("price"), prost_reflect::Value::String(price));
        let read = field("nested").as_message().unwrap().get_field_by_name("texts").unwrap().into_owned();
        prop_assert_eq!(read, prost_reflect::Value::List(texts.into_iter().map(prost_reflect::Value::String).collect()));
    }
}
