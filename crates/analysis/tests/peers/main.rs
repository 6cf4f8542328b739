//! Diagnosis without rules.

mod cases;
mod invented;
mod noise;
mod real;

use analysis::Results;
use analysis::peers::{self, Verdict};
use rand::{RngExt, rngs::StdRng};
use record::superbench::Summary;
use record::{Fields, fields, json};

const TOLERANCE: f64 = 0.05;

/// The diagnosis of a summary of these lines.
pub fn diagnose(lines: &[Fields]) -> Verdict {
    let mut text = String::new();
    for line in lines {
        text += &format!("{}\n", json!(line));
    }
    let summary = Summary::parse(text.as_bytes(), "fleet").unwrap();
    peers::diagnose(&Results::from_summary(&summary), TOLERANCE)
}

/// The kind and name of each suspect.
pub fn suspects(lines: &[Fields]) -> Vec<String> {
    diagnose(lines)
        .by_part()
        .map(|findings| findings[0].title())
        .collect()
}

/// A line with no figures for each of the nodes `n0`, `n1` and so on.
pub fn empty_lines(nodes: usize) -> Vec<Fields> {
    (0..nodes)
        .map(|node| fields! {"node": format!("n{node}")})
        .collect()
}

/// A value of the standard normal distribution, by Box and Muller's method.
pub fn normal(rng: &mut StdRng) -> f64 {
    let radius = (-2.0 * rng.random::<f64>().ln()).sqrt();
    let angle = std::f64::consts::TAU * rng.random::<f64>();
    radius * angle.cos()
}
