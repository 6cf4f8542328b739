//! Second looks: at pairs that may have met other traffic, and at the pairs that a suspect rests on.
//!
//! Each is as near to alone as its time allows. Pairs go side by side only when there are many, and
//! then only where their paths are apart.

use crate::blame::Finding;
use crate::evidence::Certainty;
use crate::figures::{Figures, Metric, Pair, median, ordered};
use crate::scan::{Bench, FEW_HOSTS, Purpose, Scan};
use crate::schedule;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use std::collections::HashMap;

/// All checks together end after so many rounds, but for the last look at the suspects.
const MOST_ROUNDS: usize = 1400;
const MOST_WITNESS_ROUNDS: usize = 200;
/// One pass over some pairs is spread over so many rounds, or more where their paths demand it.
const ROUNDS_PER_PASS: usize = 50;
const MOST_PASSES: usize = 4;
/// The repeated pairs that are measured alone, to learn whether repeating was enough.
const SPOT_CHECKS: usize = 6;

pub fn rounds_left(scan: &Scan) -> usize {
    MOST_ROUNDS.saturating_sub(scan.check_rounds)
}

/// How many of so many pairs may run at once. A small job has the time to take each alone.
fn pairs_at_once(scan: &Scan, pairs: usize) -> usize {
    if scan.network.hosts() <= FEW_HOSTS {
        1
    } else {
        pairs.div_ceil(ROUNDS_PER_PASS)
    }
}

/// Measures pairs in thin rounds, as far as the time lasts.
pub fn measure_thinly(scan: &mut Scan, bench: &mut dyn Bench, pairs: &[Pair]) {
    let most_pairs = pairs_at_once(scan, pairs.len());
    for round in schedule::apart(&scan.network, pairs, most_pairs, rounds_left(scan)) {
        scan.run(bench, &round, Purpose::Check);
    }
}

/// The pairs whose figures are low, and that may have met other traffic. The slowest are first.
fn open_pairs(scan: &Scan, rng: &mut StdRng) -> Vec<Pair> {
    let [bandwidth, latency] = Metric::BOTH.map(|metric| scan.norms(metric));
    let mut open: Vec<_> = scan.evidence.samples().collect();
    open.retain(|sample| bandwidth.is_open(sample) || latency.is_open(sample));
    open.shuffle(rng);
    open.sort_by_key(|sample| !bandwidth.is_slow(sample) && !latency.is_slow(sample));
    open.iter().map(|sample| sample.pair).collect()
}

/// Measures low figures again, until each is fine or is known to be the pair's own.
pub fn settle(scan: &mut Scan, bench: &mut dyn Bench, rng: &mut StdRng) {
    for _ in 0..MOST_PASSES {
        measure_thinly(scan, bench, &open_pairs(scan, rng));
    }
    if repeats_were_disturbed(scan, bench, rng) {
        scan.evidence.doubt_repeats();
        for pair in open_pairs(scan, rng).into_iter().take(rounds_left(scan)) {
            scan.run(bench, &[pair], Purpose::Check);
        }
    }
}

/// Whether pairs that the topology shows as apart share some bottleneck all the same.
fn repeats_were_disturbed(scan: &mut Scan, bench: &mut dyn Bench, rng: &mut StdRng) -> bool {
    let norms = scan.norms(Metric::Bandwidth);
    let mut repeated = Vec::new();
    for sample in scan.evidence.samples() {
        if sample.certainty == Certainty::Repeated && !norms.is_clear(sample) {
            repeated.push(sample.pair);
        }
    }
    repeated.shuffle(rng);
    let mut improved = 0;
    for &pair in repeated.iter().take(SPOT_CHECKS) {
        let figures = scan.run_crowded(bench, &[pair], Purpose::Check);
        if scan.keep(pair, figures[0], true) {
            improved += 1;
        }
    }
    2 * improved >= SPOT_CHECKS
}

/// The slow pairs that there was no time to settle.
pub fn unsettled_pairs(scan: &Scan) -> usize {
    let norms = scan.norms(Metric::Bandwidth);
    let samples = scan.evidence.samples();
    samples
        .filter(|sample| norms.is_open(sample) && norms.is_slow(sample))
        .count()
}

/// Measures each finding's witnesses afresh, and drops the findings that they no longer bear out.
/// A finding for which there is no time stands on the figures that it has.
pub fn hear_witnesses(
    scan: &mut Scan,
    bench: &mut dyn Bench,
    findings: &mut Vec<Finding>,
    rng: &mut StdRng,
) {
    // Each finding's first witness comes before any finding's second, and in other company.
    let most_witnesses = findings.iter().map(|one| one.witnesses.len()).max();
    let mut pairs = Vec::new();
    for turn in 0..most_witnesses.unwrap_or(0) {
        let first = pairs.len();
        for finding in findings.iter() {
            pairs.extend(finding.witnesses.get(turn).map(|witness| witness.pair));
        }
        pairs[first..].shuffle(rng);
    }
    let most_pairs = pairs_at_once(scan, pairs.len());
    let mut fresh: HashMap<Pair, Vec<Figures>> = HashMap::new();
    for round in schedule::apart(&scan.network, &pairs, most_pairs, MOST_WITNESS_ROUNDS) {
        let figures = scan.run(bench, &round, Purpose::Check);
        for (pair, figures) in round.into_iter().zip(figures) {
            let list = fresh.entry(ordered(pair)).or_default();
            list.push(figures.for_ordered(pair));
        }
    }

    findings.retain_mut(|finding| {
        let mut standings = Vec::new();
        for witness in &finding.witnesses {
            for figures in fresh.get(&witness.pair).into_iter().flatten() {
                standings.push(finding.metric.score(figures, witness.way) / witness.usual);
            }
        }
        let Some(middle) = median(standings.iter().copied()) else {
            return true;
        };
        finding.standing = middle;
        match finding.metric {
            // The scan has shown the whole margin, and these few figures have their own noise.
            Metric::Bandwidth => middle < 1.0 - 0.75 * finding.margin,
            // A busy CPU can add latency for seconds on end, so that must show every time.
            Metric::Latency => standings.iter().all(|&one| one < 1.0 - finding.margin),
        }
    });
}
