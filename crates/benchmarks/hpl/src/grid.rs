//! The grid of processes, as one of them sees it.

use crate::problem::{Axis, Problem};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

pub struct Grid {
    /// How the matrix's rows are dealt out.
    pub rows: Axis,
    /// How its columns are.
    pub columns: Axis,
    /// The processes of this one's row, ranked by their columns.
    pub across: SimpleCommunicator,
    /// Those of its column, ranked by their rows.
    pub down: SimpleCommunicator,
}

impl Grid {
    /// Collective.
    pub fn new(world: &SimpleCommunicator, problem: &Problem) -> Self {
        let [rows, columns] = problem.axes(world.rank() as usize);
        let split = |shared: Axis, own: Axis| {
            let color = Color::with_value(shared.own as i32);
            let part = world.split_by_color_with_key(color, own.own as i32);
            part.expect("every rank has a colour")
        };
        Self {
            rows,
            columns,
            across: split(rows, columns),
            down: split(columns, rows),
        }
    }
}
