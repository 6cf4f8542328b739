//! What a history keeps of one run.

use crate::facts::FACTS;
use crate::results::FigureId;
use crate::{Results, peers};
use itertools::Itertools;
use record::{Better, Part, Suspect};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

/// One run starts at most so many episodes. With more, the fault is the fleet's.
const MOST_BLAMED: usize = 200;

pub(super) struct Figure {
    pub id: FigureId,
    pub title: String,
    pub unit: String,
    pub better: Better,
    pub median: f64,
    pub parts: Vec<(Part, f64)>,
}

/// One run.
pub struct Snapshot {
    /// Its folder's name.
    pub name: String,
    /// When it began.
    pub started: String,
    /// The number of its nodes.
    pub nodes: usize,
    /// Whether it had most of the nodes that any run had.
    pub is_of_fleet: bool,
    /// Its suspects, each as its kind and name.
    pub suspects: Vec<String>,
    /// The number of its failures.
    pub failures: usize,
    pub(super) suspect_nodes: BTreeSet<String>,
    pub(super) members: HashSet<String>,
    /// What could have blamed a part: the benchmarks that gave figures, and the readings of health.
    pub(super) sources: HashSet<String>,
    /// The first of the suspects that those named by themselves.
    pub(super) blamed: Vec<Suspect>,
    /// The parts of all those suspects, however many.
    pub(super) blamed_parts: HashSet<Part>,
    pub(super) figures: Vec<Figure>,
    /// For each node, the value of each of the [`FACTS`]. Nodes that agree share one list.
    pub(super) facts: BTreeMap<String, Arc<[String]>>,
    pub(super) settings: BTreeSet<String>,
}

fn settings(results: &Results) -> BTreeSet<String> {
    let mut settings = BTreeSet::new();
    for setup in &results.setups {
        settings.extend(setup.tuning.iter().cloned());
        settings.insert(setup.mpi.clone());
        for (name, value) in &results.conditions[setup.conditions as usize] {
            if name != "ranks" && name != "nodes" {
                settings.insert(format!("{} with {name} {value}", setup.benchmark));
            }
        }
    }
    settings.remove("");
    settings
}

impl Snapshot {
    /// Keeps a run's medians, and drops the rest.
    pub fn new(results: &Results, verdict: &peers::Verdict) -> Self {
        let mut figures = Vec::new();
        for family in results.families() {
            let mut parts = Vec::new();
            for sample in &family.places {
                if sample.is_sound && sample.place.part.node().is_some() {
                    parts.push((sample.place.part.clone(), sample.value));
                }
            }
            if family.places.iter().any(|sample| sample.is_sound) {
                figures.push(Figure {
                    title: family.title(),
                    unit: family.id.unit.clone(),
                    better: family.better(),
                    median: family.median,
                    parts,
                    id: family.id,
                });
            }
        }
        let mut lists: HashSet<Arc<[String]>> = HashSet::new();
        let mut facts = BTreeMap::new();
        for (node, info) in &results.infos {
            let list: Arc<[String]> = FACTS.iter().map(|fact| (fact.read)(info)).collect();
            let list = lists.get(&list).cloned().unwrap_or(list);
            lists.insert(list.clone());
            facts.insert(node.clone(), list);
        }
        let mut sources = results.measured_benchmarks();
        sources.extend([crate::health::SOURCE, record::folder::RAIL_TRIALS]);
        let blamed = verdict
            .suspects
            .iter()
            .filter(|one| one.benchmark.is_some());
        Self {
            members: results.nodes.iter().cloned().collect(),
            sources: sources.into_iter().map(str::to_owned).collect(),
            blamed_parts: blamed.clone().map(|one| one.part.clone()).collect(),
            blamed: blamed.take(MOST_BLAMED).cloned().collect(),
            name: results.name.clone(),
            started: results.started.clone().unwrap_or_default(),
            nodes: results.nodes.len(),
            is_of_fleet: true,
            suspects: verdict
                .by_part()
                .map(|findings| findings[0].title())
                .collect_vec(),
            failures: results.failures.len(),
            suspect_nodes: verdict.nodes_to_exclude.clone(),
            figures,
            facts,
            settings: settings(results),
        }
    }
}
