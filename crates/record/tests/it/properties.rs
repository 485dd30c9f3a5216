use bricksink_record::{
    DecodeOptions, Format, FormatOptions, Inference, Layout, Rules, join, originals,
};
use bricksink_schema::Schema;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::support::{decode, decode_with, frame, outcomes, seeded, text};

const TABLE: &str = "n BIGINT, x DOUBLE, s STRING, l ARRAY<STRUCT<b: BOOLEAN, t: ARRAY<STRING>>>, \
                     a_name_longer_than_a_window MAP<STRING, INT>";

/// What `TABLE` is to serde.
#[derive(Debug, PartialEq, Deserialize)]
struct Row {
    n: Option<i64>,
    x: Option<f64>,
    s: Option<String>,
    l: Option<Vec<Option<Item>>>,
    a_name_longer_than_a_window: Option<std::collections::BTreeMap<String, Option<i32>>>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Item {
    b: Option<bool>,
    t: Option<Vec<Option<String>>>,
}

fn string() -> impl Strategy<Value = String> {
    vec(prop_oneof![any::<char>(), select(&['a', ' ', '"', '\\', '\n', ','][..])], 0..24)
        .prop_map(String::from_iter)
}

fn double() -> impl Strategy<Value = f64> {
    let short =
        (any::<i32>(), 0..9).prop_map(|(digits, scale)| f64::from(digits) / 10_f64.powi(scale));
    prop_oneof![any::<f64>(), short]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        double().prop_map(Value::from),
        string().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(select(&["a", "b", "é\"", "c d"][..]), inner, 0..4)
                .prop_map(|members| json!(members)),
        ]
    })
}

/// A line that fits `TABLE`, with its fields in any order, some missing and some unknown.
fn line() -> impl Strategy<Value = String> {
    use proptest::option::of;
    let item =
        (of(any::<bool>()), of(vec(of(string()), 0..3))).prop_map(|(b, t)| json!({"b": b, "t": t}));
    let map = btree_map(string(), of(any::<i32>()), 0..3);
    let fields = (of(double()), of(string()), of(vec(of(item), 0..3)), of(map), value());
    (
        of(any::<i64>()),
        fields,
        any::<[bool; 6]>(),
        Just([0, 1, 2, 3, 4, 5]).prop_shuffle(),
        select(&["", " ", "\t "][..]),
    )
        .prop_map(|(n, (x, s, l, m, other), kept, order, space)| {
            let names =
                ["n", "x", "s", "l", "a_name_longer_than_a_window", "a_name_longer_than_a_widow"];
            let values = [json!(n), json!(x), json!(s), json!(l), json!(m), other];
            let fields = order.iter().filter(|&&index| index == 0 || kept[index]);
            let fields = fields.map(|&index| {
                format!("{space}\"{}\"{space}:{space}{}", names[index], values[index])
            });
            format!("{{{}{space}}}", fields.collect::<Vec<_>>().join(","))
        })
}

/// A line with a byte replaced, put in or taken out, or cut short.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let byte = select(&b"{}[]\",:\\ 0-+.eEtnu9x\x00\x1F\xFF\xC3"[..]);
    (line(), any::<Index>(), byte, 0..4).prop_map(|(line, place, byte, damage)| {
        let mut bytes = line.into_bytes();
        let place = place.index(bytes.len());
        match damage {
            0 => bytes[place] = byte,
            1 => bytes.insert(place, byte),
            2 => _ = bytes.remove(place),
            _ => bytes.truncate(place.max(1)),
        }
        bytes
    })
}

/// Pieces of every format, run together.
fn jumble() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] = &[
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b",",
        b",",
        b";",
        b"\"",
        b"\"\"",
        b" ",
        b"\t",
        b"1",
        b"n",
        b"s",
        b"{",
        b"}",
        b"[",
        b"]",
        b":",
        b"\xFF",
        b"\xEF\xBB\xBF",
        b"{\"n\":1}",
        b"{\"n\":1}\n",
        b"{\"s\":",
        b"n,s\n",
        b"1,\"a\"\n",
        b"sep=;\n",
        b"2.5e",
    ];
    vec(select(pieces), 0..30).prop_map(|pieces| pieces.concat())
}

