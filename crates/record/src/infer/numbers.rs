use bricksink_schema::{DataType, MAX_DECIMAL_PRECISION};

use crate::convert::Number;

/// What a type must offer to hold a set of numbers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Numbers {
    whole_digits: i64,
    scale: i64,
    /// Whether one is too large for a BIGINT, or is written with a point or an exponent.
    exceeds_bigint: bool,
    exceeds_double: bool,
    is_fractional: bool,
}

impl Numbers {
    /// Any number that a DOUBLE can be.
    pub(super) const FLOATS: Self = Self {
        whole_digits: 309,
        scale: 0,
        exceeds_bigint: true,
        exceeds_double: false,
        is_fractional: true,
    };

    /// Any number of so many digits.
    pub(super) fn of_digits(whole_digits: i64, scale: i64, fits_bigint: bool) -> Self {
        Self {
            whole_digits,
            scale,
            exceeds_bigint: !fits_bigint,
            exceeds_double: whole_digits + scale > 15,
            is_fractional: scale > 0,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, number: &Number<'_>) {
        let (whole_digits, scale) = number.extent();
        let is_plain = number.is_plain_integer();
        let is_short = whole_digits + scale <= 15;
        self.merge(Self {
            whole_digits,
            scale,
            exceeds_bigint: !is_plain || (!is_short && number.to_i64().is_err()),
            exceeds_double: !is_short && !self.exceeds_double && !survives_double(number),
            is_fractional: !is_plain,
        });
    }

    #[inline]
    pub(super) fn merge(&mut self, other: Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.exceeds_bigint |= other.exceeds_bigint;
        self.exceeds_double |= other.exceeds_double;
        self.is_fractional |= other.is_fractional;
    }

    pub(super) fn data_type(&self) -> DataType {
        if !self.exceeds_bigint {
            DataType::BigInt
        } else if self.is_fractional && !self.exceeds_double {
            DataType::Double
        } else if self.whole_digits + self.scale <= MAX_DECIMAL_PRECISION.into() {
            // The full precision leaves room for later, larger values.
            DataType::Decimal { precision: MAX_DECIMAL_PRECISION, scale: self.scale as u8 }
        } else {
            DataType::String
        }
    }
}

/// Whether the nearest DOUBLE prints as the same number. An integer must be exact.
fn survives_double(number: &Number<'_>) -> bool {
    if number.is_plain_integer() {
        return number.to_i64().is_ok_and(|integer| integer.unsigned_abs() <= 1 << 53);
    }
    let Ok(double) = number.to_f64() else { return false };
    let mut buffer = ryu::Buffer::new();
    let printed = Number::in_text(buffer.format_finite(double));
    printed.is_some_and(|printed| printed.significant_digits().eq(number.significant_digits()))
}
