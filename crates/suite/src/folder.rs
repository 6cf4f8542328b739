//! A run's output folder. `docs/results.md` describes its files.
//!
//! A job counts as done when its line is in `jobs.jsonl`, which is written after its logs and records. The summary is
//! made from those lines, and replaced whole.

use crate::config::Source;
use crate::hosts::Host;
use crate::outcome::Entry;
use crate::summary::{Summary, left_out};
use anyhow::{Context, Result, bail, ensure};
use nodebench::NodeInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use record::{Fields, json};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

/// The version of the folder's format that this release writes.
const FORMAT: u32 = 1;
/// The file that describes a node.
pub const NODE_INFO: &str = "sys_info.json";
const FINISHED: &str = "finished.txt";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':');

/// `run.json`: what was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The folder's format.
    pub format: u32,
    /// When the run began.
    pub started: String,
    /// The build that began it.
    pub shakedown: String,
    /// The config.
    pub config: Source,
    /// The nodes.
    pub hosts: Vec<Host>,
    /// The text of `--topology`.
    pub topology: Option<String>,
}

impl Request {
    /// A request of this build, made now.
    pub fn new(config: Source, hosts: Vec<Host>, topology: Option<String>) -> Self {
        Self {
            format: FORMAT,
            started: record::now(),
            shakedown: nodebench::info::build(),
            config,
            hosts,
            topology,
        }
    }

    /// Reads a folder's.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("run.json");
        let read = || anyhow::Ok(serde_json::from_slice::<Self>(&fs::read(&path)?)?);
        let request = read().with_context(|| format!("there is no run: {}", path.display()))?;
        ensure!(
            request.format <= FORMAT,
            "{} is from a later release of Shakedown",
            path.display()
        );
        Ok(request)
    }
}

/// The jobs that are done.
pub struct Journal {
    file: File,
    /// The latest entry for each job.
    pub entries: BTreeMap<[usize; 3], Entry>,
}

/// An output folder, which no other run can use while this lives.
pub struct Folder {
    path: PathBuf,
    journal: Mutex<Journal>,
}

/// Where folders go by default.
pub const OUTPUTS: &str = "outputs";

/// A path for a new folder, named by the time.
pub fn fresh_path() -> PathBuf {
    let name = record::now()
        .trim_end_matches('Z')
        .replace('T', "_")
        .replace(':', "-");
    let names = [name.clone()]
        .into_iter()
        .chain((2..).map(|number| format!("{name}_{number}")));
    names
        .map(|name| Path::new(OUTPUTS).join(name))
        .find(|path| !path.exists())
        .unwrap_or_default()
}

/// Any name as one harmless part of a path.
fn component(name: &str) -> String {
    let escaped = utf8_percent_encode(name, ESCAPED).to_string();
    escaped
        .strip_prefix('.')
        .map_or(escaped.clone(), |rest| format!("%2E{rest}"))
}

/// A node's file, from the run's folder. It is in the folders that the parts of `benchmark` name.
pub fn place_of(node: &str, benchmark: &str, name: &str) -> PathBuf {
    PathBuf::from_iter(
        ["nodes", node]
            .into_iter()
            .chain(benchmark.split('/'))
            .map(component),
    )
    .join(name)
}

/// The latest entry for each job, and the bytes of the lines that are whole.
fn journal(path: &Path) -> Result<(BTreeMap<[usize; 3], Entry>, usize)> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    // A line that a kill or a full disk cut short is of a job that is not done.
    let whole = bytes
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |last| last + 1);
    let entry = |(line, number): (&[u8], usize)| {
        let entry: Entry =
            serde_json::from_slice(line).with_context(|| format!("{}:{number}", path.display()))?;
        Ok((entry.key, entry))
    };
    Ok((
        bytes[..whole]
            .split_inclusive(|&byte| byte == b'\n')
            .zip(1..)
            .map(entry)
            .collect::<Result<_>>()?,
        whole,
    ))
}

