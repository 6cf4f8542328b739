//! SuperBench's flat names, and the summary file that holds them.
//!
//! Names are written and read here and nowhere else. Everything else works on typed figures.

mod guess;
mod name;
mod read;
mod write;

pub use guess::{guess_direction, guess_tags};
pub use name::{Name, PairLabel, config_key, named_values, split_rank, without_tag};
pub use read::{Entry, Summary, read_baseline};
pub use write::SummaryWriter;

use crate::{Better, Role, Subject, Suspect};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The file that has a line of names and numbers for each node.
pub const SUMMARY_FILE: &str = "results-summary.jsonl";
/// The file beside it that has what the names cannot say.
pub const NOTES_FILE: &str = "results-notes.json";

/// A number of the summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Its full name.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// Its unit, and which way it improves. It is `None` for what is no figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sense: Option<(String, Better)>,
    /// The tags that a diagnosis needs. The first releases wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<NotedTags>,
}

/// Those of a figure's [`Tags`](crate::Tags) that a diagnosis needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotedTags {
    /// What the figure is for.
    pub role: Role,
    /// The part that it is of.
    pub of: Subject,
    /// What it has in common with the other parts' figures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
}

/// What the notes say of one metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// Its unit.
    pub unit: String,
    /// Which way it improves.
    pub better: Better,
    /// Its tags. The first releases wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<NotedTags>,
}

/// The contents of [`NOTES_FILE`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The folder's format.
    pub format: u32,
    /// The note for each figure's name. The figures of all pairs share one, under the name without
    /// its pair.
    pub metrics: IndexMap<String, Note>,
    /// Each node's kind of hardware.
    pub kinds: IndexMap<String, String>,
    /// The parts that benchmarks blamed.
    pub suspects: Vec<Suspect>,
    /// The benchmarks that each node sat out through no fault of its own.
    pub skipped: BTreeMap<String, BTreeSet<String>>,
}

impl Notes {
    /// The note for a metric, if it is a figure.
    pub fn of(&self, name: &str) -> Option<&Note> {
        self.metrics
            .get(name)
            .or_else(|| self.metrics.get(&Name::parse(name).without_pair()))
    }
}

impl Metric {
    /// A number that is no figure.
    pub fn fact(name: &Name, value: f64) -> Self {
        Self {
            name: name.to_string(),
            value,
            sense: None,
            tags: None,
        }
    }
}
