//! The sections of pictures.

use super::{Chart, Section, Tone};
use crate::plots::{self, COLORS, Dot, Point, Row, Rows};
use analysis::compare::Change;
use analysis::results::{Family, Sample};
use analysis::{Results, digits, peers, percent};
use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use record::Part;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_CHARTS: usize = 40;
const MAX_ROWS: usize = 60;
/// Figures that did not change fill the chart of changes up to so many rows.
const FEW_CHANGES: usize = 16;
/// In the chart of tails, the first sizes of a sweep stand for the rest.
const TAILS_OF_A_SWEEP: usize = 3;
/// Likewise, the first figures of a benchmark stand for its others.
const TAILS_OF_A_BENCHMARK: usize = 10;
/// So many places at each end of a spread get a dot.
const EXTREMES: usize = 12;
/// A suspect is marked in the spread of a figure where it has less than this of the median.
const MARKED_RATIO: f64 = 0.95;

/// A chart of the first of these rows, which stand for so many figures.
fn chart_of_rows(
    caption: &str,
    mut rows: Vec<Row>,
    figures: usize,
    are_ratios: bool,
) -> Option<Rows> {
    rows.truncate(MAX_ROWS);
    let mut caption = caption.to_owned();
    if rows.len() < figures {
        caption += &format!(" {} of {figures} figures are shown.", rows.len());
    }
    (figures > 0).then(|| plots::rows(caption, rows, are_ratios))
}

/// A chart of up to as many lines as there are colours.
fn chart_of_lines(caption: String, lines: Vec<(String, Vec<Point>)>) -> Result<Chart> {
    let mut legend = Vec::new();
    let mut drawn = Vec::new();
    for ((name, mut points), color) in lines.into_iter().zip(COLORS) {
        legend.push((name, plots::css(color)));
        points.sort_by_key(|point| point.bytes);
        drawn.push(points);
    }
    Ok(Chart {
        caption,
        picture: plots::against_size(&drawn)?,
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
                name: format!(
                    "{} B: {} {}",
                    sweep.bytes,
                    digits(typical.value, 4),
                    id.unit
                ),
                interval: typical.interval().filter(|[low, _]| *low > 0.0),
            };
            let lines = charts.entry(caption).or_default();
            lines.entry(sweep.line).or_default().push(point);
        }
    }
    let mut section = Section::new("Against message size");
    let mut left_out = 0;
    for (caption, mut lines) in charts {
        lines.retain(|_, points| points.len() > 1);
        for some in &lines.into_iter().chunks(COLORS.len()) {
            if section.charts.len() < MAX_CHARTS {
                section
                    .charts
                    .push(chart_of_lines(caption.clone(), some.collect())?);
            } else {
                left_out += some.count();
            }
        }
    }
    if left_out > 0 {
        section.notes.push(format!(
            "{left_out} more lines are not plotted; results.csv has them."
        ));
    }
    Ok(section)
}

pub fn tails(results: &Results) -> Section {
    let mut rows = Vec::new();
    let mut figures = 0;
    let mut rows_of_sweep: HashMap<(&str, String), usize> = HashMap::new();
    let mut rows_of_benchmark: HashMap<&str, usize> = HashMap::new();
    for figure in results
        .headlines()
        .filter(|figure| figure.id.metric == "latency")
    {
        let Some(tail) = figure.typical().tail() else {
            continue;
        };
        figures += 1;
        let of_sweep = rows_of_sweep
            .entry((&figure.id.benchmark, figure.label_without("size")))
            .or_default();
        let of_benchmark = rows_of_benchmark.entry(&figure.id.benchmark).or_default();
        if *of_sweep < TAILS_OF_A_SWEEP && *of_benchmark < TAILS_OF_A_BENCHMARK {
            *of_sweep += 1;
            *of_benchmark += 1;
            let dot = |which: &str, at: f64| Dot {
                at,
                name: format!("{which}: {} µs", digits(at, 3)),
            };
            rows.push(Row {
                label: figure.title().replace(" latency", ""),
                remark: String::new(),
                bar: [tail.p50, tail.p99],
                mark: dot("median", tail.p50),
                others: vec![dot("99th percentile", tail.p99), dot("slowest", tail.max)],
                tone: Tone::Plain,
                id: String::new(),
            });
        }
    }
    let caption = "Single operations in µs: the median, a bar to the 99th percentile, and a dot \
                   for the slowest.";
    Section {
        rows: chart_of_rows(caption, rows, figures, false),
        ..Section::new("Latency tails")
    }
}

