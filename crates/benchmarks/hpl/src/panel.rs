//! Factors one block of columns, within its process column.
//!
//! Each process there has a copy of the diagonal block, and its own rows below it. So one exchange
//! for each column both finds the pivot and brings its row.

use crate::grid::Grid;
use crate::problem::stride_for;
use crate::team::Team;
use dense::{Block, BlockMut};
use mpi::point_to_point::send_receive_into;
use mpi::traits::*;
use multiversion::multiversion;
use std::ops::Range;

/// So few columns are factored one by one.
const NARROW: usize = 4;
/// The rows that are turned into columns at a time fill a cache line.
const LINE: usize = 8;

/// The size of one step's panel on one process row.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Its first row and column in the whole matrix.
    pub first: usize,
    pub width: usize,
    /// This process's number for its first row below the diagonal block.
    pub first_below: usize,
    /// How many rows it has from there.
    pub below: usize,
}

impl Extent {
    pub fn new(grid: &Grid, n: usize, first: usize) -> Self {
        let width = grid.rows.nb.min(n - first);
        let first_below = grid.rows.before(first + width);
        Self {
            first,
            width,
            first_below,
            below: grid.rows.before(n) - first_below,
        }
    }

    /// The row and column after it.
    pub fn end(&self) -> usize {
        self.first + self.width
    }

    fn height(&self) -> usize {
        self.width + self.below
    }

    /// The elements of the message that holds it: each column's pivot row, and then the columns.
    pub fn length(&self) -> usize {
        self.width.next_multiple_of(LINE) + self.width * stride_for(self.height())
    }
}

/// A factored panel, within its message.
pub struct Panel<'a> {
    /// For each column, the row of the whole matrix that was exchanged with the diagonal's.
    pub pivots: Vec<usize>,
    /// L and U of the diagonal block.
    pub diagonal: Block<'a, f64>,
    /// This process row's part of L below that.
    pub below: Block<'a, f64>,
}

impl<'a> Panel<'a> {
    pub fn of(message: &'a [f64], extent: Extent) -> Self {
        let (width, height) = (extent.width, extent.height());
        let (pivots, columns) = message.split_at(width.next_multiple_of(LINE));
        let all = Block::new(columns, height, width, stride_for(height));
        Self {
            pivots: pivots[..width].iter().map(|&row| row as usize).collect(),
            diagonal: all.part(0..width, 0..width),
            below: all.part(width..height, 0..width),
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn subtract_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target -= factor * source;
    }
}

/// The place of the entry of the greatest magnitude. Without their signs, numbers are in the order
/// of their bits, and integers may be compared in vectors.
#[multiversion(targets("x86_64+avx2+fma"))]
fn place_of_greatest(entries: &[f64]) -> Option<usize> {
    let bits = |entry: &f64| entry.abs().to_bits() as i64;
    let mut best = (-1, 0);
    for (number, chunk) in entries.chunks(256).enumerate() {
        let greatest = chunk.iter().map(bits).fold(0, i64::max);
        if greatest > best.0 {
            best = (greatest, 256 * number);
        }
    }
    let (greatest, start) = best;
    Some(
        start
            + entries[start..]
                .iter()
                .position(|entry| bits(entry) == greatest)?,
    )
}

/// Writes the transpose of `source`.
pub fn transpose(source: Block<f64>, mut target: BlockMut<f64>) {
    let whole = target.rows() - target.rows() % LINE;
    for first in (0..whole).step_by(LINE) {
        let lines: [&[f64]; LINE] = std::array::from_fn(|line| source.column(first + line));
        for column in 0..target.columns() {
            target.column(column)[first..first + LINE]
                .copy_from_slice(&lines.map(|line| line[column]));
        }
    }
    for row in whole..target.rows() {
        for (column, &entry) in source.column(row).iter().enumerate() {
            target.column(column)[row] = entry;
        }
    }
}

struct Factoring<'a> {
    grid: &'a Grid,
    team: &'a Team,
    extent: Extent,
    pivots: &'a mut [f64],
    /// The diagonal block, and then this process's rows below it.
    entries: BlockMut<'a, f64>,
    /// A bid for the pivot: a row's entries, its magnitude, and its number in the whole matrix.
    bid: Vec<f64>,
    other_bid: Vec<f64>,
    /// The transpose of a part of U.
    corner: Vec<f64>,
}

