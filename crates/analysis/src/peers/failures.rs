//! Nodes on which a benchmark failed, whose figure is broken, or that lack one which their kind has.

use super::Verdict;
use super::kinds::Kinds;
use super::naming;
use super::series::{Reading, Series};
use crate::Results;
use base::hostlist;
use record::superbench::config_key;
use record::{Part, Role, Suspect};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// A benchmark that gives figures this small may have rounded others to zero.
const NEARLY_ZERO: f64 = 0.05;

/// The nodes that are known to have failed, each with the config's key. They are named once.
type Failed<'a> = HashSet<(usize, &'a str)>;

pub fn find(results: &Results, all: &[Series], kinds: &Kinds, verdict: &mut Verdict) {
    let mut failed = Failed::new();
    failed_attempts(results, &mut failed, verdict);
    let mut rounding = HashSet::new();
    for series in all {
        let tiny = series.working().filter(|one| one.value <= NEARLY_ZERO);
        if 2 * tiny.count() > series.working().count() {
            rounding.insert(series.key);
        }
    }
    for series in all {
        broken_figures(series, rounding.contains(series.key), verdict);
        missing_figures(results, series, kinds, &mut failed, verdict);
    }
}

/// A rate or a time of zero or less, or a check that says no.
fn broken_figures(series: &Series, may_be_rounded: bool, verdict: &mut Verdict) {
    let (broken, working): (Vec<&Reading>, Vec<&Reading>) = series
        .readings
        .iter()
        .partition(|reading| reading.value <= 0.0);
    let is_all_tiny = series
        .readings
        .iter()
        .all(|reading| (0.0..=NEARLY_ZERO).contains(&reading.value));
    if broken.is_empty() || (may_be_rounded && is_all_tiny && series.role != Role::Check) {
        return;
    }
    if broken.len() <= working.len() {
        verdict
            .suspects
            .extend(naming::blame(series, &broken, &working));
    } else if series.role == Role::Check {
        verdict.failing.insert(series.key.to_owned());
    } else {
        let nodes: BTreeSet<&str> = broken.iter().filter_map(|one| one.part.node()).collect();
        let place = if nodes.is_empty() {
            format!("in {} of {} places", broken.len(), series.readings.len())
        } else {
            format!("on {}", hostlist::brief(hostlist::sorted(nodes)))
        };
        verdict.broken.push(format!(
            "{} is {} {place}, which is a broken measurement",
            series.name, broken[0].value
        ));
    }
}

/// A failure on a minority of the nodes names them. One on most names none.
fn failed_attempts<'a>(results: &'a Results, failed: &mut Failed<'a>, verdict: &mut Verdict) {
    for attempt in results.attempts.values() {
        let key = config_key(&attempt.benchmark);
        if attempt.failures.is_empty() {
            continue;
        }
        // The nodes whose job another's failure ended have no return code, and did not fail.
        let bystanders = results.excused.iter().filter(|(node, keys)| {
            let number = results.nodes.get_index_of(*node);
            keys.contains(key) && number.is_some_and(|node| !attempt.nodes.contains(&node))
        });
        let is_widespread = 2 * attempt.failures.len() > attempt.nodes.len() + bystanders.count();
        if is_widespread {
            verdict.failing.insert(key.to_owned());
        }
        for (&node, failure) in &attempt.failures {
            let is_news = failed.insert((node, key));
            if is_news && !is_widespread {
                verdict.suspects.push(Suspect::new(
                    Part::host(&results.nodes[node]),
                    failure.clone(),
                ));
            }
        }
    }
}

/// Whether a node was not meant to have a benchmark's figures.
fn is_excused(results: &Results, node: usize, key: &str) -> bool {
    if results.is_by_hand {
        return results
            .attempts
            .get(key)
            .is_none_or(|attempt| !attempt.nodes.contains(&node));
    }
    results
        .excused
        .get(&results.nodes[node])
        .is_some_and(|keys| keys.contains(key))
}

fn missing_figures<'a>(
    results: &Results,
    series: &Series<'a>,
    kinds: &Kinds,
    failed: &mut Failed<'a>,
    verdict: &mut Verdict,
) {
    let mut holders: BTreeMap<(usize, Option<String>), HashSet<usize>> = BTreeMap::new();
    for reading in &series.readings {
        if let Some(node) = reading.own_node() {
            holders
                .entry((kinds.of_node[node], reading.part.slot()))
                .or_default()
                .insert(node);
        }
    }
    for ((kind, slot), holders) in holders {
        let members = &kinds.members[kind];
        if 2 * holders.len() <= members.len() {
            continue;
        }
        let name = match slot {
            Some(slot) => format!("{}:{slot}", series.name),
            None => series.name.clone(),
        };
        for &node in members {
            if holders.contains(&node) || is_excused(results, node, series.key) {
                continue;
            }
            if failed.insert((node, series.key)) {
                let evidence = format!("{name} is missing, and {} peers have it", holders.len());
                verdict
                    .suspects
                    .push(Suspect::new(Part::host(&results.nodes[node]), evidence));
            }
        }
    }
}
