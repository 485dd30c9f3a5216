//! Where secrets must not go.

use bricksink_http::testing::{Reply, ScriptedServer};
use serde_json::json;

use super::{CONFIG, LOAD, entra, run_as, site_with_input, vault};
use crate::support::{Ran, TABLE, files_under};

/// How every token that the local workspace issues begins.
const ISSUED: &str = "oauth-";

#[track_caller]
fn assert_hides(place: &str, text: &str, secrets: &[&str]) {
    let text = text.replace("oauth-m2m", "");
    for secret in secrets {
        assert!(!text.contains(secret), "{place} shows {secret}:\n{text}");
    }
}

#[track_caller]
fn assert_silent(ran: &Ran, secrets: &[&str]) {
    assert_hides("the output", &format!("{}{}", ran.stdout, ran.stderr), secrets);
}

#[tokio::test]
async fn no_secret_is_in_verbose_output_or_the_state_folder() {
    let site = site_with_input().await;
    let (workspace, host) = (&site.workspace, site.workspace.host());
    let (entra_secret, jwt) = (workspace.entra_secret(), workspace.identity_token());
    let secrets = [workspace.token(), workspace.client_secret(), &entra_secret, &jwt, ISSUED];
    site.write(CONFIG, vault(&site, &entra_secret));
    site.write("in.jsonl", "{\"id\": 1}\n{\"id\": \"bad\"}\n");
    let id = ("DATABRICKS_CLIENT_ID", workspace.client_id());
    let ways: [&[_]; 5] = [
        &[("DATABRICKS_TOKEN", workspace.token())],
        &[id, ("DATABRICKS_CLIENT_SECRET", workspace.client_secret())],
        &[id, ("DATABRICKS_CLIENT_SECRET", "@KeyVault(company;client-secret)")],
        &[("DATABRICKS_OIDC_TOKEN", &jwt)],
        &entra(&site, &host, &entra_secret),
    ];
    for way in ways {
        let way = [way, &[("RUST_LOG", "trace")]].concat();
        // The load stops with its batch in the journal, and the next one takes it over.
        site.faults(
            json!([{"on": "upload", "do": "expire_token"}, {"on": "submit", "do": "forbid"}]),
        );
        assert_silent(&run_as(&site, &way, &[LOAD, &["-v"]].concat()).await.expect(1), &secrets);
        let files = files_under(&site.path("state"));
        assert!(!files.is_empty());
        for file in files {
            let content = std::fs::read(&file).unwrap();
            assert_hides(&file.to_string_lossy(), &String::from_utf8_lossy(&content), &secrets);
        }
        assert_silent(
            &run_as(&site, &way, &["check", "-v", "--table", TABLE]).await.expect(0),
            &secrets,
        );
    }
}

#[tokio::test]
async fn a_mistake_in_the_settings_is_named_without_its_secret() {
    let site = site_with_input().await;
    let host = site.workspace.host();
    let with_password = host.replace("//", "//me:s3cret@");
    let mistakes = [
        (format!("host = '{host}'\ntoken = s3cret"), "line 3"),
        (format!("host = '{host}'\ntoken = 's3cret"), "line 3"),
        (format!("host = '{host}'\ntokn = 's3cret'"), "did you mean `token`?"),
        (format!("host = '{host}'\ntoken = ['s3cret', 's3cret']"), "expected one value"),
        (format!("host = '{host}'\ntoken = '@Secret(s3cret)'"), "write @Env(NAME)"),
        (format!("host = '{host}'\ntoken = \"s3cret\\nmore\""), "stray character"),
        (format!("host = '{host}'\ntoken = 's3cret'"), "check the credentials"),
        (format!("host = '{with_password}'\ntoken = 't'"), "must not hold a user name or password"),
    ];
    for (keys, words) in mistakes {
        site.write(CONFIG, format!("[connections.c]\n{keys}\n"));
        assert_silent(&site.run(&["ls", "-v", "--connection", "c"]).await.says(words), &["s3cret"]);
        assert_silent(&site.run(&["check", "--connection", "c"]).await, &["s3cret"]);
    }
}

#[tokio::test]
async fn a_redirect_takes_no_secret_to_another_host() {
    let site = site_with_input().await;
    let (first, other) = (ScriptedServer::start().await, ScriptedServer::start().await);
    let at_first = ("DATABRICKS_HOST", first.url());
    let oauth = [at_first, ("DATABRICKS_CLIENT_ID", "id"), ("DATABRICKS_CLIENT_SECRET", "s3cret")];
    let ways: [(&[_], _); 3] = [
        (
            &[at_first, ("DATABRICKS_TOKEN", "s3cret")],
            "GET /api/2.1/unity-catalog/catalogs?max_results=0",
        ),
        (&[at_first, ("DATABRICKS_OIDC_TOKEN", "s3cret")], "POST /oidc/v1/token"),
        (&oauth, "POST /oidc/v1/token"),
    ];
    for (way, call) in ways {
        first.expect(
            call,
            Reply::status(307).with_header("location", other.url()).with_body("You sent s3cret."),
        );
        let ran =
            run_as(&site, way, &["ls", "-v"]).await.expect(1).says("redirects are not followed");
        assert_silent(&ran, &["s3cret"]);
    }
    assert!(other.received().is_empty());
}
