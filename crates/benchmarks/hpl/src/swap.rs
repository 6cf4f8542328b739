//! Applies a panel's pivots to the columns on its right, and gives every process row the rows of U.

use crate::grid::Grid;
use crate::panel::Extent;
use crate::team::Team;
use dense::{BlockMut, Storage};
use mpi::Count;
use mpi::datatype::{Partition, PartitionMut};
use mpi::traits::*;
use std::collections::BTreeMap;

/// What a panel's exchanges of rows come to.
struct Moves {
    /// For each row of the diagonal block, the row that comes there.
    arriving: Vec<usize>,
    /// For each row below that is touched, the row of the diagonal block that goes there.
    leaving: BTreeMap<usize, usize>,
}

impl Moves {
    fn of(first: usize, pivots: &[usize]) -> Self {
        let mut arriving: Vec<usize> = (first..first + pivots.len()).collect();
        let mut leaving = BTreeMap::new();
        for (index, &pivot) in pivots.iter().enumerate() {
            if pivot < first + pivots.len() {
                arriving.swap(index, pivot - first);
            } else {
                std::mem::swap(&mut arriving[index], leaving.entry(pivot).or_insert(pivot));
            }
        }
        Self { arriving, leaving }
    }
}

/// Some rows in the order of the process rows that they concern, as MPI wants them.
struct Sorted {
    /// The rows' numbers in their list.
    order: Vec<usize>,
    counts: Vec<Count>,
    starts: Vec<Count>,
    /// The part of `order` that is this process's.
    own: std::ops::Range<usize>,
}

impl Sorted {
    fn new(grid: &Grid, rows: &[usize], length: usize) -> Self {
        let mut order: Vec<usize> = (0..rows.len()).collect();
        let owner = |&index: &usize| grid.rows.owner(rows[index]);
        order.sort_by_key(owner);
        let edge = |process| order.partition_point(|index| owner(index) < process);
        let mut counts = Vec::new();
        let mut starts = Vec::new();
        for process in 0..grid.rows.processes {
            starts.push((edge(process) * length) as Count);
            counts.push(((edge(process + 1) - edge(process)) * length) as Count);
        }
        let own = edge(grid.rows.own)..edge(grid.rows.own + 1);
        Self {
            order,
            counts,
            starts,
            own,
        }
    }
}

/// Room for the rows on their way.
pub struct Exchange {
    all: Storage<f64>,
    own: Storage<f64>,
}

/// Copies columns. Each pair has one's number in `source`, and then in `target`.
fn copy_columns(
    team: &Team,
    source: &BlockMut<f64>,
    target: &mut BlockMut<f64>,
    pairs: &[[usize; 2]],
) {
    let source = source.read();
    let all = target.part(0..target.rows(), 0..target.columns());
    team.by_rows(all, |mut tile| {
        for &[from, to] in pairs {
            let entries = &source.column(from)[tile.rows.clone()];
            tile.block.column(to).copy_from_slice(entries);
        }
    });
}

impl Exchange {
    pub fn new(elements: usize) -> std::io::Result<Self> {
        Ok(Self {
            all: Storage::new(elements)?,
            own: Storage::new(elements)?,
        })
    }

    /// `right` has this process's rows of the columns on the right, each as a column. The pivots'
    /// rows go to `upper` likewise. Collective in the process column.
    pub fn run(
        &mut self,
        grid: &Grid,
        team: &Team,
        (extent, pivots): (Extent, &[usize]),
        mut right: BlockMut<f64>,
        mut upper: BlockMut<f64>,
    ) {
        let length = right.rows();
        if length == 0 {
            return;
        }
        let moves = Moves::of(extent.first, pivots);
        let local = |row: usize| grid.rows.before(row);
        if grid.rows.processes == 1 {
            let arriving = moves.arriving.iter().enumerate();
            let pairs: Vec<_> = arriving.map(|(index, &row)| [row, index]).collect();
            copy_columns(team, &right, &mut upper, &pairs);
            let (top, mut rest) = right.split_at_column(extent.end());
            let leaving = moves.leaving.iter();
            let pairs: Vec<_> = leaving
                .map(|(&to, &from)| [from, to - extent.end()])
                .collect();
            return copy_columns(team, &top, &mut rest, &pairs);
        }
        fn rows(storage: &mut [f64], length: usize) -> BlockMut<'_, f64> {
            BlockMut::new(storage, length, storage.len() / length, length)
        }

        // Every process gets the rows that come to the diagonal block.
        let sorted = Sorted::new(grid, &moves.arriving, length);
        let own = &mut self.own[..sorted.own.len() * length];
        let all = &mut self.all[..sorted.order.len() * length];
        let places = sorted.order[sorted.own].iter().enumerate();
        let pairs: Vec<_> = places
            .map(|(place, &index)| [local(moves.arriving[index]), place])
            .collect();
        copy_columns(team, &right, &mut rows(own, length), &pairs);
        let mut parts = PartitionMut::new(all, sorted.counts, sorted.starts);
        grid.down.all_gather_varcount_into(own, &mut parts);
        let places = sorted.order.iter().enumerate();
        let pairs: Vec<_> = places.map(|(place, &index)| [place, index]).collect();
        copy_columns(team, &rows(all, length), &mut upper, &pairs);

        // The diagonal block's owner sends its rows to the places that those left.
        let (targets, sources): (Vec<usize>, Vec<usize>) = moves.leaving.into_iter().unzip();
        let sorted = Sorted::new(grid, &targets, length);
        let own = &mut self.own[..sorted.own.len() * length];
        let owner = grid
            .down
            .process_at_rank(grid.rows.owner(extent.first) as i32);
        if grid.rows.owns(extent.first) {
            let all = &mut self.all[..sorted.order.len() * length];
            let places = sorted.order.iter().enumerate();
            let pairs: Vec<_> = places
                .map(|(place, &index)| [local(sources[index]), place])
                .collect();
            copy_columns(team, &right, &mut rows(all, length), &pairs);
            let parts = Partition::new(all, sorted.counts, sorted.starts);
            owner.scatter_varcount_into_root(&parts, own);
        } else {
            owner.scatter_varcount_into(own);
        }
        let places = sorted.order[sorted.own].iter().enumerate();
        let pairs: Vec<_> = places
            .map(|(place, &index)| [place, local(targets[index])])
            .collect();
        copy_columns(team, &rows(own, length), &mut right, &pairs);
    }
}
