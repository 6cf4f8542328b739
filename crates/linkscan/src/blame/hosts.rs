//! Hosts that are slow with nearly every partner.

use super::judge::{Judge, median};
use super::{Alone, Suspect};
use crate::scan::{Metric, Pair};

/// The share of a host's pairs that makes it a suspect, and of a switch's hosts that makes it the switch's fault.
const MOST_PAIRS: f64 = 0.6;
const MOST_HOSTS: f64 = 0.75;
/// The same for latency, which other work on a node disturbs more.
const NEARLY_ALL: f64 = 0.9;

/// A host's pairs of one class.
#[derive(Clone, Copy, Default)]
struct Tally {
    pairs: usize,
    slow: usize,
    slow_levels: f64,
}

impl Tally {
    fn add(&mut self, judge: &Judge, pair: Pair) {
        self.pairs += 1;
        if judge.is_slow(pair) {
            self.slow += 1;
            self.slow_levels += judge.level(pair);
        }
    }

    fn is_mostly_slow(&self) -> bool {
        self.slow > 0 && self.slow as f64 >= MOST_PAIRS * self.pairs as f64
    }
}

/// The case against a host.
#[derive(Clone, Copy)]
struct Case {
    host: usize,

    level: f64,
    tally: Tally,
}

/// The best that a host does in the classes where it is mostly slow.
fn slow_level(tallies: &[Tally]) -> Option<f64> {
    let slow_classes = tallies.iter().filter(|tally| tally.is_mostly_slow());
    slow_classes
        .map(|tally| tally.slow_levels / tally.slow as f64)
        .max_by(f64::total_cmp)
}

/// For each site whose hosts are nearly all slow somewhere, their usual level. Its switch or uplink explains that.
fn slow_sites(judge: &Judge, tallies: &[Vec<Tally>]) -> Vec<Option<f64>> {
    let mut levels = vec![Vec::new(); judge.routes.sites()];
    judge
        .routes
        .site_of
        .iter()
        .zip(tallies)
        .for_each(|(&site, tallies)| {
            // A healthy host with two slow neighbours of three is mostly slow, so here it takes more.
            let is_slow = tallies.iter().any(|tally| {
                tally.slow > 0 && tally.slow as f64 >= MOST_HOSTS * tally.pairs as f64
            });
            levels[site].push(slow_level(tallies).filter(|_| is_slow));
        });
    let usual = |hosts: &Vec<Option<f64>>| {
        let slow = hosts.iter().flatten().count();
        median(hosts.iter().flatten().copied()).filter(|_| {
            levels.len() > 1 && slow > 1 && slow as f64 >= MOST_HOSTS * hosts.len() as f64
        })
    };
    levels.iter().map(usual).collect()
}

/// A class that is itself as slow as the host, behind a narrow uplink for one, says nothing either way.
fn case(judge: &Judge, host: usize, tallies: &[Tally]) -> Option<Case> {
    let level = slow_level(tallies)?;
    let mut all = Tally::default();
    for (tally, _) in tallies
        .iter()
        .zip(&judge.norms)
        .filter(|(tally, norm)| norm.least > level || tally.is_mostly_slow())
    {
        if tally.pairs >= 3 && !tally.is_mostly_slow() {
            return None;
        }
        (all.pairs, all.slow) = (all.pairs + tally.pairs, all.slow + tally.slow);
    }
    (all.slow >= 2 && all.is_mostly_slow()).then_some(Case {
        host,
        level,
        tally: all,
    })
}

/// The cases that stand when the clearest take their pairs out of the others'.
fn cases(judge: &Judge, is_blamed: &[bool]) -> Vec<Case> {
    let blank = vec![Tally::default(); judge.norms.len()];
    let mut tallies = vec![blank.clone(); is_blamed.len()];
    for pair in judge
        .scan
        .pairs()
        .filter(|pair| !pair.nodes.iter().any(|&node| is_blamed[node]))
    {
        pair.nodes
            .iter()
            .for_each(|&node| tallies[node][judge.routes.class(pair.nodes)].add(judge, pair));
    }
    let mut cases = Vec::from_iter(
        tallies
            .iter()
            .enumerate()
            .filter_map(|(host, tallies)| case(judge, host, tallies)),
    );
    let slow_sites = slow_sites(judge, &tallies);
    cases.retain(|case| {
        slow_sites[judge.routes.site_of[case.host]]
            .is_none_or(|usual| case.level < usual - judge.margin)
    });
    let share = |case: &Case| case.tally.slow as f64 / case.tally.pairs as f64;
    cases.sort_by(|a, b| {
        share(b)
            .total_cmp(&share(a))
            .then(b.tally.slow.cmp(&a.tally.slow))
    });

    let mut is_taken = is_blamed.to_vec();
    cases.retain(|found| {
        let mut tallies = blank.clone();
        for pair in judge
            .scan
            .pairs_of(found.host)
            .filter(|pair| !is_taken[pair.nodes[1]])
        {
            tallies[judge.routes.class(pair.nodes)].add(judge, pair);
        }
        is_taken[found.host] = case(judge, found.host, &tallies).is_some();
        is_taken[found.host]
    });
    cases.sort_by_key(|case| (judge.routes.site_of[case.host], case.host));
    cases
}

/// Names the slow hosts, and marks them.
pub fn blame(judge: &Judge, is_blamed: &mut [bool], alone: Alone) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for Case { host, tally, .. } in cases(judge, is_blamed) {
        if judge.metric == Metric::Latency
            && (tally.slow < 4 || (tally.slow as f64) < NEARLY_ALL * tally.pairs as f64)
        {
            continue;
        }
        let slow = Vec::from_iter(
            judge
                .scan
                .pairs_of(host)
                .filter(|&pair| judge.is_slow(pair)),
        );
        let Some(how) = judge.confirm(&slow, alone) else {
            continue;
        };
        let way = match judge.slow_ways(&slow) {
            [true, false] => ", only when it sends",
            [false, true] => ", only when it receives",
            _ => "",
        };
        is_blamed[host] = true;
        suspects.push(Suspect::new(
            "host",
            &judge.hosts[host],
            format!("{} of {} pairs {how}{way}", tally.slow, tally.pairs),
        ));
    }
    suspects
}
