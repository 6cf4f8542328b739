//! One command on one node, through the site's srun or ssh. Every wait here has a bound.

use crate::agent::{BEAT, Beat, Order, REPLY, Reply};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// A node that gives no sign of life for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(50);
/// How long an agent may take to reply and exit after the driver hangs up.
pub const HANG_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// Time is counted in such waits, and not by the clock, so that a driver that was paused takes
/// nobody for silent.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Why a node did not reply.
#[derive(Clone, Debug)]
pub struct NoReply {
    /// Whether it was reached, and only the command failed.
    pub was_reached: bool,
    /// What ssh or srun said.
    pub reason: String,
}

/// How an order is going.
#[derive(Clone, Copy, Default)]
pub struct Pulse {
    /// How long the driver has waited for it.
    pub waited: Duration,
    /// The agent's last word.
    pub beat: Beat,
}

/// Keeps an agent's stdin open. Dropping it hangs up.
struct OpenStdin {
    _keep_open: Sender<()>,
}

/// What the driver heard from an agent.
pub struct Heard {
    reply: Option<Reply>,
    /// Whether the connection was still open when the driver gave up.
    timed_out: bool,
    /// Whether the node printed anything at all.
    has_spoken: bool,
    /// The last line that was no heartbeat.
    last_line: Option<String>,
}

impl Heard {
    /// Whether the order may never have reached the node.
    pub fn is_total_silence(&self) -> bool {
        self.timed_out && !self.has_spoken
    }

    pub fn outcome(self) -> Result<Reply, NoReply> {
        let reason = match self.last_line {
            _ if self.timed_out => "it stopped answering".to_owned(),
            Some(line) => line,
            None => "the connection ended".to_owned(),
        };
        self.reply.ok_or(NoReply {
            was_reached: !self.timed_out,
            reason,
        })
    }
}

/// Gives an order to the agent that the command starts, and waits for the reply. It hangs up once
/// `is_cancelled` says so.
pub fn exchange(
    mut command: Command,
    order: &Order,
    is_cancelled: &dyn Fn(Pulse) -> bool,
) -> Result<Reply, NoReply> {
    let program = command.get_program().display().to_string();
    let not_started = |error: io::Error| NoReply {
        was_reached: false,
        reason: format!("cannot start {program}: {error}"),
    };
    let stderr = tempfile::tempfile().map_err(not_started)?;
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr.try_clone().map_err(not_started)?);
    let mut child = command.spawn().map_err(not_started)?;

    let stdin = send_order(child.stdin.take().expect("stdin is a pipe"), order);
    let lines = read_lines(child.stdout.take().expect("stdout is a pipe"));
    let mut heard = listen(&lines, stdin, is_cancelled);
    let status = wait(&mut child, |waited| {
        heard.timed_out || waited > HANG_UP_TIMEOUT
    });
    heard.last_line = last_line(stderr);
    let code = status.and_then(|status| status.code());
    let has_spoken = heard.has_spoken;
    heard.outcome().map_err(|no_reply| NoReply {
        was_reached: has_spoken && code.is_some_and(|code| code != launch::ssh::UNREACHED),
        ..no_reply
    })
}

/// Runs a command to its end, unless `gives_up` says otherwise when it is told the time so far. The
/// error says what went wrong.
pub fn run(mut command: Command, gives_up: impl FnMut(Duration) -> bool) -> Result<(), String> {
    let describe = |error: io::Error| error.to_string();
    let stderr = tempfile::tempfile().map_err(describe)?;
    command
        .stdout(Stdio::null())
        .stderr(stderr.try_clone().map_err(describe)?);
    match wait(&mut command.spawn().map_err(describe)?, gives_up) {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(last_line(stderr).unwrap_or(status.to_string())),
        None => Err("it stopped answering".to_owned()),
    }
}

/// Waits for a child that leads a process group. On giving up, it kills the group.
pub fn wait(child: &mut Child, mut gives_up: impl FnMut(Duration) -> bool) -> Option<ExitStatus> {
    let mut waited = Duration::ZERO;
    loop {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        if gives_up(waited) {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            // One that is stuck in the kernel outlives even that, and is left behind.
            std::thread::sleep(POLL_INTERVAL);
            let _ = child.try_wait();
            return None;
        }
        let pause = (waited / 10).clamp(EXIT_POLL_INTERVAL, POLL_INTERVAL);
        std::thread::sleep(pause);
        waited += pause;
    }
}

/// Writes the order on a thread of its own, because a node that hangs does not read it.
fn send_order(mut stdin: ChildStdin, order: &Order) -> OpenStdin {
    let line = serde_json::to_string(order).expect("an order has a JSON form") + "\n";
    let (keep_open, hung_up) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = stdin.write_all(line.as_bytes());
        // Nothing is ever sent, so this returns when the sender is dropped.
        let _ = hung_up.recv();
    });
    OpenStdin {
        _keep_open: keep_open,
    }
}

/// Reads lines on a thread of its own, so that the wait for one can have a time limit.
fn read_lines(stdout: ChildStdout) -> Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            if sender.send(line).is_err() {
                return;
            }
        }
    });
    lines
}

/// Reads until the agent's output ends or falls silent. Hangs up after the reply, or once the order
/// is cancelled, by dropping `stdin`.
pub fn listen<T>(
    lines: &Receiver<Vec<u8>>,
    stdin: T,
    is_cancelled: &dyn Fn(Pulse) -> bool,
) -> Heard {
    let mut stdin = Some(stdin);
    let mut pulse = Pulse::default();
    let mut deadline = SILENCE;
    let mut heard = Heard {
        reply: None,
        timed_out: false,
        has_spoken: false,
        last_line: None,
    };
    loop {
        match lines.recv_timeout(POLL_INTERVAL) {
            Ok(line) => {
                heard.has_spoken = true;
                if heard.reply.is_none() {
                    heard.reply = parse(&line, REPLY);
                }
                if let Some(beat) = parse(&line, BEAT) {
                    pulse.beat = beat;
                } else if heard.reply.is_none() && !line.is_empty() {
                    heard.last_line = Some(format!("{:.300}", String::from_utf8_lossy(&line)));
                }
                if stdin.is_some() {
                    deadline = pulse.waited + SILENCE;
                }
            }
            Err(RecvTimeoutError::Disconnected) => return heard,
            Err(RecvTimeoutError::Timeout) => {
                pulse.waited += POLL_INTERVAL;
                if pulse.waited > deadline {
                    heard.timed_out = true;
                    return heard;
                }
            }
        }
        if stdin.is_some() && (heard.reply.is_some() || is_cancelled(pulse)) {
            stdin = None;
            deadline = pulse.waited + HANG_UP_TIMEOUT;
        }
    }
}

fn parse<T: DeserializeOwned>(line: &[u8], start: &str) -> Option<T> {
    serde_json::from_slice(line.strip_prefix(start.as_bytes())?).ok()
}

/// The start of a file's last line that is not blank.
fn last_line(mut file: File) -> Option<String> {
    let mut bytes = Vec::new();
    file.rewind().ok()?;
    let _ = file.read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty())?;
    Some(format!("{line:.300}"))
}
