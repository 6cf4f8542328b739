//! A baseline from a fleet's own results.

use super::criteria::{Criteria, Value};
use super::diagnosis::{Function, Test};
use super::{Baseline, DiagnosisRules, SummaryRules};
use crate::rounded;
use base::stats::mean;
use record::superbench::{Summary, config_key, split_rank};

/// A metric's baseline. A key without a rank serves every rank, and a benchmark's every metric.
pub(super) fn baseline_of(baseline: &Baseline, metric: &str) -> Option<f64> {
    let (without_rank, _) = split_rank(metric);
    [metric, without_rank, config_key(metric)]
        .into_iter()
        .find_map(|key| baseline.get(key).copied())
}

/// Drops the values that a rule would blame against their mean, until it blames none or all.
fn drop_blamed(values: &mut Vec<f64>, function: Function, criteria: &Criteria) {
    loop {
        let mean = mean(values);
        let is_blamed = |value: f64| {
            let tested = if function == Function::Variance {
                (value - mean) / mean
            } else {
                value
            };
            criteria.holds(&Value::Number(tested)) == Ok(true)
        };
        let kept: Vec<f64> = values
            .iter()
            .copied()
            .filter(|&value| !is_blamed(value))
            .collect();
        if mean == 0.0 || kept.is_empty() || kept.len() == values.len() {
            return;
        }
        *values = kept;
    }
}

/// Adds the mean of each metric of the summary rules, less the values that the diagnosis rules
/// blame. The values of the old baseline stand.
pub fn generate_baseline(
    summary: &Summary,
    summary_rules: &SummaryRules,
    diagnosis_rules: Option<&DiagnosisRules>,
    old: &Baseline,
    digits: usize,
    warnings: &mut Vec<String>,
) -> Baseline {
    let blaming = diagnosis_rules.map_or(&[][..], |rules| &rules.0);
    let mut baseline = old.clone();
    for summary_rule in &summary_rules.0 {
        for mut pool in summary_rule.pools(summary, warnings).into_values() {
            if pool.values.is_empty() {
                continue;
            }
            for rule in blaming {
                if let Some(Test { function, criteria }) = &rule.test
                    && pool.keys.iter().any(|key| rule.covers(key))
                {
                    drop_blamed(&mut pool.values, *function, criteria);
                }
            }
            let value = rounded(mean(&pool.values), digits);
            for key in pool.keys {
                if baseline_of(old, key).is_none() {
                    baseline.insert(key.to_owned(), value);
                }
            }
        }
    }
    baseline
}
