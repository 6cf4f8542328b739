//! A set whose slow side is half of it or more. That side has no majority to be held against, so it
//! is shown as a group, and names nobody.

use super::gaps::{self, Risk};
use super::naming::comparison;
use super::repeats::{self, Noise};
use super::sets::{Peer, Set};
use base::hostlist;
use itertools::Itertools;
use record::Part;
use std::collections::{BTreeMap, BTreeSet};

/// The fast side has at least so many parts, and one in so many of all.
const FEWEST_FAST: usize = 3;
const ONE_IN: usize = 10;
/// Where runs of one part cross the gap more often than this, it is the noise that has two humps.
const MOST_CROSSINGS: f64 = 0.1;
/// A line shows so many groups of nodes.
const GROUPS_SHOWN: usize = 4;

/// Takes the slow side off a set that falls in two.
pub fn divide<'a>(set: &mut Set<'a>, risk: f64) -> Option<Set<'a>> {
    let size = set.peers.len();
    let most = size.checked_sub(FEWEST_FAST.max(size / ONE_IN))?;
    let falling = set.shortfalls();
    let slow = gaps::count(
        &falling,
        size.div_ceil(2)..=most,
        set.floor,
        Risk::even(risk),
    );
    if slow == 0 {
        return None;
    }
    let distance = falling[slow / 2] - falling[(slow + size) / 2];
    if distance <= set.floor {
        return None;
    }
    if set.has_repeats()
        && Noise::new(repeats::differences_in(set)).share_near(distance) > MOST_CROSSINGS
    {
        return None;
    }
    let slow_side = set.peers.drain(..slow).collect();
    Some(Set::new(set.series, slow_side, set.floor))
}

/// The groups of nodes that some pairs join.
fn joined_nodes<'a>(pairs: &[Peer<'a>]) -> Vec<BTreeSet<&'a str>> {
    let mut partners: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for peer in pairs {
        if let Part::Pair { from, to, .. } = peer.reading.part {
            partners.entry(from).or_default().push(to);
            partners.entry(to).or_default().push(from);
        }
    }
    let mut groups = Vec::new();
    while let Some((first, mut waiting)) = partners.pop_first() {
        let mut group = BTreeSet::from([first]);
        while let Some(node) = waiting.pop() {
            group.insert(node);
            waiting.extend(partners.remove(node).unwrap_or_default());
        }
        groups.push(group);
    }
    groups
}

/// Says which parts a side has.
fn members(side: &Set) -> String {
    let count = side.peers.len();
    let part = side.median().reading.part;
    let nodes = side
        .peers
        .iter()
        .filter_map(|peer| peer.reading.part.node());
    let nodes = hostlist::brief(hostlist::sorted(nodes));
    match part {
        Part::Host { .. } => nodes,
        Part::Pair { .. } => format!("{count} pairs"),
        _ if part.node().is_some() => format!("{count} of {} in {nodes}", part.kind()),
        _ => format!("{count} jobs"),
    }
}

/// Says how a set fell in two.
pub fn describe(slow: &Set, fast: &Set) -> String {
    let mut text = format!(
        "{} of {} is {}",
        slow.series.name,
        members(slow),
        comparison(
            slow.series,
            slow.median().reading.value,
            fast.median().reading.value,
            &format!("that of {}", members(fast))
        )
    );
    let groups = joined_nodes(&fast.peers);
    if groups.len() > 1 {
        let shown = groups.iter().take(GROUPS_SHOWN);
        let shown = shown.map(|group| hostlist::brief(hostlist::sorted(group)));
        text += &format!(
            "; the fast pairs lie within {} groups: {}",
            groups.len(),
            shown.format(", and ")
        );
    }
    text
}
