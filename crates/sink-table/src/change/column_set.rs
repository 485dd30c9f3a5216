//! Sets of column positions.

/// Some of the staged columns, by position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct ColumnSet {
    words: Vec<u64>,
}

impl ColumnSet {
    pub(crate) fn insert(&mut self, column: usize) {
        if self.words.len() <= column / 64 {
            self.words.resize(column / 64 + 1, 0);
        }
        self.words[column / 64] |= 1 << (column % 64);
    }

    pub(crate) fn contains(&self, column: usize) -> bool {
        self.word(column / 64) & (1 << (column % 64)) != 0
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        self.words.resize(self.words.len().max(other.words.len()), 0);
        self.words.iter_mut().zip(&other.words).for_each(|(word, more)| *word |= more);
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        !other.meets_outside(other, self)
    }

    pub(crate) fn meets(&self, other: &Self) -> bool {
        self.meets_outside(other, &Self::default())
    }

    /// Whether the two sets share a column that `outside` lacks.
    pub(crate) fn meets_outside(&self, other: &Self, outside: &Self) -> bool {
        self.words.iter().enumerate().any(|(i, word)| word & other.word(i) & !outside.word(i) != 0)
    }

    fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }
}

impl FromIterator<usize> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = usize>>(columns: I) -> Self {
        let mut set = Self::default();
        columns.into_iter().for_each(|column| set.insert(column));
        set
    }
}
