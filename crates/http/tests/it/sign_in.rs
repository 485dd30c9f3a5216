//! Entra, token federation, and secrets that are kept elsewhere.

use bricksink_http::testing::{Reply, ScriptedServer};
use bricksink_http::{Client, Error, ErrorKind, Request, Setting, Settings};
use serde_json::json;

fn at(server: &ScriptedServer) -> Settings {
    Settings::new().with(Setting::Host, server.url())
}

fn with_principal(settings: Settings, entra: &ScriptedServer) -> Settings {
    let settings = settings.with(Setting::AzureLoginEndpoint, entra.url());
    settings.with(Setting::AzureClientId, "app").with(Setting::AzureClientSecret, "hush hush")
}

async fn call(settings: &Settings) -> Result<(), Error> {
    Client::new(settings)?.send(&Request::get("/x")).await.map(drop)
}

fn bearers(server: &ScriptedServer) -> Vec<String> {
    let calls = server.received().into_iter().filter(|it| it.call == "GET /x");
    calls.map(|it| it.headers["authorization"].replace("Bearer ", "")).collect()
}

#[tokio::test]
async fn an_entra_principal_learns_its_tenant_and_sends_both_tokens() {
    let (server, entra) = (ScriptedServer::start().await, ScriptedServer::start().await);
    let login = format!("{}/t1/oauth2/authorize?x=y", entra.url());
    server.expect("GET /aad/auth", Reply::status(302).with_header("location", login));
    server.expect("GET /x", Reply::status(200));
    let token = Reply::json(json!({"access_token": "t", "expires_in": "3599"}));
    entra.expect("POST /t1/oauth2/token", token.clone()).expect("POST /t1/oauth2/token", token);

    let settings = at(&server)
        .with(Setting::AzureResourceId, "/subscriptions/s")
        .with(Setting::WorkspaceId, "1");
    call(&with_principal(settings, &entra)).await.unwrap();

    let headers = &server.received()[1].headers;
    assert_eq!(headers["x-databricks-azure-sp-management-token"], "t");
    assert_eq!(headers["x-databricks-azure-workspace-resource-id"], "/subscriptions/s");
    let mut resources =
        Vec::from_iter(entra.received().iter().map(|it| it.form()["resource"].clone()));
    resources.sort();
    assert_eq!(
        resources,
        ["2ff814a6-3304-4ab8-85cb-cd0e6f879c1d", "https://management.core.windows.net/"]
    );
    let request = &entra.received()[0];
    assert_eq!(request.form()["client_secret"], "hush hush");
    assert!(
        !request
            .headers
            .keys()
            .any(|name| name == "authorization" || name.starts_with("x-databricks"))
    );
}

#[tokio::test]
async fn a_federated_token_is_read_anew_for_each_exchange() {
    let (server, folder) = (ScriptedServer::start().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("jwt");
    server.expect("POST /oidc/v1/token", Reply::token("a", 3600));
    server.expect("POST /oidc/v1/token", Reply::token("b", 3600));
    let settings = at(&server)
        .with(Setting::OidcTokenFile, file.to_str().unwrap())
        .with(Setting::ClientId, "sp");
    let client = Client::new(&settings).unwrap();
    for jwt in ["one\n", "two\r\n"] {
        std::fs::write(&file, jwt).unwrap();
        client.discard_token(&client.token().await.unwrap());
    }
    let forms = Vec::from_iter(server.received().iter().map(|it| it.form()));
    assert_eq!(
        [&forms[0]["subject_token"], &forms[1]["subject_token"], &forms[1]["client_id"]],
        ["one", "two", "sp"]
    );
    assert_eq!(forms[0]["grant_type"], "urn:ietf:params:oauth:grant-type:token-exchange");
    assert!(!server.received()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn a_token_in_a_key_vault_is_read_again_once_it_is_refused() {
    let (server, azure) = (ScriptedServer::start().await, ScriptedServer::start().await);
    azure.expect("POST /t1/oauth2/v2.0/token", Reply::token("for-the-vault", 3600));
    for secret in ["old", "new"] {
        azure.expect(
            "GET /secrets/pat?api-version=2025-07-01",
            Reply::json(json!({"value": secret})),
        );
    }
    server.expect("GET /x", Reply::status(401)).expect("GET /x", Reply::status(200));
    let vault = with_principal(at(&azure), &azure).with(Setting::AzureTenantId, "t1");
    call(&at(&server).with(Setting::Token, "@KeyVault(corp; pat)").with_vault("corp", vault))
        .await
        .unwrap();
    assert_eq!(bearers(&server), ["old", "new"]);
    assert_eq!(azure.received()[0].form()["scope"], "https://vault.azure.net/.default");
}

#[tokio::test]
async fn a_secret_is_neither_echoed_nor_sent_on_after_a_redirect() {
    let (server, elsewhere) = (ScriptedServer::start().await, ScriptedServer::start().await);
    let replies = [
        Reply::status(400).with_body("bad form: subject_token=hush+hush, or hush hush"),
        Reply::status(307).with_header("location", format!("{}/oidc/v1/token", elsewhere.url())),
    ];
    for reply in replies {
        server.expect("POST /oidc/v1/token", reply);
        let settings = at(&server).with(Setting::OidcToken, "hush hush");
        let shown = format!(
            "{:?} {:?}",
            call(&settings).await.unwrap_err(),
            Client::new(&settings).unwrap()
        );
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[tokio::test]
async fn a_wrong_reference_is_explained_and_never_sent() {
    let server = ScriptedServer::start().await;
    let cases = [
        ("@KeyVault(hush)", "write @Env(NAME)"),
        ("@Vault(a;hush)", "write @Env(NAME)"),
        ("@Env(hush", "write @Env(NAME)"),
        ("@KeyVault(crop;hush)", "no vault `crop` is configured; there are: corp"),
        ("@env(BRICKSINK_TEST_UNSET)", "the variable BRICKSINK_TEST_UNSET holds no secret"),
        ("@File(no/such/file)", "cannot read the file no/such/file"),
    ];
    for (reference, expected) in cases {
        let settings =
            at(&server).with(Setting::Token, reference).with_vault("corp", Settings::new());
        let error = call(&settings).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Settings);
        assert!(
            error.to_string().contains(expected) && !error.to_string().contains("hush"),
            "{error}"
        );
    }
}
