//! A contract's limits, and the verdict on each.

use crate::digits;
use crate::figures::{Figure, Sample};
use crate::run::{Run, Trouble};
use anyhow::{Result, ensure};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use record::{Fields, plain};
use serde::Deserialize;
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
        ensure!(!limits.limit.is_empty(), "{} has no [[limit]]", path.display());
        for spanned in &limits.limit {
            let (Limit { min, max, .. }, line) =
                (spanned.get_ref(), getranks::text::line_of(&text, spanned.span().start));
            let is_sound = min.or(*max).is_some()
                && min.iter().chain(max).all(|bound| bound.is_finite())
                && min.zip(*max).is_none_or(|(min, max)| min <= max);
            ensure!(is_sound, "{}:{line}: a limit needs a min, a max, or both in order", path.display());
        }
        Ok(limits)
    }

    pub fn judge(&self, run: &Run) -> Vec<Ruling> {
        self.limit.iter().map(|limit| limit.get_ref().judge(run)).collect()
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
        trouble.benchmark.as_ref().is_none_or(|benchmark| self.names(benchmark))
    }

    fn matches(&self, figure: &Figure) -> bool {
        let is = |wanted: &Option<String>, found: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(found))
        };
        let has = |(key, wanted)| {
            figure.params.get(key).is_some_and(|found| plain(found).eq_ignore_ascii_case(&plain(wanted)))
        };
        self.names(&figure.benchmark)
            && is(&self.case, &figure.case)
            && is(&self.metric, &figure.metric)
            && self.params.iter().all(has)
    }

    fn margin(&self, value: f64) -> f64 {
        let share = |room: f64, bound: f64| if bound == 0.0 { room } else { room / bound.abs() };
        self.min
            .map_or(f64::MAX, |min| share(value - min, min))
            .min(self.max.map_or(f64::MAX, |max| share(max - value, max)))
    }

    fn verdict(&self, sample: Sample) -> Verdict {
        let ([low, high], min, max) =
            (sample.interval.unwrap_or([sample.value; 2]), self.min.unwrap_or(f64::MIN), self.max.unwrap_or(f64::MAX));
        match () {
            () if high < min || low > max => Verdict::Fail,
            () if low >= min && high <= max => Verdict::Pass,
            () => Verdict::Inconclusive,
        }
    }

    /// Every figure that it matches must pass, in every place.
    fn judge(&self, run: &Run) -> Ruling {
        let params = self.params.iter().map(|(key, value)| format!("{key} {}", plain(value)));
        let subject = Vec::from_iter(
            [self.benchmark.clone()].into_iter().chain(self.case.clone()).chain(self.metric.clone()).chain(params),
        )
        .join(", ");
        let figures = Vec::from_iter(run.figures.iter().filter(|figure| self.matches(figure)));
        let unit = figures.first().map_or("", |figure| &figure.unit);
        let bounds = [self.min.map(|min| format!("at least {min}")), self.max.map(|max| format!("at most {max}"))];
        let limit =
            format!("{} {unit}", Vec::from_iter(bounds.into_iter().flatten()).join(" and ")).trim_end().to_owned();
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
        let gap = run.gaps().find(|gap| self.concerns(gap));
        let samples = Vec::from_iter(figures.iter().flat_map(|figure| figure.by_place()));
        let worst = samples.iter().max_by(|a, b| {
            self.verdict(a.1).cmp(&self.verdict(b.1)).then(self.margin(b.1.value).total_cmp(&self.margin(a.1.value)))
        });
        let Some(&(place, sample)) = worst else { return failing("no result matches".to_owned()) };
        if figures.iter().any(|figure| figure.unit != unit) {
            return failing("it matches results of several units; give its case or metric".to_owned());
        }
        let interval = sample
            .interval
            .map(|[low, high]| format!(" ({} to {})", digits(low, 4), digits(high, 4)))
            .unwrap_or_default();
        let among =
            if samples.len() > 1 { format!(", on {place}, the worst of {}", samples.len()) } else { String::new() };
        let skipped = gap.map(|gap| format!("; skipped {}", gap.text)).unwrap_or_default();
        let found = format!("{}{interval}{}{among}{skipped}", digits(sample.value, 4), sample.context());
        let verdict = self.verdict(sample).max(gap.map_or(Verdict::Pass, |_| Verdict::Inconclusive));
        Ruling { verdict, margin: Some(self.margin(sample.value)), ..failing(found) }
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
        status.set_type(ruling.verdict.name()).set_message(ruling.found.clone());
        let mut case = TestCase::new(format!("{}: {}", ruling.subject, ruling.limit), status);
        case.set_classname("acceptance").set_system_out(ruling.found.clone());
        suite.add_test_case(case);
    }
    Ok(report.add_test_suite(suite).to_string()?)
}
