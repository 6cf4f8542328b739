//! 512-bit vectors in plain Rust, so that the AVX-512 kernels' logic is tested on any CPU.

use crate::popcount::Words;
use crate::subset::Vectors;
use bytemuck::cast;
use std::array::from_fn;

#[derive(Clone, Copy)]
pub struct Model;

type Lanes = [u16; 32];

fn bytewise(a: Lanes, b: Lanes, operation: fn(u8, u8) -> u8) -> Lanes {
    let a: [u8; 64] = cast(a);
    let b: [u8; 64] = cast(b);
    cast::<[u8; 64], _>(from_fn(|i| operation(a[i], b[i])))
}

fn spread(bits: u128) -> Lanes {
    let mut lanes = [0; 32];
    for (index, lane) in lanes.iter_mut().enumerate() {
        for nibble in 0..4 {
            let bit = (bits >> (32 * nibble + index)) as u16 & 1;
            *lane |= bit << (4 * nibble);
        }
    }
    lanes
}

/// Defines methods as `intrinsics!` does, with no instructions to enable.
macro_rules! plain {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) = $body:expr;)*) => {
        fn enable(self, work: impl FnOnce()) { work() }
        $(fn $name(self, $($parameter: $type),*) -> Self::Vector { $body })*
    };
}

impl Vectors for Model {
    type Vector = Lanes;

    plain! {
        fn add_bytes(a: Lanes, b: Lanes) = bytewise(a, b, u8::wrapping_add);
        fn subtract_bytes(a: Lanes, b: Lanes) = bytewise(a, b, u8::wrapping_sub);
        fn add_lanes(a: Lanes, b: Lanes) = from_fn(|i| a[i].wrapping_add(b[i]));
        fn mask_lanes(a: Lanes, mask: u16) = a.map(|lane| lane & mask);
        fn lanes_left_4(a: Lanes) = a.map(|lane| lane << 4);
        fn lanes_right_4(a: Lanes) = a.map(|lane| lane >> 4);
        fn lanes_right_8(a: Lanes) = a.map(|lane| lane >> 8);
        fn spread(bits: u128) = spread(bits);
    }
}

impl Words for Model {
    type Vector = [u32; 16];

    plain! {
        fn splat(word: u32) = [word; 16];
        fn add(a: [u32; 16], b: [u32; 16]) = from_fn(|i| a[i] + b[i]);
        fn count_ones(a: [u32; 16]) = a.map(u32::count_ones);
    }

    fn ternary<const TABLE: i32>(self, a: [u32; 16], b: [u32; 16], c: [u32; 16]) -> [u32; 16] {
        // The result has a one wherever the inputs match a row of the table that has a one.
        let matching = |word: u32, wanted: i32| if wanted == 0 { !word } else { word };
        let mut result = [0; 16];
        for row in 0..8 {
            if (TABLE >> row) & 1 == 1 {
                for (i, word) in result.iter_mut().enumerate() {
                    *word |=
                        matching(a[i], row & 4) & matching(b[i], row & 2) & matching(c[i], row & 1);
                }
            }
        }
        result
    }
}
