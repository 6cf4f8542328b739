//! From slow readings to suspects: which part takes the blame, and in what words.

use super::series::{Reading, Series};
use super::sets::{Set, State};
use crate::rounded;
use base::stats::{self, Pick};
use indexmap::IndexMap;
use record::{Part, Suspect};
use std::collections::HashMap;

/// A host is to blame when all of at least so many pairs to it, or from it, are slow.
const LEAST_ONE_WAY_PAIRS: usize = 3;

/// One end of a pair: a host, or one rank of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct End<'a> {
    host: &'a str,
    rank: Option<usize>,
}

/// How many of some pairs are slow.
#[derive(Clone, Copy, Default)]
struct Count {
    slow: usize,
    all: usize,
}

/// The pairs of one end.
#[derive(Default)]
struct Tally {
    slow_values: Vec<f64>,
    /// Those in which it is first, and those in which it is second.
    by_side: [Count; 2],
}

impl Tally {
    fn pairs(&self) -> usize {
        self.by_side[0].all + self.by_side[1].all
    }

    fn is_to_blame(&self) -> bool {
        let slow = self.slow_values.len();
        let is_dead_one_way =
            |side: &Count| side.all >= LEAST_ONE_WAY_PAIRS && side.slow == side.all;
        (slow > 1 && 2 * slow > self.pairs()) || self.by_side.iter().any(is_dead_one_way)
    }
}

/// A pair's two ends. Any other part has none.
fn ends(part: &Part) -> Vec<End<'_>> {
    match part {
        Part::Pair { from, to, rank } => vec![
            End {
                host: from,
                rank: *rank,
            },
            End {
                host: to,
                rank: *rank,
            },
        ],
        _ => Vec::new(),
    }
}

/// The ends that are in most of their slow pairs, and so take the blame for them.
fn ends_to_blame<'a>(slow: &[&Reading<'a>], healthy: &[&Reading<'a>]) -> IndexMap<End<'a>, Tally> {
    let mut tallies: IndexMap<End, Tally> = IndexMap::new();
    for reading in slow {
        for (side, end) in ends(reading.part).into_iter().enumerate() {
            let tally = tallies.entry(end).or_default();
            tally.slow_values.push(reading.value);
            tally.by_side[side].slow += 1;
            tally.by_side[side].all += 1;
        }
    }
    for reading in healthy {
        // A host that is cut off from all others still reaches itself.
        if reading.node == reading.partner {
            continue;
        }
        for (side, end) in ends(reading.part).into_iter().enumerate() {
            if let Some(tally) = tallies.get_mut(&end) {
                tally.by_side[side].all += 1;
            }
        }
    }
    tallies.retain(|_, tally| tally.is_to_blame());
    tallies
}

/// How far a value is from the usual one, such as `20% below`.
pub fn change(value: f64, usual: f64) -> String {
    let side = if value < usual { "below" } else { "above" };
    format!("{:.0}% {side}", 100.0 * (value / usual - 1.0).abs())
}

/// Says how a value stands against the usual one of some `others`.
pub fn comparison(series: &Series, value: f64, usual: f64, others: &str) -> String {
    let figures = format!(
        "{} against {} {}",
        rounded(value, 3),
        rounded(usual, 3),
        series.unit
    );
    format!("{} {others} ({})", change(value, usual), figures.trim_end())
}

fn evidence(series: &Series, value: f64, usual: f64, peers: usize) -> String {
    let name = &series.name;
    if value <= 0.0 && series.role != record::Role::Check {
        return format!(
            "{name} is {value}, a broken measurement, and its {peers} peers have {}",
            rounded(usual, 3)
        );
    }
    let others = format!("its {peers} peers");
    format!("{name} is {}", comparison(series, value, usual, &others))
}

/// The suspects that a set's slow peers make.
pub fn slow_parts(set: &Set) -> Vec<Suspect> {
    let mut slow = Vec::new();
    let mut healthy = Vec::new();
    let mut confirmed = HashMap::new();
    for peer in &set.peers {
        if peer.state == State::Slow {
            slow.push(peer.reading);
            confirmed.extend(peer.shortfall_again.map(|again| (peer.reading.part, again)));
        } else {
            healthy.push(peer.reading);
        }
    }
    let mut suspects = blame(set.series, &slow, &healthy);
    for suspect in &mut suspects {
        if let Some(shortfall) = confirmed.get(&suspect.part) {
            let lost = 100.0 * (1.0 - (-shortfall).exp());
            suspect.evidence += &format!(", and {lost:.0}% or more slower when measured again");
        }
    }
    suspects
}

/// The parts to blame for some readings. At least one other is healthy.
pub fn blame(series: &Series, slow: &[&Reading], healthy: &[&Reading]) -> Vec<Suspect> {
    if slow.is_empty() {
        return Vec::new();
    }
    let values = healthy.iter().map(|reading| reading.value);
    let usual = stats::median(values, Pick::Upper).unwrap_or_default();

    let mut suspects = Vec::new();
    let blamed = ends_to_blame(slow, healthy);
    for (end, tally) in &blamed {
        let part = match end.rank {
            Some(rank) => Part::Rank {
                host: end.host.to_owned(),
                rank,
            },
            None => Part::host(end.host),
        };
        let value =
            stats::median(tally.slow_values.iter().copied(), Pick::Upper).unwrap_or_default();
        let how = evidence(series, value, usual, healthy.len());
        suspects.push(Suspect::new(
            part,
            format!(
                "in {} of {} pairs, {how}",
                tally.slow_values.len(),
                tally.pairs()
            ),
        ));
    }
    for reading in slow {
        if ends(reading.part)
            .iter()
            .any(|end| blamed.contains_key(end))
        {
            continue;
        }
        let how = evidence(series, reading.value, usual, healthy.len());
        suspects.push(match reading.part {
            // What lies outside the fleet, such as a gateway, serves the other nodes well.
            Part::Pair { from, to, .. } if reading.partner.is_none() => {
                Suspect::new(Part::host(from), format!("to {to}, {how}"))
            }
            part => Suspect::new(part.clone(), how),
        });
    }
    suspects
}
