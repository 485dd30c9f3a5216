//! The spellings of dates and times. One reader for all of them, because a library would have
//! to try one pattern after another for every value.

use std::ops::RangeInclusive;

use super::Problem;
use crate::scan::{byte_at, digits};

pub(crate) const MICROS_A_DAY: i64 = 86_400_000_000;

/// The years 1 to 9999, in days since 1970.
pub(crate) const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// The years 1 to 9999, in microseconds since 1970.
pub(crate) const MICROS: RangeInclusive<i64> =
    *DAYS.start() * MICROS_A_DAY..=(*DAYS.end() + 1) * MICROS_A_DAY - 1;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A date, and perhaps a time and a zone, as they were written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Written<'a> {
    pub(crate) days: i64,
    /// Microseconds since midnight.
    pub(crate) time: Option<i64>,
    pub(crate) zone: Option<Zone<'a>>,
    /// Whether digits past microseconds were cut that were not zeros.
    pub(crate) is_cut: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Zone<'a> {
    /// Seconds east of UTC.
    Offset(i32),
    Named(&'a [u8]),
}

impl<'a> Written<'a> {
    #[inline(always)]
    pub(crate) fn parse(text: &'a [u8]) -> Result<Self, Problem> {
        let mut reader = Reader { text, at: 0 };
        let days = reader.date()?;
        reader.time_on(days)
    }

    /// A date that was read elsewhere, with the text that followed it.
    pub(super) fn after_date(days: i64, rest: &'a [u8]) -> Result<Self, Problem> {
        Reader { text: rest, at: 0 }.time_on(days)
    }

    /// `20240105` or `20240105103000`.
    pub(super) fn compact(text: &'a [u8]) -> Option<Self> {
        if !matches!(text.len(), 8 | 14) {
            return None;
        }
        let mut reader = Reader { text, at: 0 };
        let days = days(reader.fixed(4)?, reader.fixed(2)?, reader.fixed(2)?).ok()?;
        let time = match text.len() {
            8 => None,
            _ => Some(micros(reader.fixed(2)?, reader.fixed(2)?, reader.fixed(2)?).ok()?),
        };
        Some(Self { days, time, zone: None, is_cut: false })
    }

    /// The wall-clock time in microseconds since 1970.
    #[inline]
    pub(super) fn wall_clock(&self) -> i64 {
        self.days * MICROS_A_DAY + self.time.unwrap_or(0)
    }
}

/// Seconds east of UTC, from `+02:00`, `-0800` or `+02`.
pub(super) fn parse_offset(text: &str) -> Option<i32> {
    let mut reader = Reader { text: text.as_bytes(), at: 0 };
    reader.offset().filter(|_| reader.at == text.len())
}

/// Days since 1970 in the proleptic Gregorian calendar.
#[inline(always)]
pub(super) fn days(year: u32, month: u32, day: u32) -> Result<i64, Problem> {
    const BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if !(1..=9999).contains(&year) {
        return Err(Problem::YearOutOfRange);
    }
    if !(1..=12).contains(&month) {
        return Err(Problem::ImpossibleDate);
    }
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(400));
    let before = |month: u32| BEFORE[month as usize - 1] + u32::from(is_leap & (month > 2));
    if day == 0 || before(month) + day > before(month + 1) {
        return Err(Problem::ImpossibleDate);
    }
    let past = year - 1;
    let since_year_one = past * 365 + past / 4 - past / 100 + past / 400 + before(month) + day - 1;
    Ok(DAYS.start() + i64::from(since_year_one))
}

