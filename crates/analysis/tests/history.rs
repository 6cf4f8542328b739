//! Thirty seeded runs of 1,000 nodes, with noise of several shapes.

use analysis::Results;
use analysis::history::{Change, History, Shape, Snapshot};
use analysis::peers::diagnose;
use analysis::results::{Figure, FigureId, Place, Sample};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use record::{Better, Part, Role};
use std::rc::Rc;

const RUNS: usize = 30;
const NODES: usize = 1000;
const TOLERANCE: f64 = 0.05;

type Noise = fn(&mut StdRng) -> f64;

fn normal(rng: &mut StdRng) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

/// Each is a share of the figure: normal, skewed, with a heavy tail, and with a second hump.
const NOISES: [Noise; 4] = [
    |rng| 0.015 * normal(rng),
    |rng| 0.015 * rng.random::<f64>().ln(),
    |rng| -0.01 * rng.random::<f64>().powf(-1.0 / 3.0).min(50.0),
    |rng| 0.005 * normal(rng) - if rng.random_bool(0.03) { 0.07 } else { 0.0 },
];

/// Nodes differ by 1% for good, and whole runs by 0.3%. `change` is of a run's and a node's numbers.
fn history(seed: u64, noise: Noise, change: impl Fn(usize, usize) -> f64) -> History {
    let mut rng = StdRng::seed_from_u64(seed);
    let levels: Vec<f64> = (0..NODES).map(|_| 100.0 + normal(&mut rng)).collect();
    let mut runs = Vec::new();
    for run in 0..RUNS {
        let mut results = Results {
            name: format!("{run:02}"),
            ..Results::default()
        };
        results.conditions.insert(Vec::new());
        let weather = 1.0 + 0.003 * normal(&mut rng);
        let mut samples = Vec::new();
        for (node, level) in levels.iter().enumerate() {
            let label = format!("n{node}");
            results.nodes.insert(label.clone());
            // One node is always down.
            if node != 500 + run {
                samples.push(Sample {
                    place: Rc::new(Place {
                        part: Part::host(&label),
                        label,
                    }),
                    value: level * weather * change(run, node) * (1.0 + noise(&mut rng)),
                    conditions: 0,
                    started: 0,
                    is_sound: true,
                    lacks_network: false,
                    extras: None,
                });
            }
        }
        results.figures.push(Figure {
            id: FigureId {
                benchmark: "stream".into(),
                case: "triad".into(),
                metric: "bandwidth".into(),
                params: Default::default(),
                unit: "GB/s".into(),
            },
            name: "triad".into(),
            better: Better::Higher,
            role: Role::Headline,
            family: None,
            sweep: None,
            samples,
        });
        runs.push(Snapshot::new(&results, &diagnose(&results, TOLERANCE)));
    }
    History::new(runs, TOLERANCE)
}

/// Fails with every seed whose changes are wrong. `SEEDS` gives more of them.
fn for_each_seed(change: fn(usize, usize) -> f64, are_right: fn(&[Change]) -> bool) {
    let count = std::env::var("SEEDS").map_or(8, |count| count.parse().unwrap());
    let mut wrong = Vec::new();
    for (seed, noise) in (0..count).zip(NOISES.into_iter().cycle()) {
        let changes = history(seed, noise, change).changes;
        if !are_right(&changes) {
            wrong.push(format!("{seed}: {changes:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_steady_fleet_raises_nothing() {
    for_each_seed(|_, _| 1.0, <[Change]>::is_empty);
}

#[test]
fn a_step_of_one_node_and_a_drift_of_the_fleet_are_both_found() {
    let change = |run, node| {
        let step = if node == 77 && run >= 18 { 0.9 } else { 1.0 };
        step * (1.0 - 0.0015 * run as f64)
    };
    for_each_seed(change, |changes| {
        let is_the_drift = |one: &Change| {
            one.parts.is_empty() && one.shape == Shape::Drift && (0.945..0.97).contains(&one.ratio)
        };
        let is_the_step = |one: &Change| {
            one.parts == [Part::host("n77")]
                && one.runs.start.abs_diff(18) <= 1
                && (0.87..0.93).contains(&one.ratio)
        };
        changes.iter().any(is_the_drift) && changes.iter().any(is_the_step)
    });
}

#[test]
fn a_step_of_the_fleet_is_one_change_in_its_run() {
    let changes = history(1, NOISES[1], |run, _| if run >= 11 { 0.96 } else { 1.0 }).changes;
    assert_eq!(changes.len(), 1, "{changes:?}");
    assert_eq!(
        (changes[0].shape, changes[0].runs.clone()),
        (Shape::Step, 11..RUNS)
    );
}
