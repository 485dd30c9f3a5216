//! JSON records sent as they are. Only what no table could take is rejected here.

use bricksink_record::{Layout, Records, RejectCode, originals};
use bricksink_source::Input;
use bricksink_zerobus::RecordBuffer;
use serde::de::IgnoredAny;

use super::{Unfit, Written};

pub(crate) struct Passthrough {
    layout: Layout,
    max_record_bytes: usize,
}

impl Passthrough {
    pub(super) fn new(input: &Input) -> Self {
        Self { layout: input.layout.clone(), max_record_bytes: input.rules.max_record_bytes }
    }

    pub(super) fn write(&self, records: &Records, skipped: &[u64]) -> Written {
        let text_bytes = if let Records::Text(text) = records { text.len() } else { 0 };
        let mut buffer = RecordBuffer::with_capacity(text_bytes + text_bytes / 16);
        let mut rejects = Vec::new();
        for (index, original) in originals(&self.layout, records).enumerate() {
            if skipped.binary_search(&(index as u64)).is_err() {
                let pushed =
                    self.check(&original.bytes).and_then(|()| Ok(buffer.push(&original.bytes)?));
                rejects.extend(pushed.err().map(|unfit| unfit.into_reject(index)));
            }
        }
        (buffer.into_batches(), rejects)
    }

    /// Finding a bad record here takes a microsecond; leaving it to the server, many round trips.
    fn check(&self, record: &[u8]) -> Result<(), Unfit> {
        if record.len() > self.max_record_bytes {
            let reason = format!("the record is over the limit of {} bytes", self.max_record_bytes);
            return Err(Unfit::new(RejectCode::TooLarge, reason));
        }
        let text = simdutf8::compat::from_utf8(record)
            .map_err(|error| Unfit::new(RejectCode::InvalidUtf8, error.to_string()))?;
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
            Unfit::new(RejectCode::MalformedJson, format!("not valid JSON: {error}"))
        })?;
        if !text.trim_start().starts_with('{') {
            return Err(Unfit::new(RejectCode::NotAnObject, "the record is not a JSON object"));
        }
        Ok(())
    }
}
