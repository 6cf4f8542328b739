//! Parts that are measured again, beside a good one, before the verdict.

use super::repeats::{self, FARTHEST_HUMP, Noise};
use super::series::{Reading, Series};
use super::sets::{Set, State};
use base::stats::{self, Pick};
use record::{Part, Role};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// The parts that are worth measuring again, and the good ones to measure beside them.
#[derive(Clone, Debug, Default)]
pub struct Recheck {
    /// The parts in question.
    pub doubtful: BTreeSet<Part>,
    /// Typical peers of theirs.
    pub good: BTreeSet<Part>,
}

/// By benchmark: every slow part, and every one that is far down and yet within the noise.
pub fn wanted(sets: &[Set]) -> BTreeMap<String, Recheck> {
    let mut wanted: BTreeMap<String, Recheck> = BTreeMap::new();
    for set in sets.iter().filter(|set| set.series.role == Role::Headline) {
        let mut doubtful = Vec::new();
        for peer in &set.peers[..set.beyond_tolerance()] {
            if peer.state == State::Slow || set.shortfall(peer) > FARTHEST_HUMP {
                doubtful.push(peer.reading.part.clone());
            }
        }
        if doubtful.is_empty() {
            continue;
        }
        let recheck = wanted.entry(set.series.benchmark.to_owned()).or_default();
        recheck.doubtful.extend(doubtful);
        let good = &set.peers[set.beyond_tolerance()..];
        if !good
            .iter()
            .any(|peer| recheck.good.contains(peer.reading.part))
        {
            recheck.good.insert(set.median().reading.part.clone());
        }
    }
    wanted
}

/// Settles the peers of one set that were measured `again`.
fn settle_set(set: &mut Set, again: &Series, risk: f64) {
    let by_part: HashMap<&Part, &Reading> = again
        .working()
        .map(|reading| (reading.part, reading))
        .collect();
    let questioned = set.beyond_tolerance();
    let good: Vec<&Reading> = set.peers[questioned..]
        .iter()
        .filter_map(|peer| by_part.get(peer.reading.part).copied())
        .collect();
    let good_values = good.iter().map(|reading| again.goodness(reading.value));
    let Some(usual) = stats::median(good_values, Pick::Lower) else {
        return;
    };
    let differences = repeats::differences(again, by_part.values().copied());
    let noise = match differences.len() {
        0 | 1 => None,
        _ => Some(Noise::new(differences)),
    };

    for peer in &mut set.peers[..questioned] {
        let Some(reading) = by_part.get(peer.reading.part) else {
            continue;
        };
        let shortfalls = stats::sorted(reading.runs().map(|run| usual - again.goodness(run)));
        let least = shortfalls[0];
        if usual - again.goodness(reading.value) <= set.floor {
            peer.state = State::Cleared;
        } else if least <= set.floor {
            peer.state = State::Unproven;
        } else {
            peer.shortfall_again = Some(least);
            let chance = |noise: &Noise| noise.chance(least, shortfalls.len());
            if noise.as_ref().is_some_and(|noise| chance(noise) < risk) {
                peer.state = State::Slow;
            }
        }
    }
}

/// A part stays slow only if every new run is beyond the tolerance, and becomes slow if those runs
/// are also beyond their own noise.
pub fn settle(sets: &mut [Set], again: &[Series], risk: f64) {
    let parts: HashSet<(&str, &Part)> = again
        .iter()
        .flat_map(|series| series.working().map(|reading| (series.key, reading.part)))
        .collect();
    let by_id: HashMap<_, &Series> = again.iter().map(|series| (&series.id, series)).collect();
    for set in sets {
        if let Some(series) = by_id.get(&set.series.id) {
            settle_set(set, series, risk / parts.len() as f64);
        }
    }
}
