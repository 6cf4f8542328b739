//! The Slurm scheduler, and its launcher srun.

use crate::{
    Environment, HOST_FILE, Launcher, Loss, MpiJob, Mpirun, Process, Scheduler, StepUse, hydra,
    intel, open_mpi, pals,
};
use base::hosts::{self, Host};
use base::{Error, Result, refuse};
use std::os::unix::process::CommandExt;
use std::process::Command;

pub(crate) const SCHEDULER: Scheduler = Scheduler {
    name: "slurm",
    drain: &[
        "scontrol",
        "update",
        "NodeName={host}",
        "State=DRAIN",
        "Reason={reason}",
    ],
    resume: &["scontrol", "update", "NodeName={host}", "State=RESUME"],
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

/// Gives a command that an agent starts the variables that suit its use of the agent's step.
pub fn prepare(command: &mut Command, step: StepUse) {
    if step != StepUse::Stays {
        leave_step(command);
    }
    if step == StepUse::Ignores
        && std::env::var_os("SHAKEDOWN_HOST").is_none()
        && let Some(name) = std::env::var_os(NODE_NAME)
    {
        command.env("SHAKEDOWN_HOST", name);
    }
}

/// The settings with which a site's module, or Slurm itself, makes an MPI start through Slurm. A
/// job within one node, which no srun starts, fails with them.
pub const THROUGH_SLURM: [&str; 9] = [
    "I_MPI_PMI_LIBRARY",
    "I_MPI_PMI",
    "I_MPI_HYDRA_BOOTSTRAP",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
    "HYDRA_BOOTSTRAP",
    "HYDRA_LAUNCHER",
    "HYDRA_LAUNCHER_EXEC",
    "HYDRA_LAUNCHER_EXTRA_ARGS",
];

/// Whether a variable makes Hydra reach other nodes by srun, which is wrong for those outside the
/// job.
pub fn sends_hydra_to_srun(name: &str, value: &str) -> bool {
    name.contains("HYDRA_") && ["slurm", "--external-launcher"].contains(&value)
}

/// Keeps a step's variables, or the shape that sbatch asked for, from limiting an srun.
fn leave_step(command: &mut Command) {
    command.env_remove(NODE_NAME);
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_slurms = name.starts_with("SLURM_") || name.starts_with("SRUN_");
        if is_slurms && !JOB_VARIABLES.contains(&&*name) {
            command.env_remove(&*name);
        }
    }
}

/// A step that runs shell text once on each of some nodes, with a copy of its stdin for each.
/// `nodes` is a host list, or the path of a file of names.
pub fn shell(nodes: &str, count: usize, text: &str) -> Command {
    let mut command = Command::new("srun");
    leave_step(&mut command);
    command.args(["--quiet", "--overlap", "--whole", "--ntasks-per-node=1"]);
    command.args([format!("--nodes={count}"), format!("--ntasks={count}")]);
    if count > 1 {
        // One node's end is not the others'.
        command.args(["--no-kill", "--kill-on-bad-exit=0", "--wait=0"]);
    }
    command.args(["--cpu-bind=none", "--mpi=none", "--export=ALL"]);
    command.args([&format!("--nodelist={nodes}"), "sh", "-c", text]);
    // In a group of its own it does not get the terminal's Ctrl-C, which is the driver's to handle.
    command.process_group(0);
    command
}

/// Shell text that prints a node's place in its step, and its name.
pub const PRINT_PLACE: &str = "echo $SLURM_NODEID $SLURMD_NODENAME";

/// How srun starts the ranks of the site's MPI.
#[derive(Clone, Debug, Default)]
pub struct Srun {
    /// The value of `--mpi`, if it is known.
    plugin: Option<String>,
    /// The variables that this MPI needs under srun.
    settings: Vec<(String, String)>,
    /// The MPI's own launcher, which serves within a node.
    mpirun: Option<Mpirun>,
}

impl Srun {
    /// For the MPI that has this launcher of its own.
    pub fn new(environment: &Environment, mpirun: Option<&Mpirun>) -> Self {
        let mut srun = Self::default();
        // Where PALS is installed beside Slurm, Slurm's own default is the one that works.
        if let Some(mpirun) = mpirun
            && !pals::recognises(mpirun)
        {
            let plugin = if open_mpi::recognises(mpirun) {
                open_mpi::SLURM_PLUGIN
            } else {
                hydra::SLURM_PLUGIN
            };
            srun.plugin = Some(plugin.to_owned());
            if intel::recognises(mpirun) {
                srun.settings = intel::settings_for_srun(environment);
            }
            srun.mpirun = Some(mpirun.clone());
        }
        if let Some(plugin) = environment.get("SLURM_MPI_TYPE") {
            srun.plugin = Some(plugin.to_owned());
        }
        srun
    }

    /// The other distribution keeps the plan's order of the nodes, but lists a node once for each
    /// of its ranks. Slurm refuses such a list of 2,065 nodes with 128 each.
    pub(crate) fn distributes_by_block(nodes: usize, ranks_per_node: usize) -> bool {
        nodes > 2 && ranks_per_node > 1
    }

    /// Adds the launcher's words to a process, and returns the text of its host file.
    pub(crate) fn start(&self, job: &MpiJob, process: &mut Process) -> String {
        // A step for each node would use up the job's steps.
        if job.is_node_by_node {
            process.step = StepUse::Ignores;
            if job.ranks() == 1 {
                job.set_mca_as_variables(process);
                return String::new();
            }
            if let Some(mpirun) = &self.mpirun {
                return mpirun.start(job, process);
            }
        }
        process.step = StepUse::StartsAnother;
        process.args(["srun", "--overlap", "--whole", "--kill-on-bad-exit"]);
        process.args(["--chdir", "/", "--distribution"]);
        let mut mentions = job.ranks_per_node;
        if Self::distributes_by_block(job.hosts.len(), job.ranks_per_node) {
            process.args(["block", "--nodes", &job.hosts.len().to_string()]);
            process.args(["--ntasks-per-node", &job.ranks_per_node.to_string()]);
            mentions = 1;
        } else {
            process.arg("arbitrary");
        }
        process.args(["--ntasks", &job.ranks().to_string(), "--nodelist"]);
        process.input("", HOST_FILE);
        let binding = if job.binds_to_cores { "cores" } else { "none" };
        process.args(["--cpu-bind", binding]);
        if let Some(plugin) = &self.plugin {
            process.arg(format!("--mpi={plugin}"));
        }
        job.set_mca_as_variables(process);
        for (name, value) in &self.settings {
            job.set_unless_given(process, name, value);
        }

        let lines = |host: &&Host| format!("{}\n", host.name).repeat(mentions);
        job.hosts.iter().map(lines).collect()
    }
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
