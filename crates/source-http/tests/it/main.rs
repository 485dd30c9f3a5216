//! Tests of the HTTP source, over loopback and on a disk in memory.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod access;
mod bodies;
mod durability;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bricksink_disk::MemoryDisk;
use bricksink_record::originals;
use bricksink_source::{ChunkLimits, Intake, Marks, Next, Reading, Source, WhenFull};
use bricksink_source_http::{Listener, Result, Settings};
use bricksink_spool::{Limits, Spool};
use reqwest::{Body, Client, RequestBuilder, Response};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

struct Server {
    address: SocketAddr,
    intake: Intake,
    client: Client,
    stop: oneshot::Sender<()>,
    running: JoinHandle<Result<()>>,
}

fn settings() -> Settings {
    Settings::new("127.0.0.1:0".parse().unwrap())
}

impl Server {
    async fn new(settings: Settings) -> Self {
        Self::on(&MemoryDisk::new(0), 1 << 30, settings).await
    }

    async fn on(disk: &MemoryDisk, cap: u64, settings: Settings) -> Self {
        let spool =
            Spool::open(Arc::new(disk.clone()), "/spool", Limits::default().with_max_bytes(cap));
        let intake = Intake::new(spool.unwrap(), WhenFull::Block);
        let (listener, (stop, stopped)) =
            (Listener::bind(settings).await.unwrap(), oneshot::channel());
        let address = listener.address();
        let running = tokio::spawn(
            listener.run(intake.clone(), Reading::default(), async { drop(stopped.await) }),
        );
        Self {
            address,
            intake,
            client: Client::builder().no_proxy().build().unwrap(),
            stop,
            running,
        }
    }

    fn post(&self, body: impl Into<Body>) -> RequestBuilder {
        self.client.post(format!("http://{}/any/path", self.address)).body(body)
    }

    /// Sends bytes as they are, and gives all that comes back.
    async fn raw(&self, request: &str) -> String {
        let (mut stream, mut answer) =
            (TcpStream::connect(self.address).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }

    /// Delivers what is in the spool.
    fn drain(&self) -> Vec<String> {
        let (mut source, mut marks, mut found) = (self.intake.source(), Marks::new(), Vec::new());
        loop {
            match source.next(ChunkLimits::default(), Duration::ZERO).unwrap() {
                Next::Chunk(chunk) => {
                    let records = originals(&chunk.span.input.layout, &chunk.records);
                    found.extend(
                        records.map(|record| String::from_utf8_lossy(&record.bytes).into_owned()),
                    );
                    chunk.marks.iter().for_each(|mark| mark.apply(&mut marks));
                }
                Next::Idle => break,
                _ => {}
            }
        }
        source.resume(&marks).unwrap();
        found
    }
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response: Response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}
