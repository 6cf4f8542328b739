//! The panels in the order in which the subset-sum kernel reads them.

use super::{GROUPS, PASS, Vectors};
use crate::Panel;

/// A left row's choice of entry in each of a pass's tables, times eight.
#[derive(Clone, Copy)]
pub struct Picks([u8; GROUPS]);

impl Picks {
    /// The picks for the low [`PASS`] bits.
    #[inline(always)]
    pub fn new(bits: u128) -> Self {
        let mut picks = [0; GROUPS];
        for (index, eight) in picks.chunks_exact_mut(8).enumerate() {
            // Spread 40 bits to five a byte, halving the width of the pieces three times.
            let x = (bits >> (40 * index)) as u64;
            let x = (x & 0xf_ffff) | (x & 0xff_fff0_0000) << 12;
            let x = (x & 0x3ff_0000_03ff) | (x & 0xf_fc00_000f_fc00) << 6;
            let x = (x & 0x001f_001f_001f_001f) | (x & 0x03e0_03e0_03e0_03e0) << 3;
            eight.copy_from_slice(&(x << 3).to_le_bytes());
        }
        Self(picks)
    }

    /// The offsets, each a multiple of 8 below 256. The kernel's unchecked loads rely on that.
    pub fn offsets(&self) -> &[u8; GROUPS] {
        &self.0
    }
}

/// Fills `picks`, by pass and then by row.
#[inline(always)]
pub fn pack_left(
    cpu: impl Vectors,
    panel: &Panel,
    first_row: usize,
    first_field: usize,
    rows: usize,
    picks: &mut [Picks],
) {
    // A few rows at a time, so that reads and writes both use whole cache lines.
    const BAND: usize = 16;
    for band in (0..rows).step_by(BAND) {
        for (pass, picks) in picks.chunks_exact_mut(rows).enumerate() {
            let first_byte = (first_field + pass * PASS) / 8;
            for (row, pick) in (first_row + band..).zip(picks[band..].iter_mut().take(BAND)) {
                let bytes: &[u8] = bytemuck::cast_slice(panel.row(row));
                // The row is fetched two cache lines ahead, and its picks two passes ahead.
                cpu.prefetch(bytes.as_ptr().wrapping_add(first_byte + 128));
                cpu.prefetch(std::ptr::from_ref(pick).wrapping_add(2 * rows).cast());
                *pick = Picks::new(u128::from_le_bytes(padded(bytes, first_byte)));
            }
        }
    }
}

/// The words of a row that are transposed side by side: a cache line, and a vector.
const SQUARES: usize = 8;

/// Gives each field a bit for each of a strip's rows.
#[inline(always)]
pub fn pack_right(
    cpu: impl Vectors,
    panel: &Panel,
    first_row: usize,
    first_field: usize,
    fields: &mut [[u64; 2]],
) {
    let first_words = (first_field / 64..).step_by(SQUARES);
    for (word, out) in first_words.zip(fields.chunks_mut(64 * SQUARES)) {
        // A strip's 128 rows are two halves of 64, and a square is 64 rows by 64 fields.
        for half in 0..2 {
            let mut squares = [[0; SQUARES]; 64];
            for (words, row) in squares.iter_mut().zip(first_row + 64 * half..panel.rows()) {
                let row = panel.row(row);
                cpu.prefetch(row.as_ptr().wrapping_add(word + 2 * SQUARES).cast());
                *words = padded(row, word);
            }
            transpose(&mut squares);
            for (square, out) in out.chunks_mut(64).enumerate() {
                for (field, words) in out.iter_mut().zip(&squares) {
                    field[half] = words[square];
                }
            }
        }
    }
}

/// The items from `first` on, with zeros past the end.
#[inline(always)]
fn padded<T: Copy + Default, const N: usize>(items: &[T], first: usize) -> [T; N] {
    let tail = items.get(first..).unwrap_or_default();
    match tail.first_chunk() {
        Some(whole) => *whole,
        None => std::array::from_fn(|at| tail.get(at).copied().unwrap_or_default()),
    }
}

/// Transposes squares of bits by swapping the off-diagonal blocks at each scale.
#[inline(always)]
fn transpose(squares: &mut [[u64; SQUARES]; 64]) {
    swap_blocks::<32>(squares);
    swap_blocks::<16>(squares);
    swap_blocks::<8>(squares);
    swap_blocks::<4>(squares);
    swap_blocks::<2>(squares);
    swap_blocks::<1>(squares);
}

#[inline(always)]
fn swap_blocks<const WIDTH: usize>(squares: &mut [[u64; SQUARES]; 64]) {
    // The mask has runs of `WIDTH` ones and `WIDTH` zeros in turn, with ones lowest.
    let mask = u64::MAX / ((1 << WIDTH) + 1);
    for block in squares.chunks_exact_mut(2 * WIDTH) {
        let (upper, lower) = block.split_at_mut(WIDTH);
        let upper = upper.as_flattened_mut();
        let lower = lower.as_flattened_mut();
        for (a, b) in upper.iter_mut().zip(lower) {
            let swapped = ((*a >> WIDTH) ^ *b) & mask;
            *a ^= swapped << WIDTH;
            *b ^= swapped;
        }
    }
}
