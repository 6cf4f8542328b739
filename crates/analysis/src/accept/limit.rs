//! A limit, and the figures that it names.

use super::units;
use crate::Results;
use crate::results::{Figure, Trouble};
use record::superbench::without_tag;
use record::{Fields, plain};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub name: Option<String>,
    pub benchmark: String,
    pub case: Option<String>,
    pub metric: Option<String>,
    #[serde(default)]
    pub params: Fields,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub within_median: Option<Value>,
    pub unit: Option<Spanned<String>>,
}

/// Whether a name is the one that a limit wants, if it wants any.
fn is_wanted(wanted: Option<&str>, found: &str) -> bool {
    wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(found))
}

fn is_same_value(wanted: &Value, found: &Value) -> bool {
    let wanted = plain(wanted);
    let is_that_size = |number| base::text::bytes(&wanted) == Some(u128::from(number));
    plain(found).eq_ignore_ascii_case(&wanted) || found.as_u64().is_some_and(is_that_size)
}

impl Limit {
    pub fn check_bounds(&self) -> Result<(), String> {
        if let Some(share) = &self.within_median {
            base::text::share(&plain(share)).map_err(|cause| format!("within_median: {cause}"))?;
        }
        let is_sound = match (self.min, self.max) {
            (Some(min), Some(max)) => min.is_finite() && max.is_finite() && min <= max,
            (Some(bound), None) | (None, Some(bound)) => bound.is_finite(),
            (None, None) => self.within_median.is_some(),
        };
        if !is_sound {
            return Err(
                "a limit needs a min, a max, or both in order, or within_median".to_owned(),
            );
        }
        Ok(())
    }

    /// The share of the median by which a place may be worse.
    pub fn share(&self) -> Option<f64> {
        base::text::share(&plain(self.within_median.as_ref()?)).ok()
    }

    /// `nccl-bw` also names `nccl-bw:nvlink`, and `nccl-bw:` only the entry that has no tag.
    pub fn names(&self, benchmark: &str) -> bool {
        if let Some(plain) = self.benchmark.strip_suffix(':') {
            return plain.eq_ignore_ascii_case(benchmark);
        }
        self.benchmark.eq_ignore_ascii_case(benchmark)
            || self.benchmark.eq_ignore_ascii_case(without_tag(benchmark))
    }

    pub fn concerns(&self, trouble: &Trouble) -> bool {
        trouble
            .benchmark
            .as_ref()
            .is_none_or(|benchmark| self.names(benchmark))
    }

    fn matches(&self, figure: &Figure, case: &str) -> bool {
        let id = &figure.id;
        let has_param = |(key, wanted)| {
            id.params
                .get(key)
                .is_some_and(|found| is_same_value(wanted, found))
        };
        // SuperBench calls a node benchmark's case its metric.
        let has_metric = is_wanted(self.metric.as_deref(), &id.metric)
            || is_wanted(self.metric.as_deref(), case);
        self.names(&id.benchmark)
            && is_wanted(self.case.as_deref(), case)
            && has_metric
            && self.params.iter().all(has_param)
    }

    /// The figures that it names. A family's name, figures of another kind of unit, rows of a
    /// search and tails count only if it matches nothing else.
    pub fn matching<'a>(&self, results: &'a Results) -> Vec<&'a Figure> {
        let all = results.figures.iter();
        let mut figures: Vec<&Figure> = all
            .clone()
            .filter(|one| self.matches(one, &one.id.case))
            .collect();
        if figures.is_empty() {
            let is_of_family = |one: &&Figure| {
                one.family
                    .as_ref()
                    .is_some_and(|name| self.matches(one, name))
            };
            figures.extend(all.filter(is_of_family));
        }
        if figures.iter().any(|figure| self.factor(figure).is_some()) {
            figures.retain(|figure| self.factor(figure).is_some());
        }
        if figures.iter().any(|figure| figure.is_headline()) {
            figures.retain(|figure| figure.is_headline());
        }
        figures
    }

    /// What a figure's value is multiplied by to be in the limit's unit, if it can be.
    pub fn factor(&self, figure: &Figure) -> Option<f64> {
        match &self.unit {
            Some(unit) => units::factor(&figure.id.unit, unit.get_ref()),
            None => Some(1.0),
        }
    }

    pub fn subject(&self) -> String {
        let mut words = vec![self.benchmark.clone()];
        words.extend(self.case.clone());
        words.extend(self.metric.clone());
        for (key, value) in &self.params {
            words.push(format!("{key} {}", plain(value)));
        }
        words.join(", ")
    }

    pub fn demand(&self, unit: &str) -> String {
        let bounds = match (self.min, self.max) {
            (Some(min), Some(max)) => Some(format!("at least {min} and at most {max}")),
            (Some(min), None) => Some(format!("at least {min}")),
            (None, Some(max)) => Some(format!("at most {max}")),
            (None, None) => None,
        };
        let mut parts = Vec::new();
        parts.extend(bounds.map(|bounds| format!("{bounds} {unit}").trim_end().to_owned()));
        if let Some(share) = self.share() {
            parts.push(format!(
                "within {}% of the median",
                crate::rounded(100.0 * share, 6)
            ));
        }
        parts.join(", and ")
    }
}
