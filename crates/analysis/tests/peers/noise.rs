//! Seeded fleets with noise as real machines have it.

use crate::{diagnose, empty_lines, normal};
use analysis::peers::{Answer, Verdict};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use record::json;
use std::ops::Range;

/// A shape of noise: it draws the share of a part's speed that one reading gives.
type Shape = fn(&mut StdRng) -> f64;

fn exponential(rng: &mut StdRng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}

fn student_3(rng: &mut StdRng) -> f64 {
    let squares: f64 = (0..3).map(|_| normal(rng).powi(2)).sum();
    normal(rng) / (squares / 3.0).sqrt()
}

fn two_humps(rng: &mut StdRng, lower_share: f64) -> f64 {
    let hump = if rng.random_bool(lower_share) {
        0.93
    } else {
        1.0
    };
    hump * (1.0 + 0.005 * normal(rng))
}

/// Each has a standard deviation of up to 3%.
const ONE_HUMP: [(&str, Shape); 7] = [
    ("normal", |rng| 1.0 + 0.03 * normal(rng)),
    ("even", |rng| 1.0 + rng.random_range(-0.05..0.05)),
    ("exponential", |rng| 1.0 - 0.015 * exponential(rng)),
    ("wide exponential", |rng| 1.0 - 0.03 * exponential(rng)),
    ("lognormal", |rng| 1.0 / (1.0 + 0.014 * normal(rng).exp())),
    ("Student", |rng| (0.017 * student_3(rng)).exp()),
    ("Pareto", |rng| {
        1.0 / (1.0 + 0.03 * (exponential(rng) / 3.0).exp())
    }),
];
const TWO_HUMPS: [(&str, Shape); 3] = [
    ("rare hump", |rng| two_humps(rng, 0.03)),
    ("hump", |rng| two_humps(rng, 0.15)),
    ("equal humps", |rng| two_humps(rng, 0.5)),
];

#[derive(Clone, Copy, Debug)]
struct Fleet {
    nodes: usize,
    metrics: usize,
    runs: usize,
}

impl Fleet {
    /// `speed` takes a node and a metric.
    fn diagnose(self, shape: Shape, seed: u64, speed: impl Fn(usize, usize) -> f64) -> Verdict {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut lines = empty_lines(self.nodes);
        for (node, line) in lines.iter_mut().enumerate() {
            for metric in 0..self.metrics {
                for run in 0..self.runs {
                    let value = 100.0 * speed(node, metric) * shape(&mut rng);
                    line.insert(format!("b/{run}/m{metric}_bw"), json!(value));
                }
            }
        }
        diagnose(&lines)
    }

    /// Large fleets take longer, and so get fewer.
    fn seeds(self) -> Range<u64> {
        0..(8_000 / (self.nodes * self.metrics) as u64).clamp(1, 100)
    }
}

fn fleets(runs: usize) -> Vec<Fleet> {
    let sizes = [
        (8, 1),
        (8, 20),
        (16, 4),
        (64, 1),
        (64, 20),
        (250, 4),
        (2000, 4),
    ];
    let fleet = |(nodes, metrics)| Fleet {
        nodes,
        metrics,
        runs,
    };
    sizes.into_iter().map(fleet).collect()
}

/// The share of seeded fleets of which `holds` is true, for each shape. It prints them.
fn shares(
    shapes: &[(&str, Shape)],
    fleets: &[Fleet],
    holds: impl Fn(Fleet, Shape, u64) -> bool,
) -> Vec<f64> {
    let mut shares = Vec::new();
    for (name, shape) in shapes {
        let mut counts = Vec::new();
        let mut held = 0;
        let mut all = 0;
        for &fleet in fleets {
            let count = fleet.seeds().filter(|&seed| holds(fleet, *shape, seed));
            let count = count.count();
            counts.push(format!("{count}/{}", fleet.seeds().end));
            held += count;
            all += fleet.seeds().end;
        }
        println!("{name}: {held} of {all}: {}", counts.join(" "));
        shares.push(held as f64 / all as f64);
    }
    shares
}

fn all_shapes() -> Vec<(&'static str, Shape)> {
    [&ONE_HUMP[..], &TWO_HUMPS].concat()
}

