//! The conversion rules for single values. Every input format ends up here.

mod calendar;
mod marks;
mod number;
mod scalar;
mod time;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

pub(crate) use calendar::{DAYS, MICROS};
pub(crate) use marks::Marks;
pub(crate) use number::{Number, Rest};
pub(crate) use scalar::Scalar;
pub(crate) use time::Clock;

use crate::{BinaryText, Booleans, Result, Rules};

/// Why a value does not convert. It is put into words only if the record is rejected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Problem {
    Invalid,
    NotWhole,
    OutOfRange,
    /// A comma, a point or a space may or may not separate thousands.
    Marks,
    MisplacedMark {
        decimal: u8,
    },
    ImpossibleDate,
    YearOutOfRange,
    DayOrMonth,
    UnknownZone,
    EpochUnit,
    NotBase64,
}

/// The user's [`Rules`], ready to apply.
#[derive(Debug, Clone)]
pub(crate) struct Converter {
    booleans: Booleans,
    binary: BinaryText,
    pub(crate) marks: Marks,
    pub(crate) clock: Clock,
}

impl Converter {
    pub(crate) fn new(rules: &Rules) -> Result<Self> {
        Ok(Self {
            booleans: rules.booleans,
            binary: rules.binary,
            marks: Marks::new(rules),
            clock: Clock::new(rules)?,
        })
    }

    pub(crate) fn takes_any_boolean(&self) -> bool {
        self.booleans == Booleans::LiteralTrue
    }

    #[inline(always)]
    pub(crate) fn boolean(&self, written: &[u8]) -> Result<bool, Problem> {
        match written {
            b"true" => Ok(true),
            b"false" => Ok(false),
            _ => self.spelled_boolean(written),
        }
    }

    #[inline(never)]
    fn spelled_boolean(&self, written: &[u8]) -> Result<bool, Problem> {
        let is_any =
            |words: &[&str]| words.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(written));
        match written {
            _ if self.takes_any_boolean() => Ok(is_any(&["true"])),
            _ if is_any(&["true", "t", "yes", "y", "1"]) => Ok(true),
            _ if is_any(&["false", "f", "no", "n", "0"]) => Ok(false),
            _ => Err(Problem::Invalid),
        }
    }

    #[inline(always)]
    pub(crate) fn integer<T: TryFrom<i64>>(&self, value: impl Scalar) -> Result<T, Problem> {
        let whole = value.numeric(
            self.marks,
            #[inline(always)]
            |number| number.to_i64(),
        )?;
        T::try_from(whole).map_err(|_| Problem::OutOfRange)
    }

    #[inline(always)]
    pub(crate) fn double(&self, value: impl Scalar) -> Result<f64, Problem> {
        let finite = value.numeric(
            self.marks,
            #[inline(always)]
            |number| number.to_f64(),
        );
        match finite {
            Err(problem) => non_finite(value.written()).ok_or(problem),
            finite => finite,
        }
    }

    #[inline(always)]
    pub(crate) fn float(&self, value: impl Scalar) -> Result<f32, Problem> {
        match value.numeric(
            self.marks,
            #[inline(always)]
            |number| number.to_f32(),
        ) {
            Err(problem) => non_finite(value.written()).map(|it| it as f32).ok_or(problem),
            finite => finite,
        }
    }

    #[inline(always)]
    pub(crate) fn decimal(
        &self,
        value: impl Scalar,
        precision: u8,
        scale: u8,
    ) -> Result<i128, Problem> {
        value.numeric(
            self.marks,
            #[inline(always)]
            |number| number.to_decimal(precision, scale),
        )
    }

    pub(crate) fn binary(&self, text: &str, out: &mut Vec<u8>) -> Result<(), Problem> {
        if self.binary == BinaryText::Utf8 {
            out.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        let text = text.trim();
        let bytes = STANDARD
            .decode(text)
            .or_else(|_| STANDARD_NO_PAD.decode(text))
            .or_else(|_| URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')));
        out.append(&mut bytes.map_err(|_| Problem::NotBase64)?);
        Ok(())
    }
}

/// `str::trim`, which is slow to find out that there is nothing to do.
#[inline(always)]
pub(crate) fn trim(text: &str) -> &str {
    let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    let bytes = text.as_bytes();
    if is_bare(bytes.first()) && is_bare(bytes.last()) { text } else { text.trim() }
}

#[cold]
fn non_finite(written: &[u8]) -> Option<f64> {
    let text = str::from_utf8(written).ok()?;
    let is_word = text.ends_with(|last: char| last.is_ascii_alphabetic());
    text.parse().ok().filter(|_| is_word)
}
