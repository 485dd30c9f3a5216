use std::hint::{cold_path, select_unpredictable};

use super::Problem;
use crate::scan::{byte_at, digits};

/// A decimal number, scanned once. Conversions work from its digits, never through a float.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Number<'a> {
    written: &'a [u8],
    pub(crate) is_negative: bool,
    /// All the digits as one integer. It has wrapped if there are more than 19.
    mantissa: u64,
    digit_count: usize,
    /// The power of ten by which the mantissa is multiplied.
    exponent: i64,
}

/// What is left when a number is cut to a whole one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rest {
    Nothing,
    UnderHalf,
    HalfOrMore,
}

const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

impl<'a> Number<'a> {
    /// The JSON number at `start`, or the place that lacks a digit.
    #[inline(always)]
    pub(crate) fn in_json(bytes: &'a [u8], start: usize) -> Result<Self, usize> {
        Self::scan::<true>(bytes, start)
    }

    /// The number that all of `text` spells. Beyond JSON, it may be `+7`, `007`, `.5` or `5.`.
    pub(crate) fn in_text(text: &'a str) -> Option<Self> {
        Self::in_bytes(text.as_bytes())
    }

    #[inline(always)]
    pub(super) fn in_bytes(text: &'a [u8]) -> Option<Self> {
        Self::scan::<false>(text, 0).ok().filter(|it| it.written.len() == text.len())
    }

    #[inline(always)]
    fn scan<const JSON: bool>(bytes: &'a [u8], start: usize) -> Result<Self, usize> {
        let sign = byte_at(bytes, start);
        let is_negative = sign == b'-';
        let first = start + usize::from(is_negative | (!JSON & (sign == b'+')));
        let (mut mantissa, mut at) = digits(bytes, first, 0);
        let mut digit_count = at - first;
        let longest = select_unpredictable(byte_at(bytes, first) == b'0', 1, usize::MAX);
        if JSON && (digit_count == 0 || digit_count > longest) {
            return Err(first);
        }
        let mut exponent = 0;
        if byte_at(bytes, at) == b'.' {
            let fraction = at + 1;
            (mantissa, at) = digits(bytes, fraction, mantissa);
            if JSON && at == fraction {
                return Err(at);
            }
            digit_count += at - fraction;
            exponent = -((at - fraction) as i64);
        }
        if !JSON && digit_count == 0 {
            return Err(at);
        }
        if byte_at(bytes, at) | 0x20 == b'e' {
            cold_path();
            let (power, end) = scan_exponent(bytes, at + 1)?;
            exponent += power;
            at = end;
        }
        let written = &bytes[start..at];
        Ok(Self { written, is_negative, mantissa, digit_count, exponent })
    }

