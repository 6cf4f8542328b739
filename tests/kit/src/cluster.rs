//! The cluster of network namespaces, and the Slurm, that the scripts of those names build. Both
//! need root.

use crate::{Outcome, folder, in_repository, program, skipped, succeed};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Whether a probe succeeds. If not, says that the test was skipped.
pub fn can(probe: &str, what: &str) -> bool {
    let able = Command::new("sh")
        .args(["-c", probe])
        .output()
        .is_ok_and(|output| output.status.success());
    if !able {
        skipped(what);
    }
    able
}

pub(crate) const OPEN_MPI: &str = "${MPIRUN:-mpirun} --version | grep 'Open MPI'";

/// Eight hosts on two switches, as in [`TREE`](crate::TREE). It is removed when dropped.
pub struct Cluster(String);

impl Cluster {
    /// Builds one with space-separated limits, such as `hosts=200mbit n3=50mbit`.
    pub fn up(limits: &str) -> Option<Self> {
        Self::with_rails(1, limits)
    }

    /// The same, with so many adapters in each host.
    pub fn with_rails(rails: usize, limits: &str) -> Option<Self> {
        static BUILT: AtomicUsize = AtomicUsize::new(0);
        let probe = format!(
            "unshare --net tc qdisc add dev lo root tbf rate 1mbit burst 9k limit 9k && {OPEN_MPI}"
        );
        if !can(
            &probe,
            "the test cluster: it needs root, iproute2 and Open MPI",
        ) {
            return None;
        }
        let number = BUILT.fetch_add(1, Ordering::Relaxed);
        let cluster = Self(format!("test-{}-{number}", std::process::id()));
        let mut up = cluster.command("up");
        up.env("RAILS", rails.to_string());
        succeed(up.args(limits.split_whitespace()));
        Some(cluster)
    }

    /// Runs one of the script's commands with its arguments, such as `limit n3=50mbit`.
    pub fn change(&self, line: &str) {
        let mut words = line.split(' ');
        succeed(self.command(words.next().unwrap()).args(words));
    }

    /// One of the script's commands.
    pub fn command(&self, action: &str) -> Command {
        let mut command = Command::new(in_repository("scripts/netns-cluster"));
        command.env("CLUSTER", &self.0).arg(action);
        command
    }

    /// Runs a program with space-separated arguments on these hosts, in a folder that holds
    /// `tree.conf`.
    pub fn run(&self, hosts: &str, name: &str, arguments: &str) -> Outcome {
        let folder = folder();
        std::fs::write(folder.path().join("tree.conf"), crate::TREE).unwrap();
        let mut command = self.command("run");
        command
            .env("HOSTS", hosts)
            .args(["--timeout", "200"])
            .arg(program(name))
            .args(arguments.split_whitespace())
            .args(["--json", "record.json"]);
        Outcome::of(&mut command, folder.path())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command("down").status();
    }
}

/// Runs shell text in `folder` beside a Slurm of four nodes. `$SHAKEDOWN_BIN` holds the programs,
/// and `$ROOT` the repository.
pub fn with_slurm(script: &str, folder: &Path) -> Option<Outcome> {
    with_slurm_conf("", script, folder)
}

/// The same, with more lines in `slurm.conf`.
pub fn with_slurm_conf(lines: &str, script: &str, folder: &Path) -> Option<Outcome> {
    let probe = format!(
        "PATH=$PATH:/usr/sbin; unshare --net --pid --fork --mount-proc slurmctld -V && {OPEN_MPI}"
    );
    if !can(&probe, "Slurm: it needs root, slurmctld and Open MPI") {
        return None;
    }
    let mut command = Command::new(in_repository("scripts/slurm-cluster"));
    command
        .env("MORE_CONF", lines)
        .env("SHAKEDOWN_BIN", program(""))
        .env("ROOT", in_repository(""))
        .args(["timeout", "200", "bash", "-e", "-c", script]);
    Some(Outcome::of(&mut command, folder))
}
