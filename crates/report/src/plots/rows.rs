//! A chart with a row for each figure. The page lays it out, so that its labels can wrap.

use super::axis::{LogAxis, mark_name};
use crate::page::Tone;
use serde::Serialize;

/// A narrow screen has room for so many numbers under the axis.
const MOST_MARKS: usize = 5;

/// A value, and what the pointer shows over it.
#[derive(Serialize)]
pub struct Dot {
    pub at: f64,
    pub name: String,
}

/// One row. Its values become percentages of the axis when the chart is made.
#[derive(Serialize)]
pub struct Row {
    pub label: String,
    /// What follows the label, to say how it stands out.
    pub remark: String,
    /// The two ends of its bar.
    pub bar: [f64; 2],
    /// The large dot, and the small ones.
    pub mark: Dot,
    pub others: Vec<Dot>,
    pub tone: Tone,
    /// What links to it call it.
    pub id: String,
}

#[derive(Serialize)]
pub struct Rows {
    caption: String,
    rows: Vec<Row>,
    marks: Vec<Dot>,
    /// The place of 1, if the values are ratios.
    one: Option<f64>,
}

/// Places rows on a scale of logarithms.
pub fn rows(caption: String, mut rows: Vec<Row>, are_ratios: bool) -> Rows {
    let mut values = Vec::new();
    for row in &rows {
        values.extend(row.bar);
        values.push(row.mark.at);
        values.extend(row.others.iter().map(|dot| dot.at));
    }
    if are_ratios {
        values.push(1.0);
    }
    let axis = LogAxis::of(&values);
    let span = axis.range.end - axis.range.start;
    let place =
        |value: f64| (1000.0 * (axis.clamped(value) - axis.range.start) / span).round() / 10.0;
    for row in &mut rows {
        row.bar = row.bar.map(place);
        row.bar.sort_by(f64::total_cmp);
        row.mark.at = place(row.mark.at);
        for dot in &mut row.others {
            dot.at = place(dot.at);
        }
    }
    let marks = axis
        .marks
        .iter()
        .step_by(axis.marks.len().div_ceil(MOST_MARKS).max(1));
    let dot = |&mark: &f64| Dot {
        at: place(mark),
        name: mark_name(mark),
    };
    Rows {
        caption,
        rows,
        marks: marks.map(dot).collect(),
        one: are_ratios.then(|| place(1.0)),
    }
}
