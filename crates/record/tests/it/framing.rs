use bricksink_record::{ErrorKind, Format, FormatOptions, Framer, Layout, Rules};
use bytes::BytesMut;

use crate::support::{frame, load, named};

const ONE: &str = r#"{"a":1}"#;
const TWO: &str = r#"{"a":2}"#;

fn json_options() -> [FormatOptions; 3] {
    [FormatOptions::default(), named(Format::Json), named(Format::JsonLines)]
}

#[test]
fn json_is_read_in_every_arrangement() {
    for input in [
        "{\"a\":1}\n{\"a\":2}\n",
        "\u{feff}\r\n{\"a\":1}\r\n \r\n {\"a\" : 2} ",
        "{\"a\":1}\r{\"a\":2}\r",
        "{\"a\":1}\n\u{feff}{\"a\":2}",
        "[{\"a\":1},{\"a\":2}]\n",
        "[\n  {\n    \"a\": 1\n  },\n  {\"a\": 2}\n]",
        "{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n",
    ] {
        for options in json_options() {
            assert_eq!(load("a INT", options, input), [ONE, TWO], "{input:?}");
        }
    }
    for input in ["{\"a\":1}{\"a\":2}", "{\"a\":1},\n{\"a\":2},\n", "[]\n[{\"a\":1}]\n[{\"a\":2}]"]
    {
        assert_eq!(load("a INT", named(Format::Json), input), [ONE, TWO], "{input:?}");
    }
    for input in ["", "\n", "[]", "\u{feff} [ ] "] {
        json_options()
            .into_iter()
            .for_each(|options| assert!(load("a INT", options, input).is_empty()));
    }
}

#[test]
fn a_malformed_first_line_costs_only_itself() {
    for first in [
        "{",
        "{\"a\":",
        "{\"a\":1",
        "{\"a\":[",
        "{\"a\":\"x",
        "{'a':1}",
        "[INFO] start",
        "oops",
        "{\"a\":1} x",
    ] {
        for options in json_options() {
            let input = format!("{first}\n{ONE}\n{TWO}\n");
            assert_eq!(load("a INT", options, &input), ["!malformed_json", ONE, TWO], "{input:?}");
        }
    }
    for first in ["[1,2]", "[]", "[{\"a\":9}]", "7"] {
        assert_eq!(
            load("a INT", named(Format::JsonLines), format!("{first}\n{ONE}")),
            ["!not_an_object", ONE]
        );
    }
}

#[test]
fn a_json_line_never_runs_on_into_the_next() {
    let input = format!("{ONE}\n{{\"a\":\n2}}\n{{\"a\"\n:2}}\n{{\"a\"\n:2}}\n{TWO}");
    let outcomes = load("a INT", named(Format::JsonLines), input);
    assert_eq!(outcomes, [[ONE].as_slice(), &["!malformed_json"; 6], &[TWO]].concat());
}

#[test]
fn a_syntax_error_in_an_array_ends_it_after_the_whole_elements() {
    for (rest, place) in [
        (",\n {\"a\":tru}]", "line 2: invalid JSON at column 7"),
        ("\n{\"a\":2}]", "line 2: invalid JSON at column 1"),
        (",]", "line 1: invalid JSON at column 10"),
        (",\r\n{\"a\":", "line 2: invalid JSON at column 6"),
        ("", "line 1: invalid JSON at column 9"),
    ] {
        for step in [1, 1000] {
            let framed = frame(
                format!("[{ONE}{rest}").as_bytes(),
                &named(Format::Json),
                &Rules::default(),
                step,
                10,
            );
            assert_eq!(framed.records(), [(1, ONE.into())]);
            let error = framed.error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Syntax);
            assert!(error.to_string().starts_with(place), "{error}");
        }
    }
}

#[test]
fn a_bad_element_that_is_valid_json_is_only_rejected() {
    let deep = format!("{{\"a\":1,\"x\":{}0{}}}", "[{\"k\":".repeat(200), "}]".repeat(200));
    let input = format!("[{ONE},12,{{\"a\":\"x\"}},{deep},{TWO}]");
    assert_eq!(
        load("a INT", named(Format::Json), input),
        [ONE, "!not_an_object", "!invalid_value", "!too_deep", TWO]
    );
}

