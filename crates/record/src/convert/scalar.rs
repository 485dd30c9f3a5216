use super::{Marks, Number, Problem};

/// A value that is not a list or an object: a JSON number, or trimmed text that is not empty.
///
/// It is no enum, because one with a number in it is kept in memory, and copying that out again
/// takes as long as scanning the digits.
pub(crate) trait Scalar: Copy {
    const IS_TEXT: bool;

    fn written(&self) -> &[u8];

    /// Converts the number that it spells.
    fn numeric<T>(
        self,
        marks: Marks,
        convert: impl Fn(Number<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem>;
}

impl Scalar for Number<'_> {
    const IS_TEXT: bool = false;

    #[inline(always)]
    fn written(&self) -> &[u8] {
        Number::written(*self)
    }

    #[inline(always)]
    fn numeric<T>(
        self,
        _: Marks,
        convert: impl Fn(Number<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        convert(self)
    }
}

impl Scalar for &str {
    const IS_TEXT: bool = true;

    #[inline(always)]
    fn written(&self) -> &[u8] {
        self.as_bytes()
    }

    #[inline(never)]
    fn numeric<T>(
        self,
        marks: Marks,
        convert: impl Fn(Number<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        if marks.trusts_points()
            && let Some(number) = Number::in_text(self)
        {
            return convert(number);
        }
        convert(Number::in_text(&marks.respell(self)?).ok_or(Problem::Invalid)?)
    }
}
