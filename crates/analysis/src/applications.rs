//! A site's applications against reference times, by SPEChpc's discipline. It is not a SPEC result.

use crate::Results;
use crate::results::{Figure, Sample, Setup};
use crate::score::{RUNS, peak_reasons_of};
use anyhow::{Result, bail, ensure};
use base::stats::geometric_mean;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use std::path::Path;
use toml::Spanned;

/// A file of reference times.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Times {
    /// Whether each was built or tuned in its own way, which no run can show.
    #[serde(default)]
    peak: bool,
    /// For each application, the seconds on the reference machine.
    seconds: IndexMap<String, Spanned<f64>>,
    /// For some, the figure that stands for the wall time.
    #[serde(default)]
    figure: IndexMap<String, Spanned<String>>,
}

/// One run of an application.
pub struct Run {
    /// How long it took.
    pub seconds: f64,
    /// The reference time over that.
    pub ratio: f64,
    /// Whether it is the run that counts. Of an even number, that is the slower of the middle two.
    pub is_median: bool,
}

/// An application's row.
pub struct Application {
    /// Its name in the file of times.
    pub name: String,
    /// The size of its job.
    pub ranks: String,
    /// The seconds on the reference machine.
    pub reference: f64,
    /// Its runs, in their order. Of several places, they are the median one's.
    pub runs: Vec<Run>,
}

/// The results table.
#[derive(Default)]
pub struct Table {
    /// The applications that have a time.
    pub applications: Vec<Application>,
    /// The geometric mean of their median ratios. It is `None` unless all ran without a failure.
    pub value: Option<f64>,
    /// Why it is not valid.
    pub flaws: Vec<String>,
    /// Why it is a peak result. A base result has no such reason.
    pub peak_reasons: Vec<String>,
}

/// Whether a name of the file is a config's key, or the tag in that key.
fn names(name: &str, key: &str) -> bool {
    let tag = key.split_once(':').map(|(_, tag)| tag);
    name.eq_ignore_ascii_case(key) || tag.is_some_and(|tag| tag.eq_ignore_ascii_case(name))
}

fn application(results: &Results, name: &str, reference: f64, figure: &Figure) -> Application {
    let median = figure.typical();
    let run = |sample: &Sample| Run {
        seconds: sample.value,
        ratio: reference / sample.value,
        is_median: std::ptr::eq(sample, median),
    };
    let runs = figure
        .samples
        .iter()
        .filter(|sample| sample.place == median.place);
    let conditions = &results.conditions[median.conditions as usize];
    let ranks = conditions
        .iter()
        .find(|(condition, _)| condition == "ranks");
    Application {
        name: name.to_owned(),
        ranks: ranks.map(|(_, value)| value.clone()).unwrap_or_default(),
        reference,
        runs: runs.map(run).collect(),
    }
}

impl Times {
    /// Reads and checks the text of the file at a path.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let times: Self = base::text::toml(text).map_err(|error| error.in_file(path))?;
        let place = |offset| format!("{}:{}", path.display(), base::text::line_of(text, offset));
        ensure!(!times.seconds.is_empty(), "{} has no times", path.display());
        for seconds in times.seconds.values() {
            if !(seconds.get_ref().is_normal() && *seconds.get_ref() > 0.0) {
                bail!("{}: a time must be above 0", place(seconds.span().start));
            }
        }
        let known: Vec<&str> = times.seconds.keys().map(String::as_str).collect();
        for (name, figure) in &times.figure {
            if let Err(cause) = base::yaml::position("application", name, &known) {
                bail!("{}: {cause}", place(figure.span().start));
            }
        }
        Ok(times)
    }

    /// Refuses an application that none of a config's keys is. `text` is that of the file at `path`.
    pub fn foresee(&self, keys: &[&str], text: &str, path: &Path) -> Result<()> {
        let mut known = keys.to_vec();
        known.extend(keys.iter().filter_map(|key| Some(key.split_once(':')?.1)));
        for (name, seconds) in &self.seconds {
            if let Err(cause) = base::yaml::position("application", name, &known) {
                let line = base::text::line_of(text, seconds.span().start);
                bail!("{}:{line}: {cause}", path.display());
            }
        }
        Ok(())
    }

    /// The figure that times an application. The error says why there is none.
    fn figure_of<'a>(&self, results: &'a Results, name: &str) -> Result<&'a Figure, String> {
        let chosen = self
            .figure
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        let case = chosen.map_or(record::WALL_TIME, |(_, case)| case.get_ref());
        let is_wanted = |figure: &&Figure| {
            names(name, &figure.id.benchmark) && figure.id.case.eq_ignore_ascii_case(case)
        };
        match results.figures.iter().filter(is_wanted).collect_vec()[..] {
            [] => Err(format!("{name} has no figure {case} in this run")),
            [figure] if figure.id.unit != "s" => Err(format!("{name}'s {case} is not in s")),
            [figure] if figure.samples.iter().any(|sample| sample.value <= 0.0) => {
                Err(format!("{name} took no time"))
            }
            [figure] => Ok(figure),
            _ => Err(format!("{name} has several figures {case}")),
        }
    }

    /// The table of a run.
    pub fn table(&self, results: &Results) -> Table {
        let mut table = Table::default();
        let is_listed = |key: &str| self.seconds.keys().any(|name| names(name, key));
        for failure in &results.failures {
            if failure.benchmark.as_deref().is_none_or(is_listed) {
                table.flaws.push(failure.to_string());
            }
        }
        for (name, reference) in &self.seconds {
            match self.figure_of(results, name) {
                Ok(figure) => {
                    let row = application(results, name, *reference.get_ref(), figure);
                    table.applications.push(row);
                }
                Err(flaw) => table.flaws.push(flaw),
            }
        }

        let setups = results
            .setups
            .iter()
            .filter(|setup| is_listed(&setup.benchmark));
        table.peak_reasons = peak_reasons_of(&setups.collect::<Vec<&Setup>>());
        if !table.applications.iter().map(|one| &one.ranks).all_equal() {
            table
                .peak_reasons
                .push("the applications had different numbers of ranks".to_owned());
        }
        if self.peak {
            table
                .peak_reasons
                .push("the file of times says so".to_owned());
        }
        if table.flaws.is_empty() {
            let runs = table.applications.iter().flat_map(|one| &one.runs);
            let ratios = runs.filter(|run| run.is_median).map(|run| run.ratio);
            table.value = Some(geometric_mean(&ratios.collect_vec()));
        }
        table
    }
}

impl Table {
    /// Whether some application ran too few times.
    pub fn is_estimate(&self) -> bool {
        self.applications.iter().any(|one| one.runs.len() < RUNS)
    }
}