fn format_options() -> impl Strategy<Value = FormatOptions> {
    let formats = [Format::Json, Format::JsonLines, Format::Csv, Format::Tsv, Format::Lines];
    (proptest::option::of(select(formats.to_vec())), 0..3_usize, proptest::bool::weighted(0.1))
        .prop_map(|(format, columns, no_header)| {
            let columns = ["n", "s"][..columns].iter().map(|&name| name.into()).collect();
            FormatOptions { format, columns, no_header, ..FormatOptions::default() }
        })
}

fn layout() -> impl Strategy<Value = Layout> {
    select(vec![
        Layout::JsonLines,
        Layout::JsonValues,
        Layout::Lines,
        Layout::csv(["n", "s"]),
        Layout::csv(["s"]),
    ])
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn values_are_those_that_serde_json_reads(lines in vec(line(), 0..6)) {
        let expected: Vec<Row> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
        let rows = outcomes(&decode(TABLE, lines.join("\n")));
        let found: Vec<Row> = rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect();
        prop_assert_eq!(found, expected);

        let pretty = |line: &String| format!("{:#}", serde_json::from_str::<Value>(line).unwrap());
        let array = format!("[{}]", lines.iter().map(pretty).collect::<Vec<_>>().join(","));
        let framed = frame(array.as_bytes(), &FormatOptions::default(), &Rules::default(), 512, 4);
        let again: Vec<Row> = framed.outcomes(TABLE, &Rules::default()).iter().map(|row| serde_json::from_str(row).unwrap()).collect();
        prop_assert_eq!(again, rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect::<Vec<Row>>());
    }

    #[test]
    fn damage_is_found_as_serde_json_finds_it_and_stays_in_its_record(
        lines in vec(prop_oneof![damaged(), line().prop_map(String::into_bytes)], 1..6),
    ) {
        let together = outcomes(&decode(TABLE, lines.join(&b'\n')));
        let lines = lines.iter().filter(|line| !line.trim_ascii().is_empty());
        for (line, outcome) in lines.zip(together) {
            prop_assert_eq!(&outcomes(&decode(TABLE, line))[0], &outcome);
            match str::from_utf8(line).map(serde_json::from_str::<IgnoredAny>) {
                Err(_) => prop_assert_eq!(outcome, "!invalid_utf8"),
                Ok(Err(_)) => prop_assert_eq!(outcome, "!malformed_json"),
                Ok(Ok(_)) => {
                    prop_assert_ne!(&outcome, "!malformed_json");
                    if let (Ok(expected), Ok(found)) = (serde_json::from_slice::<Row>(line), serde_json::from_str::<Row>(&outcome)) {
                        prop_assert_eq!(found, expected);
                    }
                }
            }
        }
    }

    #[test]
    fn a_variant_holds_the_value_that_was_written(value in value()) {
        let line = format!("{:#}", json!({"v": [value]})).replace('\n', " ");
        let row: Value = serde_json::from_str(&outcomes(&decode("v VARIANT", line))[0]).unwrap();
        prop_assert_eq!(row["v"].as_str().unwrap(), json!([value]).to_string());
    }

    #[test]
    fn numbers_are_those_that_the_standard_library_reads(number in "-?(0|[1-9][0-9]{0,20})(\\.[0-9]{1,20})?(e-?[0-9]{1,2})?") {
        let row: Row = serde_json::from_str(&outcomes(&decode("x DOUBLE", format!("{{\"x\":{number}}}")))[0]).unwrap();
        prop_assert_eq!(row.x.map(f64::to_bits), number.parse().ok().map(f64::to_bits));
    }

    #[test]
    fn dates_are_those_that_jiff_prints(days in -719_162..=2_932_896_i32) {
        let date = jiff::civil::date(1970, 1, 1) + jiff::SignedDuration::from_hours(i64::from(days) * 24);
        let rows = outcomes(&decode("d DATE", format!("{{\"d\":{days}}}\n{{\"d\":\"{date}\"}}")));
        prop_assert_eq!(rows, vec![format!("{{\"d\":\"{date}\"}}"); 2]);
    }

    #[test]
    fn quoted_cells_come_back_as_they_were(cells in vec((string(), string()), 1..5)) {
        let quote = |cell: &str| format!("\"x{}\"", cell.replace('"', "\"\""));
        let input: String = cells.iter().map(|(a, b)| format!("{},{}\n", quote(a), quote(b))).collect();
        let decoded = decode_with("a STRING, b STRING", &DecodeOptions::default(), &Layout::csv(["a", "b"]), &text(input));
        let found: Vec<Value> = outcomes(&decoded).iter().map(|row| serde_json::from_str(row).unwrap()).collect();
        let expected = cells.iter().map(|(a, b)| json!({"a": format!("x{a}"), "b": format!("x{b}")}));
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }

    #[test]
    fn inference_ignores_who_saw_which_block_and_its_table_takes_all(
        values in vec((select(&["a", "A", "b", "c"][..]), value(), any::<bool>()), 1..8),
    ) {
        let lines: Vec<_> = values.iter().map(|(name, value, _)| json!({*name: value}).to_string()).collect();
        let [mut whole, mut left, mut right] = [(); 3].map(|()| Inference::new(&Rules::default()).unwrap());
        whole.observe(&Layout::JsonLines, &text(lines.join("\n")), 0).unwrap();
        for (block, line) in lines.iter().enumerate().rev() {
            let part = if values[block].2 { &mut left } else { &mut right };
            part.observe(&Layout::JsonLines, &text(line), block as u64).unwrap();
        }
        left.merge(right).unwrap();
        let columns = whole.columns(&DecodeOptions::default()).unwrap();
        prop_assert_eq!(&left.columns(&DecodeOptions::default()).unwrap(), &columns);
        let decoded = decode(&Schema::new(columns).unwrap().to_ddl(), lines.join("\n"));
        prop_assert_eq!((decoded.rejects, decoded.fields.ignored().len()), (vec![], 0));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn framing_ignores_how_the_bytes_arrive(
        input in jumble(), options in format_options(), step in 1..9_usize, max_records in 1..4_usize,
        max_record_bytes in select(&[12, 1000][..]),
    ) {
        let rules = Rules { max_record_bytes, ..Rules::default() };
        let [whole, pieces] = [(usize::MAX, usize::MAX), (step, max_records)].map(|(step, max_records)| {
            let framed = frame(&input, &options, &rules, step, max_records);
            let outcomes = framed.outcomes("n INT, s STRING", &rules);
            (framed.records(), outcomes, framed.layout, framed.error.map(|error| (error.kind(), error.line())))
        });
        prop_assert_eq!(whole, pieces, "{}", input.escape_ascii());
    }

    #[test]
    fn joined_records_stay_apart(items in vec(prop_oneof![jumble(), Just(b"1,a".to_vec())], 0..5), layout in layout()) {
        let decode = |items: &[Vec<u8>]| {
            let records = join(&layout, items.iter().map(Vec::as_slice));
            let back: Vec<_> = originals(&layout, &records).map(|original| original.bytes.to_vec()).collect();
            assert_eq!(back, items);
            outcomes(&decode_with("n INT, s STRING, value STRING", &DecodeOptions::default(), &layout, &records))
        };
        prop_assert_eq!(decode(&items), items.chunks(1).flat_map(decode).collect::<Vec<_>>());
    }

    #[test]
    fn no_text_breaks_a_conversion(value in "([0-9]{1,8}|[-+:.,/ TZe\\[\\]é]|2024-01-05|10:00|Jan|pm|UTC){1,8}", decimal_comma: bool) {
        let rules = Rules { decimal_comma, date_format: decimal_comma.then(|| "%d/%m/%Y".into()), ..Rules::default() };
        let input = format!("v\n\"{value}\"\n");
        let framed = frame(input.as_bytes(), &FormatOptions { delimiter: Some(b';'), columns: vec!["v".into()], ..FormatOptions::default() }, &rules, 100, 1);
        for data_type in ["DATE", "TIMESTAMP", "INT", "FLOAT", "DECIMAL(38,10)", "VARIANT", "ARRAY<INT>"] {
            prop_assert_eq!(framed.outcomes(&format!("v {data_type}"), &rules).len(), 1);
        }
    }
}
