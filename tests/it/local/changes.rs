//! MERGE, UPDATE, DELETE and INSERT OVERWRITE.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Local, VOLUME, assert_failed_with, longs, texts};

const SETUP: [&str; 2] =
    ["CREATE TABLE t (id INT, n INT)", "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30), (NULL, 0)"];

async fn rows(local: &Local) -> Value {
    local.column("SELECT array(id, n) AS x FROM t ORDER BY id, n").await
}

fn merge(values: &str, rest: &str) -> String {
    format!("MERGE INTO t USING (SELECT * FROM VALUES {values} AS v(id, n)) AS s ON {rest}")
}

#[tokio::test]
async fn the_first_true_clause_wins_and_values_are_cast_in_silence() {
    let local = Local::with(&SETUP).await;
    let clauses = "t.id <=> s.id
        WHEN MATCHED AND s.n < 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET t.n = t.n + s.n
        WHEN NOT MATCHED AND s.n > 0 THEN INSERT *
        WHEN NOT MATCHED BY SOURCE AND t.n = 30 THEN UPDATE SET n = -1";
    let counts =
        local.sql(&merge("(1, -1), (2, 1.4), (NULL, 5), (7, 1), (7, 2), (8, 0)", clauses)).await;
    let expected = json!([{
        "num_affected_rows": 6, "num_updated_rows": 3, "num_deleted_rows": 1, "num_inserted_rows": 2,
    }]);
    assert_eq!(counts, expected);
    assert_eq!(rows(&local).await, json!([[null, 5], [2, 21], [3, -1], [7, 1], [7, 2]]));
}

#[tokio::test]
async fn two_source_rows_may_match_one_only_to_delete_it() {
    let local = Local::with(&SETUP).await;
    let twice = |clauses: &str| merge("(1, 1), (1, 2)", &format!("t.id = s.id {clauses}"));
    let ambiguous = "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE";
    local
        .refuses(&[
            (&twice("WHEN MATCHED THEN UPDATE SET *"), ambiguous),
            (&twice("WHEN MATCHED AND s.n = 1 THEN DELETE"), ambiguous),
            (&twice("WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)"), "DELTA_MERGE_UNRESOLVED_EXPRESSION"),
            (&twice("WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE"), "NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION"),
            (
                "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
                "DELTA_MERGE_UNRESOLVED_EXPRESSION",
            ),
        ])
        .await;
    assert_eq!(local.sql(&twice("WHEN MATCHED THEN DELETE")).await[0]["num_deleted_rows"], 1);
}

#[tokio::test]
async fn merging_files_keeps_nested_values_under_column_mapping() {
    let local = Local::with(&[
        "CREATE TABLE t (id BIGINT, `the doc` VARIANT, kept MAP<STRING, STRUCT<`a b`: VARIANT>>)
         TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "INSERT INTO t VALUES (1, NULL, map('k', named_struct('a b', parse_json('[true]'))))",
    ])
    .await;
    local.stage("b/f", vec![("id", longs(&[1, 2])), ("doc", texts(&[Some(r#"{"a":1}"#), None]))]);
    let merge = |doc: &str| {
        format!(
            "MERGE INTO t USING read_files('{VOLUME}/b', format => 'parquet') s ON t.id = s.id
             WHEN MATCHED THEN UPDATE SET `the doc` = {doc}, kept = CASE WHEN s.id > 1 THEN NULL ELSE t.kept END
             WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)"
        )
    };
    local.refuses(&[(&merge("s.doc"), "DATATYPE_MISMATCH")]).await;
    local.sql(&merge("parse_json(s.doc)")).await;
    let expected = json!([
        {"id": 1, "the doc": {"a": 1}, "kept": {"k": {"a b": [true]}}},
        {"id": 2, "the doc": null, "kept": null},
    ]);
    assert_eq!(local.sql("SELECT * FROM t ORDER BY id").await, expected);
}

#[tokio::test]
async fn schema_evolution_adds_the_sources_columns() {
    let local =
        Local::with(&[SETUP[0], SETUP[1], "CREATE TABLE s AS SELECT 1 AS id, 'new' AS x"]).await;
    local.sql("MERGE WITH SCHEMA EVOLUTION INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *").await;
    assert_eq!(
        local.sql("SELECT * FROM t WHERE id = 1").await,
        json!([{"id": 1, "n": 10, "x": "new"}])
    );
}

#[tokio::test]
async fn update_delete_and_overwrite_change_the_right_rows() {
    let local = Local::with(&SETUP).await;
    let updated =
        local.sql("UPDATE t AS a SET id = n, n = a.id WHERE id IN (SELECT max(id) FROM t)").await;
    assert_eq!(updated, json!([{"num_affected_rows": 1}]));
    local.sql("DELETE FROM t WHERE id < 2").await;
    assert_eq!(rows(&local).await, json!([[null, 0], [2, 20], [30, 3]]));
    local.sql("INSERT OVERWRITE t BY NAME SELECT id AS n FROM t WHERE id = 2").await;
    assert_eq!(rows(&local).await, json!([[null, 2]]));
    local.sql("ALTER TABLE t SET TBLPROPERTIES ('delta.appendOnly' = true)").await;
    local.refuses(&[("DELETE FROM t", "DELTA_CANNOT_MODIFY_APPEND_ONLY")]).await;
}

#[tokio::test]
async fn a_merge_conflicts_with_changes_but_not_with_appends() {
    let cases = [
        ("INSERT INTO t VALUES (9, 9)", None),
        ("UPDATE t SET n = 0", Some("[DELTA_CONCURRENT_APPEND]")),
        ("DELETE FROM t", Some("[DELTA_CONCURRENT_DELETE_READ]")),
        ("ALTER TABLE t ADD COLUMN more INT", Some("[DELTA_METADATA_CHANGED]")),
        ("DROP TABLE t", Some("[TABLE_OR_VIEW_NOT_FOUND]")),
    ];
    for (rival, conflict) in cases {
        let local = Local::with(&SETUP).await;
        local.inject(json!([{"on": "statement", "do": "hold_before_commit"}]));
        let held =
            local.submit(&merge("(9, 9)", "t.id = s.id WHEN NOT MATCHED THEN INSERT *")).await;
        local.workspace.wait_until_held().await;
        local.sql(rival).await;
        local.workspace.release();
        let status = local.outcome(&held).await;
        match conflict {
            Some(class) => assert_failed_with(&status, class),
            None => {
                assert_eq!(local.column("SELECT n AS x FROM t WHERE id = 9").await, json!([9, 9]))
            }
        }
    }
}

#[tokio::test]
async fn random_merges_agree_with_a_map() {
    let local = Local::with(&SETUP[..1]).await;
    let mut random = fastrand::Rng::with_seed(5);
    let mut model = BTreeMap::new();
    for _ in 0..60 {
        let changes: BTreeMap<i32, i32> =
            (0..3).map(|_| (random.i32(0..300), random.i32(-2..9))).collect();
        let values: Vec<_> = changes.iter().map(|change| format!("{change:?}")).collect();
        let clauses =
            "t.id = s.id WHEN MATCHED AND s.n < 0 THEN DELETE WHEN MATCHED THEN UPDATE SET *
                       WHEN NOT MATCHED AND s.n >= 0 THEN INSERT *";
        local.sql(&merge(&values.join(", "), clauses)).await;
        model.extend(changes);
        model.retain(|_, n| *n >= 0);
    }
    assert_eq!(rows(&local.restart().await).await, json!(Vec::from_iter(model)));
}
