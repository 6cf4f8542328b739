//! The Flux scheduler, which also starts ranks.

use crate::{Environment, Launcher, MpiJob, Process, Scheduler};
use base::hosts::{self, Host};
use base::{Error, Result, hostlist};
use std::collections::HashMap;
use std::process::Command;

pub(crate) const SCHEDULER: Scheduler = Scheduler {
    name: "flux",
    drain: &["flux", "resource", "drain", "{host}", "{reason}"],
    resume: &["flux", "resource", "undrain", "{host}"],
    job_id: "FLUX_JOB_ID",
    host_file: None,
};

pub(crate) const LAUNCHER: Launcher = Launcher {
    name: "flux run",
    mark: Some("FLUX_TASK_RANK"),
    rank: "FLUX_TASK_RANK",
    size: Some("FLUX_JOB_SIZE"),
    local_rank: Some("FLUX_TASK_LOCAL_ID"),
    local_size: None,
    own_settings: &[],
};

/// The instance that `flux alloc` or `flux batch` has started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// Its nodes.
    pub hosts: Vec<Host>,
    /// The rank of each node's first broker.
    ranks: HashMap<String, usize>,
}

impl Instance {
    /// The one that this runs in, if it runs in one.
    pub fn find(environment: &Environment) -> Result<Option<Self>> {
        if environment.get("FLUX_URI").is_none() {
            return Ok(None);
        }
        let refusal = |cause: &str| {
            Error::new(format!(
                "FLUX_URI is set, and `flux getattr hostlist` failed: {}",
                cause.trim()
            ))
        };
        let output = Command::new("timeout")
            .args(["30", "flux", "getattr", "hostlist"])
            .output()
            .map_err(|error| refusal(&error.to_string()))?;
        if !output.status.success() {
            return Err(refusal(&String::from_utf8_lossy(&output.stderr)));
        }
        let list = String::from_utf8_lossy(&output.stdout);
        let mut ranks = HashMap::new();
        for (rank, name) in hostlist::expand(list.trim())?.into_iter().enumerate() {
            ranks.entry(name).or_insert(rank);
        }
        Ok(Some(Self {
            hosts: hosts::from_list(list.trim())?,
            ranks,
        }))
    }

    /// The rank of a node's broker. A job's ranks fill its nodes in that order.
    pub fn rank(&self, host: &Host) -> Option<usize> {
        self.ranks.get(&host.name).copied()
    }

    /// A command whose next argument is shell text for the host.
    pub(crate) fn shell(&self, host: &Host) -> Command {
        let rank = self.rank(host).expect("Flux serves only for its own nodes");
        let mut command = Command::new("flux");
        command.args(["exec", "--quiet", "--dir=/"]);
        command.args([&format!("--rank={rank}"), "sh", "-c"]);
        command
    }
}

/// `flux run` in its two parts. When it is killed, it leaves its job in the queue.
const RUN_OR_CANCEL: &str =
    r#"id=$(flux submit "$@") || exit; trap 'flux cancel $id' TERM; flux job attach $id & wait $!"#;

/// Adds the words of `flux run` to a process. It passes the whole environment on by itself.
pub(crate) fn start(job: &MpiJob, process: &mut Process) {
    let names = hostlist::fold(job.hosts.iter().map(|host| &host.name));
    process.args(["sh", "-c", RUN_OR_CANCEL, "flux-run", "--cwd=/"]);
    process.arg(format!("--nodes={}", job.hosts.len()));
    process.arg(format!("--ntasks={}", job.ranks()));
    process.arg(format!("--requires=host:{names}"));
    if job.binds_to_cores {
        process.args(["--cores-per-task=1", "--setopt=cpu-affinity=per-task"]);
    } else if job.is_trial {
        // Several trials run at once on a node, and one that waited in the queue would time out.
        process.args(["--cores-per-task=1", "--setopt=cpu-affinity=off"]);
    } else {
        process.args(["--exclusive", "--setopt=cpu-affinity=off"]);
    }
    // Otherwise a rank that asked for no GPU sees none.
    process.arg("--setopt=gpu-affinity=off");
    job.set_mca_as_variables(process);
}
