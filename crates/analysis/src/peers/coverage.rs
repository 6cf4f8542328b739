//! What a diagnosis covered, and what it could not tell.

use super::Verdict;
use super::naming::comparison;
use super::series::Series;
use super::sets::{FEWEST_PEERS, Peer, Set, State};
use crate::Results;
use base::hostlist;
use base::stats::{self, Pick};
use indexmap::IndexMap;
use itertools::Itertools;
use record::Part;
use std::collections::{BTreeSet, HashSet};

/// So many of the parts that cannot be told from the noise are listed.
const DOUBTS_SHOWN: usize = 3;

/// Adds the notes and reservations to a verdict whose suspects are settled.
pub fn describe(results: &Results, all: &[Series], sets: &[Set], verdict: &mut Verdict) {
    if !sets.is_empty() {
        verdict.notes.push(least_faults(sets));
    }
    note_cleared(sets, verdict);
    note_doubts(sets, verdict);
    verdict
        .reservations
        .extend(lack_of_peers(results, all, sets));
    if let Some(failure) = results.failures.first()
        && verdict.failing.is_empty()
    {
        let text = failure.to_string();
        verdict.reservations.push(format!("{text:.120}"));
    }
    verdict
        .reservations
        .extend(results.blind_spots.first().map(|spot| spot.text.clone()));
    if let Some(gap) = results.gaps().first() {
        verdict.reservations.push(format!("some skipped {gap}"));
    }
}

/// A distance as the share of its speed that a part has lost.
fn percent(distance: f64) -> String {
    format!("{:.0}%", (100.0 * (1.0 - (-distance).exp()) - 0.01).ceil())
}

fn least_faults(sets: &[Set]) -> String {
    let peers = sets.iter().flat_map(|set| &set.peers);
    let parts: HashSet<&Part> = peers.clone().map(|peer| peer.reading.part).collect();
    let least = stats::sorted(sets.iter().map(|set| set.least_shown));
    let usual = stats::percentile(&least, 0.5, Pick::Upper);
    let worst = least[least.len() - 1];
    let shown = if usual.is_infinite() {
        "in most of them no fault could be told from the noise".to_owned()
    } else if percent(usual) == percent(worst) {
        format!("a fault of {} would have shown", percent(usual))
    } else if worst.is_infinite() {
        format!("a fault of {} would have shown in half", percent(usual))
    } else {
        format!(
            "a fault of {} would have shown in half, and one of {} in all",
            percent(usual),
            percent(worst)
        )
    };
    format!(
        "{} figures of {} parts were compared; {shown}",
        peers.count(),
        parts.len()
    )
}

fn note_cleared(sets: &[Set], verdict: &mut Verdict) {
    let peers = sets.iter().flat_map(|set| &set.peers);
    let cleared: BTreeSet<&Part> = peers
        .filter(|peer| peer.state == State::Cleared)
        .map(|peer| peer.reading.part)
        .collect();
    if cleared.is_empty() {
        return;
    }
    let mut parts = cleared.iter().take(DOUBTS_SHOWN).join(", ");
    if cleared.len() > DOUBTS_SHOWN {
        parts += &format!(" and {} more", cleared.len() - DOUBTS_SHOWN);
    }
    verdict.notes.push(format!(
        "slow in a figure at first, and not when measured again beside a good part: {parts}"
    ));
}

/// Lists the worst parts that are beyond the tolerance and within the noise.
fn note_doubts(sets: &[Set], verdict: &mut Verdict) {
    let named: HashSet<&Part> = verdict.suspects.iter().map(|one| &one.part).collect();
    let mut doubts: Vec<(&Set, &Peer)> = Vec::new();
    for set in sets {
        for peer in &set.peers[..set.beyond_tolerance()] {
            if peer.state == State::Unproven && !named.contains(peer.reading.part) {
                doubts.push((set, peer));
            }
        }
    }
    doubts.sort_by(|a, b| b.0.shortfall(b.1).total_cmp(&a.0.shortfall(a.1)));
    let mut by_part: IndexMap<&Part, (&Set, &Peer)> = IndexMap::new();
    for (set, peer) in doubts {
        by_part.entry(peer.reading.part).or_insert((set, peer));
    }

    for (part, (set, peer)) in by_part.iter().take(DOUBTS_SHOWN) {
        let usual = set.median().reading.value;
        let how = comparison(set.series, peer.reading.value, usual, "its peers");
        let name = &set.series.name;
        verdict
            .notes
            .push(format!("too noisy to tell: {part}, whose {name} is {how}"));
    }
    if let Some((part, (set, peer))) = by_part.first() {
        let change = super::naming::change(peer.reading.value, set.median().reading.value);
        let count = match by_part.len() {
            1 => "1 part is".to_owned(),
            count => format!("{count} parts are"),
        };
        verdict.reservations.push(format!(
            "{count} too noisy to tell: the worst is {part}, {change} its peers, and more runs \
             would settle it"
        ));
    }
}

/// Why some nodes could not have been found slow, if any could not.
fn lack_of_peers(results: &Results, all: &[Series], sets: &[Set]) -> Option<String> {
    match results.nodes.len() {
        1 if sets.is_empty() => return Some("one node has no peers to tell by".to_owned()),
        1 => return Some("one node's parts have only each other to tell by".to_owned()),
        2 => {
            let text = "two nodes cannot tell a slow link, or which is at fault: add a third";
            return Some(text.to_owned());
        }
        _ => {}
    }
    if sets.is_empty() {
        if results.has_search_for_suspects {
            return None;
        }
        return Some(format!(
            "nothing was compared: no figure came from {FEWEST_PEERS} nodes, GPUs or links of one \
             kind"
        ));
    }
    let mut alone: BTreeSet<usize> = all
        .iter()
        .flat_map(Series::working)
        .filter_map(|reading| reading.own_node())
        .collect();
    for peer in sets.iter().flat_map(|set| &set.peers) {
        if let Some(node) = peer.reading.own_node() {
            alone.remove(&node);
        }
    }
    if alone.is_empty() {
        return None;
    }
    let nodes = hostlist::brief(alone.iter().map(|&node| &results.nodes[node]));
    Some(format!(
        "{nodes} had too few peers of the same kind and method to tell by"
    ))
}
