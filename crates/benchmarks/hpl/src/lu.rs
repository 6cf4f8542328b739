//! LU with partial pivoting, a block of columns at a step, with a look-ahead of one.
//!
//! A process keeps its part of [A|b] row by row, so that an exchange of rows moves whole lines of
//! memory. To the BLAS that is the transpose, so below, a column of `matrix` is a row of A. L is
//! applied to b as it is made, and is not kept.

use crate::grid::Grid;
use crate::laggard::Pace;
use crate::panel::{self, Extent, Panel};
use crate::problem::{Entries, Problem, stride_for};
use crate::swap::Exchange;
use crate::team::Team;
use dense::{BlockMut, Storage};
use mpi::traits::*;
use std::ops::Range;
use std::time::Instant;

/// While a panel is on its way, MPI is called after each product of so many rows for each thread.
const ROWS_BETWEEN_TESTS: usize = 768;

/// One process's part of [A|b].
pub struct Matrix {
    elements: Storage<f64>,
    /// Its number of rows.
    pub height: usize,
    /// Its number of columns.
    pub width: usize,
}

impl Matrix {
    /// Its transpose.
    pub fn transposed(&mut self) -> BlockMut<'_, f64> {
        BlockMut::new(
            &mut self.elements,
            self.width,
            self.height,
            stride_for(self.width),
        )
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.elements[row * stride_for(self.width)..][..self.width]
    }

    /// Gives it the problem's entries.
    pub fn generate(&mut self, grid: &Grid, team: &Team, n: usize) {
        let entries = Entries::new(n, grid.columns);
        let rows = grid.rows;
        team.by_columns(self.transposed(), |mut tile| {
            for (index, row) in tile.columns.enumerate() {
                entries.fill(rows.global(row), tile.block.column(index));
            }
        });
    }
}

/// All the memory of a factorisation.
pub struct Workspace {
    pub matrix: Matrix,
    /// This step's panel, and the next one's.
    messages: [Storage<f64>; 2],
    /// This step's rows of U.
    upper: Storage<f64>,
    exchange: Exchange,
}

impl Workspace {
    pub fn new(grid: &Grid, problem: &Problem) -> std::io::Result<Self> {
        let height = grid.rows.before(problem.n);
        let width = grid.columns.before(problem.n + 1);
        let message = Extent::new(grid, problem.n, 0).length();
        let block_row = problem.nb * stride_for(width);
        Ok(Self {
            matrix: Matrix {
                elements: Storage::new(height * stride_for(width))?,
                height,
                width,
            },
            messages: [Storage::new(message)?, Storage::new(message)?],
            upper: Storage::new(block_row)?,
            exchange: Exchange::new(block_row)?,
        })
    }
}

/// One step's update of the columns on its panel's right.
struct Update<'a> {
    team: &'a Team,
    extent: Extent,
    panel: Panel<'a>,
    /// Those columns, transposed, in all of this process's rows.
    right: BlockMut<'a, f64>,
    /// The pivots' rows of them, transposed.
    upper: BlockMut<'a, f64>,
    owns_diagonal: bool,
}

impl Update<'_> {
    /// Turns the pivots' rows into rows of U, in these of the columns.
    fn solve(&mut self, columns: Range<usize>) {
        let Extent {
            width, first_below, ..
        } = self.extent;
        let upper = self.upper.part(columns.clone(), 0..width);
        self.team.solve_rows(self.panel.diagonal, upper);
        if self.owns_diagonal {
            let upper = self.upper.read().part(columns.clone(), 0..width);
            let kept = self.right.part(columns, first_below - width..first_below);
            self.team.copy(upper, kept);
        }
    }

    /// Subtracts L·U in these of the columns, and these of the rows below. Returns its operations.
    fn subtract(&mut self, columns: Range<usize>, rows: Range<usize>) -> usize {
        let Extent {
            width, first_below, ..
        } = self.extent;
        let flops = 2 * columns.len() * rows.len() * width;
        let upper = self.upper.read().part(columns.clone(), 0..width);
        let own_rows = first_below + rows.start..first_below + rows.end;
        let lower = self.panel.below.part(rows, 0..width);
        self.team
            .subtract_product(upper, lower, self.right.part(columns, own_rows));
        flops
    }
}

