//! Point-to-point latency between two ranks of one node, of the nearest nodes, and of the farthest.
//! The timed loop is `harness::pairs::round_trips`, which also probes distances.

mod declaration;

use declaration::{DECLARATION, Flags};
use getranks::PairCase;
use harness::pairs::{self, Pair};
use harness::{Common, Job, Result, Root, Timing, Unit};
use record::fields;

const SIZES: [usize; 3] = [0, 4096, 65536];
/// The default time for one case at one size.
const SECONDS: f64 = 2.0;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let sizes = common.sizes_or(&SIZES);
    let budget = common.budget(SECONDS);
    let largest = sizes.iter().copied().max().unwrap_or(0);
    job.decide(|root| pairs::check_every_case(root, largest, 2))?;
    let probes = pairs::probe_distances(job, budget)?;
    if let Some(root) = job.root() {
        root.line(format_args!(
            "{:>12} {:>6}  {:>10}",
            "Comm type", "msize", "Latency(us)"
        ));
    }
    let measure =
        |job: &mut Job, ranks, &size: &usize| pairs::round_trips(job, ranks, size, budget);
    pairs::sweep(job, &probes, &sizes, measure, publish)
}

fn publish(root: &mut Root, case: PairCase, pair: &Pair, &size: &usize, timing: &Timing) {
    let params = fields! {"size": size};
    let mut figure = timing.figure(Unit::HalfRoundTrip, case.name(), params, Vec::new());
    pair.describe(root, case, &mut figure);
    root.publish(figure, |figure| {
        format!("{:>12} {size:6}: {:10.4}", figure.case, figure.value)
    });
}
