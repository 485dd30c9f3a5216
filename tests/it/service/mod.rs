//! `bricksink run`.

mod config;
mod fields;
mod monitoring;
mod running;

use std::fs::File;

use serde_json::Value;
use tokio::process::Child;

use crate::support::{Site, signal, until};

/// Watched files into `main.default.t`. Keys for the pipeline can follow.
const FILES_TO_TABLE: &str = r#"
[defaults]
flush_interval = "20ms"
retry_interval = "50ms"
[sources.in]
type = "files"
inputs = ["in/*"]
[sinks.out]
type = "table"
table = "main.default.t"
[pipelines.main]
source = "in"
sink = "out"
"#;

/// A running service, with monitoring on a free port.
struct Service<'a> {
    site: &'a Site,
    child: Child,
    monitor: String,
}

impl<'a> Service<'a> {
    async fn start(site: &'a Site, config: &str, arguments: &[&str]) -> Self {
        site.write("pipelines.toml", config);
        let mut command =
            site.command(&[&["run", "pipelines.toml", "--monitor", "0"], arguments].concat());
        let child = command.stderr(File::create(site.path("log")).unwrap()).spawn().unwrap();
        let mut service = Self { site, child, monitor: String::new() };
        service.monitor = service.address_after("status page is at").await;
        service
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.site.path("log")).unwrap()
    }

    /// The last `http://HOST:PORT` on a line of the log that has these words.
    async fn address_after(&mut self, words: &str) -> String {
        let find = |log: &str| {
            let line = log
                .split_inclusive('\n')
                .rfind(|line| line.ends_with('\n') && line.contains(words))?;
            let port =
                line.split_once("127.0.0.1:")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
            Some(format!("http://127.0.0.1:{port}"))
        };
        until(async || {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.log());
            find(&self.log()).is_some()
        })
        .await;
        find(&self.log()).unwrap()
    }

    /// Where the HTTP source listens.
    async fn source(&mut self) -> String {
        self.address_after("listening").await
    }

    async fn get(&self, path: &str) -> (u16, String) {
        answer(client().get(format!("{}{path}", self.monitor))).await
    }

    async fn pipeline(&self, name: &str) -> Value {
        let all: Vec<Value> = serde_json::from_str(&self.get("/api/pipelines").await.1).unwrap();
        all.into_iter().find(|pipeline| pipeline["name"] == name).unwrap()
    }

    /// Waits until a field of a pipeline's report has this value.
    async fn reaches(&self, name: &str, field: &str, value: impl Into<Value>) {
        let value = value.into();
        until(async || self.pipeline(name).await[field] == value).await;
    }

    /// Stops it as a service manager does, checks its exit status, and gives its log.
    async fn stop(mut self, code: i32) -> String {
        signal(&self.child, "TERM").await;
        assert_eq!(self.child.wait().await.unwrap().code(), Some(code), "{}", self.log());
        self.log()
    }
}

/// The same with an HTTP source.
fn http_to_table() -> String {
    FILES_TO_TABLE.replace(
        "type = \"files\"\ninputs = [\"in/*\"]",
        "type = \"http\"\nlisten = \"127.0.0.1:0\"",
    )
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn answer(request: reqwest::RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn post(address: &str, body: impl Into<reqwest::Body>) {
    let (status, text) = answer(client().post(address).body(body)).await;
    assert!((200..300).contains(&status), "{status}: {text}");
}
