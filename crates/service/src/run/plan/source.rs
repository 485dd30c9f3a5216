//! `[sources.NAME]`.

use std::sync::Arc;

use bricksink_sink::Result;
use clap::{Args, ValueEnum};

use super::placed;
use crate::sources::{Endless, follow, http};
use crate::{InputOptions, Section};

#[derive(Clone)]
pub(in crate::run) struct Source {
    pub(in crate::run) name: String,
    pub(in crate::run) endless: Arc<dyn Endless>,
    pub(super) input: InputOptions,
    /// Whether each of several pipelines would get every record.
    pub(super) can_be_shared: bool,
}

#[derive(Args)]
struct SourceKeys {
    #[arg(long = "type", ignore_case = true)]
    kind: Kind,
    /// For those who read the file.
    #[arg(long = "description")]
    _description: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    Files,
    Http,
    Kafka,
}

impl Source {
    pub(super) fn of(section: &Section) -> Result<Self> {
        let (keys, rest) = section.split::<SourceKeys>();
        let SourceKeys { kind, .. } = keys.parse_alone()?;
        let (input, own) = rest.split::<InputOptions>();
        let input: InputOptions = input.parse()?;
        let endless: Arc<dyn Endless> = match kind {
            Kind::Files => {
                let paths = Vec::from_iter(input.inputs.iter().map(|path| section.resolve(path)));

                let options = own.parse()?;
                if paths.is_empty() {
                    return Err(section.error("inputs", format!("{section} lacks `inputs`")));
                }
                follow::watch(&paths, &options)
            }
            _ if section.has("inputs") => {
                return Err(section.error("inputs", "`inputs` needs type = \"files\""));
            }
            Kind::Http => Arc::new(own.parse::<http::HttpOptions>()?),
            #[cfg(feature = "kafka")]
            Kind::Kafka => Arc::new(own.parse::<crate::sources::kafka::KafkaOptions>()?),
            #[cfg(not(feature = "kafka"))]
            Kind::Kafka => {
                return Err(
                    section.error("type", "this program was built without the `kafka` feature")
                );
            }
        };
        placed(section, endless.validate())?;
        placed(section, input.reading(serde_json::Value::Null, None))?;
        Ok(Self {
            name: section.name().to_owned(),
            endless,
            input: InputOptions { inputs: Vec::new(), ..input },
            can_be_shared: kind == Kind::Files,
        })
    }
}
