//! The local workspace itself, seen through its library, its REST APIs and its command.

mod changes;
mod copy;
mod faults;
mod grants;
mod program;
mod queries;
mod rest;
mod tables;
mod zerobus;

use std::time::Duration;

use arrow_array::{ArrayRef, RecordBatch};
use bricksink_local::{Faults, Workspace};
use parquet::arrow::ArrowWriter;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

const VOLUME: &str = "/Volumes/main/default/staging";
const STATEMENTS: &str = "/api/2.0/sql/statements";

struct Local {
    workspace: Workspace,
    http: Client,
    folder: TempDir,
}

impl Local {
    /// A new workspace in which `setup` has run.
    async fn with(setup: &[&str]) -> Self {
        let local = Self::start(TempDir::new().unwrap()).await;
        for statement in setup {
            local.sql(statement).await;
        }
        local
    }

    async fn start(folder: TempDir) -> Self {
        let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { workspace: Workspace::start(folder.path()).await.unwrap(), http, folder }
    }

    async fn restart(self) -> Self {
        self.workspace.shutdown().await;
        Self::start(self.folder).await
    }

    /// The rows as a JSON array.
    async fn sql(&self, statement: &str) -> Value {
        self.workspace.sql(statement).await.unwrap_or_else(|it| panic!("{statement}: {it}")).into()
    }

    /// The values of a query's column `x`.
    async fn column(&self, query: &str) -> Value {
        self.sql(query).await.as_array().unwrap().iter().map(|row| row["x"].clone()).collect()
    }

    /// Checks that each statement fails with the class beside it.
    async fn refuses(&self, cases: &[(&str, &str)]) {
        for (statement, class) in cases {
            let error = self.workspace.sql(statement).await.expect_err(statement);
            let found = error.class().unwrap().split('.').next().unwrap();
            assert_eq!(found, *class, "{statement}: {error}");
        }
    }

    fn stage(&self, name: &str, columns: Vec<(&str, ArrayRef)>) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let path = self.workspace.volume_path(VOLUME).join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = std::fs::File::create(path).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    fn inject(&self, rules: Value) {
        self.workspace.set_faults(Faults::from_json(json!({"rules": rules})).unwrap());
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.workspace.host() + path).bearer_auth(self.workspace.token())
    }

    async fn status(&self, method: Method, path: &str) -> u16 {
        self.request(method, path).send().await.unwrap().status().as_u16()
    }

    async fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path).send().await.unwrap().json().await.unwrap()
    }

    fn upload(&self, name: &str, content: &'static str) -> RequestBuilder {
        self.request(Method::PUT, &format!("/api/2.0/fs/files{VOLUME}/{name}")).body(content)
    }

    fn submission(&self, statement: &str, mut more: Value) -> RequestBuilder {
        more["warehouse_id"] = self.workspace.warehouse_id().into();
        more["statement"] = statement.into();
        self.request(Method::POST, STATEMENTS).json(&more)
    }

    /// Runs a statement as the service principal, and gives the final reply.
    async fn execute(&self, statement: &str, more: Value) -> Value {
        let reply = self.submission(statement, more).send().await.unwrap();
        assert_eq!(reply.status(), 200);
        reply.json().await.unwrap()
    }

    /// Submits without waiting, and gives the statement's path.
    async fn submit(&self, statement: &str) -> String {
        let reply = self.execute(statement, json!({"wait_timeout": "0s"})).await;
        assert_eq!(reply["status"]["state"], "PENDING");
        format!("{STATEMENTS}/{}", reply["statement_id"].as_str().unwrap())
    }

    /// Polls a statement to its end, and gives its status.
    async fn outcome(&self, path: &str) -> Value {
        loop {
            let status = self.get(path).await["status"].take();
            if status["state"] != "PENDING" && status["state"] != "RUNNING" {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

fn longs(values: &[i64]) -> ArrayRef {
    std::sync::Arc::new(arrow_array::Int64Array::from(values.to_vec()))
}

fn texts(values: &[Option<&str>]) -> ArrayRef {
    std::sync::Arc::new(arrow_array::StringArray::from(values.to_vec()))
}

#[track_caller]
fn assert_failed_with(status: &Value, text: &str) {
    assert_eq!(status["state"], "FAILED", "{status}");
    assert!(status["error"]["message"].as_str().unwrap().contains(text), "{status}");
}
