//! CPU kernels for the product of two 0/1 matrices: `C[r][c] = Σ_f left[r][f] · right[c][f]`.
//!
//! A kernel takes arbitrary panels, does the same work whatever they hold, and writes every entry of C.
//! The work is spread over the threads of the current rayon pool.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
mod counts;
mod panel;
mod portable;
#[cfg(target_arch = "x86_64")]
mod subset;

pub use counts::{Counts, STRIP};
pub use panel::Panel;

/// A way to compute the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// AND and population count on 64-bit words. It runs anywhere, and is the oracle for the others.
    Portable,
    /// Tables of subset sums in 256-bit vectors.
    Avx2,
}

impl Kernel {
    /// Every kernel, slowest first.
    pub const ALL: [Self; 2] = [Self::Portable, Self::Avx2];

    /// The fastest kernel that this CPU runs.
    pub fn fastest() -> Self {
        Self::ALL.into_iter().rfind(|kernel| kernel.is_supported()).unwrap_or(Self::Portable)
    }

    /// The name that `--method` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
        }
    }

    /// Whether this CPU has the kernel's instructions.
    pub fn is_supported(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::Avx2::detect().is_some(),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 => false,
        }
    }
}

/// A kernel that this CPU runs, with its working memory.
pub struct Multiplier(Implementation);

enum Implementation {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2, subset::Packed),
}

impl Multiplier {
    /// `None` when the CPU lacks the kernel's instructions.
    pub fn new(kernel: Kernel) -> Option<Self> {
        Some(Self(match kernel {
            Kernel::Portable => Implementation::Portable,
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Implementation::Avx2(avx2::Avx2::detect()?, subset::Packed::default()),
            #[cfg(not(target_arch = "x86_64"))]
            Kernel::Avx2 => return None,
        }))
    }

    /// Overwrites `out` with the product.
    ///
    /// # Panics
    /// When the panels differ in their number of fields, or `out` is not `left.rows()` by `right.rows()`.
    pub fn multiply(&mut self, left: &Panel, right: &Panel, out: &mut Counts) {
        assert_eq!(left.fields(), right.fields(), "the panels differ in fields");
        assert_eq!((out.rows(), out.columns()), (left.rows(), right.rows()), "C has the wrong shape");
        match &mut self.0 {
            Implementation::Portable => portable::multiply(left, right, out),
            #[cfg(target_arch = "x86_64")]
            Implementation::Avx2(cpu, packed) => subset::multiply(*cpu, packed, left, right, out),
        }
    }
}

/// An upper bound on the bytes that a square product takes: both panels, C, and any kernel's working memory.
pub fn bytes_needed(rows: u64, fields: u64, threads: u64) -> u128 {
    const PACKED_BYTES_PER_ROW: u128 = 8 << 10;
    const BYTES_PER_THREAD: u128 = 1 << 20;
    let rows = u128::from(rows).next_multiple_of(STRIP as u128);
    let panels = 2 * rows * u128::from(fields.div_ceil(64)) * 8;
    panels + rows * rows * 4 + rows * PACKED_BYTES_PER_ROW + u128::from(threads) * BYTES_PER_THREAD
}
