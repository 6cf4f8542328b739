//! What a diagnosis found, and its lines.

use super::Recheck;
use crate::{Cell, Results, Table};
use base::hostlist;
use itertools::Itertools;
use record::Suspect;
use record::superbench::config_key;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// A line gives so many of the findings about its part.
const FINDINGS_SHOWN: usize = 3;

/// So many divisions, and so many broken figures, get a line.
const LINES_SHOWN: usize = 4;

/// Whether all is well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Every part was compared, and none is beyond the tolerance.
    Good,
    /// There are suspects.
    Bad,
    /// Neither was shown.
    CannotTell,
}

/// What a fleet's results show.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The findings. Those about one part stand together.
    pub suspects: Vec<Suspect>,
    /// What was covered, and what else a reader should know.
    pub notes: Vec<String>,
    /// What keeps a verdict without suspects from being an all-clear.
    pub reservations: Vec<String>,
    /// Each way in which the fleet falls into two groups that its hardware does not explain.
    pub divisions: Vec<String>,
    /// The figures that are zero or less in most places, and so name none.
    pub broken: Vec<String>,
    /// Whether no benchmark gave a figure.
    pub is_empty: bool,
    /// By benchmark, what is worth measuring again. It is empty once that has been done.
    pub rechecks: BTreeMap<String, Recheck>,
    /// The benchmarks that failed on most nodes, and so name none.
    pub failing: BTreeSet<String>,
    /// The nodes to keep jobs off.
    pub nodes_to_exclude: BTreeSet<String>,
}

impl Verdict {
    pub(super) fn finish(&mut self, results: &Results) {
        self.is_empty = results.figures.is_empty();
        for division in self.divisions.iter().take(LINES_SHOWN) {
            self.notes.push(format!("two groups: {division}"));
        }
        self.notes
            .extend(self.broken.iter().take(LINES_SHOWN).cloned());
        for key in &self.failing {
            let mut blaming = results
                .suspects
                .iter()
                .filter_map(|suspect| suspect.benchmark.as_deref());
            if !blaming.any(|benchmark| config_key(benchmark) == key) {
                let text = format!("{key} failed on most nodes");
                self.notes
                    .push(format!("{text}, which names no one of them"));
                self.reservations.push(text);
            }
        }
        self.suspects
            .sort_by_cached_key(|suspect| (suspect.part.name(), suspect.kind().to_owned()));
        for suspect in &mut self.suspects {
            add_marks(suspect, results);
        }
        for suspect in &self.suspects {
            // A comparison can blame a host that was only tried from the fleet, such as a gateway.
            if let Some(node) = suspect.node_to_exclude()
                && (suspect.benchmark.is_some() || results.nodes.contains(node))
            {
                self.nodes_to_exclude.insert(node.to_owned());
            }
        }
    }

    /// Whether something was measured, and nothing was found. There may be reservations.
    pub fn is_clean(&self) -> bool {
        !self.is_empty
            && self.suspects.is_empty()
            && self.failing.is_empty()
            && self.divisions.is_empty()
            && self.broken.is_empty()
    }

    /// Whether all is well.
    pub fn answer(&self) -> Answer {
        if !self.suspects.is_empty() {
            Answer::Bad
        } else if self.is_clean() && self.reservations.is_empty() {
            Answer::Good
        } else {
            Answer::CannotTell
        }
    }

    /// The last line of a verdict that has no suspects.
    pub fn conclusion(&self) -> String {
        if self.is_empty {
            "Cannot tell: nothing was measured".to_owned()
        } else if let Some(first) = self.broken.first() {
            format!("Cannot tell: {first}")
        } else if !self.divisions.is_empty() {
            "Cannot tell: the fleet falls into two groups that its hardware does not explain; find \
             what sets them apart, or diagnose each alone"
                .to_owned()
        } else if self.reservations.is_empty() {
            "No suspects".to_owned()
        } else {
            format!("No suspects, but {}", self.reservations.join("; and "))
        }
    }

    /// The findings about each part. There is at least one in each.
    pub fn by_part(&self) -> impl Iterator<Item = &[Suspect]> {
        self.suspects
            .chunk_by(|a, b| a.part == b.part && a.fault == b.fault)
    }

    /// The first of the findings about one part, in a line.
    pub fn evidence(findings: &[Suspect]) -> String {
        // A reading says why a figure is slow, so it comes right after the first.
        let findings: Vec<&Suspect> = findings.iter().unique_by(|one| &one.evidence).collect();
        let (first, rest) = findings.split_at(1);
        let is_figure = |one: &&&Suspect| one.benchmark.as_deref() != Some(crate::health::SOURCE);
        let shown = first
            .iter()
            .chain(rest.iter().sorted_by_key(is_figure))
            .take(FINDINGS_SHOWN)
            .map(|one| one.full_evidence())
            .join("; ");
        if findings.len() > FINDINGS_SHOWN {
            return format!("{shown}; and {} more", findings.len() - FINDINGS_SHOWN);
        }
        shown
    }

    /// The start of a command that keeps a job off the suspects' nodes, if there are any.
    pub fn exclude_command(&self) -> Option<String> {
        if self.nodes_to_exclude.is_empty() {
            return None;
        }
        Some(launch::slurm::exclude_command(&hostlist::fold(
            hostlist::sorted(&self.nodes_to_exclude),
        )))
    }

    /// A row for each part, under the columns of a diagnosis by rules.
    pub fn table(&self) -> Table<'static> {
        let mut table = Table::new("Not Accept", &["index", "Category", "Defective Details"]);
        for findings in self.by_part() {
            let evidence = findings.iter().map(Suspect::full_evidence).join("; ");
            table.push(
                [
                    findings[0].part.name(),
                    findings[0].kind().to_owned(),
                    evidence,
                ]
                .map(Cell::Text),
            );
        }
        table
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for note in &self.notes {
            writeln!(out, "# {note}")?;
        }
        for findings in self.by_part() {
            writeln!(
                out,
                "SUSPECT {}: {}",
                findings[0].title(),
                Self::evidence(findings)
            )?;
        }
        if let Some(command) = self.exclude_command() {
            writeln!(out, "{command}")?;
        }
        if self.suspects.is_empty() {
            writeln!(out, "{}", self.conclusion())?;
        }
        Ok(())
    }
}

/// Adds to a GPU's evidence the serial, the slot and the address that it does not yet have.
fn add_marks(suspect: &mut Suspect, results: &Results) {
    if let record::Part::Gpu { host, index } = &suspect.part
        && let Some(info) = results.infos.get(host)
    {
        let mut marks = info.marks_of_gpu(*index);
        marks.retain(|mark| !suspect.evidence.contains(mark));
        if !marks.is_empty() {
            suspect.evidence += &format!(" [{}]", marks.join(", "));
        }
    }
}