/// Factors the panel whose columns start `columns`, which is transposed and has all of this
/// process's rows.
fn factor_panel(
    grid: &Grid,
    team: &Team,
    extent: Extent,
    columns: &mut BlockMut<f64>,
    message: &mut [f64],
) {
    let first_row = grid.rows.before(extent.first);
    let own = columns
        .read()
        .part(0..extent.width, first_row..columns.columns());
    panel::factor(grid, team, extent, own, message);
    if grid.rows.owns(extent.first) {
        let diagonal = columns.part(0..extent.width, first_row..extent.first_below);
        panel::transpose(Panel::of(message, extent).diagonal, diagonal);
    }
}

/// Leaves U and L⁻¹b in the matrix. `after_step` is told the share of the work that is done.
/// Collective.
pub fn factor(
    grid: &Grid,
    team: &Team,
    n: usize,
    space: &mut Workspace,
    mut after_step: impl FnMut(f64),
) -> Pace {
    let [mut message, mut next_message] = space.messages.each_mut();
    let (height, width) = (space.matrix.height, space.matrix.width);
    let mut matrix = space.matrix.transposed();
    let mut pace = Pace::default();

    let mut extent = Extent::new(grid, n, 0);
    if grid.columns.owns(0) {
        factor_panel(grid, team, extent, &mut matrix, message);
    }
    let first_owner = grid.across.process_at_rank(0);
    first_owner.broadcast_into(&mut message[..extent.length()]);

    loop {
        let columns = grid.columns.before(extent.end())..width;
        let length = columns.len();
        let mut update = Update {
            team,
            extent,
            panel: Panel::of(message, extent),
            right: matrix.part(columns, 0..height),
            upper: BlockMut::new(&mut space.upper, length, extent.width, stride_for(length)),
            owns_diagonal: grid.rows.owns(extent.first),
        };
        space.exchange.run(
            grid,
            team,
            (extent, &update.panel.pivots),
            update.right.part(0..length, 0..height),
            update.upper.part(0..length, 0..extent.width),
        );
        if extent.end() == n {
            update.solve(0..length);
            return pace;
        }

        // The next panel's columns come first, so that it travels while the others are updated.
        let next = Extent::new(grid, n, extent.end());
        let mut rest = 0..length;
        if grid.columns.owns(next.first) {
            update.solve(0..next.width);
            update.subtract(0..next.width, 0..extent.below);
            factor_panel(grid, team, next, &mut update.right, next_message);
            rest.start = next.width;
        }
        let done = 1.0 - ((n - extent.first) as f64 / n as f64).powi(3);
        mpi::request::scope(|scope| {
            let owner = grid
                .across
                .process_at_rank(grid.columns.owner(next.first) as i32);
            let travelling = &mut next_message[..next.length()];
            let mut request = Some(owner.immediate_broadcast_into(scope, travelling));
            update.solve(rest.clone());
            let mut row = 0;
            while row < extent.below {
                request = request.and_then(|request| request.test().err());
                let end = match request {
                    Some(_) => extent
                        .below
                        .min(row + ROWS_BETWEEN_TESTS * team.threads().isqrt()),
                    None => extent.below,
                };
                let start = Instant::now();
                let flops = update.subtract(rest.clone(), row..end);
                pace.add(done, flops, start.elapsed());
                row = end;
            }
            if let Some(request) = request {
                request.wait();
            }
        });
        after_step(1.0 - ((n - next.first) as f64 / n as f64).powi(3));
        std::mem::swap(&mut message, &mut next_message);
        extent = next;
    }
}
