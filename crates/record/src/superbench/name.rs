//! The form of a name: `<benchmark>[/<run>]/<metric>[_<round>_<pair>:<host>_<host>][:<rank>]`.

use crate::{Measurement, Tags};
use serde_json::Value;
use std::fmt;

const RETURN_CODE: &str = "return_code";
const MONITOR: &str = "monitor";

/// A name, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// The config's key, and for a model also a slash and the model.
    pub benchmark: &'a str,
    /// The run, where there are several.
    pub run: Option<usize>,
    /// The figure's own name.
    pub metric: &'a str,
    /// The pair of nodes, for a job of a pattern.
    pub pair: Option<PairLabel<'a>>,
    /// The process, where a node has several.
    pub rank: Option<usize>,
}

/// What tells the jobs of a pattern apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PairLabel<'a> {
    /// The pattern's round.
    pub round: usize,
    /// The job's number in the round.
    pub job: usize,
    /// The two hosts, with an underscore between them.
    pub hosts: &'a str,
}

/// Splits a final `:<number>` off a name.
pub fn split_rank(name: &str) -> (&str, Option<usize>) {
    if let Some((bare, digits)) = name.rsplit_once(':')
        && let Ok(rank) = digits.parse::<u32>()
    {
        return (bare, Some(rank as usize));
    }
    (name, None)
}

/// The config's key that a name starts with, such as `nccl-bw:nvlink` or `bert_models`.
pub fn config_key(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

/// A config's key without its tag, such as `nccl-bw` for `nccl-bw:nvlink`.
pub fn without_tag(key: &str) -> &str {
    key.split(':').next().unwrap_or_default()
}

/// Splits `_<round>_<job>:<hosts>` off a metric.
fn split_pair(metric: &str) -> Option<(&str, PairLabel<'_>)> {
    let (rest, hosts) = metric.split_once(':')?;
    let (rest, job) = rest.rsplit_once('_')?;
    let (bare, round) = rest.rsplit_once('_')?;
    if !hosts.contains('_') {
        return None;
    }
    Some((
        bare,
        PairLabel {
            round: round.parse().ok()?,
            job: job.parse().ok()?,
            hosts,
        },
    ))
}

impl<'a> Name<'a> {
    /// The name of a benchmark's figure, with no run, pair or rank.
    pub fn new(benchmark: &'a str, metric: &'a str) -> Self {
        Self {
            benchmark,
            run: None,
            metric,
            pair: None,
            rank: None,
        }
    }

    /// The name of a benchmark's return code.
    pub fn return_code(benchmark: &'a str) -> Self {
        Self::new(benchmark, RETURN_CODE)
    }

    /// The name of one of the monitor's readings.
    pub fn monitor(reading: &'a str) -> Self {
        Self::new(MONITOR, reading)
    }

    /// Takes a whole name apart.
    pub fn parse(name: &'a str) -> Self {
        let (start, metric) = name.rsplit_once('/').unwrap_or(("", name));
        if let Some((benchmark, digits)) = start.rsplit_once('/')
            && let Ok(run) = digits.parse()
        {
            return Self {
                run: Some(run),
                ..Self::parse_metric(benchmark, metric)
            };
        }
        Self::parse_metric(start, metric)
    }

    /// Takes apart what follows a name's last slash.
    pub fn parse_metric(benchmark: &'a str, metric: &'a str) -> Self {
        let (metric, rank) = split_rank(metric);
        match split_pair(metric) {
            Some((metric, pair)) => Self {
                pair: Some(pair),
                rank,
                ..Self::new(benchmark, metric)
            },
            None => Self {
                rank,
                ..Self::new(benchmark, metric)
            },
        }
    }

    /// Whether it names a return code.
    pub fn is_return_code(&self) -> bool {
        self.metric == RETURN_CODE
    }

    /// Whether it names one of the monitor's readings.
    pub fn is_monitor(&self) -> bool {
        self.benchmark == MONITOR
    }

    /// Whether SuperBench keeps only the greatest of the values that a node's processes give it.
    pub fn keeps_greatest(&self) -> bool {
        self.metric == "nosharding_time"
    }

    /// The name that all the pairs of a pattern share.
    pub fn without_pair(&self) -> String {
        Self {
            pair: None,
            ..*self
        }
        .to_string()
    }

    /// What follows the name's last slash.
    pub fn last_part(&self) -> String {
        let mut text = self.metric.to_owned();
        if let Some(pair) = self.pair {
            text += &format!("_{pair}");
        }
        if let Some(rank) = self.rank {
            text += &format!(":{rank}");
        }
        text
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.benchmark.is_empty() {
            write!(out, "{}/", self.benchmark)?;
        }
        if let Some(run) = self.run {
            write!(out, "{run}/")?;
        }
        out.write_str(&self.last_part())
    }
}

impl<'a> PairLabel<'a> {
    /// The text of [`Self::hosts`] for two hosts.
    pub fn join_hosts(first: &str, second: &str) -> String {
        format!("{first}_{second}")
    }

    /// The two hosts. A name may hold underscores itself, so the cut is where both halves are
    /// nodes.
    pub fn split_hosts(&self, is_node: impl Fn(&str) -> bool) -> Option<(&'a str, &'a str)> {
        for (at, _) in self.hosts.match_indices('_') {
            let first = &self.hosts[..at];
            let second = &self.hosts[at + 1..];
            if is_node(first) && is_node(second) {
                return Some((first, second));
            }
        }
        None
    }
}

impl fmt::Display for PairLabel<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}_{}:{}", self.round, self.job, self.hosts)
    }
}

/// A measurement's metrics, with their values. The first is its own value.
///
/// Unless its tags list them, there is one, named `<case>_<parameters>_<metric>`.
pub fn named_values(figure: &Measurement, tags: &Tags) -> Vec<(String, f64)> {
    if !tags.summary.is_empty() {
        return tags.summary.clone().into_iter().collect();
    }
    let mut words = vec![figure.case.clone()];
    for (key, value) in figure.chosen_params() {
        match value {
            Value::String(text) => words.push(text),
            number => words.push(format!("{key}{number}")),
        }
    }
    words.push(figure.metric.clone());
    let name = words.join("_").to_lowercase().replace(' ', "_");
    vec![(name, figure.value)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_taken_apart_and_put_together() {
        let label = PairLabel {
            round: 3,
            job: 0,
            hosts: "a_1_b",
        };
        let pair = Some(label);
        for (text, name) in [
            ("cpu-stream/threads", Name::new("cpu-stream", "threads")),
            (
                "nccl-bw:ib/2/busbw:7",
                Name {
                    run: Some(2),
                    rank: Some(7),
                    ..Name::new("nccl-bw:ib", "busbw")
                },
            ),
            (
                "m/pytorch-lstm/fp32_time_99.9",
                Name::new("m/pytorch-lstm", "fp32_time_99.9"),
            ),
            (
                "ib/bw_8_3_0:a_1_b:1",
                Name {
                    pair,
                    rank: Some(1),
                    ..Name::new("ib", "bw_8")
                },
            ),
            ("ib/bw_8_16:mlx5", Name::new("ib", "bw_8_16:mlx5")),
        ] {
            assert_eq!(Name::parse(text), name);
            assert_eq!(name.to_string(), text);
        }
        let hosts = label.split_hosts(|host| ["a", "a_1", "b"].contains(&host));
        assert_eq!(hosts, Some(("a_1", "b")));
    }
}
