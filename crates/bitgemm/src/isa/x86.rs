//! AVX2 and AVX-512.

use crate::popcount::Words;
use crate::subset::Vectors;
use bytemuck::cast;
use std::arch::asm;
use std::arch::x86_64::*;

// The private field of these types means that only `detect` can make one.

#[derive(Clone, Copy)]
pub struct Avx2(());

#[derive(Clone, Copy)]
pub struct Avx512(());

#[derive(Clone, Copy)]
pub struct Avx512Popcnt(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let is_present = is_x86_feature_detected!("avx2");
        if is_present { Some(Self(())) } else { None }
    }
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let is_present =
            is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        if is_present { Some(Self(())) } else { None }
    }
}

impl Avx512Popcnt {
    pub fn detect() -> Option<Self> {
        let is_present =
            is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vpopcntdq");
        if is_present { Some(Self(())) } else { None }
    }
}

/// Defines the hints that both widths take. `$hold` is the width's own barrier to the compiler.
macro_rules! hints {
    ($hold:ident) => {
        #[inline(always)]
        fn in_order(self, sum: Self::Vector) -> Self::Vector {
            // SAFETY: `self` exists only where the features were detected.
            unsafe { $hold(sum) }
        }

        #[inline(always)]
        fn prefetch(self, address: *const u8) {
            // SAFETY: every x86-64 has the instruction, and it does not fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
    };
}

impl Vectors for Avx2 {
    type Vector = __m256i;

    #[inline(always)]
    fn split(self, word: u32) -> [usize; 4] {
        split(word)
    }

    hints!(hold_256);
    intrinsics! {
        "avx2";
        fn add_bytes(a: __m256i, b: __m256i) = _mm256_add_epi8(a, b);
        fn subtract_bytes(a: __m256i, b: __m256i) = _mm256_sub_epi8(a, b);
        fn add_lanes(a: __m256i, b: __m256i) = _mm256_add_epi16(a, b);
        fn mask_lanes(a: __m256i, mask: u16) = _mm256_and_si256(a, _mm256_set1_epi16(mask as i16));
        fn lanes_left_4(a: __m256i) = _mm256_slli_epi16::<4>(a);
        fn lanes_right_4(a: __m256i) = _mm256_srli_epi16::<4>(a);
        fn lanes_right_8(a: __m256i) = _mm256_srli_epi16::<8>(a);
        fn spread(bits: u128) = spread_256(bits as u64);
    }
}

impl Vectors for Avx512 {
    type Vector = __m512i;

    hints!(hold_512);
    intrinsics! {
        "avx512f,avx512bw";
        fn add_bytes(a: __m512i, b: __m512i) = _mm512_add_epi8(a, b);
        fn subtract_bytes(a: __m512i, b: __m512i) = _mm512_sub_epi8(a, b);
        fn add_lanes(a: __m512i, b: __m512i) = _mm512_add_epi16(a, b);
        fn mask_lanes(a: __m512i, mask: u16) = _mm512_and_si512(a, _mm512_set1_epi16(mask as i16));
        fn lanes_left_4(a: __m512i) = _mm512_slli_epi16::<4>(a);
        fn lanes_right_4(a: __m512i) = _mm512_srli_epi16::<4>(a);
        fn lanes_right_8(a: __m512i) = _mm512_srli_epi16::<8>(a);
        fn spread(bits: u128) = _mm512_or_si512(
            _mm512_or_si512(
                _mm512_maskz_set1_epi16(bits as u32, 0x1),
                _mm512_maskz_set1_epi16((bits >> 32) as u32, 0x10),
            ),
            _mm512_or_si512(
                _mm512_maskz_set1_epi16((bits >> 64) as u32, 0x100),
                _mm512_maskz_set1_epi16((bits >> 96) as u32, 0x1000),
            )
        );
    }
}

impl Words for Avx512Popcnt {
    type Vector = __m512i;

    intrinsics! {
        "avx512f,avx512vpopcntdq";
        fn splat(word: u32) = _mm512_set1_epi32(word as i32);
        fn add(a: __m512i, b: __m512i) = _mm512_add_epi32(a, b);
        fn count_ones(a: __m512i) = _mm512_popcnt_epi32(a);
    }

    #[inline(always)]
    fn ternary<const TABLE: i32>(self, a: __m512i, b: __m512i, c: __m512i) -> __m512i {
        // SAFETY: `self` exists only where the features were detected.
        unsafe { _mm512_ternarylogic_epi32::<TABLE>(a, b, c) }
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn spread_256(bits: u64) -> __m256i {
    // Lane l gets bit l of each 16-bit quarter. Byte 2l takes quarters 0 and 1, and byte 2l + 1
    // quarters 2 and 3.
    const fn source(quarter: u8) -> [u8; 32] {
        let mut bytes = [0; 32];
        let mut byte = 0;
        while byte < 32 {
            bytes[byte as usize] = 2 * (quarter + byte % 2 * 2) + byte / 16;
            byte += 1;
        }
        bytes
    }
    let lane_bit: __m256i = cast(std::array::from_fn::<u8, 32, _>(|byte| 1 << (byte / 2 % 8)));
    let bits = _mm256_set1_epi64x(bits as i64);
    let nibble = |source: [u8; 32], value| {
        let chosen = _mm256_and_si256(_mm256_shuffle_epi8(bits, cast(source)), lane_bit);
        _mm256_and_si256(_mm256_cmpeq_epi8(chosen, lane_bit), _mm256_set1_epi8(value))
    };
    _mm256_or_si256(
        nibble(const { source(0) }, 0x01),
        nibble(const { source(1) }, 0x10),
    )
}

/// The four bytes of a word. This is assembly because the loop is bound by the load ports, and the
/// compiler would load each byte by itself.
#[inline(always)]
fn split(word: u32) -> [usize; 4] {
    let (first, second, third, fourth);
    // SAFETY: only registers and flags are touched, and each output is written whole.
    unsafe {
        asm!(
            "movzx {first:e}, {word:l}",
            "movzx {second:e}, {word:h}",
            "shr {word:e}, 16",
            "movzx {third:e}, {word:l}",
            "shr {word:e}, 8",
            word = inout(reg_abcd) word as usize => fourth,
            first = out(reg) first,
            second = out(reg_abcd) second,
            third = out(reg) third,
            options(pure, nomem, nostack),
        );
    }
    [first, second, third, fourth]
}

/// Returns its argument through empty assembly, which the compiler cannot move additions across.
#[target_feature(enable = "avx2")]
#[inline]
fn hold_256(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

/// Does for 512 bits what [`hold_256`] does.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn hold_512(mut sum: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(zmm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}
