//! Millions of zero-length messages a second at a reference node.

use getranks::{Star, StarUse};
use harness::survey::{self, Survey};
use harness::{Budget, Common, Direction, Job, Program, Result, Shared, Traffic, Unit, refuse};
use record::{Measurement, fields};
use serde::{Deserialize, Serialize};

const WINDOWS: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
const MOST_NEIGHBORS: usize = 3;
/// The requests that one rank may have in flight each way.
const MOST_REQUESTS: usize = 1 << 16;
/// The default time for one row, and for all rows together.
const ROW_SECONDS: f64 = 1.5;
const TABLE_SECONDS: f64 = 14.0;
/// The time for a look at one window.
const GLANCE_SECONDS: f64 = 0.04;

#[derive(clap::Args)]
struct Flags {
    /// Ranks of the reference node that take part [default: search 1, 2, 4 and so on, up to all]
    #[arg(long, value_name = "N", value_parser = harness::count)]
    ppn: Option<usize>,
    /// Partners of each of those ranks [default: search 1 to 3]
    #[arg(long, value_name = "N", value_parser = harness::count)]
    xnbors: Option<usize>,
    /// Messages in flight to and from each partner [default: search 1, 2, 4 and so on, up to 64]
    #[arg(long, value_name = "N", value_parser = harness::count)]
    window: Option<usize>,
    /// Take each node in turn as the reference, with the best setting
    #[arg(long)]
    every_node: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Setting {
    ppn: usize,
    xnbors: usize,
    window: usize,
}

fn main() -> std::process::ExitCode {
    let program = Program::network("mmps", "Millions of zero-length messages a second at one node");
    harness::main(Program { ignores: &[Shared::Sizes], ..program }, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_device(common)?;
    let mut survey = Survey::open(job, StarUse::Mmps)?;
    let [ppns, neighbor_counts, windows] = job.decide(|_| candidates(flags, survey.star()))?;
    job.report(|root| survey.introduce(root));
    let budget = common.budget(ROW_SECONDS.min(TABLE_SECONDS / (ppns.len() * neighbor_counts.len()) as f64));

    let mut rows = Vec::new();
    for &ppn in &ppns {
        job.report(|root| root.line("PPN   XNBORS   WIN   MMPS\n-------------------------"));
        for &xnbors in &neighbor_counts {
            let mut glances = Vec::new();
            for &window in windows.iter().filter(|_| windows.len() > 1) {
                let setting = Setting { ppn, xnbors, window };
                glances.push((setting, measure(job, &survey, setting, budget.glance(GLANCE_SECONDS))?.value));
            }
            // The winner is measured afresh, so that the search's luck is not in its figure.
            let (setting, _) = best(&glances).unwrap_or((Setting { ppn, xnbors, window: windows[0] }, 0.0));
            let figure = measure(job, &survey, setting, budget)?;
            rows.push((setting, figure.value));
            let line =
                |figure: &Measurement| format!("{ppn:3}   {xnbors:6}   {:3}   {:.2}", setting.window, figure.value);
            job.report(|root| root.publish(figure, line));
        }
        let (setting, _) = best(&rows[rows.len() - neighbor_counts.len()..]).expect("there is a row");
        // The greatest of several rows owes something to luck too.
        let fresh = (neighbor_counts.len() > 1).then(|| measure(job, &survey, setting, budget)).transpose()?;
        job.report(|root| {
            let figure = fresh.unwrap_or_else(|| root.record.results[root.record.results.len() - 1].clone());
            let figure = Measurement { case: "Max Mrate".to_owned(), params: fields! {"ppn": ppn}, ..figure };
            root.line(format_args!("Max Mrate for ppn {ppn:3}: {:.2}", figure.value));
            root.record.results.push(figure);
        });
    }

    if flags.every_node {
        let (setting, _) = best(&rows).expect("there is a row");
        let figures = survey.every_node(job, common, |job, survey, budget| {
            let fitting = job.decide(|_| {
                let (ppn, xnbors) = (survey.star().reference.len(), survey.star().partner_ranks());
                Ok(Setting { ppn: setting.ppn.min(ppn), xnbors: setting.xnbors.min(xnbors), ..setting })
            })?;
            Ok(Measurement { case: "Every node".to_owned(), ..measure(job, survey, fitting, budget)? })
        })?;
        job.report(|root| survey::publish(root, figures, "mmps", ""));
    }
    Ok(())
}

/// The values of PPN, XNBORS and WIN to try.
fn candidates(flags: &Flags, star: &Star) -> Result<[Vec<usize>; 3]> {
    let (ranks, partners) = (star.reference.len(), star.partner_ranks());
    if let Some(ppn) = flags.ppn.filter(|&ppn| ppn > ranks) {
        refuse!("--ppn {ppn}: the reference has only {ranks} of the job's ranks");
    }
    if let Some(xnbors) = flags.xnbors.filter(|&xnbors| xnbors > partners) {
        refuse!("--xnbors {xnbors}: only {partners} of the job's ranks can be partners of the reference");
    }
    let ppns = (0..).map(|power| 1 << power).take_while(|&ppn| ppn < ranks).chain([ranks]).collect();
    let open = [
        (flags.ppn, ppns),
        (flags.xnbors, (1..=partners.min(MOST_NEIGHBORS)).collect()),
        (flags.window, WINDOWS.to_vec()),
    ];
    let [ppns, neighbors, windows] = open.map(|(fixed, all)| fixed.map_or(all, |value| vec![value]));
    let requests = neighbors[neighbors.len() - 1] * windows[windows.len() - 1];
    if requests > MOST_REQUESTS {
        refuse!(
            "--xnbors and --window ask for {requests} messages in flight from a rank; the limit is {MOST_REQUESTS}"
        );
    }
    Ok([ppns, neighbors, windows])
}

fn best(rates: &[(Setting, f64)]) -> Option<(Setting, f64)> {
    rates.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Every rank gets the same value. Only rank 0's figure names the hosts.
fn measure(
    job: &mut Job,
    survey: &Survey,
    Setting { ppn, xnbors, window }: Setting,
    budget: Budget,
) -> Result<Measurement> {
    let traffic = Traffic { bytes: 0, window, direction: Direction::BothWays };
    let mut pairs = Vec::new();
    job.report(|_| pairs = survey.star().fan_out(ppn, xnbors));
    let timing = traffic.measure(job, budget, &pairs)?;
    let params = fields! {"ppn": ppn, "xnbors": xnbors, "window": window};
    let mut figure = timing.figure(Unit::MessageRate(traffic.messages(ppn * xnbors)), "Mrate", params, Vec::new());
    figure.details = fields! {"setting": figure.params};
    job.report(|root| survey.describe(root, &pairs, &mut figure));
    Ok(figure)
}
