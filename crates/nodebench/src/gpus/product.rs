//! A matrix product on random data, every entry of which can be checked.
//!
//! A and B each repeat a few dozen random runs, so the host can afford to compute every different entry.

use super::bench::{Bench, Expected, POISON};
use super::number::{digits, encode};
use gpu::{Element, Error, Gemm, Memory, Precision, Result, Shape, Units};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Primes, so that no tile of a kernel repeats another.
const PERIODS: [usize; 2] = [61, 67];

/// What to multiply.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub shape: Shape,
    pub batch: usize,
    pub precision: Precision,
    pub units: Units,
    /// Whether the data has so few digits that no sum is rounded.
    pub is_exact: bool,
}

pub struct Product<'a> {
    bench: &'a Bench,
    recipe: Recipe,
    pub gemm: Gemm,
    inputs: [Memory; 2],
    /// Each different entry, and the root of the sum of its terms' squares.
    entries: Vec<[f64; 2]>,
}

impl Recipe {
    pub fn new(shape: Shape, [input, sum, output]: [Element; 3]) -> Self {
        Self {
            shape,
            batch: 1,
            precision: Precision { input, sum, output },
            units: Units::Any,
            is_exact: false,
        }
    }

    pub fn operations(&self) -> f64 {
        2.0 * [self.shape.m, self.shape.n, self.shape.k, self.batch]
            .iter()
            .map(|&size| size as f64)
            .product::<f64>()
    }

    /// The bytes of A, B and the result.
    pub fn bytes(&self) -> Result<[usize; 3]> {
        let (Shape { m, n, k }, Precision { input, output, .. }) = (self.shape, self.precision);
        let bytes = |sizes: [usize; 3]| sizes.into_iter().try_fold(self.batch, usize::checked_mul);
        let all = || {
            Some([
                bytes([m, k, input.bytes()])?,
                bytes([n, k, input.bytes()])?,
                bytes([m, n, output.bytes()])?,
            ])
        };
        all().ok_or_else(|| Error::Unavailable("the matrices fit no GPU".to_owned()))
    }

    /// Random values that the type holds exactly: fractions between -1 and 1, or whole numbers.
    fn values(&self, element: Element, count: usize, rng: &mut StdRng) -> Vec<f64> {
        // A sum of k terms stays within eight standard deviations, and each factor gets half of the digits that are left.
        let room = digits(self.precision.sum).map_or(7, |digits| {
            (digits - 3 - (self.shape.k.ilog2() as i32 + 1) / 2) / 2
        });
        let bits = digits(element).map_or(7, |digits| {
            digits.min(if self.is_exact { room } else { 32 })
        });
        let (most, unit) = (
            (1_i64 << bits) - 1,
            digits(element).map_or(1.0, |_| 0.5_f64.powi(bits)),
        );
        (0..count)
            .map(|_| rng.random_range(-most..=most) as f64 * unit)
            .collect()
    }

    /// How far rounding may move an entry, as a share of the root of the sum of its terms' squares.
    fn slack(&self) -> f64 {
        let (Precision { input, sum, output }, terms) = (self.precision, self.shape.k as f64);
        let unit = |element| digits(element).map_or(0.0, |digits| 0.5_f64.powi(digits));
        // Tensor cores truncate, so errors can add up in line with the terms; with fp8 they keep only 14 bits.
        // A library may also add partial sums in the result's type.
        let summing = unit(sum)
            * if sum == Element::F16 {
                16.0 * terms.sqrt()
            } else {
                2.0 * terms + 64.0
            };
        let short = if input.bytes() == 1 && digits(input).is_some() {
            0.03 + terms / 65536.0
        } else {
            0.0
        };
        if self.is_exact {
            0.0
        } else {
            summing + short + 16.0 * unit(output)
        }
    }
}

impl<'a> Product<'a> {
    pub fn new(bench: &'a Bench, recipe: Recipe) -> Result<Self> {
        let (
            Recipe {
                shape,
                batch,
                precision,
                units,
                ..
            },
            [a_bytes, b_bytes, _],
        ) = (recipe, recipe.bytes()?);
        let gemm = bench.gpu.gemms(batch, shape, precision, units)?;
        let (mut inputs, mut rng) = (
            [bench.gpu.allocate(a_bytes)?, bench.gpu.allocate(b_bytes)?],
            StdRng::seed_from_u64(0),
        );
        let [a, b] = [0, 1]
            .map(|side| recipe.values(precision.inputs()[side], PERIODS[side] * shape.k, &mut rng));
        for ((memory, values), element) in inputs.iter_mut().zip([&a, &b]).zip(precision.inputs()) {
            bench.tile(
                memory,
                0..memory.bytes(),
                &encode(element, values.iter().copied()),
            )?;
        }
        let entry = |left: &[f64], right: &[f64]| {
            let [sum, squares] = left
                .iter()
                .zip(right)
                .map(|(x, y)| x * y)
                .fold([0.0; 2], |[sum, squares], term| {
                    [sum + term, squares + term * term]
                });
            [sum, squares.sqrt()]
        };
        let entries = b
            .chunks(shape.k)
            .flat_map(|right| a.chunks(shape.k).map(move |left| entry(left, right)))
            .collect();
        Ok(Self {
            bench,
            recipe,
            gemm,
            inputs,
            entries,
        })
    }

    /// Memory for a result, which holds no right entry.
    pub fn result(&self) -> Result<Memory> {
        let mut memory = self.bench.gpu.allocate(self.recipe.bytes()?[2])?;
        memory.fill(POISON).map(|()| memory)
    }

    pub fn queue(&self, result: &mut Memory) -> Result<()> {
        self.gemm.run(&self.inputs[0], &self.inputs[1], result)
    }

    /// The seconds for each of `steps` products, after `warmup` more.
    pub fn time(&self, result: &mut Memory, warmup: usize, steps: usize) -> Result<f64> {
        (0..warmup).try_for_each(|_| self.queue(result))?;
        result.fill(POISON)?;
        Ok(self
            .bench
            .time(|| (0..steps).try_for_each(|_| self.queue(result)))?
            / steps as f64)
    }

    /// Takes the fastest of the library's suggestions.
    pub fn tune(&mut self, result: &mut Memory, warmup: usize, steps: usize) -> Result<()> {
        let mut best = (f64::INFINITY, 0);
        for algorithm in 0..self.gemm.algorithms() {
            self.gemm.choose(algorithm);
            match self.time(result, warmup, steps) {
                Ok(seconds) if seconds < best.0 => best = (seconds, algorithm),
                Ok(_) | Err(Error::Unavailable(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.gemm.choose(best.1);
        Ok(())
    }

    /// The bounds on a sum of so many of its results, added in their own type.
    pub fn expected(&self, copies: usize) -> Result<Expected> {
        let (output, copies) = (self.recipe.precision.output, copies as f64);
        let adding = (copies - 1.0) * digits(output).map_or(0.0, |digits| 0.5_f64.powi(digits));
        let bounds = self.entries.iter().map(|&[sum, norm]| {
            [-1.0, 1.0].map(|side| {
                copies * (sum + side * (self.recipe.slack() * norm + adding * sum.abs()))
            })
        });
        self.bench.expect(output, PERIODS[0], bounds)
    }

    /// Queues a check of every entry.
    pub fn check(&self, result: &Memory, expected: &Expected) -> Result<()> {
        self.bench.check(
            result,
            0,
            [self.recipe.shape.m, self.recipe.shape.n, self.recipe.batch],
            expected,
        )
    }
}
