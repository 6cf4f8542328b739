//! A chart of values against time.

use super::axis::{LogAxis, mark_name};
use super::{COLORS, GRID, draw_left_label, draw_upright, picture, text_style};
use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

const WIDTH: u32 = 460;
const HEIGHT: u32 = 240;
const MOST_MARKS: u32 = 5;
/// Round lengths of time, in seconds.
const STEPS: [u32; 17] = [
    1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 604_800,
];

/// Lines of seconds and positive values, over a run of so many seconds.
pub fn against_time(lines: &[Vec<(u32, f64)>], seconds: u32) -> Result<String> {
    let mut values: Vec<f64> = lines.iter().flatten().map(|&(_, value)| value).collect();
    // Without room for a real drop, noise would fill the picture.
    values.push(0.8 * values.iter().copied().fold(0.0, f64::max));
    let axis = LogAxis::of(&values);
    let right = 1.06 * f64::from(seconds.max(1));
    let step = STEPS.into_iter().find(|step| seconds / step <= MOST_MARKS);
    let step = step.unwrap_or(seconds);
    let (unit, letter) = match step {
        ..60 => (1, "s"),
        60..3600 => (60, "min"),
        _ => (3600, "h"),
    };

    picture(WIDTH, HEIGHT, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_left(56)
            .margin_bottom(28)
            .build_cartesian_2d(0.0..right, axis.range.clone())?;
        for &mark in &axis.marks {
            let y = mark.ln();
            chart.draw_series(LineSeries::new([(0.0, y), (right, y)], GRID))?;
            draw_left_label(area, &chart, y, &mark_name(mark), 6)?;
        }
        for mark in (0..=seconds).step_by(step as usize) {
            draw_upright(
                area,
                &mut chart,
                mark.into(),
                &format!("{} {letter}", mark / unit),
            )?;
        }
        for (index, (points, color)) in lines.iter().zip(COLORS).enumerate() {
            let place = |&(time, value): &(u32, f64)| (f64::from(time), axis.clamped(value));
            let places: Vec<(f64, f64)> = points.iter().map(place).collect();
            chart.draw_series(LineSeries::new(places.clone(), color.stroke_width(2)))?;
            if let Some(last) = places.last() {
                let (x, y) = chart.backend_coord(last);
                let style = text_style(HPos::Left, VPos::Center).color(&color);
                area.draw_text(&(index + 1).to_string(), &style, (x + 5, y))?;
            }
        }
        Ok(())
    })
}
