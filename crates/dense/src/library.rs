//! Finds a BLAS at run time, and keeps it to one thread.

use base::{Error, Result};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};

/// It names a library's file, or is `builtin`.
pub const VARIABLE: &str = "SHAKEDOWN_BLAS";

/// The vendors' come first, since whoever has loaded one wants it. A plain `libblas` may be the
/// reference code, which is slower than the built-in products.
const FILES: [&str; 12] = [
    "libmkl_rt.so.2",
    "libmkl_rt.so",
    "libarmpl_lp64.so",
    "libnvpl_blas_lp64_seq.so.0",
    "libblis.so.5",
    "libblis.so.4",
    "libblis-mt.so",
    "libblis.so",
    "libsci_gnu.so",
    "libsci_cray.so",
    "libopenblas.so.0",
    "libopenblas.so",
];

type Flag = *const u8;
type Count = *const c_int;
/// Fortran's `?GEMM`, with the lengths of its two strings last.
#[rustfmt::skip]
pub type Gemm<T> = unsafe extern "C" fn(
    Flag, Flag, Count, Count, Count, *const T, *const T, Count, *const T, Count, *const T, *mut T,
    Count, usize, usize,
);
/// Fortran's `DTRSM`, with the lengths of its four strings last.
#[rustfmt::skip]
pub type Trsm = unsafe extern "C" fn(
    Flag, Flag, Flag, Flag, Count, Count, *const f64, *const f64, Count, *mut f64, Count, usize,
    usize, usize, usize,
);
type SetThreads = unsafe extern "C" fn(i64);

/// A library's routines. It is never unloaded.
#[derive(Clone)]
pub struct Routines {
    pub name: String,
    pub dgemm: Gemm<f64>,
    pub sgemm: Gemm<f32>,
    pub dtrsm: Trsm,
    /// OpenMP keeps its number of threads for each thread that calls it.
    set_openmp_threads: Option<SetThreads>,
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> std::result::Result<F, String> {
    // SAFETY: the caller gives the type.
    match unsafe { library.get::<F>(name) } {
        Ok(symbol) => Ok(*symbol),
        Err(_) => Err(format!("it has no {name}")),
    }
}

impl Routines {
    fn open(file: &str) -> std::result::Result<Self, String> {
        // SAFETY: a BLAS's initialisers only look at the CPU, and start threads.
        let library = unsafe { Library::new(file) }.map_err(|error| {
            let cause = std::error::Error::source(&error);
            cause.map_or(error.to_string(), ToString::to_string)
        })?;
        let library: &Library = Box::leak(Box::new(library));
        let mut name = file.to_owned();
        // SAFETY: these are the functions' types. A count of threads goes in a register, whose
        // lower half serves those that take 32 bits.
        unsafe {
            for setter in [
                "openblas_set_num_threads",
                "MKL_Set_Num_Threads",
                "bli_thread_set_num_threads",
            ] {
                if let Ok(set_threads) = function::<SetThreads>(library, setter) {
                    set_threads(1);
                }
            }
            type Describe = unsafe extern "C" fn() -> *const c_char;
            for describer in ["openblas_get_config", "bli_info_get_version_str"] {
                if let Ok(describe) = function::<Describe>(library, describer) {
                    name += &format!(" ({})", CStr::from_ptr(describe()).to_string_lossy());
                }
            }
            if name.contains("USE64BITINT") {
                return Err("it takes 64-bit integers; name one that takes 32".to_owned());
            }
            Ok(Self {
                name,
                dgemm: function(library, "dgemm_")?,
                sgemm: function(library, "sgemm_")?,
                dtrsm: function(library, "dtrsm_")?,
                set_openmp_threads: function(library, "omp_set_num_threads").ok(),
            })
        }
    }

    /// The one that the variable names, or else the first that the loader finds.
    pub fn find() -> Result<Option<Self>> {
        let named = std::env::var(VARIABLE).unwrap_or_default();
        if named.is_empty() {
            return Ok(FILES.iter().find_map(|file| Self::open(file).ok()));
        }
        if named.eq_ignore_ascii_case("builtin") {
            return Ok(None);
        }
        match Self::open(&named) {
            Ok(routines) => Ok(Some(routines)),
            Err(cause) => Err(Error::new(format!("{VARIABLE}={named}: {cause}"))),
        }
    }

    /// Keeps the calling thread's next product from starting threads.
    pub fn keep_to_this_thread(&self) {
        if let Some(set_threads) = self.set_openmp_threads {
            // SAFETY: it takes any count above 0.
            unsafe { set_threads(1) };
        }
    }
}
