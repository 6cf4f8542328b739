//! The PBS scheduler.

use crate::Scheduler;

pub const SCHEDULER: Scheduler = Scheduler {
    name: "pbs",
    drain: &["pbsnodes", "-o", "{host}"],
    resume: &["pbsnodes", "-r", "{host}"],
    job_id: "PBS_JOBID",
    host_file: Some("PBS_NODEFILE"),
};
