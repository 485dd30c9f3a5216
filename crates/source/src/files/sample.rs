//! A few fingerprints of a file's records, which show whether new content mostly repeats them.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use bricksink_record::{Layout, Records, originals};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const MOST_SPREAD: usize = 48;
const LEADING: usize = 8;
/// Fewer matches than this say too little about the records that each stands for.
const TELLING_MATCHES: u64 = 3;

type Fingerprint = [u8; 6];

/// Stands for the records loaded from a file. Taking it costs next to nothing; comparing takes a
/// pass over the new content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sample {
    pub(super) records: u64,
    /// A power of two.
    stride: u64,
    /// One record for every `stride`.
    spread: Fingerprints,
    /// The first records, for content too short to meet many of the others. Empty while `spread`
    /// holds every record.
    #[serde(default, skip_serializing_if = "Fingerprints::is_empty")]
    leading: Fingerprints,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            records: 0,
            stride: 1,
            spread: Fingerprints::default(),
            leading: Fingerprints::default(),
        }
    }
}

impl Sample {
    pub(super) fn add(&mut self, layout: &Layout, records: &Records, count: u64) {
        let mut scratch = Vec::new();
        let mut take = |wanted: usize, step: u64| {
            let picked = originals(layout, records).step_by(step as usize).take(wanted);
            picked.map(|record| fingerprint(&record.bytes, &mut scratch)).collect::<Vec<_>>()
        };
        let before = self.records;
        self.records += count;
        while self.records.div_ceil(self.stride) > MOST_SPREAD as u64 {
            if self.stride == 1 {
                self.leading.0 =
                    self.spread.0.iter().copied().chain(take(LEADING, 1)).take(LEADING).collect();
            }
            self.spread.0 = self.spread.0.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
        // Past the first chunk, its first records serve, which saves splitting all of it again.
        let due = (self.records.div_ceil(self.stride) as usize).saturating_sub(self.spread.0.len());
        self.spread.0.extend(take(due, if before == 0 { self.stride } else { 1 }));
    }
}

/// Counts a sample's records in new content.
pub(super) struct Comparison<'a> {
    sample: &'a Sample,
    found: HashMap<Fingerprint, u64, foldhash::fast::RandomState>,
    records: u64,
    scratch: Vec<u8>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(sample: &'a Sample) -> Self {
        let found =
            sample.spread.0.iter().chain(&sample.leading.0).map(|&print| (print, 0)).collect();
        Self { sample, found, records: 0, scratch: Vec::new() }
    }

    pub(super) fn add(&mut self, layout: &Layout, records: &Records) {
        for record in originals(layout, records) {
            self.records += 1;
            if let Some(times) = self.found.get_mut(&fingerprint(&record.bytes, &mut self.scratch))
            {
                *times += 1;
            }
        }
    }

    /// Whether about half or more of the shorter content, old or new, is also in the other.
    pub(super) fn mostly_repeats(&self) -> bool {
        let Sample { records, stride, spread, leading } = self.sample;
        let shorter = self.records.min(*records);
        let is_most = |shared: u64, of: u64| shared > 0 && shared.saturating_mul(2) >= of;
        if *stride > 1 && shorter < stride.saturating_mul(2 * TELLING_MATCHES) {
            return is_most(self.matches(leading, 1), shorter.min(LEADING as u64));
        }
        is_most(self.matches(spread, *stride).saturating_mul(*stride), shorter)
    }

    /// A record that was sampled several times, such as a heartbeat, matches only as often as the
    /// new content warrants.
    fn matches(&self, prints: &Fingerprints, stride: u64) -> u64 {
        let mut sorted = prints.0.clone();
        sorted.sort_unstable();
        let matches =
            |same: &[Fingerprint]| self.found[&same[0]].div_ceil(stride).min(same.len() as u64);
        sorted.chunk_by(PartialEq::eq).map(matches).sum()
    }
}

/// Ignores what an editor may change when it saves: spaces, quotes and the choice of separator.
fn fingerprint(record: &[u8], scratch: &mut Vec<u8>) -> Fingerprint {
    /// What each byte counts as. Zero drops it.
    const COUNTS_AS: [u8; 256] = {
        let (mut table, mut byte) = ([0; 256], 0);
        while byte < table.len() {
            table[byte] = match byte as u8 {
                b' ' | b'\r' | b'\n' | b'"' => 0,
                b';' | b'|' => b',',
                other => other,
            };
            byte += 1;
        }
        table
    };
    scratch.resize(scratch.len().max(record.len()), 0);
    let mut len = 0;
    for &byte in record {
        scratch[len] = COUNTS_AS[usize::from(byte)];
        len += usize::from(scratch[len] != 0);
    }
    let [print @ .., _, _] = xxh3_64(&scratch[..len]).to_le_bytes();
    print
}

/// Stored as Base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Fingerprints(Vec<Fingerprint>);

impl Fingerprints {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Fingerprints> for String {
    fn from(prints: Fingerprints) -> Self {
        BASE64.encode(prints.0.as_flattened())
    }
}

impl TryFrom<String> for Fingerprints {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64.decode(text)?.as_chunks().0.to_vec()))
    }
}
