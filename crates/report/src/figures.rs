//! The records' measurements as figures: the same thing, measured in several places and runs.

use crate::run::{Found, Run};
use anyhow::Result;
use record::{Better, Fields, Measurement, plain};
use regex_lite::Regex;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// One measurement.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// The median, 99th percentile and greatest of single operations.
    pub tail: Option<[f64; 3]>,
    /// For the impact of congestion: the congestors' load, in MiB/s.
    pub load: Option<f64>,
    /// Whether its record's checks passed.
    pub is_sound: bool,
}

impl Sample {
    /// What must be read beside its value.
    pub fn context(&self) -> String {
        self.load
            .map(|load| format!(", under a load of {load:.1} MiB/s"))
            .unwrap_or_default()
    }
}

pub struct Figure {
    /// What another run's figure has too, if it is the same figure.
    pub key: String,
    pub benchmark: String,
    pub case: String,
    pub metric: String,
    pub params: Fields,
    pub unit: String,
    pub better: Better,
    /// Whether it counts in a score. A row of a search, an extreme or a tail does not.
    pub is_scored: bool,
    /// The runs in each place.
    pub places: BTreeMap<String, Vec<Sample>>,
}

impl Figure {
    /// What tells it from its benchmark's others, without these parameters.
    pub fn title_without(&self, left_out: &str) -> String {
        let params = self
            .params
            .iter()
            .filter(|(key, _)| *key != left_out)
            .map(|(key, value)| format!(", {key} {}", plain(value)));
        // A node benchmark's case is its whole name.
        let metric = if self.params.is_empty() && !self.case.starts_with(char::is_uppercase) {
            String::new()
        } else {
            format!(" {}", self.metric.replace('_', " "))
        };
        format!("{}{metric}{}", self.case, String::from_iter(params))
    }

    pub fn title(&self) -> String {
        format!("{}: {}", self.benchmark, self.title_without(""))
    }

    /// How many times better a value is than another.
    pub fn ratio(&self, value: f64, other: f64) -> f64 {
        if self.better == Better::Higher {
            value / other
        } else {
            other / value
        }
    }

    /// The median, which of an even count is the worse of the middle two.
    fn middle(&self, mut samples: Vec<Sample>) -> Sample {
        samples.sort_by(|a, b| a.value.total_cmp(&b.value));
        samples[self.better.middle(samples.len())]
    }

    /// Each place's median run.
    pub fn by_place(&self) -> Vec<(&str, Sample)> {
        self.places
            .iter()
            .map(|(place, runs)| (place.as_str(), self.middle(runs.clone())))
            .collect()
    }

    /// The median place's median run: the figure's value.
    pub fn typical(&self) -> Sample {
        self.middle(
            self.by_place()
                .into_iter()
                .map(|(_, sample)| sample)
                .collect(),
        )
    }

    /// The fewest runs in any place.
    pub fn runs(&self) -> usize {
        self.places.values().map(Vec::len).min().unwrap_or(0)
    }
}

pub fn gather(records: &[Found]) -> Vec<Figure> {
    let pair = Regex::new(r"^(.*)_\d+_\d+:(.+)$").expect("the pattern is valid");
    let (mut figures, mut known) = (Vec::<Figure>::new(), HashMap::new());
    for Found {
        benchmark,
        place,
        record,
    } in records
    {
        for found in &record.results {
            let Measurement {
                metric,
                unit,
                better,
                value,
                stats,
                ..
            } = found;
            let params = found.chosen_params();
            let link = found
                .case
                .contains(':')
                .then(|| pair.captures(&found.case))
                .flatten();
            let (case, place) = match (&link, found.params.get("reference")) {
                (Some(parts), _) => (&parts[1], parts[2].to_owned()),
                (_, reference) => (found.case.as_str(), reference.map_or(place.clone(), plain)),
            };
            let sorted = BTreeMap::from_iter(params.iter().map(|(key, value)| (key, plain(value))));
            let key = format!("{:?}", (benchmark, case, metric, unit, sorted));
            let index = *known.entry(key.clone()).or_insert(figures.len());
            if index == figures.len() {
                let is_trivial =
                    case == "Mrate" || found.details.get("ranks").is_some_and(|ranks| ranks == 1);
                let is_scored = !is_trivial
                    && !benchmark.starts_with("tcp-")
                    && analysis::peers::is_judged(&format!("{benchmark}/{case}"));
                let (benchmark, case, metric, unit) = (
                    benchmark.clone(),
                    case.to_owned(),
                    metric.clone(),
                    unit.clone(),
                );
                figures.push(Figure {
                    key,
                    benchmark,
                    case,
                    metric,
                    params,
                    unit,
                    better: *better,
                    is_scored,
                    places: BTreeMap::new(),
                });
            }
            let tail = stats
                .as_ref()
                .map(|stats| &stats.percentiles)
                .filter(|all| all.p50 > 0.0)
                .map(|all| [all.p50, all.p99, all.max]);
            let loads = found
                .details
                .get("load_mib_per_s")
                .and_then(Value::as_object);
            let load = loads.map(|loads| loads.values().filter_map(Value::as_f64).sum());
            let sample = Sample {
                load,
                value: *value,
                interval: stats.as_ref().and_then(|stats| stats.ci95),
                tail,
                is_sound: record.passed(),
            };
            figures[index].places.entry(place).or_default().push(sample);
        }
    }
    figures.sort_by(|a, b| a.benchmark.cmp(&b.benchmark));
    figures
}

/// A row for each measurement.
pub fn csv(run: &Run) -> Result<Vec<u8>> {
    // A spreadsheet takes these for the start of a formula.
    let text = |text: &str| {
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{text}")
        } else {
            text.to_owned()
        }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(
        "benchmark,case,metric,params,place,run,unit,better,value,ci95_low,ci95_high,p50,p99,max,checks_passed"
            .split(','),
    )?;
    for figure in &run.figures {
        let params = Vec::from_iter(
            figure
                .params
                .iter()
                .map(|(key, value)| format!("{key}={}", plain(value))),
        )
        .join(" ");
        let better = plain(&record::json!(figure.better));
        for (place, (number, sample)) in figure
            .places
            .iter()
            .flat_map(|(place, runs)| runs.iter().enumerate().map(move |run| (place, run)))
        {
            let texts = [
                &figure.benchmark,
                &figure.case,
                &figure.metric,
                &params,
                place,
                &number.to_string(),
                &figure.unit,
                &better,
            ]
            .map(|cell| text(cell));
            let numbers = [Some(sample.value)]
                .into_iter()
                .chain([0, 1].map(|end| Some(sample.interval?[end])))
                .chain([0, 1, 2].map(|at| Some(sample.tail?[at])));
            let numbers =
                numbers.map(|number| number.map(|number| number.to_string()).unwrap_or_default());
            writer.write_record(
                texts
                    .into_iter()
                    .chain(numbers)
                    .chain([sample.is_sound.to_string()]),
            )?;
        }
    }
    Ok(writer.into_inner()?)
}