#[inline]
pub(super) fn micros(hour: u32, minute: u32, second: u32) -> Result<i64, Problem> {
    if hour > 23 || minute > 59 || second > 59 {
        return Err(Problem::ImpossibleDate);
    }
    Ok(i64::from(hour * 3600 + minute * 60 + second) * 1_000_000)
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn date(&mut self) -> Result<i64, Problem> {
        let mark = byte_at(self.text, 4);
        if matches!(mark, b'-' | b'/' | b'.')
            && let Some(year) = self.fixed(4)
            && self.eat(mark)
            && let Some(month) = self.short()
            && self.eat(mark)
            && let Some(day) = self.short()
        {
            return days(year, month, day);
        }
        let mut reader = Self { text: self.text, at: 0 };
        let days = reader.uncommon_date();
        self.at = reader.at;
        days
    }

    #[cold]
    fn uncommon_date(&mut self) -> Result<i64, Problem> {
        if self.name(&WEEKDAYS).is_some() {
            self.gap();
        }
        if let Some(month) = self.name(&MONTHS) {
            self.gap();
            let day = self.day().ok_or(Problem::Invalid)?;
            return days(self.year()?, month, day);
        }
        let start = self.at;
        let signed = self.eat(b'+') || self.eat(b'-');
        let (first, length) = self.number();
        match (length, self.peek()) {
            (8, b'T' | b't' | b' ') if !signed => {
                return days(first / 10_000, first / 100 % 100, first % 100);
            }
            (4.., b'-') if signed || length > 4 => {
                self.at += 1;
                let is_date = self.short().is_some() && self.eat(b'-') && self.short().is_some();
                return Err(if is_date { Problem::YearOutOfRange } else { Problem::Invalid });
            }
            (4, _) if !signed => {
                self.gap();
                let month = self.name(&MONTHS).ok_or(Problem::Invalid)?;
                self.gap();
                return days(first, month, self.short().ok_or(Problem::Invalid)?);
            }
            _ => self.at = start,
        }
        let day = self.day().ok_or(Problem::Invalid)?;
        if let Some(month) = self.name(&MONTHS) {
            return days(self.year()?, month, day);
        }
        let has_year = self.short().is_some() && self.gap() && self.number().1 >= 2;
        Err(if has_year { Problem::DayOrMonth } else { Problem::Invalid })
    }

    /// `5`, `05` or `5th`, and the gap after it.
    fn day(&mut self) -> Option<u32> {
        let day = self.short().filter(|_| !self.peek().is_ascii_digit())?;
        _ = ["st", "nd", "rd", "th"].iter().any(|suffix| self.eat_word(suffix));
        self.gap();
        Some(day)
    }

    fn year(&mut self) -> Result<u32, Problem> {
        self.gap();
        match self.number() {
            (year, 4) => Ok(year),
            (_, 2) => Err(Problem::DayOrMonth),
            (_, 5..) => Err(Problem::YearOutOfRange),
            _ => Err(Problem::Invalid),
        }
    }

    /// The rest of the text after a date.
    #[inline(always)]
    fn time_on(&mut self, days: i64) -> Result<Written<'a>, Problem> {
        let mut written = Written { days, time: None, zone: None, is_cut: false };
        if self.at == self.text.len() {
            return Ok(written);
        }
        if self.eat(b'T') || self.eat(b't') || (self.eat(b',') | self.spaces()) {
            self.time(&mut written)?;
        }
        if self.at < self.text.len() {
            written.zone = Some(self.zone().ok_or(Problem::Invalid)?);
        }
        if self.at == self.text.len() { Ok(written) } else { Err(Problem::Invalid) }
    }

    #[inline(always)]
    fn time(&mut self, written: &mut Written<'a>) -> Result<(), Problem> {
        let mut hour = self.short().ok_or(Problem::Invalid)?;
        let has_colons = self.eat(b':');
        let minute = self.fixed(2).ok_or(Problem::Invalid)?;
        let has_seconds = if has_colons { self.eat(b':') } else { self.peek().is_ascii_digit() };
        let second = if has_seconds { self.fixed(2).ok_or(Problem::Invalid)? } else { 0 };
        let mut fraction = 0;
        if has_seconds && (self.eat(b'.') || self.eat(b',')) {
            (fraction, written.is_cut) = self.fraction().ok_or(Problem::Invalid)?;
        }
        if self.peek() != b'Z' && self.at < self.text.len() {
            self.spaces();
            let is_pm = self.eat_word("pm");
            if is_pm || self.eat_word("am") {
                if !(1..=12).contains(&hour) {
                    return Err(Problem::ImpossibleDate);
                }
                hour = hour % 12 + if is_pm { 12 } else { 0 };
                self.spaces();
            }
        }
        written.time = Some(micros(hour, minute, second)? + fraction);
        Ok(())
    }

    /// Microseconds, and whether more than zeros were cut.
    #[inline(always)]
    fn fraction(&mut self) -> Option<(i64, bool)> {
        const SCALES: [u64; 6] = [100_000, 10_000, 1_000, 100, 10, 1];
        let (start, value) = (self.at, self.digits());
        if let Some(scale) = SCALES.get((self.at - start).checked_sub(1)?) {
            return Some(((value * scale) as i64, false));
        }
        let (kept, cut) = self.text[start..self.at].split_at(6);
        let value = kept.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
        Some((value, cut.iter().any(|&digit| digit != b'0')))
    }

    #[inline(always)]
    fn zone(&mut self) -> Option<Zone<'a>> {
        if self.at + 1 == self.text.len() && (self.eat(b'Z') || self.eat(b'z')) {
            return Some(Zone::Offset(0));
        }
        let is_utc = self.eat_word("utc") || self.eat_word("gmt") || self.eat_word("z");
        let offset = match self.peek() {
            b'+' | b'-' => Some(self.offset()?),
            _ => is_utc.then_some(0),
        };
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len();
        let name = match rest {
            [b'[', name @ .., b']'] | [b'(', name @ .., b')'] => name,
            // Go writes the offset and then its abbreviation.
            _ if offset.is_some() && rest.iter().all(u8::is_ascii_uppercase) => rest,
            // Abbreviations such as CST mean different zones in different countries.
            _ if offset.is_none() && rest.first()?.is_ascii_alphabetic() => rest,
            _ => return None,
        };
        Some(offset.map_or(Zone::Named(name), Zone::Offset))
    }

    fn offset(&mut self) -> Option<i32> {
        let is_west = self.eat(b'-');
        let hours = (is_west || self.eat(b'+')).then(|| self.short())??;
        let mut seconds = hours * 3600;
        for unit in [60, 1] {
            if self.eat(b':') || self.peek().is_ascii_digit() {
                seconds += unit * self.fixed(2).filter(|&part| part < 60)?;
            }
        }
        (hours < 24).then_some(if is_west { -(seconds as i32) } else { seconds as i32 })
    }

    /// The number, from 1, of the name that follows in full or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let word = self.word();
        let is_start = |name: &&str| {
            name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let index = names.iter().position(is_start).filter(|_| word.len() >= 3)?;
        self.at += word.len();
        Some(index as u32 + 1)
    }

    fn word(&self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word().eq_ignore_ascii_case(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// Passes what may stand between the parts of a date.
    fn gap(&mut self) -> bool {
        let start = self.at;
        while matches!(self.peek(), b' ' | b'-' | b'/' | b'.' | b',') {
            self.at += 1;
        }
        self.at > start
    }

    #[inline(always)]
    fn spaces(&mut self) -> bool {
        let start = self.at;
        while self.eat(b' ') {}
        self.at > start
    }

    /// A run of digits and its length.
    fn number(&mut self) -> (u32, usize) {
        let (start, value) = (self.at, self.digits());
        (value as u32, self.at - start)
    }

    #[inline(always)]
    fn digits(&mut self) -> u64 {
        let (value, end) = digits(self.text, self.at, 0);
        self.at = end;
        value
    }

    /// One or two digits.
    #[inline(always)]
    fn short(&mut self) -> Option<u32> {
        self.fixed(2).or_else(|| self.fixed(1))
    }

    #[inline(always)]
    fn fixed(&mut self, length: usize) -> Option<u32> {
        let mut value = 0;
        for byte in self.text.get(self.at..self.at + length)? {
            let digit = byte.wrapping_sub(b'0');
            if digit > 9 {
                return None;
            }
            value = value * 10 + u32::from(digit);
        }
        self.at += length;
        Some(value)
    }

    #[inline(always)]
    fn peek(&self) -> u8 {
        byte_at(self.text, self.at)
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.at += 1;
        }
        found
    }
}
