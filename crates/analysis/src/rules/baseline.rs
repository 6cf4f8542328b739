//! A baseline from a fleet's own results.

use super::criteria::{Criteria, Value};
use super::diagnosis::{Function, baseline_of};
use super::summary::mean;
use super::{DiagnosisRules, SummaryRules};
use crate::{Baseline, Data, rounded};

/// Drops the values that a rule would blame against their mean, until it blames none or would blame all.
fn clean(values: &mut Vec<f64>, function: Function, criteria: &Criteria) {
    loop {
        let mean = mean(values);
        let tested = |value: f64| {
            if function == Function::Variance {
                (value - mean) / mean
            } else {
                value
            }
        };
        let kept = Vec::from_iter(
            values
                .iter()
                .copied()
                .filter(|&value| criteria.holds(&Value::Number(tested(value))) != Ok(true)),
        );
        if mean == 0.0 || kept.is_empty() || kept.len() == values.len() {
            return;
        }
        *values = kept;
    }
}

/// Adds the mean of each metric of the summary rules, less the values that the diagnosis rules blame. Old values stand.
pub fn generate_baseline(
    data: &Data,
    summary: &SummaryRules,
    diagnosis: Option<&DiagnosisRules>,
    old: &Baseline,
    digits: usize,
    warnings: &mut Vec<String>,
) -> Baseline {
    let mut baseline = old.clone();
    for mut pool in summary
        .0
        .iter()
        .flat_map(|rule| rule.pools(data, warnings).into_values())
        .filter(|pool| !pool.values.is_empty())
    {
        for rule in diagnosis.iter().flat_map(|rules| &rules.0) {
            // A rule for each rank also covers the ranks' common key.
            let covers = |key: &&str| {
                rule.selectors
                    .iter()
                    .any(|one| one.matches(key) || one.matches(&format!("{key}:0")))
            };
            if let Some((function, criteria)) =
                rule.test.as_ref().filter(|_| pool.keys.iter().any(covers))
            {
                clean(&mut pool.values, *function, criteria);
            }
        }
        let fresh = pool
            .keys
            .iter()
            .filter(|key| baseline_of(old, key).is_none());
        baseline.extend(fresh.map(|&key| (key.to_owned(), rounded(mean(&pool.values), digits))));
    }
    baseline
}
