//! The timed loops, each compiled for several widths of vector.

use multiversion::multiversion;

/// Compiles each function once for each target, and chooses among them at run time.
macro_rules! vectorised {
    ($($function:item)*) => {$(
        #[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
        $function
    )*};
}

vectorised! {
    /// `out = scale · a`. With a scale of 1 it is a copy, and not a call of `memcpy`, whose stores
    /// bypass the caches.
    pub fn scale(out: &mut [f64], a: &[f64], scale: f64) {
        for (out, a) in out.iter_mut().zip(a) {
            *out = scale * a;
        }
    }

    /// `out = a + scale · b`.
    pub fn triad(out: &mut [f64], a: &[f64], b: &[f64], scale: f64) {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out = a + scale * b;
        }
    }

    /// The sum of the elements' bits, which unlike a sum of numbers may be taken in any order.
    pub fn read(a: &[f64]) -> u64 {
        let mut sum: u64 = 0;
        for a in a {
            sum = sum.wrapping_add(a.to_bits());
        }
        sum
    }

    /// `out += 1`.
    pub fn add_one(out: &mut [f64]) {
        for out in out {
            *out += 1.0;
        }
    }

    /// `out += a`.
    pub fn add_array(out: &mut [f64], a: &[f64]) {
        for (out, a) in out.iter_mut().zip(a) {
            *out += a;
        }
    }

    /// `out += a + b`.
    pub fn add_two_arrays(out: &mut [f64], a: &[f64], b: &[f64]) {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out += a + b;
        }
    }
}

/// The triad with stores that do not read their cache line first.
#[cfg(target_arch = "x86_64")]
pub fn streaming_triad(out: &mut [f64], a: &[f64], b: &[f64], scale: f64) {
    use std::arch::x86_64::{__m128d, _mm_sfence, _mm_stream_pd};
    let out_pairs: &mut [__m128d] = bytemuck::cast_slice_mut(out);
    let (a_pairs, _) = a.as_chunks::<2>();
    let (b_pairs, _) = b.as_chunks::<2>();
    for ((out, a), b) in out_pairs.iter_mut().zip(a_pairs).zip(b_pairs) {
        let sums = bytemuck::cast([a[0] + scale * b[0], a[1] + scale * b[1]]);
        // SAFETY: every x86-64 has the instruction, the reference is aligned, and the fence
        // follows.
        unsafe { _mm_stream_pd(std::ptr::from_mut(out).cast(), sums) };
    }
    // SAFETY: every x86-64 has the instruction.
    unsafe { _mm_sfence() };
}

/// Arm's cores stream whole lines by themselves.
#[cfg(not(target_arch = "x86_64"))]
pub use triad as streaming_triad;
