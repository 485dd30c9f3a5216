//! Keeps a record that would not be found again as one, such as an empty one or one with an
//! open quote, on a line of its own. Spools store this form.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Not UTF-8, so no valid record starts with it.
const MARK: &[u8] = b"\xFFrecord1:";

pub(crate) fn seal(record: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(MARK);
    out.extend_from_slice(STANDARD.encode(record).as_bytes());
}

pub(crate) fn is_sealed(line: &[u8]) -> bool {
    line.starts_with(MARK)
}

/// The record inside an envelope, or the line itself if it is none.
pub(crate) fn open(line: &[u8]) -> Cow<'_, [u8]> {
    let sealed = line.strip_prefix(MARK).and_then(|inner| STANDARD.decode(inner).ok());
    sealed.map_or(Cow::Borrowed(line), Cow::Owned)
}
