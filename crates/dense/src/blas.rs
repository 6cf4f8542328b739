//! Products and triangular solves, by a library or else by the crate `matrixmultiply`.

use crate::library::{Gemm, Routines};
use crate::{Block, BlockMut};
use std::ffi::c_int;

/// A triangle of at most this side is solved directly. A larger one is halved, which turns most of
/// its work into a product.
const SMALL_TRIANGLE: usize = 32;

/// `matrixmultiply`'s product, which takes each matrix with its two strides.
#[rustfmt::skip]
type Builtin<T> = unsafe fn(
    usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize,
);

/// `f32` or `f64`.
pub trait Real: bytemuck::Pod + Send + Sync + From<f32> + Into<f64> {
    #[doc(hidden)]
    const BUILTIN: Builtin<Self>;
    #[doc(hidden)]
    fn routine(blas: &Blas) -> Option<Gemm<Self>>;
}

impl Real for f64 {
    const BUILTIN: Builtin<Self> = matrixmultiply::dgemm;
    fn routine(blas: &Blas) -> Option<Gemm<Self>> {
        Some(blas.library()?.dgemm)
    }
}

impl Real for f32 {
    const BUILTIN: Builtin<Self> = matrixmultiply::sgemm;
    fn routine(blas: &Blas) -> Option<Gemm<Self>> {
        Some(blas.library()?.sgemm)
    }
}

/// The products of this node.
#[derive(Clone)]
pub struct Blas(Option<Routines>);

fn count(value: usize) -> c_int {
    c_int::try_from(value).expect("a side fits the BLAS's integers")
}

impl<T: Copy> Block<'_, T> {
    /// Its rows and columns as a product takes it, and the strides along them.
    fn as_operand(&self) -> ([usize; 2], [isize; 2]) {
        let stride = self.shape.stride as isize;
        if self.is_transposed {
            ([self.columns(), self.rows()], [stride, 1])
        } else {
            ([self.rows(), self.columns()], [1, stride])
        }
    }

    fn flag(&self) -> u8 {
        if self.is_transposed { b'T' } else { b'N' }
    }
}

impl Blas {
    /// The products that need no library.
    pub const BUILTIN: Self = Self(None);

    /// The library that `SHAKEDOWN_BLAS` names, or else the first that is found, or else
    /// [`Self::BUILTIN`].
    pub fn find() -> base::Result<Self> {
        Ok(Self(Routines::find()?))
    }

    /// Its name, for a record.
    pub fn name(&self) -> &str {
        match &self.0 {
            Some(routines) => &routines.name,
            None => "builtin",
        }
    }

    /// A warning, if the rates may be well below the CPU's.
    pub fn warning(&self) -> Option<&'static str> {
        if self.0.is_some() {
            return None;
        }
        Some(
            "no BLAS is in use, and the built-in products are slower; load MKL, AOCL, BLIS or \
             OpenBLAS, or name its file in SHAKEDOWN_BLAS",
        )
    }

    fn library(&self) -> Option<&Routines> {
        let routines = self.0.as_ref()?;
        routines.keep_to_this_thread();
        Some(routines)
    }

    /// `c = alpha · a · b + beta · c`.
    pub fn multiply<T: Real>(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: BlockMut<T>) {
        let ([m, k], a_strides) = a.as_operand();
        let ([b_rows, n], b_strides) = b.as_operand();
        assert!(k == b_rows && m == c.rows() && n == c.columns());
        if m == 0 || n == 0 {
            return;
        }
        let (flag_of_a, flag_of_b) = (a.flag(), b.flag());
        let (a, b, c) = (a.shape, b.shape, c.shape);
        match T::routine(self) {
            // SAFETY: the sizes agree, each rectangle is valid, and `c` overlaps no other.
            #[rustfmt::skip]
            Some(gemm) => unsafe {
                gemm(
                    &flag_of_a, &flag_of_b, &count(m), &count(n), &count(k),
                    &alpha, a.start, &count(a.stride), b.start, &count(b.stride),
                    &beta, c.start, &count(c.stride), 1, 1,
                );
            },
            // SAFETY: likewise.
            #[rustfmt::skip]
            None => unsafe {
                T::BUILTIN(
                    m, k, n,
                    alpha, a.start, a_strides[0], a_strides[1], b.start, b_strides[0], b_strides[1],
                    beta, c.start, 1, c.stride as isize,
                );
            },
        }
    }

    /// `b = b · L⁻ᵀ`, where L is the lower triangle of `lower` with ones on its diagonal.
    pub fn solve_rows(&self, lower: Block<f64>, b: BlockMut<f64>) {
        let side = lower.rows();
        assert!(side == lower.columns() && side == b.columns());
        if side <= SMALL_TRIANGLE {
            return self.solve_rows_directly(lower, b);
        }
        let half = (side / 2).next_multiple_of(8);
        let rows = b.rows();
        let (mut left, mut right) = b.split_at_column(half);
        self.solve_rows(lower.part(0..half, 0..half), left.part(0..rows, 0..half));
        let corner = lower.part(half..side, 0..half).transposed();
        let all_of_right = right.part(0..rows, 0..side - half);
        self.multiply(-1.0, left.read(), corner, 1.0, all_of_right);
        self.solve_rows(lower.part(half..side, half..side), right);
    }

    fn solve_rows_directly(&self, lower: Block<f64>, mut b: BlockMut<f64>) {
        let (rows, side) = (b.rows(), b.columns());
        if rows == 0 || side == 0 {
            return;
        }
        if let Some(routines) = self.library() {
            let (lower, b) = (lower.shape, b.shape);
            // SAFETY: the sizes agree, each rectangle is valid, and they do not overlap.
            #[rustfmt::skip]
            return unsafe {
                (routines.dtrsm)(
                    &b'R', &b'L', &b'T', &b'U', &count(rows), &count(side),
                    &1.0, lower.start, &count(lower.stride), b.start, &count(b.stride), 1, 1, 1, 1,
                )
            };
        }
        for column in 1..side {
            let (solved, mut rest) = b.part(0..rows, 0..side).split_at_column(column);
            for earlier in 0..column {
                let factor = lower.column(earlier)[column];
                for (x, y) in rest.column(0).iter_mut().zip(solved.read().column(earlier)) {
                    *x -= factor * y;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn a_solve_undoes_a_product_with_the_triangle() {
        let mut rng = StdRng::seed_from_u64(1);
        for blas in [Blas::BUILTIN, Blas::find().unwrap()] {
            for _ in 0..20 {
                let (rows, side) = (rng.random_range(1..40), rng.random_range(1..100));
                let mut random = |length| -> Vec<f64> {
                    (0..length).map(|_| rng.random_range(-0.2..0.2)).collect()
                };
                let (x, lower) = (random(rows * side), random(side * side));
                let mut b = x.clone();
                for row in 0..rows {
                    for column in 0..side {
                        for k in 0..column {
                            b[column * rows + row] += x[k * rows + row] * lower[k * side + column];
                        }
                    }
                }
                let lower = Block::new(&lower, side, side, side);
                blas.solve_rows(lower, BlockMut::new(&mut b, rows, side, rows));
                assert!(b.iter().zip(&x).all(|(b, x)| (b - x).abs() < 1e-12));
            }
        }
    }
}
