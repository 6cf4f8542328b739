//! The product by its definition, a word at a time.

use crate::{Counts, Panel, Product, STRIP};
use rayon::prelude::*;

const TILE_ROWS: usize = 64;

pub struct Portable;

impl Product for Portable {
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        out.tiles(TILE_ROWS).for_each(|tile| {
            for (row, segment) in (tile.first_row..).zip(tile.segments) {
                for (column, entry) in (tile.strip * STRIP..right.rows()).zip(segment) {
                    *entry = ones_in_common(left.row(row), right.row(column));
                }
            }
        });
    }
}

#[inline]
fn ones_in_common(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum()
}
