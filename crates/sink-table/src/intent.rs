//! What a load does with its records. These settings are stored with spooled records and dead
//! letters, so that those are never delivered under a later command's.

use std::fmt;
use std::str::FromStr;

use bricksink_record::{Changes, DecodeOptions, FieldPath, Mapping, Marker};
use bricksink_sink::{Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::ColumnRule;

/// How records change the table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Adds every record as a row.
    #[default]
    Append,
    /// Updates the rows whose key matches, and inserts the other records.
    Merge,
    /// Updates the rows whose key matches.
    Update,
    /// Deletes the rows whose key matches.
    Delete,
    /// Swaps the table's rows for the records, in one step.
    Replace,
}

/// What to do about fields that the table has no column for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NewFields {
    /// Leaves them out, and names them in the summary.
    #[default]
    Ignore,
    /// Adds columns for them.
    Add,
    /// Rejects the records that have them.
    Reject,
}

/// The mode, keys and mapping of a load. The default is an append that matches fields by name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intent {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) mode: Mode,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) keys: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) delete_when: Option<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sequence: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ignore_nulls: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) columns: Vec<ColumnRule>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) new_fields: NewFields,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tracker: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) allow_empty: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) allow_rejects: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Intent {
    /// A load in this mode. `Merge`, `Update` and `Delete` also need [`Intent::with_keys`].
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Sets the columns that together name a row.
    #[must_use]
    pub fn with_keys(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// Makes a deletion of each record whose `field` has this value. The field need not be a column.
    #[must_use]
    pub fn with_delete_when(self, field: impl Into<String>, value: impl Into<String>) -> Self {
        Self { delete_when: Some((field.into(), value.into())), ..self }
    }

    /// Keeps a record from changing a row that has a greater value in this column.
    #[must_use]
    pub fn with_sequence(self, column: impl Into<String>) -> Self {
        Self { sequence: Some(column.into()), ..self }
    }

    /// Sets whether a null keeps a matched row's value, as an absent field always does.
    #[must_use]
    pub fn with_ignore_nulls(self, ignore_nulls: bool) -> Self {
        Self { ignore_nulls, ..self }
    }

    /// Adds a rule for one column. Columns without one take the field of their name.
    #[must_use]
    pub fn with_column(mut self, rule: ColumnRule) -> Self {
        match self.columns.iter_mut().find(|known| known.is_for(rule.name())) {
            Some(known) => known.absorb(rule),
            None => self.columns.push(rule),
        }
        self
    }

    /// Sets what happens to fields that the table lacks.
    #[must_use]
    pub fn with_new_fields(self, new_fields: NewFields) -> Self {
        Self { new_fields, ..self }
    }

    /// Fills a column of this name with each row's source, line, run id and load time.
    #[must_use]
    pub fn with_tracker(self, column: impl Into<String>) -> Self {
        Self { tracker: Some(column.into()), ..self }
    }

    /// Sets whether a replace goes ahead with no records, and so empties the table.
    #[must_use]
    pub fn with_allow_empty(self, allow_empty: bool) -> Self {
        Self { allow_empty, ..self }
    }

    /// Sets whether a replace goes ahead although some records were rejected.
    #[must_use]
    pub fn with_allow_rejects(self, allow_rejects: bool) -> Self {
        Self { allow_rejects, ..self }
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What happens to fields that the table lacks.
    pub fn new_fields(&self) -> NewFields {
        self.new_fields
    }

    /// The intent under which this load's dead letters are replayed: those of a replace are appended.
    pub(crate) fn for_replay(self) -> Self {
        match self.mode {
            Mode::Replace => {
                Self { mode: Mode::Append, allow_empty: false, allow_rejects: false, ..self }
            }
            _ => self,
        }
    }

    /// Whether a record delivered late could undo a newer change to its row.
    pub(crate) fn can_overwrite_newer_rows(&self) -> bool {
        self.mode.has_keys() && self.sequence.is_none()
    }

    /// Checks that the settings go together.
    pub fn validate(&self) -> Result<()> {
        let mode = self.mode;
        let updates = matches!(mode, Mode::Merge | Mode::Update);
        let misplaced = [
            ("--key", !self.keys.is_empty(), mode.has_keys()),
            ("--sequence", self.sequence.is_some(), mode.has_keys()),
            ("--delete-when", self.delete_when.is_some(), updates),
            ("--ignore-nulls", self.ignore_nulls, updates),
            ("--tracker", self.tracker.is_some(), mode != Mode::Delete),
            ("--allow-empty", self.allow_empty, mode == Mode::Replace),
            ("--allow-rejects", self.allow_rejects, mode == Mode::Replace),
        ];
        if let Some((option, ..)) = misplaced.iter().find(|(_, given, fits)| *given && !fits) {
            return Err(settings_error(format!("{option} has no meaning with --mode {mode}")));
        }
        if mode.has_keys() && self.keys.is_empty() {
            return Err(settings_error(format!("--mode {mode} needs at least one --key column")));
        }
        self.columns.iter().try_for_each(ColumnRule::validate)?;
        self.decode_options().map(drop)
    }

    /// What the decoder must know, as far as it does not depend on the table.
    pub(crate) fn decode_options(&self) -> Result<DecodeOptions> {
        let path = |text: &str| {
            text.parse::<FieldPath>().or_fail(ErrorKind::Settings, "a field's name is wrong")
        };
        let mut mapping = Mapping::default();
        for rule in &self.columns {
            mapping.skip.extend(rule.is_skipped().then(|| rule.name().to_owned()));
            mapping.columns.extend(
                rule.source().map(path).transpose()?.map(|from| (rule.name().to_owned(), from)),
            );
        }
        mapping.skip.extend(self.tracker.clone());
        let marker = |(field, value): &(String, String)| {
            Ok(Marker { field: path(field)?, value: value.trim().to_owned() })
        };
        let changes = Changes {
            keys: self.keys.clone(),
            sequence: self.sequence.clone(),
            delete_when: self.delete_when.as_ref().map(marker).transpose()?,
            delete_all: self.mode == Mode::Delete,
            ignore_nulls: self.ignore_nulls,
        };
        Ok(DecodeOptions {
            mapping,
            reject_unknown_fields: self.new_fields == NewFields::Reject,
            changes: self.mode.has_keys().then_some(changes),
            ..DecodeOptions::default()
        })
    }
}

impl Mode {
    const NAMES: [(&str, Self); 5] = [
        ("append", Self::Append),
        ("merge", Self::Merge),
        ("update", Self::Update),
        ("delete", Self::Delete),
        ("replace", Self::Replace),
    ];

    /// Whether records are matched to rows by key.
    pub fn has_keys(self) -> bool {
        matches!(self, Self::Merge | Self::Update | Self::Delete)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES.iter().find(|(_, mode)| mode == self).map_or("", |(name, _)| name))
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose(text, &Self::NAMES)
    }
}

impl FromStr for NewFields {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose(text, &[("ignore", Self::Ignore), ("add", Self::Add), ("reject", Self::Reject)])
    }
}

pub(crate) fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        settings_error(format!("expected one of {}", names.join(", ")))
    })
}

pub(crate) fn settings_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Settings, message)
}
