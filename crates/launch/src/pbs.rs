//! The PBS scheduler.

use crate::Scheduler;

pub const SCHEDULER: Scheduler = Scheduler {
    job_id: "PBS_JOBID",
    host_file: Some("PBS_NODEFILE"),
};
