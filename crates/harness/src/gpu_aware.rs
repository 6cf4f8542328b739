//! Whether the MPI library takes buffers on a GPU. One that does not would crash on them.

use gpu::Vendor;
use std::ffi::c_int;

/// The variables by which, when one is 1, an MPI that has no query says that it takes this
/// vendor's memory.
fn switches(vendor: Vendor) -> [&'static str; 4] {
    [
        "SHAKEDOWN_GPU_AWARE_MPI",
        "MPICH_GPU_SUPPORT_ENABLED",
        vendor.pick("MV2_USE_CUDA", "MV2_USE_ROCM"),
        vendor.pick("MVP_USE_CUDA", "MVP_USE_ROCM"),
    ]
}

/// A variable's value in lower case. It is empty if the variable is not set.
fn setting(variable: &str) -> String {
    std::env::var(variable).unwrap_or_default().to_lowercase()
}

/// The answer of the first of these functions that the MPI library has.
fn ask(queries: &[&str]) -> Option<c_int> {
    let program = libloading::os::unix::Library::this();
    for &name in queries {
        // SAFETY: in every MPI that has them, these functions take nothing and return an int.
        unsafe {
            if let Ok(query) = program.get::<unsafe extern "C" fn() -> c_int>(name) {
                return Some(query());
            }
        }
    }
    None
}

/// Says why the MPI cannot be given this vendor's memory, if it cannot.
pub fn require(vendor: Vendor) -> Result<(), String> {
    if switches(vendor).iter().any(|name| setting(name) == "1") {
        return Ok(());
    }
    // Open MPI 4's query tells only how the library was built.
    let switched_off = matches!(
        setting("OMPI_MCA_opal_cuda_support").as_str(),
        "0" | "false"
    );
    let queries: &[&str] = vendor.pick(
        &["MPIX_Query_cuda_support"],
        &["MPIX_Query_rocm_support", "MPIX_Query_hip_support"],
    );
    let evidence = match ask(queries) {
        Some(1) if !switched_off => return Ok(()),
        Some(1) => "OMPI_MCA_opal_cuda_support turns it off".to_owned(),
        Some(_) => format!("{} says no", queries.join(" or ")),
        None => format!("it has no {}", queries.join(" or ")),
    };
    Err(format!(
        "--device gpu needs a GPU-aware MPI, and this one is not ({evidence}); use one that is, \
         set MPICH_GPU_SUPPORT_ENABLED=1 on a Cray, or set SHAKEDOWN_GPU_AWARE_MPI=1 if you know \
         better"
    ))
}
