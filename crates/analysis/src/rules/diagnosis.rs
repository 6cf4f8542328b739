//! Diagnosis by rules.

use super::criteria::Criteria;
use super::findings::{BoundRule, Findings};
use super::{Baseline, Selector, entries, required};
use crate::{Cell, Row, Table};
use base::Result;
use base::yaml::{self, Entry, Node, Place};
use itertools::Itertools;
use record::superbench::Summary;

const COLUMNS_OF_DEFECTIVE: [&str; 3] = ["index", "Category", "Defective Details"];
const COLUMNS_OF_ALL: [&str; 4] = [
    "Accept",
    "Number Of Issues",
    "Category",
    "Defective Details",
];

/// What a rule's criteria are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    /// A value's distance from its baseline, as a share of that.
    Variance,
    /// The value.
    Value,
    /// The labels that earlier rules stored.
    MultiRules,
    /// The value, whose absence also counts against the node.
    FailureCheck,
}

#[derive(Debug)]
pub(super) struct Test {
    pub function: Function,
    pub criteria: Criteria,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub name: String,
    pub place: Place,
    /// It is `None` for a rule that only stores its metrics' values.
    pub test: Option<Test>,
    pub category: String,
    /// Whether it leaves a label for later rules, in place of a verdict.
    pub stores: bool,
    pub selectors: Vec<Selector>,
}

/// The rules of a diagnosis.
#[derive(Debug)]
pub struct DiagnosisRules(pub(super) Vec<Rule>);

/// What the rules found.
pub struct Diagnosis<'a> {
    /// The defective nodes, in the order of the table.
    pub defective: Vec<&'a str>,
    /// The table for the file.
    pub table: Table<'a>,
}

impl Test {
    fn read(function: &Node, criteria: &Node, earlier: &[Rule]) -> Result<Self> {
        let function = match function.choice(
            "function",
            &["variance", "value", "multi_rules", "failure_check"],
        )? {
            "variance" => Function::Variance,
            "value" => Function::Value,
            "multi_rules" => Function::MultiRules,
            _ => Function::FailureCheck,
        };
        let refuse = |cause: String| criteria.place.error(format!("criteria: {cause}"));
        let criteria = Criteria::parse(criteria.text()?).map_err(refuse)?;

        let mut stored = Vec::new();
        if function == Function::MultiRules {
            stored.extend(
                earlier
                    .iter()
                    .filter(|rule| rule.stores)
                    .map(|rule| &rule.name),
            );
        }
        for label in &criteria.labels {
            if !stored.contains(&label) {
                yaml::position("earlier rule with `store`", label, &stored).map_err(refuse)?;
                return Err(refuse(format!("{label:?} is in another letter case")));
            }
        }
        Ok(Self { function, criteria })
    }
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
            let function = required(function, "function", entry)?;
            test = Some(Test::read(
                function,
                required(criteria, "criteria", entry)?,
                earlier,
            )?);
        }
        let mut rule = Self {
            name: entry.key.clone(),
            place: entry.place.clone(),
            test,
            category: required(categories, "categories", entry)?
                .text()?
                .to_owned(),
            stores,
            selectors: Vec::new(),
        };
        if !rule.has_function(Function::MultiRules) {
            rule.selectors = Selector::read_all(required(metrics, "metrics", entry)?)?;
        }
        Ok(rule)
    }

    pub(super) fn has_function(&self, function: Function) -> bool {
        self.test
            .as_ref()
            .is_some_and(|test| test.function == function)
    }

    /// Whether it judges a baseline's key. A rule for each rank also covers the ranks' common key.
    pub(super) fn covers(&self, key: &str) -> bool {
        let first_rank = format!("{key}:0");
        self.selectors
            .iter()
            .any(|selector| selector.matches(key) || selector.matches(&first_rank))
    }
}

/// A defective node's row, with the texts that the table is sorted by.
struct Defective<'a> {
    node: &'a str,
    category: String,
    details: String,
    cells: Row,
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

    /// Applies the rules. The table has each defective node with the rules' metrics or, with
    /// `output_all`, every node with all its values.
    pub fn diagnose<'a>(
        &self,
        summary: &'a Summary,
        baseline: &Baseline,
        output_all: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Diagnosis<'a>> {
        let mut rules = Vec::new();
        for rule in &self.0 {
            rules.push(BoundRule::new(rule, summary, baseline, warnings)?);
        }
        let mut incomplete = Vec::new();
        let mut all = Vec::new();
        for (node, row) in summary.nodes.iter().zip(&summary.rows) {
            let findings = Findings::of(&rules, summary, row, !output_all);
            if findings.lacks_metrics && !findings.is_defective {
                incomplete.push(node);
            }
            all.push(findings);
        }
        if !incomplete.is_empty() {
            warnings.push(format!(
                "metrics of the rules are missing on {}; only a failure_check rule counts \
                 that against a node",
                base::hostlist::brief(incomplete)
            ));
        }
        let mut diagnosis = if output_all {
            table_of_all(summary, all)
        } else {
            table_of_defective(summary, &rules, all)
        };
        diagnosis.table.title = "Not Accept".to_owned();
        Ok(diagnosis)
    }
}

fn table_of_all(summary: &Summary, all: Vec<Findings>) -> Diagnosis<'_> {
    let mut table = Table::of_summary(summary, &COLUMNS_OF_ALL);
    let mut defective = Vec::new();
    for ((node, findings), row) in summary.nodes.iter().zip(all).zip(&mut table.rows) {
        let mut cells = vec![
            (1, Cell::Truth(!findings.is_defective)),
            (2, Cell::Number(findings.issues as f64)),
        ];
        if findings.is_defective {
            defective.push(node.as_str());
            cells.push((3, Cell::Text(findings.category)));
            cells.push((4, Cell::Text(findings.details)));
        }
        row.splice(1..1, cells);
    }
    Diagnosis { defective, table }
}

fn table_of_defective<'a>(
    summary: &'a Summary,
    rules: &[BoundRule],
    all: Vec<Findings>,
) -> Diagnosis<'a> {
    let name = |metric: usize| &*summary.metrics[metric];
    let mut table = Table::new("", &COLUMNS_OF_DEFECTIVE);
    let mut column_of = vec![0; summary.metrics.len()];
    let metrics = rules.iter().map(|rule| rule.metrics.iter().copied());
    for metric in metrics.kmerge_by(|&a, &b| name(a) < name(b)).dedup() {
        column_of[metric] = table.header.len();
        table.header.push(name(metric));
    }

    let mut defective = Vec::new();
    for (node, findings) in summary.nodes.iter().zip(all) {
        if findings.is_defective {
            let cells = findings
                .cells
                .into_iter()
                .map(|(metric, cell)| (column_of[metric], cell));
            let cells = cells.sorted_by_key(|&(column, _)| column).collect();
            defective.push(Defective {
                node,
                category: findings.category,
                details: findings.details,
                cells,
            });
        }
    }
    // This is SuperBench's order.
    defective.sort_by(|a, b| (&b.category, &b.details).cmp(&(&a.category, &a.details)));
    let nodes = defective.iter().map(|row| row.node).collect();
    for Defective {
        node,
        category,
        details,
        cells,
    } in defective
    {
        let mut row = vec![
            (0, Cell::Text(node.to_owned())),
            (1, Cell::Text(category)),
            (2, Cell::Text(details)),
        ];
        row.extend(cells);
        table.rows.push(row);
    }
    Diagnosis {
        defective: nodes,
        table,
    }
}
