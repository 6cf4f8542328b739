//! Each figure and node over many runs, and the run in which a change began.
//! `docs/results/repair.md` gives the method.

mod episodes;
mod fleet;
mod parts;
mod snapshot;

use crate::results::FigureId;
use base::hostlist;
pub use episodes::Episode;
use indexmap::IndexMap;
use itertools::Itertools;
use record::{Better, Part};
pub use snapshot::Snapshot;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The chance of a false alarm about the fleet, and again about its parts.
const RISK: f64 = 0.005;
/// With fewer runs, nothing shows how a fleet varies from one to the next.
pub const FEWEST_RUNS: usize = 5;

/// One figure over the runs. Each list has an entry for each run.
pub struct Course {
    /// Its benchmark and label.
    pub title: String,
    /// Its unit.
    pub unit: String,
    /// Which way it improves.
    pub better: Better,
    /// The median place, in the runs that had most of the fleet.
    pub medians: Vec<Option<f64>>,
    /// The values of each part that lies in a node.
    pub parts: BTreeMap<Part, Vec<Option<f64>>>,
}

/// How a figure changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// At once.
    Step,
    /// A little in each run.
    Drift,
}

/// A change beyond the noise.
#[derive(Debug)]
pub struct Change {
    /// The number of its figure in [`History::courses`].
    pub course: usize,
    /// The parts that changed, from the worst. There are none for the fleet as a whole.
    pub parts: Vec<Part>,
    /// How it changed.
    pub shape: Shape,
    /// From the run in which it began to the one in which it was over, or past the last.
    pub runs: Range<usize>,
    /// How many times better the figure was then than otherwise.
    pub ratio: f64,
}

/// Runs, in the order of their starts.
pub struct History {
    /// The runs.
    pub runs: Vec<Snapshot>,
    /// Their figures.
    pub courses: Vec<Course>,
    /// What changed, from the earliest.
    pub changes: Vec<Change>,
    /// The parts that were blamed without a figure that shows it, from the earliest.
    pub episodes: Vec<Episode>,
}

impl Course {
    /// A logarithm that is greater for a better value.
    fn goodness(&self, value: f64) -> f64 {
        self.better.ratio(value.max(1e-12), 1.0).ln()
    }
}

fn courses(runs: &mut [Snapshot]) -> Vec<Course> {
    let count = runs.len();
    let most_nodes = runs.iter().map(|run| run.nodes).max().unwrap_or(0);
    let mut courses: IndexMap<FigureId, Course> = IndexMap::new();
    for (number, run) in runs.iter_mut().enumerate() {
        // A retest's few nodes do not speak for the fleet.
        run.is_of_fleet = 4 * run.nodes > 3 * most_nodes;
        for figure in std::mem::take(&mut run.figures) {
            let course = courses.entry(figure.id).or_insert_with(|| Course {
                title: figure.title,
                unit: figure.unit,
                better: figure.better,
                medians: vec![None; count],
                parts: BTreeMap::new(),
            });
            if run.is_of_fleet {
                course.medians[number] = Some(figure.median);
            }
            for (part, value) in figure.parts {
                course
                    .parts
                    .entry(part)
                    .or_insert_with(|| vec![None; count])[number] = Some(value);
            }
        }
    }
    courses.into_values().collect()
}

impl History {
    /// Finds the changes. A part's must be over the tolerance, and the fleet's over half of it.
    pub fn new(mut runs: Vec<Snapshot>, tolerance: f64) -> Self {
        runs.sort_by(|a, b| (&a.started, &a.name).cmp(&(&b.started, &b.name)));
        let courses = courses(&mut runs);
        let all_parts: usize = courses.iter().map(|course| course.parts.len()).sum();
        let mut changes = Vec::new();
        for (number, course) in courses.iter().enumerate() {
            let floor = crate::peers::allowed_distance(course.better, tolerance);
            changes.extend(fleet::change(
                number,
                course,
                floor,
                RISK / courses.len() as f64,
            ));
            changes.extend(parts::changes(
                number,
                course,
                &runs,
                floor,
                RISK / all_parts as f64,
            ));
        }
        changes.sort_by(|a, b| {
            a.runs
                .start
                .cmp(&b.runs.start)
                .then(a.ratio.total_cmp(&b.ratio))
        });
        Self {
            episodes: episodes::find(&runs, &changes),
            runs,
            courses,
            changes,
        }
    }

    /// What was different in a run from the one before, on these nodes or else on any.
    pub fn differences(&self, run: usize, nodes: Option<&BTreeSet<&str>>) -> Vec<String> {
        let Some(now) = self.runs.get(run) else {
            return Vec::new();
        };
        let mut changed: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (node, facts) in &now.facts {
            if nodes.is_some_and(|nodes| !nodes.contains(&**node)) {
                continue;
            }
            let Some(earlier) = self.runs[..run]
                .iter()
                .rev()
                .find_map(|one| one.facts.get(node))
            else {
                continue;
            };
            for ((fact, old), new) in crate::facts::FACTS
                .iter()
                .zip(earlier.iter())
                .zip(facts.iter())
            {
                if !fact.agree(old, new) {
                    let text = format!(
                        "{} went from {} to {}",
                        fact.name,
                        fact.shown(old),
                        fact.shown(new)
                    );
                    changed.entry(text).or_default().push(node);
                }
            }
        }
        let by_size = changed
            .into_iter()
            .sorted_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
        let mut lines = by_size
            .map(|(text, nodes)| format!("{text} on {}", hostlist::brief(hostlist::sorted(nodes))))
            .collect_vec();
        if now.is_of_fleet
            && let Some(before) = self.runs[..run].iter().rfind(|one| one.is_of_fleet)
        {
            if before.nodes != now.nodes && nodes.is_none() {
                lines.push(format!(
                    "the run had {} nodes, and not {}",
                    now.nodes, before.nodes
                ));
            }
            lines.extend(
                now.settings
                    .difference(&before.settings)
                    .map(|text| format!("new: {text}")),
            );
            lines.extend(
                before
                    .settings
                    .difference(&now.settings)
                    .map(|text| format!("gone: {text}")),
            );
        }
        lines
    }
}
