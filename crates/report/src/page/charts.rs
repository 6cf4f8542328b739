//! The sections of pictures.

use super::{Chart, Section};
use crate::compare::Change;
use crate::figures::Figure;
use crate::plots::{self, COLORS, Point, Row};
use crate::run::Run;
use anyhow::Result;
use std::collections::BTreeMap;

const MOST_CHARTS: usize = 12;
const MOST_ROWS: usize = 40;
const MOST_SIZES: usize = 3;
/// The places at each end of a spread that get a dot.
const EXTREMES: usize = 12;

fn of_rows(caption: &str, rows: &[Row], are_ratios: bool) -> Result<Vec<Chart>> {
    let more = if rows.len() > MOST_ROWS {
        format!(" {MOST_ROWS} of {} figures are shown.", rows.len())
    } else {
        String::new()
    };
    let chart = || {
        Ok(Chart {
            caption: format!("{caption}{more}"),
            svg: plots::rows(&rows[..rows.len().min(MOST_ROWS)], are_ratios)?,
            legend: Vec::new(),
        })
    };
    (!rows.is_empty()).then(chart).into_iter().collect()
}

/// A figure's line and size. NCCL's have the size in their names.
fn on_line(figure: &Figure) -> Option<(String, u64)> {
    match figure.case.split('_').collect::<Vec<_>>()[..] {
        [operation, size, kind] if figure.params.is_empty() => {
            Some((format!("{operation} {kind}"), size.parse().ok()?))
        }
        _ => Some((
            figure.title_without("size"),
            figure.params.get("size")?.as_u64()?,
        )),
    }
}

pub fn against_size(run: &Run) -> Result<Section> {
    let mut groups = BTreeMap::<(&str, &str, &str), Vec<(String, Vec<Point>)>>::new();
    for (figure, (name, size)) in run
        .figures
        .iter()
        .filter(|figure| figure.is_scored)
        .filter_map(|figure| Some((figure, on_line(figure)?)))
    {
        let (lines, typical) = (
            groups
                .entry((&figure.benchmark, &figure.metric, &figure.unit))
                .or_default(),
            figure.typical(),
        );
        let place = lines
            .iter()
            .position(|line| line.0 == name)
            .unwrap_or(lines.len());
        lines.extend((place == lines.len()).then(|| (name, Vec::new())));
        lines[place].1.extend((typical.value > 0.0).then_some((
            size,
            typical.value,
            typical.interval.filter(|ends| ends[0] > 0.0),
        )));
    }
    let mut section = Section::new("Against message size", []);
    for ((benchmark, metric, unit), mut lines) in groups {
        lines.retain(|(_, points)| points.len() > 1);
        lines
            .iter_mut()
            .for_each(|(_, points)| points.sort_by_key(|point| point.0));
        let (names, lines): (Vec<_>, Vec<_>) = lines.into_iter().take(COLORS.len()).unzip();
        if !lines.is_empty() && section.charts.len() < MOST_CHARTS {
            let legend = names
                .into_iter()
                .zip(COLORS)
                .map(|(name, color)| {
                    (
                        name,
                        format!("#{:02x}{:02x}{:02x}", color.0, color.1, color.2),
                    )
                })
                .collect();
            let caption = format!("{benchmark}: {metric} in {unit} by bytes, with 95% intervals");
            section.charts.push(Chart {
                caption,
                svg: plots::against_size(&lines)?,
                legend,
            });
        }
    }
    Ok(section)
}

pub fn tails(run: &Run) -> Result<Section> {
    // Of a sweep, the first sizes stand for the rest.
    let mut sizes = BTreeMap::<(String, String), usize>::new();
    let row = |figure: &Figure| {
        let seen = sizes
            .entry((figure.benchmark.clone(), figure.title_without("size")))
            .or_default();
        *seen += 1;
        let is_shown = *seen <= MOST_SIZES
            && figure.is_scored
            && figure.metric == "latency"
            && !figure.case.contains(" of ");
        let [median, p99, max] = figure.typical().tail.filter(|_| is_shown)?;
        Some(Row {
            label: figure.title().replace(" latency", ""),
            bar: [median, p99],
            mark: median,
            others: vec![max],
            stands_out: false,
        })
    };
    let caption = "Single operations in µs: the median, a bar to the 99th percentile, and a dot for the slowest.";
    Ok(Section {
        charts: of_rows(
            caption,
            &Vec::from_iter(run.figures.iter().filter_map(row)),
            false,
        )?,
        ..Section::new("Latency tails", [])
    })
}

pub fn heatmaps(run: &Run) -> Result<Section> {
    let last_scan = run
        .records
        .iter()
        .rfind(|found| found.record.details.contains_key("map"));
    Ok(Section {
        heatmaps: last_scan.map_or(Ok(Vec::new()), |found| crate::heatmap::of(&found.record))?,
        ..Section::new("Node by node", [])
    })
}

pub fn fleet(run: &Run) -> Result<Section> {
    let is_suspect = |place: &str| {
        run.verdict.suspects.iter().any(|suspect| {
            suspect.name == place || suspect.host.as_deref() == place.split(':').next()
        })
    };
    let row = |figure: &Figure| {
        let usual = figure.typical().value;
        let mut all = Vec::from_iter(
            figure
                .by_place()
                .into_iter()
                .map(|(place, sample)| (figure.ratio(sample.value, usual), place)),
        );
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ends = all
            .iter()
            .take(EXTREMES)
            .chain(all.iter().skip(EXTREMES).rev().take(EXTREMES));
        let (bar, (worst, place)) = (
            [all.len() / 4, all.len() * 3 / 4].map(|at| all[at].0),
            all[0],
        );
        Row {
            label: figure.title(),
            bar,
            mark: 1.0,
            others: ends.map(|end| end.0).collect(),
            stands_out: worst < 0.95 && is_suspect(place),
        }
    };
    let mut rows = Vec::from_iter(
        run.figures
            .iter()
            .filter(|figure| {
                figure.is_scored && figure.places.len() > 1 && figure.typical().value > 0.0
            })
            .map(row),
    );
    rows.sort_by_key(|row| !row.stands_out);
    let caption = "Each place against the median, where more is better: a bar for the middle half, and dots for the extremes. ▶ marks a suspect at the bad end.";
    Ok(Section {
        charts: of_rows(caption, &rows, true)?,
        ..Section::new("Spread over the fleet", [])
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
    let mut rows = Vec::from_iter(changes.iter().map(row));
    rows.sort_by_key(|row| !row.stands_out);
    of_rows(
        "This run over the reference, where more is better. ▶ marks a change beyond the noise.",
        &rows,
        true,
    )
}
