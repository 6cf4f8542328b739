//! ALCF's lines, and the record behind them.

use crate::Timings;
use crate::operation::Operation;
use crate::parts::{Lane, Part};
use crate::verdict::{Comparison, Verdict};
use harness::{Root, Unit};
use record::{Measurement, fields, json};

/// One operation on one part.
pub struct Figures {
    label: String,
    latency: Measurement,
    completion: Option<Measurement>,
}

impl Figures {
    /// From every rank's timings in every lane. The slowest rank's mean is the figure.
    pub fn new(root: &Root, part: &Part, operation: Operation, all: &[Vec<Timings>]) -> Self {
        let mut members: Vec<&Timings> = part
            .ranks
            .iter()
            .map(|&rank| &all[rank][part.lane as usize])
            .collect();
        members.sort_by(|a, b| a.latency.mean.seconds.total_cmp(&b.latency.mean.seconds));
        let params =
            fields! {"operation": operation.kind.name().to_lowercase(), "size": operation.bytes};
        let hosts = root.layout().hosts_of(part.ranks.iter().copied());
        let figure = |timing: &harness::Timing| {
            timing.figure(Unit::Latency, &part.name, params.clone(), hosts.clone())
        };
        let mut latency = figure(&members[members.len() - 1].latency);
        let (least, ranks) = (figure(&members[0].latency).value, part.ranks.len());
        latency.details = fields! {"least": least, "ranks": ranks, "ppn": ppn(root, part), "by_hand": part.by_hand};
        let completion = members[0]
            .completion
            .as_ref()
            .map(|(timing, clock_error)| Measurement {
                metric: "completion".to_owned(),
                details: fields! {"clock_error": clock_error * 1e6},
                ..figure(timing)
            });
        Self {
            label: operation.label(),
            latency,
            completion,
        }
    }
}

/// The most ranks on one of the part's nodes.
fn ppn(root: &Root, part: &Part) -> usize {
    let layout = root.layout();
    part.ranks
        .iter()
        .map(|&rank| layout.ranks_on(layout.node_of(rank)).len())
        .max()
        .unwrap_or(0)
}

/// Prints and records one part's figures.
pub fn part(root: &mut Root, part: &Part, figures: Vec<Figures>) {
    if part.ranks.len() == 1 {
        root.note(format_args!(
            "{} is one rank, so these calls send nothing",
            part.name
        ));
    }
    for Figures { label, latency, .. } in &figures {
        let (ppn, size, least) = (
            &latency.details["ppn"],
            &latency.details["ranks"],
            latency.details["least"].as_f64(),
        );
        root.line(format_args!(
            "PPN: {ppn} size: {size} {:>20}: {label:<23} min, max, us: {:18.2}   {:18.2}",
            latency.case,
            least.unwrap_or(latency.value),
            latency.value
        ));
    }
    let (mut latencies, mut completions) = (Vec::new(), Vec::new());
    for Figures {
        label,
        latency,
        completion,
    } in figures
    {
        if let Some(completion) = completion {
            root.note(format_args!(
                "{label} until the last rank has the data, us: {:.2}",
                completion.value
            ));
            completions.push(completion);
        }
        latencies.push(latency);
    }
    root.note_unsteady(&latencies);
    root.record
        .results
        .extend(latencies.into_iter().chain(completions));
    root.line("");
}

/// Prints and records the verdict, from the comparisons of each lane but the world. Returns the tests that failed.
pub fn acceptance(root: &mut Root, lanes: &[Vec<Comparison>]) -> Vec<&'static str> {
    const TESTS: [(&str, &str); 3] = [
        ("test1", "the copy"),
        ("test2", "the halves"),
        ("test3", "the quarters"),
    ];
    if lanes.len() < TESTS.len() {
        (0..4).for_each(|index| root.skip(&Lane::Quarters.part_name(index), "needs 4 ranks"));
        root.skip("test3", "needs 4 ranks");
    }
    root.line("SUMMARY");
    let (mut failed, mut tests) = (Vec::new(), Vec::new());
    for ((test, subject), comparisons) in TESTS.into_iter().zip(lanes) {
        let verdict = comparisons
            .iter()
            .map(|comparison| comparison.verdict)
            .max()
            .unwrap_or(Verdict::Pass);
        match verdict {
            Verdict::Pass => root.note(format_args!("{test} passed")),
            Verdict::Inconclusive => {
                root.note(format_args!(
                    "{test} inconclusive: noise hides the answer; try a longer --time"
                ));
                root.warn(format!("ALCF's acceptance {test} was inconclusive"));
            }
            Verdict::Fail => {
                root.line(format_args!("{test} failed"));
                failed.push(test);
            }
        }
        for found in comparisons
            .iter()
            .filter(|found| verdict != Verdict::Pass && found.verdict == verdict)
        {
            let interval = found
                .interval
                .map_or("no interval".to_owned(), |[low, high]| {
                    format!("{low:.3} to {high:.3}")
                });
            root.note(format_args!(
                "  {}: {subject} took {:.3} of the world's time ({interval})",
                found.operation, found.ratio
            ));
        }
        tests.push(json!({"name": test, "verdict": verdict, "comparisons": comparisons}));
    }
    root.line(if failed.is_empty() {
        "ACCEPTANCE PASSED"
    } else {
        "ACCEPTANCE FAILED"
    });
    root.warn(
        (!failed.is_empty()).then(|| format!("ALCF's acceptance failed in {}", failed.join(", "))),
    );
    root.record.details.insert(
        "acceptance".to_owned(),
        json!({"passed": failed.is_empty(), "tests": tests}),
    );
    failed
}
