//! Removing, renaming and adding fields.

use bricksink_record::{AddedValue, Decoder, FieldEdits, Layout, Records, Rules, originals};
use bricksink_schema::Schema;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn edits() -> FieldEdits {
    FieldEdits {
        remove: ["secret", "user.token"].map(|path| path.parse().unwrap()).into(),
        rename: vec![("ts".into(), "at".into())],
        add: vec![
            ("region".into(), AddedValue::Text("eu, \"west\"".into())),
            ("v".into(), AddedValue::Literal("3".into())),
        ],
    }
}

fn text(text: &str) -> Records {
    Records::Text(text.to_owned().into())
}

/// Each record's line, with its text or the code of its reject.
fn outcome(edits: &FieldEdits, layout: &Layout, input: &str) -> Vec<(u64, String)> {
    let edited = edits.apply(layout, &text(input), "in");
    let records = originals(&edited.layout, &edited.records).enumerate().map(|(index, record)| {
        let reject = edited.rejects.iter().find(|reject| reject.index == index);
        let text = || String::from_utf8(record.bytes.to_vec()).unwrap();
        (record.line_offset, reject.map_or_else(text, |reject| reject.code.to_string()))
    });
    records.collect()
}

#[test]
fn values_that_stay_keep_their_text() {
    let input = r#"{"n":1.10,"Secret":1,"TS":1e400,"user":[{"token":1,"id":"\u00e9"},7]}"#;
    let expected =
        r#"{"n":1.10,"at":1e400,"user":[{"id":"\u00e9"},7],"region":"eu, \"west\"","v":3}"#;
    assert_eq!(outcome(&edits(), &Layout::JsonLines, input), [(0, expected.to_owned())]);
}

#[test]
fn no_value_is_overwritten() {
    let input = "{\"region\":1}\n\n{\"at\":1,\"ts\":2}\n[1]\n{\"secret\":1\n";
    let codes = [
        (0, "duplicate_field"),
        (2, "duplicate_field"),
        (3, "not_an_object"),
        (4, "malformed_json"),
    ];
    assert_eq!(
        outcome(&edits(), &Layout::JsonLines, input),
        codes.map(|(line, code)| (line, code.to_owned()))
    );
}

#[test]
fn a_removed_field_can_be_replaced_and_two_can_be_swapped() {
    let edits = FieldEdits {
        remove: vec!["c".parse().unwrap()],
        rename: vec![("a".into(), "b".into()), ("b".into(), "a".into())],
        add: vec![("c".into(), AddedValue::Input)],
    };
    edits.validate().unwrap();
    let edited = outcome(&edits, &Layout::JsonLines, r#"{"a":1,"b":2,"c":3}"#);
    assert_eq!(edited[0].1, r#"{"b":1,"a":2,"c":"in"}"#);
}

#[test]
fn csv_stays_csv_and_a_ragged_row_cannot_come_to_fit() {
    let header = Some(["id", "secret", "ts"].map(String::from).into());
    let layout = Layout::Csv { delimiter: b',', header, nulls: vec!["3".into()], width: 3 };
    let input = "1,\"two\nlines\",3\n1,2,3,4\n\"a,b\",x,y\n";
    let expected =
        [(0, r#"1,,"eu, ""west""",3"#), (2, "ragged_row"), (3, r#""a,b",y,"eu, ""west""",3"#)];
    assert_eq!(
        outcome(&edits(), &layout, input),
        expected.map(|(line, row)| (line, row.to_owned()))
    );
    assert_eq!(
        edits().apply(&layout, &text(input), "in").layout,
        Layout::csv(["id", "at", "region", "v"])
    );
}

#[test]
fn a_plain_line_becomes_an_object() {
    let edits =
        FieldEdits { rename: vec![("value".into(), "message".into())], ..Default::default() };
    assert_eq!(outcome(&edits, &Layout::Lines, "a \"b\"\n")[0].1, r#"{"message":"a \"b\""}"#);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn any_text_keeps_its_count_and_what_is_not_edited_is_rejected(
        input in r#"([{}\[\]:,"\n 1]|"ts":1|\{"secret":2\}|\{"id":3\}\n){0,40}"#,
        layout in prop::sample::select(vec![
            Layout::JsonLines, Layout::JsonValues, Layout::Lines, Layout::csv(["id", "secret"]),
        ]),
        only_removes: bool,
    ) {
        let edits = if only_removes { FieldEdits { remove: edits().remove, ..Default::default() } } else { edits() };
        let edited = edits.apply(&layout, &text(&input), "in");
        let schema = Schema::from_ddl("id STRING, region STRING").unwrap();
        let decoded = Decoder::new(&schema, &edited.layout, &Rules::default()).unwrap().decode(&edited.records).unwrap();
        prop_assert_eq!(decoded.records, originals(&layout, &text(&input)).count());
        for reject in &edited.rejects {
            prop_assert!(decoded.rejects.iter().any(|it| it.index == reject.index));
        }
    }
}

/// Spools and dead letters hold the edits in this form.
#[test]
fn edits_that_version_1_stored_keep_their_meaning() {
    let stored = r#"{"fields": {
        "remove": ["secret", "user.token"],
        "rename": [["ts", "at"]],
        "add": [["region", {"text": "eu, \"west\""}], ["v", {"literal": "3"}], ["t", "time"], ["i", "input"]]
    }}"#;
    let mut expected = edits();
    expected.add.extend([("t".into(), AddedValue::Time), ("i".into(), AddedValue::Input)]);
    assert_eq!(serde_json::from_str::<Rules>(stored).unwrap().fields, expected);
}
