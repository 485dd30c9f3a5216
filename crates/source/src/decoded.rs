use std::io::Read;

use crate::read::Text;
use crate::{Reading, Result};

/// A reader of the UTF-8 text in `raw`, which may be gzip or zstd data or in another character set.
/// `None` if `raw` is that text as it stands.
pub fn decoded<'a>(raw: &'a [u8], reading: &Reading) -> Result<Option<impl Read + use<'a>>> {
    let text = Text::open(raw, reading.charset.as_deref())?;
    Ok((!text.is_plain).then_some(text.reader))
}
