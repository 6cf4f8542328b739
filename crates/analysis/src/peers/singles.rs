//! Parts that were measured once, so that only their peers show the noise. A reading is tested in
//! its own set, with its part's other figures, and among the readings of all sets.

use super::gaps::{self, Risk};
use super::repeats::FARTHEST_HUMP;
use super::sets::{FEWEST_PEERS, Set, State};
use super::tail::LEAST_NOISE;
use base::stats::{self, Pick};
use record::Part;
use std::collections::{BTreeMap, HashMap, HashSet};

/// It takes so many figures to say how a part does in most of them.
const FEWEST_FIGURES: usize = 3;
/// Where the noise is plainly small beside a shortfall, a test takes so many times its risk.
const LENIENCE: f64 = 10.0;

/// One reading can fall a little way by an accident that none of its peers had. So by itself it
/// must be this much further down than the tolerance, or with a small tolerance half as far again.
const MARGIN: f64 = 0.03;

fn floor_alone(set: &Set) -> f64 {
    set.floor + MARGIN.min(0.6 * set.floor)
}

/// Marks the slow peers of sets without repeats. `risk` is the chance of a false alarm in each of
/// the three tests.
pub fn judge(sets: &mut [Set], risk: f64) {
    if sets.is_empty() {
        return;
    }
    let risk_of_a_set = Risk::even(risk / sets.len() as f64);
    for set in sets.iter_mut() {
        judge_alone(set, risk_of_a_set);
    }
    judge_together(sets, risk);
    let risk = Risk {
        usual: risk,
        of_plain_fault: LENIENCE * risk,
    };
    judge_pooled(sets, risk);
    withdraw_second_hump(sets);
}

fn judge_alone(set: &mut Set, risk: Risk) {
    let shortfalls = set.shortfalls();
    let floor = floor_alone(set);
    let beyond = shortfalls.partition_point(|&shortfall| shortfall > floor);
    let most = beyond.min((set.peers.len() - 1) / 2);
    let slow = gaps::count(&shortfalls, 1..=most, set.floor, risk);
    for peer in &mut set.peers[..slow] {
        peer.state = State::Slow;
    }
    set.least_shown = gaps::least_shown(&shortfalls[slow..], floor, risk);
}

/// What has several figures.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner<'a> {
    Part(&'a Part),
    Node(usize),
}

/// The figures that are taken together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scope<'a> {
    PartInBenchmark(&'a str),
    NodeInBenchmark(&'a str),
    NodeInAll,
}

/// Each way in which a reading is taken together with others.
fn bundles<'a>(set: &Set<'a>, place: usize) -> Vec<(Scope<'a>, Owner<'a>)> {
    let reading = set.peers[place].reading;
    let Some(node) = reading.own_node() else {
        return Vec::new();
    };
    let key = set.series.key;
    let mut bundles = vec![
        (Scope::NodeInAll, Owner::Node(node)),
        (Scope::NodeInBenchmark(key), Owner::Node(node)),
    ];
    if reading.part.slot().is_some() {
        bundles.push((Scope::PartInBenchmark(key), Owner::Part(reading.part)));
    }
    bundles
}

/// Noise seldom strikes most of a part's figures, so their median has a much shorter tail.
fn judge_together(sets: &mut [Set], risk: f64) {
    let mut shortfalls: HashMap<(Scope, Owner), Vec<f64>> = HashMap::new();
    for set in sets.iter() {
        for (place, peer) in set.peers.iter().enumerate() {
            for bundle in bundles(set, place) {
                let of_bundle = shortfalls.entry(bundle).or_default();
                of_bundle.push(set.shortfall(peer));
            }
        }
    }
    let mut scopes: BTreeMap<Scope, Vec<(f64, Owner)>> = BTreeMap::new();
    for ((scope, owner), shortfalls) in shortfalls {
        if shortfalls.len() >= FEWEST_FIGURES {
            let median = stats::median(shortfalls, Pick::Lower).unwrap_or_default();
            scopes.entry(scope).or_default().push((median, owner));
        }
    }
    scopes.retain(|_, owners| owners.len() >= FEWEST_PEERS);

    let floor = least_floor(sets);
    // With one benchmark, a node's figures in it are all that it has.
    let keys: HashSet<&str> = sets.iter().map(|set| set.series.key).collect();
    if keys.len() == 1 {
        scopes.remove(&Scope::NodeInAll);
    }
    let risk = risk / scopes.len() as f64;
    let mut slow = HashSet::new();
    for (scope, mut owners) in scopes {
        owners.sort_by(|a, b| b.0.total_cmp(&a.0));
        let falling: Vec<f64> = owners.iter().map(|&(median, _)| median).collect();
        let most = falling.partition_point(|&median| median > floor);
        // Where all others are well within the tolerance, the figures' noise has cancelled out.
        let has_cancelled = falling.get(most).is_some_and(|&next| next < 0.7 * floor);
        let lenience = if has_cancelled { LENIENCE } else { 1.0 };
        let count = gaps::count(&falling, 1..=most, floor, Risk::even(lenience * risk));
        slow.extend(owners[..count].iter().map(|&(_, owner)| (scope, owner)));
    }
    for set in sets {
        for place in 0..set.beyond_tolerance() {
            if bundles(set, place).iter().any(|one| slow.contains(one)) {
                set.peers[place].state = State::Slow;
            }
        }
    }
}

