//! One table of the config file, read as flags.

use std::error::Error as _;
use std::fmt;
use std::path::Path;

use bricksink_sink::{Error, Result};
use clap::error::ContextKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, ValueHint};

use super::value::{Entry, Value};
use super::{Config, error_at, flags};

/// How alike two names must be for one to be offered in place of the other.
const LEAST_LIKENESS: f64 = 0.8;
const MOST_CHOICES: usize = 12;

/// A table of a [`Config`], such as `[sinks.events]`. It displays as that heading.
#[derive(Clone)]
pub struct Section {
    config: Config,
    name: String,
    heading: String,
    line: usize,
    pub(super) entries: Vec<Entry>,
    /// The keys of the parts that were split off, which a misspelled key may have meant.
    other_keys: Vec<String>,
}

impl Section {
    pub(super) fn new(
        config: &Config,
        kind: Option<&str>,
        table: &Entry,
        entries: &[Entry],
    ) -> Self {
        let name = table.key.clone();
        let heading = kind.map_or_else(|| format!("[{name}]"), |kind| format!("[{kind}.{name}]"));
        Self {
            config: config.clone(),
            name,
            heading,
            line: table.line,
            entries: entries.to_vec(),
            other_keys: Vec::new(),
        }
    }

    /// The NAME in `[kind.NAME]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the table has this key.
    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.is(key))
    }

    /// Reads the table as the flags of `T`, with `BRICKSINK_*` variables and then `[defaults]`
    /// for those that it lacks.
    ///
    /// A flag that repeats takes a list or, for `NAME=VALUE`, a table. A switch takes `true` or
    /// `false`. A positional argument goes by its field's name. A relative path of a flag starts at
    /// the file's folder.
    ///
    /// # Errors
    ///
    /// With the line, for an unknown key, a wrong value, a missing key, or keys that exclude each
    /// other.
    pub fn parse<T: Args>(&self) -> Result<T> {
        let command = T::augment_args(bare_command());
        let (command, words) = (flags::with_variables(command.clone()), self.words(&command)?);
        // A variable must not undo `switch = false`, of which the words say nothing.
        let command =
            command.mut_args(|flag| if self.has(&key_of(&flag)) { flag.env(None) } else { flag });
        let given =
            command.clone().ignore_errors(true).try_get_matches_from(&words).unwrap_or_default();
        let mut defaults = self.config.defaults();
        defaults
            .iter_mut()
            .for_each(|defaults| defaults.entries.retain(|entry| !self.has(&entry.key)));
        let command = flags::with_defaults(command, &given, defaults.as_ref());
        let matches = self.matches(command.arg(flags::config_flag(Some(&self.config))), words)?;
        T::from_arg_matches(&matches).map_err(|error| self.refusal(&error))
    }

    /// Splits off the keys that are flags of `T`, for a table that has the flags of two structs.
    /// The first part has those keys, and the second the rest.
    pub fn split<T: Args>(&self) -> (Self, Self) {
        let command = T::augment_args(bare_command());
        let is_own = |entry: &Entry| command.get_arguments().any(|flag| entry.is(&key_of(flag)));
        let (own, rest) = self.entries.iter().cloned().partition(is_own);
        let other_keys =
            self.other_keys.iter().cloned().chain(command.get_arguments().map(key_of)).collect();
        (Self { entries: own, ..self.clone() }, Self { entries: rest, other_keys, ..self.clone() })
    }

    /// Like [`parse`](Self::parse), for keys that no variable and no default may supply.
    pub(crate) fn parse_alone<T: Args>(&self) -> Result<T> {
        T::from_arg_matches(&self.read(T::augment_args(bare_command()))?)
            .map_err(|error| self.refusal(&error))
    }

    /// For a flag whose name the table needs for something else.
    pub(crate) fn with_key_read_as(mut self, key: &str, flag: &str) -> Self {
        self.entries
            .iter_mut()
            .filter(|entry| entry.is(key))
            .for_each(|entry| flag.clone_into(&mut entry.key));
        self.other_keys.push(key.to_owned());
        self
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.key)
    }

    /// Whether `key` is a table in which `member` is a number or a boolean.
    pub(crate) fn is_unquoted(&self, key: &str, member: &str) -> bool {
        self.entries.iter().filter(|entry| entry.is(key)).any(|entry| match &entry.value {
            Value::Table(members) => members.iter().any(|it| it.key == member && it.is_unquoted),
            _ => false,
        })
    }

    /// An error at the line of `key` or, if the table lacks it, of the heading.
    pub fn error(&self, key: &str, problem: impl fmt::Display) -> Error {
        let line =
            self.entries.iter().find(|entry| entry.is(key)).map_or(self.line, |entry| entry.line);
        error_at(self.config.path(), line, problem)
    }

    /// The table and the file, as the origin of a setting.
    pub(super) fn place(&self) -> String {
        format!("{self} of {}", self.config.path().display())
    }

    /// Reads the table alone, with no variables and no defaults.
    pub(super) fn read(&self, command: Command) -> Result<ArgMatches> {
        let words = self.words(&command)?;
        self.matches(command, words)
    }

    pub(super) fn unknown<'a>(
        &self,
        entry: &Entry,
        flags: impl IntoIterator<Item = &'a Arg>,
    ) -> Error {
        let suggestion = suggestion(
            &entry.key,
            flags.into_iter().map(key_of).chain(self.other_keys.iter().cloned()),
        );
        self.error(&entry.key, format!("unknown key `{}` in {self}{suggestion}", entry.key))
    }

    /// The entry's values for this flag, once the flag's own parser has taken each.
    pub(super) fn values(&self, entry: &Entry, flag: &Arg) -> Result<Vec<String>> {
        let wrong = |why: &dyn fmt::Display| {
            self.error(&entry.key, format!("`{}` is wrong: {why}", entry.key))
        };
        let mut values = entry.value.texts().ok_or_else(|| wrong(&"its lists cannot be nested"))?;
        match (flag.get_action(), &values[..]) {
            (ArgAction::SetTrue, [value]) if value == "true" || value == "false" => {
                return Ok(values);
            }
            (ArgAction::SetTrue, _) => return Err(wrong(&"expected true or false")),
            (ArgAction::Append, _) | (_, [_]) => {}
            _ => return Err(wrong(&"expected one value")),
        }
        let alone = Arg::new("value").long("value").value_parser(flag.get_value_parser().clone());
        let mut parser = bare_command().arg(alone.ignore_case(flag.is_ignore_case_set()));
        for value in &mut values {
            parser.try_get_matches_from_mut([format!("--value={value}")]).map_err(
                |error| match (error.source(), error.get(ContextKind::ValidValue)) {
                    (Some(cause), _) => wrong(&cause),
                    (_, Some(choices)) if !choices.to_string().is_empty() => {
                        wrong(&format!("expected one of {choices}"))
                    }
                    _ => wrong(&"expected a value"),
                },
            )?;
            if flag.get_value_hint() == ValueHint::AnyPath {
                *value = self.resolve(value);
            }
        }
        Ok(values)
    }

    /// A path as the file means it: from the home folder after `~/`, or else from its own.
    pub fn resolve(&self, path: &str) -> String {
        let path = match (path.strip_prefix("~/"), etcetera::home_dir()) {
            (Some(rest), Ok(home)) => home.join(rest),
            _ => self.config.path().parent().unwrap_or(Path::new("")).join(path),
        };
        path.to_string_lossy().into_owned()
    }

    fn words(&self, command: &Command) -> Result<Vec<String>> {
        let (mut words, mut positional) = (Vec::new(), vec!["--".to_owned()]);
        for entry in &self.entries {
            let flag = command.get_arguments().find(|flag| entry.is(&key_of(flag)));
            let flag = flag.ok_or_else(|| self.unknown(entry, command.get_arguments()))?;
            for value in self.values(entry, flag)? {
                match (flag.get_long(), flag.get_action()) {
                    (Some(name), ArgAction::SetTrue) => {
                        words.extend((value == "true").then(|| format!("--{name}")))
                    }
                    (Some(name), _) => words.push(format!("--{name}={value}")),
                    (None, _) => positional.push(value),
                }
            }
        }
        Ok([words, positional].concat())
    }

    fn matches(&self, command: Command, words: Vec<String>) -> Result<ArgMatches> {
        command.try_get_matches_from(words).map_err(|error| self.refusal(&error))
    }

    /// Says in keys what clap says in flags, such as `--batch-size <N>`.
    fn refusal(&self, error: &clap::Error) -> Error {
        use clap::error::ErrorKind::{ArgumentConflict, MissingRequiredArgument};
        let key = |context| {
            let flag = error.get(context).map(ToString::to_string).unwrap_or_default();
            let name = flag.split([' ', ',']).next().unwrap_or_default();
            name.trim_matches(|c: char| !c.is_alphanumeric()).replace('-', "_").to_lowercase()
        };
        let (key, other) = (key(ContextKind::InvalidArg), key(ContextKind::PriorArg));
        let problem = match error.kind() {
            MissingRequiredArgument => format!("{self} lacks `{key}`"),
            ArgumentConflict if key == other => format!("`{key}` is given twice"),
            ArgumentConflict => format!("`{key}` cannot be used with `{other}`"),
            _ => error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .to_owned(),
        };
        self.error(&key, problem)
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading)
    }
}

/// Leaves out the values, which can be secrets.
impl fmt::Debug for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place())
    }
}

/// What to add to a message about a name that is not among the known ones.
pub(crate) fn suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<_> = known.into_iter().map(|it| it.as_ref().to_owned()).collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= LEAST_LIKENESS => {
            format!("; did you mean `{nearest}`?")
        }
        Some(_) if known.len() <= MOST_CHOICES => format!("; there are: {}", known.join(", ")),
        _ => String::new(),
    }
}

pub(super) fn key_of(flag: &Arg) -> String {
    flag.get_long().unwrap_or(flag.get_id().as_str()).replace('-', "_")
}

pub(super) fn bare_command() -> Command {
    Command::new("config").no_binary_name(true).disable_help_flag(true)
}
