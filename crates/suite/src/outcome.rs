//! What came of a job, node by node, with its figures under SuperBench's names. Result folders store these types.

use crate::agent::Ended;
use crate::catalog::Known;
use crate::plan::{Groups, Round, Step, Style};
use record::{Better, Measurement, Record};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::Range;

/// SuperBench's return codes for a timeout and for a missing result, and ssh's for a node that it cannot reach.
const TIMED_OUT: i32 = 124;
const NO_RESULT: i32 = 3;
const LOST: i32 = 255;
/// Sparkler's sizes are left out of names.
const UNNAMED: [&str; 3] = ["num_vector", "num_field", "num_iterations"];

/// One job's line in `jobs.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// The numbers of its step, round and job.
    pub key: [usize; 3],
    /// The step's name.
    pub benchmark: String,
    /// What happened on each node.
    pub outcomes: Vec<Outcome>,
    /// The records that it gave.
    pub records: Vec<Kept>,
}

/// A record in the folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// Its path from the folder.
    pub file: std::path::PathBuf,
    /// The nodes that it is of, with the rank where they have several.
    pub place: String,
}

/// How a process ended.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It gave its figures.
    #[default]
    Passed,
    /// It could not run there, and nothing is wrong.
    Skipped,
    /// It crashed, took too long, or failed a check.
    Failed,
    /// Its node could not be reached. Resuming tries it again.
    Lost,
}

/// What one process did on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The node's name.
    pub node: String,
    /// How it ended.
    pub status: Status,
    /// Why, unless it passed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Whether it was skipped for the job's sake, and not for something that the node lacks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_excused: bool,
    /// Its part of the node's line in the summary.
    pub metrics: Vec<Metric>,
    /// Its record's warnings and skipped cases.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The parts that its record blames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Value>,
}

/// A number of the summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Its full name.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// Its unit, and which way it improves; `None` for what is not a figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sense: Option<(String, Better)>,
}

/// Where a job stands in the plan, which is what names its metrics.
pub struct Naming<'a> {
    /// Its step.
    pub step: &'a Step<'a>,
    /// Its round.
    pub round: &'a Round,
    /// Its number in the round.
    pub job: usize,
}

/// A figure's name: a node benchmark's own, or else `<case>_<parameters>_<metric>`.
fn figure_name(known: Known, figure: &Measurement) -> String {
    if let Known::Node(_) = known {
        return figure.case.clone();
    }

    let named = figure
        .chosen_params()
        .into_iter()
        .filter(|(key, _)| !UNNAMED.contains(&key.as_str()));
    let params = named.map(|(key, value)| {
        value
            .as_str()
            .map_or_else(|| format!("{key}{value}"), str::to_owned)
    });
    let parts = [figure.case.clone()]
        .into_iter()
        .chain(params)
        .chain([figure.metric.clone()]);
    Vec::from_iter(parts)
        .join("_")
        .to_lowercase()
        .replace(' ', "_")
}

/// A figure's names and values in the summary. Its record may list them.
fn summary_values(known: Known, figure: &Measurement) -> Vec<(String, f64)> {
    match figure.details.get("summary").and_then(Value::as_object) {
        Some(listed) => listed
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value.as_f64()?)))
            .collect(),
        None => vec![(figure_name(known, figure), figure.value)],
    }
}

/// The line of a log that is likeliest to say what went wrong.
fn last_words(log: &str, program: &str) -> String {
    let lines = || {
        log.lines()
            .map(str::trim)
            .filter(|line| line.chars().any(char::is_alphabetic))
    };
    let own = |line: &&str| {
        [program, "shakedown", "error"]
            .iter()
            .any(|name| line.starts_with(&format!("{name}: ")))
            && !line.contains("warning")
    };
    format!(
        "{:.300}",
        lines()
            .rfind(own)
            .or(lines().next_back())
            .unwrap_or("no output")
    )
}

