//! A contract's limits, and the verdict on each.

use crate::digits;
use crate::figures::{Figure, Sample};
use crate::run::{Run, Trouble};
use anyhow::{Result, ensure};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use record::{Fields, plain};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::path::Path;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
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

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["pass", "inconclusive", "fail"][self as usize]
    }
}

pub struct Ruling {
    pub verdict: Verdict,
    pub subject: String,
    pub limit: String,
    /// The result that is nearest to failing, or why there is none.
    pub found: String,
    /// How far inside the limit that lies, as a share of it.
    pub margin: Option<f64>,
}

impl Limits {
    pub fn read(path: &Path) -> Result<Self> {
        let text = getranks::text::read(path)?;
        let limits: Self = getranks::text::toml(&text).map_err(|error| error.in_file(path))?;
        ensure!(
            !limits.limit.is_empty(),
            "{} has no [[limit]]",
            path.display()
        );
        for spanned in &limits.limit {
            let (Limit { min, max, .. }, line) = (
                spanned.get_ref(),
                getranks::text::line_of(&text, spanned.span().start),
            );
            let is_sound = min.or(*max).is_some()
                && min.iter().chain(max).all(|bound| bound.is_finite())
                && min.zip(*max).is_none_or(|(min, max)| min <= max);
            ensure!(
                is_sound,
                "{}:{line}: a limit needs a min, a max, or both in order",
                path.display()
            );
        }
        Ok(limits)
    }

    pub fn judge(&self, run: &Run) -> Vec<Ruling> {
        self.limit
            .iter()
            .map(|limit| limit.get_ref().judge(run))
            .collect()
    }
}

impl Limit {
    /// `nccl-bw` also names `nccl-bw:nvlink`.
    fn names(&self, benchmark: &str) -> bool {
        [benchmark, benchmark.split(':').next().unwrap_or_default()]
            .iter()
            .any(|name| self.benchmark.eq_ignore_ascii_case(name))
    }

    fn concerns(&self, trouble: &Trouble) -> bool {
        trouble
            .benchmark
            .as_ref()
            .is_none_or(|benchmark| self.names(benchmark))
    }

