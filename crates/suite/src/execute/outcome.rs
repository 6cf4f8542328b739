//! What a job's processes and records come to on each of its nodes.

use super::stragglers::Pace;
use crate::agent::Ended;
use crate::plan::{Groups, Round, Step, Style};
use crate::progress::Progress;
use base::hostlist;
use itertools::Itertools;
use record::folder::{Aliases, Kept, Outcome, Status, node_file};
use record::superbench::{Metric, Name, NotedTags, PairLabel, named_values};
use record::{Measurement, Part, Record, Subject, Suspect};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

/// The return code of a node that a benchmark blames.
const SUSPECTED: i32 = 1;
/// SuperBench's return code for a missing result.
const NO_RESULT: i32 = 3;
/// SuperBench's return code for a timeout.
const TIMED_OUT: i32 = 124;
const LOST: i32 = launch::ssh::UNREACHED;

/// One job of the plan.
pub struct Job<'a> {
    pub step: &'a Step<'a>,
    pub round: &'a Round,
    /// Its number in the round.
    pub number: usize,
    pub aliases: &'a Aliases,
    pub pace: &'a Pace,
    pub progress: &'a Progress,
}

/// How one process ended.
struct Ending {
    status: Status,
    code: i32,
    reason: String,
}

/// The line of a log that is likeliest to say what went wrong.
fn error_line(log: &str, program: &str) -> String {
    let lines: Vec<&str> = log
        .lines()
        .map(str::trim)
        .filter(|line| line.contains(char::is_alphabetic))
        .collect();
    let is_message = |line: &&&str| {
        let speaker = line.split_once(": ").map(|(speaker, _)| speaker);
        speaker.is_some_and(|speaker| [program, "shakedown", "error"].contains(&speaker))
            && !line.contains("warning")
    };
    let line = lines.iter().rfind(is_message).or(lines.last());
    format!("{:.300}", line.unwrap_or(&"no output"))
}

impl Ending {
    const PASSED: Self = Self {
        status: Status::Passed,
        code: 0,
        reason: String::new(),
    };

    fn failed(code: i32, reason: &str) -> Self {
        Self {
            status: Status::Failed,
            code,
            reason: reason.to_owned(),
        }
    }

    fn skipped(reason: &str) -> Self {
        Self {
            status: Status::Skipped,
            code: 0,
            reason: reason.to_owned(),
        }
    }

    fn of(ended: &Ended, record: Option<&Record>, program: &str) -> Self {
        if let Some(reason) = &ended.stuck {
            return Self::failed(TIMED_OUT, reason);
        }
        if ended.timed_out {
            return Self::failed(TIMED_OUT, "it timed out");
        }
        if let Some(record) = record {
            if let Some(check) = record.failures().first() {
                let reason = check.detail.as_ref().unwrap_or(&check.name);
                return Self::failed(ended.code.unwrap_or(1).max(1), reason);
            }
            // A program that names a suspect exits with status 1, and has done its work.
            if !record.suspects().is_empty() {
                return Self::PASSED;
            }
        }
        match (ended.code, record) {
            (None, _) => Self::skipped("another node of its job was lost"),
            (Some(0), None) => Self::failed(NO_RESULT, "it wrote no record"),
            (Some(0), Some(record)) => match record.skipped.first() {
                Some(case) if record.results.is_empty() => Self::skipped(&case.reason),
                _ => Self::PASSED,
            },
            (Some(code), _) => Self::failed(
                code,
                &format!("exit status {code}: {}", error_line(&ended.log, program)),
            ),
        }
    }
}