fn has_false_alarm(fleet: Fleet, shape: Shape, seed: u64) -> bool {
    !fleet.diagnose(shape, seed, |_, _| 1.0).is_clean()
}

fn names(verdict: &Verdict, node: &str) -> bool {
    verdict.nodes_to_exclude.contains(node)
}

#[test]
fn with_repeats_at_most_one_healthy_fleet_in_fifty_has_a_finding() {
    let shares = shares(&all_shapes(), &fleets(3), has_false_alarm);
    assert!(shares.iter().all(|&share| share <= 0.02), "{shares:?}");
}

#[test]
fn with_repeats_one_figure_at_70_percent_is_named() {
    let shares = shares(&all_shapes(), &fleets(3), |fleet, shape, seed| {
        let speed = |node, metric| if (node, metric) == (5, 0) { 0.7 } else { 1.0 };
        names(&fleet.diagnose(shape, seed, speed), "n5")
    });
    assert!(shares.iter().all(|&share| share >= 0.99), "{shares:?}");
}

#[test]
fn many_bad_nodes_never_give_an_all_clear() {
    for (runs, percent) in [(3, 49), (1, 49)] {
        let shares = shares(&all_shapes(), &fleets(runs), |fleet, shape, seed| {
            let bad = fleet.nodes * percent / 100;
            let speed = |node, _| if node < bad { 0.7 } else { 1.0 };
            let verdict = fleet.diagnose(shape, seed, speed);
            assert_ne!(verdict.answer(), Answer::Good, "{fleet:?} {seed}");
            !verdict.is_clean()
        });
        if runs > 1 {
            assert!(shares.iter().all(|&share| share >= 0.99), "{shares:?}");
        }
    }
}

#[test]
fn with_single_readings_a_long_tail_is_no_suspect() {
    let shares = shares(&ONE_HUMP, &fleets(1), has_false_alarm);
    // Eight readings with a Pareto tail can look just like a quiet fleet with one fault.
    assert!(shares.iter().all(|&share| share <= 0.03), "{shares:?}");
    assert!(base::stats::mean(&shares) <= 0.01, "{shares:?}");
}

#[test]
fn with_single_readings_a_node_that_is_low_in_all_its_figures_is_named() {
    let mut fleets = fleets(1);
    fleets.retain(|fleet| fleet.metrics == 20);
    let shares = shares(&ONE_HUMP, &fleets, |fleet, shape, seed| {
        let speed = |node, _| if node == 5 { 0.88 } else { 1.0 };
        names(&fleet.diagnose(shape, seed, speed), "n5")
    });
    assert!(shares.iter().all(|&share| share >= 0.95), "{shares:?}");
}

#[test]
fn one_single_reading_10_percent_low_is_named_in_a_quiet_fleet() {
    let quiet: [(&str, Shape); 1] = [("quiet", |rng| 1.0 + 0.004 * normal(rng))];
    let shares = shares(&quiet, &fleets(1), |fleet, shape, seed| {
        let speed = |node, metric| if (node, metric) == (5, 0) { 0.9 } else { 1.0 };
        names(&fleet.diagnose(shape, seed, speed), "n5")
    });
    assert!(shares[0] >= 0.95, "{shares:?}");
}

#[test]
fn a_fault_somewhat_above_the_stated_least_one_is_named() {
    for runs in [1, 3] {
        let fleet = Fleet {
            nodes: 64,
            metrics: 1,
            runs,
        };
        let shape = ONE_HUMP[2].1;
        let mut named = 0;
        for seed in 0..50 {
            let note = &fleet.diagnose(shape, seed, |_, _| 1.0).notes[0];
            let (_, percent) = note.split_once("a fault of ").unwrap();
            let percent: f64 = percent.split_once('%').unwrap().0.parse().unwrap();
            let speed = |node, _| {
                if node == 5 {
                    0.97 - percent / 100.0
                } else {
                    1.0
                }
            };
            if names(&fleet.diagnose(shape, seed, speed), "n5") {
                named += 1;
            }
        }
        assert!(named >= 45, "{runs} runs: {named}");
    }
}
