//! The product on a CPU, over the threads of the current rayon pool.

use super::{Checked, Content, Engine, POISON, Result, Side};
use crate::Step;
use crate::problem::ClosedForm;
use bitgemm::{Counts, Kernel, Multiplier, Panel};
use rayon::prelude::*;

/// Panels of bits, and one of bitgemm's kernels.
pub struct CpuEngine {
    multiplier: Multiplier,
    panels: [Panel; 2],
    counts: Counts,
    closed_form: ClosedForm,
}

impl CpuEngine {
    /// Fails when the CPU lacks the kernel's instructions.
    pub fn new(kernel: Kernel, [rows, fields]: [usize; 2]) -> Result<Self> {
        let lacking = || {
            format!(
                "this CPU lacks the instructions for --method {}",
                kernel.name()
            )
        };
        Ok(Self {
            multiplier: Multiplier::new(kernel).ok_or_else(lacking)?,
            panels: [Panel::new(rows, fields), Panel::new(rows, fields)],
            counts: Counts::new(rows, rows),
            closed_form: ClosedForm::new(fields),
        })
    }

    /// A kernel's operations a second, from a brief and verified trial on one thread. The kernels pay for packing
    /// differently, so it takes as many of the problem's `rows` as it can afford.
    pub fn trial_rate(kernel: Kernel, rows: usize) -> Result<f64> {
        let size @ [rows, fields] = [
            rows.min(if kernel == Kernel::Portable {
                256
            } else {
                2048
            }),
            15_360,
        ];
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .map_err(|error| error.to_string())?;
        let seconds = pool.install(|| super::time_dense(&mut Self::new(kernel, size)?, 1, 2))?;
        Ok(2.0 * (rows * rows * fields) as f64 / seconds)
    }
}

impl Engine for CpuEngine {
    fn size(&self) -> [usize; 2] {
        [self.panels[0].rows(), self.panels[0].fields()]
    }

    fn generate(&mut self, side: Side, content: Content) -> Result<()> {
        self.panels[side as usize].fill(|row, words| content.write_row(row, words));
        Ok(())
    }

    fn poison(&mut self) -> Result<()> {
        self.counts.fill(u32::from_ne_bytes([POISON; 4]));
        Ok(())
    }

    fn multiply(&mut self) -> Result<()> {
        self.multiplier
            .multiply(&self.panels[0], &self.panels[1], &mut self.counts);
        Ok(())
    }

    fn check(&mut self, step: &Step) -> Result<Checked> {
        let of_run = |(row, first_column, entries): (usize, usize, &[u32])| {
            let expected = self
                .closed_form
                .row(step.first[0] + row, step.first[1] + first_column);
            let compared = (first_column..).zip(entries.iter().zip(expected));
            let mut wrong = compared
                .filter(|(_, (found, expected))| *found != expected)
                .map(|(column, _)| [row, column]);
            let first_wrong = wrong.next();
            let wrong = u64::from(first_wrong.is_some()) + wrong.count() as u64;
            Checked {
                hash: step.hash(row, first_column, entries.iter().copied()),
                wrong,
                first_wrong,
            }
        };
        Ok(self
            .counts
            .runs()
            .map(of_run)
            .reduce(Checked::default, |a, b| Checked {
                hash: a.hash.wrapping_add(b.hash),
                wrong: a.wrong + b.wrong,
                first_wrong: a.first_wrong.into_iter().chain(b.first_wrong).min(),
            }))
    }

    fn row(&self, row: usize) -> Result<Vec<f64>> {
        Ok((0..self.counts.columns())
            .map(|column| self.counts.get(row, column).into())
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn any_wrong_entry_is_found_and_so_is_a_product_that_never_ran() {
        let (step, mut rng) = (
            Step {
                first: [450, 3],
                count: [65, 64],
                own: false,
            },
            StdRng::seed_from_u64(1),
        );
        let mut engine = CpuEngine::new(Kernel::Portable, [130, 1001]).unwrap();
        engine.generate(Side::Left, Content::Strides(450)).unwrap();
        engine.generate(Side::Right, Content::Strides(3)).unwrap();
        engine.multiply().unwrap();
        let right = engine.check(&step).unwrap();
        assert_eq!((right.wrong, right.first_wrong), (0, None));
        for _ in 0..200 {
            let [row, column] = [(); 2].map(|()| rng.random_range(0..130));
            let entry = engine.counts.get(row, column);
            engine.counts.set(row, column, entry + 1);
            let found = engine.check(&step).unwrap();
            assert_eq!((found.wrong, found.first_wrong), (1, Some([row, column])));
            // The hash is of the computed C, and sees only the owned quarter.
            assert_eq!(found.hash != right.hash, row < 65 && column < 64);
            engine.counts.set(row, column, entry);
        }
        engine.poison().unwrap();
        assert_eq!(engine.check(&step).unwrap().wrong, 130 * 130);
    }
}
