//! The caller's variables that reach the nodes.

use launch::task::TOKEN_VARIABLE;
use std::collections::BTreeMap;

/// These reach every process, beside the settings of MPI and its libraries.
const INHERITED: [&str; 9] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "MPIRUN",
    "CUDA_HOME",
    "CUDA_PATH",
    "NVHPC_ROOT",
    "ROCM_PATH",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
];

/// So do those that start like this, with which an MPI finds its own files and plugins.
const INHERITED_PREFIXES: [&str; 9] = [
    "OPAL_",
    "PMIX_MCA_",
    "PMIX_INSTALL_PREFIX",
    "PRTE_PREFIX",
    "HYDRA_",
    "HPCX_",
    "SHARP_",
    "CRAY_ACCEL_TARGET",
    "PE_MPICH_GTL_",
];

/// Whether a setting says something of this node or process, and so would be wrong on another.
fn is_local(name: &str) -> bool {
    name.ends_with("_VISIBLE_DEVICES")
        || ["SHAKEDOWN_HOST", TOKEN_VARIABLE].contains(&name)
        || launch::is_job_id(name)
}

/// The names of the caller's variables that every process gets.
pub fn inherited() -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str() else {
            continue;
        };
        if launch::slurm::sends_hydra_to_srun(name, &value.to_string_lossy()) {
            continue;
        }
        let has_prefix = |prefix: &&str| name.starts_with(prefix);
        let is_listed = INHERITED.contains(&name) || INHERITED_PREFIXES.iter().any(has_prefix);
        if is_listed || (record::is_tuning(name) && !is_local(name)) {
            names.push(name.to_owned());
        }
    }
    names
}

/// What an order's processes get: the launchers' defaults, and those of these variables that are
/// set here.
pub fn environment<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    let mut values = launch::default_settings();
    for name in names {
        if let Ok(value) = std::env::var(name) {
            values.insert(name.to_owned(), value);
        }
    }
    values
}
