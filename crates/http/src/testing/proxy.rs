use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// A CONNECT proxy that tunnels to ports of `127.0.0.1` and nowhere else.
pub struct Proxy {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
    _task: JoinSet<()>,
}

impl Proxy {
    /// Starts listening, until the proxy is dropped.
    pub async fn start() -> Self {
        let (listener, port) = super::listen().await;
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut tunnels = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                tunnels.spawn(tunnel(socket, Arc::clone(&log)));
            }
        });
        Self { port, requests, _task: task }
    }

    /// The proxy's `host:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The request line and headers of every connection so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().expect("no panic under the lock").clone()
    }
}

async fn tunnel(socket: TcpStream, log: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut client = BufReader::new(socket);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let target = head.strip_prefix("CONNECT 127.0.0.1:").and_then(|rest| rest.split(' ').next());
    let port: Option<u16> = target.and_then(|port| port.parse().ok());
    log.lock().expect("no panic under the lock").push(head);
    let Some(port) = port else { return client.write_all(b"HTTP/1.1 403 No\r\n\r\n").await };
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