    fn matches(&self, figure: &Figure) -> bool {
        let is = |wanted: &Option<String>, found: &str| {
            wanted
                .as_ref()
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(found))
        };
        let has = |(key, wanted)| {
            figure
                .params
                .get(key)
                .is_some_and(|found| plain(found).eq_ignore_ascii_case(&plain(wanted)))
        };
        self.names(&figure.benchmark)
            && is(&self.case, &figure.case)
            // SuperBench calls a node benchmark's case its metric.
&& (is(&self.metric, &figure.metric) || is(&self.metric, &figure.case))
            && self.params.iter().all(has)
    }

    fn margin(&self, value: f64) -> f64 {
        let share = |room: f64, bound: f64| {
            if bound == 0.0 {
                room
            } else {
                room / bound.abs()
            }
        };
        self.min
            .map_or(f64::MAX, |min| share(value - min, min))
            .min(self.max.map_or(f64::MAX, |max| share(max - value, max)))
    }

    fn verdict(&self, sample: Sample) -> Verdict {
        let ([low, high], min, max) = (
            sample.interval.unwrap_or([sample.value; 2]),
            self.min.unwrap_or(f64::MIN),
            self.max.unwrap_or(f64::MAX),
        );
        match () {
            () if high < min || low > max => Verdict::Fail,
            () if low >= min && high <= max => Verdict::Pass,
            () => Verdict::Inconclusive,
        }
    }

    /// Why figures that are inside the limit may not settle it.
    fn doubt(&self, run: &Run) -> Option<String> {
        let records = || {
            run.records
                .iter()
                .filter(|found| self.names(&found.benchmark))
                .map(|found| &found.record)
        };
        let gap = run
            .gaps()
            .find(|gap| self.concerns(gap))
            .map(|gap| format!("skipped {}", gap.text));
        let is_covered = |case: &str| {
            self.case
                .as_ref()
                .map_or(self.metric.is_none(), |own| own.eq_ignore_ascii_case(case))
        };
        let skipped = records()
            .flat_map(|record| &record.skipped)
            .find(|skip| is_covered(&skip.case));
        let caution = records()
            .find_map(|record| record.details.get("cautions")?.get(0))
            .map(plain);
        gap.or(caution)
            .or(skipped.map(|skip| format!("{} was skipped: {}", skip.case, skip.reason)))
    }

    /// What the run has, for a limit that matches nothing.
    fn instead(&self, run: &Run) -> String {
        let own = Vec::from_iter(
            run.figures
                .iter()
                .filter(|figure| self.names(&figure.benchmark)),
        );
        match run.skips.iter().find(|skip| self.concerns(skip)) {
            Some(skip) if own.is_empty() => format!("skipped {}", skip.text),
            _ if own.is_empty() => {
                let names =
                    BTreeSet::from_iter(run.figures.iter().map(|figure| figure.benchmark.as_str()));
                format!("the run has {:.200}", Vec::from_iter(names).join(", "))
            }
            _ => format!(
                "results.csv lists its figures, such as {}",
                own[own.len() / 2].title_without("")
            ),
        }
    }

    /// Every figure that it matches must pass, in every place.
    fn judge(&self, run: &Run) -> Ruling {
        let params = self
            .params
            .iter()
            .map(|(key, value)| format!("{key} {}", plain(value)));
        let subject = Vec::from_iter(
            [self.benchmark.clone()]
                .into_iter()
                .chain(self.case.clone())
                .chain(self.metric.clone())
                .chain(params),
        )
        .join(", ");
        let mut figures = Vec::from_iter(run.figures.iter().filter(|figure| self.matches(figure)));
        if figures.iter().any(|figure| figure.is_scored) {
            // The rows of a search and the tails count only for a limit that names nothing else.
            figures.retain(|figure| figure.is_scored);
        }
        let unit = figures.first().map_or("", |figure| &figure.unit);
        let bounds = [
            self.min.map(|min| format!("at least {min}")),
            self.max.map(|max| format!("at most {max}")),
        ];
        let limit = format!(
            "{} {unit}",
            Vec::from_iter(bounds.into_iter().flatten()).join(" and ")
        )
        .trim_end()
        .to_owned();
        let failing = |why: String| Ruling {
            verdict: Verdict::Fail,
            subject: subject.clone(),
            limit: limit.clone(),
            found: why,
            margin: None,
        };

        // A node that failed, was lost or was skipped gives no result that could miss the limit.
        if let Some(failure) = run.failures.iter().find(|failure| self.concerns(failure)) {
            return failing(format!("the run failed: {}", failure.text));
        }
        let samples = figures.iter().flat_map(|figure| {
            figure
                .by_place()
                .into_iter()
                .map(move |(place, sample)| (place, sample, figure))
        });
        let samples = Vec::from_iter(samples);
        let worst = samples.iter().max_by(|a, b| {
            self.verdict(a.1)
                .cmp(&self.verdict(b.1))
                .then(self.margin(b.1.value).total_cmp(&self.margin(a.1.value)))
        });
        let Some(&(place, sample, figure)) = worst else {
            return failing(format!("no result matches; {}", self.instead(run)));
        };
        if figures.iter().any(|figure| figure.unit != unit) {
            return failing(
                "it matches results of several units; give its case or metric".to_owned(),
            );
        }
        let interval = sample
            .interval
            .map(|[low, high]| format!(" ({} to {})", digits(low, 4), digits(high, 4)))
            .unwrap_or_default();
        let which = if figures.len() > 1 {
            format!(" for {}", figure.title_without(""))
        } else {
            String::new()
        };
        let among = if samples.len() > 1 {
            format!("{which} on {place}, the worst of {}", samples.len())
        } else {
            which
        };
        let doubt = self.doubt(run).map(|doubt| format!("; but {doubt}"));
        let verdict = self.verdict(sample).max(if doubt.is_some() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        });
        let found = format!(
            "{}{interval}{}{among}{}",
            digits(sample.value, 4),
            sample.context(),
            doubt.unwrap_or_default()
        );
        Ruling {
            verdict,
            margin: Some(self.margin(sample.value)),
            ..failing(found)
        }
    }
}

pub fn junit(rulings: &[Ruling]) -> Result<String> {
    let (mut report, mut suite) = (Report::new("shakedown"), TestSuite::new("acceptance"));
    for ruling in rulings {
        let mut status = if ruling.verdict == Verdict::Pass {
            TestCaseStatus::success()
        } else {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        };
        status
            .set_type(ruling.verdict.name())
            .set_message(ruling.found.clone());
        let mut case = TestCase::new(format!("{}: {}", ruling.subject, ruling.limit), status);
        case.set_classname("acceptance")
            .set_system_out(ruling.found.clone());
        suite.add_test_case(case);
    }
    Ok(report.add_test_suite(suite).to_string()?)
}
