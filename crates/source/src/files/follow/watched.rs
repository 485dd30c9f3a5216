//! When each file is next worth a visit.

use std::path::PathBuf;
use std::sync::Weak;
use std::time::{Duration, Instant};

use super::listing::Stamp;
use super::tail::Calm;

/// How long writers are given to finish.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patience(pub(super) Duration);

impl Patience {
    /// The pause that a program in the middle of writing a file hardly makes.
    pub(super) fn settling(self) -> Duration {
        self.0 / 20
    }

    pub(super) fn calm(self, quiet: Duration, is_rotated: bool) -> Calm {
        match quiet {
            _ if quiet < self.settling() => Calm::Busy,
            _ if quiet < self.0 => Calm::Settled,
            _ if is_rotated => Calm::Finished,
            _ => Calm::Quiet,
        }
    }
}

pub(super) struct Watched {
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// False for a file that the inputs do not match, which is read only if it holds a known log.
    pub(super) is_input: bool,
    /// When the stamp was first seen.
    pub(super) changed: Instant,
    pub(super) wake: Wake,
    /// Keeps a file that is costly to look at from taking all the time.
    pub(super) not_before: Instant,
    /// Since when visits have failed.
    pub(super) failing: Option<Instant>,
    /// What the user was told about the file last.
    told: Option<String>,
}

/// What brings about the next visit. A change of the file always does.
pub(super) enum Wake {
    At(Instant),
    OnChange,
    /// The end of a log's stay in one place.
    After(Weak<()>),
}

impl Watched {
    pub(super) fn new(path: PathBuf, stamp: Stamp, is_input: bool) -> Self {
        let now = Instant::now();
        let wake = Wake::At(now);
        Self {
            path,
            stamp,
            is_input,
            changed: now,
            wake,
            not_before: now,
            failing: None,
            told: None,
        }
    }

    pub(super) fn see(&mut self, stamp: Stamp) {
        if stamp.id != self.stamp.id {
            *self = Self::new(std::mem::take(&mut self.path), stamp, self.is_input);
        } else if stamp != self.stamp {
            (self.stamp, self.changed) = (stamp, Instant::now());
            self.wake = Wake::At(self.changed);
        }
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        let is_awake = match &self.wake {
            Wake::At(time) => *time <= now,
            Wake::OnChange => false,
            Wake::After(stay) => stay.strong_count() == 0,
        };
        is_awake && self.not_before <= now
    }

    /// How long the file has not changed, also before it was first seen.
    pub(super) fn quiet(&self) -> Duration {
        self.changed.elapsed().max(self.stamp.age())
    }

    pub(super) fn wake_when_quiet_for(&mut self, time: Duration) {
        self.wake = Wake::At(Instant::now() + time.saturating_sub(self.quiet()));
    }

    /// False if the user has just been told the same.
    pub(super) fn is_news(&mut self, message: &str) -> bool {
        self.told.replace(message.to_owned()).is_none_or(|told| told != message)
    }
}
