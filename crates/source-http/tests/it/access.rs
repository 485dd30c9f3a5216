use bricksink_source_http::{ErrorKind, Settings};

use crate::{Server, settings, status};

#[test]
fn any_address_but_loopback_needs_a_token() {
    for (address, is_safe) in
        [("127.0.0.2:1", true), ("[::1]:1", true), ("0.0.0.0:1", false), ("[::]:1", false)]
    {
        let settings = Settings::new(address.parse().unwrap());
        assert_eq!(
            settings.validate().map_err(|error| error.kind()),
            is_safe.then_some(()).ok_or(ErrorKind::Settings)
        );
        assert!(settings.clone().with_token(" \n").validate().is_err());
        let settings = settings.with_token("s3cret\n");
        assert!(settings.validate().is_ok() && !format!("{settings:?}").contains("s3cret"));
    }
}

#[tokio::test]
async fn a_token_is_needed_once_there_is_one() {
    let server = Server::new(settings().with_token("s3cret")).await;
    let post = || server.post("{}");
    for wrong in [
        post(),
        post().bearer_auth("s3cre"),
        post().bearer_auth("s3crets"),
        post().basic_auth("s3cret", None::<&str>),
    ] {
        let response = wrong.send().await.unwrap();
        assert_eq!(response.status(), 401);
        assert!(response.headers().contains_key("www-authenticate"));
    }
    assert_eq!(
        status(post().bearer_auth("s3cret").header("origin", "https://example.com")).await,
        403
    );
    assert_eq!(server.drain().len(), 0);

    assert_eq!(
        status(post().bearer_auth("s3cret").header("host", "ingest.example.com")).await,
        200
    );
    assert_eq!(status(post().basic_auth("anyone", Some("s3cret"))).await, 200);
}

#[tokio::test]
async fn other_web_pages_are_refused() {
    let server = Server::new(settings()).await;
    let cases: [(&[(&str, &str)], u16); 12] = [
        (&[("origin", "https://example.com")], 403),
        (&[("origin", "null")], 403),
        (&[("host", "localhost:80"), ("origin", "http://localhost:3000")], 403),
        (&[("sec-fetch-site", "cross-site")], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        // A form on another page.
        (&[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")], 403),
        // To the browser, a name that now leads here is still the page's own.
        (
            &[
                ("host", "example.com:80"),
                ("origin", "http://example.com:80"),
                ("sec-fetch-site", "same-origin"),
            ],
            403,
        ),
        (&[("host", "127.0.0.1.example.com")], 403),
        (&[("host", "localhost.example.com")], 403),
        (&[("host", "LOCALHOST:80"), ("origin", "http://localhost:80")], 200),
        (&[("host", "[::1]:80")], 200),
        (&[("sec-fetch-site", "same-origin")], 200),
    ];
    for (headers, expected) in cases {
        let request = headers
            .iter()
            .fold(server.post("{}"), |request, (name, value)| request.header(*name, *value));
        assert_eq!(status(request).await, expected, "{headers:?}");
    }
    assert_eq!(server.drain().len(), 3);
}
