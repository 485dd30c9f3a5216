//! Facts that a load which goes well does not show, tried through the clients.

use anyhow::{Context, Result, ensure};
use bricksink_catalog::Catalog;
use bricksink_http::Request;
use bricksink_sql::{ErrorKind, Statement, quote_literal};
use bricksink_volumes::{IfExists, VolumePath, Volumes};
use serde_json::{Value, json};

use crate::commands::ids;
use crate::site::TIME_LIMIT;
use crate::trial::{Trial, eventually};

pub(crate) fn uploads(trial: &Trial) -> Result<()> {
    let volumes = Volumes::new(trial.site.client.clone());
    let folder: VolumePath = trial.remote_folder.parse()?;
    let file = folder.join("day=2024-01-05")?.join("é 100%+.json.gz")?;
    trial.wait(async {
        volumes.upload_bytes("first".into(), &file, IfExists::Fail).await?;
        let second = volumes.upload_bytes("second".into(), &file, IfExists::Fail).await;
        let second = second.map_err(|error| error.kind());
        ensure!(
            second == Err(bricksink_volumes::ErrorKind::AlreadyExists),
            "a second upload gave {second:?}"
        );
        let listed = volumes.list(&file.parent().context("no folder")?).collect().await?;
        ensure!(
            listed.iter().map(|it| (&it.path, it.size)).eq([(&file, 5)]),
            "the folder has {listed:?}"
        );
        volumes.remove_all(&folder).await?;
        ensure!(volumes.stat(&file).await?.is_none(), "a deleted file is still there");
        Ok(())
    })
}

/// Exactly-once appends rest on this.
pub(crate) fn copy_memory(trial: &Trial) -> Result<()> {
    trial.sql("CREATE TABLE THE_TABLE (id INT)")?;
    let (volumes, folder) = (Volumes::new(trial.site.client.clone()), &trial.remote_folder);
    trial.write("in.jsonl", &ids([1, 2]))?;
    trial.run_offline(&["stage", "in.jsonl", "--columns", "id INT", "--out", "staged"])?;
    let mut staged = trial.path("staged").read_dir()?.flatten().map(|entry| entry.path());
    let staged = staged.find(|path| path.extension().is_some_and(|it| it == "parquet"));
    let staged = staged.context("nothing was staged")?;
    let copy = |file: &str| {
        let statement = Statement::new(format!(
            "COPY INTO {} FROM (SELECT id FROM {}) FILEFORMAT = PARQUET FILES = ('{file}') \
             FORMAT_OPTIONS ('ignoreMissingFiles' = 'false')",
            trial.table,
            quote_literal(folder)
        ));
        trial
            .wait(trial.engine.compute.execute(&statement, TIME_LIMIT))
            .map(|it| it.count("num_affected_rows"))
    };
    // The second upload gives the same path a new time, as a retry does.
    for (file, expected) in [("a.parquet", 2), ("a.parquet", 0), ("b.parquet", 2)] {
        let path = format!("{folder}/{file}").parse()?;
        trial.wait(volumes.upload_file(&staged, &path, IfExists::Overwrite))?;
        let count = copy(file)?;
        ensure!(
            count == Some(expected),
            "a COPY of {file} reported {count:?} rows, not {expected}"
        );
    }
    let missing = copy("missing.parquet").map_err(|error| (error.kind(), error));
    ensure!(
        matches!(missing, Err((ErrorKind::SourceGone, _))),
        "a COPY of a missing file gave {missing:?}"
    );
    trial.expect("SELECT count(*) FROM THE_TABLE", "4")
}

pub(crate) fn column_metadata(trial: &Trial) -> Result<()> {
    trial.sql(
        "CREATE TABLE THE_TABLE (id INT, status STRING DEFAULT 'new', twice INT GENERATED ALWAYS AS (id * 2), \
         serial BIGINT GENERATED ALWAYS AS IDENTITY) TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')",
    )?;
    trial.sql("ALTER TABLE THE_TABLE ADD CONSTRAINT positive CHECK (id > 0)")?;
    let table = trial.wait(Catalog::new(trial.site.client.clone()).table(&trial.table.parse()?))?;
    let [_, status, twice, serial] = table.schema.fields() else {
        anyhow::bail!("the catalog shows {table:?}")
    };
    let is_shown = status.default().is_some() && twice.is_generated() && serial.is_identity();
    ensure!(is_shown && table.constraints().len() == 1, "the catalog shows only {table:?}");
    trial.load(&ids([4]), &[], 0)?;
    trial.expect("SELECT status, twice, serial IS NOT NULL FROM THE_TABLE", "new|8|true")
}

/// The kind decides whether rows are rejected, the schema is read again, or the load stops.
pub(crate) fn error_classes(trial: &Trial) -> Result<()> {
    trial.sql("CREATE TABLE THE_TABLE (id INT NOT NULL, code VARCHAR(2))")?;
    trial.sql("ALTER TABLE THE_TABLE ADD CONSTRAINT positive CHECK (id > 0)")?;
    let failures = [
        ("INSERT INTO THE_TABLE VALUES (1, 'a'), (NULL, 'a')", ErrorKind::BadRow),
        ("INSERT INTO THE_TABLE VALUES (1, 'a'), (0, 'a')", ErrorKind::BadRow),
        ("INSERT INTO THE_TABLE VALUES (1, 'a'), (2, 'abc')", ErrorKind::BadRow),
        ("SELECT missing FROM THE_TABLE", ErrorKind::Schema),
        ("SELECT * FROM THE_TABLE_missing", ErrorKind::Setup),
    ];
    for (sql, kind) in failures {
        let ended = trial.try_sql(sql);
        ensure!(
            ended.as_ref().is_err_and(|it| it.kind() == kind),
            "{sql} should be {kind:?}, but gave {ended:?}"
        );
    }
    trial.expect("SELECT count(*) FROM THE_TABLE", "0")
}

pub(crate) fn literals(trial: &Trial) -> Result<()> {
    let text = r#"it's '' "a" \ \\ \n \% ${x} $y $$ {{z}} :p ; -- é😀"#;
    trial.expect(&format!("SELECT {} AS text", quote_literal(text)), text)
}

pub(crate) fn char_keys(trial: &Trial) -> Result<()> {
    trial.sql("CREATE TABLE THE_TABLE (id CHAR(3), n INT)")?;
    for record in [r#"{"id": "a", "n": 1}"#, r#"{"id": "a", "n": 2}"#] {
        trial.load(record, &["--mode=merge", "--key=id"], 0)?;
    }
    trial.expect("SELECT id, n FROM THE_TABLE", "a  |2")
}

/// A statement whose id was lost is looked for by its tag.
pub(crate) fn query_tags(trial: &Trial) -> Result<()> {
    let statement = Statement::new("SELECT 1").with_tag("bricksink_live", "1");
    let id = trial.wait(trial.engine.compute.execute(&statement, TIME_LIMIT))?.id;
    let request =
        Request::get("/api/2.0/sql/history/queries").with_query("filter_by.statement_ids", &id);
    eventually(|| {
        let history: Value = trial.wait(trial.site.client.json(&request))?;
        let (query, tag) = (&history["res"][0], json!({"key": "bricksink_live", "value": "1"}));
        let has_tag = query["query_tags"].as_array().is_some_and(|tags| tags.contains(&tag));
        ensure!(has_tag && query["query_id"] == id.as_str(), "the history has {history}");
        Ok(())
    })
}
