//! Diagnosis by rules.

use super::criteria::{Criteria, Value};
use super::{Selector, entries, required, without_rank};
use crate::data::Column;
use crate::{Baseline, Cell, Data, Table};
use std::collections::{BTreeMap, BTreeSet};
use yaml::{Entry, Node, Place, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Variance,
    Value,
    MultiRules,
    FailureCheck,
}

#[derive(Debug)]
pub(super) struct Rule {
    name: String,
    place: Place,
    /// `None` for a rule that only stores its metrics' values.
    pub test: Option<(Function, Criteria)>,
    category: String,
    stores: bool,
    pub selectors: Vec<Selector>,
}

/// The rules of a diagnosis.
#[derive(Debug)]
pub struct DiagnosisRules(pub(super) Vec<Rule>);

/// What is wrong with one node.
#[derive(Default)]
struct Findings {
    is_defective: bool,
    categories: BTreeSet<String>,
    details: BTreeSet<String>,
    cells: BTreeMap<usize, Cell>,
    labels: BTreeMap<String, Value>,
}

/// A metric of a rule: its values, its place in the table, and its baseline.
type Bound<'a> = (&'a Column, usize, Option<f64>);

pub(super) fn baseline_of(baseline: &Baseline, metric: &str) -> Option<f64> {
    [
        metric,
        without_rank(metric),
        metric.split('/').next().unwrap_or_default(),
    ]
    .iter()
    .find_map(|&key| baseline.get(key).copied())
}

impl Rule {
    fn read(entry: &Entry, earlier: &[Self]) -> Result<Self> {
        let [function, criteria, categories, store, metrics] =
            entry
                .node
                .keys(["function", "criteria", "categories", "store", "metrics"])?;
        let stores = store.map_or(Ok(false), Node::boolean)?;
        let mut test = None;
        if !stores || criteria.is_some() {
            let function = match required(function, "function", entry)?.choice(
                "function",
                &["variance", "value", "multi_rules", "failure_check"],
            )? {
                "variance" => Function::Variance,
                "value" => Function::Value,
                "multi_rules" => Function::MultiRules,
                _ => Function::FailureCheck,
            };
            let node = required(criteria, "criteria", entry)?;
            let refuse = |cause: String| node.place.error(format!("criteria: {cause}"));
            let criteria = Criteria::parse(node.text()?).map_err(refuse)?;
            let stored = Vec::from_iter(
                earlier
                    .iter()
                    .filter(|rule| rule.stores && function == Function::MultiRules)
                    .map(|rule| &rule.name),
            );
            if let Some(label) = criteria.labels.iter().find(|label| !stored.contains(label)) {
                let cause = yaml::position("earlier rule with `store`", label, &stored).err();
                return Err(refuse(
                    cause.unwrap_or(format!("{label:?} is in another letter case")),
                ));
            }
            test = Some((function, criteria));
        }
        let is_multi = matches!(test, Some((Function::MultiRules, _)));
        Ok(Self {
            name: entry.key.clone(),
            place: entry.place.clone(),
            test,
            category: required(categories, "categories", entry)?
                .text()?
                .to_owned(),
            stores,
            selectors: if is_multi {
                Vec::new()
            } else {
                Selector::read_all(required(metrics, "metrics", entry)?)?
            },
        })
    }

    /// Applies it to a node. What cannot be judged is a finding, so that it is never taken for a pass.
    fn apply(&self, node: usize, metrics: &[Bound], findings: &mut Findings) {
        let Some((function, criteria)) = &self.test else {
            let values = metrics.iter().filter_map(|(column, ..)| {
                Some((column.name.clone(), Value::Number(column.get(node)?)))
            });
            findings
                .labels
                .insert(self.name.clone(), Value::Map(values.collect()));
            return;
        };
        let (text, mut violations) = (&criteria.text, Vec::new());
        let mut judge =
            |argument: &Value, describe: &dyn Fn() -> String| match criteria.holds(argument) {
                Ok(holds) => violations.extend(holds.then(describe)),
                Err(cause) => violations.push(format!("{}(cannot be judged: {cause})", describe())),
            };
        if *function == Function::MultiRules {
            judge(&Value::Map(findings.labels.clone()), &|| {
                format!("{}:{text}", self.name)
            });
        }
        let mut missing = 0;
        for &(column, place, baseline) in metrics {
            let name = &column.name;
            match (column.get(node), baseline) {
                (None, _) => {
                    missing += usize::from(*function == Function::FailureCheck);
                    findings.details.insert(format!("{name}_miss"));
                    findings.categories.insert("FailedTest".to_owned());
                }
                (Some(value), Some(baseline)) => {
                    let variance = (value - baseline) / baseline;
                    findings.cells.insert(place, Cell::Share(variance));
                    judge(&Value::Number(variance), &|| {
                        format!(
                            "{name}(B/L: {baseline:.4} VAL: {value:.4} VAR: {:.2}% Rule:{text})",
                            100.0 * variance
                        )
                    });
                }
                (Some(value), None) => {
                    findings.cells.insert(place, Cell::Number(value));
                    judge(&Value::Number(value), &|| {
                        format!("{name}(VAL: {value:.4} Rule:{text})")
                    });
                }
            }
        }
        let is_unmatched = |one: &&Selector| {
            *function == Function::FailureCheck
                && !metrics.iter().any(|(column, ..)| one.matches(&column.name))
        };
        violations.extend(
            self.selectors
                .iter()
                .filter(is_unmatched)
                .map(|one| format!("{}_miss", one.regex)),
        );

        if self.stores {
            findings.labels.insert(
                self.name.clone(),
                Value::Number((violations.len() + missing) as f64),
            );
        } else {
            findings.is_defective |= violations.len() + missing > 0;
            findings
                .categories
                .extend((!violations.is_empty()).then(|| self.category.clone()));
        }
        findings.details.extend(violations);
    }
}

