//! The product by its definition, a word at a time.

use crate::{Counts, Panel, Product, STRIP};
use rayon::prelude::*;

pub struct Portable;

impl Product for Portable {
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        out.tiles(64).for_each(|tile| {
            for (row, segment) in (tile.first_row..).zip(tile.segments) {
                for (column, entry) in (tile.strip * STRIP..right.rows()).zip(segment) {
                    *entry = left
                        .row(row)
                        .iter()
                        .zip(right.row(column))
                        .map(|(a, b)| (a & b).count_ones())
                        .sum();
                }
            }
        });
    }
}
