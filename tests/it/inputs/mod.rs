//! Files as people save them, through `bricksink stage`.

use std::fs::File;

use bricksink_record::{Layout, Records, originals};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::{Ran, Site, files_under};

const COLUMNS: &str = "id INT, city STRING, price DECIMAL(9,2), day DATE";
const ROWS: [&str; 2] = [
    r#"{"id":1,"city":"Zürich","price":1234.50,"day":"2024-01-15"}"#,
    r#"{"id":2,"city":"Köln","price":12000.00,"day":"2024-02-03"}"#,
];
const CSV: &str = "id,city,price,day\n1,Zürich,1234.5,2024-01-15\n2,Köln,12000,2024-02-03\n";

async fn stage(site: &Site, name: &str, options: &[&str]) -> Ran {
    let stage = ["stage", name, "--columns", COLUMNS, "--out", "out", "--overwrite", "--json"];
    site.run(&[&stage, options].concat()).await
}

fn staged(site: &Site) -> Vec<String> {
    let mut rows = Vec::new();
    for path in files_under(&site.path("out")) {
        let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        for batch in file.build().unwrap() {
            let records = Records::Arrow(batch.unwrap());
            let texts = originals(&Layout::Arrow, &records).map(|row| row.bytes.into_owned());
            rows.extend(texts.map(|text| String::from_utf8(text).unwrap()));
        }
    }
    rows
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_way_of_saving_gives_the_same_table() {
    let site = Site::new().await;
    let json = ROWS.join("\n");
    let files: [(&str, Vec<u8>); 12] = [
        ("clean.csv", CSV.into()),
        ("EXCEL.CSV", format!("\u{feff}{}", CSV.replace('\n', "\r\n")).into()),
        ("gaps.csv", format!("\n{}", CSV.replace('\n', "\n,,,\n\n").trim_end()).into()),
        ("german.csv", CSV.replace(',', ";").replace('.', ",").into()),
        ("unicode.txt", utf16(&CSV.replace(',', "\t"), u16::to_le_bytes)),
        ("typed.csv", CSV.replace(',', ", ").into()),
        ("titled.csv", format!("Orders,,,\nAs of today,,,\n{CSV}").into()),
        (
            "reordered.csv",
            "DAY,Price,Id,City\n15 Jan 2024,1234.5,1,Zürich\n2024/2/3,1.2e4,2,Köln".into(),
        ),
        ("windows.jsonl", format!("\u{feff}{}", json.replace('\n', "\r\n\r\n")).into()),
        ("powershell.json", utf16(&format!("[\r\n{}\r\n]", ROWS.join(",\r\n")), u16::to_le_bytes)),
        ("big-endian.jsonl", utf16(&json, u16::to_be_bytes)),
        ("no extension", json.replace("\"id\"", "\"ID\"").into()),
    ];
    for (name, content) in files {
        site.write(name, content);
        stage(&site, name, &[]).await.expect(0);
        assert_eq!(staged(&site), ROWS, "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_ambiguous_file_names_the_option_that_settles_it() {
    let site = Site::new().await;
    let latin1 = CSV.chars().map(|character| character as u8).collect();
    let semicolons = CSV.replace(',', ";").replace('.', ",");
    let files: [(Vec<u8>, &[&str]); 4] = [
        (latin1, &["--charset", "windows-1252"]),
        (CSV.replace("2024-02-03", "03.02.2024").into(), &["--date-format", "dd.MM.yyyy"]),
        (semicolons.replace("12000", "12.000").into(), &["--decimal-comma"]),
        (CSV.replace("12000", "\"12,000\"").into(), &["--decimal-point"]),
    ];
    for (content, options) in files {
        site.write("in.csv", content);
        stage(&site, "in.csv", &[]).await.expect(3).says(options[0]);
        assert!(staged(&site).iter().all(|row| ROWS.contains(&row.as_str())), "{options:?}");
        stage(&site, "in.csv", options).await.expect(0);
        assert_eq!(staged(&site), ROWS, "{options:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_over_the_limit_names_the_option_that_raises_it() {
    let site = Site::new().await;
    site.write("in.jsonl", ROWS.join("\n"));
    let ran = stage(&site, "in.jsonl", &["--max-record-size", "20B"]).await;
    ran.expect(1).says("line 1").says("raise --max-record-size");
}