/// Factors a panel into its message. `transposed` has this process's rows of it as columns, from
/// the first that is not above the diagonal block. Collective in the process column.
pub fn factor(
    grid: &Grid,
    team: &Team,
    extent: Extent,
    transposed: Block<f64>,
    message: &mut [f64],
) {
    let (width, height) = (extent.width, extent.height());
    let (pivots, columns) = message.split_at_mut(width.next_multiple_of(LINE));
    let mut entries = BlockMut::new(columns, height, width, stride_for(height));
    let own_rows = height - transposed.columns()..height;
    team.by_rows(entries.part(own_rows, 0..width), |tile| {
        transpose(transposed.part(tile.columns, tile.rows), tile.block);
    });

    let mut corner = vec![0.0; width * width];
    if grid.rows.processes > 1 {
        let mut diagonal = entries.part(0..width, 0..width);
        BlockMut::new(&mut corner, width, width, width).copy_from(diagonal.read());
        let owner = grid.rows.owner(extent.first) as i32;
        grid.down
            .process_at_rank(owner)
            .broadcast_into(&mut corner[..]);
        diagonal.copy_from(Block::new(&corner, width, width, width));
    }
    let mut factoring = Factoring {
        grid,
        team,
        extent,
        pivots,
        entries,
        bid: vec![0.0; width + 2],
        other_bid: vec![0.0; width + 2],
        corner,
    };
    factoring.factor(0..width);
}

impl Factoring<'_> {
    /// Factors the left half, updates the right half with it, and factors that.
    fn factor(&mut self, columns: Range<usize>) {
        if columns.len() <= NARROW {
            for column in columns.clone() {
                self.factor_column(columns.start, column);
            }
            return;
        }
        let left_width = (columns.len() / 2).next_multiple_of(NARROW);
        let right_width = columns.len() - left_width;
        let middle = columns.start + left_width;
        self.factor(columns.start..middle);

        let rows = columns.start..self.extent.height();
        let both = self.entries.part(rows, columns.clone());
        let (left, right) = both.split_at_column(left_width);
        let (triangle, left_below) = left.split_at_row(left_width);
        let (upper, right_below) = right.split_at_row(left_width);
        let mut corner = BlockMut::new(&mut self.corner, right_width, left_width, right_width);
        transpose(upper.read(), corner.part(0..right_width, 0..left_width));
        self.team
            .solve_rows(triangle.read(), corner.part(0..right_width, 0..left_width));
        transpose(corner.read(), upper);
        self.team
            .subtract_product(left_below.read(), corner.read(), right_below);

        self.factor(middle..columns.end);
    }

    /// Factors a column that is up to date with those before `first`.
    fn factor_column(&mut self, first: usize, column: usize) {
        let height = self.extent.height();
        let so_far = self.entries.part(0..height, 0..column + 1);
        let (done, mut own) = so_far.split_at_column(column);
        let own = own.column(0);
        for earlier in first..column {
            let factor = own[earlier];
            let source = &done.read().column(earlier)[earlier + 1..];
            subtract_multiple(&mut own[earlier + 1..], factor, source);
        }
        harness::simulate_work((height - column) * (2 * (column - first) + 2));

        self.bid_for_pivot(column);
        self.agree_on_pivot();
        self.take_pivot(column);
        let own = self.entries.column(column);
        let inverse = 1.0 / own[column];
        for entry in &mut own[column + 1..] {
            *entry *= inverse;
        }
    }

    fn bid_for_pivot(&mut self, column: usize) {
        let Extent { first, width, .. } = self.extent;
        // The copies of the diagonal block may be rounded differently, so only its owner offers it.
        let start = if self.grid.rows.owns(first) {
            column
        } else {
            width
        };
        let Some(place) = place_of_greatest(&self.entries.column(column)[start..]) else {
            self.bid[width] = -1.0;
            return;
        };
        let row = start + place;
        for index in 0..width {
            self.bid[index] = self.entries.column(index)[row];
        }
        self.bid[width] = self.bid[column].abs();
        self.bid[width + 1] = match row.checked_sub(width) {
            Some(below) => self.grid.rows.global(self.extent.first_below + below) as f64,
            None => (first + row) as f64,
        };
    }

    /// Leaves every process with the best bid, in as many rounds as it takes to double to them all.
    fn agree_on_pivot(&mut self) {
        let width = self.extent.width;
        let down = &self.grid.down;
        let (own, size) = (self.grid.rows.own as i32, self.grid.rows.processes as i32);
        let mut distance = 1;
        while distance < size {
            let to = down.process_at_rank((own + distance) % size);
            let from = down.process_at_rank((own + size - distance) % size);
            send_receive_into(&self.bid[..], &to, &mut self.other_bid[..], &from);
            let by_magnitude = self.other_bid[width].total_cmp(&self.bid[width]);
            let by_row = self.bid[width + 1].total_cmp(&self.other_bid[width + 1]);
            if by_magnitude.then(by_row).is_gt() {
                std::mem::swap(&mut self.bid, &mut self.other_bid);
            }
            distance *= 2;
        }
    }

    /// Puts the pivot's row on the diagonal, and the diagonal's where that was.
    fn take_pivot(&mut self, column: usize) {
        let Extent { first, width, .. } = self.extent;
        self.pivots[column] = self.bid[width + 1];
        let global = self.bid[width + 1] as usize;
        let place = if global < first + width {
            global - first
        } else if self.grid.rows.owns(global) {
            width + self.grid.rows.before(global) - self.extent.first_below
        } else {
            column
        };
        for index in 0..width {
            let entries = self.entries.column(index);
            entries[place] = entries[column];
            entries[column] = self.bid[index];
        }
    }
}
