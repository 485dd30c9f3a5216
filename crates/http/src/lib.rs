//! Authenticated, retried calls to a Databricks workspace.
//!
//! [`Settings`] say where the workspace is and who calls it. A [`Client`] sends [`Request`]s
//! there. The clients for volumes, the catalog, SQL and Zerobus are built on it.
//!
//! ```no_run
//! use bricksink_http::{Client, Request, Settings};
//!
//! # async fn run() -> Result<(), bricksink_http::Error> {
//! let client = Client::new(&Settings::from_env()?)?;
//! let me: serde_json::Value = client.json(&Request::get("/api/2.0/preview/scim/v2/Me")).await?;
//! println!("signed in as {}", me["userName"]);
//! # Ok(())
//! # }
//! ```
//!
//! # Guarantees
//!
//! - A request that is not safe to repeat is never sent again once it may have arrived. Its error
//!   then has the disposition [`Disposition::OutcomeUnknown`].
//! - Secrets appear in no `Debug` output, error or log. Redirects are not followed, and plain
//!   `http://` goes to loopback only.
//! - A transfer fails when it stalls, never because it is long.
//!
//! # Features
//!
//! `testing` adds the module of that name: a scripted server, a proxy and a certificate authority.

mod client;
mod credentials;
mod error;
mod host;
mod pages;
mod refusal;
mod request;
mod response;
mod retry;
mod settings;
#[cfg(feature = "testing")]
pub mod testing;
mod transport;

pub use client::Client;
pub use credentials::{AuthType, Credentials, Federation, OAuthClient, Scope, Secret, Token};
pub use error::{Disposition, Error, ErrorKind};
pub use host::Host;
pub use pages::Pages;
pub use request::{Request, encode_path, encode_segment};
pub use response::{Response, ResponseStream};
pub use retry::{Retries, RetryPolicy};
pub use settings::{Origin, Setting, Settings};

/// The `User-Agent` of every call, in the form that Databricks asks for.
pub const USER_AGENT: &str = concat!("bricksink/", env!("CARGO_PKG_VERSION"));
