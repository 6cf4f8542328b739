//! How a record was made. Thousands of records have the same setup, which is kept once.

use itertools::Itertools;
use record::{Record, plain};

/// The flags that name temporary files or the job's partners, and so differ between like runs.
const INCIDENTAL_FLAGS: [&str; 5] = ["--json", "--pair", "--label", "--server", "--meet"];
/// Parts of the names of variables that the driver or the scheduler sets for each process.
const INCIDENTAL_VARIABLES: [&str; 2] = ["SHAKEDOWN_", "_VISIBLE_"];

/// How a record was made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setup {
    /// The benchmark's name in the config, or else the program's.
    pub benchmark: String,
    /// The number of its conditions in [`Results::conditions`](super::Results::conditions).
    pub conditions: u32,
    /// The settings of MPI and its libraries that somebody chose, as `NAME=value`.
    pub tuning: Vec<String>,
    /// Whether the offeror placed any of its ranks by hand.
    pub by_hand: bool,
    /// Its command, launcher and binding.
    pub command: String,
    /// Shakedown's version and commit.
    pub build: String,
    /// The MPI library.
    pub mpi: String,
    /// The folders and block devices that were tested.
    pub storage: Vec<String>,
    /// The processor.
    pub cpu: String,
    /// The topology's format and size. It is empty where there was none.
    pub topology: String,
}

fn tuning(record: &Record) -> Vec<String> {
    let mut settings = Vec::new();
    for (name, value) in &record.job.environment {
        let is_incidental = INCIDENTAL_VARIABLES.iter().any(|part| name.contains(part));
        if !is_incidental && !launch::is_own_setting(name) {
            settings.push(format!("{name}={value}"));
        }
    }
    settings
}

/// A word of a command, with any path in it cut to the file's name.
fn without_folders(word: &str) -> String {
    match (word.split_once('/'), word.rsplit_once('/')) {
        (Some((before, _)), Some((_, name))) => format!("{}{name}", before.trim_end_matches('.')),
        _ => word.to_owned(),
    }
}

fn command(record: &Record) -> String {
    let job = &record.job;
    let is_telling = |word: &&String| {
        !INCIDENTAL_FLAGS.iter().any(|flag| word.starts_with(flag)) && !word.ends_with(".json")
    };
    // The words of a site's own program are as the config gave them, and each of them tells.
    let words = if record
        .results
        .iter()
        .any(|figure| figure.case == record::WALL_TIME)
    {
        job.command
            .iter()
            .map(|word| launch::quote(&word.replace('\0', "")))
            .join(" ")
    } else {
        let telling = job.command.iter().filter(is_telling);
        telling.map(|word| without_folders(word)).join(" ")
    };
    let cpus = job.binding.join(" ");
    if job.launcher.is_empty() {
        format!("{words} (on CPUs {cpus})")
    } else {
        format!(
            "{words} (a job of {} by {}, on CPUs {cpus})",
            job.ranks, job.launcher
        )
    }
}

fn topology(record: &Record) -> String {
    let source = &record.topology.source;
    match record.topology.details.get("switches") {
        _ if source == "none" => String::new(),
        Some(count) => format!("{source}, {} switches", plain(count)),
        None => source.clone(),
    }
}

impl Setup {
    pub(super) fn of(record: &Record, benchmark: &str, conditions: u32, by_hand: bool) -> Self {
        Self {
            benchmark: benchmark.to_owned(),
            conditions,
            tuning: tuning(record),
            by_hand,
            command: command(record),
            build: format!("{} {}", record.job.version, record.job.commit),
            mpi: record.job.mpi.clone(),
            storage: record.storage().iter().map(ToString::to_string).collect(),
            cpu: record.job.cpu.clone(),
            topology: topology(record),
        }
    }
}
