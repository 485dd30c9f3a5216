use std::time::Duration;

use bricksink_http::testing::{Authority, Proxy, Reply, ScriptedServer};
use bricksink_http::{Client, Disposition, ErrorKind, Request, Setting, Settings};
use tempfile::NamedTempFile;

use crate::chain;

async fn company_server() -> (ScriptedServer, Settings, NamedTempFile) {
    let authority = Authority::generate();
    let server = ScriptedServer::start_tls(&authority).await;
    let ca_file = NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, authority.pem()).unwrap();
    let settings = server.settings().with(Setting::CaFile, ca_file.path().to_str().unwrap());
    (server, settings, ca_file)
}

async fn get(server: &ScriptedServer, settings: &Settings) {
    server.expect("GET /a", Reply::status(200));
    Client::new(settings).unwrap().send(&Request::get("/a")).await.unwrap();
}

#[tokio::test]
async fn a_company_ca_is_trusted_only_when_named() {
    let (server, settings, ca_file) = company_server().await;
    let error = server.client().send(&Request::post("/a")).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.disposition()),
        (ErrorKind::Certificate, Disposition::Permanent)
    );
    assert!(error.to_string().contains("BRICKSINK_CA_FILE"), "{error}");
    get(&server, &settings).await;

    std::fs::write(&ca_file, "not a certificate").unwrap();
    assert!(Client::new(&settings).unwrap_err().to_string().contains("no PEM certificate"));
}

#[tokio::test]
async fn a_proxy_gets_its_password_and_never_the_token() {
    let (server, settings, _ca_file) = company_server().await;
    let proxy = Proxy::start().await;
    let address = format!("http://me:pw@{}", proxy.address());
    let settings = settings.with(Setting::Proxy, &address);
    get(&server, &settings).await;
    let [connect] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert!(connect.contains("Basic bWU6cHc=") && !connect.contains(ScriptedServer::TOKEN));

    get(&server, &settings.with(Setting::NoProxy, "example.com, 127.0.0.1")).await;
    let plain = ScriptedServer::start().await;
    get(&plain, &plain.settings().with(Setting::Proxy, &address)).await;
    assert_eq!(proxy.requests().len(), 1);
}

#[tokio::test]
async fn a_post_that_found_no_server_is_not_in_doubt() {
    // Bound but not listening, so that the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = ScriptedServer::start().await;
    let host = format!("http://{}", socket.local_addr().unwrap());
    let client = Client::new(&server.settings().with(Setting::Host, &host)).unwrap();
    let client = client.with_retry_policy(server.client().retry_policy());
    let error = client.send(&Request::post("/a")).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.disposition()),
        (ErrorKind::Unreachable, Disposition::Transient)
    );
    assert!(chain(&error).contains(&host) && chain(&error).contains("refused"), "{error:?}");
}

#[tokio::test]
async fn a_stalled_transfer_times_out_and_a_slow_one_does_not() {
    let server = ScriptedServer::start().await;
    let client = server.client().with_stall_timeout(Duration::from_millis(700));
    let (reply, forever) = (Reply::status(200).with_body(vec![b'x'; 30]), Duration::from_secs(600));
    server.expect("POST /headers", reply.clone().with_delay(forever));
    server.expect("POST /body", reply.clone().with_pace(forever));
    server.expect("POST /slow", reply.with_pace(Duration::from_millis(35)));
    let post = async |path| client.send(&Request::post(path)).await;
    let (headers, body, slow) = tokio::join!(post("/headers"), post("/body"), post("/slow"));
    for stalled in [headers, body] {
        assert!(stalled.unwrap_err().to_string().contains("made no progress"));
    }
    assert_eq!(slow.unwrap().body().len(), 30);
}

#[tokio::test]
async fn a_call_names_the_product_and_the_workspace() {
    let server = ScriptedServer::start().await;
    get(&server, &server.settings().with(Setting::WorkspaceId, "42")).await;
    let headers = &server.received()[0].headers;
    assert_eq!(headers["x-databricks-workspace-id"], "42");
    assert!(headers["user-agent"].starts_with("bricksink/"));
}
