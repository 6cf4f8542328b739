//! ALCF's lines, and the record behind them.

use crate::declaration::{COMPLETION, OVERLAP};
use crate::measure::Timings;
use crate::operation::Operation;
use crate::parts::{Lane, Part};
use crate::verdict::{Comparison, Verdict};
use harness::{Root, Timing, Unit};
use record::{Measurement, Role, fields, json};

/// One of ALCF's acceptance tests, which compares one lane with the world.
struct Test {
    name: &'static str,
    /// What a sentence calls the lane.
    subject: &'static str,
}

/// The tests, in the order of the lanes after the world.
const TESTS: [Test; 3] = [
    Test {
        name: "test1",
        subject: "the copy",
    },
    Test {
        name: "test2",
        subject: "the halves",
    },
    Test {
        name: "test3",
        subject: "the quarters",
    },
];

/// One operation on one part.
#[derive(Clone)]
pub struct Figures {
    label: String,
    /// The slowest rank's mean.
    latency: Measurement,
    /// The fastest rank's mean, in µs.
    least: f64,
    completion: Option<Measurement>,
    /// That of the rank on which the operation and the work together took longest.
    overlap: Option<Measurement>,
}

impl Figures {
    /// Makes them from every rank's timings in every lane.
    pub fn new(
        root: &Root,
        part: &Part,
        operation: Operation,
        timings_of_rank: &[Vec<Timings>],
    ) -> Self {
        let mut members: Vec<&Timings> = part
            .ranks
            .iter()
            .map(|&rank| &timings_of_rank[rank][part.lane.index()])
            .collect();
        members.sort_by(|a, b| a.latency.mean.seconds.total_cmp(&b.latency.mean.seconds));
        let fastest = members[0];
        let slowest = members[members.len() - 1];

        let params = fields! {
            "operation": operation.call_name().to_lowercase(),
            "size": operation.bytes,
        };
        let hosts = root.layout().hosts_of(part.ranks.iter().copied());
        let figure = |timing: &Timing| {
            timing.figure(Unit::Latency, &part.name, params.clone(), hosts.clone())
        };

        let least = figure(&fastest.latency).value;
        let mut latency = figure(&slowest.latency);
        latency.details = fields! {
            "least": least,
            "ranks": part.ranks.len(),
            "ppn": ppn(root, part),
        };
        latency.set_by_hand(part.by_hand);
        // The calls of a lone rank send nothing.
        if part.ranks.len() == 1 {
            latency.set_role(Role::Fact);
        }

        // All the ranks of a part have the same completion time.
        let completion = fastest.completion.as_ref().map(|completion| {
            let mut figure = figure(&completion.timing);
            figure.metric = COMPLETION.metric.to_owned();
            figure.details = fields! {"clock_error": completion.clock_error * 1e6};
            figure.set_by_hand(part.by_hand);
            figure
        });
        let overlaps = members.iter().filter_map(|timings| timings.overlap);
        let longest = overlaps.max_by(|a, b| a.both.total_cmp(&b.both));
        let overlap = longest.map(|times| Measurement {
            params: params.clone(),
            hosts: hosts.clone(),
            details: fields! {
                "alone_us": times.alone * 1e6,
                "work_us": times.work * 1e6,
                "both_us": times.both * 1e6,
            },
            ..OVERLAP.measured(&part.name, times.percent())
        });
        Self {
            label: operation.label(),
            latency,
            least,
            completion,
            overlap,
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
pub fn part(root: &mut Root, part: &Part, all_figures: Vec<Figures>) {
    let ppn = ppn(root, part);
    let size = part.ranks.len();
    let name = &part.name;
    if size == 1 {
        root.note(format_args!(
            "{name} is one rank, so these calls send nothing"
        ));
    }
    for figures in &all_figures {
        root.line(format_args!(
            "PPN: {ppn} size: {size} {name:>20}: {:<23} min, max, us: {:18.2}   {:18.2}",
            figures.label, figures.least, figures.latency.value
        ));
    }
    let mut latencies = Vec::new();
    let mut others = Vec::new();
    for figures in all_figures {
        if let Some(completion) = figures.completion {
            root.note_beside_line(format_args!(
                "{} until the last rank has the data, us: {:.2}",
                figures.label, completion.value
            ));
            others.push(completion);
        }
        if let Some(overlap) = figures.overlap {
            root.note_beside_line(format_args!(
                "{} overlap with computation, %: {:.1}",
                figures.label, overlap.value
            ));
            others.push(overlap);
        }
        latencies.push(figures.latency);
    }
    root.note_unsteady(&latencies);
    root.record.results.extend(latencies);
    root.record.results.extend(others);
    root.line("");
}

/// Prints and records the verdict, from the comparisons of each lane but the world. If it
/// `is_strict`, the verdict is also a check.
pub fn acceptance(root: &mut Root, comparisons_of_lane: &[Vec<Comparison>], is_strict: bool) {
    if comparisons_of_lane.len() < TESTS.len() {
        for index in 0..4 {
            root.skip(&Lane::Quarters.part_name(index), "needs 4 ranks");
        }
        root.skip("test3", "needs 4 ranks");
    }
    root.line("SUMMARY");
    let mut failed = Vec::new();
    let mut outcomes = Vec::new();
    let mut tests = Vec::new();
    for (test, comparisons) in TESTS.iter().zip(comparisons_of_lane) {
        let verdicts = comparisons.iter().map(|comparison| comparison.verdict);
        let verdict = verdicts.max().unwrap_or(Verdict::Inconclusive);
        outcomes.push(verdict);
        test.print(root, verdict, comparisons);
        if verdict == Verdict::Fail {
            failed.push(test.name);
        }
        tests.push(json!({"name": test.name, "verdict": verdict, "comparisons": comparisons}));
    }

    let worst = outcomes.iter().copied().max();
    let worst = worst.unwrap_or(Verdict::Inconclusive);
    let mut failure = None;
    match worst {
        Verdict::Pass => root.verdict("ACCEPTANCE PASSED"),
        Verdict::Inconclusive => {
            root.verdict("ACCEPTANCE INCONCLUSIVE");
            if !outcomes.contains(&Verdict::Pass) {
                failure = Some("no test was decided; try a longer --time".to_owned());
            }
        }
        Verdict::Fail => {
            root.verdict("ACCEPTANCE FAILED");
            let names = failed.join(", ");
            root.warn(format!("ALCF's acceptance failed in {names}"));
            failure = Some(format!("{names} failed"));
        }
    }
    let passed = worst == Verdict::Pass;
    root.record.set_detail(
        "acceptance",
        json!({"passed": passed, "verdict": worst, "tests": tests}),
    );
    if is_strict {
        root.check("acceptance", failure);
    }
}

impl Test {
    /// Prints its verdict and, unless it passed, the comparisons that decided it.
    fn print(&self, root: &mut Root, verdict: Verdict, comparisons: &[Comparison]) {
        let Self { name, subject } = self;
        match verdict {
            Verdict::Pass => {
                root.note(format_args!("{name} passed"));
                return;
            }
            Verdict::Inconclusive => {
                root.note(format_args!(
                    "{name} inconclusive: noise hides the answer; try a longer --time"
                ));
                root.warn(format!("ALCF's acceptance {name} was inconclusive"));
            }
            Verdict::Fail => root.verdict(format_args!("{name} failed")),
        }
        for comparison in comparisons {
            if comparison.verdict != verdict {
                continue;
            }
            let interval = match comparison.interval {
                Some([low, high]) => format!("{low:.3} to {high:.3}"),
                None => "no interval".to_owned(),
            };
            root.note(format_args!(
                "  {}: {subject} took {:.3} of the world's time ({interval})",
                comparison.operation, comparison.ratio
            ));
        }
    }
}
