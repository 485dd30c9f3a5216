//! Named connections, profiles, and what is chosen when nothing is named.

use bricksink_http::testing::{Reply, ScriptedServer};
use serde_json::json;

use super::{CONFIG, LOAD, run_as, run_with, site_with_input};
use crate::support::{Site, TABLE};

/// Writes a config whose connection `c` leads to the site.
fn connect(site: &Site, keys: &str) {
    let (host, token) = (site.workspace.host(), site.workspace.token());
    site.write(CONFIG, format!("[connections.c]\nhost = '{host}'\ntoken = '{token}'\n{keys}\n"));
}

#[tokio::test]
async fn a_connection_or_a_profile_by_name_ignores_the_environments_workspace() {
    let (site, other) = (site_with_input().await, Site::with_table("id INT").await);
    let (host, token) = (site.workspace.host(), site.workspace.token());
    site.write(".databrickscfg", format!("[p]\nhost = {host}\ntoken = {token}\n"));
    connect(&site, "[connections.by_profile]\nprofile = 'p'");
    let elsewhere = other.workspace.env();
    let elsewhere = Vec::from_iter(elsewhere.iter().map(|(name, value)| (&**name, &**value)));
    for choice in [["--connection", "c"], ["--connection", "by_profile"], ["--profile", "p"]] {
        run_with(&site, &elsewhere, &[LOAD, &choice].concat()).await.expect(0);
    }
    run_with(&site, &[&elsewhere[..], &[("BRICKSINK_CONNECTION", "c")]].concat(), LOAD)
        .await
        .expect(0);
    assert_eq!((site.ids().await, other.ids().await), (vec![1; 4], vec![]));

    // A default connection is no choice by name.
    connect(&site, "[defaults]\nconnection = 'c'");
    run_with(&site, &elsewhere, LOAD).await.expect(0);
    run_as(&site, &[("DATABRICKS_HOST", "")], LOAD).await.expect(0);
    assert_eq!((site.ids().await, other.ids().await), (vec![1; 5], vec![1]));
}

#[tokio::test]
async fn a_connection_gives_the_compute_the_schema_and_what_staging_needs() {
    let site = site_with_input().await;
    for statement in [
        "CREATE SCHEMA main.sales",
        "CREATE TABLE main.sales.t (id INT)",
        "CREATE VOLUME main.sales.inbox",
        "CREATE EXTERNAL LOCATION scratch URL 's3://bucket/scratch' WITH (STORAGE CREDENTIAL any)",
    ] {
        site.sql(statement).await;
    }
    let environment = site.workspace.env();
    let (_, zerobus) =
        environment.iter().find(|(name, _)| name == "BRICKSINK_ZEROBUS_ENDPOINT").unwrap();
    let (host, cluster, secret) =
        (site.workspace.host(), site.workspace.cluster_id(), site.workspace.client_secret());
    site.write(
        "other.toml",
        format!(
            "[connections.c]\nhost = '{host}'\nclient_id = 'bricksink-local'\nclient_secret = '{secret}'\n\
             cluster = '{cluster}'\ndefault_schema = 'main.sales'\nvolume = 'inbox'\n\
             temporary_location = 'scratch'\nzerobus_endpoint = '{zerobus}'\n"
        ),
    );
    let nothing = Vec::from_iter(environment.iter().map(|(name, _)| (&**name, "")));
    let load = async |more: &[&str]| {
        let start = ["load", "in.jsonl", "--force", "--config", "other.toml", "--connection", "c"];
        run_with(&site, &nothing, &[&start, more].concat()).await.expect(0)
    };
    site.workspace.stop_cluster();
    load(&["--table", "t", "--mode", "merge", "--key", "id"]).await.says("waiting for cluster");
    let [temporary] = &site.statements("CREATE TABLE")[..] else { panic!("one temporary table") };
    assert!(
        temporary.contains("LOCATION 's3://bucket/scratch/")
            && temporary.contains("/Volumes/main/sales/inbox/")
    );
    load(&["--table", "t", "--via", "zerobus"]).await;
    assert_eq!(site.sql("SELECT id FROM main.sales.t").await.len(), 2);

    load(&["--table", "default.t"]).await;
    load(&["--table", TABLE]).await;
    assert_eq!(site.ids().await, [1, 1]);
    site.run(&["load", "in.jsonl", "--table", "t"]).await.expect(2).says("or set --default-schema");
}

