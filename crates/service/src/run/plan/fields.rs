//! The keys of a pipeline that remove, rename and add fields.

use bricksink_record::{AddedValue, FieldEdits, FieldPath};
use bricksink_sink::{Context, ErrorKind, Result};
use clap::Args;

use crate::Section;
use crate::options::parse;

#[derive(Args)]
pub(super) struct FieldKeys {
    #[arg(long)]
    remove: Vec<FieldPath>,
    #[arg(long, value_parser = renaming)]
    rename: Vec<(String, String)>,
    #[arg(long, value_parser = parse::pair)]
    add: Vec<(String, String)>,
    #[arg(long, value_parser = system_field)]
    add_system: Vec<(String, SystemValue)>,
}

#[derive(Clone, Copy)]
enum SystemValue {
    Time,
    Input,
    Host,
    Pipeline,
}

impl FieldKeys {
    pub(super) fn edits(self, section: &Section) -> Result<FieldEdits> {
        let mut add = Vec::new();
        for (name, value) in self.add {
            let is_literal = section.is_unquoted("add", &name) && FieldEdits::is_literal(&value);
            add.push((
                name,
                if is_literal { AddedValue::Literal(value) } else { AddedValue::Text(value) },
            ));
        }
        for (name, value) in self.add_system {
            add.push((name, value.of(section)?));
        }
        let edits = FieldEdits { remove: self.remove, rename: self.rename, add };
        edits.validate().map_err(|error| section.error("", format!("{section}: {error}")))?;
        Ok(edits)
    }
}

impl SystemValue {
    fn of(self, pipeline: &Section) -> Result<AddedValue> {
        Ok(match self {
            Self::Time => AddedValue::Time,
            Self::Input => AddedValue::Input,
            Self::Pipeline => AddedValue::Text(pipeline.name().to_owned()),
            Self::Host => {
                let host = hostname::get()
                    .or_fail(ErrorKind::Settings, "could not find this machine's name")?;
                AddedValue::Text(host.to_string_lossy().into_owned())
            }
        })
    }
}

fn system_field(text: &str) -> Result<(String, SystemValue), String> {
    let (name, value) = parse::pair(text)?;
    let value = match value.trim().to_lowercase().as_str() {
        "time" => SystemValue::Time,
        "input" => SystemValue::Input,
        "host" => SystemValue::Host,
        "pipeline" => SystemValue::Pipeline,
        _ => return Err(format!("`{name}` must be one of time, input, host and pipeline")),
    };
    Ok((name, value))
}

fn renaming(text: &str) -> Result<(String, String), String> {
    let own_field = |name: &str| match name
        .parse::<FieldPath>()
        .map_err(|error| error.to_string())?
        .steps()
    {
        [only] => Ok(only.clone()),
        _ => Err(format!(
            "`{name}` is inside another field; fill a column from it with the sink's `map`, or put \
             backticks around a name that has a dot"
        )),
    };
    let (old, new) = parse::pair(text)?;
    Ok((own_field(&old)?, own_field(&new)?))
}
