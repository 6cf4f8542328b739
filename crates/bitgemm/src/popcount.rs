//! The product by AND and population count, for CPUs that count the bits of whole vectors and have
//! ternary logic.
//!
//! A vector holds one 32-bit word of each of 16 right rows. Two words at a time go through a
//! carry-save adder with the AND folded in, and only the carries are counted: five operations for
//! two vectors, where counting both takes six.

use crate::counts::{Segment, Tile};
use crate::{Counts, Panel, Product, STRIP};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use rayon::prelude::*;

const LANES: usize = 16;
/// The rows and vectors whose sums stay in registers: 24 of the 32.
const ROWS: usize = 6;
const VECTORS: usize = 2;
/// The right rows that those vectors hold, which are columns of C.
const COLUMNS: usize = VECTORS * LANES;
/// The 64-bit words of each row that are multiplied at a time: 16 KiB of the right panel.
const CHUNK: usize = 64;
/// The rows that pay for transposing a chunk.
const TILE_ROWS: usize = 85 * ROWS;

/// The truth tables of the three inputs of [`Words::ternary`]. Any expression in them gives its own
/// truth table.
const A: i32 = 0xf0;
const B: i32 = 0xcc;
const C: i32 = 0xaa;
/// The sum bit A, after the product of B and C is added to it.
const ADD_PRODUCT: i32 = A ^ (B & C);
/// Whether either of two additions carried, from the sum bit before (A), between (B) and after (C).
const CARRY: i32 = (A & !B) | (B & !C);

/// An instruction set's vectors of 16 words. A value of the type proves that the CPU has it.
pub trait Words: Copy + Send + Sync {
    type Vector: Pod + Send;

    /// Runs `work`, inlined in a function of its own that may use the instructions.
    fn enable(self, work: impl FnOnce());
    fn splat(self, word: u32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn count_ones(self, a: Self::Vector) -> Self::Vector;
    /// Each bit is bit `4 a + 2 b + c` of `TABLE`.
    fn ternary<const TABLE: i32>(
        self,
        a: Self::Vector,
        b: Self::Vector,
        c: Self::Vector,
    ) -> Self::Vector;
}

pub struct Popcount<W> {
    cpu: W,
}

impl<W> Popcount<W> {
    pub fn new(cpu: W) -> Self {
        Self { cpu }
    }
}

/// A chunk of [`COLUMNS`] right rows, transposed. For each 64-bit word, it has the rows' low halves
/// and then their high halves.
type Sliver<W> = [[[<W as Words>::Vector; VECTORS]; 2]];

impl<W: Words> Product for Popcount<W> {
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        let cpu = self.cpu;
        out.tiles(TILE_ROWS)
            .for_each(|tile| multiply_tile(cpu, left, right, tile));
    }
}

fn multiply_tile<W: Words>(cpu: W, left: &Panel, right: &Panel, tile: Tile) {
    let words = left.row(0).len();
    let first_column = tile.strip * STRIP;
    let columns = STRIP.min(right.rows() - first_column);
    let mut sliver = [Zeroable::zeroed(); CHUNK];
    tile.segments.fill([0; STRIP]);
    for first_word in (0..words).step_by(CHUNK) {
        let sliver = &mut sliver[..CHUNK.min(words - first_word)];
        for column in (0..columns).step_by(COLUMNS) {
            transpose::<W>(right, first_column + column, first_word, sliver);
            for (index, segments) in tile.segments.chunks_mut(ROWS).enumerate() {
                let first_row = tile.first_row + index * ROWS;
                // Past the panel's end, its last row is multiplied again and not stored.
                let rows = std::array::from_fn(|row| {
                    &left.row((first_row + row).min(left.rows() - 1))[first_word..]
                });
                cpu.enable(
                    #[inline(always)]
                    || block(cpu, rows, sliver, segments, column),
                );
            }
        }
    }
}

fn transpose<W: Words>(panel: &Panel, first_row: usize, first_word: usize, sliver: &mut Sliver<W>) {
    let sliver: &mut [u32] = cast_slice_mut(sliver.as_flattened_mut().as_flattened_mut());
    for (lane, row) in (first_row..panel.rows()).take(COLUMNS).enumerate() {
        let halves: &[u32] = cast_slice(&panel.row(row)[first_word..]);
        for (lanes, &half) in sliver.chunks_exact_mut(COLUMNS).zip(halves) {
            lanes[lane] = half;
        }
    }
}

/// Adds the product of some left rows and a sliver to those rows' `segments`, from `column` on.
#[inline(always)]
fn block<W: Words>(
    cpu: W,
    rows: [&[u64]; ROWS],
    sliver: &Sliver<W>,
    segments: &mut [Segment],
    column: usize,
) {
    let mut halves: [&[[u32; 2]]; ROWS] = [&[]; ROWS];
    for (halves, row) in halves.iter_mut().zip(rows) {
        *halves = &cast_slice(row)[..sliver.len()];
    }
    // `ones` holds a sum bit for each bit of a lane, and `twos` counts the carries out of them.
    let mut ones = [[W::Vector::zeroed(); VECTORS]; ROWS];
    let mut twos = [[W::Vector::zeroed(); VECTORS]; ROWS];
    for (word, [low, high]) in sliver.iter().enumerate() {
        for row in 0..ROWS {
            let [first, second] = halves[row][word];
            for vector in 0..VECTORS {
                let before = ones[row][vector];
                let between = cpu.ternary::<ADD_PRODUCT>(before, low[vector], cpu.splat(first));
                ones[row][vector] =
                    cpu.ternary::<ADD_PRODUCT>(between, high[vector], cpu.splat(second));
                let carries = cpu.ternary::<CARRY>(before, between, ones[row][vector]);
                twos[row][vector] = cpu.add(twos[row][vector], cpu.count_ones(carries));
            }
        }
    }
    let mut counts = twos;
    for (counts, ones) in counts
        .as_flattened_mut()
        .iter_mut()
        .zip(ones.as_flattened())
    {
        *counts = cpu.add(cpu.add(*counts, *counts), cpu.count_ones(*ones));
    }
    for (segment, counts) in segments.iter_mut().zip(&counts) {
        let entries = &mut segment[column..][..COLUMNS];
        let counts: &[u32] = cast_slice(counts);
        for (entry, count) in entries.iter_mut().zip(counts) {
            *entry += count;
        }
    }
}
