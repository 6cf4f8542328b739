//! A change of the fleet's median: the step or the drift that fits best, if it is beyond the noise
//! that it leaves.

use super::{Change, Course, FEWEST_RUNS, Shape};
use base::stats;
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::ops::Range;

/// A step of fewer runs may be a disturbance, and has to be so many times as large.
const SHORT_RUNS: usize = 3;
const TIMES_IF_SHORT: f64 = 4.0;

struct Fit {
    shape: Shape,
    span: Range<usize>,
    /// The whole change.
    size: f64,
    /// The sum of squares that it explains.
    explained: f64,
}

/// Fits a level, and a multiple of a form that goes from 0 to 1.
fn fit(values: &[f64], shape: Shape, span: Range<usize>) -> Fit {
    let form = |index: usize| match shape {
        _ if !span.contains(&index) => 0.0,
        Shape::Step => 1.0,
        Shape::Drift => (index + 1 - span.start) as f64 / span.len() as f64,
    };
    let mean = (0..values.len()).map(form).sum::<f64>() / values.len() as f64;
    let mut product = 0.0;
    let mut square = 0.0;
    for (index, value) in values.iter().enumerate() {
        product += (form(index) - mean) * value;
        square += (form(index) - mean).powi(2);
    }
    Fit {
        shape,
        span,
        size: product / square,
        explained: product * product / square,
    }
}

pub fn change(number: usize, course: &Course, floor: f64, risk: f64) -> Option<Change> {
    let runs: Vec<usize> = (0..course.medians.len())
        .filter(|&run| course.medians[run].is_some())
        .collect();
    let values: Vec<f64> = course
        .medians
        .iter()
        .flatten()
        .map(|&value| course.goodness(value))
        .collect();
    let count = values.len();
    if count < FEWEST_RUNS {
        return None;
    }
    let mut fits = Vec::new();
    for start in 1..count {
        fits.extend((start + 1..=count).map(|end| fit(&values, Shape::Step, start..end)));
        if count - start > SHORT_RUNS {
            fits.push(fit(&values, Shape::Drift, start..count));
        }
    }
    let tried = fits.len() as f64;
    fits.retain(|fit| {
        let is_short = fit.span.len().min(count - fit.span.len()) < SHORT_RUNS;
        let times = if is_short && fit.shape == Shape::Step {
            TIMES_IF_SHORT
        } else {
            1.0
        };
        fit.size.abs() > times * floor / 2.0
    });
    let best = fits
        .into_iter()
        .max_by(|a, b| a.explained.total_cmp(&b.explained))?;

    let mean = stats::mean(&values);
    let total: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let freedom = (count - 2) as f64;
    let noise = ((total - best.explained) / freedom).max(1e-12);
    let student = StudentsT::new(0.0, 1.0, freedom).expect("there are enough runs");
    if 2.0 * tried * student.sf((best.explained / noise).sqrt()) > risk {
        return None;
    }
    let end = runs
        .get(best.span.end)
        .copied()
        .unwrap_or(course.medians.len());
    Some(Change {
        course: number,
        parts: Vec::new(),
        shape: best.shape,
        runs: runs[best.span.start]..end,
        ratio: best.size.exp(),
    })
}
