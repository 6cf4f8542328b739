//! Long chains of arithmetic whose ends are the same on every sound CPU.

use multiversion::multiversion;
use std::hint::black_box;

const INTEGER_STEPS: u64 = 500_000;
const CHAINS: usize = 4;
/// Each step of a chain multiplies, divides, rotates, counts bits, and adds or combines thrice.
pub const INTEGER_OPERATIONS: f64 = (7 * CHAINS as u64 * INTEGER_STEPS) as f64;
const INTEGER_END: u64 = 0x4abe_5b41_528e_4f7f;

const VECTOR_STEPS: usize = 200_000;
const LANES: usize = 32;
pub const VECTOR_FLOPS: f64 = (3 * LANES * VECTOR_STEPS) as f64;
const VECTOR_END: u64 = 0x364a_9bf3_4214_d1db;

fn integer_end() -> u64 {
    let mut chains: [u64; CHAINS] = black_box([1, 2, 3, 4]);
    let mut total = 0_u64;
    for step in 1..=INTEGER_STEPS {
        for x in &mut chains {
            let mixed = x.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
            *x = (mixed ^ (mixed / step)).wrapping_add(u64::from(x.count_ones()) + step);
            total = total.wrapping_add(*x);
        }
    }
    total
}

/// The logistic map, in which an error grows. IEEE 754 fixes each of its bits.
#[multiversion(targets("x86_64+avx512f+fma", "x86_64+avx2+fma"))]
fn vector_end() -> u64 {
    let mut lanes: [f64; LANES] = black_box(std::array::from_fn(|lane| (lane + 1) as f64 / 67.0));
    let mut totals = [0_u64; LANES];
    for _ in 0..VECTOR_STEPS {
        for lane in 0..LANES {
            let x = lanes[lane];
            lanes[lane] = 3.99 * x.mul_add(-x, x);
            totals[lane] = totals[lane].wrapping_add(lanes[lane].to_bits());
        }
    }
    totals.into_iter().fold(0, u64::wrapping_add)
}

pub fn integers_are_right() -> bool {
    integer_end() == INTEGER_END
}

pub fn vectors_are_right() -> bool {
    vector_end() == VECTOR_END
}
