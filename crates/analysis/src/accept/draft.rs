//! A first contract, from a run's figures.

use super::limit::Limit;
use super::same::Agreement;
use crate::facts::FACTS;
use crate::results::Family;
use crate::{Results, peers};
use anyhow::{Result, ensure};
use itertools::Itertools;
use record::{Better, plain};

/// These follow from how the run was started.
const FACTS_OF_THE_RUN: [&str; 4] = ["allowed_cores", "allowed_cpus", "compiler", "shakedown"];

fn text(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Four significant digits, rounded to the side that is easier to meet.
fn loosened(bound: f64, better: Better) -> String {
    let step = 10_f64.powf(bound.log10().floor() - 3.0);
    let steps = match better {
        Better::Higher => (bound / step).floor(),
        Better::Lower => (bound / step).ceil(),
    };
    crate::digits(steps * step, 4)
}

/// Of a sweep, only the smallest and the largest size get a limit.
fn is_inside_a_sweep(family: &Family, all: &[Family]) -> bool {
    let Some(own) = family.figures[0].on_sweep() else {
        return false;
    };
    let alike = all
        .iter()
        .filter(|other| other.id.benchmark == family.id.benchmark);
    let sweeps = alike.filter_map(|other| other.figures[0].on_sweep());
    let sizes = sweeps
        .filter(|other| other.line == own.line)
        .map(|other| other.bytes)
        .collect_vec();
    sizes.iter().any(|&size| size < own.bytes) && sizes.iter().any(|&size| size > own.bytes)
}

/// The worst value that a limit would judge, outside the suspects.
fn worst(
    limit: &Limit,
    better: Better,
    results: &Results,
    diagnosis: &peers::Verdict,
) -> Option<f64> {
    let mut ends = Vec::new();
    for figure in limit.matching(results) {
        let samples = match results.soak {
            Some(_) => figure.samples.iter().collect(),
            None => figure.by_place(),
        };
        for sample in samples {
            let nodes = sample.place.part.nodes();
            if !nodes
                .iter()
                .any(|&node| diagnosis.nodes_to_exclude.contains(node))
            {
                ends.extend(sample.range());
            }
        }
    }
    let worst = match better {
        Better::Higher => ends.into_iter().min_by(f64::total_cmp)?,
        Better::Lower => ends.into_iter().max_by(f64::total_cmp)?,
    };
    (worst > 0.0).then_some(worst)
}

fn clause(
    family: &Family,
    results: &Results,
    diagnosis: &peers::Verdict,
    slack: f64,
) -> Option<String> {
    let id = &family.id;
    let mut limit = Limit {
        benchmark: id.benchmark.clone(),
        case: Some(id.case.clone()),
        metric: Some(id.metric.clone()),
        params: id.params.clone(),
        ..Limit::default()
    };
    let is_a_twin = |other: &str| other != id.benchmark && limit.names(other);
    if results.measured_benchmarks().into_iter().any(is_a_twin) {
        limit.benchmark.push(':');
    }
    let worst = worst(&limit, family.better(), results, diagnosis)?;
    let mut lines = vec![
        "[[limit]]".to_owned(),
        format!("benchmark = {}", text(&limit.benchmark)),
        format!("case = {}", text(&id.case)),
        format!("metric = {}", text(&id.metric)),
    ];
    if !id.params.is_empty() {
        let mut pairs = id.params.iter().map(|(key, value)| match value.as_i64() {
            Some(number) => format!("{} = {number}", text(key)),
            None => format!("{} = {}", text(key), text(&plain(value))),
        });
        lines.push(format!("params = {{ {} }}", pairs.join(", ")));
    }
    lines.push(match family.better() {
        Better::Higher => format!("min = {}", loosened(worst * (1.0 - slack), Better::Higher)),
        Better::Lower => format!("max = {}", loosened(worst * (1.0 + slack), Better::Lower)),
    });
    lines.push(format!("unit = {}", text(&id.unit)));
    Some(lines.join("\n"))
}

/// The text of a contract that the run's healthy parts meet, with this share to spare.
pub fn draft(results: &Results, diagnosis: &peers::Verdict, slack: f64) -> Result<String> {
    let families = results.families();
    ensure!(!families.is_empty(), "{} has no figures", results.name);
    let mut blocks = vec![format!(
        "# From the run {}. Each limit has a slack of {}% beyond the worst place that is no suspect.\n\
         no_suspects = true",
        results.name.replace(char::is_control, " "),
        crate::rounded(100.0 * slack, 6)
    )];
    for family in &families {
        if !is_inside_a_sweep(family, &families) {
            blocks.extend(clause(family, results, diagnosis, slack));
        }
    }
    let mut shared = Vec::new();
    for fact in FACTS
        .iter()
        .filter(|fact| !FACTS_OF_THE_RUN.contains(&fact.name))
    {
        if Agreement::of(fact, results).is_some_and(|agreement| agreement.odd.is_empty()) {
            shared.push(format!("    {},\n", text(fact.name)));
        }
    }
    if results.infos.len() > 1 && !shared.is_empty() {
        blocks.push(format!("[[same]]\nfacts = [\n{}]", shared.concat()));
    }
    Ok(blocks.join("\n\n") + "\n")
}
