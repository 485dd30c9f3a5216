//! The text that is committed beside a partition's offset. `docs/kafka.md` describes it.

use serde::{Deserialize, Serialize};

const FAMILY: &str = "bricksink/";
const VERSION: &str = "bricksink/1 ";

/// With the widest numbers, this many fit in the 4,096 bytes that brokers allow by default.
pub(crate) const MOST_RANGES: usize = 48;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Metadata {
    /// The offset that it was committed with.
    pub(crate) from: i64,
    /// A digest of where the claims' names are recognized.
    pub(crate) place: Option<u32>,
    pub(crate) claims: Vec<Range>,
}

/// The messages from where the last range ended, and the name that they are delivered under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct Range {
    pub(crate) name: String,
    /// The offset after its last message.
    pub(crate) to: i64,
    pub(crate) content: Content,
}

/// Enough to tell the same messages from fewer of them, and from another topic's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    pub(crate) records: u32,
    pub(crate) digest: u32,
    /// The latest of their timestamps, and at least -1.
    pub(crate) newest: i64,
}

type Stored = (String, i64, u32, u32, i64);

impl From<Stored> for Range {
    fn from((name, to, records, digest, newest): Stored) -> Self {
        Self { name, to, content: Content { records, digest, newest } }
    }
}

impl From<Range> for Stored {
    fn from(Range { name, to, content }: Range) -> Self {
        (name, to, content.records, content.digest, content.newest)
    }
}

impl Range {
    /// The name is random, because offsets repeat when a topic is created again.
    pub(crate) fn new(to: i64, content: Content) -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        // Eighty bits, from the parts of the UUID that hold no version or variant.
        Self { name: format!("{:08x}{:012x}", high >> 32, low & 0xffff_ffff_ffff), to, content }
    }
}

impl Metadata {
    /// Another program's metadata holds no claims. The error completes "the offset's metadata ...".
    pub(crate) fn parse(text: &str, offset: i64) -> Result<Self, &'static str> {
        if !text.starts_with(FAMILY) {
            return Ok(Self { from: offset, ..Self::default() });
        }
        let json = text.strip_prefix(VERSION).ok_or("is from a newer version of bricksink")?;
        let metadata: Self = serde_json::from_str(json).map_err(|_| "is damaged")?;
        let is_name = |name: &str| {
            (1..=64).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z'))
        };
        let ends = [metadata.from].into_iter().chain(metadata.claims.iter().map(|range| range.to));
        if !ends.is_sorted_by(|a, b| a < b)
            || !metadata.claims.iter().all(|range| is_name(&range.name))
        {
            return Err("is damaged");
        }
        if metadata.from != offset && !metadata.claims.is_empty() {
            return Err("was written for another offset");
        }
        Ok(metadata)
    }

    pub(crate) fn text(&self) -> String {
        format!("{VERSION}{}", serde_json::to_string(self).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_metadata_fits_a_brokers_default_limit() {
        let content = Content { records: 999_999, digest: u32::MAX, newest: i64::MAX };
        let claims = (0..MOST_RANGES as i64).rev().map(|n| Range::new(i64::MAX - n, content));
        let from = i64::MAX - 100;
        let metadata = Metadata { from, place: Some(u32::MAX), claims: claims.collect() };
        assert!(metadata.text().len() <= 4096, "{}", metadata.text().len());
        assert_eq!(Metadata::parse(&metadata.text(), from), Ok(metadata));
    }
}