#[test]
fn an_endless_record_is_refused_at_the_limit() {
    let rules = Rules { max_record_bytes: 1000, ..Rules::default() };
    for (format, start, records) in [
        (Format::JsonLines, "{\"a\":1}\n{\"a\":\"", 1),
        (Format::Json, "[{\"a\":1},\n{\"a\":\"", 1),
        (Format::Csv, "a,b\n1,\"", 0),
        (Format::Lines, "a\n", 1),
    ] {
        let options = FormatOptions { columns: vec!["a".into()], ..named(format) };
        let mut framer = Framer::new(&options, &rules);
        let (mut buffer, mut found) = (BytesMut::from(start), 0);
        let error = loop {
            match framer.next_block(&mut buffer, false, 10) {
                Ok(Some(block)) => found += block.records,
                Ok(None) => buffer.extend_from_slice(&[b'x'; 100]),
                Err(error) => break error,
            }
            assert!(buffer.len() < 1200);
        };
        assert_eq!((error.kind(), error.line(), found), (ErrorKind::TooLarge, Some(2), records));
        assert!(error.to_string().contains("--max-record-size"));
    }
}

#[test]
fn a_whole_record_is_not_held_back() {
    let columns = vec!["a".to_owned(), "b".to_owned()];
    for (format, input) in [
        (None, "{\"a\":1}\n"),
        (None, "[\n{\"a\":1}"),
        (None, "[{\"a\":1}"),
        (None, "a;b\n1;2\r"),
        (Some(Format::Csv), "Title\na,b\n1,\"2\"\n"),
        (Some(Format::Csv), "a,x,y\n1,2,3\n"),
        (Some(Format::Lines), "x\n"),
    ] {
        let options =
            FormatOptions { format, columns: columns.clone(), ..FormatOptions::default() };
        let block =
            Framer::new(&options, &Rules::default()).next_block(&mut input.into(), false, 10);
        assert_eq!(block.unwrap().map(|block| block.records), Some(1), "{input:?}");
    }
    let block = Framer::new(&named(Format::Csv), &Rules::default()).next_block(
        &mut "x,y,z\n1,2,3\n".into(),
        false,
        10,
    );
    assert_eq!(block.unwrap().map(|block| block.records), Some(1));
}

#[test]
fn framing_resumes_from_a_stored_position() {
    let input = "[\r\n{\"a\":1},\r\n{\"a\":2}]";
    let mut framer = Framer::new(&FormatOptions::default(), &Rules::default());
    framer.next_block(&mut input.into(), true, 1).unwrap();
    let stored = serde_json::to_string(&framer.position()).unwrap();
    assert_eq!(
        stored,
        r#"{"offset":10,"line":2,"line_offset":3,"after_cr":false,"array":"element"}"#
    );

    let mut framer = Framer::resume(
        Layout::JsonValues,
        serde_json::from_str(&stored).unwrap(),
        &Rules::default(),
    );
    let mut rest = BytesMut::from(&input[10..]);
    let block = framer.next_block(&mut rest, true, 10).unwrap().unwrap();
    assert_eq!((&block.text[..], block.first_line), (&b",\r\n{\"a\":2}"[..], 2));
    assert_eq!(framer.next_block(&mut rest, true, 10).unwrap(), None);
}

#[test]
fn a_last_line_without_a_break_is_marked() {
    for (input, terminated) in [("a\nb", false), ("a\nb\n", true)] {
        let framed = frame(input.as_bytes(), &named(Format::Lines), &Rules::default(), 100, 10);
        assert_eq!(framed.blocks.last().unwrap().terminated, terminated);
    }
}

#[test]
fn an_input_of_no_clear_format_names_the_option() {
    let framed =
        frame(b"some words\nmore words\n", &FormatOptions::default(), &Rules::default(), 100, 10);
    let error = framed.error.unwrap();
    assert_eq!(error.kind(), ErrorKind::UnknownFormat);
    assert!(error.to_string().contains("--format"));
}

#[test]
fn a_file_name_gives_the_format() {
    let names = ["a.JSON", "a.b.ndjson.gz", "a.csv.zst", "a.tsv", "a.parquet", "a.gz", "csv"];
    let formats =
        names.map(|name| Format::from_file_name(name).map_or("".into(), |it| it.to_string()));
    assert_eq!(formats, ["json", "jsonl", "csv", "tsv", "parquet", "", ""]);
}
