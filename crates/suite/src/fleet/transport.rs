//! One command on one node, through the site's srun or ssh.

use crate::agent::{self, Order, REPLY, Reply};
use crate::hosts::Host;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A node that misses its heartbeats for this long is lost.
const SILENCE: Duration = Duration::from_secs(90);
/// How long an agent may take to reply after the driver hangs up.
const LAST_WORDS: Duration = Duration::from_secs(15);
const SSH_OPTIONS: [&str; 4] = [
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
];
const SSH_FAILED: i32 = 255;

/// Why a node did not reply.
#[derive(Clone, Debug)]
pub struct Silence {
    /// Whether it was reached, and only the command failed.
    pub was_reached: bool,
    /// What ssh or srun said.
    pub reason: String,
}

/// A command that runs shell text on a host.
pub fn shell(host: &Host, by_srun: bool, text: &str) -> Command {
    let mut command = Command::new(if by_srun {
        "srun"
    } else if host.is_local {
        "sh"
    } else {
        "ssh"
    });
    if by_srun {
        agent::leave_step(&mut command);
        command
            .args("--quiet --overlap --whole --nodes=1 --ntasks=1 --cpu-bind=none --mpi=none --export=ALL".split(' '));
        command.args([&format!("--nodelist={}", host.name), "sh", "-c"]);
    } else if host.is_local {
        command.arg("-c");
    } else {
        command
            .arg("-T")
            .args(SSH_OPTIONS.iter().flat_map(|option| ["-o", option]));
        let options = [
            ("-l", host.user.clone()),
            ("-p", host.port.map(|port| port.to_string())),
            ("-i", host.key.clone()),
        ];
        command.args(
            options
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
                .flatten(),
        );
        command.args(["--", &host.address]);
    }
    // Ctrl-C is the driver's to handle, so that agents can end their processes and reply.
    command.arg(text).process_group(0);
    command
}

/// Gives an order to the agent that the command starts, and waits for the reply. It hangs up once `cancelled`.
pub fn exchange(
    mut command: Command,
    order: &Order,
    cancelled: &dyn Fn() -> bool,
) -> Result<Reply, Silence> {
    let program = command.get_program().display().to_string();
    let unreached = |error: std::io::Error| Silence {
        was_reached: false,
        reason: format!("cannot start {program}: {error}"),
    };
    let mut errors = tempfile::tempfile().map_err(unreached)?;
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(errors.try_clone().map_err(unreached)?);
    let mut child = command.spawn().map_err(unreached)?;
    let (mut input, output) = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .expect("both are pipes");

    let line = serde_json::to_string(order).expect("an order has a JSON form");
    let (line_open, hung_up) = mpsc::channel::<()>();
    std::thread::spawn(move || (input.write_all((line + "\n").as_bytes()), hung_up.recv()));
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output)
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });

    let (mut line_open, mut deadline, mut reply) =
        (Some(line_open), Instant::now() + SILENCE, None);
    let has_ended = loop {
        match lines.recv_timeout(Duration::from_millis(250)) {
            Ok(line) => {
                reply = reply.or(line
                    .strip_prefix(REPLY.as_bytes())
                    .and_then(|json| serde_json::from_slice(json).ok()));
                deadline = if line_open.is_some() {
                    Instant::now() + SILENCE
                } else {
                    deadline
                };
            }
            Err(RecvTimeoutError::Disconnected) => break true,
            Err(RecvTimeoutError::Timeout) if Instant::now() > deadline => break false,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if (reply.is_some() || cancelled()) && line_open.take().is_some() {
            deadline = Instant::now() + LAST_WORDS;
        }
    };
    drop(line_open);
    if !has_ended {
        let _ = child.kill();
    }
    let code = child.wait().ok().and_then(|status| status.code());
    reply.ok_or_else(|| {
        let mut said = Vec::new();
        let _ = errors.rewind().and_then(|()| errors.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        let last = said
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .filter(|_| has_ended);
        Silence {
            was_reached: code.is_some_and(|code| code != SSH_FAILED),
            reason: format!(
                "{:.300}",
                last.unwrap_or(if has_ended {
                    "the connection ended"
                } else {
                    "it stopped answering"
                })
            ),
        }
    })
}
