//! In a soak, each part against its own start. `docs/benchmarks/soak.md` gives the method.

use crate::peers::Verdict;
use crate::results::{Figure, Sample};
use crate::{Results, digits};
use base::hostlist;
use base::stats::{self, Pick};
use record::{Part, Suspect};
use std::ops::Range;

/// A start, and a sag, each take at least so many intervals.
const LEAST_INTERVALS: usize = 3;
/// A sag is this many times the usual difference between one interval and the next.
const NOISES: f64 = 4.0;
/// With fewer parts than this, most of them are no sign of a common cause.
const FEWEST_TO_SHARE: usize = 4;

/// Some intervals that were slow.
#[derive(Debug, PartialEq)]
struct Sag {
    intervals: Range<usize>,
    /// The part's value at its start.
    start: f64,
    /// Its value in them.
    value: f64,
}

/// What a part's values show.
#[derive(Debug, PartialEq)]
enum Course {
    Steady,
    Sagged(Sag),
    /// A drop of twice the tolerance might not have shown.
    TooNoisy,
    TooShort,
}

fn median(values: &[f64]) -> f64 {
    stats::median(values.iter().copied(), Pick::Lower).expect("there is a value")
}

/// `values` are such that more is better.
fn course(values: &[f64], tolerance: f64) -> Course {
    if values.len() < 2 * LEAST_INTERVALS {
        return Course::TooShort;
    }
    let first = LEAST_INTERVALS.max(values.len() / 4);
    let start = median(&values[..first]);
    let steps: Vec<f64> = values
        .windows(2)
        .map(|two| (two[1] - two[0]).abs())
        .collect();
    let drop = tolerance.max(NOISES * median(&steps) / start);
    let is_low = |value: &f64| *value < (1.0 - drop) * start;
    let mut begin = LEAST_INTERVALS;
    while begin < values.len() {
        let length = values[begin..]
            .iter()
            .take_while(|value| is_low(value))
            .count();
        if length >= LEAST_INTERVALS {
            let intervals = begin..begin + length;
            let value = median(&values[intervals.clone()]);
            return Course::Sagged(Sag {
                intervals,
                start,
                value,
            });
        }
        begin += length + 1;
    }
    if drop > 2.0 * tolerance {
        return Course::TooNoisy;
    }
    Course::Steady
}

fn evidence(figure: &Figure, runs: &[&Sample], sag: &Sag) -> String {
    // The values were turned so that more is better, and this turns them back.
    let plain = |value: f64| digits(figure.better.ratio(value, 1.0), 4);
    let mut text = format!(
        "{} sagged by {:.0}%, from {} to {} {}, at {}",
        figure.label(),
        100.0 * (1.0 - sag.value / sag.start),
        plain(sag.start),
        plain(sag.value),
        figure.id.unit,
        record::time_text(runs[sag.intervals.start].started)
    );
    if let Some(after) = runs.get(sag.intervals.end) {
        text += &format!(", until {}", record::time_text(after.started));
    }
    text
}

/// Adds the parts that sagged, and what keeps a soak from an all-clear.
pub fn judge(results: &Results, tolerance: f64, verdict: &mut Verdict) {
    let Some(soak) = &results.soak else {
        return;
    };
    verdict.suspects.extend(soak.suspects.iter().cloned());
    let (mut judged, mut short, mut noisy) = (0, 0, 0);
    for figure in results.headlines() {
        let mut sagged: Vec<(Part, String)> = Vec::new();
        for runs in figure.places() {
            let runs: Vec<&Sample> = runs
                .iter()
                .filter(|run| run.is_sound && run.value > 0.0)
                .collect();
            let values: Vec<f64> = runs
                .iter()
                .map(|run| figure.better.ratio(run.value, 1.0))
                .collect();
            match course(&values, tolerance) {
                Course::Steady => judged += 1,
                Course::TooNoisy => noisy += 1,
                Course::TooShort => short += 1,
                Course::Sagged(sag) => {
                    sagged.push((runs[0].place.part.clone(), evidence(figure, &runs, &sag)));
                }
            }
        }
        let places = figure.places().count();
        if places >= FEWEST_TO_SHARE && 2 * sagged.len() > places {
            let (part, first) = &sagged[0];
            let text = format!(
                "{} of {places} parts sagged, such as {part}: {first}",
                sagged.len()
            );
            let hosts = hostlist::brief(&results.nodes);
            sagged = vec![(Part::Job { hosts }, text)];
        }
        for (part, evidence) in sagged {
            let mut suspect = Suspect::new(part, evidence);
            suspect.benchmark = Some(figure.id.benchmark.clone());
            verdict.suspects.push(suspect);
        }
    }
    verdict.notes.push(format!(
        "soak: {:.0} of {} s ran; {judged} figures of parts held steady",
        soak.seconds, soak.asked_seconds
    ));
    for (count, why) in [(short, "have too few intervals"), (noisy, "are too noisy")] {
        if count > 0 {
            verdict
                .reservations
                .push(format!("{count} figures of parts {why} to show a sag"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn a_drop_of_a_fifth_is_found_where_it_begins_and_noise_is_not() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let length = rng.random_range(12..60);
            // One interval in fifty is disturbed.
            let mut noisy = |_| match rng.random_bool(0.02) {
                true => 70.0,
                false => rng.random_range(98.0..102.0),
            };
            let mut values: Vec<f64> = (0..length).map(&mut noisy).collect();
            if values
                .windows(3)
                .any(|three| three.iter().filter(|&&one| one == 70.0).count() > 1)
            {
                continue;
            }
            assert_eq!(course(&values, 0.1), Course::Steady);
            for value in &mut values[length / 2..] {
                *value *= 0.8;
            }
            let Course::Sagged(sag) = course(&values, 0.1) else {
                panic!("{values:?}");
            };
            assert!(sag.intervals.start.abs_diff(length / 2) <= 1);
        }
        assert_eq!(course(&[100.0, 80.0].repeat(9), 0.1), Course::TooNoisy);
        assert_eq!(course(&[100.0; 5], 0.1), Course::TooShort);
    }
}
