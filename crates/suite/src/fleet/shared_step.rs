//! The driver's end of one Slurm step that has a [relay](crate::agent::relay) on each of its nodes.

use super::transport::{self, NoReply, Pulse};
use crate::agent::relay::{Frame, Message};
use crate::agent::{Order, Reply};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};

/// The relays keep so many bytes of fields at most, and one order's more.
const MAX_FIELD_BYTES: usize = 4 << 20;

/// What has been heard of a node's relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relay {
    Ready,
    /// The node was reached, and has another build or none.
    Gone,
}

/// An agent's output on its way to the thread that gave the order.
struct Channel {
    node: String,
    line: Vec<u8>,
    lines: Sender<Vec<u8>>,
}

#[derive(Default)]
struct State {
    relays: HashMap<String, Relay>,
    channels: HashMap<u64, Channel>,
    next_channel: u64,
    /// The number of each field that the relays have.
    fields: HashMap<String, usize>,
    field_bytes: usize,
    /// The way to srun's stdin, until the step ends.
    messages: Option<Sender<Message>>,
}

pub struct SharedStep {
    srun: Child,
    state: Arc<Mutex<State>>,
}

/// Dropping it hangs up.
struct OpenChannel<'a> {
    step: &'a SharedStep,
    number: u64,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no thread panics with the state")
}

impl State {
    fn send(&self, message: Message) {
        if let Some(messages) = &self.messages {
            let _ = messages.send(message);
        }
    }

    /// The number of a field, which is sent if it is new.
    fn field(&mut self, text: String) -> usize {
        if let Some(&number) = self.fields.get(&text) {
            return number;
        }
        let number = self.fields.len();
        self.field_bytes += text.len();
        self.send(Message::Field(text.clone()));
        self.fields.insert(text, number);
        number
    }

    fn take(&mut self, frame: Frame) {
        match frame {
            Frame::Ready { node, build } if build == record::build() => {
                self.relays.insert(node.to_owned(), Relay::Ready);
            }
            Frame::Ready { node, .. } | Frame::Gone(node) => {
                self.relays.insert(node.to_owned(), Relay::Gone);
                self.channels.retain(|_, channel| channel.node != node);
            }
            Frame::Piece(number, bytes) | Frame::LastPiece(number, bytes) => {
                if let Some(channel) = self.channels.get_mut(&number) {
                    channel.line.extend(bytes);
                    if matches!(frame, Frame::LastPiece(..)) {
                        let _ = channel.lines.send(std::mem::take(&mut channel.line));
                    }
                }
            }
            Frame::Closed(number) => drop(self.channels.remove(&number)),
        }
    }
}

/// Writes on a thread of its own, because a step that hangs does not read.
fn write_messages(mut stdin: ChildStdin, messages: Receiver<Message>) {
    std::thread::spawn(move || {
        for message in messages {
            let line = serde_json::to_string(&message).expect("a message has a JSON form") + "\n";
            if stdin.write_all(line.as_bytes()).is_err() {
                return;
            }
        }
    });
}

fn read_frames(stdout: ChildStdout, state: Arc<Mutex<State>>) {
    std::thread::spawn(move || {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            if let Some(frame) = Frame::parse(&line) {
                lock(&state).take(frame);
            }
        }
        let mut state = lock(&state);
        state.messages = None;
        state.channels.clear();
    });
}

impl SharedStep {
    pub fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // What is wrong with a node shows when it is then tried alone.
        let mut srun = command.stderr(Stdio::null()).spawn()?;
        let (sender, messages) = mpsc::channel();
        let state = Arc::new(Mutex::new(State {
            messages: Some(sender),
            ..State::default()
        }));
        write_messages(srun.stdin.take().expect("stdin is a pipe"), messages);
        read_frames(srun.stdout.take().expect("stdout is a pipe"), state.clone());
        Ok(Self { srun, state })
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.state).messages.is_none()
    }

    /// The number of nodes that have said anything.
    pub fn answers(&self) -> usize {
        lock(&self.state).relays.len()
    }

    pub fn relay(&self, node: &str) -> Option<Relay> {
        lock(&self.state).relays.get(node).copied()
    }

    /// Does [`transport::exchange`] through a node's relay. The answer is `None` if it has none, or
    /// if it says nothing: once a dead node's unread lines fill its buffers, srun feeds no node.
    pub fn exchange(
        &self,
        node: &str,
        order: &Order,
        is_cancelled: &dyn Fn(Pulse) -> bool,
    ) -> Option<Result<Reply, NoReply>> {
        let mut texts = Vec::new();
        for (name, value) in record::json!(order).as_object()? {
            if name != "token" {
                texts.push(format!("\"{name}\":{value}"));
            }
        }
        let (sender, lines) = mpsc::channel();
        let mut state = lock(&self.state);
        if state.messages.is_none() || state.relays.get(node) != Some(&Relay::Ready) {
            return None;
        }
        if state.field_bytes > MAX_FIELD_BYTES
            && texts.iter().any(|text| !state.fields.contains_key(text))
        {
            state.send(Message::Forget);
            state.fields.clear();
            state.field_bytes = 0;
        }
        let fields = texts.into_iter().map(|text| state.field(text)).collect();
        let number = state.next_channel;
        state.next_channel += 1;
        let channel = Channel {
            node: node.to_owned(),
            line: Vec::new(),
            lines: sender,
        };
        state.channels.insert(number, channel);
        state.send(Message::Start {
            node: node.to_owned(),
            channel: number,
            token: order.token.clone(),
            fields,
        });
        drop(state);

        let open = OpenChannel { step: self, number };
        let heard = transport::listen(&lines, open, is_cancelled);
        if heard.is_total_silence() {
            return None;
        }
        Some(heard.outcome())
    }
}

impl Drop for OpenChannel<'_> {
    fn drop(&mut self) {
        lock(&self.step.state).send(Message::HangUp(self.number));
    }
}

impl Drop for SharedStep {
    fn drop(&mut self) {
        lock(&self.state).messages = None;
        transport::wait(&mut self.srun, |waited| waited > transport::HANG_UP_TIMEOUT);
    }
}
