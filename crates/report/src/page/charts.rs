//! The sections of pictures.

use super::{Chart, Section};
use crate::plots::{self, COLORS, Point, Row};
use analysis::compare::Change;
use analysis::results::Figure;
use analysis::{Results, peers};
use anyhow::Result;
use base::stats::{self, Pick};
use indexmap::IndexMap;
use record::Part;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_CHARTS: usize = 12;
const MAX_ROWS: usize = 40;
/// In the chart of tails, the first sizes of a sweep stand for the rest.
const TAILS_OF_A_SWEEP: usize = 3;
/// Likewise, the first figures of a benchmark stand for its others.
const TAILS_OF_A_BENCHMARK: usize = 10;
/// So many places at each end of a spread get a dot.
const EXTREMES: usize = 12;
/// A suspect is marked in the spread of a figure where it has less than this of the median.
const MARKED_RATIO: f64 = 0.95;

/// A chart of these rows, unless there are none.
fn chart_of_rows(caption: &str, rows: &[Row], are_ratios: bool) -> Result<Vec<Chart>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mut caption = caption.to_owned();
    if rows.len() > MAX_ROWS {
        caption += &format!(" {MAX_ROWS} of {} figures are shown.", rows.len());
    }
    let svg = plots::rows(&rows[..rows.len().min(MAX_ROWS)], are_ratios)?;
    Ok(vec![Chart {
        caption,
        svg,
        legend: Vec::new(),
    }])
}

/// A chart of these lines, each of which has several points.
fn chart_of_lines(caption: String, lines: IndexMap<String, Vec<Point>>) -> Result<Chart> {
    let mut legend = Vec::new();
    let mut drawn = Vec::new();
    for ((name, mut points), color) in lines.into_iter().zip(COLORS) {
        legend.push((name, plots::css(color)));
        points.sort_by_key(|point| point.bytes);
        drawn.push(points);
    }
    Ok(Chart {
        caption,
        svg: plots::against_size(&drawn)?,
        legend,
    })
}

pub fn against_size(results: &Results) -> Result<Section> {
    let mut charts: BTreeMap<String, IndexMap<String, Vec<Point>>> = BTreeMap::new();
    for figure in results.headlines() {
        let Some(sweep) = figure.on_sweep() else {
            continue;
        };
        // The axes are logarithms, which only positive values have.
        let typical = figure.typical();
        if typical.value > 0.0 {
            let id = &figure.id;
            let caption = format!(
                "{}: {} in {} by bytes, with 95% intervals",
                id.benchmark, id.metric, id.unit
            );
            let point = Point {
                bytes: sweep.bytes,
                value: typical.value,
                interval: typical.interval().filter(|[low, _]| *low > 0.0),
            };
            let lines = charts.entry(caption).or_default();
            lines.entry(sweep.line).or_default().push(point);
        }
    }
    let mut section = Section::new("Against message size");
    for (caption, mut lines) in charts {
        lines.retain(|_, points| points.len() > 1);
        if !lines.is_empty() && section.charts.len() < MAX_CHARTS {
            section.charts.push(chart_of_lines(caption, lines)?);
        }
    }
    Ok(section)
}

pub fn tails(results: &Results) -> Result<Section> {
    let mut rows = Vec::new();
    let mut rows_of_sweep: HashMap<(&str, String), usize> = HashMap::new();
    let mut rows_of_benchmark: HashMap<&str, usize> = HashMap::new();
    for figure in results
        .headlines()
        .filter(|figure| figure.id.metric == "latency")
    {
        let Some(tail) = figure.typical().tail() else {
            continue;
        };
        let of_sweep = rows_of_sweep
            .entry((&figure.id.benchmark, figure.label_without("size")))
            .or_default();
        let of_benchmark = rows_of_benchmark.entry(&figure.id.benchmark).or_default();
        if *of_sweep < TAILS_OF_A_SWEEP && *of_benchmark < TAILS_OF_A_BENCHMARK {
            *of_sweep += 1;
            *of_benchmark += 1;
            rows.push(Row {
                label: figure.title().replace(" latency", ""),
                bar: [tail.p50, tail.p99],
                mark: tail.p50,
                others: vec![tail.max],
                stands_out: false,
            });
        }
    }
    let caption = "Single operations in µs: the median, a bar to the 99th percentile, and a dot \
                   for the slowest.";
    Ok(Section {
        charts: chart_of_rows(caption, &rows, false)?,
        ..Section::new("Latency tails")
    })
}

pub fn heatmaps(results: &Results) -> Result<Section> {
    let mut section = Section::new("Node by node");
    if let Some(map) = &results.pair_map {
        section.heatmaps = crate::heatmap::of(map)?;
    }
    Ok(section)
}

/// Each of a figure's places against the median one.
fn spread_row(figure: &Figure, is_suspect: impl Fn(&Part) -> bool) -> Row {
    let usual = figure.typical().value;
    let ratio = |value: f64| figure.better.ratio(value, usual);
    let mut places = figure.by_place();
    places.sort_by(|a, b| ratio(a.value).total_cmp(&ratio(b.value)));
    let ratios: Vec<f64> = places.iter().map(|sample| ratio(sample.value)).collect();
    let mut extremes = ratios.clone();
    if ratios.len() > 2 * EXTREMES {
        extremes.drain(EXTREMES..ratios.len() - EXTREMES);
    }
    Row {
        label: figure.title(),
        bar: [
            stats::percentile(&ratios, 0.25, Pick::Nearest),
            stats::percentile(&ratios, 0.75, Pick::Nearest),
        ],
        mark: 1.0,
        others: extremes,
        stands_out: ratios[0] < MARKED_RATIO && is_suspect(&places[0].place.part),
    }
}

pub fn fleet(results: &Results, verdict: &peers::Verdict) -> Result<Section> {
    let parts: HashSet<&Part> = verdict
        .suspects
        .iter()
        .map(|suspect| &suspect.part)
        .collect();
    let is_suspect = |part: &Part| {
        parts.contains(part)
            || part
                .node()
                .is_some_and(|node| verdict.nodes_to_exclude.contains(node))
    };
    let mut rows = Vec::new();
    for figure in results.headlines() {
        if figure.places().count() > 1 && figure.typical().value > 0.0 {
            rows.push(spread_row(figure, is_suspect));
        }
    }
    rows.sort_by_key(|row| !row.stands_out);
    let caption = "Each place against the median, where more is better: a bar for the middle \
                   half, and dots for the extremes. ▶ marks a suspect at the bad end.";
    Ok(Section {
        charts: chart_of_rows(caption, &rows, true)?,
        ..Section::new("Spread over the fleet")
    })
}

pub fn changes(changes: &[Change]) -> Result<Vec<Chart>> {
    let row = |change: &Change| Row {
        label: change.figure.title(),
        bar: [1.0, change.ratio],
        mark: change.ratio,
        others: Vec::new(),
        stands_out: change.beyond.is_some(),
    };
    let mut rows: Vec<Row> = changes.iter().map(row).collect();
    rows.sort_by_key(|row| !row.stands_out);
    let caption =
        "This run over the reference, where more is better. ▶ marks a change beyond the noise.";
    chart_of_rows(caption, &rows, true)
}
