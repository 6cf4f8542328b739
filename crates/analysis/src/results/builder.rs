//! Gathers records into figures.

use super::{
    Extras, Figure, FigureId, Place, Remark, Results, Sample, Setup, SkippedCase, Tail, Trouble,
};
use anyhow::{Context, Result};
use record::folder::{Aliases, Status};
use record::superbench::{PairLabel, named_values};
use record::{Measurement, NodeInfo, Part, Record, Subject, Tags};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

/// Where a record came from.
pub struct Origin<'a> {
    /// The benchmark's name in the config, or else the program's.
    pub benchmark: &'a str,
    /// The process or MPI job that wrote it.
    pub writer: Place,
    /// The job that the writer was part of.
    pub job: &'a Part,
}

/// Results that are being read.
#[derive(Default)]
pub struct Builder {
    pub results: Results,
    pub aliases: Aliases,
    figure_numbers: HashMap<FigureId, usize>,
    places: HashSet<Rc<Place>>,
}

pub fn cannot_read(path: &Path) -> String {
    format!("{} cannot be read", path.display())
}

pub fn read_node_info(path: &Path) -> Result<NodeInfo> {
    record::parse_json(&base::text::read(path)?).with_context(|| cannot_read(path))
}

fn extras(figure: &Measurement, tags: &Tags) -> Option<Box<Extras>> {
    if figure.stats.is_none() && tags.load_mib_per_s.is_none() {
        return None;
    }
    let mut extras = Extras {
        load_mib_per_s: tags.load_mib_per_s,
        ..Extras::default()
    };
    if let Some(stats) = &figure.stats {
        extras.interval = stats.ci95;
        extras.iterations = stats.iterations;
        extras.is_steady = stats.steady;
        if figure.hosts.len() <= 2 {
            extras.hosts = figure.hosts.join(" and ").into();
        }
        let singles = &stats.percentiles;
        if singles.p50 > 0.0 {
            extras.tail = Some(Tail {
                p50: singles.p50,
                p99: singles.p99,
                max: singles.max,
            });
        }
    }
    Some(Box::new(extras))
}

/// A measurement's name in a summary, without any pair.
fn summary_name(figure: &Measurement, tags: &Tags) -> String {
    if let Subject::RankPair(_) = tags.subject {
        return tags.case.clone();
    }
    named_values(figure, tags).swap_remove(0).0
}

impl Builder {
    /// Notes a failure that may concern any benchmark.
    pub fn fail(&mut self, error: &anyhow::Error) {
        let reason = format!("{error:#}");
        self.results.failures.push(Trouble {
            status: Status::Failed,
            benchmark: None,
            nodes: Vec::new(),
            reason,
        });
    }

    /// Notes that a node tried one run of a benchmark, and what went wrong if anything did.
    pub fn add_attempt(&mut self, run: &str, benchmark: &str, node: &str, failure: Option<String>) {
        let node = match self.results.nodes.get_index_of(node) {
            Some(number) => number,
            None => self.results.nodes.insert_full(node.to_owned()).0,
        };
        let attempt = self.results.attempts.entry(run.to_owned()).or_default();
        benchmark.clone_into(&mut attempt.benchmark);
        attempt.nodes.insert(node);
        if let Some(failure) = failure {
            attempt.failures.entry(node).or_insert(failure);
        }
    }

    /// The one copy of a place that all its samples share.
    pub fn share(&mut self, place: Place) -> Rc<Place> {
        if let Some(known) = self.places.get(&place) {
            return known.clone();
        }
        let place = Rc::new(place);
        self.places.insert(place.clone());
        place
    }

    /// The number of a figure. `describe` makes it, with no samples, if it is new.
    pub fn figure_number(
        &mut self,
        id: FigureId,
        describe: impl FnOnce(FigureId) -> Figure,
    ) -> usize {
        if let Some(&number) = self.figure_numbers.get(&id) {
            return number;
        }
        let number = self.results.figures.len();
        self.figure_numbers.insert(id.clone(), number);
        self.results.figures.push(describe(id));
        number
    }

