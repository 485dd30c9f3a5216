use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use super::skip::{self, Expected, Observer, Syntax};
use crate::convert::Number;
use crate::reject::Fault;
use crate::scan::{Window, byte_at};
use crate::{MAX_NESTING, RejectCode};

/// A place in JSON text, from which the caller pulls one part at a time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    spaced: Spaced,
}

/// Whether white space has been passed.
#[derive(Debug, Clone, Copy)]
struct Spaced(bool);

impl Observer for Spaced {
    #[inline(always)]
    fn space(&mut self) {
        self.0 = true;
    }
}

/// A value as it was written.
pub(crate) struct Raw<'a> {
    pub(crate) text: &'a str,
    /// Whether it may have white space between its tokens.
    pub(crate) is_spaced: bool,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, at: usize) -> Self {
        Self { text, at, depth: 0, spaced: Spaced(false) }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self, bytes: usize) {
        self.at += bytes;
    }

    pub(crate) fn has_passed_space(&self) -> bool {
        self.spaced.0
    }

    /// Moves to the next token and returns its first byte, or zero at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        skip::token(self.text.as_bytes(), &mut self.at, &mut self.spaced)
    }

    /// Enters the object or list at the cursor, unless it is empty and so passed whole.
    #[inline(always)]
    pub(crate) fn open(&mut self, close: u8) -> Result<bool, Fault> {
        if self.depth == MAX_NESTING {
            return Err(self.expected(Expected::LessNesting));
        }
        self.at += 1;
        if self.peek() == close {
            self.at += 1;
            return Ok(false);
        }
        self.depth += 1;
        Ok(true)
    }

    /// After a member, moves to the next one or leaves the object or list.
    #[inline(always)]
    pub(crate) fn more(&mut self, close: u8) -> Result<bool, Fault> {
        let next = if byte_at(self.bytes(), self.at) == b',' { b',' } else { self.peek() };
        if next == b',' {
            self.at += 1;
            Ok(true)
        } else if next == close {
            self.at += 1;
            self.depth -= 1;
            Ok(false)
        } else if close == b'}' {
            Err(self.expected(Expected::CommaOrBrace))
        } else {
            Err(self.expected(Expected::CommaOrBracket))
        }
    }

    /// Reads a field's name and the colon after it.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Result<Cow<'a, str>, Fault> {
        if self.peek() != b'"' {
            return Err(self.expected(Expected::Key));
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.expected(Expected::Colon));
        }
        self.at += 1;
        Ok(key)
    }

    /// The names in the object at the cursor, as far as it is valid.
    pub(crate) fn keys(mut self) -> Vec<Cow<'a, str>> {
        let mut keys = Vec::new();
        let mut more = self.peek() == b'{' && self.open(b'}').unwrap_or(false);
        while more && let Ok(key) = self.key() {
            keys.push(key);
            more = self.skip().and_then(|()| self.more(b'}')).unwrap_or(false);
        }
        keys
    }

    /// Reads the string whose opening quote is at the cursor.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>, Fault> {
        let start = self.at + 1;
        let end = skip::plain_run(self.bytes(), start);
        if byte_at(self.bytes(), end) == b'"' {
            self.at = end + 1;
            return Ok(Cow::Borrowed(&self.text[start..end]));
        }
        self.unescaped_string().map(Cow::Owned)
    }

    #[inline(never)]
    fn unescaped_string(&mut self) -> Result<String, Fault> {
        let mut unescaped = Vec::new();
        self.string_onto(&mut unescaped)?;
        String::from_utf8(unescaped).map_err(|error| Fault::new(RejectCode::InvalidUtf8, error))
    }

    /// Appends the string whose opening quote is at the cursor to `out`.
    #[inline(always)]
    pub(crate) fn string_onto(&mut self, out: &mut Vec<u8>) -> Result<(), Fault> {
        let bytes = self.bytes();
        let mut at = self.at + 1;
        loop {
            // Copying whole windows and cutting the excess is faster than calling `memcpy`.
            let window = Window::at(bytes, at);
            let (stops, len) = (window.string_stops(), out.len());
            out.extend_from_slice(&window.bytes());
            if stops == 0 {
                at += Window::BYTES;
                continue;
            }
            let plain = stops.trailing_zeros() as usize;
            out.truncate(len + plain);
            at += plain;
            if byte_at(bytes, at) == b'"' {
                self.at = at + 1;
                return Ok(());
            }
            at = self.escapes_onto(at, out)?;
        }
    }

    /// Appends the characters of the escapes from `at` on, and returns the place after them.
    #[inline(never)]
    fn escapes_onto(&self, mut at: usize, out: &mut Vec<u8>) -> Result<usize, Fault> {
        loop {
            let (character, next) = self.escaped_character(at)?;
            let (mut encoded, len) = ([0; 4], out.len());
            character.encode_utf8(&mut encoded);
            out.extend_from_slice(&encoded);
            out.truncate(len + character.len_utf8());
            at = next;
            if byte_at(self.bytes(), at) != b'\\' {
                return Ok(at);
            }
        }
    }

    /// Passes the string at the cursor if it holds just a JSON number, and returns that.
    #[inline(always)]
    pub(crate) fn quoted_number(&mut self) -> Option<Number<'a>> {
        let number = Number::in_json(self.bytes(), self.at + 1).ok()?;
        let end = self.at + 1 + number.written().len();
        (byte_at(self.bytes(), end) == b'"').then(|| {
            self.at = end + 1;
            number
        })
    }

    #[inline(always)]
    fn escaped_character(&self, at: usize) -> Result<(char, usize), Fault> {
        let (unit, next) = skip::escape(self.bytes(), at).map_err(|syntax| self.fault(syntax))?;
        if let Some(character) = char::from_u32(unit.into()) {
            return Ok((character, next));
        }
        if let Ok((low, after)) = skip::escape(self.bytes(), next)
            && let Some(Ok(character)) = char::decode_utf16([unit, low]).next()
        {
            return Ok((character, after));
        }
        let reason = format_args!("the escape \\u{unit:04x} is only half of a character");
        Err(Fault::new(RejectCode::InvalidUtf8, reason))
    }

    #[inline(always)]
    pub(crate) fn number(&mut self) -> Result<Number<'a>, Fault> {
        let number = skip::number(self.bytes(), self.at).map_err(|syntax| self.fault(syntax))?;
        self.at += number.written().len();
        Ok(number)
    }

    /// Passes `true`, `false` or `null`.
    #[inline(always)]
    pub(crate) fn word(&mut self, word: &str) -> Result<(), Fault> {
        self.at = skip::skip_word(self.bytes(), self.at, word.as_bytes())
            .map_err(|syntax| self.fault(syntax))?;
        Ok(())
    }

    /// Passes any value, checking its syntax.
    #[inline]
    pub(crate) fn skip(&mut self) -> Result<(), Fault> {
        let mut spaced = self.spaced;
        self.observe(&mut spaced)?;
        self.spaced = spaced;
        Ok(())
    }

    /// Reads any value as it was written. With `unique_keys`, no object in it may repeat a key.
    pub(crate) fn raw(&mut self, unique_keys: bool) -> Result<Raw<'a>, Fault> {
        self.peek();
        let start = self.at;
        let mut check = RawCheck::new(self.text, unique_keys);
        self.observe(&mut check)?;
        self.spaced.0 |= check.is_spaced;
        match check.fault {
            Some(fault) => Err(fault),
            None => Ok(Raw { text: &self.text[start..self.at], is_spaced: check.is_spaced }),
        }
    }

    /// Fails unless only white space is left.
    pub(crate) fn end(&mut self) -> Result<(), Fault> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(self.expected(Expected::End)) }
    }

    #[inline(always)]
    fn observe(&mut self, observer: &mut impl Observer) -> Result<(), Fault> {
        self.at = skip::observe_value(self.bytes(), self.at, MAX_NESTING - self.depth, observer)
            .map_err(|syntax| self.fault(syntax))?;
        Ok(())
    }

    #[inline(always)]
    fn expected(&self, expected: Expected) -> Fault {
        self.fault(expected.at(self.at))
    }

    #[inline(always)]
    fn fault(&self, syntax: Syntax) -> Fault {
        syntax_fault(self.bytes(), syntax)
    }
}

