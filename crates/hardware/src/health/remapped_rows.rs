//! The one call of NVML that its wrapper lacks.

use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};

/// How the replacement of a GPU's bad rows of memory stands.
pub struct RemappedRows {
    pub is_pending: bool,
    pub has_failed: bool,
}

pub fn read(gpu: &Device) -> Result<RemappedRows, NvmlError> {
    let call = nvml_sym(gpu.nvml().lib().nvmlDeviceGetRemappedRows.as_ref())?;
    let mut corrected = 0;
    let mut uncorrected = 0;
    let mut pending = 0;
    let mut failed = 0;
    // SAFETY: the handle lives as long as `gpu`, and the call writes one unsigned through each of
    // the four pointers.
    nvml_try(unsafe {
        call(
            gpu.handle(),
            &mut corrected,
            &mut uncorrected,
            &mut pending,
            &mut failed,
        )
    })?;
    Ok(RemappedRows {
        is_pending: pending != 0,
        has_failed: failed != 0,
    })
}
