//! The source's keys, and where secrets may come from.

use super::{Fleet, table_sink};
use crate::support::{Ran, files_under};

const SECRET: &str = "correct-horse-battery";

fn add_to_source(fleet: &Fleet, keys: &str) {
    let config = std::fs::read_to_string(fleet.site.path("pipelines.toml")).unwrap();
    fleet
        .site
        .write("pipelines.toml", config.replace("[sinks.out]", &format!("{keys}\n[sinks.out]")));
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_settings_are_refused_offline_without_quoting_a_secret() {
    let fleet = Fleet::to_table(1, "id BIGINT", "").await;
    fleet.site.write("broken.properties", format!("# Ours\nsasl.password {SECRET}\n"));
    let cases = [
        (format!("\"sasl.password={SECRET}\""), String::new(), "is a secret"),
        (format!("\"sasl.password: {SECRET}\""), String::new(), "NAME=VALUE"),
        ("\"enable.auto.commit=true\"".to_owned(), String::new(), "set by bricksink"),
        ("\"security.protocl=SSL\"".to_owned(), String::new(), "security.protocl"),
        (
            String::new(),
            format!("properties_from_env = [\"sasl.password={SECRET}\"]"),
            "is not set",
        ),
        (String::new(), "properties_file = \"broken.properties\"".to_owned(), "line 2 of"),
    ];
    for (properties, keys, words) in cases {
        fleet.configure(&properties, &table_sink(""));
        add_to_source(&fleet, &keys);
        let ran = fleet.site.run(&["check", "pipelines.toml", "--offline"]).await.expect(2);
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains(words) && !said.contains(SECRET), "{said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn secrets_are_neither_logged_nor_stored() {
    let fleet = Fleet::to_table(1, "id BIGINT", "").await;
    fleet.configure("\"debug=conf,security\"", &table_sink(""));
    fleet.site.write(
        "client.properties",
        format!("\u{feff}# Ours\r\n\r\nssl.key.password = {SECRET}\r\n"),
    );
    add_to_source(
        &fleet,
        "properties_file = \"client.properties\"\nproperties_from_env = [\"sasl.password=PASSWORD\"]",
    );
    fleet.kafka.produce([(0, Some("{\"id\":1}")), (0, Some("broken"))]);

    let mut command = fleet.site.command(&["run", "pipelines.toml", "-v"]);
    let log = std::fs::File::create(fleet.site.path("a.log")).unwrap();
    let process = command.env("PASSWORD", SECRET).stderr(log).spawn().unwrap();
    fleet.until_committed(2).await;
    fleet.stop(process).await;
    let check = fleet.site.command(&["check", "pipelines.toml"]).env("PASSWORD", SECRET).spawn();
    let checked = Ran::of(check.unwrap()).await.expect(0);

    let said = fleet.logs() + &checked.stdout + &checked.stderr;
    assert!(said.contains("sasl.password") && said.contains("1 partitions"), "{said}");
    assert!(!said.contains(SECRET));
    for file in files_under(&fleet.site.path("state")) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(SECRET),
            "{file:?}"
        );
    }
}
