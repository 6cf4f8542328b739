//! A rank's threads, and the products that they share.

use dense::{Blas, Block, BlockMut};
use rayon::prelude::*;
use std::ops::Range;

/// A thread gets no less work than this, in operations or in elements moved.
const LEAST_SHARE: usize = 200_000;
/// Strips start at multiples of this, which suits any kernel's tiles.
const ALIGNMENT: usize = 24;

pub struct Team {
    blas: Blas,
    /// With one thread there is no pool, and the rank itself works.
    pool: Option<rayon::ThreadPool>,
}

/// A rectangle, with its rows and columns in the whole.
pub struct Tile<'a> {
    pub block: BlockMut<'a, f64>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

fn strips(length: usize, count: usize) -> Vec<Range<usize>> {
    let width = length.div_ceil(count).max(1).next_multiple_of(ALIGNMENT);
    let starts = (0..length).step_by(width);
    starts
        .map(|start| start..length.min(start + width))
        .collect()
}

fn tiles(mut rest: BlockMut<f64>, [down, across]: [usize; 2]) -> Vec<Tile> {
    let mut tiles = Vec::new();
    for columns in strips(rest.columns(), across) {
        let mut strip;
        (strip, rest) = rest.split_at_column(columns.len());
        for rows in strips(strip.rows(), down) {
            let block;
            (block, strip) = strip.split_at_row(rows.len());
            tiles.push(Tile {
                block,
                rows,
                columns: columns.clone(),
            });
        }
    }
    tiles
}

impl Team {
    /// If there are CPUs, each thread is bound to one of them.
    pub fn new(blas: Blas, threads: usize, cpus: Vec<usize>) -> Result<Self, String> {
        // A thread that cannot be bound still works.
        let bind = move |thread: usize| {
            if let Some(&cpu) = cpus.get(thread) {
                let _ = hardware::bind_cpus(&[cpu]);
            }
        };
        if threads == 1 {
            bind(0);
            return Ok(Self { blas, pool: None });
        }
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
        match builder.start_handler(bind).build() {
            Ok(pool) => Ok(Self {
                blas,
                pool: Some(pool),
            }),
            Err(error) => Err(format!("cannot start {threads} threads: {error}")),
        }
    }

    pub fn threads(&self) -> usize {
        self.pool
            .as_ref()
            .map_or(1, |pool| pool.current_num_threads())
    }

    fn threads_for(&self, work: usize) -> usize {
        (work / LEAST_SHARE).clamp(1, self.threads())
    }

    fn each_tile(&self, block: BlockMut<f64>, counts: [usize; 2], work: impl Fn(Tile) + Sync) {
        let tiles = tiles(block, counts);
        match &self.pool {
            Some(pool) if tiles.len() > 1 => {
                pool.install(|| tiles.into_par_iter().with_max_len(1).for_each(&work));
            }
            _ => tiles.into_iter().for_each(work),
        }
    }

    /// Gives each thread some of a rectangle's rows.
    pub fn by_rows(&self, block: BlockMut<f64>, work: impl Fn(Tile) + Sync) {
        let threads = self.threads_for(block.rows() * block.columns());
        self.each_tile(block, [threads, 1], work);
    }

    /// Gives each thread some of its columns.
    pub fn by_columns(&self, block: BlockMut<f64>, work: impl Fn(Tile) + Sync) {
        let threads = self.threads_for(block.rows() * block.columns());
        self.each_tile(block, [1, threads], work);
    }

    /// `c -= a · bᵀ`.
    pub fn subtract_product(&self, a: Block<f64>, b: Block<f64>, c: BlockMut<f64>) {
        let depth = a.columns();
        let flops = 2 * c.rows() * c.columns() * depth;
        // Square tiles pack the fewest elements of `a` and `b`.
        let threads = self.threads_for(flops / 8);
        let divisors = (1..=threads).filter(|&down| threads.is_multiple_of(down));
        let perimeter = |&down: &usize| c.rows() / down + c.columns() / (threads / down);
        let down = divisors.min_by_key(perimeter).unwrap_or(1);
        self.each_tile(c, [down, threads / down], |tile| {
            let a = a.part(tile.rows, 0..depth);
            let b = b.part(tile.columns, 0..depth).transposed();
            self.blas.multiply(-1.0, a, b, 1.0, tile.block);
        });
        harness::simulate_work(flops);
    }

    /// `b = b · L⁻ᵀ`, where L has ones on its diagonal.
    pub fn solve_rows(&self, lower: Block<f64>, b: BlockMut<f64>) {
        let flops = b.rows() * b.columns() * b.columns();
        self.each_tile(b, [self.threads_for(flops / 8), 1], |tile| {
            self.blas.solve_rows(lower, tile.block);
        });
        harness::simulate_work(flops);
    }

    pub fn copy(&self, source: Block<f64>, target: BlockMut<f64>) {
        self.by_rows(target, |mut tile| {
            tile.block.copy_from(source.part(tile.rows, tile.columns));
        });
    }
}
