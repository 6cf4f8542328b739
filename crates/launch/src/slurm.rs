//! The Slurm scheduler, and its launcher srun.

use crate::{
    Environment, HOST_FILE, Launcher, Loss, MpiJob, MpiStart, Mpirun, Process, Scheduler, open_mpi,
};
use base::hosts::{self, Host};
use base::{Error, Result, refuse};
use std::process::Command;

pub(crate) const SCHEDULER: Scheduler = Scheduler {
    job_id: "SLURM_JOB_ID",
    host_file: None,
};

pub(crate) const LAUNCHER: Launcher = Launcher {
    name: "srun",
    mark: None,
    rank: "SLURM_PROCID",
    size: Some("SLURM_STEP_NUM_TASKS"),
    local_rank: Some("SLURM_LOCALID"),
    local_size: Some("SLURM_NTASKS_PER_NODE"),
    own_settings: &[],
};

/// The variable in which srun gives a rank its node's name.
pub const NODE_NAME: &str = "SLURMD_NODENAME";
/// The usual value of `MaxStepCount`, the most steps that a job may start.
pub const USUAL_MAX_STEP_COUNT: usize = 40_000;
/// The variables that an srun inside a step needs in order to find its job.
const JOB_VARIABLES: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JOB_ID",
    "SLURM_CLUSTER_NAME",
];

/// The nodes of the Slurm job that this runs in, if it runs in one.
pub fn allocation(environment: &Environment) -> Result<Option<Vec<Host>>> {
    if environment.get(SCHEDULER.job_id).is_none() {
        return Ok(None);
    }
    let Some(list) = environment.get("SLURM_JOB_NODELIST") else {
        return Ok(None);
    };
    // A step inherits these, so each node's one task would get one GPU, or ask for the whole job's.
    for name in ["SLURM_GPUS", "SLURM_GPUS_PER_TASK"] {
        if environment.get(name).is_some() {
            refuse!(
                "{name} is set: ask Slurm for GPUs with --gpus-per-node or --gres, not --gpus or \
                 --gpus-per-task"
            );
        }
    }
    match hosts::from_list(list) {
        Ok(hosts) => Ok(Some(hosts)),
        Err(error) => Err(Error::new(format!("SLURM_JOB_NODELIST: {error}"))),
    }
}

/// How srun starts the ranks of the MPI that has this launcher of its own.
pub fn mpi_start(environment: &Environment, mpirun: Option<&Mpirun>) -> MpiStart {
    let plugin = environment
        .get("SLURM_MPI_TYPE")
        .or(mpirun.map(|mpirun| mpirun.slurm_plugin()));
    MpiStart::Srun(plugin.map(str::to_owned))
}

/// A node's switches, as srun tells them to a rank.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Address {
    /// The names from the top switch down to the node, with dots between them.
    pub names: String,
    /// The kind of each name.
    pub pattern: String,
}

/// This rank's address. Believe it only if srun started the rank.
pub fn address(environment: &Environment) -> Option<Address> {
    Some(Address {
        names: environment.get("SLURM_TOPOLOGY_ADDR")?.to_owned(),
        pattern: environment.get("SLURM_TOPOLOGY_ADDR_PATTERN")?.to_owned(),
    })
}

/// This node's entry in the step's list of task counts, which looks like `4(x2),3`.
pub(crate) fn tasks_on_this_node(environment: &Environment) -> Option<usize> {
    let mut nodes_before = environment.number("SLURM_NODEID")?;
    for item in environment.get("SLURM_STEP_TASKS_PER_NODE")?.split(',') {
        let (tasks, nodes) = item
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((item, "1"));
        let nodes: usize = nodes.parse().ok()?;
        if nodes_before < nodes {
            return tasks.parse().ok();
        }
        nodes_before -= nodes;
    }
    None
}

/// Keeps a step's variables, or the shape that sbatch asked for, from limiting an srun.
pub fn leave_step(command: &mut Command) {
    command.env_remove(NODE_NAME);
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_slurms = name.starts_with("SLURM_") || name.starts_with("SRUN_");
        if is_slurms && !JOB_VARIABLES.contains(&&*name) {
            command.env_remove(&*name);
        }
    }
}

/// A command whose next argument is shell text for the host.
pub(crate) fn shell(host: &Host) -> Command {
    let mut command = Command::new("srun");
    leave_step(&mut command);
    command.args(["--quiet", "--overlap", "--whole", "--nodes=1", "--ntasks=1"]);
    command.args(["--cpu-bind=none", "--mpi=none", "--export=ALL"]);
    command.args([&format!("--nodelist={}", host.name), "sh", "-c"]);
    command
}

/// Adds srun's words to a process, and returns the text of its host file.
pub(crate) fn start(job: &MpiJob, plugin: Option<&str>, process: &mut Process) -> String {
    process.args([
        "srun",
        "--overlap",
        "--whole",
        "--kill-on-bad-exit",
        "--chdir",
        "/",
    ]);
    // Left to itself, srun orders the nodes by name or topology. Rank 0 must be where its files
    // are.
    process.args(["--distribution", "arbitrary"]);
    process.args(["--ntasks", &job.ranks().to_string(), "--nodelist"]);
    process.input("", HOST_FILE);
    process.args([
        "--cpu-bind",
        if job.binds_to_cores { "cores" } else { "none" },
    ]);
    if let Some(plugin) = plugin {
        process.arg(format!("--mpi={plugin}"));
    }
    for (name, value) in job.mca {
        process
            .environment
            .insert(open_mpi::variable_for(name), value.clone());
    }
    process.leaves_step = true;

    let lines = |host: &&Host| format!("{}\n", host.name).repeat(job.ranks_per_node);
    job.hosts.iter().map(lines).collect()
}

/// srun ends all tasks after the first that fails, so only its first such line counts.
pub(crate) fn loss(log: &str) -> Option<Loss> {
    let errors = log
        .lines()
        .filter_map(|line| line.strip_prefix("srun: error: "));
    let (host, rest) = errors.filter_map(|line| line.split_once(": task")).next()?;
    let (_, how) = rest.split_once(": ")?;
    if how.starts_with("Exited") || how.starts_with("Terminated") {
        return None;
    }
    Some(Loss::of_rank(host, how))
}

/// The start of a command that keeps a job off these hosts, which are a folded list.
pub fn exclude_command(hosts: &str) -> String {
    // People paste this as Slurm's manual writes it, with bare brackets.
    if hosts
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.,[]".contains(c))
    {
        format!("sbatch --exclude={hosts}")
    } else {
        format!(
            "sbatch --exclude={}",
            crate::quote(&hosts.replace('\0', ""))
        )
    }
}
