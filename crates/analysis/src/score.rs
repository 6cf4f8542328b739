//! One number for a run against a reference, by SPEChpc's discipline. It is not a SPEC result.

use crate::Results;
use crate::compare::{by_id, ratio};
use crate::results::{Figure, FigureId, Setup};
use base::stats::geometric_mean;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A score from fewer runs is an estimate.
pub(crate) const RUNS: usize = 3;

/// A run against a reference.
#[derive(Default)]
pub struct Score {
    /// The geometric mean of the ratios. It is `None` when the score is not valid.
    pub value: Option<f64>,
    /// Each benchmark's ratio.
    pub ratios: Vec<Ratio>,
    /// Why it is not valid.
    pub flaws: Vec<String>,
    /// What a reader must know of the comparison.
    pub cautions: Vec<String>,
}

/// One benchmark against the reference.
pub struct Ratio {
    /// The benchmark.
    pub benchmark: String,
    /// The geometric mean of its figures' ratios. More is better.
    pub value: f64,
    /// The fewest runs of any of its figures.
    pub runs: usize,
}

impl Score {
    /// Whether some benchmark ran too few times.
    pub fn is_estimate(&self) -> bool {
        self.ratios.iter().any(|ratio| ratio.runs < RUNS)
    }
}

/// Why a run is peak. A base run has no such reason.
pub fn peak_reasons(results: &Results) -> Vec<String> {
    peak_reasons_of(&results.setups.iter().collect_vec())
}

pub(crate) fn peak_reasons_of(setups: &[&Setup]) -> Vec<String> {
    let mut reasons = Vec::new();
    let by_hand = setups
        .iter()
        .filter(|setup| setup.by_hand)
        .map(|setup| &setup.benchmark);
    for benchmark in by_hand.sorted().dedup() {
        reasons.push(format!("{benchmark} was placed by hand"));
    }
    let counts = setups.iter().flat_map(|setup| &setup.tuning).counts();
    for (setting, count) in counts.into_iter().sorted() {
        if count < setups.len() {
            reasons.push(format!("only some benchmarks had {setting}"));
        }
    }
    reasons
}

/// One benchmark's ratio over the reference's figures. The error says which is missing.
fn benchmark_ratio(own: &HashMap<&FigureId, &Figure>, theirs: &[&Figure]) -> Result<Ratio, String> {
    let benchmark = theirs[0].id.benchmark.clone();
    let mut ratios = Vec::new();
    let mut runs = usize::MAX;
    let mut missing = Vec::new();
    for before in theirs {
        if let Some(now) = own.get(&before.id)
            && let Some(ratio) = ratio(now, before)
        {
            ratios.push(ratio);
            runs = runs.min(now.runs());
        } else {
            missing.push(before);
        }
    }
    match missing.first() {
        None => Ok(Ratio {
            benchmark,
            value: geometric_mean(&ratios),
            runs,
        }),
        Some(_) if ratios.is_empty() => Err(format!(
            "{benchmark} is missing, or has none of the reference's figures"
        )),
        Some(figure) => Err(format!(
            "the reference's figure {} is missing",
            figure.title()
        )),
    }
}

/// The values that each benchmark had for each of its conditions.
fn conditions(results: &Results) -> BTreeMap<(&str, &str), BTreeSet<&str>> {
    let mut values: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for setup in &results.setups {
        for (name, value) in &results.conditions[setup.conditions as usize] {
            values
                .entry((setup.benchmark.as_str(), name.as_str()))
                .or_default()
                .insert(value);
        }
    }
    values
}

fn cautions(results: &Results, reference: &Results) -> Vec<String> {
    let mut cautions = Vec::new();
    let own_conditions = conditions(results);
    for ((benchmark, name), theirs) in conditions(reference) {
        if let Some(own) = own_conditions.get(&(benchmark, name))
            && *own != theirs
        {
            let own = own.iter().join(", ");
            cautions.push(format!(
                "{benchmark} had {name} {own}, and in the reference {}",
                theirs.iter().join(", ")
            ));
        }
    }
    let scored = |results: &Results| -> BTreeSet<String> {
        results
            .headlines()
            .map(|figure| figure.id.benchmark.clone())
            .collect()
    };
    for benchmark in scored(results).difference(&scored(reference)) {
        cautions.push(format!(
            "{benchmark} is not in the reference, and is not scored"
        ));
    }
    for gap in results.gaps() {
        cautions.push(format!("skipped {gap}"));
    }
    for (run, which) in [(results, "this run"), (reference, "the reference")] {
        if let Some(suspect) = run.suspects.first() {
            cautions.push(format!("{which} had the suspect {}", suspect.title()));
        }
    }
    cautions
}

/// Scores a run against a reference.
pub fn score(results: &Results, reference: &Results) -> Score {
    let mut score = Score {
        cautions: cautions(results, reference),
        ..Score::default()
    };
    for failure in &results.failures {
        score.flaws.push(failure.to_string());
    }
    for failure in &reference.failures {
        score.flaws.push(format!("in the reference, {failure}"));
    }

    let own = by_id(results);
    let scored: Vec<&Figure> = reference.headlines().collect();
    if scored.is_empty() {
        score
            .flaws
            .push("the reference has no figure that is scored".to_owned());
    }
    for theirs in scored.chunk_by(|a, b| a.id.benchmark == b.id.benchmark) {
        match benchmark_ratio(&own, theirs) {
            Ok(ratio) => score.ratios.push(ratio),
            Err(flaw) => score.flaws.push(flaw),
        }
    }
    if score.flaws.is_empty() {
        let ratios: Vec<f64> = score.ratios.iter().map(|ratio| ratio.value).collect();
        score.value = Some(geometric_mean(&ratios));
    }
    score
}
