//! The system of equations, and where its entries live. Nothing here needs MPI.

use serde::{Deserialize, Serialize};

const MULTIPLIER: u64 = 6_364_136_223_846_793_005;
const SEED: u64 = 100;
/// Up to this many blocks in each process column, a larger block would unbalance the end.
const LEAST_BLOCKS: usize = 14;
const BLOCK_SIDES: [usize; 6] = [32, 64, 96, 128, 192, 256];

/// One run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The side of A. The right-hand side b is column `n`.
    pub n: usize,
    /// The side of a block.
    pub nb: usize,
    /// Process rows.
    pub p: usize,
    /// Process columns.
    pub q: usize,
    /// Whether consecutive ranks fill a process column, and not a row.
    pub is_column_major: bool,
}

/// How rows are dealt to process rows, or columns to process columns, as one process sees it.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub nb: usize,
    pub processes: usize,
    pub own: usize,
}

impl Axis {
    pub fn owner(self, global: usize) -> usize {
        global / self.nb % self.processes
    }

    pub fn owns(self, global: usize) -> bool {
        self.owner(global) == self.own
    }

    /// How many of this process's indices are below this one. If it is its own, that is its place.
    pub fn before(self, global: usize) -> usize {
        let turn = self.nb * self.processes;
        let into_turn = (global % turn).saturating_sub(self.own * self.nb);
        global / turn * self.nb + into_turn.min(self.nb)
    }

    pub fn global(self, local: usize) -> usize {
        (local / self.nb * self.processes + self.own) * self.nb + local % self.nb
    }
}

/// A stride of at least this length. One near a power of two would crowd a few sets of the caches.
pub fn stride_for(length: usize) -> usize {
    length.next_multiple_of(16) + 8
}

impl Problem {
    /// The operations that count, whatever the code does.
    pub fn flops(&self) -> f64 {
        let n = self.n as f64;
        2.0 / 3.0 * n.powi(3) + 1.5 * n * n
    }

    /// A rank's view of the rows, and of the columns.
    pub fn axes(&self, rank: usize) -> [Axis; 2] {
        let (row, column) = if self.is_column_major {
            (rank % self.p, rank / self.p)
        } else {
            (rank / self.q, rank % self.q)
        };
        let axis = |processes, own| Axis {
            nb: self.nb,
            processes,
            own,
        };
        [axis(self.p, row), axis(self.q, column)]
    }

    /// A rank's share of the matrix, with two panels and the rows that it exchanges.
    pub fn bytes(&self, rank: usize) -> u128 {
        let [rows, columns] = self.axes(rank);
        let height = rows.before(self.n) as u128;
        let width = stride_for(columns.before(self.n + 1)) as u128;
        let nb = self.nb as u128;
        8 * (height * width + 2 * nb * (height + nb) + 3 * nb * width)
    }
}

/// The most nearly square grid, with no more rows than columns.
pub fn choose_grid(ranks: usize) -> [usize; 2] {
    let mut p = ranks.isqrt();
    while !ranks.is_multiple_of(p) {
        p -= 1;
    }
    [p, ranks / p]
}

/// A large block makes faster products, and a small one keeps a large grid busy to the end.
pub fn choose_block(n: usize, [p, q]: [usize; 2]) -> usize {
    let most = n / (LEAST_BLOCKS * (p + q - 1));
    let fitting = BLOCK_SIDES.into_iter().rfind(|&side| side <= most);
    fitting.unwrap_or(BLOCK_SIDES[0])
}

/// Some steps of x ← 6364136223846793005·x + 1, which are again such a step.
#[derive(Clone, Copy)]
struct Jump {
    times: u64,
    plus: u64,
}

impl Jump {
    fn of(mut steps: u64) -> Self {
        let mut total = Self { times: 1, plus: 0 };
        let mut power = Self {
            times: MULTIPLIER,
            plus: 1,
        };
        while steps > 0 {
            if steps % 2 == 1 {
                total = total.then(power);
            }
            power = power.then(power);
            steps /= 2;
        }
        total
    }

    fn then(self, next: Self) -> Self {
        Self {
            times: self.times.wrapping_mul(next.times),
            plus: next.from(self.plus),
        }
    }

    fn from(self, state: u64) -> u64 {
        self.times.wrapping_mul(state).wrapping_add(self.plus)
    }
}

/// The entries of [A|b], which take the generator's numbers column by column.
pub struct Entries {
    columns: Axis,
    n: u64,
    to_next_column: Jump,
    over_others_blocks: Jump,
}

impl Entries {
    pub fn new(n: usize, columns: Axis) -> Self {
        let n = n as u64;
        let others = (columns.processes - 1) * columns.nb;
        Self {
            columns,
            n,
            to_next_column: Jump::of(n),
            over_others_blocks: Jump::of(n * others as u64),
        }
    }

    /// Writes this process's entries of a row.
    pub fn fill(&self, global_row: usize, entries: &mut [f64]) {
        let first = self.columns.global(0) as u64 * self.n + global_row as u64;
        let mut state = Jump::of(first + 1).from(SEED);
        for block in entries.chunks_mut(self.columns.nb) {
            for entry in block {
                *entry = (state >> 11) as i64 as f64 / (1_u64 << 53) as f64 - 0.5;
                state = self.to_next_column.from(state);
            }
            state = self.over_others_blocks.from(state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn every_grid_has_the_matrix_of_the_plain_generator() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..100 {
            let problem = Problem {
                n: rng.random_range(1..40),
                nb: rng.random_range(1..9),
                p: rng.random_range(1..4),
                q: rng.random_range(1..4),
                is_column_major: rng.random(),
            };
            let n = problem.n;
            let mut whole = vec![f64::NAN; n * (n + 1)];
            for rank in 0..problem.p * problem.q {
                let [rows, columns] = problem.axes(rank);
                for local_row in 0..rows.before(n) {
                    let mut entries = vec![0.0; columns.before(n + 1)];
                    Entries::new(n, columns).fill(rows.global(local_row), &mut entries);
                    for (local, entry) in entries.into_iter().enumerate() {
                        whole[columns.global(local) * n + rows.global(local_row)] = entry;
                    }
                }
            }
            let mut state = SEED;
            for entry in whole {
                state = state.wrapping_mul(MULTIPLIER).wrapping_add(1);
                assert!((entry - (state as f64 / 2_f64.powi(64) - 0.5)).abs() < 1e-15);
            }
        }
    }
}