fn least_floor(sets: &[Set]) -> f64 {
    sets.iter().map(|set| set.floor).fold(f64::MAX, f64::min)
}

/// A reading among those of all sets.
struct Pooled {
    shortfall: f64,
    set: usize,
    place: usize,
}

/// A set's mean distance from its median, without its slow peers and its worst other one.
fn spread(set: &Set) -> f64 {
    let distances: Vec<f64> = set
        .peers
        .iter()
        .filter(|peer| peer.state != State::Slow)
        .skip(1)
        .map(|peer| set.shortfall(peer).abs())
        .collect();
    stats::mean(&distances).max(LEAST_NOISE)
}

/// One small set says little of the noise's tail, and many of them say much. The noisier half of the
/// sets are scaled down to the middle one.
fn judge_pooled(sets: &mut [Set], risk: Risk) {
    let spreads: Vec<f64> = sets.iter().map(spread).collect();
    let usual = stats::median(spreads.iter().copied(), Pick::Upper).unwrap_or(LEAST_NOISE);
    let scale = |set: usize| (usual / spreads[set]).min(1.0);
    let mut pool = Vec::new();
    for (number, set) in sets.iter().enumerate() {
        for (place, peer) in set.peers.iter().enumerate() {
            if peer.state != State::Slow {
                pool.push(Pooled {
                    shortfall: set.shortfall(peer) * scale(number),
                    set: number,
                    place,
                });
            }
        }
    }
    if pool.len() < FEWEST_PEERS {
        return;
    }
    pool.sort_by(|a, b| b.shortfall.total_cmp(&a.shortfall));

    let falling: Vec<f64> = pool.iter().map(|one| one.shortfall).collect();
    let floor = least_floor(sets);
    let most = falling.partition_point(|&shortfall| shortfall > floor / 2.0);
    let slow = gaps::count(&falling, 1..=most, floor, risk);
    for one in &pool[..slow] {
        let set = &mut sets[one.set];
        if set.shortfall(&set.peers[one.place]) > floor_alone(set) {
            set.peers[one.place].state = State::Slow;
        }
    }
    let least_shown = gaps::least_shown(&falling[slow..], floor, risk);
    for (number, set) in sets.iter_mut().enumerate() {
        let here = (least_shown / scale(number)).max(floor_alone(set));
        set.least_shown = set.least_shown.min(here);
    }
}

/// Where most nodes are a little slow in one figure or another, that is the noise's second hump.
fn withdraw_second_hump(sets: &mut [Set]) {
    let mut nodes = HashSet::new();
    let mut slightly_slow = HashSet::new();
    for set in sets.iter() {
        for peer in &set.peers {
            nodes.extend(peer.reading.own_node());
            if peer.state == State::Slow && set.shortfall(peer) < FARTHEST_HUMP {
                slightly_slow.extend(peer.reading.own_node());
            }
        }
    }
    if nodes.len() < FEWEST_PEERS || 2 * slightly_slow.len() <= nodes.len() {
        return;
    }
    for set in sets {
        for place in 0..set.beyond_tolerance() {
            if set.shortfall(&set.peers[place]) < FARTHEST_HUMP {
                set.peers[place].state = State::Unproven;
            }
        }
        set.least_shown = set.least_shown.max(FARTHEST_HUMP);
    }
}
