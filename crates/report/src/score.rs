//! One number for a run against a reference, by SPEChpc's discipline. It is not a SPEC result.

use crate::figures::Figure;
use crate::run::{Found, Run};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const RUNS: usize = 3;
/// Parts of the names of variables that launchers set for each job, and that are nobody's tuning.
const LAUNCHERS_OWN: [&str; 11] = [
    "rmaps",
    "hwloc",
    "yield_when_idle",
    "oversubscribe",
    "pmix",
    "shmem_RUNTIME",
    "_plm",
    "_num_",
    "MPIR_CVAR_CH3_",
    "SHAKEDOWN_",
    "_VISIBLE_",
];

pub struct Score {
    /// `None` when it is not valid.
    pub value: Option<f64>,
    /// Each benchmark's ratio, and its fewest runs.
    pub ratios: Vec<(String, f64, usize)>,
    /// Why it is not valid.
    pub flaws: Vec<String>,
    /// What a reader must know of the comparison.
    pub cautions: Vec<String>,
}

impl Score {
    pub fn is_estimate(&self) -> bool {
        self.ratios.iter().any(|&(.., runs)| runs < RUNS)
    }
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// A record's settings, less the launcher's own.
pub fn tuning(found: &Found) -> Vec<String> {
    let chosen = found.record.job.environment.iter().filter(|(name, _)| {
        *name != "SLURM_JOB_ID" && !LAUNCHERS_OWN.iter().any(|part| name.contains(part))
    });
    chosen
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

/// Why a run is peak. A base run has no such reason.
pub fn peak_reasons(run: &Run) -> Vec<String> {
    let is_by_hand = |found: &&Found| {
        let record = &found.record;
        let marks = record
            .results
            .iter()
            .filter_map(|figure| figure.details.get("by_hand"));
        marks
            .chain(record.details.get("bisection").map(|cut| &cut["by_hand"]))
            .any(|mark| mark == true)
    };
    let by_hand = BTreeSet::from_iter(
        run.records
            .iter()
            .filter(is_by_hand)
            .map(|found| &found.benchmark),
    );
    let all = BTreeSet::from_iter(run.records.iter().map(tuning));
    let uneven = BTreeSet::from_iter(
        all.iter()
            .flatten()
            .filter(|setting| !all.iter().all(|settings| settings.contains(setting))),
    );
    let reasons = by_hand
        .into_iter()
        .map(|benchmark| format!("{benchmark} was placed by hand"));
    reasons
        .chain(
            uneven
                .into_iter()
                .map(|setting| format!("only some benchmarks had {setting}")),
        )
        .collect()
}

/// The values that each benchmark had for each part of its method.
fn methods(run: &Run) -> BTreeMap<(&str, String), BTreeSet<String>> {
    let mut methods = BTreeMap::<_, BTreeSet<_>>::new();
    for found in &run.records {
        for (name, value) in found.method() {
            methods
                .entry((found.benchmark.as_str(), name))
                .or_default()
                .insert(value);
        }
    }
    methods
}

pub fn score(run: &Run, reference: &Run) -> Score {
    let ours = HashMap::<_, _>::from_iter(run.figures.iter().map(|figure| (&figure.key, figure)));
    let mut flaws = Vec::from_iter(run.failures.iter().map(|failure| failure.text.clone()));
    flaws.extend(
        reference
            .failures
            .iter()
            .map(|failure| format!("in the reference, {}", failure.text)),
    );
    let (scored, mut ratios) = (
        Vec::from_iter(reference.figures.iter().filter(|figure| figure.is_scored)),
        Vec::new(),
    );
    for theirs in scored.chunk_by(|a, b| a.benchmark == b.benchmark) {
        let pair = |theirs: &&Figure| {
            let own = ours.get(&theirs.key)?;
            Some((
                own.ratio(own.typical().value, theirs.typical().value),
                own.runs(),
            ))
            .filter(|(ratio, _)| ratio.is_normal() && *ratio > 0.0)
        };
        let (each, runs): (Vec<f64>, Vec<usize>) = theirs.iter().filter_map(pair).unzip();
        match theirs.iter().find(|figure| pair(figure).is_none()) {
            Some(figure) if each.is_empty() => flaws.push(format!(
                "{} is missing, or has none of the reference's figures",
                figure.benchmark
            )),
            Some(figure) => flaws.push(format!(
                "the reference's figure {} is missing",
                figure.title()
            )),
            None => ratios.push((
                theirs[0].benchmark.clone(),
                geometric_mean(&each),
                runs.into_iter().min().unwrap_or(0),
            )),
        }
    }
    flaws.extend(
        scored
            .is_empty()
            .then(|| "the reference has no figure that is scored".to_owned()),
    );

    let (own_methods, list) = (methods(run), |values: &BTreeSet<String>| {
        Vec::from_iter(values.iter().cloned()).join(", ")
    });
    let mut cautions =
        Vec::from_iter(methods(reference).into_iter().filter_map(|(key, theirs)| {
            let own = own_methods.get(&key).filter(|own| **own != theirs)?;
            Some(format!(
                "{} had {} {}, and in the reference {}",
                key.0,
                key.1,
                list(own),
                list(&theirs)
            ))
        }));
    let extra = run.figures.iter().filter(|figure| {
        figure.is_scored
            && !scored
                .iter()
                .any(|theirs| theirs.benchmark == figure.benchmark)
    });
    cautions.extend(BTreeSet::from_iter(extra.map(|figure| {
        format!(
            "{} is not in the reference, and is not scored",
            figure.benchmark
        )
    })));
    cautions.extend(run.gaps().map(|gap| format!("skipped {}", gap.text)));
    let value = flaws
        .is_empty()
        .then(|| geometric_mean(&Vec::from_iter(ratios.iter().map(|row| row.1))));
    Score {
        value,
        ratios,
        flaws,
        cautions,
    }
}
