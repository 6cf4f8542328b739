//! One rank's work on one device: two panels, their product, and its check.

mod cpu;
#[allow(unsafe_code)]
mod gpu;

use crate::problem::stride;
use crate::{PanelSize, Step};
use bitgemm::{Counts, Kernel, Multiplier, Panel};
pub use cpu::CpuEngine;
pub use gpu::{B1_SOURCE, GpuEngine, GpuKernels, GpuMethod, PANELS_SOURCE};
use std::time::Instant;

/// A value, or a device's error in words.
pub type Result<T> = std::result::Result<T, String>;

/// Every byte of C holds this between steps. As a count it is impossible, and as a float it is
/// finite.
const POISON: u8 = 0xfe;

/// A way to compute the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One of bitgemm's kernels, on the CPU.
    Cpu(Kernel),
    /// One type of element, on a GPU.
    Gpu(GpuMethod),
}

impl Method {
    /// Every method, whether or not this machine runs it.
    pub fn all() -> impl Iterator<Item = Self> {
        let on_cpu = Kernel::ALL.map(Self::Cpu);
        let on_gpu = GpuMethod::ALL.map(Self::Gpu);
        on_cpu.into_iter().chain(on_gpu)
    }

    /// The method of this name in any letter case. `auto` names none.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|method| method.name().eq_ignore_ascii_case(name))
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
                for field in (0..64 * words.len()).step_by(stride(first + row)) {
                    words[field / 64] |= 1 << (field % 64);
                }
            }
            Self::Random(seed) => {
                for (index, word) in words.iter_mut().enumerate() {
                    let counter = ((seed + row) << 32) + index + 1;
                    *word = scramble(counter as u64);
                }
            }
        }
    }
}

/// Turns consecutive numbers into bits that look random.
fn scramble(counter: u64) -> u64 {
    let mixed = counter.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ (mixed >> 29)
}

/// The place of an entry in C. Places are ordered row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Position {
    pub row: usize,
    pub column: usize,
}

/// What the check of one product found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    /// The step's part of the hash, from the computed C.
    pub hash: u64,
    /// The number of entries that differ from the closed form.
    pub wrong: u64,
    /// The place of the first of those.
    pub first_wrong: Option<Position>,
}

/// A square product of a fixed size. Each method returns when its work is done.
pub trait Engine {
    /// The size of its panels.
    fn size(&self) -> PanelSize;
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

const DENSE_LEFT: Content = Content::Random(1);
const DENSE_RIGHT: Content = Content::Random(1 << 31);

/// Multiplies random dense panels `repeats` times after a warm-up, and gives the mean seconds. Up
/// to `rows_checked` rows of the result, spread over C, are compared with the portable kernel's.
pub fn time_dense(engine: &mut dyn Engine, repeats: u32, rows_checked: usize) -> Result<f64> {
    engine.generate(Side::Left, DENSE_LEFT)?;
    engine.generate(Side::Right, DENSE_RIGHT)?;
    engine.multiply()?;
    engine.poison()?;
    let start = Instant::now();
    for _ in 0..repeats {
        engine.multiply()?;
    }
    let seconds = start.elapsed().as_secs_f64() / f64::from(repeats);
    check_dense(engine, rows_checked)?;
    Ok(seconds)
}

fn check_dense(engine: &dyn Engine, rows_checked: usize) -> Result<()> {
    let PanelSize { rows, fields } = engine.size();
    let count = rows_checked.min(rows);
    // The samples are evenly spaced from the first row to the last.
    let sampled_rows: Vec<usize> = (0..count)
        .map(|sample| sample * (rows - 1) / (count - 1).max(1))
        .collect();

    let mut left = Panel::new(count, fields);
    let mut right = Panel::new(rows, fields);
    left.fill(|sample, words| DENSE_LEFT.write_row(sampled_rows[sample], words));
    right.fill(|row, words| DENSE_RIGHT.write_row(row, words));
    let mut reference = Counts::new(count, rows);
    Multiplier::new(Kernel::Portable)
        .expect("it runs anywhere")
        .multiply(&left, &right, &mut reference);

    for (sample, &row) in sampled_rows.iter().enumerate() {
        for (column, found) in engine.row(row)?.into_iter().enumerate() {
            let expected = reference.get(sample, column);
            if found != f64::from(expected) {
                return Err(format!(
                    "on random panels, C[{row}][{column}] is {found}, not {expected}"
                ));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
#[test]
fn the_flag_takes_every_method() {
    let names: Vec<&str> = Method::all().map(Method::name).collect();
    assert_eq!(crate::declaration::METHODS[1..], names);
}
