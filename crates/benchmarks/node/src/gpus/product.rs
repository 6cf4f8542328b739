//! A matrix product on random data, every entry of which can be checked.
//!
//! A and B each repeat a few dozen random runs, so the host can afford to compute every different
//! entry.

use super::bench::{Bench, Expected, Extent, POISON};
use super::number::{decode_fp4, digits, encode, rounding_error};
use gpu::{Element, Error, Gemm, Memory, Precision, Result, Shape, Units};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A and B repeat after so many runs. They are primes, so that no tile of a kernel repeats another.
const A_PERIOD: usize = 61;
const B_PERIOD: usize = 67;
/// The bits of an `i8` without its sign.
const INTEGER_BITS: i32 = 7;

/// What to multiply.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub shape: Shape,
    pub batch: usize,
    pub precision: Precision,
    pub units: Units,
    /// Whether the data has so few digits that no sum is rounded.
    pub is_exact: bool,
    /// Whether A and B are fp4, in place of the precision's input.
    pub is_fp4: bool,
}

/// The bytes of the matrices of a whole batch.
pub struct Bytes {
    a: usize,
    b: usize,
    pub result: usize,
}

/// The runs that an input repeats.
struct Runs {
    values: Vec<f64>,
    bytes: Vec<u8>,
}

/// How often a product is repeated.
#[derive(Clone, Copy)]
pub struct Repeats {
    pub warmup: usize,
    /// The timed products.
    pub steps: usize,
}

/// An entry of the result, as the host computes it.
struct Entry {
    sum: f64,
    /// The root of the sum of its terms' squares.
    norm: f64,
}

impl Entry {
    fn new(run_of_a: &[f64], run_of_b: &[f64]) -> Self {
        let mut sum = 0.0;
        let mut squares = 0.0;
        for (a, b) in run_of_a.iter().zip(run_of_b) {
            let term = a * b;
            sum += term;
            squares += term * term;
        }
        Self {
            sum,
            norm: f64::sqrt(squares),
        }
    }
}

/// A recipe's inputs on a GPU, and the library's plan for multiplying them.
pub struct Product<'a> {
    bench: &'a Bench,
    recipe: Recipe,
    gemm: Gemm,
    a: Memory,
    b: Memory,
    /// Each different entry, by the run of B and then the run of A.
    entries: Vec<Entry>,
}

impl Recipe {
    pub fn new(shape: Shape, precision: Precision) -> Self {
        Self {
            shape,
            batch: 1,
            precision,
            units: Units::Any,
            is_exact: false,
            is_fp4: false,
        }
    }

    pub fn operations(&self) -> f64 {
        let Shape { m, n, k } = self.shape;
        2.0 * m as f64 * n as f64 * k as f64 * self.batch as f64
    }

    pub fn bytes(&self) -> Result<Bytes> {
        let Shape { m, n, k } = self.shape;
        // Two of fp4 share a byte.
        let (run, input) = if self.is_fp4 {
            (k.div_ceil(2), Element::U8)
        } else {
            (k, self.precision.input)
        };
        Ok(Bytes {
            a: self.matrix_bytes(m, run, input)?,
            b: self.matrix_bytes(n, run, input)?,
            result: self.matrix_bytes(m, n, self.precision.output)?,
        })
    }

    fn matrix_bytes(&self, rows: usize, columns: usize, element: Element) -> Result<usize> {
        let mut bytes = element.bytes();
        for factor in [self.batch, rows, columns] {
            let Some(product) = bytes.checked_mul(factor) else {
                return Err(Error::Unavailable("the matrices fit no GPU".to_owned()));
            };
            bytes = product;
        }
        Ok(bytes)
    }

    /// The most significant bits that an input may have, if no sum is to be rounded.
    fn exact_bits(&self) -> i32 {
        let Some(sum_bits) = digits(self.precision.sum) else {
            return INTEGER_BITS;
        };
        // A sum of k terms stays within eight standard deviations, which is 8 √k times a term.
        let growth_bits = 3 + (self.shape.k.ilog2() as i32 + 1) / 2;
        // Each factor gets half of the bits that are left.
        (sum_bits - growth_bits) / 2
    }

    /// Random values that the type holds exactly: fractions between -1 and 1, or whole numbers.
    fn values(&self, element: Element, count: usize, rng: &mut StdRng) -> Vec<f64> {
        let (bits, unit) = match digits(element) {
            Some(own_bits) => {
                let most_bits = if self.is_exact { self.exact_bits() } else { 32 };
                let bits = own_bits.min(most_bits);
                (bits, 0.5_f64.powi(bits))
            }
            None => (INTEGER_BITS, 1.0),
        };
        let most = (1_i64 << bits) - 1;
        (0..count)
            .map(|_| rng.random_range(-most..=most) as f64 * unit)
            .collect()
    }

    /// So many random runs of an input, as values and as the GPU stores them.
    fn runs(&self, element: Element, runs: usize, rng: &mut StdRng) -> Runs {
        let count = runs * self.shape.k;
        if self.is_fp4 {
            let bytes: Vec<u8> = (0..count.div_ceil(2)).map(|_| rng.random()).collect();
            let values = bytes.iter().flat_map(|&byte| decode_fp4(byte)).collect();
            return Runs { values, bytes };
        }
        let values = self.values(element, count, rng);
        let bytes = encode(element, values.iter().copied());
        Runs { values, bytes }
    }

