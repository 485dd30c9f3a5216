use std::error::Error as _;

use bricksink_http::testing::{Authority, Proxy, Reply};
use bricksink_http::{Setting, Settings};
use bricksink_zerobus::{ErrorKind, Format, Options, Zerobus};
use serde_json::{Value, json};
use tonic::Code;

use crate::server::{Server, TOKEN_CALL, batch_of};
use crate::wire::{self, bytes, number};

#[test]
fn a_missing_setting_is_named() {
    let all = [
        (Setting::Host, "http://localhost"),
        (Setting::ZerobusEndpoint, "http://localhost"),
        (Setting::ClientId, "id"),
        (Setting::ClientSecret, "secret"),
    ];
    for (missing, _) in all {
        let others = all.iter().filter(|(setting, _)| *setting != missing);
        let token = Settings::new().with(Setting::Token, "of no use");
        let settings =
            others.fold(token, |settings, (setting, value)| settings.with(*setting, value));
        let error = Zerobus::new(&settings, &"c.s.t".parse().unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Settings);
        let cause = error.source().unwrap().to_string();
        assert!(cause.starts_with(&format!("{} is not set", missing.key())), "{cause}");
    }
}

#[tokio::test]
async fn a_protobuf_stream_opens_with_its_descriptor_and_a_token_for_its_table() {
    let mut server = Server::start().await;
    let client = server.client(Options::default());
    let (stream, mut call) =
        tokio::join!(client.open(Format::Protobuf { descriptor: "d".into() }), async {
            let creation = [bytes(1, "c.s.t"), bytes(3, "d"), number(4, 1)].concat();
            let mut call = server.accept(bytes(1, creation)).await;
            call.reply(wire::created());
            call
        });
    let mut stream = stream.unwrap();
    stream.send(batch_of(&["r"])).await.unwrap();
    call.expect(bytes(3, [number(1, 0), bytes(2, bytes(1, "r"))].concat())).await;

    assert_eq!(call.head.uri.path(), "/databricks.zerobus.Zerobus/EphemeralStream");
    assert_eq!(call.head.headers["authorization"], "Bearer first");
    assert_eq!(call.head.headers["x-databricks-zerobus-table-name"], "c.s.t");
    let form = server.workspace.received()[0].form();
    assert_eq!(form["resource"], "api://databricks/workspaces/127/zerobusDirectWriteApi");
    let kind = "unity_catalog_privileges";
    let expected = json!([
        {"type": kind, "object_type": "CATALOG", "object_full_path": "c", "privileges": ["USE CATALOG"]},
        {"type": kind, "object_type": "SCHEMA", "object_full_path": "c.s", "privileges": ["USE SCHEMA"]},
        {"type": kind, "object_type": "TABLE", "object_full_path": "c.s.t",
            "privileges": ["SELECT", "MODIFY"], "operations": ["zerobuswrite"]},
    ]);
    assert_eq!(serde_json::from_str::<Value>(&form["authorization_details"]).unwrap(), expected);
}

#[tokio::test]
async fn each_status_has_its_kind_and_its_number_of_attempts() {
    let cases = [
        (Code::InvalidArgument, ErrorKind::Refused, 1),
        (Code::NotFound, ErrorKind::NotFound, 1),
        (Code::FailedPrecondition, ErrorKind::Unsupported, 1),
        (Code::Unauthenticated, ErrorKind::Permission, 2),
        (Code::Internal, ErrorKind::Unavailable, 3),
    ];
    for (code, kind, attempts) in cases {
        let mut server = Server::start().await;
        if kind == ErrorKind::Permission {
            server.workspace.expect(TOKEN_CALL, Reply::token("first", 3600));
        }
        let client = server.client(Options::default());
        let (opened, ()) = tokio::join!(client.open(Format::Json), async {
            for _ in 0..attempts {
                server.accept(bytes(1, wire::create_json())).await.end(code);
            }
        });
        let error = opened.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains("c.s.t: scripted, to Bearer [secret]"), "{error}");
    }
}

#[tokio::test]
async fn tls_goes_through_a_proxy_and_trusts_a_company_ca_only_when_named() {
    let (authority, proxy) = (Authority::generate(), Proxy::start().await);
    let mut server = Server::start_with(Some(&authority)).await;
    let error = server.client(Options::default()).open(Format::Json).await.unwrap_err();
    assert!(error.source().unwrap().to_string().contains("BRICKSINK_CA_FILE"), "{error:?}");

    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, authority.pem()).unwrap();
    server.settings = (server.settings.clone())
        .with(Setting::CaFile, ca_file.path().to_str().unwrap())
        .with(Setting::Proxy, format!("http://me:pw@{}", proxy.address()));
    server.workspace.expect(TOKEN_CALL, Reply::token("first", 3600));
    let (stream, _call) = server.open_json(Options::default()).await;
    assert_eq!(stream.id(), Some("s1"));
    assert!(proxy.requests()[0].contains("Basic bWU6cHc="));
    let shown = format!("{:?}", server.client(Options::default()));
    assert!(!shown.contains("me:pw") && !shown.contains("bWU6cHc"), "{shown}");
}
