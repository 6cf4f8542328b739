//! Arm's NEON, four registers to a vector, so that one pick serves 128 columns.

use crate::subset::Vectors;
use bytemuck::cast;
use std::arch::aarch64::*;
use std::array::from_fn;

type Vector = [uint16x8_t; 4];

/// The private field means that only `detect` can make one.
#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        let is_present = std::arch::is_aarch64_feature_detected!("neon");
        if is_present { Some(Self(())) } else { None }
    }
}

impl Vectors for Neon {
    type Vector = Vector;

    intrinsics! {
        "neon";
        fn add_bytes(a: Vector, b: Vector) = from_fn(|i| cast(vaddq_u8(cast(a[i]), cast(b[i]))));
        fn subtract_bytes(a: Vector, b: Vector) =
            from_fn(|i| cast(vsubq_u8(cast(a[i]), cast(b[i]))));
        fn add_lanes(a: Vector, b: Vector) = from_fn(|i| vaddq_u16(a[i], b[i]));
        fn mask_lanes(a: Vector, mask: u16) = from_fn(|i| vandq_u16(a[i], vdupq_n_u16(mask)));
        fn lanes_left_4(a: Vector) = from_fn(|i| vshlq_n_u16::<4>(a[i]));
        fn lanes_right_4(a: Vector) = from_fn(|i| vshrq_n_u16::<4>(a[i]));
        fn lanes_right_8(a: Vector) = from_fn(|i| vshrq_n_u16::<8>(a[i]));
        fn spread(bits: u128) = from_fn(|register| (0..4).fold(vdupq_n_u16(0), |lanes, nibble| {
            // Each of a register's eight lanes tests its own bit of one byte.
            let eight = vdupq_n_u16(bits.to_le_bytes()[4 * nibble + register].into());
            let set = vtstq_u16(eight, cast([1_u16, 2, 4, 8, 16, 32, 64, 128]));
            vorrq_u16(lanes, vandq_u16(set, vdupq_n_u16(1 << (4 * nibble))))
        }));
    }
}
