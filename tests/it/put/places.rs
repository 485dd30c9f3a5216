use serde_json::json;

use super::{TO, landed, partitions, put, staged};
use crate::support::{Ran, Site, files_under, id_lines, json_lines};

#[tokio::test(flavor = "multi_thread")]
async fn by_default_records_land_gzipped_in_a_folder_for_their_day() {
    let site = Site::new().await;
    let records = [
        json!({"id": 1, "_time": 1_767_225_599.9}),
        json!({"id": 2, "_time": "1767225600"}),
        json!({"id": 3, "_time": "2026-01-01T00:30:00+01:00"}),
        json!({"id": 4, "_time": 0}),
    ];
    site.write("a.jsonl", json_lines(&records));
    let ran = put(&site, &["a.jsonl"]).await.expect(0).counts([4, 0, 0]);

    assert_eq!(ran.summary()["time_fallbacks"], 0);
    assert_eq!(
        partitions(&site),
        json!({"2025/12/31": [1, 3], "2026/01/01": [2], "1970/01/01": [4]})
    );
    let names = landed(&site);
    assert!(
        names.keys().all(|name| name[11..].starts_with("bricksink-") && name.ends_with(".json.gz")),
        "{names:?}"
    );
    assert!(staged(&site, "state").is_empty());

    put(&site, &["a.jsonl"]).await.expect(0).counts([0, 0, 0]).says("skipped");
    put(&site, &["a.jsonl", "--force"]).await.expect(0).counts([4, 0, 0]);
    assert_eq!(landed(&site).len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_without_a_usable_time_goes_under_the_current_one_and_is_counted() {
    let site = Site::new().await;
    let records = [
        json!({"id": 1, "at": {"t": 86_400}}),
        json!({"id": 2}),
        json!({"id": 3, "at": {"t": "soon"}}),
    ];
    site.write("a.jsonl", json_lines(&records));
    let ran = put(&site, &["a.jsonl", "--time-field=at.t", "--partition={_time:%C}"]).await;
    assert_eq!(ran.expect(0).says("2 records had no usable time").summary()["time_fallbacks"], 2);
    assert_eq!(partitions(&site), json!({"19": [1], "20": [2, 3]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_value_stays_one_visible_folder() {
    let site = Site::new().await;
    let values = [
        json!(".."),
        json!("../../x"),
        json!("_tmp"),
        json!(".git"),
        json!("a\\b?c#"),
        json!(""),
        json!(null),
        json!(1.5),
    ];
    let records =
        Vec::from_iter(values.iter().zip(1..).map(|(value, id)| json!({"id": id, "k": value})));
    site.write("a.jsonl", json_lines(&records));
    put(&site, &["a.jsonl", "--partition={k}"]).await.expect(0);
    let expected = json!({
        "%2E.": [1], "%2E.%2F..%2Fx": [2], "%5Ftmp": [3], "%2Egit": [4], "a%5Cb%3Fc%23": [5], "unknown": [6, 7], "1.5": [8],
    });
    assert_eq!(partitions(&site), expected);
    assert_eq!(files_under(&site.staging_volume()).len(), 7);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_template_follows_the_partition_field() {
    let site = Site::new().await;
    site.write("a.jsonl", json_lines(&[json!({"id": 1, "__partition": "eu"}), json!({"id": 2})]));
    put(&site, &["a.jsonl", "--partition="]).await.expect(0);
    assert_eq!(partitions(&site), json!({"eu": [1], "": [2]}));
}

#[tokio::test(flavor = "multi_thread")]
async fn names_follow_their_templates() {
    let site = Site::new().await;
    site.write("a.csv", "id;Service;_time\n1;cart;2026-03-04 05:06:07\n");
    let names = [
        "--partition=day={_time:%F}",
        "--prefix={service}-{_time:%H}",
        "--suffix=.{bricksink_pipeline}.gz",
    ];
    put(&site, &[&["a.csv", "--pipeline=night"], &names[..]].concat()).await.expect(0);
    let name = landed(&site).into_keys().next().unwrap();
    assert!(name.starts_with("day=2026-03-04/cart-05-") && name.ends_with(".night.gz"), "{name}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_config_names_the_volume_and_a_path_with_variables() {
    let site = Site::new().await;
    site.sql("CREATE SCHEMA main.external").await;
    site.sql("CREATE VOLUME main.external.events").await;
    site.write("a.jsonl", id_lines(1..=2));
    site.write(
        "c.toml",
        "[defaults]\nupload_path = '$REGION/${ZONE}x'\npartition = ''\nstaging_dir = 'stage'\n",
    );
    let arguments = ["put", "a.jsonl", "--config=c.toml"];
    site.run(&arguments).await.expect(2).says("$REGION, which is not set");

    let child = site.command(&arguments).envs([("REGION", "eu"), ("ZONE", "1")]).spawn().unwrap();
    Ran::of(child).await.expect(0);
    assert_eq!(
        files_under(&site.workspace.volume_path("/Volumes/main/external/events/eu/1x")).len(),
        1
    );
    assert!(files_under(&site.path("stage")).iter().any(|file| file.ends_with("manifest")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_volume_is_found_before_any_record_is_taken() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=2));
    let ran = site.run(&["put", "a.jsonl", "--json", "--to=/Volumes/main/default/typo"]).await;
    ran.expect(1).says("/Volumes/main/default/typo").counts([0, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_that_cannot_work_are_refused() {
    let site = Site::new().await;
    site.write("a.jsonl", id_lines(1..=2));
    for (flags, words) in [
        ("--partition=../{k}", "no folder may be empty"),
        ("--partition={k", "not closed"),
        ("--partition=%Y/%m", "outside of {field}"),
        ("--partition={_time:%!}", "no time format"),
        ("--prefix=_x", "Spark skips"),
        ("--suffix=a/b", "holds no `/`"),
        ("--upload-path=../x", "no part may be"),
        ("--output-format=xml", "expected one of"),
        ("--system-fields=hots", "matches no system field"),
        ("--output-format=raw --system-fields=host", "no place for system fields"),
        ("--compression=none --compression-level=normal", "needs --compression"),
        ("--row-group-rows=5", "need --output-format parquet"),
        ("--output-format=parquet --header-line=x", "no header line"),
        ("--output-format=parquet --page-checksums=on", "checksums cannot be written"),
        ("--output-format=parquet --parquet-version=1.0 --page-version=v2", "no V2 data pages"),
        ("--max-open-files=0", "at least 1"),
        ("--cleanup-interval=9s", "between 10 and 86,400"),
        ("--cleanup-batch=10001", "between 10 and 10,000"),
        ("--max-upload-attempts=3", "--dead-letter-files"),
        ("--as-is --compression=zstd", "cannot be used with"),
        ("--as-is --partition={k}", "has no fields"),
    ] {
        put(&site, &Vec::from_iter(flags.split(' ').chain(["a.jsonl"])))
            .await
            .expect(2)
            .says(words);
    }
    site.run(&["put", "a.jsonl", "--volume=main.default.staging"]).await.expect(2).says("--to");
    assert!(!site.workspace.volume_path(TO).exists());
}
