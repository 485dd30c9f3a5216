use super::{stream, via_zerobus};
use crate::support::{Ran, Site, id_lines};

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_work_is_a_usage_error() {
    let site = Site::with_table("id INT, grid ARRAY<ARRAY<INT>>").await;
    site.write("in.jsonl", id_lines([1]));
    let cases: [(&[&str], &str); 8] = [
        (&["--mode", "merge", "--key", "id"], "can only append"),
        (&["--create"], "cannot make a table"),
        (&["--map", "id=other"], "needs --via copy"),
        (&["--exactly-once", "--encoding", "arrow"], "no persistent streams"),
        (&["--passthrough", "--encoding", "arrow"], "sends JSON"),
        (&["--streams", "0"], "from 1 to"),
        (&["--encoding", "json", "--columns", "id STRING"], "does not fit"),
        (&[], "column grid"),
    ];
    for (options, words) in cases {
        stream(&site, &[&["in.jsonl"], options].concat()).await.expect(2).says(words);
    }
    site.load(&["in.jsonl", "--encoding", "json"]).await.expect(2).says("needs --via zerobus");
    assert_eq!(site.ids().await, [] as [i64; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_needs_an_endpoint_and_a_principal_but_no_warehouse_or_volume() {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", id_lines([1]));
    let without = async |variables: &[&str]| {
        let mut command = site.load_command(&via_zerobus(&["in.jsonl"]));
        variables.iter().for_each(|variable| _ = command.env_remove(variable));
        Ran::of(command.spawn().unwrap()).await
    };
    without(&["DATABRICKS_HOST"]).await.expect(2).says("host is not set");
    without(&["BRICKSINK_ZEROBUS_ENDPOINT"]).await.expect(2).says("zerobus_endpoint is not set");
    without(&["DATABRICKS_CLIENT_ID"]).await.expect(2).says("client_id is not set");
    without(&["DATABRICKS_CLIENT_SECRET"]).await.expect(2).says("client_secret is not set");
    without(&["DATABRICKS_WAREHOUSE_ID", "BRICKSINK_VOLUME"]).await.expect(0).counts([1, 0, 0]);

    // The routes share their memory of files.
    site.load(&["in.jsonl"]).await.expect(0).counts([0, 0, 0]);
    assert_eq!(site.ids().await, [1]);
}
