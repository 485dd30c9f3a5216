//! Arrow arrays together with their SQL types.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, RecordBatch, RecordBatchOptions,
    StructArray, UInt64Array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, concat, take};
use arrow::datatypes::{DataType, Schema, SchemaRef};

use super::{Field, Origin, Type, Value};
use crate::failure::{Result, fail};

/// An array whose Arrow type is `data_type.arrow()`.
#[derive(Debug, Clone)]
pub(crate) struct Column {
    pub(crate) data_type: Type,
    pub(crate) array: ArrayRef,
}

/// Named columns of equal length, each in the Arrow type of its field.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rows {
    pub(crate) fields: Vec<Field>,
    pub(crate) arrays: Vec<ArrayRef>,
    pub(crate) count: usize,
}

impl Column {
    pub(crate) fn from_arrow(array: &ArrayRef) -> Result<Self> {
        let data_type = Type::from_arrow(array.data_type(), Origin::Query)?;
        Ok(Self { array: convert(array, &data_type.arrow())?, data_type })
    }

    pub(crate) fn from_values(values: Vec<Value>, data_type: &Type) -> Result<Self> {
        Ok(Self { array: Value::collect(values, data_type)?, data_type: data_type.clone() })
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Value> + '_ {
        (0..self.array.len()).map(|row| Value::read(&self.array, row))
    }

    /// Applies [`Value::rewrite`] to each row.
    pub(crate) fn rewrite(&self, change: impl Fn(Value, &Type) -> Result<Value>) -> Result<Self> {
        let values = self.values().map(|value| value.rewrite(&self.data_type, &change));
        Self::from_values(values.collect::<Result<_>>()?, &self.data_type)
    }

    /// For a condition: true where it holds, false where it is false or NULL.
    pub(crate) fn holds(&self) -> Result<BooleanArray> {
        if !matches!(self.data_type, Type::Boolean | Type::Void) {
            let found = &self.data_type;
            fail!("DATATYPE_MISMATCH", "A condition must be boolean, not {found}.");
        }
        let truth = convert(&self.array, &DataType::Boolean)?;
        Ok(truth.as_boolean().iter().map(|value| Some(value == Some(true))).collect())
    }
}

impl Rows {
    pub(crate) fn from_values(fields: Vec<Field>, rows: Vec<Vec<Value>>) -> Result<Self> {
        let count = rows.len();
        let rows = rows.into_iter().map(Value::List).collect();
        let whole = Value::collect(rows, &Type::Struct(fields.clone()))?;
        Ok(Self { fields, arrays: whole.as_struct().columns().to_vec(), count })
    }

    /// One row of BIGINT counts, as data-changing statements return.
    pub(crate) fn counts(counts: &[(&str, usize)]) -> Result<Self> {
        let fields = counts.iter().map(|(name, _)| Field::new(*name, Type::Long)).collect();
        let row = counts.iter().map(|(_, count)| Value::Integer(*count as i64)).collect();
        Self::from_values(fields, vec![row])
    }

    /// Joins parts that all have `fields`.
    pub(crate) fn concat(fields: &[Field], parts: &[Self]) -> Result<Self> {
        let arrays = fields.iter().enumerate().map(|(index, field)| {
            let pieces: Vec<&dyn Array> = parts.iter().map(|part| &*part.arrays[index]).collect();
            Ok(if pieces.is_empty() { nulls(&field.data_type, 0) } else { concat(&pieces)? })
        });
        let count = parts.iter().map(|part| part.count).sum();
        Ok(Self { fields: fields.to_vec(), arrays: arrays.collect::<Result<_>>()?, count })
    }

    pub(crate) fn push(&mut self, name: &str, column: Column) {
        self.fields.push(Field::new(name, column.data_type));
        self.arrays.push(column.array);
    }

    pub(crate) fn column(&self, index: usize) -> Column {
        Column {
            data_type: self.fields[index].data_type.clone(),
            array: self.arrays[index].clone(),
        }
    }

    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (Value, &Field)> {
        self.arrays.iter().map(move |array| Value::read(array, row)).zip(&self.fields)
    }

    pub(crate) fn take(&self, rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let rows = UInt64Array::from_iter_values(rows.into_iter().map(|row| row as u64));
        let arrays = self.arrays.iter().map(|array| Ok(take(array, &rows, None)?));
        let arrays = arrays.collect::<Result<_>>()?;
        Ok(Self { fields: self.fields.clone(), arrays, count: rows.len() })
    }

    pub(crate) fn slice(&self, start: usize, count: usize) -> Self {
        let arrays = self.arrays.iter().map(|array| array.slice(start, count)).collect();
        Self { fields: self.fields.clone(), arrays, count }
    }

    /// The rows under `schema`, which has the same shape but may use other names.
    pub(crate) fn batch(&self, schema: SchemaRef) -> Result<RecordBatch> {
        let arrays = self.arrays.iter().zip(schema.fields());
        let arrays = arrays.map(|(array, field)| convert(array, field.data_type()));
        let arrays = arrays.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.count));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}

/// The schema that DataFusion sees. SQL ignores the case of names, so all are lower case there.
pub(crate) fn folded_schema(fields: &[Field]) -> SchemaRef {
    let fields = fields.iter().map(|field| field.arrow().with_name(field.name.to_lowercase()));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn nulls(data_type: &Type, count: usize) -> ArrayRef {
    new_null_array(&data_type.arrow(), count)
}

/// Gives the same values another Arrow type of the same shape. Struct fields go by position.
pub(crate) fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), target) {
        (source, target) if source == target => array.clone(),
        (DataType::Struct(source), DataType::Struct(fields)) if source.len() == fields.len() => {
            let columns = array.as_struct().columns().iter().zip(fields);
            let columns = columns.map(|(column, field)| convert(column, field.data_type()));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?)
        }
        (DataType::List(_), DataType::List(element)) => {
            let list = array.as_list::<i32>();
            let items = convert(list.values(), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), list.offsets().clone(), items, nulls)?)
        }
        (DataType::Map(..), DataType::Map(entry, _)) => {
            let map = array.as_map();
            let entries =
                convert(&(Arc::new(map.entries().clone()) as ArrayRef), entry.data_type())?;
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::try_new(
                entry.clone(),
                map.offsets().clone(),
                entries,
                nulls,
                false,
            )?)
        }
        _ => cast_with_options(array, target, &CastOptions { safe: false, ..Default::default() })?,
    })
}
