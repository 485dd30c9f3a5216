//! The OAuth tokens that the workspace has issued. They last until it stops, at most an hour.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

pub(crate) const LIFETIME: Duration = Duration::from_secs(3600);

/// What a token opens.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Audience {
    Workspace,
    /// Zerobus, for the tables with these full names.
    Zerobus(Vec<String>),
    /// The Azure service with this resource or scope.
    Azure(&'static str),
}

#[derive(Default)]
pub(crate) struct Tokens(Mutex<HashMap<String, (Audience, Instant)>>);

impl Tokens {
    pub(crate) fn issue(&self, audience: Audience) -> String {
        let token = format!("oauth-{}", Uuid::new_v4().simple());
        self.0.lock().insert(token.clone(), (audience, Instant::now()));
        token
    }

    /// `None` for a token that is unknown or has expired.
    pub(crate) fn audience(&self, token: &str) -> Option<Audience> {
        let tokens = self.0.lock();
        let (audience, issued) = tokens.get(token)?;
        (issued.elapsed() < LIFETIME).then(|| audience.clone())
    }

    pub(crate) fn expire(&self, token: &str) {
        self.0.lock().remove(token);
    }
}

pub(crate) fn bearer(headers: &axum::http::HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}
