//! `bricksink ls` and `bricksink describe`.

use serde_json::{Value, json};

use super::{EVERY_TYPE, site_with_input};
use crate::support::{Site, TABLE};

const VOLUME: &str = "/Volumes/main/default/staging";

/// Each item's kind and name.
async fn ls(site: &Site, arguments: &[&str]) -> Vec<String> {
    let items = site.run(&[&["ls", "--json"], arguments].concat()).await.expect(0).json_lines();
    items
        .iter()
        .map(|it| format!("{} {}", it["kind"].as_str().unwrap(), it["name"].as_str().unwrap()))
        .collect()
}

#[tokio::test]
async fn ls_goes_from_catalogs_down_to_files() {
    let site = site_with_input().await;
    assert_eq!(ls(&site, &[]).await, ["catalog main"]);
    assert_eq!(ls(&site, &["main"]).await, ["schema main.default"]);
    assert_eq!(
        ls(&site, &["Main.Default"]).await,
        ["table main.default.t", "volume main.default.staging"]
    );
    assert_eq!(ls(&site, &["/Volumes/main/default/"]).await, ["volume main.default.staging"]);
    assert_eq!(ls(&site, &["main.default.staging"]).await, [""; 0]);
    assert_eq!(
        ls(&site, &["--warehouses", "--clusters"]).await,
        ["warehouse Local Warehouse", "cluster Local Cluster"]
    );
    let clusters = site.run(&["ls", "--clusters"]).await.expect(0).stdout;
    assert!(clusters.contains(&format!("{}  RUNNING", site.workspace.cluster_id())), "{clusters}");

    let folder = site.staging_volume().join("a b");
    std::fs::create_dir_all(&folder).unwrap();
    // More than a page of them.
    (0..1001).for_each(|n| std::fs::write(folder.join(format!("{n:04}.txt")), "abc").unwrap());
    assert_eq!(ls(&site, &[VOLUME]).await, [format!("folder {VOLUME}/a b")]);
    let files = Vec::from_iter((0..1001).map(|n| format!("file {VOLUME}/a b/{n:04}.txt")));
    assert_eq!(ls(&site, &[&format!("dbfs:{VOLUME}/a b/")]).await, files);
    let one = site.run(&["ls", "--json", &format!("{VOLUME}/a b/0007.txt")]).await.expect(0);
    assert_eq!(one.json_lines()[0]["bytes"], 3);

    site.run(&["ls", &format!("{VOLUME}/none")]).await.expect(1).says("none");
    site.run(&["ls", TABLE]).await.expect(1).says("use `bricksink describe`");
}

#[tokio::test]
async fn describe_shows_what_a_loader_must_know() {
    let site = Site::with_table(
        "id BIGINT NOT NULL COMMENT 'The key', twice BIGINT GENERATED ALWAYS AS (id * 2)",
    )
    .await;
    site.sql("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)").await;
    let expected = "\
main.default.t (table, DELTA)
COLUMN  TYPE    NULL  FILLED BY              COMMENT
id      BIGINT  no                           The key
twice   BIGINT  yes   GENERATED AS (id * 2)
CONSTRAINT positive CHECK (id > 0)
";
    assert_eq!(site.run(&["describe", TABLE]).await.expect(0).stdout, expected);
    site.run(&["describe", "main.default.none"]).await.expect(1).says("main.default.none");
}

#[tokio::test]
async fn the_ddl_and_the_avro_schema_are_taken_back() {
    let site = Site::with_table(EVERY_TYPE).await;
    let describe = async |table, format| {
        site.run(&["describe", table, "--format", format]).await.expect(0).stdout
    };
    site.write("in.jsonl", "{\"id\": 1}\n");
    for (format, copy) in [("ddl", "main.ddl.t"), ("avro", "main.avro.t")] {
        let schema = describe(TABLE, format).await;
        site.write("schema", &schema);
        site.sql(&format!("CREATE SCHEMA main.{format}")).await;
        site.run(&["load", "in.jsonl", "--table", copy, "--create", "--schema", "schema"])
            .await
            .expect(0);
        assert_eq!(describe(copy, format).await, schema);
    }
    assert!(describe(TABLE, "ddl").await.contains(" VARCHAR(3),\n"));
    let avro: Value = serde_json::from_str(&describe(TABLE, "avro").await).unwrap();
    assert_eq!(avro["fields"][0], json!({"name": "id", "type": "int"}));
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2});
    assert_eq!(
        avro["fields"][7],
        json!({"name": "price", "type": ["null", decimal], "default": null})
    );
}
