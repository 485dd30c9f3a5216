//! Which of a table's columns a load stages, and the helper columns that go with them.

use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use bricksink_record::{DecodeOptions, arrow_schema};
use bricksink_schema::{DataType, Field, Fill, Schema};
use bricksink_sink::{Context, ErrorKind, Result};

use crate::intent::settings_error;
use crate::{Intent, Mode, NewFields};

/// True in the rows that are deletions.
pub(crate) const DELETES: &str = "_bricksink_deletes";
/// A row's position in its batch's staged files.
pub(crate) const ROW: &str = "_bricksink_row";

/// True in the rows whose record had no field for a column.
pub(crate) fn absent_flag(column: usize) -> String {
    format!("_bricksink_absent_{column}")
}

/// The shape of a load's staged files: the data columns, then the absent flags, then [`DELETES`].
#[derive(Debug)]
pub(crate) struct Columns {
    pub(crate) table: Schema,
    pub(crate) mode: Mode,
    /// How to decode records for `table` so that they give `decoded`.
    pub(crate) decoding: DecodeOptions,
    /// The columns that records fill.
    pub(crate) decoded: Schema,
    /// Those, then the tracker. Every position below is in this list.
    pub(crate) data: Vec<Field>,
    pub(crate) keys: Vec<usize>,
    pub(crate) sequence: Option<usize>,
    /// The columns that have an absent flag.
    pub(crate) flagged: Vec<usize>,
    pub(crate) arrow: SchemaRef,
}

impl Columns {
    /// Fails if the intent names a column that the table lacks, or that cannot do the job.
    pub(crate) fn new(table: &Schema, intent: &Intent) -> Result<Self> {
        let find = |name: &str, role: &str| {
            table.field(name).ok_or_else(|| {
                let names: Vec<_> = table.fields().iter().map(Field::name).collect();
                let names = names.join(", ");
                settings_error(format!("the table has no column {name} {role}; it has {names}"))
            })
        };
        let keys = intent.keys.iter().map(|key| find(key, "to use as a key"));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let sequence = intent.sequence.as_ref().map(|name| find(name, "to use as the sequence"));
        let sequence = sequence.transpose()?;
        let tracker =
            intent.tracker.as_ref().map(|name| find(name, "for the tracker")).transpose()?;
        let mut left_out = Vec::from_iter(tracker);
        for rule in &intent.columns {
            if rule.is_skipped() {
                // Otherwise the rule can be about a field, and a misspelt one would do nothing.
                if intent.new_fields == NewFields::Ignore {
                    find(rule.name(), "to leave out")?;
                }
                left_out.extend(table.field(rule.name()));
            } else if is_left_to_table(find(rule.name(), "to map (give its type to add it)")?) {
                return Err(settings_error(format!("the table fills {} by itself", rule.name())));
            }
        }
        for key in &keys {
            check_key(key, intent.mode, left_out.contains(key))?;
        }
        if let Some(sequence) = sequence {
            check_sequence(sequence, left_out.contains(&sequence) || keys.contains(&sequence))?;
        }

        let is_filled = |field: &&Field| {
            let is_wanted = intent.mode != Mode::Delete && !left_out.contains(field);
            keys.contains(field) || sequence == Some(field) || is_wanted && !is_left_to_table(field)
        };
        let mut data: Vec<Field> = table.fields().iter().filter(is_filled).cloned().collect();
        let decoded = Schema::new(data.clone())
            .or_fail(ErrorKind::Settings, "no column of the table is left for records to fill")?;
        data.extend(tracker.cloned());

        let position = |wanted: &Field| data.iter().position(|field| field == wanted);
        let mut keys: Vec<_> = keys.into_iter().filter_map(position).collect();
        keys.sort_unstable();
        keys.dedup();
        let sequence = sequence.and_then(position);
        let needs_flag = |column: &usize| match intent.mode.has_keys() {
            true => !keys.contains(column) && sequence != Some(*column),
            false => data[*column].default().is_some(),
        };
        let flagged: Vec<_> = (0..decoded.fields().len()).filter(needs_flag).collect();
        let arrow = staged_schema(&data, &flagged, intent.mode)?;
        let mut decoding =
            DecodeOptions { track_absent: !flagged.is_empty(), ..intent.decode_options()? };
        let unfilled = table.fields().iter().filter(|field| decoded.field(field.name()).is_none());
        decoding.mapping.skip.extend(unfilled.map(|field| field.name().to_owned()));
        decoding.mapping.columns.retain(|column, _| decoded.field(column).is_some());
        let (table, mode) = (table.clone(), intent.mode);
        let columns = Self { table, mode, decoding, decoded, data, keys, sequence, flagged, arrow };
        columns.check_inserts()?;
        Ok(columns)
    }

