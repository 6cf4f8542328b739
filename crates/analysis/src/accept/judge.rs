//! The verdict on a limit.

use super::limit::Limit;
use super::{Failing, Ruling, Verdict, needs};
use crate::results::{Family, Figure, Sample};
use crate::{Results, digits};
use itertools::Itertools;
use record::{Better, Suspect};

/// Of fewer places, none can be told from the median.
const FEWEST_PLACES: usize = 3;

/// One place's median run of one figure, in the limit's unit.
struct Judged<'a> {
    figure: &'a Figure,
    sample: &'a Sample,
    factor: f64,
    median: f64,
    min: Option<f64>,
    max: Option<f64>,
}

impl Judged<'_> {
    fn value(&self) -> f64 {
        self.factor * self.sample.value
    }

    fn margin(&self) -> f64 {
        let share = |room: f64, bound: f64| {
            if bound == 0.0 {
                room
            } else {
                room / bound.abs()
            }
        };
        let above_min = self
            .min
            .map_or(f64::MAX, |min| share(self.value() - min, min));
        let below_max = self
            .max
            .map_or(f64::MAX, |max| share(max - self.value(), max));
        above_min.min(below_max)
    }

    fn verdict(&self) -> Verdict {
        let [low, high] = self.sample.range().map(|end| self.factor * end);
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

    /// In words, as the worst among so many figures and places.
    fn describe(&self, figures: usize, places: usize) -> String {
        let mut text = digits(self.value(), 4);
        if let Some(ends) = self.sample.interval() {
            let [low, high] = ends.map(|end| digits(self.factor * end, 4));
            text += &format!(" ({low} to {high})");
        }
        text += &self.sample.context();
        if figures > 1 {
            text += &format!(" for {}", self.figure.label());
        }
        if places > 1 {
            text += &format!(" on {}, the worst of {places}", self.sample.place.label);
        }
        text
    }
}

