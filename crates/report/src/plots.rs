//! Charts, as SVG.

use crate::digits;
use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, which all readers can tell apart. Lines are also numbered, for print.
pub const COLORS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(70, 70, 70),
];
const GRID: RGBColor = RGBColor(226, 230, 235);
const INK: RGBColor = RGBColor(60, 68, 78);
const FONT: (&str, u32) = ("sans-serif", 15);
const ROW_HEIGHT: u32 = 22;
const MOST_LABEL_CHARACTERS: usize = 68;

/// A size in bytes, a value, and its interval.
pub type Point = (u64, f64, Option<[f64; 2]>);

/// A line of a chart of rows: a bar from one value to another, a main mark, and lesser marks.
pub struct Row {
    pub label: String,
    pub bar: [f64; 2],
    pub mark: f64,
    pub others: Vec<f64>,
    pub stands_out: bool,
}

fn size_name(bytes: u64) -> String {
    let unit = [(30, "G"), (20, "M"), (10, "K")]
        .into_iter()
        .find(|&(shift, _)| bytes > 0 && bytes.is_multiple_of(1 << shift));
    unit.map_or(bytes.to_string(), |(shift, name)| {
        format!("{}{name}", bytes >> shift)
    })
}

/// An axis of logarithms for these values: its range, and round values to mark on it.
fn log_axis(values: impl Iterator<Item = f64>) -> (std::ops::Range<f64>, Vec<f64>) {
    let [low, high] = values
        .filter(|value| value.is_normal() && *value > 0.0)
        .fold([f64::MAX, f64::MIN], |[low, high], value| {
            [low.min(value), high.max(value)]
        });
    let [low, high] = if low <= high {
        [low.ln(), high.ln()]
    } else {
        [0.0; 2]
    };
    let pad = 0.05 * (high - low) + 0.03;
    let range = low - pad..high + pad;
    let decades =
        (range.start / 10_f64.ln()).floor() as i32..=(range.end / 10_f64.ln()).ceil() as i32;
    let marks = |step: usize| {
        let tenths = if step == 0 {
            vec![100]
        } else if step == 1000 {
            vec![100, 200, 500]
        } else {
            Vec::from_iter((100..1000).step_by(step))
        };
        let all = decades.clone().flat_map(|decade| {
            tenths
                .clone()
                .into_iter()
                .map(move |tenth| f64::from(tenth) * 10_f64.powi(decade - 2))
        });
        Vec::from_iter(all.filter(|value| range.contains(&value.ln())))
    };
    let coarsest = [0, 1000, 100, 50, 20, 10, 5, 2]
        .into_iter()
        .map(marks)
        .find(|marks| marks.len() >= 4)
        .unwrap_or_else(|| marks(2));
    (
        range.clone(),
        coarsest
            .iter()
            .copied()
            .step_by(coarsest.len().div_ceil(8).max(1))
            .collect(),
    )
}

