//! The subset-sum kernel's inner loops in AVX2.
//!
//! A vector holds 64 counts, four nibbles n0 to n3 in each 16-bit lane; nibble `i` of lane `l` is column
//! `16 i + l`. Counts widen in three stages, each before the one below can overflow:
//!
//! 1. three table entries add up in nibbles (at most 15);
//! 2. two passes add up in two vectors of bytes (at most 240), one plain and one shifted right by a nibble.
//!    Neither is masked: the four counts are untangled modulo 256 once, at the end;
//! 3. a chunk adds up in 16 bits, and is then added to C.

use crate::counts::Segment;
use crate::subset::{GROUP, PASS, Picks, TABLES};
use bytemuck::{Zeroable, cast, cast_mut};
use std::arch::asm;
use std::arch::x86_64::*;

type Tables = [[__m256i; 1 << GROUP]; TABLES];

/// Proof that the CPU has AVX2.
#[derive(Clone, Copy)]
pub struct Avx2(());

/// A thread's tables and partial sums.
pub struct Scratch {
    tables: Box<Aligned<Tables>>,
    bytes: Vec<Aligned<[__m256i; 2]>>,
    words: Vec<Aligned<[__m256i; 4]>>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(T);

impl Scratch {
    pub fn new(rows: usize) -> Self {
        Self {
            tables: Box::new(Aligned(Zeroable::zeroed())),
            bytes: vec![Aligned(Zeroable::zeroed()); rows],
            words: vec![Aligned(Zeroable::zeroed()); rows],
        }
    }
}

impl Avx2 {
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }

    /// One chunk of one tile: `picks` by pass and row, `fields` a word each. Adds to `out`, or overwrites it.
    pub fn tile(self, picks: &[Picks], fields: &[u64], scratch: &mut Scratch, out: &mut [Segment], add: bool) {
        // SAFETY: an `Avx2` exists only where the feature was detected.
        unsafe { tile(picks, fields, scratch, out, add) }
    }
}

#[target_feature(enable = "avx2")]
fn tile(picks: &[Picks], fields: &[u64], scratch: &mut Scratch, out: &mut [Segment], add: bool) {
    let rows = out.len();
    let (tables, bytes, words) = (&mut scratch.tables.0, &mut scratch.bytes[..rows], &mut scratch.words[..rows]);
    words.fill(Aligned(Zeroable::zeroed()));
    for (picks, fields) in picks.chunks_exact(2 * rows).zip(fields.chunks_exact(2 * PASS)) {
        build(tables, &fields[..PASS]);
        first_pass(tables, &picks[..rows], bytes);
        build(tables, &fields[PASS..]);
        second_pass(tables, &picks[rows..], bytes, words);
    }
    for (words, segment) in words.iter().zip(out) {
        let (words, out): ([__m128i; 8], &mut [[u32; 8]; 8]) = (cast(words.0), cast_mut(segment));
        for (words, out) in words.into_iter().zip(out) {
            let counts = _mm256_cvtepu16_epi32(words);
            *out = cast(if add { _mm256_add_epi32(counts, cast(*out)) } else { counts });
        }
    }
}

#[target_feature(enable = "avx2")]
#[inline(never)]
fn build(tables: &mut Tables, fields: &[u64]) {
    for (table, fields) in tables.iter_mut().zip(fields.chunks_exact(GROUP)) {
        let [a, b, c, d, e] = std::array::from_fn(|field| nibbles(fields[field]));
        let (zero, add) = (_mm256_setzero_si256(), |x, y| _mm256_add_epi8(x, y));
        let low = [zero, a, b, add(a, b), c, add(a, c), add(b, c), add(add(a, b), c)];
        for (entries, high) in table.chunks_exact_mut(low.len()).zip([zero, d, e, add(d, e)]) {
            for (entry, low) in entries.iter_mut().zip(low) {
                *entry = add(low, high);
            }
        }
    }
}

/// Spreads 64 bits over 64 nibbles.
#[target_feature(enable = "avx2")]
fn nibbles(bits: u64) -> __m256i {
    // Lane l gets bit l of each 16-bit quarter. Byte 2l takes quarters 0 and 1, and byte 2l + 1 quarters 2 and 3.
    const fn source(quarter: u8) -> [u8; 32] {
        let (mut bytes, mut byte) = ([0; 32], 0);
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
    _mm256_or_si256(nibble(const { source(0) }, 0x01), nibble(const { source(1) }, 0x10))
}

#[target_feature(enable = "avx2")]
#[inline(never)]
fn first_pass(tables: &Tables, picks: &[Picks], bytes: &mut [Aligned<[__m256i; 2]>]) {
    for (picks, bytes) in picks.iter().zip(bytes) {
        bytes.0 = sum(tables, picks, [_mm256_setzero_si256(); 2]);
    }
}

#[target_feature(enable = "avx2")]
#[inline(never)]
fn second_pass(tables: &Tables, picks: &[Picks], bytes: &[Aligned<[__m256i; 2]>], words: &mut [Aligned<[__m256i; 4]>]) {
    for ((picks, bytes), words) in picks.iter().zip(bytes).zip(words) {
        // As (low byte, high byte) modulo 256: plain = (n0 + 16 n1, n2 + 16 n3) and shifted = (n1 + 16 n2, n3).
        let [plain, shifted] = sum(tables, picks, bytes.0);
        let odd = _mm256_sub_epi8(shifted, _mm256_and_si256(_mm256_srli_epi16(plain, 4), _mm256_set1_epi16(0xf0)));
        let even = _mm256_sub_epi8(plain, _mm256_and_si256(_mm256_slli_epi16(odd, 4), _mm256_set1_epi8(-16)));
        let low = |pair| _mm256_and_si256(pair, _mm256_set1_epi16(0xff));
        let counts = [low(even), low(odd), _mm256_srli_epi16(even, 8), _mm256_srli_epi16(odd, 8)];
        for (word, count) in words.0.iter_mut().zip(counts) {
            *word = _mm256_add_epi16(*word, count);
        }
    }
}

/// Adds one row's entries of all the tables to the plain and the shifted byte sums.
#[target_feature(enable = "avx2")]
#[inline]
fn sum(tables: &Tables, picks: &Picks, [mut plain, mut shifted]: [__m256i; 2]) -> [__m256i; 2] {
    _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(picks).wrapping_add(32).cast());
    let (quads, _) = picks.offsets().as_chunks::<4>();
    for (quads, tables) in quads.chunks_exact(3).zip(tables.chunks_exact(12)) {
        let mut offsets = [0; 4];
        let mut entry = |table: usize| {
            if table.is_multiple_of(4) {
                offsets = split(u32::from_le_bytes(quads[table / 4]));
            }
            // SAFETY: an offset is a multiple of 4 below 128, so 8 times it is the start of one of the 32 entries.
            unsafe { *tables[table].as_ptr().byte_add(8 * offsets[table % 4]) }
        };
        for table in [0, 3, 6, 9] {
            let nibbles = _mm256_add_epi8(_mm256_add_epi8(entry(table), entry(table + 1)), entry(table + 2));
            plain = in_order(_mm256_add_epi8(plain, nibbles));
            shifted = in_order(_mm256_add_epi8(shifted, _mm256_srli_epi16(nibbles, 4)));
        }
    }
    [plain, shifted]
}

/// The four bytes of a word. The loop is bound by the load ports, and the compiler would load each byte by itself.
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

/// Returns its argument. It stops the compiler from moving all additions after all loads, which idles the ports.
#[target_feature(enable = "avx2")]
#[inline]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}
