//! Which of some single readings lie beyond their noise: those behind a gap that the tail of the
//! others does not reach across.

use super::tail::{Tail, least_distance};
use std::ops::RangeInclusive;

/// So many of the widest gaps are tested.
const GAPS_TESTED: usize = 6;
/// A plain fault is this far down, and several times as far again as the worst of the others.
const PLAIN_SHORTFALL: f64 = 0.07;
const SEVERAL_TIMES: f64 = 3.5;

/// The chance of a false alarm that a test may take.
#[derive(Clone, Copy)]
pub struct Risk {
    pub usual: f64,
    /// Readings cannot rule out that their noise reaches ten times as far as they show, but
    /// machines are seldom like that. So a plain fault may need less proof.
    pub of_plain_fault: f64,
}

impl Risk {
    pub fn even(risk: f64) -> Self {
        Self {
            usual: risk,
            of_plain_fault: risk,
        }
    }

    fn at(self, shortfall: f64, worst_other: f64) -> f64 {
        if shortfall > PLAIN_SHORTFALL + SEVERAL_TIMES * worst_other {
            self.of_plain_fault
        } else {
            self.usual
        }
    }
}

/// Whether noise would hardly open the gap behind the first `count` shortfalls.
fn is_real(falling: &[f64], count: usize, risk: Risk) -> bool {
    let others = &falling[count..];
    let nearest = falling[count - 1];
    let chance = Tail::fit(others, count).chance_given(others[0], nearest, count);
    let median = others[others.len() / 2];
    // Every count has a share of the risk, and one outlier has the largest.
    chance < risk.at(nearest - median, others[0] - median) / count.pow(2) as f64
}

/// How many of the first shortfalls stand behind a gap. They are in falling order, and the answer
/// is among `counts` or else 0.
pub fn count(falling: &[f64], counts: RangeInclusive<usize>, floor: f64, risk: Risk) -> usize {
    let gap = |count: usize| falling[count - 1] - falling[count];
    // Rounded readings have small gaps everywhere.
    let mut candidates: Vec<usize> = counts
        .filter(|&count| count + 2 <= falling.len() && gap(count) > floor / 2.0)
        .collect();
    candidates.sort_by(|&a, &b| (b as f64 * gap(b)).total_cmp(&(a as f64 * gap(a))));
    candidates
        .into_iter()
        .take(GAPS_TESTED)
        .filter(|&count| is_real(falling, count, risk))
        .max()
        .unwrap_or(0)
}

/// The least shortfall at which one of these readings, all of them good, would have been named.
pub fn least_shown(falling: &[f64], floor: f64, risk: Risk) -> f64 {
    // The one that is imagined slow is no longer among the others.
    let mut others = falling.to_vec();
    if others.len() > 2 {
        others.remove(others.len() / 2);
    }
    let tail = Tail::fit(&others, 1);
    least_distance(floor.max(others[0] + floor / 2.0), |distance| {
        tail.chance_given(others[0], distance, 1) < risk.at(distance, others[0])
    })
}