fn mark_name(value: f64) -> String {
    let text = digits(value, 3);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

fn style(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    FONT.into_font()
        .color(&INK)
        .pos(Pos::new(horizontal, vertical))
}

/// Values against sizes, both on scales of logarithms.
pub fn against_size(lines: &[Vec<Point>]) -> Result<String> {
    let (mut svg, all) = (String::new(), || lines.iter().flatten());
    let x = |bytes: u64| (bytes as f64).max(0.5).log2();
    let sizes = Vec::from_iter(std::collections::BTreeSet::from_iter(
        all().map(|point| point.0),
    ));
    let (range, marks) = log_axis(all().flat_map(|point| point.2.unwrap_or([point.1; 2])));
    let (left, right) = (x(sizes[0]) - 0.5, x(sizes[sizes.len() - 1]) + 1.0);
    {
        let area = SVGBackend::with_string(&mut svg, (460, 280)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .margin_left(56)
            .margin_bottom(28)
            .build_cartesian_2d(left..right, range.clone())?;
        for mark in marks {
            chart.draw_series(LineSeries::new(
                [(left, mark.ln()), (right, mark.ln())],
                GRID,
            ))?;
            let (at_x, at_y) = chart.backend_coord(&(left, mark.ln()));
            area.draw_text(
                &mark_name(mark),
                &style(HPos::Right, VPos::Center),
                (at_x - 6, at_y),
            )?;
        }
        for &size in sizes.iter().step_by(sizes.len().div_ceil(8)) {
            chart.draw_series(LineSeries::new(
                [(x(size), range.start), (x(size), range.end)],
                GRID,
            ))?;
            let (at_x, at_y) = chart.backend_coord(&(x(size), range.start));
            area.draw_text(
                &size_name(size),
                &style(HPos::Center, VPos::Top),
                (at_x, at_y + 8),
            )?;
        }
        for ((points, color), number) in lines.iter().zip(COLORS).zip(1..) {
            let places = Vec::from_iter(points.iter().map(|point| (x(point.0), point.1.ln())));
            chart.draw_series(
                LineSeries::new(places.clone(), color.stroke_width(2)).point_size(0),
            )?;
            chart.draw_series(
                places
                    .iter()
                    .map(|&place| Circle::new(place, 3, color.filled())),
            )?;
            let bar = |point: &Point| {
                Some(PathElement::new(
                    point.2?.map(|end| (x(point.0), end.ln())),
                    color.stroke_width(2),
                ))
            };
            chart.draw_series(points.iter().filter_map(bar))?;
            let (at_x, at_y) = chart.backend_coord(&places[places.len() - 1]);
            area.draw_text(
                &format!("{number}"),
                &style(HPos::Left, VPos::Center).color(&color),
                (at_x + 7, at_y),
            )?;
        }
        area.present()?;
    }
    Ok(svg)
}

/// Rows on a scale of logarithms, with a line at 1 if they are ratios.
pub fn rows(rows: &[Row], are_ratios: bool) -> Result<String> {
    let (mut svg, count) = (String::new(), rows.len() as f64);
    let longest = rows
        .iter()
        .map(|row| row.label.chars().count().min(MOST_LABEL_CHARACTERS))
        .max()
        .unwrap_or(0);
    let values = rows.iter().flat_map(|row| {
        row.bar
            .into_iter()
            .chain([row.mark])
            .chain(row.others.iter().copied())
    });
    let (range, marks) = log_axis(values.chain(are_ratios.then_some(1.0)));
    let x = |value: f64| {
        value
            .max(f64::MIN_POSITIVE)
            .ln()
            .clamp(range.start, range.end)
    };
    {
        let area = SVGBackend::with_string(&mut svg, (960, 44 + ROW_HEIGHT * rows.len() as u32))
            .into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(24)
            .margin_left(40 + 7 * longest as u32)
            .margin_bottom(28)
            .build_cartesian_2d(range.clone(), 0.0..count)?;
        for mark in marks {
            chart.draw_series(LineSeries::new([(x(mark), 0.0), (x(mark), count)], GRID))?;
            let (at_x, at_y) = chart.backend_coord(&(x(mark), 0.0));
            area.draw_text(
                &mark_name(mark),
                &style(HPos::Center, VPos::Top),
                (at_x, at_y + 8),
            )?;
        }
        chart.draw_series(LineSeries::new(
            [(0.0, 0.0), (0.0, count)]
                .into_iter()
                .filter(|_| are_ratios),
            INK,
        ))?;
        for (row, index) in rows.iter().zip(0..) {
            let (y, color) = (
                count - 0.5 - f64::from(index),
                COLORS[usize::from(row.stands_out)],
            );
            chart.draw_series(LineSeries::new(
                row.bar.map(|end| (x(end), y)),
                color.mix(0.35).stroke_width(7),
            ))?;
            chart.draw_series(
                row.others
                    .iter()
                    .map(|&other| Circle::new((x(other), y), 2, color.filled())),
            )?;
            chart.draw_series([Circle::new((x(row.mark), y), 5, color.filled())])?;
            let (at_x, at_y) = chart.backend_coord(&(range.start, y));
            let label = format!(
                "{}{:.MOST_LABEL_CHARACTERS$}",
                if row.stands_out { "▶ " } else { "" },
                row.label
            );
            area.draw_text(&label, &style(HPos::Right, VPos::Center), (at_x - 8, at_y))?;
        }
        area.present()?;
    }
    Ok(svg)
}