pub fn heatmaps(results: &Results) -> Result<Section> {
    let mut section = Section::new("Node by node");
    if let Some(map) = &results.pair_map {
        section.heatmaps = crate::heatmap::of(map)?;
    }
    Ok(section)
}

/// Each of a figure's places against the median one. `marked` are its suspects' places.
fn spread_row(family: &Family, marked: &[&Sample]) -> Row {
    let places = &family.places;
    let dot = |sample: &&Sample| Dot {
        at: family.ratio(sample.value),
        name: format!(
            "{}: {} {}",
            sample.place.part,
            digits(sample.value, 4),
            family.id.unit
        ),
    };
    let mut extremes = places.clone();
    if places.len() > 2 * EXTREMES {
        extremes.drain(EXTREMES..places.len() - EXTREMES);
    }
    let mut remark = marked
        .iter()
        .take(3)
        .map(|sample| sample.place.part.name())
        .join(", ");
    if marked.len() > 3 {
        remark += &format!(" and {} more", marked.len() - 3);
    }
    let last = places.len() - 1;
    Row {
        label: family.title(),
        remark,
        bar: [last / 4, last - last / 4].map(|place| family.ratio(places[place].value)),
        mark: Dot {
            at: 1.0,
            name: format!("median: {} {}", digits(family.median, 4), family.id.unit),
        },
        others: extremes.iter().map(dot).collect(),
        tone: if marked.is_empty() {
            Tone::Plain
        } else {
            Tone::Bad
        },
        id: String::new(),
    }
}

/// The chart of the fleet's spread.
pub struct Spread {
    pub section: Section,
    /// The id of a row in which a suspect stands out.
    pub rows_of_suspects: HashMap<Part, String>,
}

pub fn fleet(families: &[Family], verdict: &peers::Verdict) -> Spread {
    let suspects: HashSet<&Part> = verdict
        .suspects
        .iter()
        .map(|suspect| &suspect.part)
        .collect();
    // The suspects that a place is of: its own part, or its nodes.
    let suspects_at = |sample: &Sample| {
        let part = &sample.place.part;
        let mut parts: Vec<Part> = part.nodes().into_iter().map(Part::host).collect();
        parts.push(part.clone());
        parts.retain(|part| suspects.contains(part));
        parts
    };
    let mut shown = Vec::new();
    for family in families
        .iter()
        .filter(|family| family.places.len() > 1 && family.median > 0.0)
    {
        let low = family
            .places
            .iter()
            .copied()
            .take_while(|sample| family.ratio(sample.value) < MARKED_RATIO);
        shown.push((
            family,
            low.filter(|sample| !suspects_at(sample).is_empty())
                .collect_vec(),
        ));
    }
    shown.sort_by_key(|(_, marked)| marked.is_empty());
    let mut rows = Vec::new();
    let mut rows_of_suspects = HashMap::new();
    for (number, (family, marked)) in shown.iter().take(MAX_ROWS).enumerate() {
        let row = rows.push_mut(spread_row(family, marked));
        row.id = format!("spread-{number}");
        for part in marked.iter().flat_map(|sample| suspects_at(sample)) {
            rows_of_suspects.entry(part).or_insert(row.id.clone());
        }
    }
    let caption = "Each place against the median, where more is better: a bar for the middle \
                   half, and dots for the extremes. Suspects are named.";
    Spread {
        section: Section {
            rows: chart_of_rows(caption, rows, shown.len(), true),
            ..Section::new("Spread over the fleet")
        },
        rows_of_suspects,
    }
}

pub fn changes(changes: &[Change]) -> Option<Rows> {
    let row = |change: &Change| {
        let (tone, remark) = match change.beyond {
            None => (Tone::Plain, ""),
            Some(_) if change.ratio > 1.0 => (Tone::Good, "better"),
            Some(_) => (Tone::Bad, "worse"),
        };
        Row {
            label: change.figure.title(),
            remark: remark.to_owned(),
            bar: [1.0, change.ratio],
            mark: Dot {
                at: change.ratio,
                name: percent(change.ratio - 1.0),
            },
            others: Vec::new(),
            tone,
            id: String::new(),
        }
    };
    let mut rows: Vec<Row> = changes.iter().map(row).collect();
    rows.sort_by_key(|row| row.tone == Tone::Plain);
    let changed = rows.iter().filter(|row| row.tone != Tone::Plain).count();
    rows.truncate(changed.max(FEW_CHANGES));
    let caption = "This run over the reference, where more is better. A change beyond the noise \
                   is marked as better or worse.";
    chart_of_rows(caption, rows, changes.len(), true)
}
