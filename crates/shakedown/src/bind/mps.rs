//! NVIDIA's MPS daemon, from the start of a node's first rank to the end of its last.
//!
//! Each rank holds a shared lock on one file, so whoever can lock it alone is the first or the
//! last.

use super::{variable, warn};
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, getuid, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

const CONTROL: &str = "nvidia-cuda-mps-control";
const PIPES: &str = "CUDA_MPS_PIPE_DIRECTORY";

/// This rank's claim on the daemon.
pub struct Daemon {
    folder: PathBuf,
    /// A rank locks this for itself while it joins or leaves.
    gate: File,
    /// Every rank that uses the daemon has a shared lock on this.
    users: File,
}

impl Daemon {
    /// Claims the daemon, and starts it if this is the node's first rank.
    pub fn join() -> Result<Self> {
        let folder = private_folder()?;
        let gate = File::create(folder.join("gate"))?;
        let users = File::create(folder.join("users"))?;
        gate.lock()?;
        if users.try_lock().is_ok() {
            start_daemon(&folder)?;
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
                return Ok(exit_code(status));
            }
            for number in signals.wait() {
                if number != SIGCHLD
                    && let Some(signal) = Signal::from_named_raw(number)
                {
                    let _ = kill_process(Pid::from_child(&child), signal);
                }
            }
        }
    }

    /// Gives up the claim, and stops the daemon if this is the node's last rank.
    fn leave(&self) -> io::Result<()> {
        self.gate.lock()?;
        self.users.unlock()?;
        if self.users.try_lock().is_ok() {
            stop_daemon(&self.folder)?;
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

/// A folder that this user's ranks of this job share on the node.
fn private_folder() -> Result<PathBuf> {
    let environment = launch::Environment::capture();
    let job = environment.job_id().unwrap_or_default();
    let user = getuid().as_raw();
    let folder = std::env::temp_dir().join(format!("shakedown-mps-{user}-{job}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let owner = folder.symlink_metadata()?.uid();
    ensure!(owner == user, "{} is another user's", folder.display());
    Ok(folder)
}

fn start_daemon(folder: &Path) -> Result<()> {
    let status = control(folder)
        .arg("-d")
        .stdin(Stdio::null())
        .status()
        .with_context(|| format!("--mps: cannot run {CONTROL}"))?;
    ensure!(status.success(), "--mps: {CONTROL} -d failed with {status}");
    Ok(())
}

fn stop_daemon(folder: &Path) -> io::Result<()> {
    let mut child = control(folder).stdin(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(b"quit\n")?;
    }
    child.wait()?;
    Ok(())
}

/// The program's exit status, as a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = match status.signal() {
        Some(signal) => 128 + signal,
        None => status.code().unwrap_or(1),
    };
    ExitCode::from(code as u8)
}

/// The folder of the daemon's pipes: the user's choice, or else the ranks' own.
fn pipes(folder: &Path) -> PathBuf {
    match variable(PIPES) {
        Some(chosen) => PathBuf::from(chosen),
        None => folder.to_owned(),
    }
}

fn control(folder: &Path) -> Command {
    let mut command = Command::new(CONTROL);
    command.env(PIPES, pipes(folder)).stdout(io::stderr());
    command
}
