//! Looks at many bytes at once, with the vector instructions that every 64-bit CPU has.

use wide::u8x16;

/// Sixteen bytes of input. Each test gives a mask with one bit for each of them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window(u8x16);

impl Window {
    pub(crate) const BYTES: usize = 16;

    /// The bytes from `at` on, with zeros past the end.
    #[inline(always)]
    pub(crate) fn at(bytes: &[u8], at: usize) -> Self {
        Self(u8x16::new(padded(bytes, at)))
    }

    #[inline(always)]
    pub(crate) fn equal_to(self, byte: u8) -> u32 {
        self.same_as(Self(u8x16::splat(byte)))
    }

    #[inline(always)]
    pub(crate) fn same_as(self, other: Self) -> u32 {
        self.0.simd_eq(other.0).to_bitmask()
    }

    /// Quotes, backslashes and control characters: what ends the plain run of a JSON string.
    #[inline(always)]
    pub(crate) fn string_stops(self) -> u32 {
        let quotes = self.0.simd_eq(u8x16::splat(b'"'));
        let backslashes = self.0.simd_eq(u8x16::splat(b'\\'));
        let controls = self.0.min(u8x16::splat(0x1F)).simd_eq(self.0);
        (quotes | backslashes | controls).to_bitmask()
    }
}

/// The place of the first `byte` from `at` on, or the end. For short runs, where the call that
/// `memchr` takes would cost more than the search.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], mut at: usize, byte: u8) -> usize {
    while at < bytes.len() {
        let found = Window::at(bytes, at).equal_to(byte);
        if found != 0 {
            return bytes.len().min(at + found.trailing_zeros() as usize);
        }
        at += Window::BYTES;
    }
    bytes.len()
}

/// The byte at `at`, or zero past the end.
#[inline(always)]
pub(crate) fn byte_at(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

/// Reads the digits from `at` on, eight at a time, onto the end of `value`, which wraps.
/// Returns the place after them.
#[inline(always)]
pub(crate) fn digits(bytes: &[u8], mut at: usize, value: &mut u64) -> usize {
    const POWERS: [u64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    loop {
        let word = u64::from_le_bytes(padded(bytes, at)) ^ 0x3030_3030_3030_3030;
        let others = (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080;
        let count = others.trailing_zeros() / 8;
        // Neighbouring digits fold into pairs, then fours, then all eight.
        let ones = word.unbounded_shl(64 - 8 * count);
        let pairs = (ones.wrapping_mul((10 << 8) + 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        let eight = fours.wrapping_mul((10_000 << 32) + 1) >> 32;
        *value = value.wrapping_mul(POWERS[count as usize]).wrapping_add(eight);
        at += count as usize;
        if count < 8 {
            return at;
        }
    }
}

#[inline(always)]
fn padded<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(chunk) => *chunk,
        None => tail(bytes, at),
    }
}

#[cold]
#[inline(never)]
fn tail<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let rest = bytes.get(at..).unwrap_or_default();
    let mut chunk = [0; N];
    chunk[..rest.len()].copy_from_slice(rest);
    chunk
}
