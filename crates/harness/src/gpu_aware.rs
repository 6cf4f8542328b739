//! Whether the MPI library takes buffers on a GPU. One that does not would crash on them.

use gpu::Vendor;
use std::ffi::c_int;

/// Settings under which an MPI that has no query says that it does, as (variable, for NVIDIA, for AMD).
const SWITCHES: [(&str, bool, bool); 6] = [
    ("SHAKEDOWN_GPU_AWARE_MPI", true, true),
    ("MPICH_GPU_SUPPORT_ENABLED", true, true),
    ("MV2_USE_CUDA", true, false),
    ("MV2_USE_ROCM", false, true),
    ("MVP_USE_CUDA", true, false),
    ("MVP_USE_ROCM", false, true),
];

/// Says why the MPI cannot be given this vendor's memory, if it cannot.
pub fn require(vendor: Vendor) -> Result<(), String> {
    let setting = |name| std::env::var(name).unwrap_or_default().to_lowercase();
    if SWITCHES
        .iter()
        .any(|&(name, nvidia, amd)| vendor.pick(nvidia, amd) && setting(name) == "1")
    {
        return Ok(());
    }
    // Open MPI 4's query tells only how the library was built.
    let switched_off = ["0", "false"].contains(&setting("OMPI_MCA_opal_cuda_support").as_str());
    let queries: &[&str] = vendor.pick(
        &["MPIX_Query_cuda_support"],
        &["MPIX_Query_rocm_support", "MPIX_Query_hip_support"],
    );
    let program = libloading::os::unix::Library::this();
    // SAFETY: in every MPI that has them, these functions take nothing and return an int.
    let answer = queries.iter().find_map(|&name| unsafe {
        Some(program.get::<unsafe extern "C" fn() -> c_int>(name).ok()?())
    });
    let evidence = match answer {
        Some(1) if !switched_off => return Ok(()),
        Some(1) => "OMPI_MCA_opal_cuda_support turns it off".to_owned(),
        Some(_) => format!("{} says no", queries.join(" or ")),
        None => format!("it has no {}", queries.join(" or ")),
    };
    Err(format!(
        "--device gpu needs a GPU-aware MPI, and this one is not ({evidence}); use one that is, set \
         MPICH_GPU_SUPPORT_ENABLED=1 on a Cray, or set SHAKEDOWN_GPU_AWARE_MPI=1 if you know better"
    ))
}
