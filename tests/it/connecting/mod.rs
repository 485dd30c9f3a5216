//! Connections, credentials, clusters, `check`, and the commands that look and read.

mod browse;
mod check;
mod clusters;
mod connections;
mod credentials;
mod edit;
mod export;
mod secrets;

use crate::support::{Ran, Site, TABLE, id_lines};

const CONFIG: &str = ".config/bricksink/config.toml";
const PRINCIPAL: &str = "`bricksink-local`";
/// Loads the file of [`site_with_input`], however often it has been loaded before.
const LOAD: &[&str] = &["load", "in.jsonl", "--table", TABLE, "--force"];

const EVERY_TYPE: &str = "id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, \
    single FLOAT, real DOUBLE, price DECIMAL(10,2), wide DECIMAL(38,10), text STRING, code VARCHAR(3), \
    fixed CHAR(2), blob BINARY, day DATE, instant TIMESTAMP, wall TIMESTAMP_NTZ, any VARIANT, \
    tags ARRAY<STRING>, counts MAP<INT, DECIMAL(4,1)>, times MAP<DATE, TIMESTAMP>, \
    nested STRUCT<day: DATE, blob: BINARY, items: ARRAY<STRUCT<n: DOUBLE, v: VARIANT>>>";

/// For `--binary base64`.
const EVERY_VALUE: &str = r#"
{"id": 1, "flag": true, "tiny": -128, "small": 32767, "big": -9223372036854775808, "single": 0.1, "real": 5e-324, "price": "-0.01", "wide": "9999999999999999999999999999.9999999999", "text": "a\"'\\\n\u0000é😀 ${x} $y", "code": "abc", "fixed": "x", "blob": "/wA=", "day": "0001-01-01", "instant": "1500-01-05T10:00:00.000001Z", "wall": "9999-12-31 23:59:59.999999", "any": {"a": [1, 1.5, 12345678901234567890, "x", null], "b": {}}, "tags": ["", null, "null"], "counts": {"-1": -0.5, "2": null}, "times": {"2024-01-05": "1969-12-31T23:59:59.5Z"}, "nested": {"day": "1582-10-10", "blob": "AA==", "items": [{"n": "NaN", "v": "7"}, {}, null]}}
{"id": 2, "flag": false, "single": "-Infinity", "real": -0.0, "price": 0, "text": "", "blob": "", "any": "{\"text\": true}", "tags": [], "counts": {}, "nested": {"items": []}}
{"id": 3}
"#;

/// A site with [`TABLE`] and a file `in.jsonl` of one record for it.
async fn site_with_input() -> Site {
    let site = Site::with_table("id INT").await;
    site.write("in.jsonl", id_lines([1]));
    site
}

async fn site_with_every_type() -> Site {
    let site = Site::with_table(EVERY_TYPE).await;
    site.write("in.jsonl", EVERY_VALUE);
    site.load(&["in.jsonl", "--binary", "base64"]).await.expect(0).counts([3, 0, 0]);
    site
}

/// Runs with these variables on top of the workspace's own. An empty value unsets one.
async fn run_with(site: &Site, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    Ran::of(site.command(arguments).envs(variables.iter().copied()).spawn().unwrap()).await
}

/// Like [`run_with`], without the workspace's own credentials.
async fn run_as(site: &Site, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    let none = [("DATABRICKS_CLIENT_ID", ""), ("DATABRICKS_CLIENT_SECRET", "")];
    run_with(site, &[&none, variables].concat(), arguments).await
}

/// The flags that choose the warehouse, and those that choose the cluster.
fn each_compute(site: &Site) -> [[&str; 2]; 2] {
    [["--warehouse", site.workspace.warehouse_id()], ["--cluster", site.workspace.cluster_id()]]
}

/// The variables of an Entra principal, with the workspace standing in for Entra.
fn entra<'a>(site: &'a Site, host: &'a str, secret: &'a str) -> [(&'a str, &'a str); 4] {
    [
        ("AZURE_AUTHORITY_HOST", host),
        ("ARM_TENANT_ID", site.workspace.entra_tenant()),
        ("ARM_CLIENT_ID", site.workspace.client_id()),
        ("ARM_CLIENT_SECRET", secret),
    ]
}

/// The config of a vault `company`, with the workspace standing in for it and for Entra.
fn vault(site: &Site, secret: &str) -> String {
    let (host, tenant) = (site.workspace.host(), site.workspace.entra_tenant());
    format!(
        "[vaults.company]\nurl = '{host}'\nazure_login_endpoint = '{host}'\nazure_tenant_id = '{tenant}'\n\
         azure_client_id = '{}'\nazure_client_secret = '{secret}'\n",
        site.workspace.client_id()
    )
}
