//! How the subset-sum kernel cuts its work to fit a core's caches.

use super::{GROUP, GROUPS};
use crate::Caches;

/// A row's partial sums take this many vectors: two of bytes and four of 16-bit lanes.
const SUM_VECTORS: usize = 6;
/// The limits on a tile's sums. With less, building tables takes a tenth of the time. With more, a
/// tile's picks outgrow a core's share of L3.
const LEAST_SUM_BYTES: usize = 96 << 10;
const MOST_SUM_BYTES: usize = 384 << 10;

/// The sizes of the kernel's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The tables that are built, and swept, at a time: all of a pass's, or half.
    pub tables: usize,
    /// The most rows in a tile.
    pub tile_rows: usize,
}

impl Shape {
    /// The tables are read at random, so they must stay in L1 while the sums stream past. The sums
    /// must stay in L2 while the picks stream past, and more rows pay better for building tables.
    pub fn fitting(caches: Caches, vector_bytes: usize) -> Self {
        let pass_bytes = (GROUPS << GROUP) * vector_bytes;
        let tables = if pass_bytes <= caches.first_level_bytes {
            GROUPS
        } else {
            GROUPS / 2
        };
        let sum_bytes = (caches.second_level_bytes * 3 / 4).clamp(LEAST_SUM_BYTES, MOST_SUM_BYTES);
        Self {
            tables,
            tile_rows: sum_bytes / (SUM_VECTORS * vector_bytes),
        }
    }
}

#[cfg(test)]
#[test]
fn the_tables_fit_each_cpus_first_level() {
    let shape = |first_kib: usize, second_kib: usize, vector_bytes| {
        let caches = Caches {
            first_level_bytes: first_kib << 10,
            second_level_bytes: second_kib << 10,
        };
        let shape = Shape::fitting(caches, vector_bytes);
        [shape.tables, shape.tile_rows]
    };
    // Haswell, Zen 3, Zen 4 or Skylake, and Ice Lake.
    assert_eq!(shape(32, 256, 32), [24, 1024]);
    assert_eq!(shape(32, 512, 32), [24, 2048]);
    assert_eq!(shape(32, 1024, 64), [12, 1024]);
    assert_eq!(shape(48, 1280, 64), [24, 1024]);
}
