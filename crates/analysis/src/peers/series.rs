//! Columns as sets of peers: what a metric's name says of its run, its rank, its pair and its direction.

use crate::Data;
use crate::rules::without_rank;
use record::Better;
use regex_lite::Regex;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

/// Words in SuperBench's names. The first list that has one decides.
const DIRECTIONS: [(Better, &[&str]); 2] = [
    (
        Better::Lower,
        &[
            "time", "times", "steptime", "lat", "latency", "overhead", "cost", "x", "abort",
        ],
    ),
    (
        Better::Higher,
        &[
            "bw",
            "algbw",
            "busbw",
            "bandwidth",
            "flops",
            "iops",
            "throughput",
            "rate",
            "pass",
            "ib",
            "fp16",
            "fp32",
            "fp64",
            "tc",
        ],
    ),
];
/// Extremes, tails and connection times vary too much between healthy nodes, and the monitor's values are not figures.
const UNJUDGED: &str = r"^monitor/|^tcp-connectivity.*_(time_\w+|count)$|_time_(min|max|avg)$|_(9\d(\.\d+)?)%?$|^gpu-burn.*/time$";

/// What a value was measured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub node: usize,
    /// The other end of a link.
    pub partner: Option<usize>,
    pub rank: Option<u32>,
}

/// One figure of many parts.
pub struct Series {
    /// The metric's name without its run, rank or pair.
    pub name: String,
    pub unit: String,
    pub better: Better,
    /// Each part's median over the runs.
    pub values: Vec<(Part, f64)>,
}

impl Series {
    /// A logarithm that is greater for a better value.
    pub fn goodness(&self, value: f64) -> f64 {
        value.max(1e-12).ln()
            * if self.better == Better::Higher {
                1.0
            } else {
                -1.0
            }
    }

    pub fn benchmark(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

pub fn median(values: &mut [f64]) -> f64 {
    *values
        .select_nth_unstable_by(values.len() / 2, f64::total_cmp)
        .1
}

/// Whether a metric, named without its rank, is steady enough to judge a part or a machine by.
pub fn is_judged(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(UNJUDGED).expect("the pattern is valid"));
    !PATTERN.is_match(name)
}

fn direction(name: &str) -> Option<Better> {
    let metric = name.rsplit('/').next().unwrap_or_default().to_lowercase();
    let words = Vec::from_iter(metric.split(|c: char| !c.is_ascii_alphanumeric()));
    DIRECTIONS
        .iter()
        .find(|(_, known)| words.iter().any(|word| known.contains(word)))
        .map(|&(better, _)| better)
}

/// The figures that have a direction, by name.
pub fn all(data: &Data) -> Vec<Series> {
    let pattern = |text: &str| Regex::new(text).expect("the pattern is valid");
    let (run, pair) = (pattern(r"/\d+/"), pattern(r"^(.*)_\d+_\d+:([^/]+_[^/]+)$"));
    let nodes = HashMap::<_, _>::from_iter(data.nodes.iter().map(String::as_str).zip(0..));
    let ends = |hosts: &str| {
        hosts
            .match_indices('_')
            .find_map(|(at, _)| Some([*nodes.get(&hosts[..at])?, *nodes.get(&hosts[at + 1..])?]))
    };

    let mut found = BTreeMap::<String, Series>::new();
    for column in &data.columns {
        let bare = without_rank(&column.name);
        let sense = match &data.notes {
            Some(notes) => notes
                .metrics
                .get(&column.name)
                .map(|sense| (sense.unit.as_str(), sense.better)),
            None => direction(bare).map(|better| ("", better)),
        };
        let Some((unit, better)) = sense.filter(|_| is_judged(bare)) else {
            continue;
        };
        let rank = column.name[bare.len()..]
            .trim_start_matches(':')
            .parse()
            .ok();
        let link = pair
            .captures(bare)
            .and_then(|found| Some((found.get(1)?.as_str(), ends(&found[2])?)));
        let name = run
            .replace(link.map_or(bare, |link| link.0), "/")
            .into_owned();
        let series = found.entry(name.clone()).or_insert(Series {
            name,
            unit: unit.to_owned(),
            better,
            values: Vec::new(),
        });
        let part = |node| {
            link.map_or(
                Part {
                    node,
                    partner: None,
                    rank,
                },
                |(_, [a, b])| Part {
                    node: a,
                    partner: Some(b),
                    rank,
                },
            )
        };
        series.values.extend(
            column
                .values
                .iter()
                .map(|&(node, value)| (part(node), value)),
        );
    }
    for series in found.values_mut() {
        series.values.sort_by_key(|entry| entry.0);
        let of_part = |runs: &[(Part, f64)]| {
            let mut runs = runs.to_vec();
            runs.sort_by(|a, b| a.1.total_cmp(&b.1));
            runs[series.better.middle(runs.len())]
        };
        series.values = series
            .values
            .chunk_by(|a, b| a.0 == b.0)
            .map(of_part)
            .collect();
    }
    found.into_values().collect()
}
