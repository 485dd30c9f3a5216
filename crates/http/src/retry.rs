//! The one module that uses the unmaintained `backoff` crate (RUSTSEC-2025-0012).

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

const MAX_DELAY: Duration = Duration::from_secs(10);
/// Keeps `Retry-After: 0` from becoming a busy loop.
const MIN_THROTTLE_DELAY: Duration = Duration::from_millis(50);

/// How often, and how patiently, a failing call is tried.
///
/// By default a call gets 3 attempts, about 0.5 s and 1 s apart. Throttling is waited out for up
/// to 5 minutes and uses up no attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    attempts: u32,
    first_delay: Duration,
    throttle_limit: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            attempts: 3,
            first_delay: Duration::from_millis(500),
            throttle_limit: Duration::from_secs(300),
        }
    }
}

impl RetryPolicy {
    /// Sets the number of attempts, the first one included.
    pub fn with_attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Sets the pause after the first failure. Later ones double, up to 10 s, with jitter.
    pub fn with_first_delay(self, first_delay: Duration) -> Self {
        Self { first_delay, ..self }
    }

    /// Sets the total time for which one call waits out throttling.
    pub fn with_throttle_limit(self, throttle_limit: Duration) -> Self {
        Self { throttle_limit, ..self }
    }

    /// Starts counting for one call.
    pub fn start(&self) -> Retries {
        let backoff = ExponentialBackoffBuilder::new()
            .with_initial_interval(self.first_delay)
            .with_multiplier(2.0)
            .with_randomization_factor(0.25)
            .with_max_interval(MAX_DELAY)
            .with_max_elapsed_time(None)
            .build();
        Retries {
            backoff,
            retries_left: self.attempts.saturating_sub(1),
            throttle_left: self.throttle_limit,
        }
    }
}

/// What is left of a [`RetryPolicy`] for one call.
#[derive(Debug)]
pub struct Retries {
    backoff: ExponentialBackoff,
    retries_left: u32,
    throttle_left: Duration,
}

impl Retries {
    /// Counts a transient failure. Gives the pause before the next attempt, if there is to be one.
    pub fn after_failure(&mut self) -> Option<Duration> {
        self.retries_left = self.retries_left.checked_sub(1)?;
        self.backoff.next_backoff()
    }

    /// Counts a request to slow down, and logs it. Gives the pause, unless it passes the limit.
    pub fn after_throttling(&mut self, retry_after: Option<Duration>) -> Option<Duration> {
        let delay = retry_after.or_else(|| self.backoff.next_backoff())?.max(MIN_THROTTLE_DELAY);
        self.throttle_left = self.throttle_left.checked_sub(delay)?;
        tracing::info!("Databricks is throttling requests; waiting {:.1} s", delay.as_secs_f64());
        Some(delay)
    }
}
