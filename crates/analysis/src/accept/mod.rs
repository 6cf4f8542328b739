//! A contract's limits, and the verdict on each.

mod needs;

use crate::results::{Figure, Sample, Trouble};
use crate::{Results, digits};
use anyhow::{Result, ensure};
use itertools::Itertools;
use record::superbench::without_tag;
use record::{Fields, plain};
use serde::Deserialize;
use std::path::Path;
use toml::Spanned;

/// A contract.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// Whether a network limit may pass where the nodes are one machine, as in tests.
    #[serde(default)]
    allow_one_machine: bool,
    limit: Vec<Spanned<Limit>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    benchmark: String,
    case: Option<String>,
    metric: Option<String>,
    #[serde(default)]
    params: Fields,
    min: Option<f64>,
    max: Option<f64>,
}

/// Whether a limit is met, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    /// Its word in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

/// The verdict on one limit, with its grounds.
pub struct Ruling {
    /// The verdict.
    pub verdict: Verdict,
    /// The figures that the limit names.
    pub subject: String,
    /// Its bounds.
    pub limit: String,
    /// The result that is nearest to failing, or why there is none.
    pub found: String,
    /// How far inside the limit that result lies, as a share of the limit.
    pub margin: Option<f64>,
}

/// One place's median run of one figure.
#[derive(Clone, Copy)]
struct Judged<'a> {
    figure: &'a Figure,
    sample: &'a Sample,
}

impl Limits {
    /// Reads and checks the text of the contract at a path.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let limits: Self = base::text::toml(text).map_err(|error| error.in_file(path))?;
        ensure!(
            !limits.limit.is_empty(),
            "{} has no [[limit]]",
            path.display()
        );
        for limit in &limits.limit {
            let line = base::text::line_of(text, limit.span().start);
            ensure!(
                limit.get_ref().has_sound_bounds(),
                "{}:{line}: a limit needs a min, a max, or both in order",
                path.display()
            );
        }
        Ok(limits)
    }

    /// The verdict on each limit.
    pub fn judge(&self, results: &Results) -> Vec<Ruling> {
        self.limit
            .iter()
            .map(|limit| limit.get_ref().judge(results, self.allow_one_machine))
            .collect()
    }
}

/// Whether a name is the one that a limit wants, if it wants any.
fn is_wanted(wanted: Option<&str>, found: &str) -> bool {
    wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(found))
}

impl Limit {
    fn has_sound_bounds(&self) -> bool {
        match (self.min, self.max) {
            (Some(min), Some(max)) => min.is_finite() && max.is_finite() && min <= max,
            (Some(bound), None) | (None, Some(bound)) => bound.is_finite(),
            (None, None) => false,
        }
    }

    /// `nccl-bw` also names `nccl-bw:nvlink`, and `nccl-bw:` only the entry that has no tag.
    fn names(&self, benchmark: &str) -> bool {
        if let Some(plain) = self.benchmark.strip_suffix(':') {
            return plain.eq_ignore_ascii_case(benchmark);
        }
        self.benchmark.eq_ignore_ascii_case(benchmark)
            || self.benchmark.eq_ignore_ascii_case(without_tag(benchmark))
    }

    fn concerns(&self, trouble: &Trouble) -> bool {
        trouble
            .benchmark
            .as_ref()
            .is_none_or(|benchmark| self.names(benchmark))
    }

    fn matches(&self, figure: &Figure) -> bool {
        let id = &figure.id;
        let has_param = |(key, wanted)| {
            id.params
                .get(key)
                .is_some_and(|found| plain(found).eq_ignore_ascii_case(&plain(wanted)))
        };
        // SuperBench calls a node benchmark's case its metric.
        let has_metric = is_wanted(self.metric.as_deref(), &id.metric)
            || is_wanted(self.metric.as_deref(), &id.case);
        self.names(&id.benchmark)
            && is_wanted(self.case.as_deref(), &id.case)
            && has_metric
            && self.params.iter().all(has_param)
    }

