//! The product on a CPU, over the threads of the current rayon pool.

use super::{Checked, Content, Engine, POISON, Position, Result, Side};
use crate::problem::ClosedForm;
use crate::{PanelSize, Step};
use bitgemm::{Caches, Counts, Kernel, Multiplier, Panel};
use rayon::prelude::*;

/// The most rows in a trial of a kernel. The portable kernel is slow, and gets fewer.
const TRIAL_ROWS: usize = 2048;
const PORTABLE_TRIAL_ROWS: usize = 256;
const TRIAL_FIELDS: usize = 15_360;

/// Panels of bits, and one of bitgemm's kernels.
pub struct CpuEngine {
    multiplier: Multiplier,
    left: Panel,
    right: Panel,
    counts: Counts,
    closed_form: ClosedForm,
}

/// This node's caches. Where the kernel does not give them, they are taken to be small.
fn caches() -> Caches {
    let sysfs = hardware::Sysfs::here();
    match (sysfs.data_cache_bytes(1), sysfs.data_cache_bytes(2)) {
        (Some(first_level_bytes), Some(second_level_bytes)) => Caches {
            first_level_bytes,
            second_level_bytes,
        },
        _ => Caches::SMALL,
    }
}

impl CpuEngine {
    /// Fails when the CPU lacks the kernel's instructions.
    pub fn new(kernel: Kernel, size: PanelSize) -> Result<Self> {
        let Some(multiplier) = Multiplier::for_caches(kernel, caches()) else {
            let name = kernel.name();
            return Err(format!(
                "this CPU lacks the instructions for --method {name}"
            ));
        };
        Ok(Self {
            multiplier,
            left: Panel::new(size.rows, size.fields),
            right: Panel::new(size.rows, size.fields),
            counts: Counts::new(size.rows, size.rows),
            closed_form: ClosedForm::new(size.fields),
        })
    }

    /// A kernel's operations a second, from a brief and verified trial on one thread. The kernels
    /// pay for packing differently, so it takes as many of the problem's `rows` as it can afford.
    pub fn trial_rate(kernel: Kernel, rows: usize) -> Result<f64> {
        let most_rows = match kernel {
            Kernel::Portable => PORTABLE_TRIAL_ROWS,
            _ => TRIAL_ROWS,
        };
        let size = PanelSize {
            rows: rows.min(most_rows),
            fields: TRIAL_FIELDS,
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .map_err(|error| error.to_string())?;
        let seconds = pool.install(|| super::time_dense(&mut Self::new(kernel, size)?, 1, 2))?;
        Ok(2.0 * (size.rows * size.rows * size.fields) as f64 / seconds)
    }
}

/// Checks and hashes a run of one row's entries, which starts at `start`.
fn check_run(closed_form: &ClosedForm, step: &Step, start: Position, entries: &[u32]) -> Checked {
    let mut checked = Checked {
        hash: step.hash(start.row, start.column, entries.iter().copied()),
        wrong: 0,
        first_wrong: None,
    };
    let right_entries = closed_form.entries_from(step, start.row, start.column);
    for (offset, (&found, expected)) in entries.iter().zip(right_entries).enumerate() {
        if found != expected {
            if checked.wrong == 0 {
                checked.first_wrong = Some(Position {
                    row: start.row,
                    column: start.column + offset,
                });
            }
            checked.wrong += 1;
        }
    }
    checked
}

/// Joins the checks of two parts of C.
fn join(a: Checked, b: Checked) -> Checked {
    Checked {
        hash: a.hash.wrapping_add(b.hash),
        wrong: a.wrong + b.wrong,
        first_wrong: match (a.first_wrong, b.first_wrong) {
            (Some(in_a), Some(in_b)) => Some(in_a.min(in_b)),
            (in_a, in_b) => in_a.or(in_b),
        },
    }
}

impl Engine for CpuEngine {
    fn size(&self) -> PanelSize {
        PanelSize {
            rows: self.left.rows(),
            fields: self.left.fields(),
        }
    }

    fn generate(&mut self, side: Side, content: Content) -> Result<()> {
        let panel = match side {
            Side::Left => &mut self.left,
            Side::Right => &mut self.right,
        };
        panel.fill(|row, words| content.write_row(row, words));
        Ok(())
    }

    fn poison(&mut self) -> Result<()> {
        self.counts.fill(u32::from_ne_bytes([POISON; 4]));
        Ok(())
    }

    fn multiply(&mut self) -> Result<()> {
        self.multiplier
            .multiply(&self.left, &self.right, &mut self.counts);
        Ok(())
    }

    fn check(&mut self, step: &Step) -> Result<Checked> {
        let checks = self.counts.runs().map(|(row, column, entries)| {
            check_run(&self.closed_form, step, Position { row, column }, entries)
        });
        Ok(checks.reduce(Checked::default, join))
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
    use crate::Vectors;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn any_wrong_entry_is_found_and_so_is_a_product_that_never_ran() {
        let step = Step {
            left: Vectors {
                first: 450,
                count: 65,
            },
            right: Vectors {
                first: 3,
                count: 64,
            },
            own: false,
        };
        let size = PanelSize {
            rows: 130,
            fields: 1001,
        };
        let mut rng = StdRng::seed_from_u64(1);
        let mut engine = CpuEngine::new(Kernel::Portable, size).unwrap();
        engine.generate(Side::Left, Content::Strides(450)).unwrap();
        engine.generate(Side::Right, Content::Strides(3)).unwrap();
        engine.multiply().unwrap();
        let right = engine.check(&step).unwrap();
        assert_eq!(right.wrong, 0);
        assert_eq!(right.first_wrong, None);
        for _ in 0..200 {
            let row = rng.random_range(0..130);
            let column = rng.random_range(0..130);
            let entry = engine.counts.get(row, column);
            engine.counts.set(row, column, entry + 1);
            let found = engine.check(&step).unwrap();
            assert_eq!(found.wrong, 1);
            assert_eq!(found.first_wrong, Some(Position { row, column }));
            // The hash is of the computed C, and sees only the owned quarter.
            assert_eq!(found.hash != right.hash, row < 65 && column < 64);
            engine.counts.set(row, column, entry);
        }
        engine.poison().unwrap();
        assert_eq!(engine.check(&step).unwrap().wrong, 130 * 130);
    }
}
