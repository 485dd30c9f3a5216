use std::ops::Range;

use arrow_array::builder::StringBuilder;
use arrow_array::{BinaryArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;

use crate::reject::Fault;
use crate::{Error, ErrorKind, RejectCode, Result};

/// The most room that a column keeps for the next block, so that one long record leaves no trace.
const MOST_ROOM_BYTES: usize = 4 << 20;

/// Where each of a column's values ends among the bytes or elements of them all.
#[derive(Debug)]
pub(super) struct Offsets {
    /// These wrap past 2 GiB, which `finish` finds out from `end`.
    offsets: Vec<i32>,
    end: usize,
}

impl Default for Offsets {
    fn default() -> Self {
        Self { offsets: vec![0], end: 0 }
    }
}

impl Offsets {
    #[inline(always)]
    pub(super) fn push(&mut self, end: usize) {
        self.offsets.push(end as i32);
        self.end = end;
    }

    /// The end of the last value.
    #[inline(always)]
    pub(super) fn end(&self) -> usize {
        self.end
    }

    fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    fn range(&self, index: usize) -> Range<usize> {
        self.offsets[index] as u32 as usize..self.offsets[index + 1] as u32 as usize
    }

    /// Keeps `count` values, and returns their end.
    pub(super) fn truncate(&mut self, count: usize) -> usize {
        if count < self.count() {
            self.end = self.range(count).start;
            self.offsets.truncate(count + 1);
        }
        self.end
    }

    /// The offsets of all rows, of which the null ones are empty.
    pub(super) fn finish(&mut self, nulls: Option<&NullBuffer>) -> Result<OffsetBuffer<i32>> {
        self.check_size()?;
        let offsets = match nulls {
            None => take(&mut self.offsets),
            Some(nulls) => {
                let mut spread = Vec::with_capacity(nulls.len() + 1);
                for (row, &start) in nulls.valid_indices().zip(&self.offsets) {
                    spread.resize(row + 1, start);
                }
                spread.resize(nulls.len() + 1, self.end as i32);
                spread
            }
        };
        self.offsets.clear();
        self.push(0);
        Ok(OffsetBuffer::new(offsets.into()))
    }

    fn check_size(&self) -> Result<()> {
        let message = "a column of one block holds over 2 GiB; decode smaller blocks";
        i32::try_from(self.end).map(drop).map_err(|_| Error::new(ErrorKind::TooLarge, message))
    }
}

/// The values of a column of text or bytes.
#[derive(Debug)]
pub(super) struct Strings {
    /// All values, and the start of the next.
    pub(super) bytes: Vec<u8>,
    offsets: Offsets,
    max_characters: usize,
    /// Whether shorter values are filled up with spaces, as a table stores a CHAR.
    is_padded: bool,
}

impl Strings {
    pub(super) fn new(max_characters: usize) -> Self {
        Self { bytes: Vec::new(), offsets: Offsets::default(), max_characters, is_padded: false }
    }

    pub(super) fn padded(characters: usize) -> Self {
        Self { is_padded: true, ..Self::new(characters) }
    }

    pub(super) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets.range(index)]
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: &[u8]) -> Result<(), Fault> {
        self.bytes.extend_from_slice(value);
        self.end_value()
    }

    /// Ends the value that was appended to `bytes`.
    #[inline(always)]
    pub(super) fn end_value(&mut self) -> Result<(), Fault> {
        if self.bytes.len() - self.offsets.end() > self.max_characters || self.is_padded {
            self.fit_length()?;
        }
        self.offsets.push(self.bytes.len());
        Ok(())
    }

    #[inline(never)]
    fn fit_length(&mut self) -> Result<(), Fault> {
        let value = String::from_utf8_lossy(&self.bytes[self.offsets.end()..]);
        let (length, most) = (value.chars().count(), self.max_characters);
        if length <= most {
            if self.is_padded {
                self.bytes.resize(self.bytes.len() + most - length, b' ');
            }
            return Ok(());
        }
        let reason = format_args!("the text has {length} characters, and the column holds {most}");
        Err(Fault::new(RejectCode::TooLong, reason))
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.bytes.truncate(self.offsets.truncate(count));
    }

    pub(super) fn finish_binary(&mut self, nulls: Option<NullBuffer>) -> Result<BinaryArray> {
        let offsets = self.offsets.finish(nulls.as_ref())?;
        Ok(BinaryArray::try_new(offsets, take(&mut self.bytes).into(), nulls)?)
    }

    pub(super) fn finish_text(&mut self, nulls: Option<NullBuffer>) -> Result<StringArray> {
        const LONG: usize = 64;
        if self.bytes.len() > LONG * self.offsets.count() && !self.bytes.is_ascii() {
            return self.copy_text(nulls.as_ref());
        }
        let offsets = self.offsets.finish(nulls.as_ref())?;
        Ok(StringArray::try_new(offsets, take(&mut self.bytes).into(), nulls)?)
    }

    /// Arrow checks the UTF-8 of a buffer that it is handed, one character at a time wherever
    /// that is not ASCII. For long texts, checking here and copying is several times as fast.
    fn copy_text(&mut self, nulls: Option<&NullBuffer>) -> Result<StringArray> {
        self.offsets.check_size()?;
        let text = simdutf8::basic::from_utf8(&self.bytes)
            .map_err(|error| ArrowError::ExternalError(error.into()))?;
        let len = nulls.map_or(self.offsets.count(), NullBuffer::len);
        let mut values = (0..self.offsets.count()).map(|index| &text[self.offsets.range(index)]);
        let mut builder = StringBuilder::with_capacity(len, text.len());
        for row in 0..len {
            let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
            builder.append_option(if is_valid { values.next() } else { None });
        }
        self.truncate(0);
        self.bytes.shrink_to(MOST_ROOM_BYTES);
        Ok(builder.finish())
    }
}

/// One value for each row, with a placeholder in the null ones.
pub(super) fn spread<T: Copy + Default>(values: &mut Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return take(values) };
    let mut spread = vec![T::default(); nulls.len()];
    let mut rest = values.iter();
    let words = nulls.inner().bit_chunks();
    for (rows, mut valid) in spread.chunks_mut(64).zip(words.iter_padded()) {
        while valid != 0
            && let Some(&value) = rest.next()
        {
            rows[valid.trailing_zeros() as usize] = value;
            valid &= valid - 1;
        }
    }
    values.clear();
    spread
}

/// Takes the values, and leaves room for a next block of about their size.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    let room = (values.len() + values.len() / 16).min(MOST_ROOM_BYTES / size_of::<T>());
    let mut taken = std::mem::replace(values, Vec::with_capacity(room));
    if taken.capacity() > taken.len() + taken.len() / 4 {
        taken.shrink_to_fit();
    }
    taken
}