    /// How far rounding may move an entry, as a share of its [`Entry::norm`].
    fn slack(&self) -> f64 {
        if self.is_exact {
            return 0.0;
        }
        let Precision { input, sum, output } = self.precision;
        let terms = self.shape.k as f64;
        // Tensor cores truncate, so errors can add up in line with the terms.
        let roundings = if sum == Element::F16 {
            16.0 * terms.sqrt()
        } else {
            2.0 * terms + 64.0
        };
        let mut slack = rounding_error(sum) * roundings;
        // With fp8 and fp4 they may keep only 14 bits of a sum.
        if self.is_fp4 || matches!(input, Element::E4m3 | Element::E4m3Fnuz | Element::E5m2) {
            slack += 0.03 + terms / 65536.0;
        }
        // A library may also add partial sums in the result's type.
        slack + 16.0 * rounding_error(output)
    }
}

impl<'a> Product<'a> {
    pub fn new(bench: &'a Bench, recipe: Recipe) -> Result<Self> {
        let Recipe {
            shape, precision, ..
        } = recipe;
        let bytes = recipe.bytes()?;
        let gemm = if !recipe.is_fp4 {
            bench
                .gpu
                .gemms(recipe.batch, shape, precision, recipe.units)?
        } else if shape.k.is_multiple_of(32) {
            bench.gpu.fp4_gemms(recipe.batch, shape)?
        } else {
            return Err(Error::Unavailable(
                "fp4 needs a k that 32 divides".to_owned(),
            ));
        };
        let mut a = bench.gpu.allocate(bytes.a)?;
        let mut b = bench.gpu.allocate(bytes.b)?;

        let [a_element, b_element] = precision.inputs();
        let mut rng = StdRng::seed_from_u64(0);
        let a_runs = recipe.runs(a_element, A_PERIOD, &mut rng);
        let b_runs = recipe.runs(b_element, B_PERIOD, &mut rng);
        bench.tile(&mut a, 0..bytes.a, &a_runs.bytes)?;
        bench.tile(&mut b, 0..bytes.b, &b_runs.bytes)?;

        let mut entries = Vec::new();
        for run_of_b in b_runs.values.chunks(shape.k) {
            for run_of_a in a_runs.values.chunks(shape.k) {
                entries.push(Entry::new(run_of_a, run_of_b));
            }
        }
        Ok(Self {
            bench,
            recipe,
            gemm,
            a,
            b,
            entries,
        })
    }

    /// Memory for a result, which holds no right entry.
    pub fn result(&self) -> Result<Memory> {
        let mut memory = self.bench.gpu.allocate(self.recipe.bytes()?.result)?;
        memory.fill(POISON)?;
        Ok(memory)
    }

    pub fn queue(&self, result: &mut Memory) -> Result<()> {
        self.gemm.run(&self.a, &self.b, result)
    }

    /// The mean seconds of a timed product.
    pub fn time(&self, result: &mut Memory, repeats: Repeats) -> Result<f64> {
        for _ in 0..repeats.warmup {
            self.queue(result)?;
        }
        result.fill(POISON)?;
        let seconds = self.bench.time(|| {
            for _ in 0..repeats.steps {
                self.queue(result)?;
            }
            Ok(())
        })?;
        Ok(seconds / repeats.steps as f64)
    }

    /// Takes the fastest of the library's suggestions.
    pub fn tune(&mut self, result: &mut Memory, repeats: Repeats) -> Result<()> {
        let mut best_algorithm = 0;
        let mut best_seconds = f64::INFINITY;
        for algorithm in 0..self.gemm.algorithms() {
            self.gemm.choose(algorithm);
            let seconds = match self.time(result, repeats) {
                Ok(seconds) => seconds,
                Err(Error::Unavailable(_)) => continue,
                Err(failure) => return Err(failure),
            };
            if seconds < best_seconds {
                best_algorithm = algorithm;
                best_seconds = seconds;
            }
        }
        self.gemm.choose(best_algorithm);
        Ok(())
    }

    /// The bounds on a sum of so many of its results, added in their own type.
    pub fn expected(&self, copies: usize) -> Result<Expected> {
        let output = self.recipe.precision.output;
        let copies = copies as f64;
        let slack = self.recipe.slack();
        let error_of_adding = (copies - 1.0) * rounding_error(output);
        let bounds = self.entries.iter().map(|entry| {
            let margin = slack * entry.norm + error_of_adding * entry.sum.abs();
            copies * (entry.sum - margin)..=copies * (entry.sum + margin)
        });
        self.bench.expect(output, A_PERIOD, bounds)
    }

    /// Queues a check of every entry.
    pub fn check(&self, result: &Memory, expected: &Expected) -> Result<()> {
        let extent = Extent {
            first: 0,
            length: self.recipe.shape.m,
            runs: self.recipe.shape.n,
            batches: self.recipe.batch,
        };
        self.bench.check(result, extent, expected)
    }
}
