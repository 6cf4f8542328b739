//! What changed between two runs, beyond their noise.

use crate::Results;
use crate::results::{Figure, FigureId};
use base::stats;
use std::collections::HashMap;

/// Launches differ by a few percent even where each one's interval is narrow.
const LEAST_CHANGE: f64 = 0.03;
/// Where nothing shows the noise, a change must be this large.
const LEAST_BLIND_CHANGE: f64 = 0.1;
/// So many places give the median an interval.
const LEAST_PLACES: usize = 4;

/// One figure in two runs.
pub struct Change<'a> {
    /// The figure in this run.
    pub figure: &'a Figure,
    /// Its value in the reference.
    pub before: f64,
    /// How many times better it is now.
    pub ratio: f64,
    /// What showed the noise, if the change is beyond it.
    pub beyond: Option<&'static str>,
}

/// Where a figure's value may lie.
struct Range {
    low: f64,
    high: f64,
    /// What shows that.
    source: &'static str,
}

fn range(figure: &Figure) -> Option<Range> {
    let values = stats::sorted(figure.by_place().iter().map(|sample| sample.value));
    if values.len() >= LEAST_PLACES {
        // This is the median's 95% interval, by the sign test.
        let count = values.len() as f64;
        let outside = (count / 2.0 - 0.98 * count.sqrt()).max(0.0) as usize;
        return Some(Range {
            low: values[outside],
            high: values[values.len() - 1 - outside],
            source: "the spread of the places",
        });
    }
    let source = match &figure.samples[..] {
        [only] if only.interval().is_none() => return None,
        [_] => "the intervals of single launches",
        _ => "the spread of the runs",
    };
    let ends = stats::sorted(figure.samples.iter().flat_map(|sample| sample.range()));
    Some(Range {
        low: ends[0],
        high: ends[ends.len() - 1],
        source,
    })
}

fn beyond_noise(now: &Figure, before: &Figure, ratio: f64) -> Option<&'static str> {
    let change = ratio.ln().abs();
    match (range(now), range(before)) {
        (Some(now), Some(before)) => {
            let overlap = now.low <= before.high && before.low <= now.high;
            if !overlap && change > LEAST_CHANGE {
                Some(now.source)
            } else {
                None
            }
        }
        _ if change > LEAST_BLIND_CHANGE => Some("10%; one run shows no noise"),
        _ => None,
    }
}

/// A run's figures by their identities.
pub(crate) fn by_id(results: &Results) -> HashMap<&FigureId, &Figure> {
    results
        .figures
        .iter()
        .map(|figure| (&figure.id, figure))
        .collect()
}

/// How many times better a figure is than it was, if both values are positive.
pub(crate) fn ratio(now: &Figure, before: &Figure) -> Option<f64> {
    let ratio = now
        .better
        .ratio(now.typical().value, before.typical().value);
    if ratio.is_normal() && ratio > 0.0 {
        Some(ratio)
    } else {
        None
    }
}

/// Each headline figure that both runs have.
pub fn changes<'a>(results: &'a Results, reference: &Results) -> Vec<Change<'a>> {
    let earlier = by_id(reference);
    let mut changes = Vec::new();
    for figure in results.headlines() {
        if let Some(before) = earlier.get(&figure.id)
            && let Some(ratio) = ratio(figure, before)
        {
            let beyond = beyond_noise(figure, before, ratio);
            changes.push(Change {
                figure,
                before: before.typical().value,
                ratio,
                beyond,
            });
        }
    }
    changes
}
