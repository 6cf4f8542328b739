//! One rank's work on one device: two panels, their product, and its check.

mod cpu;
#[allow(unsafe_code)]
mod gpu;

use crate::Step;
use crate::problem::stride;
pub use cpu::CpuEngine;
pub use gpu::{B1_SOURCE, GpuEngine, GpuKernels, GpuMethod, PANELS_SOURCE};
use std::time::Instant;

/// A device's error, in words.
pub type Result<T> = std::result::Result<T, String>;

/// Every byte of C between steps. As a count it is impossible, and as a float it is finite.
const POISON: u8 = 0xfe;

/// A way to compute the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// On the CPU.
    Cpu(bitgemm::Kernel),
    /// On a GPU.
    Gpu(GpuMethod),
}

impl Method {
    /// Every method, whether or not this machine runs it.
    pub fn all() -> impl Iterator<Item = Self> {
        bitgemm::Kernel::ALL
            .map(Self::Cpu)
            .into_iter()
            .chain(GpuMethod::ALL.map(Self::Gpu))
    }

    /// The name that `--method` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu(kernel) => kernel.name(),
            Self::Gpu(method) => method.name(),
        }
    }
}

/// A factor of the product.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Side {
    Left,
    Right,
}

/// What a panel holds.
#[derive(Clone, Copy, Debug)]
pub enum Content {
    /// Sparkler's rows, from this vector on.
    Strides(usize),
    /// Pseudo-random bits from this seed, half of them ones.
    Random(usize),
}

impl Content {
    /// Sets one row's ones in zeroed words. `kernels/panels.cu` does the same on a GPU.
    fn write_row(self, row: usize, words: &mut [u64]) {
        match self {
            Self::Strides(first) => {
                (0..64 * words.len())
                    .step_by(stride(first + row))
                    .for_each(|field| words[field / 64] |= 1 << (field % 64));
            }
            Self::Random(seed) => {
                for (index, word) in words.iter_mut().enumerate() {
                    let mixed = ((((seed + row) << 32) + index + 1) as u64)
                        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    let mixed = (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                    *word = mixed ^ mixed >> 29;
                }
            }
        }
    }
}

/// What the check of one product found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    /// The step's part of the hash, from the computed C.
    pub hash: u64,
    /// The number of entries that differ from the closed form.
    pub wrong: u64,
    /// The row and column of the first.
    pub first_wrong: Option<[usize; 2]>,
}

/// A square product of a fixed size. Each method returns when its work is done.
pub trait Engine {
    /// The rows and the fields of a panel.
    fn size(&self) -> [usize; 2];
    /// Writes a panel, in the kernel's element type.
    fn generate(&mut self, side: Side, content: Content) -> Result<()>;
    /// Overwrites C with what no product gives, so that a kernel that writes nothing is caught.
    fn poison(&mut self) -> Result<()>;
    /// Computes every entry of C. This alone is timed.
    fn multiply(&mut self) -> Result<()>;
    /// Compares every entry of C with the closed form, and hashes C.
    fn check(&mut self, step: &Step) -> Result<Checked>;
    /// One row of C.
    fn row(&self, row: usize) -> Result<Vec<f64>>;
}

/// Multiplies random dense panels `repeats` times after a warm-up, and gives the mean seconds. Up to `rows_checked`
/// rows of the result, spread over C, are compared with the portable kernel's.
pub fn time_dense(engine: &mut dyn Engine, repeats: u32, rows_checked: usize) -> Result<f64> {
    let ([rows, fields], left, right) =
        (engine.size(), Content::Random(1), Content::Random(1 << 31));
    engine.generate(Side::Left, left)?;
    engine.generate(Side::Right, right)?;
    engine.multiply()?;
    engine.poison()?;
    let start = Instant::now();
    (0..repeats).try_for_each(|_| engine.multiply())?;
    let seconds = start.elapsed().as_secs_f64() / f64::from(repeats);

    let count = rows_checked.min(rows);
    let sample = |index: usize| index * (rows - 1) / (count - 1).max(1);
    let [mut a, mut b] = [count, rows].map(|rows| bitgemm::Panel::new(rows, fields));
    a.fill(|index, words| left.write_row(sample(index), words));
    b.fill(|row, words| right.write_row(row, words));
    let mut expected = bitgemm::Counts::new(count, rows);
    bitgemm::Multiplier::new(bitgemm::Kernel::Portable)
        .expect("it runs anywhere")
        .multiply(&a, &b, &mut expected);
    for index in 0..count {
        let found = engine.row(sample(index))?;
        if let Some(column) =
            (0..rows).find(|&column| found[column] != f64::from(expected.get(index, column)))
        {
            let (row, found, expected) =
                (sample(index), found[column], expected.get(index, column));
            return Err(format!(
                "on random panels, C[{row}][{column}] is {found}, not {expected}"
            ));
        }
    }
    Ok(seconds)
}
