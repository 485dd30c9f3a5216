//! Takes over an Arrow column whose values the conversion rules would all keep as they are.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{
    Array, ArrayRef, ListArray, MapArray, StructArray, TimestampMicrosecondArray, new_null_array,
};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType as Arrow, FieldRef, TimeUnit};
use bricksink_schema::DataType;

use crate::column::repeats;
use crate::convert::{Clock, DAYS, MICROS};
use crate::json::Cursor;

/// `array` with the type `arrow`, which is that of `column`. `None` if any value has to be
/// converted or rejected.
pub(crate) fn adopt(
    array: &ArrayRef,
    column: &DataType,
    arrow: &Arrow,
    clock: &Clock,
) -> Option<ArrayRef> {
    use DataType::{BigInt, Int, SmallInt, TinyInt};

    let given = array.data_type();
    match (column, given, arrow) {
        (_, Arrow::Null, _) => Some(new_null_array(arrow, array.len())),
        (_, Arrow::Dictionary(_, values), _) => adopt(&cast(array, values)?, column, arrow, clock),
        (TinyInt | SmallInt | Int | BigInt, ..) if given.is_integer() => cast(array, arrow),
        (DataType::Boolean, Arrow::Boolean, _)
        | (DataType::Float, Arrow::Float32, _)
        | (DataType::Double, Arrow::Float32 | Arrow::Float64, _)
        | (DataType::Binary, Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView, _) => {
            cast(array, arrow)
        }
        (DataType::String, ..) if given.is_string() => cast(array, arrow),
        (&DataType::Char(length), ..) if given.is_string() => {
            texts_if(array, |text| text.chars().count() == length as usize)
        }
        (&DataType::Varchar(most), ..) if given.is_string() => {
            let most = most as usize;
            texts_if(array, |text| text.len() <= most || text.chars().count() <= most)
        }
        (DataType::Variant, ..) if given.is_string() => texts_if(array, |text| {
            let raw = Cursor::new(text, 0).raw(true);
            raw.is_ok_and(|raw| !raw.is_spaced && raw.text.len() == text.len())
        }),
        (&DataType::Decimal { precision, scale }, &Arrow::Decimal128(_, given_scale), _)
            if given_scale == scale as i8 =>
        {
            let decimals = array.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(precision).ok()?;
            Some(Arc::new(decimals.clone().with_data_type(arrow.clone())))
        }
        (DataType::Date, Arrow::Date32, _) => {
            let mut dates = array.as_primitive::<Date32Type>().iter().flatten();
            dates.all(|days| DAYS.contains(&days.into())).then(|| array.clone())
        }
        (DataType::Timestamp, Arrow::Timestamp(_, None), _) if !clock.is_utc() => None,
        (DataType::Timestamp | DataType::TimestampNtz, Arrow::Timestamp(unit, _), _) => {
            timestamps(array, *unit, arrow)
        }
        (
            DataType::Array { element, .. },
            Arrow::List(_) | Arrow::LargeList(_),
            Arrow::List(field),
        ) => list(array, element, field, clock),
        (DataType::Map { key, value, .. }, Arrow::Map(..), Arrow::Map(field, _))
            if key.is_text() =>
        {
            map(array, [key, value], field, clock)
        }
        (DataType::Struct(fields), Arrow::Struct(given), Arrow::Struct(wanted))
            if given.len() == wanted.len() =>
        {
            let parts = array.as_struct();
            let adopted = fields.iter().zip(wanted).map(|(field, wanted)| {
                let part = parts.column_by_name(field.name())?;
                adopt(part, field.data_type(), wanted.data_type(), clock)
            });
            let (adopted, nulls) = (adopted.collect::<Option<_>>()?, array.nulls().cloned());
            let array =
                StructArray::try_new_with_length(wanted.clone(), adopted, nulls, array.len());
            Some(Arc::new(array.ok()?))
        }
        _ => None,
    }
}

