//! The arithmetic of a run: who multiplies what, and what must come out.

use rayon::prelude::*;

/// Strides repeat after this many vectors.
pub const STRIDES: usize = 499;

/// A run's sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    /// V, at least 2.
    pub vectors: usize,
    /// K.
    pub fields: usize,
    /// I.
    pub iterations: u64,
    /// P.
    pub ranks: usize,
}

/// One product of one rank. Each pair is the left panel's value, then the right's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The first vector of each panel's rank.
    pub first: [usize; 2],
    /// The number of vectors that those ranks own.
    pub count: [usize; 2],
    /// Whether both panels are the rank's own, so that only entries above the diagonal are hashed.
    pub own: bool,
}

impl Problem {
    /// M: the rows of every panel.
    pub fn rows(&self) -> usize {
        2 * self.vectors.div_ceil(self.ranks)
    }

    /// The steps in an iteration.
    pub fn steps(&self) -> usize {
        (self.ranks + 2) / 2
    }

    /// A rank's first vector.
    pub fn first(&self, rank: usize) -> usize {
        self.vectors * rank / self.ranks
    }

    /// What a rank does in a step, counted from 1; `None` when it sits out.
    pub fn step(&self, rank: usize, step: usize) -> Option<Step> {
        let sits_out =
            self.ranks.is_multiple_of(2) && step == self.steps() && rank >= self.ranks / 2;
        let owners = [rank, (rank + step - 1) % self.ranks];
        let count = owners.map(|owner| self.first(owner + 1) - self.first(owner));
        (!sits_out).then(|| Step {
            first: owners.map(|owner| self.first(owner)),
            count,
            own: step == 1,
        })
    }

    /// The operations of one product.
    pub fn product_operations(&self) -> f64 {
        2.0 * (self.rows() as f64).powi(2) * self.fields as f64
    }

    /// The operations of the whole run: a product for each pair of ranks, and one for each rank alone.
    pub fn operations(&self) -> f64 {
        (self.ranks * (self.ranks + 1) / 2) as f64
            * self.iterations as f64
            * self.product_operations()
    }

    /// What a rank must add to the hash, from the closed form.
    pub fn expected_hash(&self, rank: usize) -> u64 {
        let table = ClosedForm::new(self.fields);
        let steps = (1..=self.steps()).filter_map(|step| self.step(rank, step));
        let of_step = |step: Step| {
            let of_row = |row| step.hash(row, 0, table.row(step.first[0] + row, step.first[1]));
            (0..step.count[0])
                .into_par_iter()
                .map(of_row)
                .reduce(|| 0, u64::wrapping_add)
        };
        steps
            .map(of_step)
            .fold(0, u64::wrapping_add)
            .wrapping_mul(self.iterations)
    }
}

impl Step {
    /// What a run of one row of C, from `first_column` on, adds to the hash.
    pub fn hash(&self, row: usize, first_column: usize, entries: impl Iterator<Item = u32>) -> u64 {
        let end = if row < self.count[0] {
            self.count[1]
        } else {
            0
        };
        let hashed = (first_column..end)
            .zip(entries)
            .filter(|&(column, _)| !self.own || row < column);
        let term = |(column, entry): (usize, u32)| {
            let vectors = ((self.first[0] + row) * (self.first[1] + column)) as u64;
            1 + u64::from(entry).wrapping_mul(vectors) % (1 << 40)
        };
        hashed.map(term).fold(0, u64::wrapping_add)
    }
}

/// The fields of a vector that hold a 1 are the multiples of this.
pub fn stride(vector: usize) -> usize {
    1 + vector % STRIDES
}

/// C's entry for each pair of strides: the number of their common multiples. It serves only to check.
pub struct ClosedForm(Vec<u32>);

impl ClosedForm {
    pub fn new(fields: usize) -> Self {
        let mut table = Vec::with_capacity(STRIDES * STRIDES);
        for (a, b) in (1..=STRIDES).flat_map(|a| (1..=STRIDES).map(move |b| (a, b))) {
            let (mut divisor, mut rest) = (a, b);
            while rest > 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            table.push((1 + (fields - 1) / (a * b / divisor)) as u32);
        }
        Self(table)
    }

    /// By the left vector's stride, then the right's.
    pub fn table(&self) -> &[u32] {
        &self.0
    }

    /// The entries for one left vector and the right vectors from `first_right` on, without end.
    pub fn row(&self, left: usize, first_right: usize) -> impl Iterator<Item = u32> {
        let row = &self.0[left % STRIDES * STRIDES..][..STRIDES];
        row[first_right % STRIDES..]
            .iter()
            .chain(row.iter().cycle())
            .copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_competition_cases_have_the_published_sizes_and_hashes() {
        for (vectors, iterations, ranks, tera, hash) in [
            (4000, 1, 2, 8.64, "1089999826774532"),
            (4000, 400, 1, 4608.0, "435999930709......"),
            (18_000, 350, 2, 61_236.0, "2775866192702......"),
            (27_000, 1600, 3, 559_872.0, "3719610844656......"),
            (54_000, 3000, 6, 3_674_160.0, "4137762059954......"),
        ] {
            let problem = Problem {
                vectors,
                fields: 90_000,
                iterations,
                ranks,
            };
            let found = (0..ranks)
                .map(|rank| problem.expected_hash(rank))
                .fold(0, u64::wrapping_add)
                .to_string();
            assert!(
                found.len() == hash.len() && found.starts_with(hash.trim_end_matches('.')),
                "{found}"
            );
            assert_eq!(problem.operations() / 1e12, tera);
        }
    }

    #[test]
    fn the_steps_meet_every_pair_of_ranks_once() {
        for ranks in 1..12 {
            let problem = Problem {
                vectors: ranks + 1,
                fields: 1,
                iterations: 1,
                ranks,
            };
            let steps = (0..ranks).flat_map(|rank| {
                (1..=problem.steps()).filter_map(move |step| problem.step(rank, step))
            });
            let mut pairs =
                Vec::from_iter(steps.map(|Step { first: [a, b], .. }| (a.min(b), a.max(b))));
            pairs.sort_unstable();
            assert!(pairs.windows(2).all(|two| two[0] != two[1]));
            assert_eq!(
                pairs.len() as f64 * problem.product_operations(),
                problem.operations()
            );
        }
    }
}
