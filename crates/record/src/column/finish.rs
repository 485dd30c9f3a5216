//! Hands a column's values over as an Arrow array, leaving the column empty.

use std::sync::Arc;

use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType as Arrow;

use super::buffers::spread;
use super::{Column, Gap, Values};
use crate::Result;

impl Column {
    /// Which of `len` rows did not mention the column, unless all did.
    pub(crate) fn absent(&mut self, len: usize) -> Option<BooleanBuffer> {
        if self.len == 0 {
            return (len > 0).then(|| BooleanBuffer::new_set(len));
        }
        self.fill_absent(len);
        without(self.gaps.iter().filter(|gap| gap.is_absent), len).map(|present| !&present)
    }

    /// Whether no row of this block has given the column anything.
    pub(crate) fn is_untouched(&self) -> bool {
        self.len == 0
    }

    /// Gets ready for a new block.
    pub(crate) fn clear(&mut self) {
        self.truncate(0);
        self.was_mentioned = false;
    }

    pub(crate) fn finish(&mut self, len: usize, arrow: &Arrow) -> Result<ArrayRef> {
        self.fill_absent(len);
        let nulls = without(self.gaps.iter(), len).map(NullBuffer::new);
        let array = match &mut self.values {
            Values::Boolean(values) => {
                let values = spread(values, nulls.as_ref());
                let bits = BooleanBuffer::collect_bool(len, |row| values[row]);
                Arc::new(BooleanArray::new(bits, nulls))
            }
            Values::TinyInt(values) => primitive::<Int8Type>(values, nulls, arrow),
            Values::SmallInt(values) => primitive::<Int16Type>(values, nulls, arrow),
            Values::Int(values) => primitive::<Int32Type>(values, nulls, arrow),
            Values::BigInt(values) => primitive::<Int64Type>(values, nulls, arrow),
            Values::Float(values) => primitive::<Float32Type>(values, nulls, arrow),
            Values::Double(values) => primitive::<Float64Type>(values, nulls, arrow),
            Values::Decimal { values, .. } => primitive::<Decimal128Type>(values, nulls, arrow),
            Values::Date(values) => primitive::<Date32Type>(values, nulls, arrow),
            Values::Timestamp { values, .. } => {
                primitive::<TimestampMicrosecondType>(values, nulls, arrow)
            }
            Values::Text(texts) if *arrow == Arrow::Binary => Arc::new(texts.finish_binary(nulls)?),
            Values::Text(texts) | Values::Variant(texts) => Arc::new(texts.finish_text(nulls)?),
            Values::Binary(binaries) => Arc::new(binaries.finish_binary(nulls)?),
            Values::List(list) => list.finish(nulls)?,
            Values::Map(map) => map.finish(nulls)?,
            Values::Struct(fields) => fields.finish(len, nulls)?,
        };
        self.gaps.clear();
        (self.len, self.gap_rows) = (0, 0);
        Ok(array)
    }
}

/// A bit for each row, set outside the gaps. `None` if there are no gaps.
fn without<'a>(gaps: impl Iterator<Item = &'a Gap>, len: usize) -> Option<BooleanBuffer> {
    let mut gaps = gaps.peekable();
    gaps.peek()?;
    let mut words = vec![u64::MAX; len.div_ceil(64)];
    for gap in gaps {
        let (mut row, end) = (gap.rows.start, gap.rows.end);
        while row < end {
            let count = (end - row).min(64 - row % 64);
            words[row as usize / 64] &= !(u64::MAX >> (64 - count) << (row % 64)).to_le();
            row += count;
        }
    }
    Some(BooleanBuffer::new(Buffer::from_vec(words), 0, len))
}

fn primitive<T: ArrowPrimitiveType>(
    values: &mut Vec<T::Native>,
    nulls: Option<NullBuffer>,
    arrow: &Arrow,
) -> ArrayRef {
    let values = spread(values, nulls.as_ref());
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(arrow.clone()))
}
