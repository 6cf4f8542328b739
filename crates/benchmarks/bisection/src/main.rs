//! The total bandwidth across the worst-case split of the job's nodes into equal halves.

#[allow(dead_code, reason = "the name for suites is for the catalog")]
mod declaration;

use declaration::{DECLARATION, Flags};
use getranks::{Bisection, hostlist};
use harness::{Common, Direction, InFlight, Job, Result, Root, Timing, Traffic, Unit};
use record::{Fields, fields};

const SIZE: usize = 1 << 20;
/// The default time for one size.
const SECONDS: f64 = 3.0;
/// A figure above this percentage of the prediction casts doubt on the topology.
const PLAUSIBLE_PERCENT: f64 = 105.0;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let direction = Direction::from_flag(flags.unidirectional);
    let cases: Vec<Traffic> = common
        .bandwidth_sizes_or(SIZE)?
        .into_iter()
        .map(|bytes| Traffic {
            bytes,
            window: flags.window.least(),
            direction,
        })
        .collect();

    // The plan grows with the job, so it stays on rank 0. The others learn only of a refusal.
    let mut plan = None;
    job.decide(|root| {
        plan = Some(make_plan(root, &cases)?);
        Ok(())
    })?;
    let pairs = match &plan {
        Some(plan) => plan.pairs.as_slice(),
        None => &[],
    };

    for traffic in cases {
        let traffic = traffic.with_window(job, flags.window, pairs)?;
        let timing = traffic.measure(job, common.budget(SECONDS), pairs)?;
        if let Some(root) = job.root()
            && let Some(plan) = &plan
        {
            publish(root, plan, traffic, flags.window, &timing);
        }
    }
    Ok(())
}

/// Chooses the halves, and announces them once every case is known to fit in memory.
fn make_plan(root: &mut Root, cases: &[Traffic]) -> Result<Bisection> {
    let plan = root.site.bisection()?;
    for traffic in cases {
        traffic.require_memory(root, &plan.pairs)?;
    }
    let details = introduce(root, &plan);
    root.record.set_detail("bisection", details);
    Ok(plan)
}

/// Says who is in each half, and returns the same for the record.
fn introduce(root: &mut Root, plan: &Bisection) -> Fields {
    let mut details = fields! {"by_hand": plan.by_hand};
    root.note_shared_memory();
    let Some(cut) = &plan.cut else { return details };
    let name = |&node: &usize| root.layout().hosts()[node].clone();
    let first_half: Vec<String> = cut.halves[0].iter().map(name).collect();
    let second_half: Vec<String> = cut.halves[1].iter().map(name).collect();
    let spare = cut.spare.as_ref().map(name);
    root.note(format_args!(
        "halves: {} and {}",
        hostlist::brief(&first_half),
        hostlist::brief(&second_half)
    ));
    if root.site.topology().is_known() {
        let search = if plan.exact || plan.by_hand {
            ""
        } else {
            " (the narrowest that a search found)"
        };
        root.note(format_args!("cut: {}{search}", root.site.describe(cut)));
        details.extend(fields! {"cut": cut.links.len(), "exact": plan.exact});
    }
    if let Some(host) = &spare {
        root.note(format_args!("{host} sits out: the number of nodes is odd"));
    }
    root.caution(plan.warning.clone());
    details.extend(fields! {"halves": [first_half, second_half], "sits_out": spare});
    details
}

fn publish(root: &mut Root, plan: &Bisection, traffic: Traffic, window: InFlight, timing: &Timing) {
    let size = traffic.bytes;
    let pairs = plan.pairs.len();
    let nodes = match &plan.cut {
        Some(cut) => cut.halves[0].len(),
        None => 1,
    };
    let predicted = plan
        .one_way_gbytes_per_s
        .map(|one_way| one_way * traffic.direction.ways());

    let unit = Unit::Bandwidth(traffic.messages(pairs) * size as f64);
    let hosts = root.layout().hosts_of(plan.pairs.iter().flatten().copied());
    let mut params = fields! {"size": size};
    window.add_to(&mut params);
    let mut figure = timing.figure(unit, traffic.direction.name(), params, hosts);
    figure.details = fields! {"pairs": pairs, "predicted": predicted, "in_flight": traffic.window};
    figure.set_by_hand(plan.by_hand);
    let measured = figure.value;
    if window != InFlight::Exactly(1) {
        root.note_beside_line(format_args!("window {}", traffic.window));
    }
    root.publish(figure, |figure| {
        format!(
            "Bisection: nodes {nodes} + {nodes}, pairs {pairs}, msize {size}: {:.4} GB/s",
            figure.value
        )
    });
    if let Some(predicted) = predicted {
        compare_with_prediction(root, measured, predicted);
    }
}

/// Sets a figure beside what the cut's links can carry. Both are in GB/s.
fn compare_with_prediction(root: &mut Root, measured: f64, predicted: f64) {
    let percent = 100.0 * measured / predicted;
    root.note_beside_line(format_args!(
        "predicted from link rates: {predicted:.4} GB/s; measured {percent:.1}% of that"
    ));
    if percent > PLAUSIBLE_PERCENT {
        let warning = "more crossed than the cut can carry: the topology's links or rates are not \
                       this machine's";
        root.caution(Some(warning.to_owned()));
    }
}