    pub(crate) fn tracker(&self) -> Option<&ArrowField> {
        (self.data.len() > self.decoded.fields().len())
            .then(|| self.arrow.field(self.data.len() - 1))
    }

    /// The position in the staged files of a column's absent flag.
    pub(crate) fn flag_position(&self, column: usize) -> Option<usize> {
        self.flagged.binary_search(&column).ok().map(|nth| self.data.len() + nth)
    }

    /// The position of a table's column among the data columns, if it is staged.
    pub(crate) fn position_of(&self, column: &Field) -> Option<usize> {
        self.data.iter().position(|field| field.name() == column.name())
    }

    /// The table's columns that no record fills.
    pub(crate) fn unstaged(&self) -> impl Iterator<Item = &Field> {
        self.table.fields().iter().filter(|field| self.position_of(field).is_none())
    }

    fn check_inserts(&self) -> Result<()> {
        let inserts = !matches!(self.mode, Mode::Update | Mode::Delete);
        match self.unstaged().find(|field| !field.is_nullable() && field.fill().is_none()) {
            Some(field) if inserts => Err(settings_error(format!(
                "{} is NOT NULL, so it cannot be left out",
                field.name()
            ))),
            _ => Ok(()),
        }
    }
}

fn is_left_to_table(field: &Field) -> bool {
    field.is_generated() || field.is_identity()
}

fn check_key(key: &Field, mode: Mode, is_left_out: bool) -> Result<()> {
    let takes_values = matches!(key.fill(), Some(Fill::Identity { accepts_values: true, .. }));
    let problem = match key.data_type() {
        _ if is_left_out => "it is left out of the load".to_owned(),
        _ if mode == Mode::Merge && is_left_to_table(key) && !takes_values => {
            "the table makes its values, so an inserted row would get another key; --mode update \
             can match on it"
                .to_owned()
        }
        inexact @ (DataType::Float | DataType::Double) => format!("{inexact} values are not exact"),
        other if !is_ordered(other) => format!("{other} values cannot be compared"),
        _ => return Ok(()),
    };
    Err(settings_error(format!("{} cannot be a key: {problem}", key.name())))
}

fn check_sequence(column: &Field, has_other_role: bool) -> Result<()> {
    let problem = if has_other_role || is_left_to_table(column) {
        "it must be a column that records fill, and not a key"
    } else if !is_ordered(column.data_type()) {
        "its values have no order"
    } else {
        return Ok(());
    };
    Err(settings_error(format!("{} cannot be the sequence: {problem}", column.name())))
}

fn is_ordered(data_type: &DataType) -> bool {
    !matches!(
        data_type,
        DataType::Array { .. } | DataType::Map { .. } | DataType::Struct(_) | DataType::Variant
    )
}

fn staged_schema(data: &[Field], flagged: &[usize], mode: Mode) -> Result<SchemaRef> {
    // A deletion, a partial update and a defaulted column all leave gaps in NOT NULL columns.
    let may_have_gaps =
        |field: &Field| field.is_nullable() || mode.has_keys() || field.default().is_some();
    let data = data.iter().map(|field| field.clone().with_nullable(may_have_gaps(field)));
    let data =
        Schema::new(data.collect()).or_fail(ErrorKind::Settings, "the columns cannot be staged")?;
    let flags = flagged.iter().map(|column| absent_flag(*column));
    let flags = flags.chain(mode.has_keys().then(|| DELETES.to_owned()));
    let flags = flags.map(|name| Arc::new(ArrowField::new(name, ArrowType::Boolean, false)));
    let fields: Vec<_> = arrow_schema(&data).fields().iter().cloned().chain(flags).collect();
    Ok(Arc::new(ArrowSchema::new(fields)))
}
