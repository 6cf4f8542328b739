//! What a folder holds: a suite's results, or records of runs made by hand.
//!
//! Records are read one at a time and dropped, so memory grows with the measurements alone.

mod builder;
mod descriptions;
mod family;
mod figure;
mod from_records;
mod from_run;
mod from_summary;
mod setup;

use anyhow::{Context, Result};
use base::hostlist;
pub use family::Family;
pub use figure::{Extras, Figure, FigureId, Place, Sample, Tail};
use indexmap::{IndexMap, IndexSet};
use record::folder::Status;
use record::{NodeInfo, PairMap, Suspect};
pub use setup::Setup;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

/// Something that went wrong or did not run.
#[derive(Clone, Debug)]
pub struct Trouble {
    /// Whether it was skipped, failed, or lost its nodes.
    pub status: Status,
    /// The benchmark. It is `None` for a trouble of the whole folder, which may concern any.
    pub benchmark: Option<String>,
    /// The nodes that had it.
    pub nodes: Vec<String>,
    /// What happened.
    pub reason: String,
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.benchmark {
            Some(benchmark) => write!(
                out,
                "{benchmark} on {}: {}",
                hostlist::brief(&self.nodes),
                self.reason
            ),
            None => out.write_str(&self.reason),
        }
    }
}

/// Something that a benchmark's record says in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    /// The benchmark.
    pub benchmark: String,
    /// What it says.
    pub text: String,
}

/// A case that a benchmark's job could not run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SkippedCase {
    /// The benchmark.
    pub benchmark: String,
    /// The case.
    pub case: String,
    /// What the job lacked.
    pub reason: String,
    /// Whether the job ran other cases.
    pub is_one_of_several: bool,
}

/// How one run of a benchmark ended on each node that tried it.
#[derive(Debug, Default)]
pub struct Attempt {
    /// The benchmark.
    pub benchmark: String,
    /// The numbers of the nodes that tried it.
    pub nodes: BTreeSet<usize>,
    /// What went wrong, on those where something did.
    pub failures: BTreeMap<usize, String>,
}

/// A fleet's results.
#[derive(Debug, Default)]
pub struct Results {
    /// The folder's name.
    pub name: String,
    /// Whether the records were made by hand, so that no plan says what should be there.
    pub is_by_hand: bool,
    /// When the first record's run began.
    pub started: Option<String>,
    /// The nodes.
    pub nodes: IndexSet<String>,
    /// What each node said of itself.
    pub infos: BTreeMap<String, NodeInfo>,
    /// What each said after the benchmarks.
    pub infos_after: BTreeMap<String, NodeInfo>,
    /// What good nodes read. Without it, each node's health is judged by its peers'.
    pub health_baseline: Option<crate::health::Baseline>,
    /// Each node's kind of hardware.
    pub kinds: HashMap<String, String>,
    /// The figures, benchmark by benchmark.
    pub figures: Vec<Figure>,
    /// Each different list of the conditions that must agree for figures to mean the same.
    pub conditions: IndexSet<Vec<(String, String)>>,
    /// Each different way in which a record was made.
    pub setups: IndexSet<Setup>,
    /// The parts that benchmarks blamed.
    pub suspects: Vec<Suspect>,
    /// The failed checks and jobs, and the files that cannot be read.
    pub failures: Vec<Trouble>,
    /// The benchmarks that nodes skipped.
    pub skips: Vec<Trouble>,
    /// Each run of each benchmark.
    pub attempts: IndexMap<String, Attempt>,
    /// The config's keys that each node sat out through no fault of its own.
    pub excused: BTreeMap<String, BTreeSet<String>>,
    /// The cases that jobs could not run.
    pub skipped_cases: IndexSet<SkippedCase>,
    /// The records' warnings.
    pub warnings: IndexSet<Remark>,
    /// The warnings that say that a placement flatters, or that a figure is not plausible.
    pub cautions: IndexSet<Remark>,
    /// What searches for suspects could not judge.
    pub blind_spots: IndexSet<Remark>,
    /// The last figures between all pairs of nodes.
    pub pair_map: Option<PairMap>,
    /// Whether the journal's records are not all there, so that only the summary has every figure.
    pub lacks_records: bool,
    /// Whether a benchmark looked for suspects by itself.
    pub has_search_for_suspects: bool,
    /// How far it came, if it is a run with a duration.
    pub soak: Option<record::folder::Soak>,
    /// The doubtful parts, measured again beside good ones. They count in no figure.
    pub recheck: Option<Box<Results>>,
}

impl Results {
    /// Reads a run's folder, or any folder of records.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder
            .canonicalize()
            .with_context(|| folder.display().to_string())?;
        let mut results = if record::folder::holds_run(folder) {
            from_run::read(folder)?
        } else {
            from_records::read(folder)?
        };
        results.name = path.file_name().unwrap_or_default().display().to_string();
        results.read_recheck(folder)?;
        Ok(results)
    }

    /// Adds the recheck of the run in this folder, if it has one that came to its end.
    pub fn read_recheck(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(record::folder::RECHECK);
        if !self.is_by_hand && record::folder::is_finished(&path) {
            self.recheck = Some(Box::new(from_run::read(&path)?));
        }
        Ok(())
    }

    /// The benchmarks that gave any figure.
    pub fn measured_benchmarks(&self) -> HashSet<&str> {
        self.figures
            .iter()
            .map(|figure| figure.id.benchmark.as_str())
            .collect()
    }

    /// The skips of benchmarks that other nodes ran.
    pub fn gaps(&self) -> Vec<&Trouble> {
        let measured = self.measured_benchmarks();
        let is_gap = |skip: &&Trouble| {
            skip.benchmark
                .as_deref()
                .is_some_and(|name| measured.contains(name))
        };
        self.skips.iter().filter(is_gap).collect()
    }

    /// The figures that count in a score.
    pub fn headlines(&self) -> impl Iterator<Item = &Figure> {
        self.figures.iter().filter(|figure| figure.is_headline())
    }

    /// The benchmarks that gave each warning or skipped each case, by its text.
    pub fn remarks(&self) -> BTreeMap<String, IndexSet<&str>> {
        let mut remarks: BTreeMap<String, IndexSet<&str>> = BTreeMap::new();
        for warning in &self.warnings {
            remarks
                .entry(warning.text.clone())
                .or_default()
                .insert(&warning.benchmark);
        }
        for skipped in &self.skipped_cases {
            if skipped.is_one_of_several {
                let text = format!("{} skipped: {}", skipped.case, skipped.reason);
                remarks.entry(text).or_default().insert(&skipped.benchmark);
            }
        }
        remarks
    }
}
