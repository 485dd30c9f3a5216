use std::fmt;
use std::ops::Range;

use crate::convert::Number;
use crate::scan::{Window, byte_at};

/// Where JSON stops being valid. At the end of the input, more bytes might still mend it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Syntax {
    pub(crate) at: usize,
    pub(crate) expected: Expected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    Value,
    Key,
    Colon,
    CommaOrBrace,
    CommaOrBracket,
    Digit,
    Escape,
    Quote,
    End,
    LessNesting,
}

impl Syntax {
    pub(crate) fn after_element(at: usize) -> Self {
        Self { at, expected: Expected::CommaOrBracket }
    }

    /// Says what was expected and what `bytes` have instead.
    pub(crate) fn describe(self, bytes: &[u8]) -> String {
        let rest = bytes.get(self.at..).unwrap_or_default();
        match String::from_utf8_lossy(&rest[..rest.len().min(4)]).chars().next() {
            Some(found) => format!("expected {}, found {found:?}", self.expected),
            None => format!("expected {}, but the text ends", self.expected),
        }
    }
}

impl Expected {
    pub(super) fn at(self, at: usize) -> Syntax {
        Syntax { at, expected: self }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value => "a value",
            Self::Key => "a field name in double quotes",
            Self::Colon => "':'",
            Self::CommaOrBrace => "',' or '}'",
            Self::CommaOrBracket => "',' or ']'",
            Self::Digit => "a digit",
            Self::Escape => "a valid escape",
            Self::Quote => "a closing quote",
            Self::End => "nothing more",
            Self::LessNesting => "less nesting",
        })
    }
}

/// Is told about the parts of a value that is skipped. Ranges leave out the quotes.
pub(super) trait Observer {
    fn space(&mut self) {}
    fn escaped_string(&mut self, _: Range<usize>) {}
    fn open_object(&mut self) {}
    fn key(&mut self, _: Range<usize>) {}
    fn close_object(&mut self) {}
}

impl Observer for () {}

/// Checks the value that starts at `at`, however deep, and returns the place after it.
pub(crate) fn skip_value(bytes: &[u8], at: usize) -> Result<usize, Syntax> {
    observe_value(bytes, at, usize::MAX, &mut ())
}

/// Does not recurse, so that no input can exhaust the stack.
pub(super) fn observe_value(
    bytes: &[u8],
    mut at: usize,
    max_depth: usize,
    observer: &mut impl Observer,
) -> Result<usize, Syntax> {
    let mut nesting = Nesting::default();
    loop {
        match token(bytes, &mut at, observer) {
            b'"' => at = skip_string(bytes, at, observer)?,
            open @ (b'{' | b'[') => {
                if nesting.depth == max_depth {
                    return Err(Expected::LessNesting.at(at));
                }
                let is_object = open == b'{';
                at += 1;
                if token(bytes, &mut at, observer) != if is_object { b'}' } else { b']' } {
                    nesting.push(is_object);
                    if is_object {
                        observer.open_object();
                        at = skip_key(bytes, at, observer)?;
                    }
                    continue;
                }
                at += 1;
            }
            b'-' | b'0'..=b'9' => at += number(bytes, at)?.written().len(),
            b't' => at = skip_word(bytes, at, b"true")?,
            b'f' => at = skip_word(bytes, at, b"false")?,
            _ => at = skip_word(bytes, at, b"null")?,
        }
        loop {
            if nesting.depth == 0 {
                return Ok(at);
            }
            let next = token(bytes, &mut at, observer);
            if next == b',' {
                at = if nesting.in_object() { skip_key(bytes, at + 1, observer)? } else { at + 1 };
                break;
            }
            match (nesting.in_object(), next) {
                (true, b'}') => observer.close_object(),
                (false, b']') => {}
                (true, _) => return Err(Expected::CommaOrBrace.at(at)),
                (false, _) => return Err(Expected::CommaOrBracket.at(at)),
            }
            nesting.pop();
            at += 1;
        }
    }
}

/// One bit for each open container, set for an object. Allocates only past 64 levels.
#[derive(Default)]
struct Nesting {
    depth: usize,
    inner: u64,
    outer: Vec<bool>,
}

