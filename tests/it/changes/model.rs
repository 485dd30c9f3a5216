//! Random feeds, options and batch cuts against a model that applies one record at a time.
//!
//! `BRICKSINK_TEST_CASES` sets how many seeds are tried.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::{Site, json_lines};

const KEYS: i64 = 25;
const VALUE_COLUMNS: [&str; 3] = ["a", "b", "c"];

type Row = Map<String, Value>;

#[derive(Debug)]
struct Case {
    mode: &'static str,
    has_sequence: bool,
    ignore_nulls: bool,
    /// `a` and `b` may not add up to 12 or more.
    has_check: bool,
    /// `b` is NOT NULL.
    has_required: bool,
    /// `c` defaults to 42.
    has_default: bool,
    batch_bytes: u32,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        Self {
            mode: rng
                .choice(["merge", "merge", "merge", "merge", "update", "update", "delete"])
                .unwrap(),
            has_sequence: rng.bool(),
            ignore_nulls: rng.u8(..3) == 0,
            has_check: rng.u8(..3) == 0,
            has_required: rng.u8(..3) == 0,
            has_default: rng.bool(),
            batch_bytes: rng.choice([1500, 3000, 1 << 20, 1 << 20]).unwrap(),
        }
    }

    fn flags(&self) -> Vec<&'static str> {
        let updates = self.mode != "delete";
        let flags: [(bool, &[&str]); 4] = [
            (true, &["--mode", self.mode, "--key", "id", "--key", "part"]),
            (self.has_sequence, &["--sequence", "seq"]),
            (updates, &["--delete-when", "op=D"]),
            (updates && self.ignore_nulls, &["--ignore-nulls"]),
        ];
        flags
            .into_iter()
            .filter(|(applies, _)| *applies)
            .flat_map(|(_, flags)| flags)
            .copied()
            .collect()
    }

    fn record(&self, rng: &mut Rng) -> Row {
        let key = rng.i64(0..KEYS);
        let mut record = Row::from_iter([
            ("id".into(), json!(key / 2)),
            ("part".into(), json!(["x", "y'"][key as usize % 2])),
        ]);
        let deletes = self.mode == "delete" || rng.u8(..5) == 0;
        record.insert("op".into(), json!(if deletes { "D" } else { "U" }));
        if !deletes || rng.u8(..4) > 0 {
            record.insert("seq".into(), json!(rng.i64(0..6)));
        }
        for column in VALUE_COLUMNS.into_iter().filter(|_| !deletes) {
            match rng.u8(..10) {
                0..3 => None,
                3 => record.insert(column.into(), Value::Null),
                _ => record.insert(column.into(), json!(rng.i64(0..9))),
            };
        }
        record
    }

    /// Applies one record, and says whether the table takes it.
    fn apply(&self, table: &mut BTreeMap<String, Row>, record: &Row) -> bool {
        let key = format!("{}/{}", record["id"], record["part"]);
        let deletes = record["op"] == "D";
        if !deletes
            && self.has_required
            && !self.ignore_nulls
            && record.get("b") == Some(&Value::Null)
        {
            return false;
        }
        let stored = table.get(&key);
        let sequences = record
            .get("seq")
            .and_then(Value::as_i64)
            .zip(stored.and_then(|row| row["seq"].as_i64()));
        if self.has_sequence && sequences.is_some_and(|(new, old)| new < old) {
            return true;
        }
        if deletes {
            table.remove(&key);
            return true;
        }
        if stored.is_none() && self.mode == "update" {
            return true;
        }
        let fresh = json!({"a": null, "b": null, "c": self.has_default.then_some(42)});
        let mut row = stored.or(fresh.as_object()).unwrap().clone();
        let is_ignored = |value: &Value| value.is_null() && self.ignore_nulls && stored.is_some();
        row.extend(
            record.clone().into_iter().filter(|(name, value)| name != "op" && !is_ignored(value)),
        );
        let sum = row["a"].as_i64().unwrap_or(0) + row["b"].as_i64().unwrap_or(0);
        let is_sound = !(self.has_check && sum >= 12 || self.has_required && row["b"].is_null());
        if is_sound {
            table.insert(key, row);
        }
        is_sound
    }
}

async fn check(site: &Site, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let case = Case::random(&mut rng);
    let name = format!("main.default.case{seed}");
    let required = if case.has_required { " NOT NULL" } else { "" };
    let default = if case.has_default { " DEFAULT 42" } else { "" };
    site.sql(&format!(
        "CREATE TABLE {name} (id BIGINT NOT NULL, part STRING, seq INT, a INT, b INT{required}, c INT{default}) \
         TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')"
    ))
    .await;
    if case.has_check {
        site.sql(&format!(
            "ALTER TABLE {name} ADD CONSTRAINT small CHECK (coalesce(a, 0) + coalesce(b, 0) < 12)"
        ))
        .await;
    }
    let mut model = BTreeMap::new();
    for key in (0..KEYS).filter(|key| key % 3 > 0) {
        let (part, seq) =
            (["x", "y'"][key as usize % 2], rng.choice([None, Some(0), Some(2), Some(4)]).unwrap());
        let row = json!({"id": key / 2, "part": part, "seq": seq, "a": rng.i64(0..6), "b": rng.i64(0..6), "c": 99});
        model.insert(format!("{}/{}", row["id"], row["part"]), row.as_object().unwrap().clone());
    }
    site.write(
        "stored.jsonl",
        json_lines(&Vec::from_iter(model.values().cloned().map(Value::Object))),
    );
    site.run(&["load", "stored.jsonl", "--table", &name]).await.expect(0);

    let feed: Vec<_> =
        (0..if case.mode == "delete" { 20 } else { 100 }).map(|_| case.record(&mut rng)).collect();
    let refused: Vec<_> = (1..)
        .zip(&feed)
        .filter(|(_, record)| !case.apply(&mut model, record))
        .map(|(line, _)| line)
        .collect();
    site.write("feed.jsonl", json_lines(&Vec::from_iter(feed.iter().cloned().map(Value::Object))));
    let batch_bytes = case.batch_bytes.to_string();
    let load = ["load", "feed.jsonl", "--table", &name, "--json", "--batch-bytes", &batch_bytes];
    let ran = site.run(&[&load[..], &case.flags()].concat()).await;

    let summary = ran.summary();
    assert_eq!(
        (&summary["read"], &summary["pending"]),
        (&json!(feed.len()), &json!(0)),
        "seed {seed}: {case:?}\n{}",
        ran.stderr
    );
    let rows = site.sql(&format!("SELECT * FROM {name}")).await;
    assert_eq!(rows.len(), model.len(), "seed {seed}: {case:?}");
    for row in rows {
        let history: Vec<_> =
            feed.iter().filter(|r| r["id"] == row["id"] && r["part"] == row["part"]).collect();
        let expected = model.get(&format!("{}/{}", row["id"], row["part"]));
        assert_eq!(row.as_object(), expected, "seed {seed}: {case:?}\n{}", json!(history));
    }
    // A record that would have been refused may instead be folded away, but never the reverse.
    for letter in site.run(&["dlq", "list", "--json", "--table", &name]).await.json_lines() {
        assert!(
            refused.contains(&letter["line"].as_u64().unwrap()),
            "seed {seed}: {case:?}\n{letter}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_is_as_if_records_were_applied_one_at_a_time() {
    let cases = std::env::var("BRICKSINK_TEST_CASES").map_or(24, |cases| cases.parse().unwrap());
    let site = Site::new().await;
    for seed in 0..cases {
        check(&site, seed).await;
    }
}