    pub fn add_record(&mut self, origin: &Origin, record: &Record) {
        let conditions = self.results.conditions.insert_full(record.conditions()).0 as u32;
        let is_sound = record.failures().is_empty();
        let is_on_one_machine = record.is_on_one_machine();
        let started = record::time_seconds(&record.job.started).unwrap_or(0);
        let mut by_hand = false;
        for measurement in &record.results {
            let tags = record.tags(measurement);
            by_hand |= tags.by_hand;
            let sample = Sample {
                place: self.place(origin, &tags.subject),
                value: measurement.value,
                conditions,
                started,
                is_sound,
                lacks_network: is_on_one_machine && !tags.is_within_node,
                extras: extras(measurement, &tags),
            };
            let id = FigureId {
                benchmark: origin.benchmark.to_owned(),
                case: tags.case.clone(),
                metric: measurement.metric.clone(),
                params: measurement.chosen_params(),
                unit: measurement.unit.clone(),
            };
            let number = self.figure_number(id, |id| Figure {
                id,
                name: summary_name(measurement, &tags),
                better: measurement.better,
                role: tags.role,
                family: tags.family,
                sweep: tags.sweep,
                samples: Vec::new(),
            });
            self.results.figures[number].samples.push(sample);
        }
        self.results
            .setups
            .insert(Setup::of(record, origin.benchmark, conditions, by_hand));
        self.add_findings(origin.benchmark, record);
    }

    fn place(&mut self, origin: &Origin, subject: &Subject) -> Rc<Place> {
        let part = self
            .aliases
            .rename(&subject.part(&origin.writer.part, origin.job));
        let label = match (subject, &part) {
            (Subject::Host(_) | Subject::Part(_), _) => part.name(),
            (Subject::RankPair(rank), Part::Pair { from, to, .. }) => {
                format!("{}:{rank}", PairLabel::join_hosts(from, to))
            }
            _ => origin.writer.label.clone(),
        };
        self.share(Place { label, part })
    }

    /// Adds what a record says beside its measurements.
    fn add_findings(&mut self, benchmark: &str, record: &Record) {
        let results = &mut self.results;
        results.has_search_for_suspects |= record.has_search_for_suspects();
        for mut suspect in record.suspects() {
            suspect.part = self.aliases.rename(&suspect.part);
            suspect.benchmark = Some(benchmark.to_owned());
            results.suspects.push(suspect);
        }
        let remark = |text: String| Remark {
            benchmark: benchmark.to_owned(),
            text,
        };
        results
            .warnings
            .extend(record.warnings.iter().cloned().map(remark));
        results
            .cautions
            .extend(record.cautions().into_iter().map(remark));
        results
            .blind_spots
            .extend(record.blind_spots().into_iter().map(remark));
        for skipped in &record.skipped {
            results.skipped_cases.insert(SkippedCase {
                benchmark: benchmark.to_owned(),
                case: skipped.case.clone(),
                reason: skipped.reason.clone(),
                is_one_of_several: !record.results.is_empty(),
            });
        }
        if let Some(map) = record.pair_map() {
            results.pair_map = Some(map);
        }
        let started = &record.job.started;
        if !started.is_empty() && results.started.as_ref().is_none_or(|first| started < first) {
            results.started = Some(started.clone());
        }
    }

    /// Puts the figures and their samples in order.
    pub fn finish(self) -> Results {
        let mut results = self.results;
        results.figures.retain(|figure| !figure.samples.is_empty());
        results
            .figures
            .sort_by(|a, b| a.id.benchmark.cmp(&b.id.benchmark));
        for figure in &mut results.figures {
            figure.samples.shrink_to_fit();
            figure.samples.sort_by(|a, b| a.place.cmp(&b.place));
        }
        results
    }
}