impl Limit {
    /// A median hides a part that the benchmark blames. What the nodes' health showed during a soak
    /// concerns every one of its loads.
    fn suspect<'a>(&self, results: &'a Results) -> Option<&'a Suspect> {
        let is_named_by_it = |suspect: &&Suspect| {
            suspect
                .benchmark
                .as_ref()
                .is_some_and(|name| self.names(name))
        };
        let of_health = results.soak.as_ref().and_then(|soak| soak.suspects.first());
        results.suspects.iter().find(is_named_by_it).or(of_health)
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

    /// Every place of every figure, and every interval of a soak. The worst is first.
    fn all<'a>(&self, results: &Results, families: &[Family<'a>]) -> Vec<Judged<'a>> {
        let mut all = Vec::new();
        for family in families {
            let factor = self
                .factor(family.figures[0])
                .expect("others were left out");
            let median = factor * family.median;
            let (mut min, mut max) = (self.min, self.max);
            if let Some(share) = self.share() {
                let room = share * median.abs();
                match family.better() {
                    Better::Higher => min = Some((median - room).max(min.unwrap_or(f64::MIN))),
                    Better::Lower => max = Some((median + room).min(max.unwrap_or(f64::MAX))),
                }
            }
            for &figure in &family.figures {
                let samples = match results.soak {
                    Some(_) => figure.samples.iter().collect(),
                    None => figure.by_place(),
                };
                for sample in samples {
                    all.push(Judged {
                        figure,
                        sample,
                        factor,
                        median,
                        min,
                        max,
                    });
                }
            }
        }
        all.sort_by(|a, b| {
            b.verdict()
                .cmp(&a.verdict())
                .then(a.margin().total_cmp(&b.margin()))
        });
        all
    }

    /// Why figures that are within it do not pass it, if they do not.
    fn doubt(&self, results: &Results, figures: &[&Figure], families: &[Family]) -> Option<String> {
        if let Some(lack) = self.lack(results, figures) {
            return Some(lack);
        }
        self.share()?;
        if families
            .iter()
            .any(|family| family.places.len() < FEWEST_PLACES)
        {
            return Some(format!("a median needs {FEWEST_PLACES} places"));
        }
        let broken = families.iter().find(|family| family.median <= 0.0)?;
        Some(format!(
            "the median of {} is {}",
            broken.label(),
            broken.median
        ))
    }

    /// The ruling by its figures alone.
    fn measure(&self, results: &Results, allow_one_machine: bool) -> Ruling {
        let figures = self.matching(results);
        let unit = match &self.unit {
            Some(unit) => unit.get_ref(),
            None => figures.first().map_or("", |figure| &figure.id.unit),
        };
        let mut ruling = Ruling::new(&self.name, self.subject(), self.demand(unit));
        if let Some(other) = figures.iter().find(|figure| self.factor(figure).is_none()) {
            ruling.found = format!(
                "its figures are in {}, which is of another kind",
                other.id.unit
            );
            return ruling;
        }
        let is_absolute = self.min.is_some() || self.max.is_some();
        if is_absolute && self.unit.is_none() && figures.iter().any(|figure| figure.id.unit != unit)
        {
            ruling.found =
                "it matches results of several units; give its case or metric".to_owned();
            return ruling;
        }
        let families = Family::group(figures.iter().copied());
        let all = self.all(results, &families);
        let Some(worst) = all.first() else {
            let skip = self.skip(results);
            if skip.is_some() {
                ruling.verdict = Verdict::Inconclusive;
            }
            let why = skip.unwrap_or_else(|| self.instead(results));
            ruling.found = format!("no result matches; {why}");
            return ruling;
        };

        let unit_of = |judged: &Judged| match &self.unit {
            Some(unit) => unit.get_ref().clone(),
            None => judged.figure.id.unit.clone(),
        };
        ruling.verdict = worst.verdict();
        ruling.margin = Some(worst.margin());
        ruling.found = worst.describe(figures.len(), all.len());
        if self.share().is_some() {
            ruling.found += &format!(
                ", where the median is {} {}",
                digits(worst.median, 4),
                unit_of(worst)
            );
        }
        if results.soak.is_some() {
            ruling.found += &format!(", at {}", record::time_text(worst.sample.started));
        }
        if let Some(entries) = self.entries(&figures) {
            ruling.found += &format!(", in {}", worst.figure.id.benchmark);
            if entries != worst.figure.id.benchmark {
                ruling.found += &format!(" (it judges {entries})");
            }
        }
        let mut doubt = self.doubt(results, &figures, &families);
        if doubt.is_none() && !allow_one_machine && needs::lacks_network(&figures) {
            doubt = Some("no network was crossed: the ranks were on one machine".to_owned());
        }
        if let Some(doubt) = doubt {
            ruling.verdict = ruling.verdict.max(Verdict::Inconclusive);
            ruling.found += &format!("; but {doubt}");
        }
        for judged in all
            .iter()
            .take_while(|judged| judged.verdict() == Verdict::Fail)
        {
            ruling.failing.push(Failing {
                part: judged.sample.place.part.clone(),
                what: judged.figure.title(),
                value: format!("{} {}", digits(judged.value(), 4), unit_of(judged)),
                margin: Some(judged.margin()),
            });
        }
        ruling
    }

    /// A node that failed or was lost gives no result that could miss the limit, so that fails it
    /// whatever the figures say. So does a suspect.
    pub(super) fn judge(&self, results: &Results, allow_one_machine: bool) -> Ruling {
        let mut ruling = self.measure(results, allow_one_machine);
        let veto = match results
            .failures
            .iter()
            .find(|failure| self.concerns(failure))
        {
            Some(failure) => format!("the run failed: {failure}"),
            None => {
                ruling.suspect = self.suspect(results).cloned();
                match &ruling.suspect {
                    Some(suspect) => suspect.line(),
                    None => return ruling,
                }
            }
        };
        ruling.verdict = Verdict::Fail;
        if ruling.failing.is_empty() {
            ruling.found = veto;
            ruling.margin = None;
        } else {
            ruling.found = format!("{veto}; and it measured {}", ruling.found);
        }
        ruling
    }
}
