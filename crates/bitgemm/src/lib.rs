//! CPU kernels for the product of two 0/1 matrices: `C[r][c] = Σ_f left[r][f] · right[c][f]`.
//!
//! A kernel takes arbitrary panels, does the same work whatever they hold, and writes every entry
//! of C. The work is spread over the threads of the current rayon pool.

mod counts;
#[allow(unsafe_code)]
mod isa;
mod panel;
#[cfg(any(test, target_arch = "x86_64"))]
mod popcount;
mod portable;
#[allow(unsafe_code)]
#[cfg(any(test, target_arch = "x86_64", target_arch = "aarch64"))]
mod subset;
#[cfg(test)]
mod tests;

pub use counts::{Counts, STRIP};
pub use panel::Panel;

/// A way to compute the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// AND and population count on 64-bit words. It runs anywhere, and is the oracle for the
    /// others.
    Portable,
    /// Tables of subset sums in 256-bit vectors.
    Avx2,
    /// Tables of subset sums in 512-bit vectors.
    Avx512,
    /// AND, a carry-save step and VPOPCNTD in 512-bit vectors.
    Avx512Popcnt,
    /// Tables of subset sums in Arm's vectors.
    Neon,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 5] = [
        Self::Portable,
        Self::Avx2,
        Self::Avx512,
        Self::Avx512Popcnt,
        Self::Neon,
    ];

    /// The name that `--method` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Popcnt => "avx512-popcnt",
            Self::Neon => "neon",
        }
    }

    /// Whether this CPU has the kernel's instructions.
    pub fn is_supported(self) -> bool {
        Multiplier::new(self).is_some()
    }
}

/// The data caches of one core. Kernels cut their work to fit them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// The size of L1.
    pub first_level_bytes: usize,
    /// The size of L2.
    pub second_level_bytes: usize,
}

impl Caches {
    /// The least that a server's core has.
    pub const SMALL: Self = Self {
        first_level_bytes: 32 << 10,
        second_level_bytes: 512 << 10,
    };
}

/// What each kernel implements.
trait Product: Send {
    /// Overwrites `out`, which has the right shape.
    fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts);
}

/// A kernel that this CPU runs, with its working memory.
pub struct Multiplier {
    product: Box<dyn Product>,
}

impl Multiplier {
    /// Prepares a kernel for small caches, or gives `None` when the CPU lacks its instructions.
    pub fn new(kernel: Kernel) -> Option<Self> {
        Self::for_caches(kernel, Caches::SMALL)
    }

    /// The same for these caches.
    pub fn for_caches(kernel: Kernel, caches: Caches) -> Option<Self> {
        let product: Box<dyn Product> = match kernel {
            Kernel::Portable => Box::new(portable::Portable),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Box::new(subset::Subset::new(isa::x86::Avx2::detect()?, caches)),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512 => Box::new(subset::Subset::new(isa::x86::Avx512::detect()?, caches)),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512Popcnt => {
                Box::new(popcount::Popcount::new(isa::x86::Avx512Popcnt::detect()?))
            }
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon => Box::new(subset::Subset::new(isa::neon::Neon::detect()?, caches)),
            _ => return None,
        };
        Some(Self { product })
    }

    /// Overwrites `out` with the product.
    ///
    /// # Panics
    /// When the panels differ in their number of fields, or `out` is not `left.rows()` by
    /// `right.rows()`.
    pub fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        assert_eq!(left.fields(), right.fields(), "the panels differ in fields");
        assert_eq!(
            (out.rows(), out.columns()),
            (left.rows(), right.rows()),
            "C has the wrong shape"
        );
        self.product.multiply(left, right, out);
    }
}

/// An upper bound on the bytes that a square product takes: both panels, C, and any kernel's
/// working memory.
pub fn bytes_needed(rows: u64, fields: u64, threads: u64) -> u128 {
    const PACKED_BYTES_PER_ROW: u128 = 8 << 10;
    const BYTES_PER_THREAD: u128 = 1 << 20;
    let rows = u128::from(rows).next_multiple_of(STRIP as u128);
    let panel = rows * u128::from(fields.div_ceil(64)) * size_of::<u64>() as u128;
    let counts = rows * rows * size_of::<u32>() as u128;
    let working = rows * PACKED_BYTES_PER_ROW + u128::from(threads) * BYTES_PER_THREAD;
    2 * panel + counts + working
}
