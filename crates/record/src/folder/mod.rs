//! A run's output folder. `docs/results/folder.md` describes its files.
//!
//! A job counts as done when its line is in the journal, which is written after its logs and
//! records. The summary is made from those lines, and replaced whole.

mod aliases;
mod entry;
mod journal;
mod soak;

use crate::superbench::SummaryWriter;
use crate::{NodeInfo, now, replace};
pub use aliases::Aliases;
use anyhow::{Context, Result, ensure};
use base::hosts::Host;
pub use entry::{Entry, JobKey, Kept, Outcome, Status};
pub use journal::Journal;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
pub use soak::Soak;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

/// The version of the folder's format that this release writes.
pub const FORMAT: u32 = 1;
/// The file that describes a node.
pub const NODE_INFO: &str = "sys_info.json";
/// The same, as it was after the benchmarks.
pub const NODE_INFO_AFTER: &str = "sys_info_after.json";
/// A run's copy of the baseline that its nodes' health is judged by.
pub const HEALTH_BASELINE: &str = "health-baseline.json";
/// The rails that a run's jobs were planned for.
pub const RAILS: &str = "rails.json";
/// Where folders go by default.
pub const OUTPUTS: &str = "outputs";
/// The folder, within a run's, of the run that measured its doubtful parts again.
pub const RECHECK: &str = "recheck";
const REQUEST: &str = "run.json";
const FINISHED: &str = "finished.txt";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':');

/// A config as the command line gave it. The folder keeps it, so that the run can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigSource {
    /// The file's path, or a built-in suite's name.
    pub name: PathBuf,
    /// Its text.
    pub text: String,
    /// Each `-C key=value`.
    pub overrides: Vec<String>,
    /// The folder that the paths in it are relative to.
    pub directory: PathBuf,
}

/// What a suspect has for its benchmark when the driver's trial jobs on the rails named it.
pub const RAIL_TRIALS: &str = "rails";

/// What was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The folder's format.
    pub format: u32,
    /// When the run began.
    pub started: String,
    /// The build that began it.
    pub shakedown: String,
    /// The config.
    pub config: ConfigSource,
    /// The nodes.
    pub hosts: Vec<Host>,
    /// The text of `--topology`.
    pub topology: Option<String>,
    /// The list of `--adapters`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapters: Option<String>,
    /// The scheduler whose job it ran in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<String>,
    /// Its `--tolerance`, by which later commands judge it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
}

impl Request {
    /// A request of this build, made now.
    pub fn new(config: ConfigSource, hosts: Vec<Host>, topology: Option<String>) -> Self {
        Self {
            format: FORMAT,
            started: now(),
            shakedown: crate::build(),
            config,
            hosts,
            topology,
            adapters: None,
            scheduler: None,
            tolerance: None,
        }
    }

    /// Reads the request of the run in a folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(REQUEST);
        let no_run = || format!("there is no run: {}", path.display());
        let bytes = fs::read(&path).with_context(no_run)?;
        let request: Self = serde_json::from_slice(&bytes).with_context(no_run)?;
        ensure!(
            request.format <= FORMAT,
            "{} is from a later release of Shakedown",
            path.display()
        );
        Ok(request)
    }
}

/// Whether a folder holds a run of a suite.
pub fn holds_run(folder: &Path) -> bool {
    folder.join(REQUEST).exists()
}

/// Whether a folder's run came to its end.
pub fn is_finished(folder: &Path) -> bool {
    folder.join(FINISHED).exists()
}

/// A path for a new folder, named by the time.
pub fn fresh_path() -> PathBuf {
    let name = now()
        .trim_end_matches('Z')
        .replace('T', "_")
        .replace(':', "-");
    let mut path = Path::new(OUTPUTS).join(&name);
    let mut number = 1;
    while path.exists() {
        number += 1;
        path.set_file_name(format!("{name}_{number}"));
    }
    path
}

/// Any name as one harmless part of a path.
fn component(name: &str) -> String {
    let escaped = utf8_percent_encode(name, ESCAPED).to_string();
    match escaped.strip_prefix('.') {
        Some(rest) => format!("%2E{rest}"),
        None => escaped,
    }
}

/// The path of a node's file, from the run's folder. Each part of `benchmark` is a folder.
pub fn node_file(node: &str, benchmark: &str, name: &str) -> PathBuf {
    let mut path = Path::new("nodes").join(component(node));
    path.extend(benchmark.split('/').map(component));
    path.join(name)
}

/// An output folder, which no other run can use while this lives.
pub struct Folder {
    path: PathBuf,
    journal: Mutex<Journal>,
}

impl Folder {
    /// Starts a run in a folder that is new or empty.
    pub fn create(path: &Path, request: &Request) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
        ensure!(
            path.read_dir()?.next().is_none(),
            "{} is not empty, and is never overwritten: name another --output-dir, or --resume",
            path.display()
        );
        let folder = Self::open(path)?;
        replace(
            &path.join(REQUEST),
            serde_json::to_string_pretty(request)? + "\n",
        )?;
        Ok(folder)
    }

    /// Opens a folder to go on with its run.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            journal: Mutex::new(Journal::open_for_run(path)?),
        })
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The jobs that are done.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal
            .lock()
            .expect("no thread panics with the journal")
    }

    /// Writes a file whose path [`node_file`] gave.
    pub fn write(&self, file: &Path, text: &str) -> Result<()> {
        let file = self.path.join(file);
        let folder = file.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(replace(&file, text)?)
    }

    /// Writes the summary of the jobs that are done.
    pub fn summarise(&self, hosts: &[Host], infos: &[Option<NodeInfo>]) -> Result<()> {
        let journal = self.journal();
        journal.sync()?;
        let nodes = hosts
            .iter()
            .zip(infos)
            .map(|(host, info)| (host.name.as_str(), info.as_ref()));
        let mut summary = SummaryWriter::new(nodes);
        for entry in journal.entries() {
            let entry = entry?;
            for outcome in entry.outcomes {
                summary.add(&entry.benchmark, outcome);
            }
        }
        Ok(summary.write(&self.path)?)
    }

    /// Notes that the run came to its end.
    pub fn finish(&self) -> Result<()> {
        Ok(replace(&self.path.join(FINISHED), now() + "\n")?)
    }
}
