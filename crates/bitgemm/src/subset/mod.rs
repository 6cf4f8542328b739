//! The subset-sum kernel (the four Russians' method), for any width of vector.
//!
//! Fields are taken five at a time. For 64 or 128 right rows, a table holds the 32 sums of subsets
//! of those five fields, one nibble for each right row. A left row's five bits pick an entry, so
//! one addition of 256 bits does 320 multiply-adds. This module cuts the product into tiles and
//! chunks; `pack` reorders the panels, and `tile` sums.

mod pack;
mod shape;
mod tile;

use crate::{Caches, Counts, Panel, Product, STRIP};
use pack::{Picks, pack_left, pack_right};
use rayon::prelude::*;
use shape::Shape;
pub use tile::Vectors;

/// The fields that one table covers.
const GROUP: usize = 5;
/// The groups of one pass, whose picks are stored together.
const GROUPS: usize = 24;
/// The fields of one pass.
const PASS: usize = GROUP * GROUPS;
/// The fields that are packed at a time. It is a whole number of words and of pass pairs, and a
/// count over it fits 16 bits.
const CHUNK: usize = 128 * PASS;

/// The kernel, with one chunk of both panels. That is kept between products only to reuse the
/// allocation.
pub struct Subset<V> {
    cpu: V,
    shape: Shape,
    /// The left rows' picks, in order of tile, then pass, then row.
    left: Vec<Picks>,
    /// A bit for each right row of a strip, in order of strip and then field.
    right: Vec<[u64; 2]>,
}

impl<V: Vectors> Subset<V> {
    pub fn new(cpu: V, caches: Caches) -> Self {
        Self {
            cpu,
            shape: Shape::fitting(caches, size_of::<V::Vector>()),
            left: Vec::new(),
            right: Vec::new(),
        }
    }
}

/// The fields that are multiplied at a time.
#[derive(Clone, Copy)]
struct Chunk {
    first_field: usize,
    /// The last chunk is padded with zeros to a whole pair of passes.
    fields: usize,
}

impl Chunk {
    fn passes(self) -> usize {
        self.fields / PASS
    }
}

impl<V: Vectors> Product for Subset<V> {
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        // The rows are shared out evenly among as few tiles as can hold them.
        let tiles = left.rows().div_ceil(self.shape.tile_rows);
        let tile_rows = left.rows().div_ceil(tiles);
        for first_field in (0..left.fields()).step_by(CHUNK) {
            let fields = CHUNK
                .min(left.fields() - first_field)
                .next_multiple_of(2 * PASS);
            let chunk = Chunk {
                first_field,
                fields,
            };
            self.load_left(left, chunk, tile_rows);
            self.load_right(right, chunk);
            self.multiply_chunk(chunk, tile_rows, out);
        }
    }
}

impl<V: Vectors> Subset<V> {
    fn load_left(&mut self, panel: &Panel, chunk: Chunk, tile_rows: usize) {
        let cpu = self.cpu;
        let passes = chunk.passes();
        self.left.resize(panel.rows() * passes, Picks::new(0));
        let tiles = self.left.par_chunks_mut(tile_rows * passes);
        tiles.enumerate().for_each(|(tile, picks)| {
            let rows = picks.len() / passes;
            cpu.enable(
                #[inline(always)]
                || pack_left(cpu, panel, tile * tile_rows, chunk.first_field, rows, picks),
            );
        });
    }

    fn load_right(&mut self, panel: &Panel, chunk: Chunk) {
        let cpu = self.cpu;
        self.right
            .resize(panel.rows().div_ceil(STRIP) * chunk.fields, [0; 2]);
        let strips = self.right.par_chunks_mut(chunk.fields);
        strips.enumerate().for_each(|(strip, fields)| {
            cpu.enable(
                #[inline(always)]
                || pack_right(cpu, panel, strip * STRIP, chunk.first_field, fields),
            );
        });
    }

    /// Multiplies the chunk that is loaded. The first chunk overwrites `out`, and the rest add to
    /// it.
    fn multiply_chunk(&self, chunk: Chunk, tile_rows: usize, out: &mut Counts) {
        let passes = chunk.passes();
        let all_columns = out.columns();
        let adds = chunk.first_field > 0;
        let new_scratch = || tile::Scratch::new(self.cpu, self.shape.tables, tile_rows);
        out.tiles(tile_rows)
            .for_each_init(new_scratch, |scratch, tile| {
                let picks = &self.left[tile.first_row * passes..][..tile.segments.len() * passes];
                let fields = &self.right[tile.strip * chunk.fields..][..chunk.fields];
                let columns = STRIP.min(all_columns - tile.strip * STRIP);
                scratch.multiply(picks, fields, columns, tile.segments, adds);
            });
    }
}
