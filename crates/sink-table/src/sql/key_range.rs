//! A key range as a condition on the table.

use bricksink_schema::DataType;
use bricksink_sql::quote_literal;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use crate::change::{Bound, KeyRange};

/// Longer bounds would swell the statement, and Delta's statistics hold only a prefix anyway.
const LONGEST_TEXT: usize = 256;

/// `None` leaves the range out, which is slower and never wrong.
pub(super) fn condition(column: &str, data_type: &DataType, range: &KeyRange) -> Option<String> {
    let (least, greatest) = range.bounds.as_ref()?;
    let (least, greatest) = (literal(least, data_type)?, literal(greatest, data_type)?);
    Some(format!("{column} >= {least} AND {column} <= {greatest}"))
}

fn literal(bound: &Bound, data_type: &DataType) -> Option<String> {
    let number = match bound {
        Bound::Text(text) => return (text.len() <= LONGEST_TEXT).then(|| quote_literal(text)),
        Bound::Number(number) => *number,
    };
    let time =
        || Some(since_1970(SignedDuration::from_micros(number))?.strftime("%Y-%m-%d %H:%M:%S%.6f"));
    Some(match data_type {
        DataType::Date => {
            format!("DATE '{}'", since_1970(SignedDuration::from_hours(number * 24))?.date())
        }
        DataType::Timestamp => format!("TIMESTAMP '{}+00:00'", time()?),
        DataType::TimestampNtz => format!("CAST('{}' AS TIMESTAMP_NTZ)", time()?),
        DataType::Decimal { scale: scale @ 1.., .. } => {
            let digits = format!("{:01$}", number.unsigned_abs(), usize::from(*scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(*scale));
            let sign = if number < 0 { "-" } else { "" };
            format!("CAST('{sign}{whole}.{fraction}' AS {data_type})")
        }
        _ => number.to_string(),
    })
}

fn since_1970(elapsed: SignedDuration) -> Option<DateTime> {
    datetime(1970, 1, 1, 0, 0, 0, 0).checked_add(elapsed).ok()
}
