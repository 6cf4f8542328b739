//! The panels in the order in which the subset-sum kernel reads them.

use super::{GROUPS, PASS};
use crate::Panel;

/// A left row's choice of entry in each of a pass's tables, times four.
#[derive(Clone, Copy)]
pub struct Picks([u8; GROUPS]);

impl Picks {
    /// The picks for the low [`PASS`] bits.
    pub fn new(bits: u128) -> Self {
        let mut picks = [0; GROUPS];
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
    pub fn offsets(&self) -> &[u8; GROUPS] {
        &self.0
    }
}

/// Fills `picks`, by pass and then by row.
pub fn pack_left(panel: &Panel, first_row: usize, first_field: usize, rows: usize, picks: &mut [Picks]) {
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

/// Gives each field a bit for each of a strip's rows.
pub fn pack_right(panel: &Panel, first_row: usize, first_field: usize, fields: &mut [[u64; 2]]) {
    for half in 0..2 {
        let rows: Vec<&[u64]> = (first_row + 64 * half..panel.rows()).take(64).map(|row| panel.row(row)).collect();
        for (word, out) in (first_field / 64..).zip(fields.chunks_mut(64)) {
            let mut square = [0; 64];
            for (bits, row) in square.iter_mut().zip(&rows) {
                *bits = row.get(word).copied().unwrap_or(0);
            }
            transpose(&mut square);
            out.iter_mut().zip(square).for_each(|(field, bits)| field[half] = bits);
        }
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
