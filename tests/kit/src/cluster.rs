//! The cluster of network namespaces, and the Slurm, that the scripts of those names build. Both need root.

use crate::{Outcome, folder, in_repository, program, skipped};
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

const OPEN_MPI: &str = "${MPIRUN:-mpirun} --version | grep 'Open MPI'";

/// Eight hosts on two switches, as in [`TREE`](crate::TREE). It is removed when dropped.
pub struct Cluster(String);

impl Cluster {
    /// Builds one with space-separated limits, such as `hosts=200mbit n3=50mbit`.
    pub fn up(limits: &str) -> Option<Self> {
        static BUILT: AtomicUsize = AtomicUsize::new(0);
        let probe = format!(
            "unshare --net tc qdisc add dev lo root tbf rate 1mbit burst 9k limit 9k && {OPEN_MPI}"
        );
        can(
            &probe,
            "the test cluster: it needs root, iproute2 and Open MPI",
        )
        .then_some(())?;
        let cluster = Self(format!(
            "test-{}-{}",
            std::process::id(),
            BUILT.fetch_add(1, Ordering::Relaxed)
        ));
        assert!(
            cluster
                .command("up")
                .args(limits.split_whitespace())
                .status()
                .unwrap()
                .success()
        );
        Some(cluster)
    }

    /// One of the script's commands.
    pub fn command(&self, action: &str) -> Command {
        let mut command = Command::new(in_repository("scripts/netns-cluster"));
        command.env("CLUSTER", &self.0).arg(action);
        command
    }

    /// Runs a program with space-separated arguments on these hosts, in a folder that holds `tree.conf`.
    pub fn run(&self, hosts: &str, name: &str, arguments: &str) -> Outcome {
        let (mut command, folder) = (self.command("run"), folder());
        std::fs::write(folder.path().join("tree.conf"), crate::TREE).unwrap();
        command
            .env("HOSTS", hosts)
            .args(["--timeout", "200"])
            .arg(program(name));
        Outcome::of(
            command
                .args(arguments.split_whitespace())
                .args(["--json", "record.json"]),
            folder.path(),
        )
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command("down").status();
    }
}

/// Runs shell text in `folder` beside a Slurm of four nodes. `$SHAKEDOWN_BIN` holds the programs, and `$ROOT` the repository.
pub fn with_slurm(script: &str, folder: &std::path::Path) -> Option<Outcome> {
    let probe = format!(
        "PATH=$PATH:/usr/sbin; unshare --net --pid --fork --mount-proc slurmctld -V && {OPEN_MPI}"
    );
    can(&probe, "Slurm: it needs root, slurmctld and Open MPI").then_some(())?;
    let mut command = Command::new(in_repository("scripts/slurm-cluster"));
    command
        .env("SHAKEDOWN_BIN", program(""))
        .env("ROOT", in_repository(""));
    Some(Outcome::of(
        command.args(["timeout", "200", "bash", "-e", "-c", script]),
        folder,
    ))
}
