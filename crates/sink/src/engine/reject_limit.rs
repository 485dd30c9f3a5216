//! When to stop a run that is going wrong.

use std::str::FromStr;

use crate::{Error, ErrorKind};

/// How many records a verdict on a run's quality needs.
const SAMPLE: u64 = 1000;

/// How many rejects a run tolerates. Past the limit it stops, and the batch being collected is
/// neither loaded nor dead-lettered, so the same input can be run again with better settings.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum RejectLimit {
    /// Stop if the first 1,000 records are all rejected.
    #[default]
    HopelessStart,
    /// Stop at more than this many rejects.
    Count(u64),
    /// Stop at more than this share of rejects, judged from 1,000 records on and at the end.
    Percent(f64),
}

impl RejectLimit {
    /// Never stop.
    pub const NONE: Self = Self::Percent(100.0);

    /// Says how the limit is passed, if it is. `leading` counts the rejects before any good record.
    pub(crate) fn breach(self, seen: RejectCounts, at_end: bool) -> Option<String> {
        let RejectCounts { records, rejects, leading } = seen;
        match self {
            Self::HopelessStart if leading >= SAMPLE => {
                Some("the first 1,000 records were all rejected".to_owned())
            }
            Self::Count(most) if rejects > most => {
                Some(format!("{rejects} records were rejected, and the limit is {most}"))
            }
            Self::Percent(most)
                if (at_end || records >= SAMPLE)
                    && rejects as f64 * 100.0 > records as f64 * most =>
            {
                Some(format!(
                    "{rejects} of {records} records were rejected, and the limit is {most}%"
                ))
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct RejectCounts {
    pub(crate) records: u64,
    pub(crate) rejects: u64,
    pub(crate) leading: u64,
}

impl FromStr for RejectLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|p| (0.0..=100.0).contains(p)).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Count),
        };
        let expected = "expected a count such as 100, or a share from 0% to 100%";
        limit.ok_or_else(|| Error::new(ErrorKind::Settings, expected))
    }
}
