//! The back substitution, and the check of its answer.

use crate::grid::Grid;
use crate::lu::Matrix;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// A scaled residual passes below this.
pub const THRESHOLD: f64 = 16.0;
const EPSILON: f64 = f64::EPSILON / 2.0;

/// Several sums at once, so that they may share a vector.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        for (sum, (a, b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum += a * b;
        }
    }
    sums.iter().sum()
}

/// This process's entries of column `n`, or zeros if it is another's.
fn right_hand_side(grid: &Grid, matrix: &Matrix, n: usize) -> Vec<f64> {
    if !grid.columns.owns(n) {
        return vec![0.0; matrix.height];
    }
    let rows = 0..matrix.height;
    rows.map(|row| matrix.row(row)[matrix.width - 1]).collect()
}

/// Solves Ux = y, and returns the entries of x for this process's columns. Collective.
pub fn substitute(grid: &Grid, matrix: &Matrix, n: usize) -> Vec<f64> {
    let nb = grid.rows.nb;
    // Across a process row these add up to y, less what is known of Ux.
    let mut remains = right_hand_side(grid, matrix, n);
    let mut x = vec![0.0; grid.columns.before(n)];
    for first in (0..n).step_by(nb).rev() {
        harness::deadline::progress();
        let end = n.min(first + nb);
        let rows = grid.rows.before(first)..grid.rows.before(end);
        let columns = grid.columns.before(first)..grid.columns.before(end);
        let own = &mut x[columns.clone()];
        if grid.rows.owns(first) {
            let owner = grid
                .across
                .process_at_rank(grid.columns.owner(first) as i32);
            if grid.columns.owns(first) {
                owner.reduce_into_root(&remains[rows.clone()], own, SystemOperation::sum());
                for (index, row) in rows.clone().enumerate().rev() {
                    let entries = &matrix.row(row)[columns.clone()];
                    let known = dot(&entries[index + 1..], &own[index + 1..]);
                    own[index] = (own[index] - known) / entries[index];
                }
            } else {
                owner.reduce_into(&remains[rows.clone()], SystemOperation::sum());
            }
        }
        if grid.columns.owns(first) {
            let owner = grid.down.process_at_rank(grid.rows.owner(first) as i32);
            owner.broadcast_into(own);
            for (row, remain) in remains[..rows.start].iter_mut().enumerate() {
                *remain -= dot(&matrix.row(row)[columns.clone()], own);
            }
            harness::simulate_work(2 * rows.start * own.len());
        }
    }
    x
}

/// The greatest magnitude. `f64::max` and MPI's would both pass over a NaN.
fn norm(values: &[f64]) -> f64 {
    if values.iter().any(|value| value.is_nan()) {
        return f64::INFINITY;
    }
    values.iter().map(|value| value.abs()).fold(0.0, f64::max)
}

/// ‖Ax − b‖ / (ε (‖A‖‖x‖ + ‖b‖) N), where the matrix has been generated afresh. Collective.
pub fn residual(
    world: &SimpleCommunicator,
    grid: &Grid,
    matrix: &Matrix,
    n: usize,
    x: &[f64],
) -> f64 {
    let b = right_hand_side(grid, matrix, n);
    let mut own = vec![0.0; 2 * matrix.height];
    let (errors, magnitudes) = own.split_at_mut(matrix.height);
    for row in 0..matrix.height {
        harness::deadline::progress();
        let entries = &matrix.row(row)[..x.len()];
        errors[row] = dot(entries, x) - b[row];
        magnitudes[row] = entries.iter().map(|entry| entry.abs()).sum();
    }
    let mut sums = vec![0.0; own.len()];
    grid.across
        .all_reduce_into(&own[..], &mut sums[..], SystemOperation::sum());
    let (errors, magnitudes) = sums.split_at(matrix.height);

    let mut norms = [0.0; 4];
    let own = [norm(errors), norm(magnitudes), norm(x), norm(&b)];
    world.all_reduce_into(&own[..], &mut norms[..], SystemOperation::max());
    let [error, of_a, of_x, of_b] = norms;
    error / (EPSILON * (of_a * of_x + of_b) * n as f64)
}