/// The jobs of a folder that are done.
pub fn read_journal(folder: &Path) -> Result<BTreeMap<[usize; 3], Entry>> {
    journal(&folder.join("jobs.jsonl")).map(|(entries, _)| entries)
}

/// Whether a folder's run came to its end.
pub fn is_finished(folder: &Path) -> bool {
    folder.join(FINISHED).exists()
}

impl Folder {
    /// Notes that the run came to its end.
    pub fn finish(&self) -> Result<()> {
        Ok(record::replace(
            &self.path.join(FINISHED),
            record::now() + "\n",
        )?)
    }

    /// Starts a run in a folder that is new or empty.
    pub fn create(path: &Path, request: &Request) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
        if path.read_dir()?.next().is_some() {
            bail!(
                "{} is not empty, and is never overwritten: name another --output-dir, or --resume",
                path.display()
            );
        }
        let folder = Self::open(path)?;
        record::replace(
            &path.join("run.json"),
            serde_json::to_string_pretty(request)? + "\n",
        )?;
        Ok(folder)
    }

    /// Opens a folder to go on with its run.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.join("jobs.jsonl");
        let file = File::options()
            .append(true)
            .create(true)
            .open(&name)
            .with_context(|| format!("cannot write {}", name.display()))?;
        // Some parallel file systems have no locks, which is no reason to refuse.
        ensure!(
            !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)),
            "another run is using {}",
            path.display()
        );
        let (entries, whole) = journal(&name)?;
        file.set_len(whole as u64)?;
        Ok(Self {
            path: path.to_owned(),
            journal: Mutex::new(Journal { file, entries }),
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The jobs that are done.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal
            .lock()
            .expect("no thread panics with the journal")
    }

    /// Writes a file of a node.
    pub fn write(&self, node: &str, benchmark: &str, name: &str, text: &str) -> Result<()> {
        let file = self.path.join(place_of(node, benchmark, name));
        let folder = file.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(record::replace(&file, text)?)
    }

    /// Marks a job as done.
    pub fn commit(&self, entry: Entry) -> Result<()> {
        let (line, mut journal) = (serde_json::to_string(&entry)? + "\n", self.journal());
        let length = journal.file.metadata()?.len();
        if let Err(error) = journal.file.write_all(line.as_bytes()) {
            let _ = journal.file.set_len(length);
            bail!(
                "cannot write {}: {error}",
                self.path.join("jobs.jsonl").display()
            );
        }
        journal.entries.insert(entry.key, entry);
        Ok(())
    }

    /// Writes the summary of the jobs that are done, and what a diagnosis needs beyond its numbers.
    pub fn summarise(&self, hosts: &[Host], infos: &[Option<NodeInfo>]) -> Result<()> {
        let journal = self.journal();
        journal.file.sync_data()?;
        let summary = Summary::new(
            hosts.iter().map(|host| host.name.as_str()),
            journal.entries.values(),
        );
        let senses = summary.figures().into_iter().filter_map(|(metric, _)| {
            metric.sense.as_ref().map(|(unit, better)| {
                (metric.name.clone(), json!({"unit": unit, "better": better}))
            })
        });
        let kinds = hosts
            .iter()
            .zip(infos)
            .filter_map(|(host, info)| Some((host.name.clone(), json!(info.as_ref()?.kind()))));
        let suspects = journal
            .entries
            .values()
            .flat_map(|entry| &entry.outcomes)
            .flat_map(|outcome| &outcome.suspects);
        let notes = json!({
            "format": FORMAT,
            "metrics": Fields::from_iter(senses),
            "kinds": Fields::from_iter(kinds),
            "suspects": Vec::from_iter(suspects),
            "skipped": left_out(journal.entries.values()),
        });
        record::replace(&self.path.join("results-summary.jsonl"), summary.lines())?;
        Ok(record::replace(
            &self.path.join("results-notes.json"),
            format!("{notes:#}\n"),
        )?)
    }
}
