//! Who may talk to a listener.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::refusal::Refusal;
use crate::{Error, ErrorKind, Result};

/// The access rules of a listener.
///
/// - With a token, each request must carry it: as `Authorization: Bearer TOKEN`, or as the
///   password of Basic authentication, which lets a browser ask for it.
/// - Without one, the listener must be on loopback, and requests must name a loopback host. That
///   stops a web page whose own name has been pointed at this machine (DNS rebinding).
/// - Requests that a browser makes for another site's page are refused, but links may be followed.
#[derive(Clone, Debug)]
pub struct Access {
    token: Option<Arc<SecretString>>,
}

impl Access {
    /// The rules for a listener on `address`. It fails if other machines could get in without a
    /// token, or if the token cannot be sent in a header.
    pub fn new(address: IpAddr, token: Option<SecretString>) -> Result<Self> {
        // A token that was read from a file usually ends in a line break.
        let token = token.map(|token| SecretString::from(token.expose_secret().trim()));
        let is_usable =
            |token: &str| !token.is_empty() && token.bytes().all(|b| b.is_ascii_graphic());
        match &token {
            Some(token) if !is_usable(token.expose_secret()) => Err(Error::new(
                ErrorKind::Settings,
                "the token must be one or more ASCII characters, without spaces",
            )),
            None if !address.to_canonical().is_loopback() => Err(Error::new(
                ErrorKind::Settings,
                format!(
                    "other machines can reach {address}, so it needs a token; set one, or listen \
                     on 127.0.0.1"
                ),
            )),
            _ => Ok(Self { token: token.map(Arc::new) }),
        }
    }

    /// Puts the rules in front of the routes that `router` has so far, and of its fallback.
    pub fn guard<S: Clone + Send + Sync + 'static>(&self, router: Router<S>) -> Router<S> {
        router.layer(middleware::from_fn_with_state(self.clone(), admit))
    }

    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let headers = request.headers();
        if is_from_another_page(request.method(), headers) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "other web pages may not send requests here",
            ));
        }
        match &self.token {
            Some(token) if !carries(headers, token) => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`",
            )),
            None if !headers.get_all(HOST).iter().all(names_loopback) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "without a token, the host must be localhost or a loopback address",
            )),
            _ => Ok(()),
        }
    }
}

async fn admit(State(access): State<Access>, request: Request, next: Next) -> Response {
    match access.check(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    }
}

/// Browsers send `Sec-Fetch-Site` only to HTTPS and loopback addresses, and `Origin` with every
/// POST. A page can set neither.
fn is_from_another_page(method: &Method, headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match text("sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => !(method == Method::GET && text("sec-fetch-dest") == Some("document")),
        None => text(ORIGIN.as_str()).is_some_and(|origin| {
            let pair = origin.split_once("://").zip(text(HOST.as_str()));
            !pair.is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
        }),
    }
}

fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

fn carries(headers: &HeaderMap, token: &SecretString) -> bool {
    let offered = || {
        let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("basic") {
            let pair = BASE64.decode(value.trim()).ok()?;
            return pair.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec);
        }
        scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().into())
    };
    offered().is_some_and(|offered| offered.ct_eq(token.expose_secret().as_bytes()).into())
}
