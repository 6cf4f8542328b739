//! The subset-sum kernel's inner loops.
//!
//! A vector of L 16-bit lanes holds 4 L counts, as nibbles n0 to n3 of each lane; nibble `i` of
//! lane `l` is column `L i + l`. Counts widen in three stages, each before the one below can
//! overflow:
//!
//! 1. three table entries add up in nibbles (at most 15);
//! 2. two passes add up in two vectors of bytes (at most 240), one plain and one shifted right by a
//!    nibble. Neither is masked: the four counts are untangled modulo 256 once, at the end;
//! 3. a chunk adds up in 16 bits, and is then added to C.

use super::pack::Picks;
use super::{GROUP, GROUPS, PASS};
use crate::counts::Segment;
use bytemuck::{Pod, Zeroable, cast_slice};

/// What a sweep does with the byte sums. These are numbers because a loop is compiled for each.
const STARTS: u8 = 0;
const ADDS: u8 = 1;
const WIDENS: u8 = 2;

/// An instruction set's vectors. A value of the type proves that the CPU has it.
pub trait Vectors: Copy + Send + Sync {
    /// A vector has 32 or 64 bytes.
    type Vector: Pod + Send;

    /// Runs `work`, inlined in a function of its own that may use the instructions.
    fn enable(self, work: impl FnOnce());
    fn add_bytes(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn subtract_bytes(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn add_lanes(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mask_lanes(self, a: Self::Vector, mask: u16) -> Self::Vector;
    fn lanes_left_4(self, a: Self::Vector) -> Self::Vector;
    fn lanes_right_4(self, a: Self::Vector) -> Self::Vector;
    fn lanes_right_8(self, a: Self::Vector) -> Self::Vector;
    /// Puts each of the low 4 L bits in its column's nibble.
    fn spread(self, bits: u128) -> Self::Vector;

    /// The four bytes of a word.
    #[inline(always)]
    fn split(self, word: u32) -> [usize; 4] {
        word.to_le_bytes().map(usize::from)
    }

    /// Returns its argument. It may stop the compiler from moving all additions after all loads.
    #[inline(always)]
    fn in_order(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// May start to load an address, which need not be valid.
    #[inline(always)]
    fn prefetch(self, _: *const u8) {}
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(T);

type Table<V> = Aligned<[<V as Vectors>::Vector; 1 << GROUP]>;

/// A thread's partial sums, and the tables of one sweep.
pub struct Scratch<V: Vectors> {
    cpu: V,
    tables: Vec<Table<V>>,
    /// Each row's sums in bytes, which are stage 2.
    bytes: Vec<Aligned<[V::Vector; 2]>>,
    /// Each row's sums in 16 bits, which are stage 3.
    lanes: Vec<Aligned<[V::Vector; 4]>>,
}

impl<V: Vectors> Scratch<V> {
    /// The columns that one vector of nibbles covers.
    const COLUMNS: usize = 2 * size_of::<V::Vector>();

    pub fn new(cpu: V, tables: usize, rows: usize) -> Self {
        let tables = vec![Aligned(Zeroable::zeroed()); tables];
        Self {
            cpu,
            tables,
            bytes: vec![Aligned(Zeroable::zeroed()); rows],
            lanes: vec![Aligned(Zeroable::zeroed()); rows],
        }
    }

    /// Multiplies one chunk of one tile. `picks` is in order of pass and row, and each field has a
    /// bit for each of `columns`. The product is added to `out` if `add` is set, and otherwise
    /// overwrites it.
    pub fn multiply(
        &mut self,
        picks: &[Picks],
        fields: &[[u64; 2]],
        columns: usize,
        out: &mut [Segment],
        add: bool,
    ) {
        let cpu = self.cpu;
        let rows = out.len();
        for first_column in (0..columns).step_by(Self::COLUMNS) {
            self.lanes[..rows].fill(Aligned(Zeroable::zeroed()));
            for (picks, fields) in picks
                .chunks_exact(2 * rows)
                .zip(fields.chunks_exact(2 * PASS))
            {
                self.two_passes(picks, fields, first_column);
            }
            cpu.enable(
                #[inline(always)]
                || {
                    for (lanes, segment) in self.lanes.iter().zip(&mut *out) {
                        let entries = &mut segment[first_column..][..Self::COLUMNS];
                        let lanes = untangled(cpu, lanes.0);
                        let counts: &[u16] = cast_slice(&lanes);
                        for (entry, &count) in entries.iter_mut().zip(counts) {
                            *entry = u32::from(count) + if add { *entry } else { 0 };
                        }
                    }
                },
            );
        }
    }

    /// Adds two passes to the 16-bit sums, in two sweeps or in four.
    fn two_passes(&mut self, picks: &[Picks], fields: &[[u64; 2]], first_column: usize) {
        const HALF: usize = GROUPS / 2;
        let (first, second) = picks.split_at(picks.len() / 2);
        if self.tables.len() == GROUPS {
            self.build_tables(fields, first_column);
            self.sweep::<0, GROUPS, STARTS>(first);
            self.build_tables(&fields[PASS..], first_column);
            self.sweep::<0, GROUPS, WIDENS>(second);
        } else {
            self.build_tables(fields, first_column);
            self.sweep::<0, HALF, STARTS>(first);
            self.build_tables(&fields[PASS / 2..], first_column);
            self.sweep::<HALF, HALF, ADDS>(first);
            self.build_tables(&fields[PASS..], first_column);
            self.sweep::<0, HALF, ADDS>(second);
            self.build_tables(&fields[PASS + PASS / 2..], first_column);
            self.sweep::<HALF, HALF, WIDENS>(second);
        }
    }

    /// Fills the tables from the first of these fields, for the columns from `first_column` on.
    fn build_tables(&mut self, fields: &[[u64; 2]], first_column: usize) {
        let cpu = self.cpu;
        let tables = &mut self.tables[..];
        cpu.enable(
            #[inline(always)]
            move || {
                for (table, fields) in tables.iter_mut().zip(fields.chunks_exact(GROUP)) {
                    let zero = V::Vector::zeroed();
                    let mut single = [V::Vector::zeroed(); GROUP];
                    for (vector, field) in single.iter_mut().zip(fields) {
                        // A vector of 64 columns takes one of the two words, and one of 128 both.
                        let low = u128::from(field[first_column / 64 % 2]);
                        let high = u128::from(field[1]);
                        *vector = cpu.spread(low | high << 64);
                    }
                    // An entry is a sum of some of the first three fields and some of the last two.
                    let [a, b, c, d, e] = single;
                    let both = cpu.add_bytes(a, b);
                    let low = [
                        zero,
                        a,
                        b,
                        both,
                        c,
                        cpu.add_bytes(a, c),
                        cpu.add_bytes(b, c),
                        cpu.add_bytes(both, c),
                    ];
                    let high = [zero, d, e, cpu.add_bytes(d, e)];
                    for (entries, high) in table.0.chunks_exact_mut(low.len()).zip(high) {
                        for (entry, low) in entries.iter_mut().zip(low) {
                            *entry = cpu.add_bytes(low, high);
                        }
                    }
                }
            },
        );
    }

    /// Adds each row's entries of the `TABLES` tables to its byte sums, by its picks from
    /// `FIRST_PICK` on.
    fn sweep<const FIRST_PICK: usize, const TABLES: usize, const STEP: u8>(
        &mut self,
        picks: &[Picks],
    ) {
        let cpu = self.cpu;
        let tables = &self.tables[..];
        let bytes = &mut self.bytes[..];
        let lanes = &mut self.lanes[..];
        cpu.enable(
            #[inline(always)]
            move || {
                let tables = &tables[..TABLES];
                for ((picks, bytes), lanes) in picks.iter().zip(bytes).zip(lanes) {
                    cpu.prefetch(std::ptr::from_ref(picks).wrapping_add(32).cast());
                    let offsets = &picks.offsets()[FIRST_PICK..];
                    let mut sums = if STEP == STARTS {
                        Zeroable::zeroed()
                    } else {
                        bytes.0
                    };
                    add_twelve(cpu, tables, offsets, &mut sums);
                    if TABLES == GROUPS {
                        add_twelve(cpu, &tables[12..], &offsets[12..], &mut sums);
                    }
                    if STEP == WIDENS {
                        widen(cpu, sums, &mut lanes.0);
                    } else {
                        bytes.0 = sums;
                    }
                }
            },
        );
    }
}

/// Adds an entry of each of twelve tables. `offsets` must be part of a [`Picks`].
#[inline(always)]
fn add_twelve<V: Vectors>(cpu: V, tables: &[Table<V>], offsets: &[u8], sums: &mut [V::Vector; 2]) {
    // These are macros, because the compiler does not unroll these loops, or inline closures into
    // wider instruction sets.
    macro_rules! four {
        ($first:literal) => {
            cpu.split(u32::from_le_bytes(
                offsets[$first..][..4].try_into().expect("four bytes"),
            ))
        };
    }
    macro_rules! add_three {
        ($($table:literal: $offset:expr),*) => {{
            // SAFETY: an offset is eight times a number below 32, so this is the start of one of
            // the table's entries.
            let [a, b, c] = unsafe {
                [$(*tables[$table].0.as_ptr().byte_add(size_of::<V::Vector>() / 8 * $offset)),*]
            };
            let nibbles = cpu.add_bytes(cpu.add_bytes(a, b), c);
            sums[0] = cpu.in_order(cpu.add_bytes(sums[0], nibbles));
            sums[1] = cpu.in_order(cpu.add_bytes(sums[1], cpu.lanes_right_4(nibbles)));
        }};
    }
    let first = four!(0);
    add_three!(0: first[0], 1: first[1], 2: first[2]);
    let second = four!(4);
    add_three!(3: first[3], 4: second[0], 5: second[1]);
    let third = four!(8);
    add_three!(6: second[2], 7: second[3], 8: third[0]);
    add_three!(9: third[1], 10: third[2], 11: third[3]);
}

/// Untangles the four counts in each lane of the byte sums, and adds them to the 16-bit sums.
#[inline(always)]
fn widen<V: Vectors>(cpu: V, [plain, shifted]: [V::Vector; 2], lanes: &mut [V::Vector; 4]) {
    // As (low byte, high byte) modulo 256: plain = (n0 + 16 n1, n2 + 16 n3) and shifted = (n1 + 16
    // n2, n3).
    let odd = cpu.subtract_bytes(shifted, cpu.mask_lanes(cpu.lanes_right_4(plain), 0x00f0));
    let even = cpu.subtract_bytes(plain, cpu.mask_lanes(cpu.lanes_left_4(odd), 0xf0f0));
    // The first two keep their high bytes, which `untangled` takes off once for the whole chunk.
    let counts = [even, odd, cpu.lanes_right_8(even), cpu.lanes_right_8(odd)];
    for (lane, count) in lanes.iter_mut().zip(counts) {
        *lane = cpu.add_lanes(*lane, count);
    }
}

/// The four counts of each lane, from sums that are (n0 + 256 n2, n1 + 256 n3, n2, n3) modulo 2¹⁶.
#[inline(always)]
fn untangled<V: Vectors>(cpu: V, [even, odd, n2, n3]: [V::Vector; 4]) -> [V::Vector; 4] {
    // Only the high byte of a lane changes, so no borrow crosses bytes.
    let n0 = cpu.subtract_bytes(even, cpu.lanes_left_4(cpu.lanes_left_4(n2)));
    let n1 = cpu.subtract_bytes(odd, cpu.lanes_left_4(cpu.lanes_left_4(n3)));
    [n0, n1, n2, n3]
}
