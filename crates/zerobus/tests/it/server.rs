use std::time::Duration;

use bricksink_http::testing::{Authority, Reply, ScriptedServer};
use bricksink_http::{RetryPolicy, Setting, Settings};
use bricksink_zerobus::{Batch, Format, Options, RecordBuffer, Stream, Zerobus};
use bytes::{Buf, Bytes, BytesMut};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::wire;

pub(crate) const TOKEN_CALL: &str = "POST /oidc/v1/token";
const PATIENCE: Duration = Duration::from_secs(30);

type Accepted = (http::Request<RecvStream>, SendResponse<Bytes>);

pub(crate) struct Server {
    pub(crate) workspace: ScriptedServer,
    pub(crate) settings: Settings,
    calls: mpsc::UnboundedReceiver<Accepted>,
}

pub(crate) struct Call {
    pub(crate) head: http::request::Parts,
    requests: RecvStream,
    replies: SendStream<Bytes>,
    unread: BytesMut,
}

impl Server {
    pub(crate) async fn start() -> Self {
        Self::start_with(None).await
    }

    pub(crate) async fn start_with(authority: Option<&Authority>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if authority.is_some() { "https" } else { "http" };
        let workspace = ScriptedServer::start().await;
        workspace.expect(TOKEN_CALL, Reply::token("first", 3600));
        let settings = workspace
            .settings()
            .with(Setting::ClientId, "id")
            .with(Setting::ClientSecret, "secret")
            .with(
                Setting::ZerobusEndpoint,
                format!("{scheme}://{}", listener.local_addr().unwrap()),
            );
        let (accepted, calls) = mpsc::unbounded_channel();
        let tls = authority.map(|authority| authority.acceptor("h2"));
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                match &tls {
                    None => drop(tokio::spawn(serve(socket, accepted.clone()))),
                    Some(tls) => {
                        let socket = tls.accept(socket).await;
                        drop(socket.map(|socket| tokio::spawn(serve(socket, accepted.clone()))));
                    }
                }
            }
        });
        Self { workspace, settings, calls }
    }

    pub(crate) fn client(&self, options: Options) -> Zerobus {
        let hasty = RetryPolicy::default().with_first_delay(Duration::from_millis(1));
        let client = Zerobus::new(&self.settings, &"c.s.t".parse().unwrap()).unwrap();
        client.with_options(options.with_retry_policy(hasty))
    }

    /// The next call, once it has sent `opening`.
    pub(crate) async fn accept(&mut self, opening: Vec<u8>) -> Call {
        let next = tokio::time::timeout(PATIENCE, self.calls.recv()).await;
        let (request, mut respond) = next.unwrap().unwrap();
        let response = http::Response::builder().header("content-type", "application/grpc");
        let replies = respond.send_response(response.body(()).unwrap(), false).unwrap();
        let (head, requests) = request.into_parts();
        let mut call = Call { head, requests, replies, unread: BytesMut::new() };
        call.expect(opening).await;
        call
    }

    /// Lets the next call open an ephemeral JSON stream.
    pub(crate) async fn accept_json(&mut self) -> Call {
        let mut call = self.accept(wire::bytes(1, wire::create_json())).await;
        call.reply(wire::created());
        call
    }

    pub(crate) async fn open_json(&mut self, options: Options) -> (Stream, Call) {
        let client = self.client(options);
        let (stream, call) = tokio::join!(client.open(Format::Json), self.accept_json());
        (stream.unwrap(), call)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.calls.is_empty(), "an unexpected call");
    }
}

async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    calls: mpsc::UnboundedSender<Accepted>,
) {
    let Ok(mut connection) = h2::server::handshake(socket).await else { return };
    while let Some(Ok(call)) = connection.accept().await {
        drop(calls.send(call));
    }
}

impl Call {
    /// The client's next message, or `None` once it has half-closed.
    pub(crate) async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let length = self.unread.get(1..5).map(|mut length| length.get_u32() as usize);
            if let Some(length) = length.filter(|length| self.unread.len() >= 5 + length) {
                return Some(self.unread.split_to(5 + length)[5..].to_vec());
            }
            let data =
                tokio::time::timeout(PATIENCE, self.requests.data()).await.unwrap()?.unwrap();
            self.requests.flow_control().release_capacity(data.len()).unwrap();
            self.unread.extend(data);
        }
    }

    pub(crate) async fn expect(&mut self, message: Vec<u8>) {
        assert_eq!(self.next().await.map(Bytes::from), Some(message.into()));
    }

    pub(crate) fn reply(&mut self, message: Vec<u8>) {
        let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        self.replies.send_data(frame.into(), false).unwrap();
    }

    pub(crate) fn end(mut self, code: tonic::Code) {
        let mut trailers = http::HeaderMap::new();
        trailers.insert("grpc-status", (code as i32).into());
        trailers.insert("grpc-message", "scripted, to Bearer first".parse().unwrap());
        self.replies.send_trailers(trailers).unwrap();
    }
}

pub(crate) fn batch_of(records: &[&str]) -> Batch {
    let mut buffer = RecordBuffer::default();
    records.iter().for_each(|record| buffer.push(record.as_bytes()).unwrap());
    buffer.into_batches().remove(0)
}