#[cold]
#[inline(never)]
fn syntax_fault(bytes: &[u8], syntax: Syntax) -> Fault {
    if syntax.expected == Expected::LessNesting {
        let reason = format_args!("lists and objects are nested over {MAX_NESTING} levels deep");
        return Fault::new(RejectCode::TooDeep, reason);
    }
    let (place, problem) = (syntax.at + 1, syntax.describe(bytes));
    Fault::new(RejectCode::MalformedJson, format_args!("invalid JSON at byte {place}: {problem}"))
}

/// Finds what the grammar allows but a reader of stored JSON would refuse or change.
struct RawCheck<'a> {
    text: &'a str,
    unique_keys: bool,
    is_spaced: bool,
    fault: Option<Fault>,
    /// Hashes of the keys of the open objects, each object's after an [`Self::OPENING`].
    keys: Vec<u64>,
    last_escaped: Option<(usize, Cow<'a, str>)>,
}

impl<'a> RawCheck<'a> {
    const OPENING: u64 = 0;

    fn new(text: &'a str, unique_keys: bool) -> Self {
        let keys = Vec::new();
        Self { text, unique_keys, is_spaced: false, fault: None, keys, last_escaped: None }
    }
}

impl Observer for RawCheck<'_> {
    fn space(&mut self) {
        self.is_spaced = true;
    }

    fn escaped_string(&mut self, range: Range<usize>) {
        match Cursor::new(self.text, range.start - 1).string() {
            Ok(text) => self.last_escaped = Some((range.start, text)),
            Err(fault) => self.fault = Some(fault),
        }
    }

    fn open_object(&mut self) {
        if self.unique_keys {
            self.keys.reserve(32);
            self.keys.push(Self::OPENING);
        }
    }

    fn key(&mut self, range: Range<usize>) {
        if self.unique_keys {
            let key = match &self.last_escaped {
                Some((start, unescaped)) if *start == range.start => unescaped,
                _ => &self.text[range],
            };
            self.keys.push(foldhash::quality::FixedState::default().hash_one(key) | 1);
        }
    }

    fn close_object(&mut self) {
        let Some(opening) = self.keys.iter().rposition(|&key| key == Self::OPENING) else { return };
        let keys = &mut self.keys[opening + 1..];
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            let reason = "an object has the same key twice, which a VARIANT cannot hold";
            self.fault = Some(Fault::new(RejectCode::DuplicateField, reason));
        }
        self.keys.truncate(opening);
    }
}
