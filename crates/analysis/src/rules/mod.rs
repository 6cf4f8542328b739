//! SuperBench's rule files, and the three things that they make.

mod baseline;
mod criteria;
mod diagnosis;
mod summary;

use crate::Data;
use crate::data::Column;
pub use baseline::generate_baseline;
pub use diagnosis::DiagnosisRules;
use regex_lite::Regex;
pub use summary::SummaryRules;
use yaml::{Entry, Node, Place, Result};

/// The entries under `superbench.rules`.
fn entries(document: &Node) -> Result<&[Entry]> {
    let [_version, superbench] = document.keys(["version", "superbench"])?;
    let [_var, rules] = superbench.map_or(Ok([None; 2]), |superbench| {
        superbench.keys(["var", "rules"])
    })?;
    rules
        .ok_or_else(|| document.place.error("there is no `superbench.rules`"))?
        .entries()
}

fn required<'a>(node: Option<&'a Node>, key: &str, rule: &Entry) -> Result<&'a Node> {
    node.ok_or_else(|| {
        rule.place.error(format!(
            "the rule {} has no `{key}`",
            yaml::quoted(&rule.key)
        ))
    })
}

fn regex(node: &Node) -> Result<Regex> {
    Regex::new(node.text()?).map_err(|error| {
        node.place
            .error(format!("this is not a regular expression: {error}"))
    })
}

/// A metric's name without its `:rank`.
pub(crate) fn without_rank(name: &str) -> &str {
    name.rsplit_once(':')
        .filter(|(_, rank)| rank.parse::<u32>().is_ok())
        .map_or(name, |(bare, _)| bare)
}

/// An entry of a rule's `metrics`: a benchmark, a slash, and a regular expression.
#[derive(Debug)]
struct Selector {
    place: Place,
    regex: Regex,
}

impl Selector {
    fn read_all(metrics: &Node) -> Result<Vec<Self>> {
        let read = |node: &Node| match node.text()?.contains('/') {
            true => Ok(Self {
                place: node.place.clone(),
                regex: regex(node)?,
            }),
            false => Err(node.expected("<benchmark>/<metric>")),
        };
        metrics.items().iter().map(read).collect()
    }

    /// The benchmark is matched whole and without its tag, and the expression anywhere in the name.
    fn matches(&self, name: &str) -> bool {
        let own = self.regex.as_str();
        name == own
            || (name.split(['/', ':']).next() == own.split(['/', ':']).next()
                && self.regex.is_match(name))
    }

    /// The columns that any of them matches, by name. Warns of each that matches none.
    fn select<'a>(all: &[Self], data: &'a Data, warnings: &mut Vec<String>) -> Vec<&'a Column> {
        let mut columns = Vec::from_iter(
            data.columns
                .iter()
                .filter(|column| all.iter().any(|one| one.matches(&column.name))),
        );
        for unmatched in all
            .iter()
            .filter(|one| !columns.iter().any(|column| one.matches(&column.name)))
        {
            warnings.push(
                unmatched
                    .place
                    .error(format!("{} matches no metric", unmatched.regex))
                    .to_string(),
            );
        }
        columns.sort_by_key(|column| &column.name);
        columns
    }
}
