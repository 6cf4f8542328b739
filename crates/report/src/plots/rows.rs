//! A chart with a row for each figure.

use super::axis::{LogAxis, mark_name};
use super::{Area, COLORS, Chart, INK, draw_left_label, draw_upright, picture};
use anyhow::Result;
use plotters::prelude::*;

const WIDTH: u32 = 960;
const ROW_HEIGHT: u32 = 22;
/// The height that is not the rows' own.
const MARGINS_HEIGHT: u32 = 44;
const CHARACTER_WIDTH: u32 = 7;
const MAX_LABEL_CHARACTERS: usize = 68;
const USUAL_COLOR: RGBColor = COLORS[0];
const STANDING_OUT_COLOR: RGBColor = COLORS[1];

/// One row of the chart.
pub struct Row {
    pub label: String,
    /// The values at the two ends of its bar.
    pub bar: [f64; 2],
    /// The value that gets a large dot.
    pub mark: f64,
    /// The values that get small dots.
    pub others: Vec<f64>,
    pub stands_out: bool,
}

/// Rows on a scale of logarithms, with a line at 1 if they are ratios.
pub fn rows(rows: &[Row], are_ratios: bool) -> Result<String> {
    let mut values = Vec::new();
    let mut longest_label = 0;
    for row in rows {
        values.extend(row.bar);
        values.push(row.mark);
        values.extend(&row.others);
        longest_label = longest_label.max(row.label.chars().count());
    }
    if are_ratios {
        values.push(1.0);
    }
    let axis = LogAxis::of(&values);
    let label_width = CHARACTER_WIDTH * longest_label.min(MAX_LABEL_CHARACTERS) as u32;
    let height = MARGINS_HEIGHT + ROW_HEIGHT * rows.len() as u32;
    // On the upright axis each row is 1 high, and the first is at the top.
    let top = rows.len() as f64;

    picture(WIDTH, height, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(24)
            .margin_left(40 + label_width)
            .margin_bottom(28)
            .build_cartesian_2d(axis.range.clone(), 0.0..top)?;
        for &mark in &axis.marks {
            draw_upright(area, &mut chart, axis.clamped(mark), &mark_name(mark))?;
        }
        if are_ratios {
            let x = 1_f64.ln();
            chart.draw_series(LineSeries::new([(x, 0.0), (x, top)], INK))?;
        }
        for (index, row) in rows.iter().enumerate() {
            draw_row(area, &mut chart, &axis, row, top - 0.5 - index as f64)?;
        }
        Ok(())
    })
}

fn draw_row(area: &Area, chart: &mut Chart, axis: &LogAxis, row: &Row, y: f64) -> Result<()> {
    let mut color = USUAL_COLOR;
    let mut label = format!("{:.MAX_LABEL_CHARACTERS$}", row.label);
    if row.stands_out {
        color = STANDING_OUT_COLOR;
        label.insert_str(0, "▶ ");
    }
    let place = |value: f64| (axis.clamped(value), y);
    let bar_style = color.mix(0.35).stroke_width(7);
    chart.draw_series(LineSeries::new(row.bar.map(place), bar_style))?;
    for &other in &row.others {
        chart.draw_series([Circle::new(place(other), 2, color.filled())])?;
    }
    chart.draw_series([Circle::new(place(row.mark), 5, color.filled())])?;
    draw_left_label(area, chart, y, &label, 8)
}
