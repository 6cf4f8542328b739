//! What changed between two runs, beyond their noise.

use crate::figures::Figure;
use crate::run::Run;
use std::collections::HashMap;

/// Launches differ by a few percent even where each one's interval is narrow.
const LEAST_CHANGE: f64 = 0.03;
/// Where nothing shows the noise.
const LEAST_BLIND_CHANGE: f64 = 0.1;

pub struct Change<'a> {
    pub figure: &'a Figure,
    pub before: f64,
    /// Above 1 for the better.
    pub ratio: f64,
    /// What showed the noise, if the change is beyond it.
    pub beyond: Option<&'static str>,
}

/// Where a figure's value may lie, and what says so.
fn range(figure: &Figure) -> Option<([f64; 2], &'static str)> {
    let mut values = Vec::from_iter(figure.by_place().iter().map(|(_, sample)| sample.value));
    values.sort_by(f64::total_cmp);
    if values.len() >= 4 {
        // The median's 95% interval, by the sign test.
        let outside =
            (values.len() as f64 / 2.0 - 0.98 * (values.len() as f64).sqrt()).max(0.0) as usize;
        return Some((
            [values[outside], values[values.len() - 1 - outside]],
            "the spread of the places",
        ));
    }
    let samples = Vec::from_iter(figure.places.values().flatten());
    let ends = samples
        .iter()
        .flat_map(|sample| sample.interval.unwrap_or([sample.value; 2]));
    let span = ends.fold([f64::MAX, f64::MIN], |[low, high], end| {
        [low.min(end), high.max(end)]
    });
    (samples.len() > 1)
        .then_some((span, "the spread of the runs"))
        .or(samples[0]
            .interval
            .map(|_| (span, "the intervals of single launches")))
}

/// Each scored figure that both runs have.
pub fn changes<'a>(run: &'a Run, reference: &Run) -> Vec<Change<'a>> {
    let theirs =
        HashMap::<_, _>::from_iter(reference.figures.iter().map(|figure| (&figure.key, figure)));
    let change = |figure: &'a Figure| {
        let old = theirs.get(&figure.key)?;
        let before = old.typical().value;
        let ratio = Some(figure.ratio(figure.typical().value, before))
            .filter(|ratio| ratio.is_normal() && *ratio > 0.0)?;
        let beyond = match range(figure).zip(range(old)) {
            Some(((own, why), (other, _))) => ((own[0] > other[1] || own[1] < other[0])
                && ratio.ln().abs() > LEAST_CHANGE)
                .then_some(why),
            None => {
                (ratio.ln().abs() > LEAST_BLIND_CHANGE).then_some("10%; one run shows no noise")
            }
        };
        Some(Change {
            figure,
            before,
            ratio,
            beyond,
        })
    };
    run.figures
        .iter()
        .filter(|figure| figure.is_scored)
        .filter_map(change)
        .collect()
}