impl Job<'_> {
    /// The nodes that the plan gives it.
    pub fn nodes(&self) -> &[usize] {
        &self.round.jobs[self.number]
    }

    /// Whether a pattern gives its nodes other jobs in the same run.
    fn is_of_pattern(&self) -> bool {
        !matches!(
            self.step.groups,
            Groups::All | Groups::Batches(_) | Groups::Alone(_)
        )
    }

    /// The path of a process's log, record or samples, from the run's folder.
    pub fn file(&self, node: usize, rank: usize, extension: &str) -> PathBuf {
        let mut name = format!("run{}", self.round.run);
        if self.is_of_pattern() {
            name += &format!("-pair{}_{}", self.round.turn, self.number);
        }
        name += &format!("-rank{}.{extension}", self.step.first_rank + rank);
        node_file(self.step.host(node), &self.step.name, &name)
    }

    /// A process's number among all the benchmark's on its node, if there are several.
    fn numbered(&self, rank: usize) -> Option<usize> {
        if self.step.ranks > 1 {
            Some(self.step.first_rank + rank)
        } else {
            None
        }
    }

    /// The journal's note of the record of a process that spans these nodes.
    pub fn kept(&self, nodes: &[usize], rank: usize) -> Kept {
        let hosts: Vec<&str> = nodes.iter().map(|&node| self.step.host(node)).collect();
        let mut place = hostlist::brief(&hosts);
        let mut part = Part::of_job(&hosts);
        if let Some(rank) = self.numbered(rank) {
            place += &format!(":{rank}");
            match &mut part {
                Part::Host { host } => {
                    part = Part::Rank {
                        host: host.clone(),
                        rank,
                    }
                }
                Part::Pair { rank: own, .. } => *own = Some(rank),
                _ => {}
            }
        }
        Kept {
            file: self.file(nodes[0], rank, "json"),
            place,
            part: Some(part),
        }
    }

    /// Gives a name this job's run, and a process's rank.
    fn complete<'a>(&self, name: Name<'a>, rank: Option<usize>) -> Name<'a> {
        let run = if self.step.has_several_runs() {
            Some(self.round.run)
        } else {
            None
        };
        Name {
            run,
            rank: rank.and_then(|rank| self.numbered(rank)),
            ..name
        }
    }

    fn outcome(&self, node: usize, ending: &Ending, ranks: Range<usize>) -> Outcome {
        let mut outcome = Outcome {
            node: self.step.host(node).to_owned(),
            status: ending.status,
            reason: ending.reason.clone(),
            ..Outcome::default()
        };
        if ending.status != Status::Skipped {
            for rank in ranks {
                let name = self.complete(Name::return_code(&self.step.name), Some(rank));
                outcome
                    .metrics
                    .push(Metric::fact(&name, ending.code.into()));
            }
        }
        outcome
    }

    /// The outcome on a node that lacks what the benchmark needs.
    pub fn skipped(&self, node: usize, reason: &str) -> Outcome {
        self.outcome(node, &Ending::skipped(reason), 0..0)
    }

    /// The outcome on a node that is not at fault, and whose job gave nothing.
    pub fn excused(&self, node: usize, reason: &str) -> Outcome {
        Outcome {
            is_excused: true,
            ..self.skipped(node, reason)
        }
    }

    /// The outcome on a node on which an MPI job went wrong without a result.
    pub fn crashed(&self, node: usize, reason: &str) -> Outcome {
        self.outcome(node, &Ending::failed(NO_RESULT, reason), 0..1)
    }

    /// The outcome on a node that could not be reached.
    pub fn lost(&self, node: usize, reason: &str) -> Outcome {
        let ranks = if self.step.style == Style::Mpi {
            0..1
        } else {
            self.round.processes.clone()
        };
        let ending = Ending {
            status: Status::Lost,
            code: LOST,
            reason: reason.to_owned(),
        };
        self.outcome(node, &ending, ranks)
    }

    /// The outcomes of one process on each node that it spans. It ran on the first of them.
    pub fn ended(
        &self,
        nodes: &[usize],
        rank: usize,
        ended: &Ended,
        record: Option<&Record>,
    ) -> Vec<Outcome> {
        // A program speaks under its own name, whatever a config calls it.
        let known = self.step.benchmark.known;
        let program = known.declaration.and_then(|declared| declared.program());
        let speaker = program.map_or(known.name, |program| program.file);
        let ending = Ending::of(ended, record, speaker);
        let suspects = record
            .map(|record| self.suspects(record))
            .unwrap_or_default();
        let mut outcomes = self.return_codes(nodes, rank, &ending, &suspects);
        let Some(record) = record else {
            return outcomes;
        };
        if ending.status == Status::Skipped {
            return outcomes;
        }

        let first = &mut outcomes[0];
        first.suspects = suspects;
        first.warnings = record.warnings.clone();
        for skipped in &record.skipped {
            first
                .warnings
                .push(format!("{} skipped: {}", skipped.case, skipped.reason));
        }
        let names_devices = self
            .step
            .benchmark
            .known
            .node()
            .is_some_and(|node| node.names_devices);
        let rank = if names_devices { None } else { Some(rank) };
        for (fact, value) in record.facts() {
            let name = self.complete(Name::new(&self.step.name, &fact), rank);
            first.metrics.push(Metric::fact(&name, value));
        }
        // A failed run's figures stay in its record, and out of the summary.
        if ending.status == Status::Passed {
            self.add_figures(record, rank, &mut outcomes);
        }
        outcomes
    }

    fn suspects(&self, record: &Record) -> Vec<Suspect> {
        let mut suspects = record.suspects();
        for suspect in &mut suspects {
            suspect.part = self.aliases.rename(&suspect.part);
            suspect.benchmark = Some(self.step.name.clone());
        }
        suspects
    }

    /// Where a benchmark blames some of its nodes, only they get a return code other than 0.
    fn return_codes(
        &self,
        nodes: &[usize],
        rank: usize,
        ending: &Ending,
        suspects: &[Suspect],
    ) -> Vec<Outcome> {
        let blamed: HashSet<&str> = suspects
            .iter()
            .filter_map(|suspect| suspect.part.node())
            .collect();
        let is_blamed = |node: usize| blamed.contains(self.step.host(node));
        let blames_a_node = nodes.iter().any(|&node| is_blamed(node));
        let suspected = Ending {
            code: SUSPECTED,
            ..Ending::PASSED
        };
        let mut outcomes = Vec::new();
        for &node in nodes {
            outcomes.push(match ending.status {
                Status::Passed if is_blamed(node) => self.outcome(node, &suspected, rank..rank + 1),
                Status::Failed if blames_a_node && !is_blamed(node) => {
                    self.excused(node, "another node of its job failed")
                }
                _ => self.outcome(node, ending, rank..rank + 1),
            });
        }
        outcomes
    }

    /// Puts each figure on the line of the node that it is of, or else of the job's first.
    fn add_figures(&self, record: &Record, rank: Option<usize>, outcomes: &mut [Outcome]) {
        let lines = outcomes
            .iter()
            .enumerate()
            .map(|(line, outcome)| (outcome.node.clone(), line));
        let lines: HashMap<String, usize> = lines.collect();
        for figure in &record.results {
            let line = match record.tags(figure).subject.node() {
                Some(host) => lines.get(self.aliases.resolve(host)).copied().unwrap_or(0),
                None => 0,
            };
            outcomes[line]
                .metrics
                .extend(self.metrics(record, figure, rank));
        }
    }

    fn metrics(&self, record: &Record, figure: &Measurement, rank: Option<usize>) -> Vec<Metric> {
        let tags = record.tags(figure);
        let rank = if tags.subject == Subject::Job {
            None
        } else {
            rank
        };
        // A benchmark of pairs is told its label, and has it in its names already.
        let has_label = self.is_of_pattern() && self.step.style != Style::Pairs;
        let hosts = if has_label {
            self.nodes()
                .iter()
                .map(|&node| self.step.host(node))
                .join("_")
        } else {
            String::new()
        };

        let mut metrics = Vec::new();
        for (metric, value) in named_values(figure, &tags) {
            let mut name = self.complete(Name::new(&self.step.name, &metric), rank);
            if has_label {
                name.pair = Some(PairLabel {
                    round: self.round.turn,
                    job: self.number,
                    hosts: &hosts,
                });
            }
            // Any name after the first is that of one of the figure's tails.
            let role = if metrics.is_empty() {
                tags.role
            } else {
                record::Role::Tail
            };
            metrics.push(Metric {
                name: name.to_string(),
                value,
                sense: Some((figure.unit.clone(), figure.better)),
                tags: Some(NotedTags {
                    role,
                    of: tags.subject.clone(),
                    family: tags.family.clone(),
                }),
            });
        }
        metrics
    }
}
