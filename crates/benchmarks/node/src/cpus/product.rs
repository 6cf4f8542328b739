//! A product of whole numbers so small that every sum is exact, in any order. So any wrong bit shows.

use dense::{Blas, Block, BlockMut, Real, Storage};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::time::Instant;

pub const MOST_SIDE: usize = 4096;

pub struct Product<T> {
    side: usize,
    a: Storage<T>,
    b: Storage<T>,
    c: Storage<T>,
    /// A·(B·v) modulo 2⁶⁴, where v has odd entries. It is what C·v must be.
    expected: Vec<i64>,
}

fn weight(column: usize) -> i64 {
    (2 * column as i64 + 1).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

/// A matrix times a vector, modulo 2⁶⁴. The answer is `None` if an entry is not whole.
fn times<T: Real>(matrix: &[T], side: usize, vector: impl Fn(usize) -> i64) -> Option<Vec<i64>> {
    let mut sums = vec![0_i64; side];
    let mut are_whole = true;
    for (column, entries) in matrix.chunks(side).enumerate() {
        let factor = vector(column);
        for (sum, &entry) in sums.iter_mut().zip(entries) {
            let entry: f64 = entry.into();
            are_whole &= entry as i64 as f64 == entry;
            *sum = sum.wrapping_add(factor.wrapping_mul(entry as i64));
        }
    }
    are_whole.then_some(sums)
}

impl<T: Real> Product<T> {
    pub fn bytes(side: usize) -> usize {
        3 * side * side * size_of::<T>()
    }

    pub fn new(side: usize) -> std::io::Result<Self> {
        // A sum of `MOST_SIDE` products of two such numbers still fits the mantissa.
        let most: i32 = if size_of::<T>() == 8 { 1 << 20 } else { 1 << 6 };
        let mut rng = StdRng::seed_from_u64(1);
        let mut a = Storage::new(side * side)?;
        let mut b = Storage::new(side * side)?;
        for entry in a.iter_mut().chain(b.iter_mut()) {
            *entry = T::from(rng.random_range(-most..most) as f32);
        }
        let mut c = Storage::new(side * side)?;
        c.fill(T::from(0.0));
        let of_b = times(&b, side, weight).expect("the entries are whole");
        let expected = times(&a, side, |column| of_b[column]).expect("the entries are whole");
        Ok(Self {
            side,
            a,
            b,
            c,
            expected,
        })
    }

    pub fn flops(&self) -> f64 {
        2.0 * (self.side as f64).powi(3)
    }

    /// The seconds of the BLAS's call, or `None` if its result is wrong.
    pub fn run(&mut self, blas: &Blas) -> Option<f64> {
        let side = self.side;
        let a = Block::new(&self.a, side, side, side);
        let b = Block::new(&self.b, side, side, side);
        let c = BlockMut::new(&mut self.c, side, side, side);
        let start = Instant::now();
        blas.multiply(T::from(1.0), a, b, T::from(1.0), c);
        let seconds = start.elapsed().as_secs_f64();
        let found = times(&self.c, side, weight);
        self.c.fill(T::from(0.0));
        (found.as_ref() == Some(&self.expected)).then_some(seconds)
    }
}
