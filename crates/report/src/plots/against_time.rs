//! A chart of values against time, or against the numbers of runs.

use super::axis::{LogAxis, mark_name};
use super::{COLORS, GRID, Picture, draw_left_label, draw_numbers, draw_upright, picture};
use anyhow::Result;
use plotters::prelude::*;

const WIDTH: u32 = 460;
const HEIGHT: u32 = 240;
const MOST_MARKS: u32 = 5;
/// Round lengths of time, in seconds.
const STEPS: [u32; 17] = [
    1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 604_800,
];

/// Lines of seconds and positive values, over a run of so many seconds.
pub fn against_time(lines: &[Vec<(u32, f64)>], seconds: u32) -> Result<Picture> {
    let step = STEPS.into_iter().find(|step| seconds / step <= MOST_MARKS);
    let step = step.unwrap_or(seconds);
    let (unit, letter) = match step {
        ..60 => (1, "s"),
        60..3600 => (60, "min"),
        _ => (3600, "h"),
    };
    let marks = (0..=seconds).step_by(step as usize);
    let marks: Vec<(u32, String)> = marks
        .map(|mark| (mark, format!("{} {letter}", mark / unit)))
        .collect();
    draw(lines, seconds, &marks, &[])
}

/// Lines of positive values in the runs of these names, each by its index.
pub fn against_runs(lines: &[Vec<(u32, f64)>], names: &[&str]) -> Result<Picture> {
    let count = names.len() as u32;
    let marks = (0..count).step_by(count.div_ceil(MOST_MARKS + 1) as usize);
    let marks: Vec<(u32, String)> = marks.map(|run| (run, format!("run {}", run + 1))).collect();
    draw(lines, count - 1, &marks, names)
}

/// A point whose place has one of the `names` gets a dot.
fn draw(
    lines: &[Vec<(u32, f64)>],
    end: u32,
    marks: &[(u32, String)],
    names: &[&str],
) -> Result<Picture> {
    let mut values: Vec<f64> = lines.iter().flatten().map(|&(_, value)| value).collect();
    // Without room for a real drop, noise would fill the picture.
    values.push(0.8 * values.iter().copied().fold(0.0, f64::max));
    let axis = LogAxis::of(&values);
    let right = 1.06 * f64::from(end.max(1));

    picture(WIDTH, HEIGHT, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_left(60)
            .margin_right(16)
            .margin_bottom(28)
            .build_cartesian_2d(0.0..right, axis.range.clone())?;
        for &mark in &axis.marks {
            let y = mark.ln();
            chart.draw_series(LineSeries::new([(0.0, y), (right, y)], GRID))?;
            draw_left_label(area, &chart, y, &mark_name(mark), 6)?;
        }
        for (mark, label) in marks {
            draw_upright(area, &mut chart, f64::from(*mark), label)?;
        }
        let mut dots = Vec::new();
        let mut ends = Vec::new();
        for (points, color) in lines.iter().zip(COLORS) {
            let place = |&(time, value): &(u32, f64)| (f64::from(time), axis.clamped(value));
            let places: Vec<(f64, f64)> = points.iter().map(place).collect();
            chart.draw_series(LineSeries::new(places.clone(), color.stroke_width(2)))?;
            for (&(at, value), &place) in points.iter().zip(&places) {
                if let Some(name) = names.get(at as usize) {
                    chart.draw_series([Circle::new(place, 2, color.filled())])?;
                    dots.push((
                        chart.backend_coord(&place),
                        format!("{name}: {}", analysis::digits(value, 4)),
                    ));
                }
            }
            ends.push(places.last().map(|last| chart.backend_coord(last)));
        }
        draw_numbers(area, &ends)?;
        Ok(dots)
    })
}
