//! The result matrix.

use rayon::prelude::*;

/// The number of columns that are stored together.
pub const STRIP: usize = 128;

/// One row of one strip.
pub(crate) type Segment = [u32; STRIP];

/// A matrix of counts, stored as strips of [`STRIP`] columns so that a kernel's tile is contiguous.
#[derive(Clone, Debug)]
pub struct Counts {
    rows: usize,
    columns: usize,
    segments: Vec<Segment>,
}

/// Consecutive rows of one strip: a thread's unit of work.
pub(crate) struct Tile<'a> {
    pub first_row: usize,
    pub strip: usize,
    pub segments: &'a mut [Segment],
}

impl Counts {
    /// A matrix of zeros.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            segments: vec![[0; STRIP]; rows * columns.div_ceil(STRIP)],
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The entry at a row and column.
    pub fn get(&self, row: usize, column: usize) -> u32 {
        self.segments[self.segment_of(row, column)][column % STRIP]
    }

    /// Changes one entry.
    pub fn set(&mut self, row: usize, column: usize, value: u32) {
        let segment = self.segment_of(row, column);
        self.segments[segment][column % STRIP] = value;
    }

    /// Sets every entry, in parallel.
    pub fn fill(&mut self, value: u32) {
        self.segments
            .par_chunks_mut(1024)
            .for_each(|segments| segments.fill([value; STRIP]));
    }

    /// Every entry once, as runs of `(row, first column, entries)`.
    pub fn runs(&self) -> impl ParallelIterator<Item = (usize, usize, &[u32])> {
        self.segments
            .par_chunks(self.rows)
            .enumerate()
            .flat_map_iter(|(strip, segments)| {
                let first = strip * STRIP;
                let width = STRIP.min(self.columns - first);
                segments
                    .iter()
                    .enumerate()
                    .map(move |(row, segment)| (row, first, &segment[..width]))
            })
    }

    /// Tiles of at most `height` rows. Threads draw them in order of rows, so they share the left
    /// panel in cache.
    pub(crate) fn tiles(&mut self, height: usize) -> impl ParallelIterator<Item = Tile<'_>> {
        let mut tiles = Vec::new();
        for (strip, segments) in self.segments.chunks_mut(self.rows).enumerate() {
            for (block, segments) in segments.chunks_mut(height).enumerate() {
                tiles.push(Tile {
                    first_row: block * height,
                    strip,
                    segments,
                });
            }
        }
        tiles.sort_by_key(|tile| tile.first_row);
        tiles.into_iter().par_bridge()
    }

    fn segment_of(&self, row: usize, column: usize) -> usize {
        assert!(
            row < self.rows && column < self.columns,
            "({row}, {column}) is outside C"
        );
        column / STRIP * self.rows + row
    }
}
