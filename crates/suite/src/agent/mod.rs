//! The node's side. ssh or srun starts an agent for one order; it runs the processes, replies, and exits.
//!
//! The driver holds the agent's stdin open. When that closes, for whatever reason, the agent ends its processes.

mod monitor;
mod order;

use anyhow::{Context, Result};
pub use order::{Ended, Order, Process, REPLY, Reply, Word};
use rustix::process::{Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// Holds an order's token in each of its processes.
pub const TOKEN_VARIABLE: &str = "SHAKEDOWN_TASK";
/// How often an agent shows that its node is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a launcher gets to end its ranks.
const GRACE: Duration = Duration::from_secs(4);
const MOST_LOG_BYTES: u64 = 1 << 20;
const NOT_STARTED: i32 = 127;
/// What an srun inside a step keeps of Slurm's variables.
const ALLOCATION_VARIABLES: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JOB_ID",
    "SLURM_CLUSTER_NAME",
];

enum Event {
    Exited(usize, i32),
    HungUp,
}

/// The folder that holds this program and the others.
pub fn programs_folder() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| path.parent().unwrap_or(&path).to_owned())
}

/// Keeps a Slurm step's variables, or the shape that sbatch asked for, from limiting an srun.
pub(crate) fn leave_step(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if ["SLURM_", "SRUN_"]
            .iter()
            .any(|start| name.starts_with(start))
            && !ALLOCATION_VARIABLES.contains(&&*name)
        {
            command.env_remove(&*name);
        }
    }
}

/// Serves the order on stdin.
pub fn serve() -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line).context("the order is not understood")?;
    let (sender, events) = mpsc::channel();
    let (on_signal, on_close) = (sender.clone(), sender.clone());
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals
            .forever()
            .try_for_each(|_| on_signal.send(Event::HungUp))
    });
    std::thread::spawn(move || {
        (
            io::copy(&mut io::stdin(), &mut io::sink()),
            on_close.send(Event::HungUp),
        )
    });

    let scratch = tempfile::Builder::new()
        .prefix("shakedown-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let reply = carry_out(&order, scratch.path(), &sender, &events);
    sweep(&order.token);
    Ok(writeln!(
        io::stdout(),
        "\n{REPLY}{}",
        serde_json::to_string(&reply?)?
    )?)
}

fn carry_out(
    order: &Order,
    scratch: &Path,
    sender: &Sender<Event>,
    events: &Receiver<Event>,
) -> Result<Reply> {
    order
        .files
        .iter()
        .try_for_each(|(name, text)| fs::write(scratch.join(name), text))?;
    let monitor = order.monitor.map(monitor::Monitor::start);
    let (mut logs, mut running) = (Vec::new(), Vec::new());
    let mut ended = vec![Ended::default(); order.processes.len()];
    for (index, process) in order.processes.iter().enumerate() {
        let (outputs, mut log) = (
            scratch.join(index.to_string()),
            tempfile::tempfile_in(scratch)?,
        );
        fs::create_dir(&outputs)?;
        let mut command = command(order, process, scratch, &outputs)?;
        match command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0)
            .spawn()
        {
            Ok(mut child) => {
                running.push((index, Pid::from_child(&child)));
                let sender = sender.clone();
                std::thread::spawn(move || {
                    let code = child
                        .wait()
                        .ok()
                        .and_then(|status| status.code().or(status.signal().map(|n| 128 + n)));
                    sender.send(Event::Exited(index, code.unwrap_or(NOT_STARTED)))
                });
            }
            Err(error) => {
                writeln!(
                    log,
                    "cannot start {}: {error}",
                    command.get_program().display()
                )?;
                ended[index].code = Some(NOT_STARTED);
            }
        }
        logs.push(log);
    }

    let deadline = Instant::now() + Duration::from_secs(order.timeout);
    while !running.is_empty() || order.stays {
        let left = deadline.saturating_duration_since(Instant::now());
        match events.recv_timeout(if order.stays {
            HEARTBEAT
        } else {
            left.min(HEARTBEAT)
        }) {
            Ok(Event::Exited(index, code)) => {
                running.retain(|&(other, _)| other != index);
                ended[index].code = Some(code);
            }
            Err(_) if left.is_zero() && !order.stays => {
                running
                    .iter()
                    .for_each(|&(index, _)| ended[index].timed_out = true);
                break;
            }
            Err(_) if writeln!(io::stdout()).is_ok() => {}
            _ => break,
        }
    }
    end(running, events);

    let samples = monitor.map(monitor::Monitor::finish).unwrap_or_default();
    for (index, (ended, log)) in ended.iter_mut().zip(logs).enumerate() {
        ended.log = tail(log)?;
        for file in scratch.join(index.to_string()).read_dir()?.flatten() {
            ended.outputs.extend(
                fs::read_to_string(file.path())
                    .map(|text| (file.file_name().display().to_string(), text)),
            );
        }
    }
    Ok(Reply { ended, samples })
}

