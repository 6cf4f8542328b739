//! Diagnosis with no rules and no baseline: each node, GPU and link against its peers.
//! `docs/results/diagnosis.md` gives the method.

mod coverage;
mod division;
mod explain;
mod failures;
mod gaps;
mod kinds;
mod naming;
mod recheck;
mod repeats;
mod series;
mod sets;
mod singles;
mod tail;
mod verdict;

use crate::Results;
use anyhow::Result;
use kinds::Kinds;
pub use recheck::Recheck;
use record::Better;
use record::superbench::{SUMMARY_FILE, Summary};
use series::Series;
use sets::{FEWEST_PEERS, Set};
use std::path::Path;
pub use verdict::{Answer, Verdict};

/// The chance of a false alarm in each of a diagnosis's tests, over all the parts that it takes in.
const RISK: f64 = 0.004;
/// With repeats, the chances are bounds that are several times too high.
const RISK_WITH_REPEATS: f64 = 0.025;

/// The distance between logarithms that a tolerance allows on the bad side.
pub(crate) fn allowed_distance(better: Better, tolerance: f64) -> f64 {
    match better {
        Better::Higher => -(1.0 - tolerance).ln(),
        Better::Lower => (1.0 + tolerance).ln(),
    }
}

/// Finds the suspects. A slow one is more than `tolerance` on the bad side of its peers.
pub fn diagnose(results: &Results, tolerance: f64) -> Verdict {
    if results.is_by_hand && results.setups.is_empty() {
        return explain::readings_alone(results);
    }
    let all = series::all(results);
    let mut verdict = Verdict {
        suspects: results.suspects.clone(),
        ..Verdict::default()
    };
    let floor = allowed_distance(Better::Higher, tolerance);
    let kinds = Kinds::find(results, &all, floor, &mut verdict);
    failures::find(results, &all, &kinds, &mut verdict);

    let sets = peer_sets(&all, &kinds, tolerance, &mut verdict);
    let (mut sets, mut single): (Vec<Set>, Vec<Set>) = sets.into_iter().partition(Set::has_repeats);
    repeats::judge(&mut sets, RISK_WITH_REPEATS);
    singles::judge(&mut single, RISK);
    sets.append(&mut single);
    sets.sort_by(|a, b| a.series.name.cmp(&b.series.name));
    match &results.recheck {
        Some(again) => recheck::settle(&mut sets, &series::all(again), RISK_WITH_REPEATS),
        None => verdict.rechecks = recheck::wanted(&sets),
    }

    for set in &sets {
        verdict.suspects.extend(naming::slow_parts(set));
    }
    crate::sag::judge(results, tolerance, &mut verdict);
    explain::add_health(results, &mut verdict);
    verdict.finish(results);
    coverage::describe(results, &all, &sets, &mut verdict);
    verdict
}

/// The sets that are large enough to be judged. One that falls in two becomes two.
fn peer_sets<'a>(
    all: &'a [Series],
    kinds: &Kinds,
    tolerance: f64,
    verdict: &mut Verdict,
) -> Vec<Set<'a>> {
    let mut sets = Vec::new();
    for series in all {
        let floor = allowed_distance(series.better, tolerance);
        sets.extend(sets::of_series(series, kinds, floor));
    }
    sets.retain(|set| set.peers.len() >= FEWEST_PEERS);

    let risk = RISK / sets.len() as f64;
    let mut slow_sides = Vec::new();
    for set in &mut sets {
        if let Some(slow) = division::divide(set, risk) {
            verdict.divisions.push(division::describe(&slow, set));
            slow_sides.push(slow);
        }
    }
    sets.append(&mut slow_sides);
    sets
}

/// The diagnosis of a folder's results. Where records have been removed, its summary stands in.
pub fn diagnose_folder(folder: &Path, results: &Results, tolerance: f64) -> Result<Verdict> {
    if results.lacks_records && folder.join(SUMMARY_FILE).exists() {
        let mut from_summary = Results::from_summary(&Summary::read(folder)?);
        for (node, info) in &results.infos {
            from_summary.add_info(node, info.clone());
        }
        from_summary.infos_after = results.infos_after.clone();
        from_summary.health_baseline = results.health_baseline.clone();
        return Ok(diagnose(&from_summary, tolerance));
    }
    Ok(diagnose(results, tolerance))
}
