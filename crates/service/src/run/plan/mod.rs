//! `[pipelines.NAME]`: a source, a sink, and what happens to the fields in between.

mod fields;
mod sink;
mod source;

use std::collections::BTreeSet;
use std::path::Path;

use bricksink_sink::{Error, ErrorKind, Result};
use clap::Args;

use self::fields::FieldKeys;
pub(super) use self::sink::{Sink, Target};
pub(super) use self::source::Source;
use crate::config::suggestion;
use crate::{Config, Section};

/// Which of a file's pipelines run.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Which pipelines")]
pub struct Selection {
    /// Also switch on the sinks that name this environment
    #[arg(long, value_name = "NAME")]
    pub environment: Option<String>,
    /// Only pipelines whose sink has this tag (repeatable: any of them)
    #[arg(long, value_name = "TAG")]
    pub tag: Vec<String>,
}

/// Every pipeline of a file, whether it is to run or not.
pub(super) struct Plan {
    pipelines: Vec<Pipeline>,
}

pub(super) struct Pipeline {
    pub(super) name: String,
    pub(super) description: Option<String>,
    pub(super) source: Source,
    /// Its options have the source's format, and the pipeline's name and field edits.
    pub(super) sink: Sink,
    section: Section,
}

#[derive(Args)]
struct PipelineKeys {
    #[arg(long)]
    source: String,
    #[arg(long)]
    sink: String,
    #[arg(long)]
    description: Option<String>,
    #[command(flatten)]
    fields: FieldKeys,
}

/// The pipelines that do not run, each with the reason.
pub(super) type LeftOut = Vec<(String, String)>;

impl Plan {
    /// Finds every mistake that can be found without the network or any credential, also in what is
    /// switched off. `state_dir` is for the sinks that name none.
    pub(super) fn read(config: &Config, state_dir: Option<&Path>) -> Result<Self> {
        let sources =
            config.sections("sources")?.iter().map(Source::of).collect::<Result<Vec<_>>>()?;
        let sinks = config.sections("sinks")?;
        let sinks =
            sinks.iter().map(|section| Sink::of(section, state_dir)).collect::<Result<Vec<_>>>()?;
        let pipelines = config.sections("pipelines")?;
        let pipelines =
            pipelines.into_iter().map(|section| Pipeline::of(section, &sources, &sinks));
        Ok(Self { pipelines: pipelines.collect::<Result<_>>()? })
    }

    pub(super) fn choose(self, selection: &Selection) -> Result<(Vec<Pipeline>, LeftOut)> {
        let tags = BTreeSet::from_iter(self.pipelines.iter().flat_map(|it| &it.sink.tags));
        if let Some(tag) =
            selection.tag.iter().find(|tag| !tags.iter().any(|it| it.eq_ignore_ascii_case(tag)))
        {
            let message =
                format!("no pipeline's sink has the tag `{tag}`{}", suggestion(tag, tags));
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let (mut chosen, mut left_out) = (Vec::<Pipeline>::new(), Vec::new());
        for pipeline in self.pipelines {
            if let Some(why) = pipeline.sink.why_off(selection) {
                left_out.push((pipeline.name, why));
                continue;
            }
            let source = &pipeline.source;
            if let Some(other) =
                chosen.iter().find(|it| it.source.name == source.name && !source.can_be_shared)
            {
                let problem = format!(
                    "the source `{}` already feeds the pipeline {}, and gives each record only once; \
                     write a second source",
                    source.name, other.name
                );
                return Err(pipeline.section.error("source", problem));
            }
            chosen.push(pipeline);
        }
        Ok((chosen, left_out))
    }
}

impl Pipeline {
    fn of(section: Section, sources: &[Source], sinks: &[Sink]) -> Result<Self> {
        let name = section.name().to_owned();
        if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        {
            return Err(
                section.error("", "a pipeline's name may have only letters, digits, `_` and `-`")
            );
        }
        let keys: PipelineKeys = section.parse_alone()?;
        let source = find(&section, ("source", &keys.source), sources, |it| &it.name)?;
        let mut sink = find(&section, ("sink", &keys.sink), sinks, |it| &it.name)?;
        let mut input = source.input.clone();
        input.fields = keys.fields.edits(&section)?;
        if input.no_header && !input.fields.is_empty() {
            let problem = "its fields cannot be changed: with `no_header`, cells have no names";
            return Err(section.error("source", problem));
        }
        let (own_input, state) = sink.target.input_and_state();
        (*own_input, state.pipeline) = (input, Some(name.clone()));
        Ok(Self { name, description: keys.description, source, sink, section })
    }
}

fn find<T: Clone>(
    section: &Section,
    (key, name): (&str, &str),
    all: &[T],
    name_of: fn(&T) -> &String,
) -> Result<T> {
    all.iter().find(|it| name_of(it) == name).cloned().ok_or_else(|| {
        section.error(
            key,
            format!("there is no [{key}s.{name}]{}", suggestion(name, all.iter().map(name_of))),
        )
    })
}

/// Gives a section's line to a failure of its settings as a whole.
fn placed<T>(section: &Section, result: Result<T>) -> Result<T> {
    result.map_err(|error| section.error("", format!("{section}: {}", error.with_causes())))
}
