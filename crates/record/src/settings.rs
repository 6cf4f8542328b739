//! Which environment variables are settings of a run.

use std::collections::BTreeMap;

/// Settings of MPI and of the libraries beneath it. The rest of the environment may hold secrets,
/// and is never kept.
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
const RECORDED_NAMES: [&str; 5] = [
    "LD_PRELOAD",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "SLURM_JOB_ID",
];
/// Among those, what may be a credential.
const SECRET_PARTS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSW", "AUTH", "CRED"];
/// InfiniBand's partition key is a number that every member knows.
const PARTITION_KEY: &str = "PKEY";
/// Among those, a launcher's own plumbing.
const PLUMBING_PARTS: [&str; 4] = ["_MCA_ORTE_", "_MCA_ESS", "_MCA_INITIAL_WDIR", "_URI"];

/// Whether this variable tunes MPI or a library beneath it. It may hold a secret.
pub fn is_tuning(name: &str) -> bool {
    let has_prefix = RECORDED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let upper_case = name.to_uppercase();
    let is_plumbing = PLUMBING_PARTS.iter().any(|part| upper_case.contains(part));
    (has_prefix || RECORDED_NAMES.contains(&name)) && !is_plumbing
}

/// Whether a record keeps this variable.
pub fn is_setting(name: &str) -> bool {
    let upper_case = name.to_uppercase().replace(PARTITION_KEY, "");
    is_tuning(name) && !SECRET_PARTS.iter().any(|part| upper_case.contains(part))
}

/// Those of these variables that a record keeps.
pub fn settings_in(variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut settings = variables.clone();
    settings.retain(|name, _| is_setting(name));
    settings
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_known_settings_are_recorded() {
        for name in ["UCX_TLS", "FI_PROVIDER", "UCX_IB_PKEY"] {
            assert!(super::is_setting(name));
        }
        for name in [
            "AWS_SECRET",
            "HOME",
            "NCCL_NET_TOKEN",
            "OMPI_MCA_orte_precondition_transports",
        ] {
            assert!(!super::is_setting(name));
        }
    }
}
