//! Arrow input declares its types, so only times need a look at the values.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType as Arrow, Fields, TimeUnit};
use bricksink_schema::{DataType, MAX_DECIMAL_PRECISION};

use super::numbers::Numbers;
use super::shape::{Shape, kind};

pub(super) fn observe_fields(shape: &mut Shape, fields: &Fields, arrays: &[ArrayRef], block: u64) {
    let Some(members) = shape.add_object() else { return };
    members.begin_object();
    for ((field, array), index) in fields.iter().zip(arrays).zip(0..) {
        observe(members.add(field.name(), (block, index)), array, block);
    }
    shape.limit_members();
}

fn observe(shape: &mut Shape, array: &ArrayRef, block: u64) {
    let last_child = || array.to_data().child_data().last().cloned().map(make_array);
    match array.data_type() {
        Arrow::Null => {}
        Arrow::Boolean => shape.kinds |= kind::BOOLEAN,
        Arrow::Date32 | Arrow::Date64 => shape.kinds |= kind::DATE,
        Arrow::Timestamp(TimeUnit::Nanosecond, _) if has_nanoseconds(array) => {
            shape.kinds |= kind::TEXT;
        }
        Arrow::Timestamp(_, Some(_)) => shape.kinds |= kind::INSTANT,
        Arrow::Timestamp(_, None) => shape.kinds |= kind::WALL_CLOCK,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            shape.kinds |= kind::BYTES;
        }
        Arrow::Struct(fields) => observe_fields(shape, fields, array.as_struct().columns(), block),
        Arrow::Map(..) => {
            let [keys, values] = shape.add_map();
            observe(keys, array.as_map().keys(), block);
            observe(values, array.as_map().values(), block);
        }
        Arrow::List(_)
        | Arrow::LargeList(_)
        | Arrow::FixedSizeList(..)
        | Arrow::ListView(_)
        | Arrow::LargeListView(_) => {
            last_child().iter().for_each(|elements| observe(shape.add_list(), elements, block));
        }
        Arrow::Dictionary(..) | Arrow::RunEndEncoded(..) => {
            last_child().iter().for_each(|values| observe(shape, values, block));
        }
        other => match number(other) {
            Some((data_type, numbers)) => shape.merge(Shape::declared_number(data_type, numbers)),
            None => shape.kinds |= kind::TEXT,
        },
    }
}

fn has_nanoseconds(array: &ArrayRef) -> bool {
    array.as_primitive::<TimestampNanosecondType>().iter().flatten().any(|nanos| nanos % 1000 != 0)
}

fn number(arrow: &Arrow) -> Option<(DataType, Numbers)> {
    let integer = |data_type, digits| Some((data_type, Numbers::of_digits(digits, 0, true)));
    let decimal = |precision: u8, scale: i8| {
        let whole_digits = (i64::from(precision) - i64::from(scale)).max(0);
        let scale = scale.max(0);
        let precision = u8::try_from(whole_digits + i64::from(scale)).ok();
        let precision = precision.filter(|&precision| precision <= MAX_DECIMAL_PRECISION)?;
        let numbers = Numbers::of_digits(whole_digits, scale.into(), false);
        Some((DataType::Decimal { precision, scale: scale as u8 }, numbers))
    };
    match *arrow {
        Arrow::Int8 => integer(DataType::TinyInt, 3),
        Arrow::Int16 | Arrow::UInt8 => integer(DataType::SmallInt, 5),
        Arrow::Int32 | Arrow::UInt16 => integer(DataType::Int, 10),
        Arrow::Int64 | Arrow::UInt32 => integer(DataType::BigInt, 19),
        Arrow::UInt64 => decimal(20, 0),
        Arrow::Float16 | Arrow::Float32 => Some((DataType::Float, Numbers::FLOATS)),
        Arrow::Float64 => Some((DataType::Double, Numbers::FLOATS)),
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale) => decimal(precision, scale),
        _ => None,
    }
}
