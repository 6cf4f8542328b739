//! The node's side. ssh or srun starts an agent for one order; it runs the processes, replies, and
//! exits.
//!
//! The driver holds the agent's stdin open. When that closes, for whatever reason, the agent ends
//! its processes.

mod census;
mod monitor;
mod order;
mod processes;
pub mod relay;

use anyhow::{Context, Result};
use monitor::Monitor;
pub use order::{BEAT, Beat, Ended, Order, Presence, REPLY, Reply};
use processes::Processes;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// A process that is stopped at so many heartbeats in a row is frozen.
const FROZEN_BEATS: u32 = 5;
/// How often an agent shows that its node is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// What the agent's threads tell its main one.
enum Event {
    /// The order's process of this index has exited.
    Exited { index: usize, code: i32 },
    /// The driver has gone, or a signal asks the agent to end.
    HungUp,
}

/// The folder that holds this program and the others.
pub fn programs_folder() -> io::Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.parent().unwrap_or(&program).to_owned())
}

/// Serves the order on stdin.
pub fn serve() -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line).context("the order is not understood")?;
    let (sender, events) = mpsc::channel();
    watch_signals(sender.clone())?;
    watch_stdin(sender.clone());

    let scratch = tempfile::Builder::new()
        .prefix("shakedown-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let reply = carry_out(&order, scratch.path(), &sender, &events);
    // The sweep is due even if the order could not be carried out.
    census::kill_marked(&order.token);
    let json = serde_json::to_string(&reply?)?;
    writeln!(io::stdout(), "\n{REPLY}{json}")?;
    Ok(())
}

fn watch_signals(sender: Sender<Event>) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            if sender.send(Event::HungUp).is_err() {
                return;
            }
        }
    });
    Ok(())
}

fn watch_stdin(sender: Sender<Event>) {
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = sender.send(Event::HungUp);
    });
}

fn carry_out(
    order: &Order,
    scratch: &Path,
    sender: &Sender<Event>,
    events: &Receiver<Event>,
) -> Result<Reply> {
    for (name, text) in &order.files {
        std::fs::write(scratch.join(name), text)?;
    }
    let monitor = order.monitor.map(Monitor::start);
    let mut processes = Processes::start(order, scratch, sender)?;
    wait(order, &mut processes, events);
    processes.end(events);
    let samples = monitor.map(Monitor::finish).unwrap_or_default();
    Ok(Reply {
        ended: processes.results()?,
        samples,
        presence: order.inspects.as_deref().map(census::inspect),
    })
}

/// Waits until the processes have exited, their time is up, or the driver hangs up. An order that
/// `stays` waits only for the last of these.
fn wait(order: &Order, processes: &mut Processes, events: &Receiver<Event>) {
    let deadline = Instant::now() + Duration::from_secs(order.timeout);
    let mut beat = Beat::default();
    let mut last_progress = None;
    let mut stopped_beats = 0;
    while processes.any_running() || order.stays {
        let time_left = if order.stays {
            Duration::MAX
        } else {
            deadline.saturating_duration_since(Instant::now())
        };
        match events.recv_timeout(time_left.min(HEARTBEAT)) {
            Ok(Event::Exited { index, code }) => processes.note_exit(index, code),
            Ok(Event::HungUp) => return,
            Err(_) if time_left.is_zero() => {
                processes.note_timeout();
                return;
            }
            Err(_) => {
                if order.ends_if_frozen && processes.any_stopped() {
                    stopped_beats += 1;
                } else {
                    stopped_beats = 0;
                }
                if stopped_beats == FROZEN_BEATS {
                    processes.note_frozen();
                    return;
                }

                let progress = processes.progress();
                beat.has_started = progress.is_some();
                if progress == last_progress {
                    beat.quiet_seconds += HEARTBEAT.as_secs();
                } else {
                    beat.quiet_seconds = 0;
                }
                last_progress = progress;
                // If the heartbeat cannot be written, the driver has gone.
                if writeln!(io::stdout(), "{BEAT}{}", record::json!(beat)).is_err() {
                    return;
                }
            }
        }
    }
}
