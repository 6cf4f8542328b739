//! What the nodes of one kind usually read. A baseline is a stored norm for each kind.

use super::checks::{CHECKS, Rule};
use anyhow::{Context, Result, ensure};
use base::stats::{self, Pick};
use itertools::Itertools;
use record::NodeInfo;
use record::health::{Component, Health, Kind};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

const FORMAT: u32 = 1;
/// So many GPUs in one node can tell which of them is odd.
const FEWEST_SIBLINGS: usize = 3;

/// How many parts of a kind a node has.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Count {
    /// All of them.
    pub present: usize,
    /// Those that are up.
    pub active: usize,
}

pub fn count(health: &Health, kind: Kind) -> Count {
    let mut count = Count::default();
    for part in health.components.iter().filter(|part| part.kind == kind) {
        count.present += 1;
        count.active += usize::from(part.is_active == Some(true));
    }
    count
}

/// A typical node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Norm {
    /// What a finding calls it.
    #[serde(skip, default = "baseline_origin")]
    pub origin: String,
    /// The median number of each kind of part.
    pub counts: BTreeMap<Kind, Count>,
    /// The parts that at least half of the nodes have, with their median numbers and their
    /// commonest texts.
    pub components: Vec<Component>,
    /// The texts of which no value is the commonest.
    #[serde(skip)]
    pub ties: Vec<String>,
}

fn baseline_origin() -> String {
    "the baseline".to_owned()
}

fn median_count(counts: impl Iterator<Item = usize>) -> usize {
    stats::median(counts.map(|count| count as f64), Pick::Upper).unwrap_or(0.0) as usize
}

/// One part that stands for these. Where numbers tie, the higher is taken to be right.
fn typical(parts: &[&Component], ties: &mut Vec<String>) -> Component {
    let mut usual = Component::new(parts[0].kind, &parts[0].name);
    usual.model = parts[0].model.clone();
    let states = parts.iter().filter_map(|part| part.is_active);
    usual.is_active = stats::median(states.map(f64::from), Pick::Upper).map(|state| state > 0.0);
    for check in CHECKS {
        match check.rule {
            Rule::AtLeast(key, _) => {
                let values = parts.iter().filter_map(|part| part.numbers.get(&key));
                if let Some(median) = stats::median(values.copied(), Pick::Upper) {
                    usual.numbers.insert(key, median);
                }
            }
            Rule::Same(key) => {
                let texts = parts.iter().filter_map(|part| part.texts.get(&key));
                let commonest = texts.counts().into_iter().max_set_by_key(|&(_, n)| n);
                match commonest[..] {
                    [] => {}
                    [(text, _)] => _ = usual.texts.insert(key, text.clone()),
                    _ => ties.push(format!("{} of {}", check.name, usual.title())),
                }
            }
            _ => {}
        }
    }
    usual
}

impl Norm {
    /// The norm of those of these nodes whose health was read.
    pub fn of(nodes: &[&NodeInfo], origin: &str) -> Self {
        let healths: Vec<&Health> = nodes.iter().flat_map(|node| &node.health).collect();
        let facts: Vec<Component> = nodes.iter().map(|node| node.facts()).collect();
        let mut alike: HashMap<(Kind, &str, &str), Vec<&Component>> = HashMap::new();
        let parts = healths.iter().flat_map(|health| &health.components);
        for part in facts.iter().chain(parts) {
            let key = (part.kind, part.name.as_str(), part.model.as_str());
            alike.entry(key).or_default().push(part);
        }

        let mut norm = Self {
            origin: origin.to_owned(),
            ..Self::default()
        };
        for (_, parts) in alike.iter().sorted_by_key(|&(key, _)| key) {
            if 2 * parts.len() >= healths.len() {
                norm.components.push(typical(parts, &mut norm.ties));
            }
        }
        for kind in alike.keys().map(|(kind, ..)| *kind).unique() {
            let counts: Vec<Count> = healths.iter().map(|health| count(health, kind)).collect();
            let usual = Count {
                present: median_count(counts.iter().map(|count| count.present)),
                active: median_count(counts.iter().map(|count| count.active)),
            };
            norm.counts.insert(kind, usual);
        }
        norm
    }

    /// For a node without peers, its GPUs are each other's.
    pub fn of_own_gpus(health: &Health) -> Option<Self> {
        let is_gpu = |part: &&Component| part.kind == Kind::Gpu;
        let gpus: Vec<&Component> = health.components.iter().filter(is_gpu).collect();
        if gpus.len() < FEWEST_SIBLINGS || !gpus.iter().map(|gpu| &gpu.model).all_equal() {
            return None;
        }
        let mut usual = typical(&gpus, &mut Vec::new());
        // Slots may differ by design.
        usual.numbers.remove(&record::health::Key::PcieCapacity);
        let named = |gpu: &&Component| Component {
            name: gpu.name.clone(),
            ..usual.clone()
        };
        Some(Self {
            origin: "the node's other GPUs".to_owned(),
            components: gpus.iter().map(named).collect(),
            ..Self::default()
        })
    }

    /// What a part's like usually reads. Disks change names at each boot, so theirs says nothing
    /// without the model.
    pub fn usual(&self, part: &Component) -> Option<&Component> {
        let mut of_other_model = None;
        for usual in &self.components {
            if usual.kind == part.kind && usual.name == part.name {
                if usual.model == part.model {
                    return Some(usual);
                }
                if part.kind != Kind::Disk {
                    of_other_model = Some(usual);
                }
            }
        }
        of_other_model
    }
}

/// The nodes whose health was read, by their kind.
pub fn by_kind<'a>(
    nodes: impl IntoIterator<Item = &'a NodeInfo>,
) -> BTreeMap<String, Vec<&'a NodeInfo>> {
    let mut kinds: BTreeMap<String, Vec<&NodeInfo>> = BTreeMap::new();
    for node in nodes.into_iter().filter(|node| node.health.is_some()) {
        kinds.entry(node.kind()).or_default().push(node);
    }
    kinds
}

/// What good nodes read. It is stored data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    health_format: u32,
    /// The norm of each kind of node.
    pub kinds: BTreeMap<String, Norm>,
}

impl Baseline {
    /// The baseline of these nodes.
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a NodeInfo>) -> Result<Self> {
        let mut kinds = BTreeMap::new();
        for (kind, nodes) in by_kind(nodes) {
            kinds.insert(kind, Norm::of(&nodes, &baseline_origin()));
        }
        ensure!(
            !kinds.is_empty(),
            "it has no readings of health: `shakedown result generate-baseline -d RUN`, without \
             rules, makes a baseline from a run of this release"
        );
        Ok(Self {
            health_format: FORMAT,
            kinds,
        })
    }

    /// Reads a baseline, or takes one node's `sys_info.json` for one.
    pub fn read(path: &Path) -> Result<Self> {
        let text = base::text::read(path)?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        let fields: record::Fields = record::parse_json(text)?;
        if !fields.contains_key("health_format") {
            return Self::of([&record::parse_json::<NodeInfo>(text)?]);
        }
        ensure!(
            fields["health_format"] == FORMAT,
            "it is from a later release of Shakedown"
        );
        Ok(record::parse_json(text)?)
    }

    /// The norm for a node. One that has lost all its GPUs still belongs with those that have them.
    pub fn norm_of(&self, node: &NodeInfo) -> Option<&Norm> {
        let kind = node.kind();
        let with_gpus = format!("{kind}, ");
        let mut norms = self.kinds.iter();
        let found = norms.find(|(other, _)| **other == kind || other.starts_with(&with_gpus));
        found.map(|(_, norm)| norm)
    }
}
