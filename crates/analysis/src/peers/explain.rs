//! Joins the nodes' health to a verdict, and puts each finding beside the figures that it explains.

use super::Verdict;
use crate::Results;
use crate::health::{self, Finding, FleetHealth};
use base::hostlist;
use itertools::Itertools;
use record::Part;
use std::collections::{HashMap, HashSet};

/// So many findings stand beside a figure.
const FINDINGS_BESIDE: usize = 2;

/// Whether a finding about one part may be why another of the same node is slow.
fn may_explain(unhealthy: &Part, slow: &Part) -> bool {
    let is_a_sibling = unhealthy.kind() == slow.kind() && unhealthy != slow;
    !is_a_sibling
}

fn put_beside_figures(findings: &[Finding], verdict: &mut Verdict) {
    let by_node: HashMap<Option<&str>, Vec<&Finding>> = findings
        .iter()
        .into_group_map_by(|finding| finding.part.node());
    let mut explained = HashSet::new();
    for suspect in &mut verdict.suspects {
        let Some(of_node) = by_node.get(&suspect.part.node()) else {
            continue;
        };
        if !explained.insert(suspect.part.clone()) {
            continue;
        }
        // A finding about the same part shares its line anyway.
        let causes = of_node
            .iter()
            .filter(|one| one.part != suspect.part && may_explain(&one.part, &suspect.part));
        for cause in causes.take(FINDINGS_BESIDE) {
            suspect.evidence += &format!("; {}", cause.reading);
        }
    }
}

/// Adds the suspects and notes of the nodes' readings to those of their figures.
pub fn add_health(results: &Results, verdict: &mut Verdict) -> FleetHealth {
    let mut fleet = health::judge_fleet(results);
    put_beside_figures(&fleet.findings, verdict);
    verdict
        .suspects
        .extend(fleet.findings.iter().map(Finding::suspect));
    for note in &fleet.notes {
        verdict.notes.push(format!("health: {note}"));
    }
    verdict.reservations.append(&mut fleet.reservations);
    fleet
}

/// The verdict on a folder that has readings and no figures.
pub fn readings_alone(results: &Results) -> Verdict {
    let mut verdict = Verdict::default();
    let fleet = add_health(results, &mut verdict);
    verdict.finish(results);
    verdict.is_empty = fleet.passed == 0;
    verdict.notes.push(format!(
        "{} readings of {} nodes are healthy; there are no figures",
        fleet.passed,
        results.infos.len()
    ));
    if !fleet.unjudged.is_empty() {
        let nodes = hostlist::brief(&fleet.unjudged);
        let text = format!("{nodes} could not be compared with any peer");
        verdict.reservations.push(text);
    }
    if let Some(failure) = results.failures.first() {
        verdict.reservations.push(failure.to_string());
    }
    verdict
}