impl Nesting {
    #[inline(always)]
    fn push(&mut self, is_object: bool) {
        if self.depth >= 64 {
            self.outer.push(self.inner >> 63 == 1);
        }
        self.inner = self.inner << 1 | u64::from(is_object);
        self.depth += 1;
    }

    #[inline(always)]
    fn pop(&mut self) {
        self.depth -= 1;
        self.inner = self.inner >> 1 | u64::from(self.outer.pop() == Some(true)) << 63;
    }

    #[inline(always)]
    fn in_object(&self) -> bool {
        self.inner & 1 == 1
    }
}

#[inline(always)]
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline(always)]
pub(crate) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while is_space(byte_at(bytes, at)) {
        at += 1;
    }
    at
}

/// Moves to the next token and returns its first byte, or zero at the end.
#[inline(always)]
pub(super) fn token(bytes: &[u8], at: &mut usize, observer: &mut impl Observer) -> u8 {
    let byte = byte_at(bytes, *at);
    if byte > b' ' {
        return byte;
    }
    observer.space();
    *at = skip_space(bytes, *at);
    byte_at(bytes, *at)
}

#[inline(always)]
fn skip_key(bytes: &[u8], mut at: usize, observer: &mut impl Observer) -> Result<usize, Syntax> {
    if token(bytes, &mut at, observer) != b'"' {
        return Err(Expected::Key.at(at));
    }
    let mut end = skip_string(bytes, at, observer)?;
    observer.key(at + 1..end - 1);
    match token(bytes, &mut end, observer) {
        b':' => Ok(end + 1),
        _ => Err(Expected::Colon.at(end)),
    }
}

#[inline(always)]
fn skip_string(bytes: &[u8], quote: usize, observer: &mut impl Observer) -> Result<usize, Syntax> {
    let mut at = plain_run(bytes, quote + 1);
    if byte_at(bytes, at) != b'"' {
        while byte_at(bytes, at) != b'"' {
            at = plain_run(bytes, escape(bytes, at)?.1);
        }
        observer.escaped_string(quote + 1..at);
    }
    Ok(at + 1)
}

/// The end of the characters from `at` on that stand for themselves in a string.
#[inline(always)]
pub(super) fn plain_run(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let stops = Window::at(bytes, at).string_stops();
        if stops != 0 {
            return at + stops.trailing_zeros() as usize;
        }
        at += Window::BYTES;
    }
}

/// The UTF-16 unit that the escape at `at` stands for, and the place after it.
#[inline(always)]
pub(super) fn escape(bytes: &[u8], at: usize) -> Result<(u16, usize), Syntax> {
    if byte_at(bytes, at) != b'\\' {
        return Err(Expected::Quote.at(at));
    }
    let unit = match byte_at(bytes, at + 1) {
        itself @ (b'"' | b'\\' | b'/') => itself,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'u' => {
            let mut unit = 0;
            for place in at + 2..at + 6 {
                let digit = HEX_DIGITS[usize::from(byte_at(bytes, place))];
                if digit > 0xF {
                    return Err(Expected::Escape.at(place));
                }
                unit = unit << 4 | u16::from(digit);
            }
            return Ok((unit, at + 6));
        }
        _ => return Err(Expected::Escape.at(at + 1)),
    };
    Ok((unit.into(), at + 2))
}

const HEX_DIGITS: [u8; 256] = {
    let mut table = [u8::MAX; 256];
    let mut byte = 0;
    while byte < 128 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit as u8;
        }
        byte += 1;
    }
    table
};

#[inline(always)]
pub(super) fn number(bytes: &[u8], at: usize) -> Result<Number<'_>, Syntax> {
    Number::in_json(bytes, at).map_err(|at| Expected::Digit.at(at))
}

#[inline(always)]
pub(super) fn skip_word(bytes: &[u8], at: usize, word: &[u8]) -> Result<usize, Syntax> {
    let end = at.wrapping_add(word.len());
    if bytes.get(at..end) == Some(word) {
        return Ok(end);
    }
    std::hint::cold_path();
    let rest = bytes.get(at..).unwrap_or_default();
    Err(Expected::Value.at(if word.starts_with(rest) { bytes.len() } else { at }))
}
