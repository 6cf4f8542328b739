//! Statistics over the nodes.

use super::{Selector, entries, regex, required};
use crate::{Cell, Table};
use base::yaml::{Entry, Node};
use base::{Result, stats};
use indexmap::IndexMap;
use record::superbench::{Summary, split_rank};
use regex_lite::Regex;

/// Which metrics' values count together.
#[derive(Debug)]
enum Pooling {
    None,
    /// Those that differ only in their rank.
    Ranks,
    /// Those that differ only in what this expression's groups match.
    Groups(Regex),
}

#[derive(Clone, Copy, Debug)]
enum Statistic {
    Count,
    Mean,
    Deviation,
    /// The least value is the percentile 0, and the greatest 100.
    Percentile(u8),
}

#[derive(Debug)]
pub(super) struct Rule {
    category: String,
    /// Each statistic, after its name.
    statistics: Vec<(String, Statistic)>,
    pooling: Pooling,
    selectors: Vec<Selector>,
}

/// Metrics whose values count together.
#[derive(Default)]
pub(super) struct Pool<'a> {
    /// What a baseline calls them.
    pub keys: Vec<&'a str>,
    /// In rising order.
    pub values: Vec<f64>,
}

/// The rules of a summary.
#[derive(Debug)]
pub struct SummaryRules(pub(super) Vec<Rule>);

impl Statistic {
    /// Every statistic, by its name.
    fn all() -> IndexMap<String, Self> {
        let mut all = IndexMap::new();
        for (name, statistic) in [
            ("count", Self::Count),
            ("min", Self::Percentile(0)),
            ("max", Self::Percentile(100)),
            ("mean", Self::Mean),
            ("std", Self::Deviation),
        ] {
            all.insert(name.to_owned(), statistic);
        }
        for percent in 1..100 {
            all.insert(format!("p{percent}"), Self::Percentile(percent));
        }
        all
    }

    /// Its value as pandas has it, if it has one.
    fn of(self, sorted: &[f64]) -> Option<f64> {
        match self {
            Self::Count => Some(sorted.len() as f64),
            _ if sorted.is_empty() => None,
            Self::Mean => Some(stats::mean(sorted)),
            Self::Deviation => stats::deviation(sorted),
            Self::Percentile(percent) => {
                Some(stats::interpolated(sorted, f64::from(percent) / 100.0))
            }
        }
    }
}

impl Pooling {
    fn read(aggregate: Option<&Node>) -> Result<Self> {
        let Some(node) = aggregate else {
            return Ok(Self::None);
        };
        match node.boolean() {
            Ok(false) => Ok(Self::None),
            Ok(true) => Ok(Self::Ranks),
            Err(_) => {
                let regex = regex(node)?;
                if regex.captures_len() < 2 {
                    return Err(node.expected("true, false, or an expression with a (group)"));
                }
                Ok(Self::Groups(regex))
            }
        }
    }

    /// The name of a metric's pool. A star stands for each group.
    fn pool_of(&self, name: &str) -> String {
        let groups = match self {
            Self::None => return name.to_owned(),
            Self::Ranks => None,
            Self::Groups(regex) => regex.captures(name),
        };
        let Some(groups) = groups else {
            return split_rank(name).0.to_owned();
        };
        let mut pooled = String::new();
        let mut end = 0;
        for group in groups.iter().skip(1).flatten() {
            // A group inside another is already starred.
            if group.start() >= end {
                pooled += &name[end..group.start()];
                pooled += "*";
                end = group.end();
            }
        }
        pooled + &name[end..]
    }
}

impl Rule {
    fn read(entry: &Entry) -> Result<Self> {
        let [names, categories, aggregate, metrics] =
            entry
                .node
                .keys(["statistics", "categories", "aggregate", "metrics"])?;
        let all = Statistic::all();
        let known: Vec<&str> = all.keys().map(String::as_str).collect();
        let mut statistics = Vec::new();
        for name in required(names, "statistics", entry)?.items() {
            let name = name.choice("statistic", &known)?;
            statistics.push((name.to_owned(), all[name]));
        }
        Ok(Self {
            pooling: Pooling::read(aggregate)?,
            category: required(categories, "categories", entry)?
                .text()?
                .to_owned(),
            statistics,
            selectors: Selector::read_all(required(metrics, "metrics", entry)?)?,
        })
    }

    /// Its pools, in the order of their names.
    pub(super) fn pools<'a>(
        &self,
        summary: &'a Summary,
        warnings: &mut Vec<String>,
    ) -> IndexMap<String, Pool<'a>> {
        let mut pools: IndexMap<String, Pool> = IndexMap::new();
        let mut pool_of_metric = vec![None; summary.metrics.len()];
        for metric in Selector::select(&self.selectors, summary, warnings).metrics {
            let name = &*summary.metrics[metric];
            let pool = pools.entry(self.pooling.pool_of(name));
            pool_of_metric[metric] = Some(pool.index());
            let key = if let Pooling::Ranks = self.pooling {
                split_rank(name).0
            } else {
                name
            };
            pool.or_default().keys.push(key);
        }
        for entry in summary.rows.iter().flatten() {
            if let Some(pool) = pool_of_metric[entry.metric] {
                pools[pool].values.push(entry.value);
            }
        }
        for pool in pools.values_mut() {
            pool.values.sort_by(f64::total_cmp);
        }
        pools.sort_keys();
        pools
    }
}

impl SummaryRules {
    /// Checks a rule file.
    pub fn read(document: &Node) -> Result<Self> {
        let rules: Result<Vec<Rule>> = entries(document)?.iter().map(Rule::read).collect();
        Ok(Self(rules?))
    }

    /// A table for each category.
    pub fn summarise(&self, summary: &Summary, warnings: &mut Vec<String>) -> Vec<Table<'static>> {
        let mut tables: IndexMap<&str, Table> = IndexMap::new();
        for rule in &self.0 {
            let empty = Table::new(&rule.category, &["metric", "statistics", "values"]);
            let table = tables.entry(&rule.category).or_insert(empty);
            for (metric, pool) in rule.pools(summary, warnings) {
                for (name, statistic) in &rule.statistics {
                    let mut cells = vec![Cell::Text(metric.clone()), Cell::Text(name.clone())];
                    if let Some(value) = statistic.of(&pool.values)
                        && value.is_finite()
                    {
                        cells.push(Cell::Number(value));
                    }
                    table.push(cells);
                }
            }
        }
        tables.into_values().collect()
    }

    /// Those tables as one, with the category in a column.
    pub fn joined(tables: Vec<Table>) -> Table<'static> {
        let mut joined = Table::new("Summary", &["category", "metric", "statistics", "values"]);
        for table in tables {
            for row in table.rows {
                let mut cells = vec![Cell::Text(table.title.clone())];
                cells.extend(row.into_iter().map(|(_, cell)| cell));
                joined.push(cells);
            }
        }
        joined
    }
}
