//! A sample of pairs between each rail and the next. Where each rail has one switch, nothing else
//! crosses their uplinks.

use super::{RailBench, RailDiagnosis, RailRequest};
use crate::Peers;
use crate::figures::{Figures, Pair, median};
use base::stats::{self, Pick};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use record::{Fault, Part, Suspect};
use std::collections::HashSet;

/// For each two rails. Each pair is measured alone.
const PAIRS: usize = 16;
/// A slow pair is measured so many more times, and keeps its best.
const REPEATS: usize = 4;
/// So many slow pairs, if they are most, put the fault between the rails.
const LEAST_FOR_A_LINK: usize = 2;

/// The pairs between two rails.
struct Crossing {
    rails: [usize; 2],
    pairs: Vec<Pair>,
    figures: Vec<Figures>,
}

/// Pairs in which no node is twice, so that its counters show which adapter it used.
fn choose_pairs(
    first: &[Option<usize>],
    second: &[Option<usize>],
    is_sound: impl Fn(usize) -> bool,
    rng: &mut StdRng,
) -> Vec<Pair> {
    let mut nodes: Vec<Pair> = Vec::new();
    for (&one, &other) in first.iter().zip(second) {
        if let (Some(one), Some(other)) = (one, other)
            && is_sound(one)
            && is_sound(other)
        {
            nodes.push([one, other]);
        }
    }
    nodes.shuffle(rng);
    let twos = nodes.as_chunks::<2>().0.iter().take(PAIRS);
    twos.map(|[from, to]| [from[0], to[1]]).collect()
}

/// Measures the sample, and adds its figures and suspects to the diagnosis.
pub fn sample(
    request: &RailRequest,
    grid: &[Vec<Option<usize>>],
    bench: &mut dyn RailBench,
    diagnosis: &mut RailDiagnosis,
) {
    let mut unsound: HashSet<Part> = diagnosis
        .suspects
        .iter()
        .map(|one| one.part.clone())
        .collect();
    unsound.extend(diagnosis.unproven.iter().map(|&(one, _)| request.part(one)));
    let is_sound = |endpoint| !unsound.contains(&request.part(endpoint));
    let mut rails: Vec<usize> = diagnosis.scans.iter().map(|scan| scan.rail).collect();
    let fastest = request
        .rails
        .iter()
        .map(|rail| rail.gbits_per_s)
        .fold(0.0, f64::max);
    rails.retain(|&rail| request.rails[rail].gbits_per_s == fastest);
    let count = if rails.len() > 2 {
        rails.len()
    } else {
        rails.len() / 2
    };

    let mut rng = StdRng::seed_from_u64(0);
    let mut crossings = Vec::new();
    for place in 0..count {
        let [first, second] = [rails[place], rails[(place + 1) % rails.len()]];
        let pairs = choose_pairs(&grid[first], &grid[second], is_sound, &mut rng);
        let endpoints = pairs.concat();
        bench.start_counting(&endpoints);
        let mut figures = Vec::new();
        for &pair in &pairs {
            figures.extend(bench.measure(&[pair], &diagnosis.suspects));
        }
        // An operating system may well route such a pair by the destination's rail.
        match bench.doubts(&endpoints).into_iter().flatten().next() {
            Some(doubt) => diagnosis.not_across = Some(doubt),
            None => crossings.push(Crossing {
                rails: [first, second],
                pairs,
                figures,
            }),
        }
    }
    judge(request, &mut crossings, bench, diagnosis);
}

fn judge(
    request: &RailRequest,
    crossings: &mut [Crossing],
    bench: &mut dyn RailBench,
    diagnosis: &mut RailDiagnosis,
) {
    let all: Vec<Figures> = crossings
        .iter()
        .flat_map(|one| one.figures.clone())
        .collect();
    let Some(usual) = median(all.iter().map(Figures::bandwidth)) else {
        return;
    };
    diagnosis.across = Some(Peers {
        hops: None,
        pairs: all.len(),
        gbytes_per_s: stats::median(all.iter().map(Figures::bandwidth), Pick::Lower)
            .unwrap_or(usual),
        latency_us: median(all.iter().map(|one| one.latency_us)).unwrap_or(0.0),
        loaded_gbytes_per_s: None,
    });
    let margins = diagnosis.scans.iter().map(|scan| scan.margin);
    let least = usual * (1.0 - margins.fold(0.0, f64::max));
    // A slow switch or cable that has been named would be named again here, and less closely.
    let is_explained = diagnosis
        .suspects
        .iter()
        .any(|one| one.part.node().is_none());

    for crossing in crossings {
        let mut slow = Vec::new();
        for (&pair, figures) in crossing.pairs.iter().zip(&crossing.figures) {
            if figures.is_corrupt {
                diagnosis.corrupt_pair = Some(pair);
                diagnosis
                    .suspects
                    .push(of_pair(request, pair, "wrong data arrived".to_owned()));
            }
            let mut best = figures.bandwidth();
            for _ in 0..REPEATS {
                if best < least && !is_explained {
                    best = best.max(bench.measure(&[pair], &diagnosis.suspects)[0].bandwidth());
                }
            }
            if best < least && !is_explained {
                slow.push((pair, 100.0 * best / usual));
            }
        }
        diagnosis
            .suspects
            .extend(suspects(request, crossing, &slow));
    }
}

fn of_pair(request: &RailRequest, pair: Pair, evidence: String) -> Suspect {
    let [from, to] = pair.map(|endpoint| request.part(endpoint).name());
    Suspect::new(Part::pair(&from, &to), evidence).with_fault(Fault::Unexplained)
}

/// `slow` has each slow pair, with its percentage of the usual bandwidth.
fn suspects(request: &RailRequest, crossing: &Crossing, slow: &[(Pair, f64)]) -> Vec<Suspect> {
    let how_slow = |percent: f64| format!("at {percent:.0}% of the usual bandwidth across rails");
    if slow.len() < LEAST_FOR_A_LINK || 2 * slow.len() <= crossing.pairs.len() {
        let suspect = |&(pair, percent): &(Pair, f64)| of_pair(request, pair, how_slow(percent));
        return slow.iter().map(suspect).collect();
    }
    let [from, to] = crossing.rails.map(|rail| request.rails[rail].name.clone());
    let part = Part::Link {
        from,
        to,
        ports: None,
    };
    let percent = median(slow.iter().map(|&(_, percent)| percent)).unwrap_or(0.0);
    let evidence = format!(
        "{} of {} pairs between these rails {}",
        slow.len(),
        crossing.pairs.len(),
        how_slow(percent)
    );
    vec![Suspect::new(part, evidence)]
}
