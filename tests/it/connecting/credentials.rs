//! Each way of signing in, and each place of a secret, loads a record.

use serde_json::json;

use super::{CONFIG, LOAD, entra, run_as, site_with_input, vault};
use crate::support::Site;

async fn assert_loads(site: &Site, variables: &[(&str, &str)], more: &[&str]) {
    let before = site.ids().await.len();
    run_as(site, variables, &[LOAD, more].concat()).await.expect(0);
    assert_eq!(site.ids().await.len(), before + 1);
}

async fn assert_refused(site: &Site, variables: &[(&str, &str)], code: i32, words: &str) {
    let before = site.ids().await;
    run_as(site, variables, LOAD).await.expect(code).says(words);
    assert_eq!(site.ids().await, before);
}

#[tokio::test]
async fn a_token_and_an_oauth_secret() {
    let site = site_with_input().await;
    let id = ("DATABRICKS_CLIENT_ID", site.workspace.client_id());
    let secret = ("DATABRICKS_CLIENT_SECRET", site.workspace.client_secret());
    let token = ("DATABRICKS_TOKEN", site.workspace.token());
    assert_loads(&site, &[token], &[]).await;
    assert_loads(&site, &[id, secret], &[]).await;
    assert_refused(&site, &[], 2, "no credentials are set").await;
    assert_refused(&site, &[id, secret, token], 2, "there is both a token").await;
    assert_loads(&site, &[id, secret, token, ("DATABRICKS_AUTH_TYPE", "pat")], &[]).await;
}

#[tokio::test]
async fn an_entra_principal_with_or_without_its_tenant() {
    let site = site_with_input().await;
    let (host, secret) = (site.workspace.host(), site.workspace.entra_secret());
    let principal = entra(&site, &host, &secret);
    assert_loads(&site, &principal, &[]).await;

    site.faults(json!([{"on": "upload", "do": "expire_token"}]));
    assert_loads(&site, &[&principal[..], &[("ARM_TENANT_ID", "")]].concat(), &[]).await;
    assert_eq!(site.workspace.injected_faults(), ["upload expire_token"]);

    let with_oauth_secret = entra(&site, &host, site.workspace.client_secret());
    assert_refused(&site, &with_oauth_secret, 1, "cannot get a token for the Entra principal")
        .await;
}

#[tokio::test]
async fn a_federated_token_from_a_variable_or_a_file() {
    let site = site_with_input().await;
    let token = site.workspace.identity_token();
    site.write("jwt", format!("{token}\n"));
    let from_file = [
        ("DATABRICKS_OIDC_TOKEN_FILEPATH", "jwt"),
        ("DATABRICKS_CLIENT_ID", site.workspace.client_id()),
    ];
    assert_loads(&site, &[("DATABRICKS_OIDC_TOKEN", &token)], &[]).await;
    assert_loads(&site, &[("DATABRICKS_OIDC_TOKEN_ENV", "CI_JWT"), ("CI_JWT", &token)], &[]).await;
    assert_loads(&site, &from_file, &[]).await;
    assert_loads(&site, &from_file, &["--via", "zerobus"]).await;
    assert_refused(&site, &[("DATABRICKS_OIDC_TOKEN", "a.b.c")], 1, "the federated identity").await;
}

#[tokio::test]
async fn the_login_of_the_databricks_program() {
    let site = site_with_input().await;
    let host = site.workspace.host();
    site.write(".databrickscfg", format!("[me]\nhost = {host}\nauth_type = databricks-cli\n"));
    // With the shell as the program, `databricks auth token` runs the script `auth`.
    let program = [("DATABRICKS_CLI_PATH", "/bin/sh")];
    let reply = json!({"access_token": site.workspace.token(), "token_type": "Bearer", "expiry": "2999-01-01T00:00:00.5+02:00"});
    site.write("auth", format!("echo \"$@\" > asked; echo '{reply}'"));
    let asked = || std::fs::read_to_string(site.path("asked")).unwrap();

    assert_loads(&site, &program, &["--profile", "me"]).await;
    assert_eq!(asked(), "token --profile=me\n");
    let by_host = [program[0], ("DATABRICKS_AUTH_TYPE", "databricks-cli")];
    assert_loads(&site, &by_host, &[]).await;
    assert_eq!(asked(), format!("token --host={host}\n"));

    site.write("auth", "echo 'Error: the refresh token has expired' >&2; exit 1");
    assert_refused(&site, &by_host, 1, &format!("run `databricks auth login --host={host}`")).await;
}

#[tokio::test]
async fn a_secret_in_a_variable_a_file_or_a_key_vault() {
    let site = site_with_input().await;
    let (host, token) = (site.workspace.host(), site.workspace.token());
    site.write(".config/bricksink/token.txt", format!("\u{feff}{token}\r\n"));
    site.write("entra.txt", site.workspace.entra_secret());
    let credentials = [
        "token = '@Env(MY_TOKEN)'",
        "token = '@File(token.txt)'",
        "token = '@KeyVault(company;token)'",
        "client_id = 'bricksink-local'\nclient_secret = '@keyvault( company ; client-secret )'",
    ];
    let vault = vault(&site, "@File(~/entra.txt)");
    for keys in credentials {
        site.write(CONFIG, format!("{vault}[connections.c]\nhost = '{host}'\n{keys}\n"));
        assert_loads(&site, &[("MY_TOKEN", token)], &["--connection", "c"]).await;
    }
    assert_loads(&site, &[("DATABRICKS_TOKEN", "@KeyVault(company;token)")], &[]).await;

    let mistakes = [
        ("@Env(UNSET)", 2, "the variable UNSET holds no secret"),
        ("@File(nowhere)", 2, "cannot read the file nowhere"),
        ("@KeyVault(compny;token)", 2, "no vault `compny` is configured; there are: company"),
        ("@KeyVault(company;tokn)", 1, "cannot read tokn in the vault"),
        ("@KeyVault(company;)", 2, "write @Env(NAME), @File(PATH) or @KeyVault(VAULT;NAME)"),
    ];
    for (reference, code, words) in mistakes {
        assert_refused(&site, &[("DATABRICKS_TOKEN", reference)], code, words).await;
    }
    let id_as_reference = [("DATABRICKS_CLIENT_ID", "@Env(ID)"), ("DATABRICKS_CLIENT_SECRET", "s")];
    assert_refused(
        &site,
        &id_as_reference,
        2,
        "only a token or a client's secret can be a reference",
    )
    .await;
}
