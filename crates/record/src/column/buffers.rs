use std::ops::Range;

use arrow_array::builder::StringBuilder;
use arrow_array::{BinaryArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::finish::take;
use crate::reject::Fault;
use crate::{Error, ErrorKind, RejectCode, Result};

/// Where each of a column's values ends among the bytes or elements of them all.
#[derive(Debug)]
pub(super) struct Offsets(Vec<usize>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    #[inline(always)]
    pub(super) fn push(&mut self, end: usize) {
        self.0.push(end);
    }

    /// The end of the last value.
    #[inline(always)]
    pub(super) fn end(&self) -> usize {
        self.0.last().copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        self.0[row]..self.0[row + 1]
    }

    /// Pads with empty values, or cuts. Returns the new end.
    #[inline]
    pub(super) fn resize(&mut self, len: usize) -> usize {
        let end = self.end();
        super::resize(&mut self.0, len + 1, end);
        self.end()
    }

    pub(super) fn finish(&mut self) -> Result<OffsetBuffer<i32>> {
        self.check_size()?;
        let offsets = self.0.iter().map(|&offset| offset as i32).collect();
        self.0.truncate(1);
        Ok(OffsetBuffer::new(offsets))
    }

    fn check_size(&self) -> Result<()> {
        let message = "a column of one block holds over 2 GiB; decode smaller blocks";
        i32::try_from(self.end()).map(drop).map_err(|_| Error::new(ErrorKind::TooLarge, message))
    }
}

#[derive(Debug)]
pub(super) struct Texts {
    /// All values, and the start of the next.
    pub(super) text: String,
    offsets: Offsets,
    max_characters: usize,
}

impl Texts {
    pub(super) fn new(max_characters: usize) -> Self {
        Self { text: String::new(), offsets: Offsets::default(), max_characters }
    }

    pub(super) fn get(&self, row: usize) -> &str {
        &self.text[self.offsets.range(row)]
    }

    /// Ends the value that was appended to `text`.
    #[inline(always)]
    pub(super) fn end_value(&mut self) -> Result<(), Fault> {
        if self.text.len() - self.offsets.end() > self.max_characters {
            self.check_length()?;
        }
        self.offsets.push(self.text.len());
        Ok(())
    }

    #[inline(never)]
    fn check_length(&self) -> Result<(), Fault> {
        let (length, most) = (self.text[self.offsets.end()..].chars().count(), self.max_characters);
        if length <= most {
            return Ok(());
        }
        let reason = format_args!("the text has {length} characters, and the column holds {most}");
        Err(Fault::new(RejectCode::TooLong, reason))
    }

    pub(super) fn resize(&mut self, len: usize) {
        self.text.truncate(self.offsets.resize(len));
    }

    /// Copies the values, because handing Arrow the buffer would have it check the UTF-8 again,
    /// which takes longer. The buffer stays warm for the next block.
    pub(super) fn finish(&mut self, nulls: Option<&NullBuffer>) -> Result<StringArray> {
        self.offsets.check_size()?;
        let len = self.offsets.0.len() - 1;
        let mut builder = StringBuilder::with_capacity(len, self.text.len());
        let mut done = 0;
        let mut append = |rows: Range<usize>| {
            if rows.start > done {
                builder.append_nulls(rows.start - done);
            }
            rows.clone().for_each(|row| builder.append_value(self.get(row)));
            done = rows.end;
        };
        match nulls {
            Some(nulls) => nulls.valid_slices().for_each(|(start, end)| append(start..end)),
            None => append(0..len),
        }
        if done < len {
            builder.append_nulls(len - done);
        }
        self.resize(0);
        Ok(builder.finish())
    }
}

#[derive(Debug, Default)]
pub(super) struct Binaries {
    /// All values, and the start of the next.
    pub(super) bytes: Vec<u8>,
    offsets: Offsets,
}

impl Binaries {
    pub(super) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets.range(row)]
    }

    pub(super) fn end_value(&mut self) {
        self.offsets.push(self.bytes.len());
    }

    pub(super) fn resize(&mut self, len: usize) {
        self.bytes.truncate(self.offsets.resize(len));
    }

    pub(super) fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<BinaryArray> {
        Ok(BinaryArray::try_new(self.offsets.finish()?, take(&mut self.bytes).into(), nulls)?)
    }
}
