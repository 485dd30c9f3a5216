//! Values that several settings take.

use std::time::Duration;

/// `30s`, `5m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds =
        text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    seconds
        .or_else(spelled)
        .ok_or_else(|| "expected a duration such as 500ms, 30s or 5m".to_owned())
}

/// `512KiB`, `1GB`, or a bare number of bytes.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    bytes
        .filter(|bytes| *bytes > 0)
        .ok_or_else(|| "expected a size such as 512KiB or 2GB".to_owned())
}

/// `NAME=VALUE`, where only the value may hold more `=`.
pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let pair = pair.map(|(name, value)| (name.trim().to_owned(), value.to_owned()));
    pair.ok_or_else(|| "expected a name, `=` and a value".to_owned())
}
