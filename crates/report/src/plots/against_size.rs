//! A chart of values against message sizes.

use super::axis::{LogAxis, MAX_MARKS, mark_name};
use super::{COLORS, Chart, GRID, Picture, draw_left_label, draw_numbers, draw_upright, picture};
use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;

const WIDTH: u32 = 460;
const HEIGHT: u32 = 280;

/// A value at one size.
pub struct Point {
    pub bytes: u64,
    pub value: f64,
    /// What the pointer shows over its dot.
    pub name: String,
    /// The ends of its 95% interval.
    pub interval: Option<[f64; 2]>,
}

/// A size's place on its axis. The size 0 stands one step before the size 1.
fn x_of(bytes: u64) -> f64 {
    (bytes as f64).max(0.5).log2()
}

fn size_name(bytes: u64) -> String {
    for (unit, letter) in [(1 << 30, "G"), (1 << 20, "M"), (1 << 10, "K")] {
        if bytes > 0 && bytes.is_multiple_of(unit) {
            return format!("{}{letter}", bytes / unit);
        }
    }
    mark_name(bytes as f64)
}

/// Values against sizes, both on scales of logarithms. There is at least one line, and none is
/// empty.
pub fn against_size(lines: &[Vec<Point>]) -> Result<Picture> {
    let mut sizes = Vec::new();
    let mut values = Vec::new();
    for point in lines.iter().flatten() {
        sizes.push(point.bytes);
        match point.interval {
            Some(ends) => values.extend(ends),
            None => values.push(point.value),
        }
    }
    let sizes: Vec<u64> = sizes.into_iter().sorted().dedup().collect();
    let axis = LogAxis::of(&values);
    let left = x_of(sizes[0]) - 0.5;
    let right = x_of(sizes[sizes.len() - 1]) + 1.0;

    picture(WIDTH, HEIGHT, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_left(60)
            .margin_right(24)
            .margin_bottom(28)
            .build_cartesian_2d(left..right, axis.range.clone())?;
        for &mark in &axis.marks {
            let y = mark.ln();
            chart.draw_series(LineSeries::new([(left, y), (right, y)], GRID))?;
            draw_left_label(area, &chart, y, &mark_name(mark), 6)?;
        }
        for &size in sizes.iter().step_by(sizes.len().div_ceil(MAX_MARKS)) {
            draw_upright(area, &mut chart, x_of(size), &size_name(size))?;
        }
        for (points, color) in lines.iter().zip(COLORS) {
            draw_line(&mut chart, points, color)?;
        }
        let pixel = |point: &Point| chart.backend_coord(&(x_of(point.bytes), point.value.ln()));
        draw_numbers(
            area,
            &lines
                .iter()
                .map(|points| points.last().map(pixel))
                .collect_vec(),
        )?;
        Ok(lines
            .iter()
            .flatten()
            .map(|point| (pixel(point), point.name.clone()))
            .collect())
    })
}

/// Draws a line with its dots and their intervals.
fn draw_line(chart: &mut Chart, points: &[Point], color: RGBColor) -> Result<()> {
    let places: Vec<(f64, f64)> = points
        .iter()
        .map(|point| (x_of(point.bytes), point.value.ln()))
        .collect();
    let stroke = color.stroke_width(2);
    chart.draw_series(LineSeries::new(places.clone(), stroke).point_size(0))?;
    for &place in &places {
        chart.draw_series([Circle::new(place, 3, color.filled())])?;
    }
    for point in points {
        if let Some([low, high]) = point.interval {
            let x = x_of(point.bytes);
            chart.draw_series([PathElement::new([(x, low.ln()), (x, high.ln())], stroke)])?;
        }
    }
    Ok(())
}
