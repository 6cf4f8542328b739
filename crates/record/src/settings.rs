//! Which environment variables are settings of a run.

/// Settings of MPI and of the libraries beneath it. The rest of the environment may hold secrets, and is never kept.
const RECORDED_PREFIXES: [&str; 16] = [
    "OMPI_MCA_",
    "PRTE_MCA_",
    "MPICH_",
    "MPIR_CVAR_",
    "I_MPI_",
    "MV2_",
    "MVP_",
    "UCX_",
    "UCC_",
    "HCOLL_",
    "FI_",
    "PSM2_",
    "PSM3_",
    "NCCL_",
    "RCCL_",
    "SHAKEDOWN_",
];
const RECORDED_NAMES: [&str; 4] = [
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "SLURM_JOB_ID",
];
/// Among those, what is a credential or the launcher's own plumbing.
const UNRECORDED_PARTS: [&str; 10] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSW",
    "AUTH",
    "CRED",
    "_MCA_ORTE_",
    "_MCA_ESS",
    "_MCA_INITIAL_WDIR",
    "_URI",
];

/// Whether a record keeps this variable.
pub fn is_setting(name: &str) -> bool {
    (RECORDED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || RECORDED_NAMES.contains(&name))
        && !UNRECORDED_PARTS
            .iter()
            .any(|part| name.to_uppercase().contains(part))
}