    #[inline(always)]
    pub(crate) fn written(self) -> &'a [u8] {
        self.written
    }

    /// The magnitude times ten to the `scale`, cut to a whole number. `None` past 38 digits.
    #[inline(always)]
    pub(crate) fn scaled(self, scale: i64) -> Option<(u128, Rest)> {
        let shift = self.exponent + scale;
        if self.digit_count <= 19 && (0..=19).contains(&shift) {
            return Some((
                u128::from(self.mantissa) * POWERS_OF_TEN[shift as usize],
                Rest::Nothing,
            ));
        }
        if self.digit_count <= 19 && (-19..0).contains(&shift) {
            let unit = POWERS_OF_TEN[-shift as usize] as u64;
            let rest = match self.mantissa % unit {
                0 => Rest::Nothing,
                rest => select_unpredictable(rest < unit / 2, Rest::UnderHalf, Rest::HalfOrMore),
            };
            return Some(((self.mantissa / unit).into(), rest));
        }
        Self::shifted_by_digits(self.written, self.digit_count, shift)
    }

    /// Like the other rare steps, it takes no `Number`, so that callers keep theirs in registers.
    #[inline(never)]
    fn shifted_by_digits(written: &[u8], digit_count: usize, shift: i64) -> Option<(u128, Rest)> {
        let kept = digit_count as i64 + shift;
        let (mut magnitude, mut rest) = (0_u128, Rest::Nothing);
        for (place, digit) in (0..).zip(digits_of(written)) {
            if place < kept {
                magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?;
            } else if digit != 0 && rest == Rest::Nothing {
                rest = if place == kept && digit >= 5 { Rest::HalfOrMore } else { Rest::UnderHalf };
            }
        }
        if shift > 0 && magnitude != 0 {
            magnitude = magnitude.checked_mul(*POWERS_OF_TEN.get(shift as usize)?)?;
        }
        (magnitude < POWERS_OF_TEN[38]).then_some((magnitude, rest))
    }

    /// Whether it is written without a point and an exponent.
    #[inline]
    pub(crate) fn is_plain_integer(&self) -> bool {
        self.written.len() == self.digit_count + usize::from(self.is_negative)
    }

    /// At most how many digits it has before the point, and how many after it.
    #[inline]
    pub(crate) fn extent(&self) -> (i64, i64) {
        let is_zero_point = self.written[usize::from(self.is_negative)] == b'0';
        let whole_digits = self.digit_count as i64 + self.exponent - i64::from(is_zero_point);
        (whole_digits.max(0), (-self.exponent).max(0))
    }

    /// Its digits without the zeros at either end.
    pub(crate) fn significant_digits(&self) -> impl Iterator<Item = u8> {
        let digits = || digits_of(self.written);
        let trailing = digits().rev().take_while(|&digit| digit == 0).count();
        digits().take(self.digit_count - trailing).skip_while(|&digit| digit == 0)
    }

    #[inline(always)]
    pub(crate) fn to_i64(self) -> Result<i64, Problem> {
        if self.exponent == 0 && self.digit_count <= 18 {
            let magnitude = self.mantissa as i64;
            return Ok(select_unpredictable(self.is_negative, -magnitude, magnitude));
        }
        Self::whole(self.written)
    }

    #[inline(never)]
    fn whole(written: &'a [u8]) -> Result<i64, Problem> {
        let number = Self::in_bytes(written).ok_or(Problem::Invalid)?;
        match number.scaled(0).ok_or(Problem::OutOfRange)? {
            (magnitude, Rest::Nothing) => {
                i64::try_from(number.signed(magnitude)).map_err(|_| Problem::OutOfRange)
            }
            _ => Err(Problem::NotWhole),
        }
    }

    /// Rounds half away from zero, as Spark does.
    #[inline(always)]
    pub(crate) fn to_decimal(self, precision: u8, scale: u8) -> Result<i128, Problem> {
        let (magnitude, rest) = self.scaled(scale.into()).ok_or(Problem::OutOfRange)?;
        let rounded = magnitude + u128::from(rest == Rest::HalfOrMore);
        if rounded >= POWERS_OF_TEN[usize::from(precision)] {
            return Err(Problem::OutOfRange);
        }
        Ok(self.signed(rounded))
    }

    #[inline(always)]
    pub(crate) fn to_f64(self) -> Result<f64, Problem> {
        const EXACT_POWERS: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        // Both operands are exact, so one division rounds correctly.
        if self.digit_count <= 15 && (-15..=0).contains(&self.exponent) {
            let magnitude = self.mantissa as i64 as f64 / EXACT_POWERS[-self.exponent as usize];
            return Ok(f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63));
        }
        finite(self.written, f64::is_finite)
    }

    #[inline(always)]
    pub(crate) fn to_f32(self) -> Result<f32, Problem> {
        finite(self.written, f32::is_finite)
    }

    /// `magnitude` has at most 38 digits.
    #[inline(always)]
    pub(crate) fn signed(self, magnitude: u128) -> i128 {
        if self.is_negative { -(magnitude as i128) } else { magnitude as i128 }
    }
}

fn digits_of(written: &[u8]) -> impl DoubleEndedIterator<Item = u8> {
    let end = written.iter().position(|byte| byte | 0x20 == b'e');
    let mantissa = &written[..end.unwrap_or(written.len())];
    mantissa.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| byte - b'0')
}

#[inline(never)]
fn finite<T: fast_float2::FastFloat>(written: &[u8], test: fn(T) -> bool) -> Result<T, Problem> {
    fast_float2::parse(written).ok().filter(|&value| test(value)).ok_or(Problem::OutOfRange)
}

/// The power after an `e`, held far beyond any type's range, and the place after it.
#[inline(never)]
fn scan_exponent(bytes: &[u8], start: usize) -> Result<(i64, usize), usize> {
    let sign = byte_at(bytes, start);
    let first = start + usize::from(sign == b'-' || sign == b'+');
    let (mut at, mut power) = (first, 0_i64);
    while byte_at(bytes, at).is_ascii_digit() {
        power = (power * 10 + i64::from(bytes[at] - b'0')).min(1 << 40);
        at += 1;
    }
    if at == first { Err(at) } else { Ok((if sign == b'-' { -power } else { power }, at)) }
}
