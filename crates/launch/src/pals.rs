//! PALS, the mpiexec of Cray systems that have no Slurm.

use crate::Launcher;

pub const LAUNCHER: Launcher = Launcher {
    name: "mpiexec (PALS)",
    mark: Some("PALS_RANKID"),
    rank: "PALS_RANKID",
    size: None,
    local_rank: Some("PALS_LOCAL_RANKID"),
    local_size: Some("PALS_LOCAL_SIZE"),
    own_settings: &[],
};
