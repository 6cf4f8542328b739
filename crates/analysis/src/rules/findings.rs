//! What the rules find on one node. The work grows with the values that the node has, and not with
//! all the metrics that other nodes have.

use super::baseline::baseline_of;
use super::criteria::{Criteria, Value};
use super::diagnosis::{Function, Rule, Test};
use super::{Baseline, Selector};
use crate::Cell;
use base::Result;
use itertools::Itertools;
use record::superbench::{Entry, Summary};
use std::collections::{BTreeMap, BTreeSet};

/// A node's details name so many of a rule's metrics that it lacks, and count the rest.
const MISSING_NAMED: usize = 100;

/// A rule, with the metrics of one summary that it selects.
pub struct BoundRule<'a> {
    rule: &'a Rule,
    /// The numbers of its metrics, in the order of their names.
    pub metrics: Vec<usize>,
    /// For each of the summary's metrics, whether it is one of those.
    is_selected: Vec<bool>,
    baseline: &'a Baseline,
    unmatched: Vec<&'a Selector>,
}

/// What is wrong with one node. The texts are empty unless it is defective.
#[derive(Default)]
pub struct Findings {
    pub is_defective: bool,
    pub lacks_metrics: bool,
    pub issues: usize,
    pub category: String,
    pub details: String,
    /// The value or the variance of each metric that a rule tested, by the metric's number.
    pub cells: BTreeMap<usize, Cell>,
}

/// The work on one node, as the rules are applied in turn.
#[derive(Default)]
struct Examination {
    is_defective: bool,
    categories: BTreeSet<String>,
    details: BTreeSet<String>,
    cells: BTreeMap<usize, Cell>,
    labels: BTreeMap<String, Value>,
}

impl<'a> BoundRule<'a> {
    pub fn new(
        rule: &'a Rule,
        summary: &Summary,
        baseline: &'a Baseline,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let selection = Selector::select(&rule.selectors, summary, warnings);
        let mut is_selected = vec![false; summary.metrics.len()];
        for &metric in &selection.metrics {
            is_selected[metric] = true;
            let name = &summary.metrics[metric];
            if rule.has_function(Function::Variance)
                && baseline_of(baseline, name).is_none_or(|value| value == 0.0)
            {
                return Err(rule.place.error(format!(
                    "variance needs a baseline other than 0 for {name}; give one with -b"
                )));
            }
        }
        Ok(Self {
            rule,
            metrics: selection.metrics,
            is_selected,
            baseline,
            unmatched: selection.unmatched,
        })
    }

    fn own_entries<'r>(&self, row: &'r [Entry]) -> impl Iterator<Item = &'r Entry> {
        row.iter().filter(|entry| self.is_selected[entry.metric])
    }

    /// How many of the metrics that it tests a node lacks.
    fn missing(&self, row: &[Entry]) -> usize {
        if self.rule.test.is_none() {
            return 0;
        }
        self.metrics.len() - self.own_entries(row).count()
    }

    /// The first of the metrics that a node lacks.
    fn first_missing(&self, row: &[Entry]) -> impl Iterator<Item = usize> {
        let is_missing = |metric: &usize| {
            row.binary_search_by_key(metric, |entry| entry.metric)
                .is_err()
        };
        self.metrics
            .iter()
            .copied()
            .filter(is_missing)
            .take(MISSING_NAMED)
    }
}

/// Describes a violation if the criteria hold. What cannot be judged is a violation too, so that it
/// is never taken for a pass.
fn violation(
    criteria: &Criteria,
    argument: &Value,
    describe: impl Fn() -> String,
) -> Option<String> {
    match criteria.holds(argument) {
        Ok(true) => Some(describe()),
        Ok(false) => None,
        Err(cause) => Some(format!("{}(cannot be judged: {cause})", describe())),
    }
}

