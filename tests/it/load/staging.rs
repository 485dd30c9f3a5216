use std::fs::File;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::{Ran, Site, files_under, id_lines};

const STAGE: [&str; 7] =
    ["stage", "in.jsonl", "--columns", "id BIGINT, name STRING", "--out", "out", "--json"];

fn staged_rows(site: &Site) -> i64 {
    let rows = |path| {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        assert_eq!(
            Vec::from_iter(reader.schema().fields().iter().map(|field| field.name())),
            ["id", "name"]
        );
        reader.metadata().file_metadata().num_rows()
    };
    files_under(&site.path("out")).into_iter().map(rows).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn stage_needs_no_workspace_and_keeps_its_rejects() {
    let site = Site::new().await;
    site.write("in.jsonl", id_lines(0..100) + "oops\n");
    let mut command = site.command(&STAGE);
    command.env_clear().env("BRICKSINK_STATE_DIR", site.path("state"));

    Ran::of(command.spawn().unwrap()).await.expect(3).counts([100, 1, 0]);

    assert_eq!(staged_rows(&site), 100);
    assert_eq!(site.letters().await[0]["record"], "oops");
}

#[tokio::test(flavor = "multi_thread")]
async fn stage_never_mixes_two_runs_in_a_folder() {
    let site = Site::new().await;
    site.write("in.jsonl", id_lines(0..100));
    site.run(&STAGE).await.expect(0);
    site.write("in.jsonl", id_lines(0..7));
    site.run(&STAGE).await.expect(2).says("--overwrite");
    assert_eq!(staged_rows(&site), 100);

    site.run(&[&STAGE[..], &["--overwrite"]].concat()).await.expect(0);
    assert_eq!(staged_rows(&site), 7);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_stage_leaves_no_files() {
    let site = Site::new().await;
    site.write("in.jsonl", id_lines(0..100) + "oops\n");
    site.run(&[&STAGE[..], &["--max-rejects", "0"]].concat()).await.expect(1).counts([0, 0, 101]);
    assert_eq!(std::fs::read_dir(site.path("out")).unwrap().count(), 0);
}
