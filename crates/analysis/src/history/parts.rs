//! Runs in which a part stood lower among its peers than it otherwise does. The other parts show how
//! often that happens by chance, whatever the shape of the noise.

use super::{Change, Course, Shape, Snapshot};
use base::stats::{self, Pick};
use record::Part;
use statrs::distribution::{Binomial, DiscreteCDF};
use std::collections::BTreeMap;
use std::ops::Range;

const FEWEST_PEERS: usize = 3;

/// A part against the median of each run that it was in.
struct Standing<'a> {
    part: &'a Part,
    runs: Vec<usize>,
    values: Vec<f64>,
    /// How far each value is from the part's own median.
    deviations: Vec<f64>,
    /// Whether each of those runs named its node.
    named: Vec<bool>,
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    stats::interpolated(&stats::sorted(values), 0.5)
}

fn standings<'a>(course: &'a Course, snapshots: &[Snapshot]) -> Vec<Standing<'a>> {
    let mut levels = Vec::new();
    for run in 0..course.medians.len() {
        let values = course.parts.values().filter_map(|values| values[run]);
        let values: Vec<f64> = values.map(|value| course.goodness(value)).collect();
        levels.push(if values.len() < FEWEST_PEERS {
            None
        } else {
            stats::median(values, Pick::Upper)
        });
    }
    let mut all = Vec::new();
    for (part, by_run) in &course.parts {
        let mut runs = Vec::new();
        let mut values = Vec::new();
        for (run, (value, level)) in by_run.iter().zip(&levels).enumerate() {
            if let (Some(value), Some(level)) = (value, level) {
                runs.push(run);
                values.push(course.goodness(*value) - level);
            }
        }
        if values.len() > 1 {
            let usual = median(values.iter().copied());
            let deviations = values.iter().map(|value| value - usual).collect();
            let node = part.node().unwrap_or_default();
            let was_named = |&run: &usize| snapshots[run].suspect_nodes.contains(node);
            all.push(Standing {
                named: runs.iter().map(was_named).collect(),
                part,
                runs,
                values,
                deviations,
            });
        }
    }
    all
}

/// The stretch whose mean is most surely below that of the rest.
fn lowest_stretch(values: &[f64]) -> Range<usize> {
    let count = values.len();
    let mean = stats::mean(values);
    let mut best = (0.0, 0..1);
    for start in 0..count {
        let mut sum = 0.0;
        for (end, value) in (start + 1..).zip(&values[start..]) {
            sum += mean - value;
            let inside = end - start;
            if inside < count && sum > 0.0 {
                let score = sum * sum / (inside * (count - inside)) as f64;
                if score > best.0 {
                    best = (score, start..end);
                }
            }
        }
    }
    best.1
}

/// How many other parts' deviations go past a distance, on its side of zero, and how many there are.
fn beyond(all: &[f64], own: &[f64], distance: f64) -> (f64, f64) {
    let count = if distance < 0.0 {
        all.partition_point(|&one| one <= distance)
            - own.iter().filter(|&&one| one <= distance).count()
    } else {
        all.len()
            - all.partition_point(|&one| one < distance)
            - own.iter().filter(|&&one| one >= distance).count()
    };
    (count as f64, (all.len() - own.len()) as f64)
}

/// The chance of so many hits or more, given how often the other parts hit.
fn chance(hits: usize, trials: usize, (count, total): (f64, f64)) -> f64 {
    let binomial = Binomial::new((count + 1.0) / (total + 1.0), trials as u64);
    match hits {
        0 => 1.0,
        _ => binomial.expect("it is a share").sf(hits as u64 - 1),
    }
}

impl Standing<'_> {
    /// Its lowest deviation in a run that did not name it.
    fn worst_luck(&self) -> f64 {
        let unnamed = self
            .deviations
            .iter()
            .zip(&self.named)
            .filter(|(_, named)| !**named);
        unnamed.map(|(deviation, _)| *deviation).fold(0.0, f64::min)
    }
}

/// A part's low stretch among its own runs, and how far that lies below the rest. `worst_luck` is
/// that of the other parts.
fn dip(
    own: &Standing,
    all: &[f64],
    worst_luck: f64,
    floor: f64,
    risk: f64,
) -> Option<(Range<usize>, f64)> {
    if own
        .deviations
        .iter()
        .all(|deviation| deviation.abs() < floor / 2.0)
    {
        return None;
    }
    let span = lowest_stretch(&own.values);
    let inside = &own.values[span.clone()];
    let outside = [&own.values[..span.start], &own.values[span.end..]].concat();
    let low = median(inside.iter().copied());
    let depth = median(outside.iter().copied()) - low;
    if depth <= floor {
        return None;
    }
    let halfway = low + depth / 2.0;
    let lows = inside.iter().filter(|&&value| value < halfway).count();
    let highs = outside.iter().filter(|&&value| value > halfway).count();
    let as_low = beyond(all, &own.deviations, -depth / 2.0);
    let as_high = beyond(all, &own.deviations, depth / 2.0);
    // Either the stretch is bad luck, or the other runs are good luck.
    let by_luck = chance(lows, inside.len(), as_low).max(chance(highs, outside.len(), as_high));
    let stretches = (own.values.len() * own.values.len()) as f64 / 2.0;

    // A run that named the part had its repeats and its peers to tell by.
    let is_confirmed = own.named[span.clone()].contains(&true)
        && own.named.contains(&false)
        && low < -floor
        && -depth / 2.0 < worst_luck;
    if by_luck * stretches > risk && !is_confirmed {
        return None;
    }
    Some((span, depth))
}

/// The dips of one figure. Parts that dipped in the same runs are one change.
pub fn changes(
    number: usize,
    course: &Course,
    runs: &[Snapshot],
    floor: f64,
    risk: f64,
) -> Vec<Change> {
    let standings = standings(course, runs);
    let all = stats::sorted(
        standings
            .iter()
            .flat_map(|one| one.deviations.iter().copied()),
    );
    let mut by_runs: BTreeMap<(usize, usize), Vec<(&Part, f64)>> = BTreeMap::new();
    let lucks = stats::sorted(standings.iter().map(Standing::worst_luck));
    for standing in &standings {
        let is_unluckiest = standing.worst_luck() == lucks[0];
        let worst_other = if is_unluckiest { 1 } else { 0 };
        let of_others = lucks.get(worst_other).copied().unwrap_or(0.0);
        if let Some((span, depth)) = dip(standing, &all, of_others, floor, risk) {
            let end = standing.runs.get(span.end).copied().unwrap_or(runs.len());
            let alike = by_runs.entry((standing.runs[span.start], end)).or_default();
            alike.push((standing.part, depth));
        }
    }
    let mut changes = Vec::new();
    for ((start, end), mut parts) in by_runs {
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        changes.push(Change {
            course: number,
            shape: Shape::Step,
            runs: start..end,
            ratio: (-parts[0].1).exp(),
            parts: parts.into_iter().map(|(part, _)| part.clone()).collect(),
        });
    }
    changes
}
