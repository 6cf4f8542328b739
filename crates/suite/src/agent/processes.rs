//! An order's processes: starts them, ends them, and gathers what they wrote.

use super::{Ended, Event, Order, census, programs_folder};
use anyhow::{Context, Result};
use launch::Process;
use launch::task::{PROGRESS_FILE, TOKEN_VARIABLE};
use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

/// How long a launcher gets to end its ranks.
const GRACE: Duration = Duration::from_secs(4);
const MAX_LOG_BYTES: u64 = 1 << 20;
/// A shell's status for a program that it cannot start.
const NOT_STARTED: i32 = 127;
/// The variables in which the node's own folders follow the caller's.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// One process of an order.
struct Slot {
    /// Its process group, as long as it runs.
    group: Option<Pid>,
    /// Its stdout and stderr.
    log: File,
    /// The folder whose files go back to the driver.
    outputs: PathBuf,
    code: Option<i32>,
    timed_out: bool,
    stuck: Option<String>,
}

/// An order's processes, in its order.
pub struct Processes(Vec<Slot>);

impl Processes {
    /// Starts each in a process group of its own. `sender` is told when one exits.
    pub fn start(order: &Order, scratch: &Path, sender: &Sender<Event>) -> Result<Self> {
        let mut slots = Vec::new();
        for (index, process) in order.processes.iter().enumerate() {
            let mut slot = Slot {
                group: None,
                log: tempfile::tempfile_in(scratch)?,
                outputs: scratch.join(index.to_string()),
                code: None,
                timed_out: false,
                stuck: None,
            };
            fs::create_dir(&slot.outputs)?;
            let mut command = command(order, process, scratch, &slot.outputs)?;
            command
                .stdin(Stdio::null())
                .stdout(slot.log.try_clone()?)
                .stderr(slot.log.try_clone()?)
                .process_group(0);
            match command.spawn() {
                Ok(child) => {
                    slot.group = Some(Pid::from_child(&child));
                    watch_exit(child, index, sender.clone());
                }
                Err(error) => {
                    let program = command.get_program().display();
                    writeln!(slot.log, "cannot start {program}: {error}")?;
                    slot.code = Some(NOT_STARTED);
                }
            }
            slots.push(slot);
        }
        Ok(Self(slots))
    }

    pub fn any_running(&self) -> bool {
        self.0.iter().any(|slot| slot.group.is_some())
    }

    pub fn any_stopped(&self) -> bool {
        let mut leaders = self.0.iter().filter_map(|slot| slot.group);
        leaders.any(|leader| census::Process(leader).has_stopped_member())
    }

    /// What the first process has last said of its progress, if it has said anything.
    pub fn progress(&self) -> Option<Vec<u8>> {
        fs::read(self.0.first()?.outputs.join(PROGRESS_FILE)).ok()
    }

    /// Notes that those which still run are frozen, or wait for one that is.
    pub fn note_frozen(&mut self) {
        for slot in self.0.iter_mut().filter(|slot| slot.group.is_some()) {
            slot.stuck = Some("a process was frozen".to_owned());
        }
    }

    pub fn note_exit(&mut self, index: usize, code: i32) {
        self.0[index].group = None;
        self.0[index].code = Some(code);
    }

    /// Notes that those which still run have taken too long.
    pub fn note_timeout(&mut self) {
        for slot in &mut self.0 {
            slot.timed_out = slot.group.is_some();
        }
    }

    /// Asks the groups that still run to end, and then kills them. They get no exit status.
    pub fn end(&mut self, events: &Receiver<Event>) {
        self.signal(Signal::TERM);
        // A stopped process does not act on the first signal until it runs again.
        self.signal(Signal::CONT);
        let deadline = Instant::now() + GRACE;
        while self.any_running() {
            match events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Exited { index, .. }) => self.0[index].group = None,
                Ok(Event::HungUp) => {}
                Err(_) => break,
            }
        }
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        for slot in &self.0 {
            if let Some(group) = slot.group {
                let _ = kill_process_group(group, signal);
            }
        }
    }

    /// What came of each.
    pub fn results(self) -> io::Result<Vec<Ended>> {
        let mut results = Vec::new();
        for slot in self.0 {
            results.push(Ended {
                code: slot.code,
                timed_out: slot.timed_out,
                stuck: slot.stuck,
                log: tail(slot.log)?,
                outputs: text_files(&slot.outputs)?,
            });
        }
        Ok(results)
    }
}

fn command(order: &Order, process: &Process, inputs: &Path, outputs: &Path) -> Result<Command> {
    let programs = programs_folder()?;
    let mut words = process
        .words
        .iter()
        .map(|word| word.resolve(&programs, inputs, outputs));
    let mut command = if process.prefix.is_empty() {
        Command::new(words.next().context("a command is empty")?)
    } else {
        // The words are the shell's arguments, so that it reads only the prefix as its own text.
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("{} \"$@\"", process.prefix), "prefix"]);
        shell
    };
    launch::slurm::prepare(&mut command, process.step);
    for (name, value) in &order.environment {
        command.env(name, with_own_path(name, value));
    }
    command
        .args(words)
        .envs(&process.environment)
        .env(TOKEN_VARIABLE, &order.token);
    if process.step == launch::StepUse::Ignores {
        for name in launch::slurm::THROUGH_SLURM {
            command.env_remove(name);
        }
    }
    Ok(command)
}

/// The caller's value of a variable. The node's own search paths still serve for what the caller's
/// lack.
fn with_own_path(name: &str, value: &str) -> String {
    if SEARCH_PATHS.contains(&name)
        && let Ok(own) = std::env::var(name)
        && own != value
    {
        return format!("{value}:{own}");
    }
    value.to_owned()
}

fn watch_exit(mut child: Child, index: usize, sender: Sender<Event>) {
    std::thread::spawn(move || {
        let code = wait_for_status(&mut child).unwrap_or(NOT_STARTED);
        let _ = sender.send(Event::Exited { index, code });
    });
}

/// A process's exit status, as a shell gives it.
fn wait_for_status(child: &mut Child) -> Option<i32> {
    let status = child.wait().ok()?;
    match status.signal() {
        Some(signal) => Some(128 + signal),
        None => status.code(),
    }
}

/// The end of a log.
fn tail(mut log: File) -> io::Result<String> {
    let skipped = log.metadata()?.len().saturating_sub(MAX_LOG_BYTES);
    let mut bytes = Vec::new();
    if skipped > 0 {
        writeln!(bytes, "[{skipped} bytes are left out]")?;
    }
    log.seek(io::SeekFrom::Start(skipped))?;
    log.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The text of a folder's files, by name. What cannot be read as text is left out.
fn text_files(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut texts = BTreeMap::new();
    for file in folder.read_dir()?.flatten() {
        if let Ok(text) = fs::read_to_string(file.path()) {
            texts.insert(file.file_name().display().to_string(), text);
        }
    }
    Ok(texts)
}