/// A timestamp array's values in its own unit.
pub(super) fn ticks(array: &dyn Array, unit: TimeUnit) -> &ScalarBuffer<i64> {
    match unit {
        TimeUnit::Second => array.as_primitive::<TimestampSecondType>().values(),
        TimeUnit::Millisecond => array.as_primitive::<TimestampMillisecondType>().values(),
        TimeUnit::Microsecond => array.as_primitive::<TimestampMicrosecondType>().values(),
        TimeUnit::Nanosecond => array.as_primitive::<TimestampNanosecondType>().values(),
    }
}

pub(super) fn ticks_a_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// Fails where Arrow would by default put a null.
fn cast(array: &ArrayRef, arrow: &Arrow) -> Option<ArrayRef> {
    if array.data_type() == arrow {
        return Some(array.clone());
    }
    cast_with_options(array, arrow, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

fn texts_if(array: &ArrayRef, test: impl Fn(&str) -> bool) -> Option<ArrayRef> {
    cast(array, &Arrow::Utf8).filter(|texts| texts.as_string::<i32>().iter().flatten().all(test))
}

fn timestamps(array: &ArrayRef, unit: TimeUnit, arrow: &Arrow) -> Option<ArrayRef> {
    let ticks = ticks(array, unit);
    let micros = match unit {
        TimeUnit::Microsecond => ticks.clone(),
        TimeUnit::Nanosecond => ticks.iter().map(|nanos| nanos.div_euclid(1000)).collect(),
        _ => ticks.iter().map(|it| it.saturating_mul(1_000_000 / ticks_a_second(unit))).collect(),
    };
    let times = TimestampMicrosecondArray::new(micros, array.nulls().cloned());
    let in_range = times.iter().flatten().all(|micros| MICROS.contains(&micros));
    in_range.then(|| Arc::new(times.with_data_type(arrow.clone())) as ArrayRef)
}

fn list(array: &ArrayRef, element: &DataType, field: &FieldRef, clock: &Clock) -> Option<ArrayRef> {
    let (Arrow::List(given) | Arrow::LargeList(given)) = array.data_type() else { return None };
    let array = cast(array, &Arrow::List(given.clone()))?;
    let list = array.as_list::<i32>();
    let (offsets, first, count) = from_zero(list.offsets());
    let elements = adopt(&list.values().slice(first, count), element, field.data_type(), clock)?;
    Some(Arc::new(
        ListArray::try_new(field.clone(), offsets, elements, list.nulls().cloned()).ok()?,
    ))
}

fn map(
    array: &ArrayRef,
    types: [&DataType; 2],
    field: &FieldRef,
    clock: &Clock,
) -> Option<ArrayRef> {
    let Arrow::Struct(entry) = field.data_type() else { return None };
    let map = array.as_map();
    let (offsets, first, count) = from_zero(map.offsets());
    let part = |index: usize| {
        let given = map.entries().column(index).slice(first, count);
        adopt(&given, types[index], entry[index].data_type(), clock)
    };
    let entries = StructArray::try_new(entry.clone(), vec![part(0)?, part(1)?], None).ok()?;
    let keys = entries.column(0).as_string::<i32>();
    let has_repeat = |pair: &[i32]| {
        repeats((pair[1] - pair[0]) as usize, |entry| keys.value(pair[0] as usize + entry))
    };
    if offsets.windows(2).any(has_repeat) {
        return None;
    }
    Some(Arc::new(
        MapArray::try_new(field.clone(), offsets, entries, map.nulls().cloned(), false).ok()?,
    ))
}

/// The offsets of a slice moved to start at zero, with the first element and the number of them.
fn from_zero(offsets: &OffsetBuffer<i32>) -> (OffsetBuffer<i32>, usize, usize) {
    let (first, end) = (offsets[0], offsets[offsets.len() - 1]);
    let moved =
        if first == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
    (moved, first as usize, (end - first) as usize)
}
