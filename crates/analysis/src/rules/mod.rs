//! SuperBench's rule files, and the three things that they make.

mod baseline;
mod criteria;
mod diagnosis;
mod findings;
mod summary;

use base::Result;
use base::yaml::{Entry, Node, Place};
pub use baseline::generate_baseline;
pub use diagnosis::{Diagnosis, DiagnosisRules};
use record::superbench::{Summary, config_key, without_tag};
use regex_lite::Regex;
use std::collections::BTreeMap;
pub use summary::SummaryRules;

/// Expected values, by metric.
pub type Baseline = BTreeMap<String, f64>;

/// The entries under `superbench.rules`.
fn entries(document: &Node) -> Result<&[Entry]> {
    let [_version, superbench] = document.keys(["version", "superbench"])?;
    if let Some(superbench) = superbench
        && let [_var, Some(rules)] = superbench.keys(["var", "rules"])?
    {
        return rules.entries();
    }
    Err(document.place.error("there is no `superbench.rules`"))
}

fn required<'a>(node: Option<&'a Node>, key: &str, rule: &Entry) -> Result<&'a Node> {
    node.ok_or_else(|| {
        rule.place.error(format!(
            "the rule {} has no `{key}`",
            base::quoted(&rule.key)
        ))
    })
}

fn regex(node: &Node) -> Result<Regex> {
    Regex::new(node.text()?).map_err(|error| {
        node.place
            .error(format!("this is not a regular expression: {error}"))
    })
}

/// An entry of a rule's `metrics`: a benchmark, a slash, and a regular expression.
#[derive(Debug)]
struct Selector {
    place: Place,
    regex: Regex,
}

/// What a rule's selectors match.
struct Selection<'a> {
    /// The numbers of the metrics, in the order of their names.
    metrics: Vec<usize>,
    /// The selectors that match none.
    unmatched: Vec<&'a Selector>,
}

impl Selector {
    fn read_all(metrics: &Node) -> Result<Vec<Self>> {
        let mut selectors = Vec::new();
        for node in metrics.items() {
            if !node.text()?.contains('/') {
                return Err(node.expected("<benchmark>/<metric>"));
            }
            selectors.push(Self {
                place: node.place.clone(),
                regex: regex(node)?,
            });
        }
        Ok(selectors)
    }

    /// The benchmark is matched whole and without its tag, and the expression anywhere in the name.
    fn matches(&self, name: &str) -> bool {
        let own = self.regex.as_str();
        let is_same_benchmark = without_tag(config_key(name)) == without_tag(config_key(own));
        name == own || (is_same_benchmark && self.regex.is_match(name))
    }

    /// The metrics that any of these selectors matches. Warns of each that matches none.
    fn select<'a>(all: &'a [Self], summary: &Summary, warnings: &mut Vec<String>) -> Selection<'a> {
        let mut selection = Selection {
            metrics: Vec::new(),
            unmatched: all.iter().collect(),
        };
        for (metric, name) in summary.metrics.iter().enumerate() {
            if all.iter().any(|selector| selector.matches(name)) {
                selection.metrics.push(metric);
                selection
                    .unmatched
                    .retain(|selector| !selector.matches(name));
            }
        }
        for selector in &selection.unmatched {
            warnings.push(
                selector
                    .place
                    .error(format!("{} matches no metric", selector.regex))
                    .to_string(),
            );
        }
        selection
            .metrics
            .sort_by_key(|&metric| &summary.metrics[metric]);
        selection
    }
}
