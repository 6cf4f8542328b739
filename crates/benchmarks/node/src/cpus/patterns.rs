//! Memory that one core writes and another reads.

use multiversion::multiversion;

/// The words that a core takes at a time.
pub const CHUNK_WORDS: usize = 1 << 19;
/// With this between neighbours, every bit varies along a chunk.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// Some memory, and what it should hold.
pub struct Chunk<'a> {
    words: &'a mut [u64],
    /// How often it has been written.
    writes: u64,
    /// The CPU that wrote it last.
    pub writer: usize,
}

/// A word that is not what was written.
pub struct WrongWord {
    pub address: usize,
    pub found: u64,
    pub expected: u64,
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn write(words: &mut [u64], mut value: u64, mask: u64) {
    for word in words {
        *word = value ^ mask;
        value = value.wrapping_add(STEP);
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn wrong_bits(words: &[u64], mut value: u64, mask: u64) -> u64 {
    let mut bits = 0;
    for word in words {
        bits |= word ^ value ^ mask;
        value = value.wrapping_add(STEP);
    }
    bits
}

impl<'a> Chunk<'a> {
    pub fn new(words: &'a mut [u64], writer: usize) -> Self {
        let mut chunk = Self {
            words,
            writes: 0,
            writer,
        };
        chunk.rewrite(writer);
        chunk
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.words)
    }

    /// The first word, and the mask over them all. No two chunks have the same, so a wrong address
    /// shows. Every second pattern is the complement of the one before, so each bit takes both values.
    fn pattern(&self) -> (u64, u64) {
        let seed = self.words.as_ptr() as u64 + self.writes / 2;
        let mask = if self.writes % 2 == 1 { u64::MAX } else { 0 };
        (seed.wrapping_mul(0x2545_f491_4f6c_dd1d), mask)
    }

    pub fn rewrite(&mut self, writer: usize) {
        self.writes += 1;
        self.writer = writer;
        let (first, mask) = self.pattern();
        write(self.words, first, mask);
    }

    pub fn is_right(&self) -> bool {
        let (first, mask) = self.pattern();
        wrong_bits(std::hint::black_box(&*self.words), first, mask) == 0
    }

    /// Reads it again, word by word.
    pub fn first_wrong_word(&self) -> Option<WrongWord> {
        let (mut value, mask) = self.pattern();
        for word in std::hint::black_box(&*self.words) {
            if *word != value ^ mask {
                return Some(WrongWord {
                    address: std::ptr::from_ref(word).addr(),
                    found: *word,
                    expected: value ^ mask,
                });
            }
            value = value.wrapping_add(STEP);
        }
        None
    }
}