impl DiagnosisRules {
    /// Checks a rule file.
    pub fn read(document: &Node) -> Result<Self> {
        let mut rules = Vec::new();
        for entry in entries(document)? {
            rules.push(Rule::read(entry, &rules)?);
        }
        Ok(Self(rules))
    }

    /// A row for each defective node, with each rule's metrics; or with `all`, for every node with all its values.
    pub fn diagnose<'a>(
        &self,
        data: &'a Data,
        baseline: &Baseline,
        all: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Table> {
        let selected = Vec::from_iter(
            self.0
                .iter()
                .map(|rule| Selector::select(&rule.selectors, data, warnings)),
        );
        let names = Vec::from_iter(BTreeSet::from_iter(
            selected.iter().flatten().map(|column| column.name.as_str()),
        ));
        let mut bound = Vec::<Vec<Bound>>::new();
        for (rule, columns) in self.0.iter().zip(&selected) {
            let bind = |column: &&'a Column| {
                let (column, name) = (*column, &column.name);
                let expected = baseline_of(baseline, name).filter(|&value| value != 0.0);
                let expected = expected.ok_or_else(|| {
                    rule.place.error(format!(
                        "variance needs a baseline other than 0 for {name}; give one with -b"
                    ))
                });
                let is_variance = matches!(rule.test, Some((Function::Variance, _)));
                Ok((
                    column,
                    names.binary_search(&name.as_str()).unwrap_or(0),
                    is_variance.then_some(expected).transpose()?,
                ))
            };
            bound.push(columns.iter().map(bind).collect::<Result<_>>()?);
        }

        let joined =
            |texts: &BTreeSet<String>| Vec::from_iter(texts.iter().map(String::as_str)).join(",");
        let mut table = if all {
            Table::of_data(data)
        } else {
            Table::new(
                "",
                ["index", "Category", "Defective Details"]
                    .into_iter()
                    .chain(names.clone()),
            )
        };
        let (mut defective, mut incomplete) = (Vec::new(), Vec::new());
        for (node, name) in data.nodes.iter().enumerate() {
            let mut findings = Findings::default();
            self.0
                .iter()
                .zip(&bound)
                .for_each(|(rule, metrics)| rule.apply(node, metrics, &mut findings));
            let Findings {
                is_defective,
                categories,
                details,
                mut cells,
                ..
            } = findings;
            incomplete.extend(
                (!is_defective && details.iter().any(|detail| detail.ends_with("_miss")))
                    .then_some(name),
            );
            let texts = [&categories, &details].map(|texts| {
                if is_defective {
                    joined(texts)
                } else {
                    String::new()
                }
            });
            if all {
                let counts = [
                    Cell::Truth(!is_defective),
                    Cell::Number(if is_defective {
                        details.len() as f64
                    } else {
                        0.0
                    }),
                ];
                let texts = texts.map(|text| {
                    if is_defective {
                        Cell::Text(text)
                    } else {
                        Cell::Missing
                    }
                });
                table.rows[node].splice(1..1, counts.into_iter().chain(texts));
            } else if is_defective {
                let values =
                    (0..names.len()).map(|place| cells.remove(&place).unwrap_or(Cell::Missing));
                defective.push((
                    texts.clone(),
                    [name.clone()]
                        .into_iter()
                        .chain(texts)
                        .map(Cell::Text)
                        .chain(values)
                        .collect(),
                ));
            }
        }
        if all {
            table.header.splice(
                1..1,
                [
                    "Accept",
                    "Number Of Issues",
                    "Category",
                    "Defective Details",
                ]
                .map(str::to_owned),
            );
        }
        if !incomplete.is_empty() {
            let nodes = getranks::hostlist::brief(incomplete);
            warnings.push(format!(
                "metrics of the rules are missing on {nodes}; only a failure_check rule counts that against a node"
            ));
        }
        defective.sort_by(|a, b| b.0.cmp(&a.0));
        table.rows.extend(defective.into_iter().map(|(_, row)| row));
        Ok(Table {
            title: "Not Accept".to_owned(),
            ..table
        })
    }
}
