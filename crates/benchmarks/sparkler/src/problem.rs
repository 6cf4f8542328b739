//! The arithmetic of a run: who multiplies what, and what must come out.

use rayon::prelude::*;

/// Strides repeat after this many vectors.
pub const STRIDES: usize = 499;

/// A run's sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    /// V, the number of vectors. It is at least 2.
    pub vectors: usize,
    /// K, the number of fields in a vector.
    pub fields: usize,
    /// I, the number of times that the whole product is computed.
    pub iterations: u64,
    /// P, the number of ranks.
    pub ranks: usize,
}

/// The size of a panel, which is one factor of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PanelSize {
    /// Its rows. C has as many rows and columns.
    pub rows: usize,
    /// The length of a row.
    pub fields: usize,
}

/// The vectors that one rank owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors {
    /// The number of the first one.
    pub first: usize,
    /// How many there are.
    pub count: usize,
}

/// One product of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The vectors that the left panel starts with, which are this rank's.
    pub left: Vectors,
    /// The vectors that the right panel starts with, which are its partner's.
    pub right: Vectors,
    /// Whether both panels are the rank's own, so that only entries above the diagonal are hashed.
    pub own: bool,
}

impl Problem {
    /// M: the rows of every panel.
    pub fn rows(&self) -> usize {
        2 * self.vectors.div_ceil(self.ranks)
    }

    /// The size of every panel.
    pub fn panel_size(&self) -> PanelSize {
        PanelSize {
            rows: self.rows(),
            fields: self.fields,
        }
    }

    /// The steps in an iteration.
    pub fn steps(&self) -> usize {
        (self.ranks + 2) / 2
    }

    fn vectors_of(&self, rank: usize) -> Vectors {
        let first = self.vectors * rank / self.ranks;
        let end = self.vectors * (rank + 1) / self.ranks;
        Vectors {
            first,
            count: end - first,
        }
    }

    /// What a rank does in a step, counted from 1; `None` when it sits out.
    pub fn step(&self, rank: usize, step: usize) -> Option<Step> {
        let sits_out =
            self.ranks.is_multiple_of(2) && step == self.steps() && rank >= self.ranks / 2;
        if sits_out {
            return None;
        }
        let partner = (rank + step - 1) % self.ranks;
        Some(Step {
            left: self.vectors_of(rank),
            right: self.vectors_of(partner),
            own: step == 1,
        })
    }

    /// The operations of one product.
    pub fn product_operations(&self) -> f64 {
        2.0 * (self.rows() as f64).powi(2) * self.fields as f64
    }

    /// The operations of the whole run: a product for each pair of ranks, and one for each rank
    /// alone.
    pub fn operations(&self) -> f64 {
        (self.ranks * (self.ranks + 1) / 2) as f64
            * self.iterations as f64
            * self.product_operations()
    }

    /// What a rank must add to the hash, from the closed form.
    pub fn expected_hash(&self, rank: usize) -> u64 {
        let table = ClosedForm::new(self.fields);
        let steps = (1..=self.steps()).filter_map(|step| self.step(rank, step));
        let mut hash: u64 = 0;
        for step in steps {
            hash = hash.wrapping_add(step.expected_hash(&table));
        }
        hash.wrapping_mul(self.iterations)
    }

    /// The hash that the whole run must give.
    pub fn expected_total_hash(&self) -> u64 {
        let of_ranks = (0..self.ranks).map(|rank| self.expected_hash(rank));
        of_ranks.fold(0, u64::wrapping_add)
    }
}

impl Step {
    /// What a run of one row of C, from `first_column` on, adds to the hash.
    pub fn hash(&self, row: usize, first_column: usize, entries: impl Iterator<Item = u32>) -> u64 {
        if row >= self.left.count {
            return 0;
        }
        let mut hash: u64 = 0;
        for (column, entry) in (first_column..self.right.count).zip(entries) {
            if self.own && column <= row {
                continue;
            }
            let vectors = ((self.left.first + row) * (self.right.first + column)) as u64;
            let term = 1 + u64::from(entry).wrapping_mul(vectors) % (1 << 40);
            hash = hash.wrapping_add(term);
        }
        hash
    }

    fn expected_hash(&self, table: &ClosedForm) -> u64 {
        (0..self.left.count)
            .into_par_iter()
            .map(|row| self.hash(row, 0, table.entries_from(self, row, 0)))
            .reduce(|| 0, u64::wrapping_add)
    }
}

/// The fields of a vector that hold a 1 are the multiples of this.
pub fn stride(vector: usize) -> usize {
    1 + vector % STRIDES
}

fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    while b > 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// C's entry for each pair of strides: the number of their common multiples. It serves only to
/// check.
pub struct ClosedForm {
    table: Vec<u32>,
}

impl ClosedForm {
    pub fn new(fields: usize) -> Self {
        let mut table = Vec::with_capacity(STRIDES * STRIDES);
        for a in 1..=STRIDES {
            for b in 1..=STRIDES {
                let least_common_multiple = a * b / greatest_common_divisor(a, b);
                table.push((1 + (fields - 1) / least_common_multiple) as u32);
            }
        }
        Self { table }
    }

    /// The entries, by the left vector's stride and then the right's.
    pub fn table(&self) -> &[u32] {
        &self.table
    }

    /// The entries that one row of a step's C must hold, from a column on and without end.
    pub fn entries_from(
        &self,
        step: &Step,
        row: usize,
        column: usize,
    ) -> impl Iterator<Item = u32> {
        let start = (step.left.first + row) % STRIDES * STRIDES;
        let period = &self.table[start..start + STRIDES];
        let rest_of_period = &period[(step.right.first + column) % STRIDES..];
        rest_of_period.iter().chain(period.iter().cycle()).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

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
            // A dot stands for a digit that was not published.
            let found = problem.expected_total_hash().to_string();
            assert_eq!(found.len(), hash.len(), "{found}");
            assert!(found.starts_with(hash.trim_end_matches('.')), "{found}");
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
            let mut pairs = HashSet::new();
            for rank in 0..ranks {
                for step in (1..=problem.steps()).filter_map(|step| problem.step(rank, step)) {
                    let mut pair = [step.left.first, step.right.first];
                    pair.sort_unstable();
                    assert!(pairs.insert(pair), "{pair:?} meet twice");
                }
            }
            assert_eq!(
                pairs.len() as f64 * problem.product_operations(),
                problem.operations()
            );
        }
    }
}