#[tokio::test]
async fn each_switch_forbids_its_own_commands_only() {
    let site = site_with_input().await;
    site.sql("INSERT INTO t VALUES (7)").await;
    let commands: [(_, &[_]); 6] = [
        ("can_import", &["export", "--table", TABLE]),
        ("can_persist", LOAD),
        ("can_persist", &[LOAD, &["--mode", "delete", "--key", "id"]].concat()),
        (
            "can_persist",
            &["put", "in.jsonl", "--force", "--to", "/Volumes/main/default/staging/out"],
        ),
        ("can_live_edit", &["edit", "--table", TABLE, "--key", "id=7", "--set", "id=7"]),
        ("none", &["describe", TABLE]),
    ];
    for switch in ["can_import", "can_persist", "can_live_edit"] {
        connect(&site, &format!("{switch} = false"));
        for (needed, command) in commands {
            let before = site.workspace.statements();
            let ran = site.run(&[command, &["--connection", "c"]].concat()).await;
            if needed == switch {
                ran.expect(2).says(&format!("{switch} = false"));
                assert_eq!(site.workspace.statements(), before);
            } else {
                ran.expect(0);
            }
        }
    }
}

#[tokio::test]
async fn the_only_warehouse_and_volume_are_used_and_several_are_listed() {
    let site = site_with_input().await;
    let unnamed = [("DATABRICKS_WAREHOUSE_ID", ""), ("BRICKSINK_VOLUME", "")];
    let ran = run_with(&site, &unnamed, LOAD).await.expect(0);
    ran.says("(Local Warehouse), the only one").says("using the volume main.default.staging");

    site.sql("CREATE VOLUME main.default.second").await;
    run_with(&site, &unnamed, LOAD)
        .await
        .expect(2)
        .says("main.default.second, main.default.staging");
    assert_eq!(site.ids().await, [1]);

    let server = ScriptedServer::start().await;
    let warehouses =
        json!({"warehouses": [{"id": "a1", "name": "Small"}, {"id": "b2", "name": "Large"}]});
    server.expect("GET /api/2.0/sql/warehouses", Reply::json(warehouses));
    let variables = [unnamed[0], ("DATABRICKS_HOST", server.url()), ("DATABRICKS_TOKEN", "t")];
    run_as(&site, &variables, &["export", "--table", TABLE])
        .await
        .expect(2)
        .says("a1 (Small), b2 (Large)");
}

#[tokio::test]
async fn a_config_is_read_as_editors_save_it() {
    let site = site_with_input().await;
    connect(&site, "default-schema = 'Main.Default'");
    let text = format!(
        "\u{feff}{}",
        std::fs::read_to_string(site.path(CONFIG)).unwrap().replace('\n', "\r\n")
    );
    for saved in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        site.write(CONFIG, saved);
        run_as(&site, &[], &["describe", "t", "--connection", "c"]).await.expect(0);
    }
}

#[tokio::test]
async fn a_mistake_in_a_connection_is_shown_with_its_line() {
    let site = site_with_input().await;
    let mistakes = [
        (
            "can_presist = false",
            "line 4: unknown key `can_presist` in [connections.c]; did you mean `can_persist`?",
        ),
        ("can_persist = 'no'", "line 4: `can_persist` is wrong: expected one of true, false"),
        ("default_schema = 'main'", "line 4: `default_schema` is wrong: expected catalog.schema"),
        ("warehouse = 'w'\ncluster = 'c'", "`warehouse` cannot be used with `cluster`"),
        ("[connections.d]\ntoken = 't'", "line 4: [connections.d] needs a `host` or a `profile`"),
        ("[connection.d]", "line 4: unknown table [connection]; did you mean `connections`?"),
        ("[vaults.v]", "line 4: [vaults.v] lacks `url`"),
    ];
    for (keys, words) in mistakes {
        connect(&site, keys);
        site.run(&["ls", "--connection", "c"]).await.expect(2).says(words);
    }
    connect(&site, "");
    site.run(&["ls", "--connection", "prod"])
        .await
        .expect(2)
        .says("there is no connection `prod`")
        .says("there are: c");
}
