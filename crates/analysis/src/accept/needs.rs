//! What a limit needs to have been measured, and whether it was. A limit that lacks any of it does
//! not pass, whatever the reason.

use super::limit::Limit;
use crate::Results;
use crate::results::Figure;
use base::hostlist;
use base::stats::{self, Pick};
use std::collections::{BTreeMap, HashMap};

impl Limit {
    /// Why the figures that it matches cannot settle it, if they cannot.
    pub(super) fn lack(&self, results: &Results, figures: &[&Figure]) -> Option<String> {
        if let Some(gap) = results.gaps().into_iter().find(|gap| self.concerns(gap)) {
            return Some(format!("skipped {gap}"));
        }
        if let Some(skipped) = self.skipped_case(results, figures) {
            return Some(skipped);
        }
        if let Some(nodes) = nodes_with_fewer(results, figures) {
            return Some(format!(
                "{nodes} gave fewer of these figures than their peers"
            ));
        }
        let mut cautions = results.cautions.iter();
        let caution = cautions.find(|caution| self.names(&caution.benchmark))?;
        Some(caution.text.clone())
    }

    /// A skipped case gave no metric or parameters, so only a limit on another case rules it out.
    pub(super) fn skipped_case(&self, results: &Results, figures: &[&Figure]) -> Option<String> {
        // SuperBench calls a node benchmark's case its metric.
        let case_as_metric = self.metric.as_ref().filter(|metric| {
            let is_case = |figure: &&Figure| figure.id.case.eq_ignore_ascii_case(metric);
            figures.iter().any(is_case)
        });
        let own_case = self.case.as_ref().or(case_as_metric);
        let skipped = results.skipped_cases.iter().find(|skipped| {
            self.names(&skipped.benchmark)
                && own_case.is_none_or(|case| case.eq_ignore_ascii_case(&skipped.case))
        })?;
        Some(format!("{} was skipped: {}", skipped.case, skipped.reason))
    }
}

/// Whether one of these is meant to be of a network, and crossed none.
pub fn lacks_network(figures: &[&Figure]) -> bool {
    let mut samples = figures.iter().flat_map(|figure| &figure.samples);
    samples.any(|sample| sample.lacks_network)
}

/// The nodes that have fewer of these figures than most of their kind, if there are any.
fn nodes_with_fewer(results: &Results, figures: &[&Figure]) -> Option<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for runs in figures.iter().flat_map(|figure| figure.places()) {
        if let Some(node) = runs[0].place.part.node() {
            *counts.entry(node).or_default() += 1;
        }
    }
    let count = |node: &String| counts.get(node.as_str()).copied().unwrap_or(0);
    let mut kinds: BTreeMap<Option<&String>, Vec<&String>> = BTreeMap::new();
    for node in &results.nodes {
        // No plan says which nodes the records that were made by hand should cover.
        if !results.is_by_hand || count(node) > 0 {
            kinds.entry(results.kinds.get(node)).or_default().push(node);
        }
    }

    let mut lacking = Vec::new();
    for nodes in kinds.into_values() {
        // One node's figures may be all that a job on several gives.
        let pick = if counts.len() > 1 {
            Pick::Upper
        } else {
            Pick::Lower
        };
        let usual = stats::median_by(&nodes, |node| count(node) as f64, pick)?;
        lacking.extend(
            nodes
                .iter()
                .filter(|node| count(node) < count(usual))
                .copied(),
        );
    }
    if lacking.is_empty() {
        return None;
    }
    Some(hostlist::brief(lacking))
}
