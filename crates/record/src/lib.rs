//! What a run leaves: records of figures and suspects, descriptions of nodes, and a suite's folder.
//!
//! A [`Record`] is one JSON object for each run of a benchmark. Its [`Measurement`]s have [`Tags`],
//! which say what each is for and which [`Part`] it is of. A [`Suspect`] is a finding about a part.
//!
//! Records are stored data. A field may be added, with a default; none may be removed or change its
//! meaning without a new [`SCHEMA`] and a migration. Users' programs build these structs field by
//! field, so a new field goes in `details`, behind a typed method. `docs/results/record.md` describes them.

mod details;
mod file;
mod format1;
mod measurement;
mod node;
mod part;
mod settings;
mod suspect;
mod tags;

// These three serve the driver, and are no part of the interface that benchmarks are written on.
#[doc(hidden)]
pub mod folder;
#[doc(hidden)]
pub mod health;
#[doc(hidden)]
pub mod superbench;

pub use details::{PairMap, Storage, Transport};
pub use file::{Destination, parse, parse_json, read, read_text, replace, replace_with};
pub use measurement::{Better, Measurement, Percentiles, Stats};
pub use node::{Device, GpuStatus, NodeInfo};
pub use part::Part;
pub use settings::{is_setting, is_tuning, settings_in};
pub use suspect::{Fault, Suspect};
pub use tags::{Role, Subject, Sweep, Tags};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// The version of the format that this release writes.
pub const SCHEMA: u32 = 1;

/// The case of the figure that holds the wall time of a site's own program.
pub const WALL_TIME: &str = "seconds";

/// The metric of a figure whose case says all that is known of it.
pub const UNNAMED_METRIC: &str = "value";

/// Shakedown's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The commit that it was built from, or `unknown`. A debug build says `debug`.
pub const COMMIT: &str = env!("SHAKEDOWN_COMMIT");

/// What compiled it.
pub const COMPILER: &str = env!("SHAKEDOWN_COMPILER");

/// What tells one build of Shakedown from another.
pub fn build() -> String {
    format!("{VERSION} ({COMMIT})")
}

/// The present moment, in RFC 3339 form and UTC.
pub fn now() -> String {
    jiff::Timestamp::now().strftime(TIME_FORM).to_string()
}

const TIME_FORM: &str = "%Y-%m-%dT%H:%M:%SZ";

/// The seconds since 1970 of such a moment.
pub fn time_seconds(text: &str) -> Option<u32> {
    text.parse::<jiff::Timestamp>()
        .ok()?
        .as_second()
        .try_into()
        .ok()
}

/// The moment that is so many seconds since 1970, in the same form.
pub fn time_text(seconds: u32) -> String {
    let moment = jiff::Timestamp::from_second(seconds.into()).expect("it is before 2107");
    moment.strftime(TIME_FORM).to_string()
}

/// Named JSON values, in the order they were given.
pub type Fields = Map<String, Value>;

/// Builds [`Fields`] as `serde_json::json!` builds an object.
#[macro_export]
macro_rules! fields {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::Fields::from_iter([$(($key.to_owned(), $crate::json!($value))),*])
    };
}
#[doc(hidden)]
pub use serde_json::json;

/// One run of one benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The format's version.
    pub schema: u32,
    /// The program's name.
    pub benchmark: String,
    /// What is needed to repeat the run.
    pub job: Job,
    /// What the placement knew of the interconnect.
    pub topology: Topology,
    /// The figures.
    pub results: Vec<Measurement>,
    /// The cases that this job could not run.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// What was verified. One failure makes the exit status 1.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// What a reader should know before trusting the figures.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Fields particular to the benchmark, such as Sparkler's `hash`.
    #[serde(flatten)]
    pub details: Fields,
}

impl Record {
    /// A record with no results yet.
    pub fn new(benchmark: &str, job: Job) -> Self {
        Self {
            schema: SCHEMA,
            benchmark: benchmark.to_owned(),
            job,
            topology: Topology {
                source: "none".to_owned(),
                details: Fields::new(),
            },
            results: Vec::new(),
            skipped: Vec::new(),
            checks: Vec::new(),
            warnings: Vec::new(),
            details: Fields::new(),
        }
    }

    /// Whether every check passed.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }

    /// Adds one outcome to the check of that name. A check keeps its first failure.
    pub fn check(&mut self, name: &str, failure: Option<String>) {
        let outcome = Check {
            name: name.to_owned(),
            passed: failure.is_none(),
            detail: failure,
        };
        match self.checks.iter_mut().find(|check| check.name == name) {
            Some(check) if check.passed => *check = outcome,
            Some(_) => {}
            None => self.checks.push(outcome),
        }
    }
}

/// The job that ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: usize,
    /// The nodes, in the order of their first ranks.
    pub hosts: Vec<String>,
    /// The number of ranks on each of `hosts`.
    pub ranks_per_host: Vec<usize>,
    /// Where the names came from: `SHAKEDOWN_HOST`, `SLURMD_NODENAME` or `hostname`.
    pub host_source: String,
    /// The MPI library and its version.
    pub mpi: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// When the run began, in RFC 3339 form and UTC.
    pub started: String,
    /// Shakedown's version.
    pub version: String,
    /// The commit that it was built from, or `unknown`.
    pub commit: String,
    /// Rank 0's processor.
    pub cpu: String,
    /// The CPUs that each rank on rank 0's node may run on.
    pub binding: Vec<String>,
    /// What started the ranks.
    pub launcher: String,
    /// Rank 0's settings of MPI and the libraries beneath it.
    pub environment: BTreeMap<String, String>,
}

impl Job {
    /// A job of this build that starts now, of which nothing else is known yet.
    pub fn starting(command: Vec<String>) -> Self {
        Self {
            command,
            started: now(),
            version: VERSION.to_owned(),
            commit: COMMIT.to_owned(),
            ..Self::default()
        }
    }
}

/// The interconnect's description.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// Its format, or `probe` or `none`.
    pub source: String,
    /// The files that were read, and counts of what they hold.
    #[serde(flatten)]
    pub details: Fields,
}

/// A value as text, without the quotes of a string.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A case that did not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// Its name.
    pub case: String,
    /// What the job lacked.
    pub reason: String,
}

/// Something that was verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// What was verified, such as `payload`.
    pub name: String,
    /// Whether it held every time.
    pub passed: bool,
    /// The first failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}
