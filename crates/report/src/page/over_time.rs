//! A soak's rates and temperatures over time.

use super::{Chart, Section};
use crate::plots::{self, COLORS};
use analysis::results::{Figure, Sample};
use analysis::{Results, peers};
use anyhow::Result;
use itertools::Itertools;
use record::{Part, Role};
use std::collections::HashSet;

const MAX_CHARTS: usize = 24;

/// The median and the worst at each time, and each suspect's own values.
fn lines<'a>(figure: &'a Figure, suspects: &HashSet<&Part>) -> Vec<(String, Vec<&'a Sample>)> {
    let places: Vec<&[Sample]> = figure.places().collect();
    let own = |runs: &'a [Sample]| (runs[0].place.part.to_string(), runs.iter().collect());
    if let [runs] = places[..] {
        return vec![own(runs)];
    }
    let by_time = figure
        .samples
        .iter()
        .into_group_map_by(|sample| sample.started);
    let mut medians = Vec::new();
    let mut worst = Vec::new();
    for (_, samples) in by_time.into_iter().sorted_by_key(|(time, _)| *time) {
        let goodness = |sample: &Sample| figure.better.ratio(sample.value, 1.0);
        medians.extend(figure.median(samples.iter().copied()));
        worst.extend(
            samples
                .into_iter()
                .min_by(|a, b| goodness(a).total_cmp(&goodness(b))),
        );
    }
    let mut lines = vec![
        (format!("the median of {}", places.len()), medians),
        ("the worst".to_owned(), worst),
    ];
    let of_suspects = places
        .into_iter()
        .filter(|runs| suspects.contains(&runs[0].place.part));
    lines.extend(of_suspects.take(COLORS.len() - 2).map(own));
    lines
}

pub fn section(results: &Results, verdict: &peers::Verdict) -> Result<Section> {
    let mut section = Section::new("Over time");
    let Some(soak) = &results.soak else {
        return Ok(section);
    };
    let samples = results.figures.iter().flat_map(|figure| &figure.samples);
    let Some((first, last)) = samples.map(|sample| sample.started).minmax().into_option() else {
        return Ok(section);
    };
    section.notes.push(format!(
        "{:.0} of {} s ran. Times are from {}, and each value is of one interval.",
        soak.seconds,
        soak.asked_seconds,
        record::time_text(first)
    ));
    let suspects = verdict
        .suspects
        .iter()
        .map(|suspect| &suspect.part)
        .collect();
    let is_shown = |figure: &&Figure| {
        matches!(figure.role, Role::Headline | Role::Fact)
            && figure.places().any(|runs| runs.len() > 1)
    };
    let shown = results.figures.iter().filter(is_shown).collect_vec();
    if shown.len() > MAX_CHARTS {
        section.notes.push(format!(
            "{MAX_CHARTS} of {} figures are plotted.",
            shown.len()
        ));
    }
    for figure in shown.into_iter().take(MAX_CHARTS) {
        let mut legend = Vec::new();
        let mut drawn = Vec::new();
        for ((name, samples), color) in lines(figure, &suspects).into_iter().zip(COLORS) {
            legend.push((name, plots::css(color)));
            drawn.push(
                samples
                    .iter()
                    .map(|one| (one.started - first, one.value))
                    .collect(),
            );
        }
        section.charts.push(Chart {
            caption: format!("{} in {}", figure.title(), figure.id.unit),
            picture: plots::against_time(&drawn, last - first)?,
            legend,
        });
    }
    Ok(section)
}
