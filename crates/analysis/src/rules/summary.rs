//! Statistics over the nodes.

use super::{Selector, entries, regex, required, without_rank};
use crate::{Cell, Data, Table};
use regex_lite::Regex;
use std::collections::BTreeMap;
use yaml::{Entry, Node, Result};

#[derive(Debug)]
enum Pooling {
    None,
    Ranks,
    Groups(Regex),
}

#[derive(Debug)]
pub(super) struct Rule {
    category: String,
    statistics: Vec<String>,
    pooling: Pooling,
    selectors: Vec<Selector>,
}

/// Metrics whose values count together.
#[derive(Default)]
pub(super) struct Pool<'a> {
    /// What a baseline calls them.
    pub keys: Vec<&'a str>,
    pub values: Vec<f64>,
}

/// The rules of a summary.
#[derive(Debug)]
pub struct SummaryRules(pub(super) Vec<Rule>);

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// As pandas has them: a sample's deviation, and percentiles between the nearest values.
fn statistic(name: &str, sorted: &[f64]) -> Option<f64> {
    let at = |share: f64| {
        let place = share * sorted.len().checked_sub(1)? as f64;
        let (low, high) = (
            sorted[place.floor() as usize],
            sorted[place.ceil() as usize],
        );
        Some(low + (high - low) * place.fract())
    };
    let mean = mean(sorted);
    match name {
        "count" => Some(sorted.len() as f64),
        "mean" => Some(mean),
        "std" => (sorted.len() > 1).then(|| {
            (sorted
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / (sorted.len() - 1) as f64)
                .sqrt()
        }),
        "min" => at(0.0),
        "max" => at(1.0),
        _ => at(name[1..].parse::<f64>().ok()? / 100.0),
    }
}

impl Rule {
    fn read(entry: &Entry) -> Result<Self> {
        let [statistics, categories, aggregate, metrics] =
            entry
                .node
                .keys(["statistics", "categories", "aggregate", "metrics"])?;
        let percentiles = Vec::from_iter((1..100).map(|percent| format!("p{percent}")));
        let known = Vec::from_iter(
            ["count", "min", "max", "mean", "std"]
                .into_iter()
                .chain(percentiles.iter().map(String::as_str)),
        );
        let statistics = required(statistics, "statistics", entry)?
            .items()
            .iter()
            .map(|name| name.choice("statistic", &known).map(str::to_owned));
        let pooling = match aggregate.map(|node| (node, node.boolean())) {
            None | Some((_, Ok(false))) => Pooling::None,
            Some((_, Ok(true))) => Pooling::Ranks,
            Some((node, _)) => Pooling::Groups(
                Some(regex(node)?)
                    .filter(|regex| regex.captures_len() > 1)
                    .ok_or_else(|| node.expected("true, false, or an expression with a (group)"))?,
            ),
        };
        Ok(Self {
            category: required(categories, "categories", entry)?
                .text()?
                .to_owned(),
            statistics: statistics.collect::<Result<_>>()?,
            pooling,
            selectors: Selector::read_all(required(metrics, "metrics", entry)?)?,
        })
    }

    fn pool_of(&self, name: &str) -> String {
        let groups = match &self.pooling {
            Pooling::None => return name.to_owned(),
            Pooling::Ranks => None,
            Pooling::Groups(regex) => regex.captures(name),
        };
        let Some(groups) = groups else {
            return without_rank(name).to_owned();
        };
        let (mut pooled, mut end) = (String::new(), 0);
        for group in groups.iter().skip(1).flatten() {
            // A group inside another is already starred.
            if let Some(between) = name.get(end..group.start()) {
                (pooled, end) = (pooled + between + "*", group.end());
            }
        }
        pooled + &name[end..]
    }

    pub(super) fn pools<'a>(
        &self,
        data: &'a Data,
        warnings: &mut Vec<String>,
    ) -> BTreeMap<String, Pool<'a>> {
        let mut pools = BTreeMap::<_, Pool>::new();
        for column in Selector::select(&self.selectors, data, warnings) {
            let pool = pools.entry(self.pool_of(&column.name)).or_default();
            pool.keys.push(if matches!(self.pooling, Pooling::Ranks) {
                without_rank(&column.name)
            } else {
                &column.name
            });
            pool.values
                .extend(column.values.iter().map(|entry| entry.1));
        }
        pools
            .values_mut()
            .for_each(|pool| pool.values.sort_by(f64::total_cmp));
        pools
    }
}

impl SummaryRules {
    /// Checks a rule file.
    pub fn read(document: &Node) -> Result<Self> {
        entries(document)?
            .iter()
            .map(Rule::read)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// A table for each category.
    pub fn summarise(&self, data: &Data, warnings: &mut Vec<String>) -> Vec<Table> {
        let mut tables = Vec::<Table>::new();
        for rule in &self.0 {
            let place = tables
                .iter()
                .position(|table| table.title == rule.category)
                .unwrap_or(tables.len());
            tables.extend(
                (place == tables.len())
                    .then(|| Table::new(&rule.category, ["metric", "statistics", "values"])),
            );
            for (metric, pool) in rule.pools(data, warnings) {
                let row = |name: &String| {
                    vec![
                        Cell::Text(metric.clone()),
                        Cell::Text(name.clone()),
                        statistic(name, &pool.values).into(),
                    ]
                };
                tables[place].rows.extend(rule.statistics.iter().map(row));
            }
        }
        tables
    }

    /// Those tables as one, with the category in a column.
    pub fn joined(tables: Vec<Table>) -> Table {
        let rows = |Table { title, rows, .. }| {
            rows.into_iter()
                .map(move |row| [vec![Cell::Text(title.clone())], row].concat())
        };
        Table {
            rows: tables.into_iter().flat_map(rows).collect(),
            ..Table::new("Summary", ["category", "metric", "statistics", "values"])
        }
    }
}
