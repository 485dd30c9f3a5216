//! The lines of a check.

use std::error::Error;
use std::fmt::Display;

use serde::Serialize;

/// One thing that was checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckLine {
    /// How it stands.
    pub verdict: Verdict,
    /// What was checked, such as `MODIFY on table main.default.events`.
    pub subject: String,
    /// What was found.
    pub detail: String,
    /// The statement that gives a missing privilege.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
}

/// How a [`CheckLine`] stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is as needed.
    Ok,
    /// It would stop the load.
    Failed,
    /// It could not be told.
    Unknown,
}

#[derive(Default)]
pub(super) struct Report {
    pub(super) lines: Vec<CheckLine>,
}

impl Report {
    pub(super) fn ok(&mut self, subject: impl Display, detail: impl Display) {
        self.add(Verdict::Ok, subject, detail, None);
    }

    pub(super) fn failed(&mut self, subject: impl Display, detail: impl Display) {
        self.add(Verdict::Failed, subject, detail, None);
    }

    pub(super) fn unknown(&mut self, subject: impl Display, why: impl Display) {
        self.add(Verdict::Unknown, subject, format_args!("could not tell: {why}"), None);
    }

    /// The value, or else a failed line.
    pub(super) fn require<T>(
        &mut self,
        subject: impl Display,
        result: Result<T, impl Error>,
    ) -> Option<T> {
        result.map_err(|error| self.failed(subject, with_causes(&error))).ok()
    }

    pub(super) fn add(
        &mut self,
        verdict: Verdict,
        subject: impl Display,
        detail: impl Display,
        grant: Option<String>,
    ) {
        self.lines.push(CheckLine {
            verdict,
            subject: subject.to_string(),
            detail: detail.to_string(),
            grant,
        });
    }
}

pub(super) fn with_causes(error: &dyn Error) -> String {
    Vec::from_iter(std::iter::successors(Some(error), |&it| it.source()).map(ToString::to_string))
        .join(": ")
}
