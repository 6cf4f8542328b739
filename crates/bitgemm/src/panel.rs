//! A 0/1 matrix, one bit an element.

use rayon::prelude::*;

/// Rows of bits. Field `f` of a row is bit `f % 64` of its word `f / 64`, and bits past the last
/// field are zero.
#[derive(Clone, Debug)]
pub struct Panel {
    fields: usize,
    words: Vec<u64>,
}

impl Panel {
    /// A panel of zeros.
    ///
    /// # Panics
    /// When it would be empty, or have more fields than a `u32` counts.
    pub fn new(rows: usize, fields: usize) -> Self {
        assert!(
            rows > 0 && fields > 0 && u32::try_from(fields).is_ok(),
            "a panel cannot be {rows} by {fields}"
        );
        Self {
            fields,
            words: vec![0; rows * fields.div_ceil(64)],
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.words.len() / self.words_per_row()
    }

    /// The number of elements in a row.
    pub fn fields(&self) -> usize {
        self.fields
    }

    /// The words of one row.
    pub fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.words_per_row()..][..self.words_per_row()]
    }

    /// Rewrites the panel in parallel. `write` gets a row's number and its zeroed words.
    pub fn fill(&mut self, write: impl Fn(usize, &mut [u64]) + Sync) {
        let words_per_row = self.words_per_row();
        let last_word_mask = u64::MAX >> (words_per_row * 64 - self.fields);
        self.words
            .par_chunks_mut(words_per_row)
            .enumerate()
            .for_each(|(row, words)| {
                words.fill(0);
                write(row, words);
                words[words_per_row - 1] &= last_word_mask;
            });
    }

    fn words_per_row(&self) -> usize {
        self.fields.div_ceil(64)
    }
}