fn command(order: &Order, process: &Process, inputs: &Path, outputs: &Path) -> Result<Command> {
    let programs = programs_folder()?;
    let mut words = process
        .words
        .iter()
        .map(|word| word.resolve(&programs, inputs, outputs));
    let mut command = Command::new(if process.prefix.is_empty() {
        words.next().context("a command is empty")?
    } else {
        "bash".into()
    });
    if !process.prefix.is_empty() {
        command.args(["-c", &format!("{} \"$@\"", process.prefix), "prefix"]);
    }
    if process.leaves_step {
        leave_step(command.env_remove("SLURMD_NODENAME"));
    }
    for (name, value) in &order.environment {
        // The node's own paths still serve for what the caller's lack.
        let own = std::env::var(name)
            .ok()
            .filter(|own| ["PATH", "LD_LIBRARY_PATH"].contains(&name.as_str()) && own != value);
        command.env(
            name,
            own.map_or(value.clone(), |own| format!("{value}:{own}")),
        );
    }
    command
        .args(words)
        .envs(&process.environment)
        .env(TOKEN_VARIABLE, &order.token);
    Ok(command)
}

/// Asks each process's group to end, and then kills it.
fn end(mut running: Vec<(usize, Pid)>, events: &Receiver<Event>) {
    let signal = |groups: &[(usize, Pid)], signal| {
        groups
            .iter()
            .for_each(|&(_, pid)| _ = rustix::process::kill_process_group(pid, signal));
    };
    signal(&running, Signal::TERM);
    signal(&running, Signal::CONT);
    let deadline = Instant::now() + GRACE;
    while !running.is_empty() {
        match events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Event::Exited(index, _)) => running.retain(|&(other, _)| other != index),
            Ok(Event::HungUp) => {}
            Err(_) => break,
        }
    }
    signal(&running, Signal::KILL);
}

/// Kills every process of this node that carries the token, wherever its launcher has put it.
fn sweep(token: &str) {
    let mark = format!("{TOKEN_VARIABLE}={token}");
    let marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        fs::read(entry.path().join("environ"))
            .ok()?
            .split(|&byte| byte == 0)
            .any(|pair| pair == mark.as_bytes())
            .then_some(pid)
    };
    // One may start another meanwhile.
    for _ in 0..10 {
        let found = Path::new("/proc")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(marked);
        if found
            .filter(|&pid| rustix::process::kill_process(pid, Signal::KILL).is_ok())
            .count()
            == 0
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn tail(mut log: File) -> io::Result<String> {
    let skipped = log.metadata()?.len().saturating_sub(MOST_LOG_BYTES);
    let mut bytes = if skipped > 0 {
        format!("[{skipped} bytes are left out]\n").into_bytes()
    } else {
        Vec::new()
    };
    log.seek(io::SeekFrom::Start(skipped))?;
    log.take(MOST_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
