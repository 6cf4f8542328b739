//! Under Slurm one step serves many nodes for a whole run, since a job has only so many steps. On
//! each node the step runs a relay, which starts an agent for each order.
//!
//! srun copies its stdin to every node, and mixes their stdout line by line. So a [`Message`] says
//! which node it is for, and each line back is a short [`Frame`].

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};

const START: &str = "shakedown-relay";
/// Slurm breaks a line of over 1,024 bytes, and may put another node's between the pieces.
const PIECE_BYTES: usize = 900;

/// A line from the driver.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// One `"field":value` of an order. Most orders share most of theirs, so each is sent once.
    Field(String),
    /// The fields so far are not needed again, and the next is number 0.
    Forget,
    /// An order for a node.
    Start {
        /// The node's name.
        node: String,
        /// What the frames of its agent are known by.
        channel: u64,
        /// The order's token.
        token: String,
        /// The numbers of its other fields.
        fields: Vec<usize>,
    },
    /// The driver closes the stdin of this channel's agent.
    HangUp(u64),
}

/// A line from a node.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// A relay has started.
    Ready {
        /// Its node's name.
        node: &'a str,
        /// Its version and commit.
        build: &'a str,
    },
    /// A node's relay has ended, or never started.
    Gone(&'a str),
    /// Some of an agent's output, which has more on the same line.
    Piece(u64, &'a [u8]),
    /// The end of a line of an agent's output.
    LastPiece(u64, &'a [u8]),
    /// An agent has exited.
    Closed(u64),
}

impl<'a> Frame<'a> {
    /// The frame that a line holds, unless something else has printed it.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut words = line.splitn(4, |&byte| byte == b' ');
        if words.next()? != START.as_bytes() {
            return None;
        }
        let kind = words.next()?;
        let subject = str::from_utf8(words.next()?).ok()?;
        let rest = words.next().unwrap_or_default();
        match kind {
            b"ready" => Some(Self::Ready {
                node: subject,
                build: str::from_utf8(rest).ok()?,
            }),
            b"gone" => Some(Self::Gone(subject)),
            b"piece" => Some(Self::Piece(subject.parse().ok()?, rest)),
            b"last" => Some(Self::LastPiece(subject.parse().ok()?, rest)),
            b"closed" => Some(Self::Closed(subject.parse().ok()?)),
            _ => None,
        }
    }
}

/// Shell text that tells the driver that this node has no relay.
pub fn say_gone() -> String {
    format!("echo; echo {START} gone ${}", launch::slurm::NODE_NAME)
}

fn write_frame(kind: &str, subject: impl std::fmt::Display, rest: &[u8]) -> io::Result<()> {
    let mut line = format!("{START} {kind} {subject} ").into_bytes();
    line.extend(rest);
    line.push(b'\n');
    io::stdout().write_all(&line)
}

/// Serves this node's orders until stdin closes and their agents have exited.
pub fn serve() -> Result<()> {
    let own_name = std::env::var(launch::slurm::NODE_NAME).context("srun starts a relay")?;
    write_frame("ready", &own_name, record::build().as_bytes())?;
    std::thread::scope(|scope| {
        let mut known = Vec::new();
        // Dropping one of these hangs up.
        let mut open: HashMap<u64, Sender<()>> = HashMap::new();
        for line in io::stdin().lines() {
            match serde_json::from_str(&line?)? {
                Message::Field(text) => known.push(text),
                Message::Forget => known.clear(),
                Message::HangUp(channel) => drop(open.remove(&channel)),
                Message::Start { node, .. } if node != own_name => {}
                Message::Start {
                    channel,
                    token,
                    fields,
                    ..
                } => {
                    let mut order = format!("{{\"token\":{}", record::json!(token));
                    for number in fields {
                        order.push(',');
                        order += known.get(number).context("a field was never sent")?;
                    }
                    order += "}\n";
                    let (keep_open, hung_up) = mpsc::channel();
                    open.insert(channel, keep_open);
                    scope.spawn(move || {
                        if let Err(error) = run_agent(channel, order, hung_up) {
                            let text = format!("cannot start an agent: {error:.300}");
                            let _ = write_frame("last", channel, text.as_bytes());
                        }
                        let _ = write_frame("closed", channel, b"");
                    });
                }
            }
        }
        Ok(())
    })
}

fn run_agent(channel: u64, order: String, hung_up: Receiver<()>) -> io::Result<()> {
    let (output, writer) = io::pipe()?;
    let mut agent = Command::new(std::env::current_exe()?)
        .arg("agent")
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut stdin = agent.stdin.take().expect("stdin is a pipe");
    std::thread::spawn(move || {
        let _ = stdin.write_all(order.as_bytes());
        // Nothing is ever sent, so this returns when the sender is dropped.
        let _ = hung_up.recv();
    });
    for line in BufReader::new(output).split(b'\n') {
        let line = line?;
        let mut rest = &line[..];
        while rest.len() > PIECE_BYTES {
            write_frame("piece", channel, &rest[..PIECE_BYTES])?;
            rest = &rest[PIECE_BYTES..];
        }
        write_frame("last", channel, rest)?;
    }
    agent.wait()?;
    Ok(())
}
