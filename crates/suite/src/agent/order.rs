//! What the driver and an agent say to each other: a line of JSON each way.

use crate::config::Sampling;
use crate::quote;
use record::Fields;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

/// What starts the reply's line. A login script may print lines of its own.
pub const REPLY: &str = "shakedown-reply ";

/// Processes to start at once. With none, it only ends what is left of an earlier order with the same token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Order {
    /// Marks the processes, and all that they start on any node.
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
}

/// A command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// Its own variables.
    pub environment: BTreeMap<String, String>,
    /// Shell text before it. Nothing else is read by a shell.
    pub prefix: String,
    /// The program and its arguments.
    pub words: Vec<Word>,
    /// Whether it is an srun, which must not take the agent's own step for its limits.
    pub leaves_step: bool,
}

/// A word of a command. Only the node knows its paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Word {
    /// Just this.
    Text(String),
    /// The path of one of Shakedown's programs.
    Program(String),
    /// The path of one of the order's files.
    Input {
        /// Text before the path.
        before: String,
        /// The file's name.
        name: String,
    },
    /// A path in the process's own folder, whose files go back to the driver.
    Output {
        /// Text before the path.
        before: String,
        /// The file's name.
        name: String,
    },
}

impl Word {
    pub(super) fn resolve(&self, programs: &Path, inputs: &Path, outputs: &Path) -> OsString {
        let joined =
            |before: &str, path: &Path| OsString::from_iter([before.as_ref(), path.as_os_str()]);
        match self {
            Self::Text(text) => text.into(),
            Self::Program(name) => programs.join(name).into(),
            Self::Input { before, name } => joined(before, &inputs.join(name)),
            Self::Output { before, name } => joined(before, &outputs.join(name)),
        }
    }
}

impl Process {
    /// The command as a shell would take it, where `$IN` and `$OUT` are temporary folders.
    pub fn display(&self, programs: &Path) -> String {
        let word = |word: &Word| match word {
            Word::Text(text) => match text.split_once('=').filter(|(key, _)| quote(key) == *key) {
                Some((key, value)) => format!("{key}={}", quote(value)),
                None => quote(text),
            },
            Word::Program(name) => quote(&programs.join(name).to_string_lossy()),
            Word::Input { before, name } => format!("{before}$IN/{name}"),
            Word::Output { before, name } => format!("{before}$OUT/{name}"),
        };
        let variables = self
            .environment
            .iter()
            .map(|(name, value)| format!("{name}={}", quote(value)));
        let prefix = Some(self.prefix.clone()).filter(|prefix| !prefix.is_empty());
        Vec::from_iter(variables.chain(prefix).chain(self.words.iter().map(word))).join(" ")
    }
}

/// What came of an order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// For each process.
    pub ended: Vec<Ended>,
    /// The monitor's samples.
    pub samples: Vec<Fields>,
}

/// What came of a process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ended {
    /// Its exit status, as a shell gives it; `None` when the driver hung up first.
    pub code: Option<i32>,
    /// Whether it was ended for taking too long.
    pub timed_out: bool,
    /// The end of its stdout and stderr.
    pub log: String,
    /// The text of the files that it wrote, by name.
    pub outputs: BTreeMap<String, String>,
}
