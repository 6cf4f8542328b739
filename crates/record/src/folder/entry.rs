//! What came of one job, node by node: a line of the journal.

use crate::superbench::Metric;
use crate::{Part, Suspect, format1};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A job's place in the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "[usize; 3]", into = "[usize; 3]")]
pub struct JobKey {
    /// The number of its step.
    pub step: usize,
    /// The number of its round in that step.
    pub round: usize,
    /// Its number in that round.
    pub job: usize,
}

impl From<[usize; 3]> for JobKey {
    fn from([step, round, job]: [usize; 3]) -> Self {
        Self { step, round, job }
    }
}

impl From<JobKey> for [usize; 3] {
    fn from(key: JobKey) -> Self {
        [key.step, key.round, key.job]
    }
}

/// One finished job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Its place in the plan.
    pub key: JobKey,
    /// The name of its step.
    pub benchmark: String,
    /// What happened on each node.
    pub outcomes: Vec<Outcome>,
    /// The records that it gave.
    pub records: Vec<Kept>,
}

/// A record in the folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// Its path from the folder.
    pub file: PathBuf,
    /// The nodes that it is of, with the rank where they have several, for people to read.
    pub place: String,
    /// The process or MPI job that wrote it. The first releases gave only the place.
    #[serde(default)]
    pub part: Option<Part>,
}

impl Kept {
    /// The process or MPI job that wrote it.
    pub fn writer(&self) -> Part {
        match &self.part {
            Some(part) => part.clone(),
            None => format1::place_part(&self.place),
        }
    }
}

/// How a process ended, from best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It gave its figures. It may have named suspects.
    #[default]
    Passed,
    /// It could not run there, and nothing is wrong.
    Skipped,
    /// It crashed, took too long, or failed a check.
    Failed,
    /// Its node could not be reached. Resuming tries it again.
    Lost,
}

impl Status {
    /// Whether something went wrong.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Lost)
    }
}

/// What one process did on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The node's name.
    pub node: String,
    /// How it ended.
    pub status: Status,
    /// Why it did not pass.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Whether it was skipped for the job's sake, and not for something that the node lacks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_excused: bool,
    /// Its part of the node's line in the summary. The return codes come first.
    pub metrics: Vec<Metric>,
    /// Its record's warnings and skipped cases.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The parts that its record blames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Suspect>,
}
