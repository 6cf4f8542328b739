//! An axis on a scale of logarithms. Charts are drawn in the natural logarithms of their values.

use analysis::digits;
use std::ops::Range;

const LEAST_MARKS: usize = 4;
pub const MAX_MARKS: usize = 8;
/// An axis reaches past its values by this share of their span, and by a little more.
const PADDING_SHARE: f64 = 0.05;
const LEAST_PADDING: f64 = 0.03;
/// An axis whose logarithms span less than this is marked at even steps.
const NARROW: f64 = 1.3;

pub struct LogAxis {
    /// The logarithms of its two ends.
    pub range: Range<f64>,
    /// The round values to mark on it.
    pub marks: Vec<f64>,
}

impl LogAxis {
    /// An axis for these values. Those that are not positive do not count.
    pub fn of(values: &[f64]) -> Self {
        let range = padded_range(values);
        if range.end - range.start < NARROW {
            let marks = even_marks(range.start.exp(), range.end.exp());
            return Self { range, marks };
        }
        let mut marks = Vec::new();
        for in_decade in marks_in_a_decade() {
            marks = marks_within(&range, &in_decade);
            if marks.len() >= LEAST_MARKS {
                break;
            }
        }
        let step = marks.len().div_ceil(MAX_MARKS).max(1);
        let marks = marks.into_iter().step_by(step).collect();
        Self { range, marks }
    }

    /// A value's place. One that is off the axis stands at its end.
    pub fn clamped(&self, value: f64) -> f64 {
        let logarithm = value.max(f64::MIN_POSITIVE).ln();
        logarithm.clamp(self.range.start, self.range.end)
    }
}

fn padded_range(values: &[f64]) -> Range<f64> {
    let mut least = f64::MAX;
    let mut greatest = f64::MIN;
    for &value in values {
        if value.is_normal() && value > 0.0 {
            least = least.min(value);
            greatest = greatest.max(value);
        }
    }
    // With no values, the axis lies around 1.
    if least > greatest {
        least = 1.0;
        greatest = 1.0;
    }
    let padding = PADDING_SHARE * (greatest.ln() - least.ln()) + LEAST_PADDING;
    least.ln() - padding..greatest.ln() + padding
}

/// The multiples of a round step that lie between two values.
fn even_marks(least: f64, greatest: f64) -> Vec<f64> {
    let wanted = (greatest - least) / (MAX_MARKS - 1) as f64;
    let decade = 10_f64.powf(wanted.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|multiple| multiple * decade);
    let step = steps
        .into_iter()
        .find(|&step| step >= wanted)
        .unwrap_or(10.0 * decade);
    let multiples = (least / step).ceil() as i64..=(greatest / step).floor() as i64;
    multiples.map(|multiple| multiple as f64 * step).collect()
}

/// The ways to mark the decade from 100 to 1000, from the coarsest to the finest.
fn marks_in_a_decade() -> [Vec<i32>; 3] {
    [
        vec![100],
        vec![100, 200, 500],
        vec![100, 150, 200, 300, 500, 700],
    ]
}

/// The values in a range of logarithms that are these marks, scaled to any decade.
fn marks_within(range: &Range<f64>, in_decade: &[i32]) -> Vec<f64> {
    let first_decade = (range.start / 10_f64.ln()).floor() as i32;
    let last_decade = (range.end / 10_f64.ln()).ceil() as i32;
    let mut marks = Vec::new();
    for decade in first_decade..=last_decade {
        for &mark in in_decade {
            let value = f64::from(mark) * 10_f64.powi(decade - 2);
            if range.contains(&value.ln()) {
                marks.push(value);
            }
        }
    }
    marks
}

/// A mark's label, which has no trailing zeros.
pub fn mark_name(value: f64) -> String {
    if value != 0.0 && !(1e-3..1e7).contains(&value) {
        return format!("{value:.2e}").replace(".00e", "e");
    }
    let text = digits(value, 3);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}
