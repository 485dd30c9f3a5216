use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::{Client, Credentials, Error, Scope, Token};

const MAX_EARLY_RENEWAL: Duration = Duration::from_secs(20 * 60);
/// Allows for clock drift and for the time a request spends on its way.
const MAX_SAFETY_MARGIN: Duration = Duration::from_secs(40);
const PAUSE_AFTER_FAILED_RENEWAL: Duration = Duration::from_secs(30);

/// One token shared by all callers, of whom one at a time renews it.
#[derive(Debug)]
pub(crate) struct TokenCache {
    credentials: Arc<dyn Credentials>,
    scope: Scope,
    held: Mutex<Option<Held>>,
    renewing: tokio::sync::Mutex<()>,
}

/// Ages go by the wall clock, because the monotonic one stands still while a laptop sleeps.
#[derive(Clone, Debug)]
struct Held {
    token: Token,
    asked_at: SystemTime,
    renewal_age: Duration,
    final_age: Duration,
}

impl TokenCache {
    pub(crate) fn new(credentials: Arc<dyn Credentials>, scope: Scope) -> Self {
        Self { credentials, scope, held: Mutex::default(), renewing: tokio::sync::Mutex::default() }
    }

    pub(crate) fn for_scope(&self, scope: Scope) -> Self {
        Self::new(Arc::clone(&self.credentials), scope)
    }

    pub(crate) async fn get(&self, client: &Client) -> Result<Token, Error> {
        let _renewing = match self.usable() {
            Some(held) if held.age() < held.renewal_age => return Ok(held.token),
            Some(held) => match self.renewing.try_lock() {
                Ok(turn) => turn,
                Err(_) => return Ok(held.token),
            },
            None => self.renewing.lock().await,
        };
        if let Some(held) = self.usable().filter(|held| held.age() < held.renewal_age) {
            return Ok(held.token);
        }
        let asked_at = SystemTime::now();
        let held = match (self.credentials.fetch(client, &self.scope).await, self.usable()) {
            (Ok(token), _) => Held::new(token, asked_at),
            (Err(error), Some(held)) => {
                tracing::warn!("cannot renew the token yet, so the old one stays in use: {error}");
                Held { renewal_age: held.age() + PAUSE_AFTER_FAILED_RENEWAL, ..held }
            }
            (Err(error), None) => return Err(error),
        };
        Ok(self.held().insert(held).token.clone())
    }

    /// Leaves a newer token alone, so that many refusals of one token cause one renewal.
    pub(crate) fn discard(&self, refused: &Token) {
        self.held().take_if(|held| Arc::ptr_eq(&held.token.secret, &refused.secret));
    }

    fn usable(&self) -> Option<Held> {
        self.held().clone().filter(|held| held.age() < held.final_age)
    }

    fn held(&self) -> MutexGuard<'_, Option<Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Held {
    fn new(token: Token, asked_at: SystemTime) -> Self {
        let lifetime = token.lifetime.unwrap_or(Duration::MAX);
        let renewal_age = lifetime - (lifetime / 2).min(MAX_EARLY_RENEWAL);
        let final_age = lifetime - (lifetime / 10).min(MAX_SAFETY_MARGIN);
        Self { token, asked_at, renewal_age, final_age }
    }

    fn age(&self) -> Duration {
        self.asked_at.elapsed().unwrap_or_default()
    }
}
