//! Kafka topics.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;

use async_trait::async_trait;
use bricksink_sink::{Context, Error, ErrorKind, Result, blocking};
use bricksink_source_kafka::{KafkaSource, Settings, Start, is_secret};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Endless, Opened, Surroundings};

const UNUSABLE: &str = "the Kafka source cannot work";

/// The topics to read, and how to reach them.
#[derive(Debug, Clone, Args)]
pub struct KafkaOptions {
    /// The brokers to ask first, as HOST:PORT
    #[arg(long, required = true, value_delimiter = ',')]
    pub brokers: Vec<String>,
    /// The topics to read
    #[arg(long, required = true, value_delimiter = ',')]
    pub topics: Vec<String>,
    /// The consumer group, whose members share the records and must have the same sink
    #[arg(long)]
    pub group: String,
    /// Where a partition is read from if the group has no offset for it [default: earliest]
    #[arg(long, value_parser = PossibleValuesParser::new(["earliest", "latest"])
        .map(|name| if name == "latest" { Start::Latest } else { Start::Earliest }))]
    pub start: Option<Start>,
    /// Pass over messages with no value, instead of rejecting them
    #[arg(long)]
    pub skip_tombstones: bool,
    /// librdkafka properties that are no secret, as NAME=VALUE
    #[arg(long)]
    pub properties: Vec<Property>,
    /// librdkafka properties whose values are in the environment, as NAME=VARIABLE
    #[arg(long)]
    pub properties_from_env: Vec<Property>,
    /// A file of librdkafka properties, one NAME=VALUE a line
    #[arg(long, value_name = "FILE")]
    pub properties_file: Option<PathBuf>,
}

/// `NAME=VALUE`. It is checked later, because a parser's error would quote a misplaced secret.
#[derive(Clone)]
pub struct Property(String);

impl FromStr for Property {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

impl std::fmt::Debug for Property {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Property(..)")
    }
}

impl KafkaOptions {
    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::new(self.brokers.join(","), &self.group, &self.topics)
            .with_start(self.start.unwrap_or_default())
            .with_tombstones_skipped(self.skip_tombstones);
        if let Some(path) = &self.properties_file {
            let text = std::fs::read_to_string(path);
            let text = text
                .or_fail(ErrorKind::Settings, format_args!("could not read {}", path.display()))?;
            let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
            for (number, line) in
                lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']))
            {
                let (name, value) =
                    split(line, format_args!("line {number} of {}", path.display()))?;
                settings = settings.with_property(name, value);
            }
        }
        for Property(text) in &self.properties {
            let (name, value) = split(text, "each of `properties`")?;
            if is_secret(name) {
                let message = format!(
                    "{name} is a secret, so give it in properties_from_env or properties_file"
                );
                return Err(Error::new(ErrorKind::Settings, message));
            }
            settings = settings.with_property(name, value);
        }
        for Property(text) in &self.properties_from_env {
            let (name, variable) = split(text, "each of `properties_from_env`")?;
            // The variable goes unnamed, in case the secret itself was put in its place.
            let unset = format!(
                "the environment variable that properties_from_env names for {name} is not set"
            );
            let value =
                std::env::var(variable).map_err(|_| Error::new(ErrorKind::Settings, unset))?;
            settings = settings.with_property(name, value);
        }
        settings.validate().or_fail(ErrorKind::Settings, UNUSABLE).map(|()| settings)
    }
}

fn split(text: &str, what: impl std::fmt::Display) -> Result<(&str, &str)> {
    let parts = text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
    parts.ok_or_else(|| {
        Error::new(ErrorKind::Settings, format!("{what} must have the form NAME=VALUE"))
    })
}

#[async_trait]
impl Endless for KafkaOptions {
    fn describe(&self) -> String {
        format!(
            "Kafka {} at {}, as the group {}",
            self.topics.join(", "),
            self.brokers.join(","),
            self.group
        )
    }

    fn validate(&self) -> Result<()> {
        self.settings().map(drop)
    }

    async fn check(&self) -> Result<String> {
        let settings = self.settings()?;
        let partitions =
            blocking(move || settings.check().or_fail(ErrorKind::Input, UNUSABLE)).await?;
        Ok(format!("{}: {partitions} partitions", self.describe()))
    }

    async fn open(&self, around: Surroundings<'_>) -> Result<Opened> {
        let source = KafkaSource::new(self.settings()?, around.reading.clone());
        let source = source.or_fail(ErrorKind::Settings, UNUSABLE)?;
        Ok(Opened { lag: Some(source.lag()), ..Opened::new(source) })
    }
}
