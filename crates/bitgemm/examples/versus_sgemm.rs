//! Times a kernel against OpenBLAS's SGEMM, interleaved on one thread. `scripts/bench/kernel.sh` runs it.

use bitgemm::{Counts, Kernel, Multiplier, Panel};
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
}

/// SGEMM's rate is flat from this size on, and the whole product in floats would take minutes.
const SGEMM_SIZE: usize = 2400;

#[allow(unsafe_code)]
mod openblas {
    use super::*;

    type Sgemm = unsafe extern "C" fn(
        i32,
        i32,
        i32,
        i32,
        i32,
        i32,
        f32,
        *const f32,
        i32,
        *const f32,
        i32,
        f32,
        *mut f32,
        i32,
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
                library.get::<unsafe extern "C" fn(i32)>("openblas_set_num_threads")?(1);
                let core = library
                    .get::<unsafe extern "C" fn() -> *const c_char>("openblas_get_corename")?(
                );
                let core = CStr::from_ptr(core).to_string_lossy().into_owned();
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
            let (n, column_major, transposed, plain) = (SGEMM_SIZE as i32, 102, 112, 111);
            let (a, c) = (a.as_ptr(), c.as_mut_ptr());
            // SAFETY: both matrices hold n × n floats.
            unsafe {
                (self.sgemm)(
                    column_major,
                    transposed,
                    plain,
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

fn teraops(rows: usize, fields: usize, product: impl FnOnce()) -> f64 {
    let start = Instant::now();
    product();
    2.0 * (rows * rows * fields) as f64 / start.elapsed().as_secs_f64() / 1e12
}

fn main() -> Result<(), Box<dyn Error>> {
    let Flags {
        rows,
        fields,
        rounds,
        method,
    } = Flags::parse();
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()?;
    let blas = openblas::OpenBlas::load()?;
    let kernel = Kernel::ALL
        .into_iter()
        .find(|kernel| kernel.name() == method);
    let mut kernel = kernel
        .and_then(Multiplier::new)
        .ok_or("this CPU has no such kernel")?;

    let (mut sparse, mut dense) = (Panel::new(rows, fields), Panel::new(rows, fields));
    sparse.fill(|row, words| {
        (0..fields)
            .step_by(1 + row % 499)
            .for_each(|f| words[f / 64] |= 1 << (f % 64))
    });
    dense.fill(|row, words| StdRng::seed_from_u64(row as u64).fill(words));
    let mut counts = Counts::new(rows, rows);
    let floats: Vec<f32> = (0..SGEMM_SIZE * SGEMM_SIZE)
        .map(|index| f32::from(index % 3 == 0))
        .collect();
    let mut float_counts = floats.clone();

    let mut round = || {
        let sgemm = teraops(SGEMM_SIZE, SGEMM_SIZE, || {
            blas.square(&floats, &mut float_counts)
        });
        let [sparse, dense] = [&sparse, &dense]
            .map(|panel| teraops(rows, fields, || kernel.multiply(panel, panel, &mut counts)));
        [
            sgemm,
            sparse,
            dense,
            sparse / sgemm,
            dense / sgemm,
            dense / sparse,
        ]
    };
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
    let names = [
        "SGEMM TF/s",
        "Sparkler panels TF/s",
        "dense panels TF/s",
        "Sparkler / SGEMM",
        "dense / SGEMM",
        "dense / Sparkler",
    ];
    for (index, name) in names.iter().enumerate() {
        let mut values: Vec<f64> = results.iter().map(|round| round[index]).collect();
        values.sort_by(f64::total_cmp);
        println!(
            "{name:<24} {:>8.3} {:>8.3} {:>8.3}",
            values[values.len() / 2],
            values[0],
            values[values.len() - 1]
        );
    }
    Ok(())
}