impl Examination {
    fn apply(&mut self, bound: &BoundRule, summary: &Summary, row: &[Entry]) {
        let rule = bound.rule;
        let Some(test) = &rule.test else {
            let value = |entry: &Entry| {
                (
                    summary.metrics[entry.metric].to_string(),
                    Value::Number(entry.value),
                )
            };
            self.labels.insert(
                rule.name.clone(),
                Value::Map(bound.own_entries(row).map(value).collect()),
            );
            return;
        };

        let mut violations = Vec::new();
        let mut failed_by_absence = 0;
        if test.function == Function::MultiRules {
            let describe = || format!("{}:{}", rule.name, test.criteria.text);
            let labels = Value::Map(self.labels.clone());
            if let Some(found) = violation(&test.criteria, &labels, describe) {
                violations.push(found);
            }
        }
        for entry in bound.own_entries(row) {
            let name = &summary.metrics[entry.metric];
            if let Some(found) = self.test_value(test, bound.baseline, name, entry) {
                violations.push(found);
            }
        }
        if test.function == Function::FailureCheck {
            failed_by_absence = bound.missing(row);
            for selector in &bound.unmatched {
                violations.push(format!("{}_miss", selector.regex));
            }
        }

        let count = violations.len() + failed_by_absence;
        if rule.stores {
            self.labels
                .insert(rule.name.clone(), Value::Number(count as f64));
        } else {
            self.is_defective |= count > 0;
            if !violations.is_empty() {
                self.categories.insert(rule.category.clone());
            }
        }
        self.details.extend(violations);
    }

    fn test_value(
        &mut self,
        test: &Test,
        baseline: &Baseline,
        name: &str,
        entry: &Entry,
    ) -> Option<String> {
        let value = entry.value;
        let text = &test.criteria.text;
        if test.function != Function::Variance {
            self.cells.insert(entry.metric, Cell::Number(value));
            return violation(&test.criteria, &Value::Number(value), || {
                format!("{name}(VAL: {value:.4} Rule:{text})")
            });
        }
        let expected = baseline_of(baseline, name).expect("the rule was bound to this baseline");
        let variance = (value - expected) / expected;
        self.cells.insert(entry.metric, Cell::Share(variance));
        violation(&test.criteria, &Value::Number(variance), || {
            format!(
                "{name}(B/L: {expected:.4} VAL: {value:.4} VAR: {:.2}% Rule:{text})",
                100.0 * variance
            )
        })
    }

    /// Adds the metrics that the node lacks to its details. Returns how many are left unnamed.
    fn name_missing(&mut self, rules: &[BoundRule], summary: &Summary, row: &[Entry]) -> usize {
        let mut unnamed = 0;
        for rule in rules {
            let missing = rule.missing(row);
            if missing == 0 {
                continue;
            }
            self.categories.insert("FailedTest".to_owned());
            for metric in rule.first_missing(row) {
                self.details
                    .insert(format!("{}_miss", summary.metrics[metric]));
            }
            unnamed += missing.saturating_sub(MISSING_NAMED);
        }
        unnamed
    }
}

impl Findings {
    /// Applies the rules to a node's values.
    pub fn of(rules: &[BoundRule], summary: &Summary, row: &[Entry], keeps_cells: bool) -> Self {
        let mut examination = Examination::default();
        for rule in rules {
            examination.apply(rule, summary, row);
        }
        let lacks_metrics = rules.iter().any(|rule| rule.missing(row) > 0);
        if !examination.is_defective {
            return Self {
                lacks_metrics,
                ..Self::default()
            };
        }

        let unnamed = examination.name_missing(rules, summary, row);
        let mut details = examination.details.iter().join(",");
        if unnamed > 0 {
            details += &format!(",and {unnamed} more are missing");
        }
        Self {
            is_defective: true,
            lacks_metrics,
            issues: examination.details.len() + unnamed,
            category: examination.categories.iter().join(","),
            details,
            cells: if keeps_cells {
                examination.cells
            } else {
                BTreeMap::new()
            },
        }
    }
}
