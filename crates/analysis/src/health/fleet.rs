//! The health of a fleet: each node against its peers or a baseline, before and after a run.

use super::norm::by_kind;
use super::{Finding, Judgement, Norm, Weight, judge};
use crate::Results;
use base::hostlist;
use indexmap::IndexMap;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A group that may have been built as it is has at least so many nodes, and this share of its kind.
const LEAST_GROUP: usize = 4;
const LEAST_GROUP_SHARE: f64 = 0.2;
/// With fewer nodes than this, most of them are no sign of a common cause.
const FEWEST_TO_SHARE: usize = 3;

/// What the readings of a fleet show.
#[derive(Default)]
pub struct FleetHealth {
    /// The findings that make suspects.
    pub findings: Vec<Finding>,
    /// What was covered, and what else a reader should know.
    pub notes: Vec<String>,
    /// What keeps the fleet from an all-clear.
    pub reservations: Vec<String>,
    /// The nodes that could not be read at all, or compared with any other.
    pub unjudged: Vec<String>,
    /// How many readings are healthy.
    pub passed: usize,
}

fn node_of(finding: &Finding) -> &str {
    finding.part.node().unwrap_or_default()
}

/// One line for findings of one check: the nodes, and the first reading.
fn summary(findings: &[Finding]) -> String {
    let nodes: Vec<&str> = findings.iter().map(node_of).dedup().collect();
    let first = &findings[0].reading;
    match (nodes.len(), findings.len()) {
        (1, 1) => format!("on {}, {first}", nodes[0]),
        (1, count) => format!("on {}, {first} (and {} more alike)", nodes[0], count - 1),
        _ => format!(
            "on {}, such as {}: {first}",
            hostlist::brief(&nodes),
            nodes[0]
        ),
    }
}

fn by_check(findings: Vec<Finding>) -> Vec<Vec<Finding>> {
    let mut groups: IndexMap<&str, Vec<Finding>> = IndexMap::new();
    for finding in findings {
        groups.entry(finding.check.name).or_default().push(finding);
    }
    groups.into_values().collect()
}

/// What a node's two readings show together. A fault in either counts, and leftovers only before.
fn before_and_after(results: &Results, host: &str, norm: Option<&Norm>) -> Judgement {
    let before = &results.infos[host];
    let first = judge(host, before, None, norm);
    let Some(after) = results.infos_after.get(host) else {
        return first;
    };
    let mut both = judge(host, after, Some(before), norm);
    both.findings
        .retain(|finding| finding.check.weight != Weight::Leftover);
    for old in first.findings {
        let is_same = |new: &Finding| {
            new.check.name == old.check.name
                && new.part == old.part
                && new.component == old.component
        };
        if !both.findings.iter().any(is_same) {
            both.findings.push(old);
        }
    }
    both
}

impl FleetHealth {
    /// Takes one check's findings for suspects, or for something that the fleet has in common.
    fn weigh(&mut self, findings: Vec<Finding>, results: &Results, sizes: &HashMap<&str, usize>) {
        let check = findings[0].check;
        let nodes = findings.iter().map(node_of).dedup().count();
        let fleet: usize = sizes.values().sum();
        match check.weight {
            Weight::Leftover => self.notes.push(format!(
                "before the benchmarks, which it may have slowed: {}",
                summary(&findings)
            )),
            Weight::Shared if fleet >= FEWEST_TO_SHARE && 2 * nodes > fleet => {
                self.notes.push(summary(&findings));
                self.reservations.push(format!(
                    "most nodes fail the check of {}, which names no one of them",
                    check.name
                ));
            }
            Weight::Design if results.health_baseline.is_none() => {
                let mut alike: IndexMap<(&str, String), Vec<Finding>> = IndexMap::new();
                for finding in findings {
                    let kind = results.kinds[node_of(&finding)].as_str();
                    let key = (kind, finding.component.clone());
                    alike.entry(key).or_default().push(finding);
                }
                for ((kind, _), group) in alike {
                    self.weigh_group(group, sizes[kind]);
                }
            }
            _ => self.findings.extend(findings),
        }
    }

    fn weigh_group(&mut self, group: Vec<Finding>, nodes_of_kind: usize) {
        let share = group.len() as f64 / nodes_of_kind as f64;
        if group.len() < LEAST_GROUP || share < LEAST_GROUP_SHARE {
            return self.findings.extend(group);
        }
        self.notes.push(summary(&group));
        let text = format!(
            "{} nodes differ from the rest in {}, by design or by fault",
            group.len(),
            group[0].check.name
        );
        if !self.reservations.contains(&text) {
            self.reservations.push(text);
        }
    }

    fn note_unchecked(&mut self, unchecked: BTreeMap<String, Vec<&str>>, fleet: usize) {
        let mut everywhere = BTreeSet::new();
        for (what, nodes) in &unchecked {
            if nodes.len() == fleet {
                everywhere.insert(what.split(" (").next().unwrap_or(what));
            } else {
                let nodes = hostlist::brief(nodes);
                self.notes.push(format!("not checked on {nodes}: {what}"));
            }
        }
        if !everywhere.is_empty() {
            let all = everywhere.into_iter().join("; ");
            self.notes.push(format!("not checked: {all}"));
        }
    }
}

/// Judges every node that described itself.
pub fn judge_fleet(results: &Results) -> FleetHealth {
    let mut fleet = FleetHealth::default();
    let kinds = by_kind(results.infos.values());
    let mut sizes = HashMap::new();
    let mut norms = HashMap::new();
    for (kind, nodes) in &kinds {
        sizes.insert(kind.as_str(), nodes.len());
        if nodes.len() > 1 {
            let norm = Norm::of(nodes, "its peers");
            if let Some(tie) = norm.ties.first()
                && results.health_baseline.is_none()
            {
                let text = format!("nodes differ in the {tie}, and no value is the commonest");
                fleet.reservations.push(text);
            }
            norms.insert(kind, norm);
        }
    }

    let mut all = Judgement::default();
    let mut unchecked: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for host in hostlist::sorted(results.infos.keys()) {
        let info = &results.infos[host];
        let baseline = results.health_baseline.as_ref();
        let stored = baseline.and_then(|baseline| baseline.norm_of(info));
        let norm = stored.or_else(|| norms.get(&results.kinds[host]));
        if norm.is_none() || info.health.is_none() {
            fleet.unjudged.push(host.clone());
        }
        let mut judgement = before_and_after(results, host, norm);
        if baseline.is_some() && stored.is_none() {
            judgement.skip("against the baseline (it has no node of this kind)");
        }
        fleet.passed += judgement.passed;
        all.findings.extend(judgement.findings);
        all.warnings.extend(judgement.warnings);
        all.notes.extend(judgement.notes);
        for what in judgement.unchecked.into_keys() {
            unchecked.entry(what).or_default().push(host);
        }
    }

    let is_unread = |host: &&String| !results.infos_after.contains_key(*host);
    let unread: Vec<&String> = results.infos.keys().filter(is_unread).collect();
    if !unread.is_empty() && !results.infos_after.is_empty() {
        let nodes = hostlist::brief(unread);
        let text = format!("{nodes} gave no reading of health after the benchmarks");
        fleet.reservations.push(text);
    }
    for findings in by_check(all.findings) {
        fleet.weigh(findings, results, &sizes);
    }
    for findings in by_check(all.warnings) {
        fleet.notes.push(format!("warning: {}", summary(&findings)));
    }
    for findings in by_check(all.notes) {
        fleet.notes.push(summary(&findings));
    }
    fleet.note_unchecked(unchecked, results.infos.len());
    fleet
}
