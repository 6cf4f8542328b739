//! The LSF scheduler, and its launcher jsrun.

use crate::{Launcher, Scheduler};

pub const SCHEDULER: Scheduler = Scheduler {
    name: "lsf",
    drain: &["badmin", "hclose", "-C", "{reason}", "{host}"],
    resume: &["badmin", "hopen", "{host}"],
    job_id: "LSB_JOBID",
    host_file: Some("LSB_DJOB_HOSTFILE"),
};

pub const LAUNCHER: Launcher = Launcher {
    name: "jsrun",
    mark: None,
    rank: "JSM_NAMESPACE_RANK",
    size: Some("JSM_NAMESPACE_SIZE"),
    local_rank: None,
    local_size: None,
    own_settings: &[],
};
