//! What the driver and an agent say to each other: a line of JSON each way.

use crate::config::Sampling;
use launch::Process;
use record::Fields;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The reply's line starts with this, because a login script may print lines of its own.
pub const REPLY: &str = "shakedown-reply ";

/// A heartbeat's line starts with this.
pub const BEAT: &str = "shakedown-beat ";

/// Processes to start at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    /// The text that marks the processes, and all that they start on any node.
    pub token: String,
    /// The caller's variables.
    pub environment: BTreeMap<String, String>,
    /// The text of each input file, by name.
    pub files: BTreeMap<String, String>,
    /// The processes.
    pub processes: Vec<Process>,
    /// The seconds that they may take.
    pub timeout: u64,
    /// The monitor, if it runs.
    pub monitor: Option<Sampling>,
    /// Whether to go on until the driver hangs up.
    pub stays: bool,
    /// Whether to end the processes if one of them is frozen.
    pub ends_if_frozen: bool,
    /// The token of another order, whose processes are to be looked at.
    pub inspects: Option<String>,
}

impl Order {
    /// The order that only ends what is left of those whose tokens start with this.
    pub fn sweep(token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..Self::default()
        }
    }
}

/// What an agent says every few seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Beat {
    /// Whether an MPI job's ranks have all started.
    pub has_started: bool,
    /// For how long it has shown no progress.
    pub quiet_seconds: u64,
}

/// How a job's processes are doing on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Presence {
    /// The ranks that have come as far as `MPI_Init`.
    pub ranks: usize,
    /// What keeps one of the processes from running, if anything does.
    pub held: Option<String>,
    /// Whether that is a signal or a frozen control group, and no wait in the kernel.
    pub is_frozen: bool,
}

/// What came of an order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// What came of each process.
    pub ended: Vec<Ended>,
    /// The monitor's samples.
    pub samples: Vec<Fields>,
    /// The answer to [`Order::inspects`].
    pub presence: Option<Presence>,
}

/// What came of a process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ended {
    /// Its exit status, as a shell gives it. It is `None` when the driver hung up first.
    pub code: Option<i32>,
    /// Whether it was ended for taking too long.
    pub timed_out: bool,
    /// Why it was ended before its time was up, if it was stuck.
    pub stuck: Option<String>,
    /// The end of its stdout and stderr.
    pub log: String,
    /// The text of the files that it wrote, by name.
    pub outputs: BTreeMap<String, String>,
}
