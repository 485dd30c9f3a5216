//! Finds the file name that each record belongs under.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{RecordBatch, StringArray};
use bricksink_record::{Decoder, EpochUnit, FieldPath, Layout, Records, Rules};
use bricksink_schema::{DataType, Field, Schema};
use bricksink_sink::{Context, ErrorKind, Result};
use foldhash::HashMap;
use jiff::Timestamp;

use super::fields::{UNDECODABLE, WantedFields, row_for_each_record, text_at};
use crate::Intent;
use crate::staging::RANDOM_PART;
use crate::system_fields::SystemField;
use crate::template::{EVENT_TIME, Part, format_time, push_value};

const PARTITION_FIELD: &str = "__partition";

/// The partition, prefix and suffix templates as one, over the columns of [`WantedFields`].
pub(super) struct Router {
    steps: Vec<Step>,
    clock: Decoder,
}

enum Step {
    Text(String),
    Value(usize),
    /// A folder that is left out if the column is empty.
    OptionalFolder(usize),
    Time(TimeStep),
    /// The index of a system field.
    System(usize),
}

struct TimeStep {
    column: usize,
    format: String,
    /// Neighbouring records mostly have the same second.
    last: Option<(i64, String)>,
}

/// A chunk's distinct names, and which of them each row has.
pub(super) struct Routes {
    pub(super) names: Vec<String>,
    pub(super) name_of_row: Vec<usize>,
    /// Whether each row got the current time for want of its own.
    pub(super) is_untimed: Vec<bool>,
}

impl Router {
    pub(super) fn new(
        intent: &Intent,
        rules: &Rules,
        system: &[SystemField],
        wanted: &mut WantedFields,
    ) -> Result<Self> {
        let text = |text: &str| Part::Text(text.to_owned());
        let (mut steps, mut parts) = (Vec::new(), intent.partition.parts().to_vec());
        if parts.is_empty() {
            steps.push(Step::OptionalFolder(wanted.column(FieldPath::field(PARTITION_FIELD))));
        } else {
            parts.push(text("/"));
        }
        parts.extend_from_slice(intent.prefix.parts());
        parts.extend((!intent.prefix.parts().is_empty()).then(|| text("-")));
        parts.push(text(RANDOM_PART));
        match &intent.suffix {
            Some(suffix) => parts.extend_from_slice(suffix.parts()),
            None => parts.push(text(&intent.extension())),
        }
        steps.extend(parts.into_iter().map(|part| match part {
            Part::Text(text) => Step::Text(text),
            Part::Value(field) => match system.iter().position(|it| field.steps() == [&*it.0]) {
                Some(index) => Step::System(index),
                None => Step::Value(wanted.column(field)),
            },
            Part::Time(field, format) => {
                let is_event_time = field.steps() == [EVENT_TIME];
                let field = if is_event_time { intent.time_field.clone() } else { field };
                Step::Time(TimeStep { column: wanted.column(field), format, last: None })
            }
        }));

        let rules =
            Rules { epoch_unit: rules.epoch_unit.or(Some(EpochUnit::Seconds)), ..rules.clone() };
        let time = Schema::new(vec![Field::new(EVENT_TIME, DataType::Timestamp)]);
        let time = time.or_fail(ErrorKind::Settings, UNDECODABLE)?;
        let clock = Decoder::new(&time, &Layout::Arrow, &rules);
        Ok(Self { steps, clock: clock.or_fail(ErrorKind::Settings, UNDECODABLE)? })
    }

    pub(super) fn route(&mut self, fields: &RecordBatch, system: &[SystemField]) -> Result<Routes> {
        let columns: Vec<&StringArray> = fields.columns().iter().map(AsArray::as_string).collect();
        let mut seconds = vec![Vec::new(); columns.len()];
        for step in &self.steps {
            if let Step::Time(TimeStep { column, .. }) = *step
                && seconds[column].is_empty()
            {
                seconds[column] = read_seconds(&mut self.clock, fields, column)?;
            }
        }

        let (now, rows) = (Timestamp::now().as_second(), fields.num_rows());
        let (mut name, mut numbers) = (String::new(), HashMap::<String, usize>::default());
        let (mut name_of_row, mut is_untimed) = (Vec::with_capacity(rows), vec![false; rows]);
        for row in 0..rows {
            let value = |column: usize| text_at(columns[column], row).unwrap_or_default();
            name.clear();
            for step in &mut self.steps {
                match step {
                    Step::Text(text) => name.push_str(text),
                    Step::Value(column) => push_value(&mut name, value(*column)),
                    Step::System(index) => push_value(&mut name, &system[*index].1),
                    Step::OptionalFolder(column) if value(*column).is_empty() => {}
                    Step::OptionalFolder(column) => {
                        push_value(&mut name, value(*column));
                        name.push('/');
                    }
                    Step::Time(time) => {
                        let second = seconds[time.column][row];
                        is_untimed[row] |= second.is_none();
                        name.push_str(time.text(second.unwrap_or(now))?);
                    }
                }
            }
            let next = numbers.len();
            let known = numbers.get(&name).copied();
            name_of_row.push(known.unwrap_or_else(|| *numbers.entry(name.clone()).or_insert(next)));
        }
        let mut names = vec![String::new(); numbers.len()];
        numbers.into_iter().for_each(|(name, number)| names[number] = name);
        Ok(Routes { names, name_of_row, is_untimed })
    }
}

impl TimeStep {
    fn text(&mut self, second: i64) -> Result<&str> {
        let last = match self.last.take().filter(|(known, _)| *known == second) {
            Some(last) => last,
            None => {
                // The library's range ends a day short of the year 9999's.
                let time = Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
                (second, format_time(&self.format, time)?)
            }
        };
        Ok(&self.last.insert(last).1)
    }
}

/// Converting apart from the other fields lets a bad time be a missing one, and not a reject.
fn read_seconds(
    clock: &mut Decoder,
    fields: &RecordBatch,
    column: usize,
) -> Result<Vec<Option<i64>>> {
    let texts = RecordBatch::try_from_iter([(EVENT_TIME, fields.column(column).clone())]);
    let texts = Records::Arrow(texts.or_fail(ErrorKind::Input, UNDECODABLE)?);
    let decoded = clock.decode(&texts).or_fail(ErrorKind::Input, UNDECODABLE)?;
    let times = row_for_each_record(&decoded)?;
    let micros = times.column(0).as_primitive::<TimestampMicrosecondType>();
    Ok(micros.iter().map(|micros| Some(micros?.div_euclid(1_000_000))).collect())
}
