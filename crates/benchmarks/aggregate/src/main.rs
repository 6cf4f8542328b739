//! All the bandwidth that one node can use, with several partners at once.

#[allow(dead_code, reason = "the name for suites is for the catalog")]
mod declaration;

use base::rails::Adapter;
use declaration::{DECLARATION, Flags};
use getranks::{Rank, Star, StarUse};
use harness::survey::{self, AtEachNode, Survey};
use harness::{Common, Direction, InFlight, Job, Result, Root, Timing, Traffic, Unit, refuse};
use record::{Measurement, fields};
use std::collections::HashMap;

const SECONDS: f64 = 3.0;
const ONE_WAY_BYTES: usize = 512 << 10;
const BOTH_WAYS_BYTES: usize = 256 << 10;
/// Enough nodes to fill a reference node whose partners are slower than it, or that has several
/// links.
const NEIGHBOR_NODES: usize = 4;

/// One size of message.
struct Case {
    traffic: Traffic,
    /// The number that `--partners` asks for.
    partners: Option<usize>,
    window: InFlight,
}

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let cases = cases(common, flags)?;
    let adapters = harness::adapters::gather(job)?;
    let survey = Survey::open(job, StarUse::Aggregate)?;
    job.decide(|root| check(root, survey.star(), &cases))?;
    if let Some(root) = job.root() {
        if flags.every_node {
            root.note_shared_memory();
        } else {
            survey.introduce(root);
        }
    }

    for mut case in cases {
        let pairs = match job.root() {
            Some(_) => case.pairs(survey.star()),
            None => Vec::new(),
        };
        // Every node gets the reference's window, so that their figures can be compared.
        case.traffic = case.traffic.with_window(job, case.window, &pairs)?;
        let mut figures = if flags.every_node {
            survey::at_each_node(job, common, case.traffic, &case)?
        } else {
            at_reference(job, common, &survey, &case, &pairs)?
        };
        if let Some(root) = job.root() {
            let Traffic {
                direction,
                bytes,
                window,
            } = case.traffic;
            let partners = &figures[0].params["partners"];
            let name = direction.name();
            let mut setting = format!("{name}, msize {bytes}, partners {partners}");
            if case.window != InFlight::Exactly(1) {
                setting += &format!(", window {window}");
            }
            root.note_beside_line(setting);
            let comparison = compare_with_adapters(root, &mut figures, &adapters, direction);
            survey::publish(root, figures, "aggregate", " GB/s");
            if let Some(comparison) = comparison {
                root.note_beside_line(comparison);
            }
        }
    }
    Ok(())
}

/// Adds to each figure what its node's adapters could carry, and says how far the worst falls
/// short. It says nothing of nodes with one adapter.
fn compare_with_adapters(
    root: &Root,
    figures: &mut [Measurement],
    adapters: &[Vec<Adapter>],
    direction: Direction,
) -> Option<String> {
    let hosts = root.layout().hosts();
    let by_host: HashMap<&String, &Vec<Adapter>> = hosts.iter().zip(adapters).collect();
    let mut least_share = f64::INFINITY;
    let mut comparison = None;
    for figure in figures {
        let mut own = by_host[&figure.hosts[0]].clone();
        own.retain(|adapter| adapter.is_up);
        let gigabits: f64 = own.iter().map(|adapter| adapter.gbits_per_s).sum();
        let sum = direction.ways() * gigabits / 8.0;
        if hosts.len() == 1 || own.len() < 2 || sum == 0.0 {
            continue;
        }
        figure
            .details
            .extend(fields! {"adapters": own.len(), "adapters_gbytes_per_s": sum});
        let share = figure.value / sum;
        if share < least_share {
            least_share = share;
            comparison = Some(format!(
                "the {} adapters of {} state rates that sum to {sum:.4} GB/s; measured {:.1}% of that",
                own.len(),
                figure.hosts[0],
                100.0 * share
            ));
        }
    }
    comparison
}

fn cases(common: &Common, flags: &Flags) -> Result<Vec<Case>> {
    let direction = Direction::from_flag(flags.unidirectional);
    let default_bytes = match direction {
        Direction::OneWay => ONE_WAY_BYTES,
        Direction::BothWays => BOTH_WAYS_BYTES,
    };
    let mut cases = Vec::new();
    for bytes in common.bandwidth_sizes_or(default_bytes)? {
        cases.push(Case {
            traffic: Traffic {
                bytes,
                window: flags.window.least(),
                direction,
            },
            partners: flags.partners,
            window: flags.window,
        });
    }
    Ok(cases)
}

/// Refuses what cannot run, before anything does.
fn check(root: &Root, star: &Star, cases: &[Case]) -> Result<()> {
    let available = star.partner_ranks();
    for case in cases {
        if let Some(partners) = case.partners
            && partners > available
        {
            refuse!(
                "--partners {partners}: only {available} of the job's ranks can be partners of the \
                 reference"
            );
        }
        case.traffic.require_memory(root, &case.pairs(star))?;
    }
    Ok(())
}

/// Rank 0 gets the one figure.
fn at_reference(
    job: &mut Job,
    common: &Common,
    survey: &Survey,
    case: &Case,
    pairs: &[[Rank; 2]],
) -> Result<Vec<Measurement>> {
    let timing = case.traffic.measure(job, common.budget(SECONDS), pairs)?;
    let Some(root) = job.root() else {
        return Ok(Vec::new());
    };
    let mut figure = case.figure(pairs, &timing);
    survey.describe(root, pairs, &mut figure);
    Ok(vec![figure])
}

impl AtEachNode for Case {
    fn most_neighbors(&self, root: &Root) -> usize {
        let layout = root.layout();
        let ranks = (0..layout.nodes()).map(|node| layout.ranks_on(node).len());
        self.partners
            .unwrap_or(ranks.fold(NEIGHBOR_NODES, usize::max))
    }

    fn pairs(&self, star: &Star) -> Vec<[Rank; 2]> {
        // Neighbours that the offeror names are all meant to take part.
        let mut nodes = star.neighbors.len();
        if !star.neighbors_by_hand {
            nodes = nodes.min(NEIGHBOR_NODES);
        }
        star.spread(self.partners.unwrap_or(star.reference.len().max(nodes)))
    }

    fn figure(&self, pairs: &[[Rank; 2]], timing: &Timing) -> Measurement {
        let Traffic {
            direction, bytes, ..
        } = self.traffic;
        let unit = Unit::Bandwidth(self.traffic.messages(pairs.len()) * bytes as f64);
        let ppn = survey::reference_ranks(pairs);
        let mut params = fields! {"size": bytes, "ppn": ppn, "partners": pairs.len()};
        self.window.add_to(&mut params);
        let mut figure = timing.figure(unit, direction.name(), params, Vec::new());
        figure.details = fields! {"in_flight": self.traffic.window};
        figure
    }
}
