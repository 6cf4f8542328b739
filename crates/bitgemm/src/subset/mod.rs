//! The subset-sum kernel (the four Russians' method), for any width of vector.
//!
//! Fields are taken five at a time. For 64 or 128 right rows, a table holds the 32 sums of subsets of those five
//! fields, one nibble for each right row. A left row's five bits pick an entry, so one addition of 256 bits does 320
//! multiply-adds. This module cuts the product into tiles and chunks; `pack` reorders the panels, and `tile` sums.

mod pack;
mod tile;

use crate::{Counts, Panel, Product, STRIP};
use pack::{Picks, pack_left, pack_right};
use rayon::prelude::*;
pub use tile::Vectors;

/// Fields that one table covers.
const GROUP: usize = 5;
/// Groups whose picks are stored together, and their fields.
const GROUPS: usize = 24;
const PASS: usize = GROUP * GROUPS;
/// Fields packed at a time. It is a whole number of words and of pass pairs, and a count over it fits 16 bits.
const CHUNK: usize = 128 * PASS;

/// The kernel, with one chunk of both panels. That is kept between products only to reuse the allocation.
pub struct Subset<V> {
    cpu: V,
    /// By tile, then pass, then row.
    left: Vec<Picks>,
    /// By strip, then field.
    right: Vec<[u64; 2]>,
}

impl<V> Subset<V> {
    pub fn new(cpu: V) -> Self {
        Self {
            cpu,
            left: Vec::new(),
            right: Vec::new(),
        }
    }
}

impl<V: Vectors> Product for Subset<V> {
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        let height = left.rows().div_ceil(left.rows().div_ceil(V::TILE_ROWS));
        for first_field in (0..left.fields()).step_by(CHUNK) {
            let fields = CHUNK
                .min(left.fields() - first_field)
                .next_multiple_of(2 * PASS);
            let passes = fields / PASS;

            self.left.resize(left.rows() * passes, Picks::new(0));
            self.left
                .par_chunks_mut(height * passes)
                .enumerate()
                .for_each(|(tile, picks)| {
                    self.cpu.enable(
                        #[inline(always)]
                        || {
                            pack_left(
                                self.cpu,
                                left,
                                tile * height,
                                first_field,
                                picks.len() / passes,
                                picks,
                            )
                        },
                    );
                });
            self.right
                .resize(right.rows().div_ceil(STRIP) * fields, [0; 2]);
            self.right
                .par_chunks_mut(fields)
                .enumerate()
                .for_each(|(strip, words)| {
                    self.cpu.enable(
                        #[inline(always)]
                        || pack_right(self.cpu, right, strip * STRIP, first_field, words),
                    );
                });

            let scratch = || tile::Scratch::new(self.cpu, height);
            out.tiles(height).for_each_init(scratch, |scratch, tile| {
                let picks = &self.left[tile.first_row * passes..][..tile.segments.len() * passes];
                let fields = &self.right[tile.strip * fields..][..fields];
                let columns = STRIP.min(right.rows() - tile.strip * STRIP);
                scratch.multiply(picks, fields, columns, tile.segments, first_field > 0);
            });
        }
    }
}
