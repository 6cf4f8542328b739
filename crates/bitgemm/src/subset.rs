//! Blocking and packing for the subset-sum kernel (the four Russians' method).
//!
//! Fields are taken five at a time. For a strip of 64 right rows, a table holds the 32 sums of subsets of those
//! five fields, one nibble for each right row. A left row's five bits pick an entry, so one vector addition does
//! 320 multiply-adds. This module repacks the panels for that, a chunk of fields at a time; `avx2` does the sums.

use crate::avx2::{Avx2, Scratch};
use crate::{Counts, Panel, STRIP};
use rayon::prelude::*;

/// Fields that one table covers.
pub const GROUP: usize = 5;
/// Tables in use at once: 24 KiB, which leaves room in a 32 KiB L1 for the rows that stream past.
pub const TABLES: usize = 24;
/// Fields that one sweep over a tile's rows covers.
pub const PASS: usize = GROUP * TABLES;
/// Fields packed at a time. It is a whole number of words and of pass pairs, and a count over it fits 16 bits.
const CHUNK: usize = 128 * PASS;
/// The most rows in a tile: enough to pay for building the tables, with the partial sums still in L2.
const TILE_ROWS: usize = 1536;

/// A left row's choice of entry in each table, as the entry's offset in units of 8 bytes.
#[derive(Clone, Copy)]
pub struct Picks([u8; TABLES]);

impl Picks {
    /// The picks for the low [`PASS`] bits.
    fn new(bits: u128) -> Self {
        let mut picks = [0; TABLES];
        for (index, eight) in picks.chunks_exact_mut(8).enumerate() {
            // Spread 40 bits to five a byte, halving the width of the pieces three times.
            let x = (bits >> (40 * index)) as u64;
            let x = (x & 0xf_ffff) | (x & 0xff_fff0_0000) << 12;
            let x = (x & 0x3ff_0000_03ff) | (x & 0xf_fc00_000f_fc00) << 6;
            let x = (x & 0x001f_001f_001f_001f) | (x & 0x03e0_03e0_03e0_03e0) << 3;
            eight.copy_from_slice(&(x << 2).to_le_bytes());
        }
        Self(picks)
    }

    /// The offsets, each a multiple of 4 below 128. The kernel's unchecked loads rely on that.
    pub fn offsets(&self) -> &[u8; TABLES] {
        &self.0
    }
}

/// One chunk of both panels in the kernel's order. It is kept between products only to reuse the allocation.
#[derive(Default)]
pub struct Packed {
    /// By tile, then pass, then row.
    left: Vec<Picks>,
    /// By strip, then field: a bit for each of the strip's right rows.
    right: Vec<u64>,
}

pub fn multiply(cpu: Avx2, packed: &mut Packed, left: &Panel, right: &Panel, out: &mut Counts) {
    let height = left.rows().div_ceil(left.rows().div_ceil(TILE_ROWS));
    for first_field in (0..left.fields()).step_by(CHUNK) {
        let fields = CHUNK.min(left.fields() - first_field).next_multiple_of(2 * PASS);
        let passes = fields / PASS;

        packed.left.resize(left.rows() * passes, Picks::new(0));
        packed.left.par_chunks_mut(height * passes).enumerate().for_each(|(tile, picks)| {
            pack_left(left, tile * height, first_field, picks.len() / passes, picks);
        });
        packed.right.resize(right.rows().div_ceil(STRIP) * fields, 0);
        packed.right.par_chunks_mut(fields).enumerate().for_each(|(strip, words)| {
            pack_right(right, strip * STRIP, first_field, words);
        });

        let scratch = || Scratch::new(height);
        out.tiles(height).for_each_init(scratch, |scratch, tile| {
            let picks = &packed.left[tile.first_row * passes..][..tile.segments.len() * passes];
            let words = &packed.right[tile.strip * fields..][..fields];
            cpu.tile(picks, words, scratch, tile.segments, first_field > 0);
        });
    }
}

fn pack_left(panel: &Panel, first_row: usize, first_field: usize, rows: usize, picks: &mut [Picks]) {
    // A few rows at a time, so that reads and writes both use whole cache lines.
    const BAND: usize = 16;
    for band in (0..rows).step_by(BAND) {
        for (pass, picks) in picks.chunks_exact_mut(rows).enumerate() {
            let first_byte = (first_field + pass * PASS) / 8;
            for (row, pick) in (first_row + band..).zip(picks[band..].iter_mut().take(BAND)) {
                let bytes: &[u8] = bytemuck::cast_slice(panel.row(row));
                let tail = bytes.get(first_byte..).unwrap_or_default();
                let bits = tail.first_chunk().copied().unwrap_or_else(|| {
                    let mut padded = [0; 16];
                    padded[..tail.len()].copy_from_slice(tail);
                    padded
                });
                *pick = Picks::new(u128::from_le_bytes(bits));
            }
        }
    }
}

fn pack_right(panel: &Panel, first_row: usize, first_field: usize, words: &mut [u64]) {
    let rows: Vec<&[u64]> = (first_row..panel.rows()).take(STRIP).map(|row| panel.row(row)).collect();
    for (word, out) in (first_field / 64..).zip(words.chunks_mut(64)) {
        let mut square = [0; 64];
        for (bits, row) in square.iter_mut().zip(&rows) {
            *bits = row.get(word).copied().unwrap_or(0);
        }
        transpose(&mut square);
        out.copy_from_slice(&square[..out.len()]);
    }
}

/// Transposes a square of bits by swapping the off-diagonal blocks at each scale.
fn transpose(square: &mut [u64; 64]) {
    for width in [32, 16, 8, 4, 2, 1] {
        let mask = u64::MAX / ((1 << width) + 1);
        for block in square.chunks_exact_mut(2 * width) {
            let (upper, lower) = block.split_at_mut(width);
            for (a, b) in upper.iter_mut().zip(lower) {
                let swapped = ((*a >> width) ^ *b) & mask;
                *a ^= swapped << width;
                *b ^= swapped;
            }
        }
    }
}