impl Naming<'_> {
    /// The ranks of the mode that give records in this round.
    fn ranks(&self) -> Range<usize> {
        if self.step.style == Style::Mpi {
            0..1
        } else {
            self.round.processes.clone()
        }
    }

    /// What tells this job from the node's others, where a pattern gives it several.
    fn pattern(&self) -> Option<String> {
        let is_pattern = !matches!(self.step.groups, Groups::All | Groups::Batches(_));
        is_pattern.then(|| format!("{}_{}", self.round.turn, self.job))
    }

    /// The name of a process's log and record, without the extension.
    pub fn file_stem(&self, rank: usize) -> String {
        let pattern = self
            .pattern()
            .map(|pattern| format!("-pair{pattern}"))
            .unwrap_or_default();
        format!(
            "run{}{pattern}-rank{}",
            self.round.run,
            self.step.first_rank + rank
        )
    }

    /// What a rank's record is of.
    pub fn place(&self, nodes: &[usize], rank: usize) -> String {
        let hosts = getranks::hostlist::brief(nodes.iter().map(|&node| self.step.host(node)));
        if self.step.ranks > 1 {
            format!("{hosts}:{}", self.step.first_rank + rank)
        } else {
            hosts
        }
    }

    fn full_name(&self, metric: &str, rank: Option<usize>) -> String {
        let Step {
            name,
            runs,
            ranks,
            first_rank,
            ..
        } = self.step;
        let run = if *runs > 1 {
            format!("/{}", self.round.run)
        } else {
            String::new()
        };
        let rank = rank
            .filter(|_| *ranks > 1)
            .map(|rank| format!(":{}", first_rank + rank))
            .unwrap_or_default();
        format!("{name}{run}/{metric}{rank}")
    }

    fn outcome(
        &self,
        node: usize,
        status: Status,
        reason: &str,
        code: i32,
        ranks: Range<usize>,
    ) -> Outcome {
        let code = |rank| Metric {
            name: self.full_name("return_code", Some(rank)),
            value: code.into(),
            sense: None,
        };
        let metrics = ranks
            .filter(|_| status != Status::Skipped)
            .map(code)
            .collect();
        Outcome {
            node: self.step.host(node).to_owned(),
            status,
            reason: reason.to_owned(),
            metrics,
            ..Outcome::default()
        }
    }

    /// A node whose job could not run.
    pub fn excused(&self, node: usize, reason: &str) -> Outcome {
        Outcome {
            is_excused: true,
            ..self.skipped(node, reason)
        }
    }

    /// A node that lacks what the benchmark needs.
    pub fn skipped(&self, node: usize, reason: &str) -> Outcome {
        self.outcome(node, Status::Skipped, reason, 0, 0..0)
    }

    /// A node that could not be reached.
    pub fn lost(&self, node: usize, reason: &str) -> Outcome {
        self.outcome(node, Status::Lost, reason, LOST, self.ranks())
    }

    /// What one rank's record and its process's end come to on each of `nodes`, of which the first ran the process.
    /// `node_of` finds the node that a record's host name stands for.
    pub fn ended(
        &self,
        nodes: &[usize],
        rank: usize,
        ended: &Ended,
        record: Option<&Record>,
        node_of: impl Fn(&str) -> Option<usize>,
    ) -> Vec<Outcome> {
        let known = self.step.benchmark.known;
        let failed_check =
            record.and_then(|record| record.checks.iter().find(|check| !check.passed));
        let only_skipped = record
            .filter(|record| record.results.is_empty())
            .and_then(|record| record.skipped.first());
        let (status, code, reason) = match (ended.code, failed_check) {
            _ if ended.timed_out => (Status::Failed, TIMED_OUT, "it timed out".to_owned()),
            (code, Some(check)) => (
                Status::Failed,
                code.unwrap_or(1).max(1),
                check.detail.clone().unwrap_or(check.name.clone()),
            ),
            (None, _) => (
                Status::Skipped,
                0,
                "another node of its job was lost".to_owned(),
            ),
            (Some(0), _) if record.is_none() => {
                (Status::Failed, NO_RESULT, "it wrote no record".to_owned())
            }
            (Some(0), _) => only_skipped.map_or((Status::Passed, 0, String::new()), |case| {
                (Status::Skipped, 0, case.reason.clone())
            }),
            (Some(code), _) => (
                Status::Failed,
                code,
                format!(
                    "exit status {code}: {}",
                    last_words(&ended.log, known.name())
                ),
            ),
        };
        let mut outcomes = Vec::from_iter(
            nodes
                .iter()
                .map(|&node| self.outcome(node, status, &reason, code, rank..rank + 1)),
        );
        let Some(record) = record.filter(|_| status != Status::Skipped) else {
            return outcomes;
        };
        let skips = record
            .skipped
            .iter()
            .map(|case| format!("{} skipped: {}", case.case, case.reason));
        outcomes[0].warnings = record.warnings.iter().cloned().chain(skips).collect();
        outcomes[0].suspects = record
            .details
            .get("suspects")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        for suspect in outcomes[0]
            .suspects
            .iter_mut()
            .filter_map(Value::as_object_mut)
        {
            suspect.insert("benchmark".to_owned(), self.step.name.clone().into());
        }
        let rank = Some(rank).filter(|_| !known.names_devices());
        for (name, value) in record
            .details
            .get("facts")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            outcomes[0]
                .metrics
                .extend(value.as_f64().map(|value| Metric {
                    name: self.full_name(name, rank),
                    value,
                    sense: None,
                }));
        }
        // A failed run's figures stay in its record.
        if status == Status::Failed {
            return outcomes;
        }

        let places = std::collections::HashMap::<_, _>::from_iter(nodes.iter().copied().zip(0..));
        let pattern = self
            .pattern()
            .filter(|_| self.step.style != Style::Pairs)
            .map(|pattern| {
                format!(
                    "_{pattern}:{}",
                    Vec::from_iter(
                        self.round.jobs[self.job]
                            .iter()
                            .map(|&node| self.step.host(node))
                    )
                    .join("_")
                )
            })
            .unwrap_or_default();
        for figure in &record.results {
            let owner = figure
                .params
                .get("reference")
                .and_then(Value::as_str)
                .and_then(&node_of);
            let rank = rank.filter(|_| !figure.details.contains_key("of_job"));
            let sense = Some((figure.unit.clone(), figure.better));
            let metric = |(name, value): (String, f64)| Metric {
                name: self.full_name(&(name + &pattern), rank),
                value,
                sense: sense.clone(),
            };
            let metrics = &mut outcomes[owner
                .and_then(|node| places.get(&node).copied())
                .unwrap_or(0)]
            .metrics;
            metrics.extend(summary_values(known, figure).into_iter().map(metric));
        }
        outcomes
    }
}
