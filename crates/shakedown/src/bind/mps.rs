//! NVIDIA's MPS daemon, from the start of a node's first rank to the end of its last.
//!
//! Each rank holds a shared lock on one file, so whoever can lock it alone is the first or the last.

use super::{variable, warn};
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, getuid, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

const CONTROL: &str = "nvidia-cuda-mps-control";
const PIPES: &str = "CUDA_MPS_PIPE_DIRECTORY";

/// This rank's claim on the daemon.
pub struct Daemon {
    folder: PathBuf,
    /// Held alone while a rank joins or leaves.
    gate: File,
    users: File,
}

impl Daemon {
    pub fn join() -> Result<Self> {
        let job = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"]
            .into_iter()
            .find_map(variable)
            .unwrap_or_default();
        let folder =
            std::env::temp_dir().join(format!("shakedown-mps-{}-{job}", getuid().as_raw()));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        ensure!(
            folder.symlink_metadata()?.uid() == getuid().as_raw(),
            "{} is another user's",
            folder.display()
        );
        let (gate, users) = (
            File::create(folder.join("gate"))?,
            File::create(folder.join("users"))?,
        );
        gate.lock()?;
        if users.try_lock().is_ok() {
            let started = control(&folder)
                .arg("-d")
                .stdin(Stdio::null())
                .status()
                .with_context(|| format!("--mps: cannot run {CONTROL}"))?;
            ensure!(
                started.success(),
                "--mps: {CONTROL} -d failed with {started}"
            );
        }
        users.lock_shared()?;
        gate.unlock()?;
        Ok(Self {
            folder,
            gate,
            users,
        })
    }

    /// Runs the program, and passes signals on to it so as to outlive it.
    pub fn serve(self, command: &mut Command) -> io::Result<ExitCode> {
        let mut signals = signal_hook::iterator::Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
        let mut child = command.env(PIPES, pipes(&self.folder)).spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(ExitCode::from(
                    status
                        .code()
                        .or(status.signal().map(|signal| 128 + signal))
                        .unwrap_or(1) as u8,
                ));
            }
            for signal in signals
                .wait()
                .filter(|&signal| signal != SIGCHLD)
                .filter_map(Signal::from_named_raw)
            {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }

    fn leave(&self) -> io::Result<()> {
        self.gate.lock()?;
        self.users.unlock()?;
        if self.users.try_lock().is_ok() {
            let mut child = control(&self.folder).stdin(Stdio::piped()).spawn()?;
            child
                .stdin
                .take()
                .map_or(Ok(()), |mut stdin| stdin.write_all(b"quit\n"))?;
            child.wait()?;
            self.users.unlock()?;
        }
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Err(error) = self.leave() {
            warn(format_args!("the MPS daemon may still be running: {error}"));
        }
    }
}

fn pipes(folder: &std::path::Path) -> PathBuf {
    variable(PIPES).map_or(folder.to_owned(), PathBuf::from)
}

fn control(folder: &std::path::Path) -> Command {
    let mut command = Command::new(CONTROL);
    command.env(PIPES, pipes(folder)).stdout(io::stderr());
    command
}
