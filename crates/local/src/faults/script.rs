//! The JSON that describes faults.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// How long a delay lasts if its rule does not say.
pub(crate) const DEFAULT_DELAY: Duration = Duration::from_secs(1);

/// Which faults a workspace injects: random ones from a seed, and rules aimed at single calls.
///
/// Scripts are JSON, such as `{"rules": [{"on": "upload", "nth": 2, "do": "lose_reply"}]}`, and
/// are read with [`str::parse`] or [`Faults::from_json`]. `docs/local-workspace.md` lists the
/// calls and the faults. The default has none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    pub(super) seed: Option<u64>,
    pub(super) rate: Option<f64>,
    /// The faults that the seed chooses from.
    pub(super) kinds: Option<Vec<Fault>>,
    pub(super) rules: Vec<Rule>,
    /// The share of records that Zerobus refuses, whenever they are sent. The seed picks them.
    pub(super) refuse_rate: Option<f64>,
    pub(super) unacknowledged: Option<Fate>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) on: Call,
    /// Text that the call's path, or a statement's SQL, must contain.
    pub(super) matching: Option<String>,
    #[serde(default = "one")]
    pub(super) nth: u64,
    /// For how many calls in a row the rule acts; 0 is for ever.
    #[serde(default = "one")]
    pub(super) times: u64,
    #[serde(rename = "do")]
    fault: Fault,
    ms: Option<u64>,
    status: Option<u16>,
    class: Option<String>,
    sql: Option<String>,
}

/// What becomes of the messages that await acknowledgement when a Zerobus stream breaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Stored,
    Lost,
    Acknowledged,
}

/// A fault that is to happen now, with its settings.
#[derive(Debug, Clone)]
pub(crate) struct Effect {
    pub(crate) fault: Fault,
    /// How long it lasts. A hold without one lasts until it is released.
    pub(crate) duration: Option<Duration>,
    pub(crate) status: Option<u16>,
    pub(crate) class: Option<String>,
    pub(crate) sql: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    /// In a rule, every HTTP request.
    Any,
    Token,
    Upload,
    Download,
    Stat,
    List,
    Mkdir,
    Delete,
    Submit,
    Poll,
    Cancel,
    Chunk,
    History,
    TableGet,
    Other,
    /// Not a request: the running of a statement.
    Statement,
    OpenStream,
    RetireStream,
    Insert,
    /// Not a request: one message of records on a Zerobus stream.
    Ingest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    Throttle,
    Unavailable,
    Forbid,
    ExpireToken,
    Slow,
    Drop,
    LoseReply,
    CutReply,
    FailReply,
    Late,
    Wake,
    Conflict,
    Fail,
    FailAfterCommit,
    HoldBeforeCommit,
    HoldAfterCommit,
    CloseResult,
    StartOutage,
    EndOutage,
    Rotate,
    Refuse,
    Sql,
}

impl Faults {
    /// Random faults that a correct client survives, in about `rate` (0 to 1) of the calls.
    pub fn seeded(seed: u64, rate: f64) -> Self {
        Self::default().with_seed(seed, rate)
    }

    /// Adds random faults to a script.
    #[must_use]
    pub fn with_seed(self, seed: u64, rate: f64) -> Self {
        Self { seed: Some(seed), rate: Some(rate), ..self }
    }

    /// Reads a script. Fails on an unknown key, or a rule whose fault cannot strike its call.
    pub fn from_json(script: serde_json::Value) -> Result<Self, Error> {
        let faults: Self = serde_json::from_value(script).map_err(invalid)?;
        if faults.rate.iter().chain(&faults.refuse_rate).any(|rate| !(0.0..=1.0).contains(rate)) {
            return Err(invalid("rate must be between 0 and 1"));
        }
        for (rule, number) in faults.rules.iter().zip(1..) {
            let problem = match rule {
                _ if !rule.fault.can_strike(rule.on) => "its fault cannot happen on its call",
                Rule { nth: 0, .. } => "nth counts from 1",
                Rule { fault: Fault::Sql, sql: None, .. } => "it needs \"sql\"",
                Rule { status: Some(..400 | 600..), .. } => "status must be from 400 to 599",
                _ => continue,
            };
            return Err(invalid(format!("rule {number}: {problem}")));
        }
        Ok(faults)
    }
}

impl FromStr for Faults {
    type Err = Error;

    fn from_str(script: &str) -> Result<Self, Error> {
        Self::from_json(serde_json::from_str(script).map_err(invalid)?)
    }
}

impl Rule {
    pub(super) fn effect(&self) -> Effect {
        Effect {
            fault: self.fault,
            duration: self.ms.map(Duration::from_millis),
            status: self.status,
            class: self.class.clone(),
            sql: self.sql.clone(),
        }
    }
}

impl Call {
    pub(super) fn is_request(self) -> bool {
        !matches!(self, Self::Statement | Self::Ingest)
    }
}

impl Fault {
    /// What a seed chooses from by default: the faults that go away when a client tries again.
    pub(super) const TRANSIENT: &[Self] = &[
        Self::Throttle,
        Self::Unavailable,
        Self::ExpireToken,
        Self::Slow,
        Self::Drop,
        Self::LoseReply,
        Self::CutReply,
        Self::FailReply,
        Self::Late,
        Self::Wake,
        Self::Conflict,
        Self::FailAfterCommit,
        Self::HoldBeforeCommit,
        Self::HoldAfterCommit,
        Self::StartOutage,
        Self::Rotate,
    ];

    pub(super) fn can_strike(self, call: Call) -> bool {
        match self {
            Self::StartOutage | Self::EndOutage | Self::Sql => true,
            Self::Rotate | Self::Refuse => call == Call::Ingest,
            Self::Throttle | Self::Unavailable | Self::Slow if call == Call::Ingest => true,
            Self::Drop | Self::LoseReply | Self::FailReply if call == Call::Ingest => true,
            Self::Late => call == Call::Submit,
            Self::ExpireToken | Self::Forbid => call.is_request() && call != Call::Token,
            Self::Wake
            | Self::Conflict
            | Self::Fail
            | Self::FailAfterCommit
            | Self::HoldBeforeCommit
            | Self::HoldAfterCommit
            | Self::CloseResult => call == Call::Statement,
            _ => call.is_request(),
        }
    }
}

fn one() -> u64 {
    1
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Faults, format!("the fault script is not valid: {problem}"))
}
