//! `results.csv`, which has a row for each measurement.

use analysis::Results;
use analysis::accept::Ruling;
use analysis::results::{Figure, Sample};
use itertools::Itertools;
use record::{json, plain};
use std::io::{self, Write};

const HEADER: &str = "benchmark,case,metric,params,place,run,unit,better,value,ci95_low,ci95_high,\
                      p50,p99,max,checks_passed,role,part_kind,part";

/// Text that a spreadsheet will not take for a formula.
fn text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

fn number(number: Option<f64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn row(figure: &Figure, params: &str, run: usize, sample: &Sample) -> [String; 18] {
    let interval = sample.interval();
    let tail = sample.tail();
    [
        text(&figure.id.benchmark),
        text(&figure.id.case),
        text(&figure.id.metric),
        text(params),
        text(&sample.place.label),
        run.to_string(),
        text(&figure.id.unit),
        plain(&json!(figure.better)),
        sample.value.to_string(),
        number(interval.map(|[low, _]| low)),
        number(interval.map(|[_, high]| high)),
        number(tail.map(|tail| tail.p50)),
        number(tail.map(|tail| tail.p99)),
        number(tail.map(|tail| tail.max)),
        sample.is_sound.to_string(),
        plain(&json!(figure.role)),
        text(sample.place.part.kind()),
        text(&sample.place.part.name()),
    ]
}

pub fn write(results: &Results, file: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(HEADER.split(','))?;
    for figure in &results.figures {
        let params = figure
            .id
            .params
            .iter()
            .map(|(key, value)| format!("{key}={}", plain(value)))
            .join(" ");
        for runs in figure.places() {
            for (run, sample) in runs.iter().enumerate() {
                writer.write_record(row(figure, &params, run, sample))?;
            }
        }
    }
    writer.flush()
}

/// `failing.csv`, which has a row for each place that fails a clause.
pub fn write_failing(rulings: &[Ruling], out: impl Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record([
        "clause",
        "limit",
        "part_kind",
        "part",
        "figure",
        "value",
        "margin",
    ])?;
    for ruling in rulings {
        for place in &ruling.failing {
            writer.write_record([
                text(&ruling.title()),
                text(&ruling.limit),
                text(place.part.kind()),
                text(&place.part.name()),
                text(&place.what),
                text(&place.value),
                number(place.margin),
            ])?;
        }
    }
    writer.flush()
}