    /// The figures that it judges. Rows of a search and tails count only if it matches nothing
    /// else.
    fn figures<'a>(&self, results: &'a Results) -> Vec<&'a Figure> {
        let mut figures: Vec<&Figure> = results
            .figures
            .iter()
            .filter(|figure| self.matches(figure))
            .collect();
        if figures.iter().any(|figure| figure.is_headline()) {
            figures.retain(|figure| figure.is_headline());
        }
        figures
    }

    fn subject(&self) -> String {
        let mut words = vec![self.benchmark.clone()];
        if let Some(case) = &self.case {
            words.push(case.clone());
        }
        if let Some(metric) = &self.metric {
            words.push(metric.clone());
        }
        for (key, value) in &self.params {
            words.push(format!("{key} {}", plain(value)));
        }
        words.join(", ")
    }

    fn bounds(&self, unit: &str) -> String {
        let bounds = match (self.min, self.max) {
            (Some(min), Some(max)) => format!("at least {min} and at most {max}"),
            (Some(min), None) => format!("at least {min}"),
            (None, max) => format!("at most {}", max.unwrap_or_default()),
        };
        format!("{bounds} {unit}").trim_end().to_owned()
    }

    fn margin(&self, value: f64) -> f64 {
        let share = |room: f64, bound: f64| {
            if bound == 0.0 {
                room
            } else {
                room / bound.abs()
            }
        };
        let above_min = self.min.map_or(f64::MAX, |min| share(value - min, min));
        let below_max = self.max.map_or(f64::MAX, |max| share(max - value, max));
        above_min.min(below_max)
    }

    fn verdict(&self, sample: &Sample) -> Verdict {
        let [low, high] = sample.range();
        let min = self.min.unwrap_or(f64::MIN);
        let max = self.max.unwrap_or(f64::MAX);
        if high < min || low > max {
            Verdict::Fail
        } else if low >= min && high <= max {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        }
    }

    /// Why the limit fails whatever the figures say. A node that failed or was lost gives no result
    /// that could miss the limit, and a median hides a part that the benchmark blames.
    fn veto(&self, results: &Results) -> Option<String> {
        if let Some(failure) = results
            .failures
            .iter()
            .find(|failure| self.concerns(failure))
        {
            return Some(format!("the run failed: {failure}"));
        }
        let is_named_by_it = |suspect: &&record::Suspect| {
            suspect
                .benchmark
                .as_ref()
                .is_some_and(|name| self.names(name))
        };
        // What the nodes' health showed during a soak concerns every one of its loads.
        let of_health = results.soak.as_ref().and_then(|soak| soak.suspects.first());
        let suspect = results.suspects.iter().find(is_named_by_it).or(of_health)?;
        Some(suspect.line())
    }

    /// What the run has instead, for a limit that matches nothing.
    fn instead(&self, results: &Results) -> String {
        let own: Vec<&Figure> = results
            .figures
            .iter()
            .filter(|figure| self.names(&figure.id.benchmark))
            .collect();
        if let Some(example) = own.get(own.len() / 2) {
            return format!("results.csv lists its figures, such as {}", example.label());
        }
        let benchmarks = results.measured_benchmarks().into_iter().sorted();
        format!("the run has {:.200}", benchmarks.format(", ").to_string())
    }

    /// Why nothing matches, if that is because it was skipped.
    fn skip(&self, results: &Results) -> Option<String> {
        if let Some(skip) = results.skips.iter().find(|skip| self.concerns(skip)) {
            return Some(format!("skipped {skip}"));
        }
        // A limit on no case that matches none of the others' figures has a wrong name in it.
        self.case.as_ref()?;
        self.skipped_case(results, &[])
    }

    /// The config's entries that these figures are of, unless that is the one that it names.
    fn entries(&self, figures: &[&Figure]) -> Option<String> {
        let entries = figures.iter().map(|figure| &figure.id.benchmark);
        let entries = entries.unique().join(", ");
        if entries.eq_ignore_ascii_case(self.benchmark.trim_end_matches(':')) {
            return None;
        }
        Some(entries)
    }

    /// The one of these with the worst verdict, and then with the least margin.
    fn worst<'a>(&self, all: &[Judged<'a>]) -> Option<Judged<'a>> {
        all.iter().copied().max_by(|a, b| {
            let by_verdict = self.verdict(a.sample).cmp(&self.verdict(b.sample));
            by_verdict.then(
                self.margin(b.sample.value)
                    .total_cmp(&self.margin(a.sample.value)),
            )
        })
    }

    /// Every figure that it matches must pass, in every place, and in every interval of a soak.
    fn judge(&self, results: &Results, allow_one_machine: bool) -> Ruling {
        let figures = self.figures(results);
        let unit = figures.first().map_or("", |figure| &figure.id.unit);
        let failed = |found: String| Ruling {
            verdict: Verdict::Fail,
            subject: self.subject(),
            limit: self.bounds(unit),
            found,
            margin: None,
        };
        if let Some(veto) = self.veto(results) {
            return failed(veto);
        }
        if figures.iter().any(|figure| figure.id.unit != unit) {
            return failed(
                "it matches results of several units; give its case or metric".to_owned(),
            );
        }
        let mut all = Vec::new();
        for &figure in &figures {
            let samples = match results.soak {
                Some(_) => figure.samples.iter().collect(),
                None => figure.by_place(),
            };
            for sample in samples {
                all.push(Judged { figure, sample });
            }
        }
        let Some(worst) = self.worst(&all) else {
            return match self.skip(results) {
                Some(skip) => Ruling {
                    verdict: Verdict::Inconclusive,
                    ..failed(format!("no result matches; {skip}"))
                },
                None => failed(format!("no result matches; {}", self.instead(results))),
            };
        };

        let mut verdict = self.verdict(worst.sample);
        let mut found = describe(worst, figures.len(), all.len());
        if results.soak.is_some() {
            found += &format!(", at {}", record::time_text(worst.sample.started));
        }
        if let Some(entries) = self.entries(&figures) {
            found += &format!(", in {}", worst.figure.id.benchmark);
            if entries != worst.figure.id.benchmark {
                found += &format!(" (it judges {entries})");
            }
        }
        if let Some(lack) = self.lack(results, &figures) {
            verdict = verdict.max(Verdict::Inconclusive);
            found += &format!("; but {lack}");
        } else if !allow_one_machine && needs::lacks_network(&figures) {
            verdict = verdict.max(Verdict::Inconclusive);
            found += "; but no network was crossed: the ranks were on one machine";
        }
        Ruling {
            verdict,
            margin: Some(self.margin(worst.sample.value)),
            ..failed(found)
        }
    }
}

/// The worst result among so many figures and places, in words.
fn describe(Judged { figure, sample }: Judged, figures: usize, places: usize) -> String {
    let mut text = digits(sample.value, 4);
    if let Some([low, high]) = sample.interval() {
        text += &format!(" ({} to {})", digits(low, 4), digits(high, 4));
    }
    text += &sample.context();
    if figures > 1 {
        text += &format!(" for {}", figure.label());
    }
    if places > 1 {
        text += &format!(" on {}, the worst of {places}", sample.place.label);
    }
    text
}
