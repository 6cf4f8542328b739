//! Times a kernel against OpenBLAS's SGEMM, interleaved on one thread. `scripts/bench/kernel.sh`
//! runs it.

use base::stats::{self, Pick};
use bitgemm::{Caches, Counts, Kernel, Multiplier, Panel};
use clap::Parser;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::error::Error;
use std::ffi::{CStr, c_char};
use std::time::Instant;

#[derive(Parser)]
struct Flags {
    /// Rows of each panel (M)
    #[arg(long, default_value_t = 2000)]
    rows: usize,
    /// Fields of each panel (K)
    #[arg(long, default_value_t = 90_000)]
    fields: usize,
    /// Interleaved rounds
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The kernel
    #[arg(long, default_value = "avx2")]
    method: String,
    /// The bytes of a core's L1 for data
    #[arg(long, default_value_t = Caches::SMALL.first_level_bytes)]
    l1: usize,
    /// The bytes of its L2
    #[arg(long, default_value_t = Caches::SMALL.second_level_bytes)]
    l2: usize,
}

/// SGEMM's rate is flat from this size on, and the whole product in floats would take minutes.
const SGEMM_SIZE: usize = 2400;

#[allow(unsafe_code)]
mod openblas {
    use super::*;

    const COLUMN_MAJOR: i32 = 102;
    const AS_STORED: i32 = 111;
    const TRANSPOSED: i32 = 112;

    type SetThreads = unsafe extern "C" fn(threads: i32);
    type CoreName = unsafe extern "C" fn() -> *const c_char;
    type Sgemm = unsafe extern "C" fn(
        order: i32,
        transpose_a: i32,
        transpose_b: i32,
        m: i32,
        n: i32,
        k: i32,
        alpha: f32,
        a: *const f32,
        lda: i32,
        b: *const f32,
        ldb: i32,
        beta: f32,
        c: *mut f32,
        ldc: i32,
    );

    pub struct OpenBlas {
        pub core: String,
        sgemm: Sgemm,
        _library: libloading::Library,
    }

    impl OpenBlas {
        pub fn load() -> Result<Self, libloading::Error> {
            // SAFETY: the signatures are those of cblas.h, and the library outlives the pointers.
            unsafe {
                let library = libloading::Library::new("libopenblas.so.0")?;
                let set_threads = library.get::<SetThreads>("openblas_set_num_threads")?;
                set_threads(1);
                let core_name = library.get::<CoreName>("openblas_get_corename")?;
                let core = CStr::from_ptr(core_name()).to_string_lossy().into_owned();
                Ok(Self {
                    core,
                    sgemm: *library.get("cblas_sgemm")?,
                    _library: library,
                })
            }
        }

        /// `c = aᵀ a` for square matrices, in the layout that the original Sparkler uses.
        pub fn square(&self, a: &[f32], c: &mut [f32]) {
            assert!(a.len() == SGEMM_SIZE * SGEMM_SIZE && c.len() == a.len());
            let n = SGEMM_SIZE as i32;
            let a = a.as_ptr();
            let c = c.as_mut_ptr();
            // SAFETY: both matrices hold n × n floats.
            unsafe {
                (self.sgemm)(
                    COLUMN_MAJOR,
                    TRANSPOSED,
                    AS_STORED,
                    n,
                    n,
                    n,
                    1.0,
                    a,
                    n,
                    a,
                    n,
                    0.0,
                    c,
                    n,
                )
            }
        }
    }
}

/// The rates of one round, in 10¹² operations a second.
struct Round {
    sgemm: f64,
    sparse: f64,
    dense: f64,
}

/// Times a square product, and counts a multiplication and an addition for each term.
fn teraops(rows: usize, fields: usize, product: impl FnOnce()) -> f64 {
    let start = Instant::now();
    product();
    2.0 * (rows * rows * fields) as f64 / start.elapsed().as_secs_f64() / 1e12
}

/// A panel like Sparkler's, in which each row has its ones at its own stride.
fn sparse_panel(rows: usize, fields: usize) -> Panel {
    let mut panel = Panel::new(rows, fields);
    panel.fill(|row, words| {
        for field in (0..fields).step_by(1 + row % 499) {
            words[field / 64] |= 1 << (field % 64);
        }
    });
    panel
}

fn dense_panel(rows: usize, fields: usize) -> Panel {
    let mut panel = Panel::new(rows, fields);
    panel.fill(|row, words| StdRng::seed_from_u64(row as u64).fill(words));
    panel
}

fn print_figure(name: &str, rounds: &[Round], figure: fn(&Round) -> f64) {
    let values = stats::sorted(rounds.iter().map(figure));
    let median = stats::percentile(&values, 0.5, Pick::Upper);
    let least = values[0];
    let greatest = values[values.len() - 1];
    println!("{name:<24} {median:>8.3} {least:>8.3} {greatest:>8.3}");
}

fn main() -> Result<(), Box<dyn Error>> {
    let Flags {
        rows,
        fields,
        rounds,
        method,
        l1,
        l2,
    } = Flags::parse();
    let caches = Caches {
        first_level_bytes: l1,
        second_level_bytes: l2,
    };
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()?;
    let blas = openblas::OpenBlas::load()?;
    let kernel = Kernel::ALL
        .into_iter()
        .find(|kernel| kernel.name() == method);
    let mut kernel = kernel
        .and_then(|kernel| Multiplier::for_caches(kernel, caches))
        .ok_or("this CPU has no such kernel")?;

    let sparse = sparse_panel(rows, fields);
    let dense = dense_panel(rows, fields);
    let mut counts = Counts::new(rows, rows);
    let floats: Vec<f32> = (0..SGEMM_SIZE * SGEMM_SIZE)
        .map(|index| if index % 3 == 0 { 1.0 } else { 0.0 })
        .collect();
    let mut float_counts = floats.clone();

    let mut time_sgemm = || {
        teraops(SGEMM_SIZE, SGEMM_SIZE, || {
            blas.square(&floats, &mut float_counts)
        })
    };
    let mut time_kernel =
        |panel| teraops(rows, fields, || kernel.multiply(panel, panel, &mut counts));
    let mut round = || Round {
        sgemm: time_sgemm(),
        sparse: time_kernel(&sparse),
        dense: time_kernel(&dense),
    };
    // The first round warms up, and is not counted.
    round();
    let results: Vec<_> = (0..rounds).map(|_| round()).collect();

    println!(
        "{method} against OpenBLAS ({}), one thread, M = {rows}, K = {fields}, {rounds} rounds",
        blas.core
    );
    println!(
        "{:<24} {:>8} {:>8} {:>8}",
        "", "median", "least", "greatest"
    );
    print_figure("SGEMM TF/s", &results, |r| r.sgemm);
    print_figure("Sparkler panels TF/s", &results, |r| r.sparse);
    print_figure("dense panels TF/s", &results, |r| r.dense);
    print_figure("Sparkler / SGEMM", &results, |r| r.sparse / r.sgemm);
    print_figure("dense / SGEMM", &results, |r| r.dense / r.sgemm);
    print_figure("dense / Sparkler", &results, |r| r.dense / r.sparse);
    Ok(())
}
