//! Shows the placement that the benchmarks would use, without running anything.

mod dot;
mod editable;
mod summary;

use clap::Parser;
use getranks::{
    Bisection, Inputs, Pair, PairCase, Site, Splits, Star, StarUse, hostlist, topology,
};
use std::error::Error;
use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Shows which ranks each benchmark would use, without running anything.
#[derive(Parser)]
#[command(name = "getranks", version)]
struct Flags {
    /// The interconnect, in any known format; overrides the placement file's
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// The job's hosts in rank order, such as 'n[1-8]' [default: all in the topology]
    #[arg(long, value_name = "LIST")]
    hosts: Option<String>,
    /// The job's hosts, from a host file of Open MPI, MPICH or PBS
    #[arg(long, value_name = "FILE", conflicts_with = "hosts")]
    hostfile: Option<PathBuf>,
    /// Ranks on each host, for a placement file that names ranks [default: 1, with `intranode` unchecked]
    #[arg(long, value_name = "N")]
    ppn: Option<NonZero<usize>>,
    /// The offeror's choices [default: $SHAKEDOWN_PLACEMENT, then ./placement.toml if present]
    #[arg(long, value_name = "FILE")]
    placement: Option<PathBuf>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Write the plan as a placement file to edit; an existing file is never replaced
    #[arg(long, value_name = "FILE")]
    write_placement: Option<PathBuf>,
    /// Draw the fabric and its cut, for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
}

/// Every benchmark's placement. What needs two nodes is absent for one.
struct Plan {
    site: Site,
    pairs: Vec<(PairCase, Pair)>,
    stars: Vec<(&'static str, Star)>,
    bisection: Option<Bisection>,
    splits: Option<Splits>,
}

impl Plan {
    fn new(flags: &Flags) -> getranks::Result<Self> {
        let listed = flags.hosts.as_deref().map(hostlist::expand);
        let hosts = listed
            .or_else(|| flags.hostfile.as_deref().map(topology::read_hosts))
            .transpose()?;
        let placement = flags.placement.clone().or_else(getranks::default_placement);
        let inputs = Inputs {
            placement,
            topology: flags.topology.clone(),
            slurm: Vec::new(),
        };
        let site = Site::imagine(hosts.as_deref(), flags.ppn.map_or(1, NonZero::get), &inputs)?;

        let mut plan = Self {
            site,
            pairs: Vec::new(),
            stars: Vec::new(),
            bisection: None,
            splits: None,
        };
        for case in PairCase::ALL
            .into_iter()
            .filter(|&case| case != PairCase::Intranode || flags.ppn.is_some())
        {
            plan.pairs
                .extend(plan.site.pair(case, &[])?.map(|pair| (case, pair)));
        }
        if plan.site.layout().nodes() > 1 {
            for (name, benchmark) in [("mmps", StarUse::Mmps), ("aggregate", StarUse::Aggregate)] {
                plan.stars.push((name, plan.site.star(benchmark)?));
            }
            (plan.bisection, plan.splits) =
                (Some(plan.site.bisection()?), Some(plan.site.splits()?));
        }
        Ok(plan)
    }

    fn warnings(&self) -> Vec<&String> {
        let pairs = self.pairs.iter().flat_map(|(_, pair)| &pair.warning);
        self.site
            .topology()
            .warnings
            .iter()
            .chain(pairs)
            .chain(self.bisection.iter().flat_map(|b| &b.warning))
            .collect()
    }

    fn hosts(&self, nodes: &[usize]) -> Vec<&str> {
        nodes
            .iter()
            .map(|&node| self.site.layout().hosts()[node].as_str())
            .collect()
    }

    /// The hosts of a star's reference, and of the neighbours that were chosen or else the nearest few.
    fn star_hosts(&self, star: &Star) -> (&str, Vec<String>) {
        let shown = star.neighbors.iter().take(if star.neighbors_by_hand {
            usize::MAX
        } else {
            4
        });
        (
            self.site.layout().host_of(star.reference[0]),
            self.site.layout().hosts_of(shown.map(|ranks| ranks[0])),
        )
    }
}

fn run(flags: &Flags) -> Result<(), Box<dyn Error>> {
    let plan = Plan::new(flags)?;
    let cannot_write = |path: &Path, error| format!("cannot write {}: {error}", path.display());
    if let Some(path) = &flags.write_placement {
        let text = editable::placement(&plan, path);
        let written =
            std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| cannot_write(path, error))?;
    }
    if let Some(path) = &flags.dot {
        if path.is_file()
            && std::fs::read(path).is_ok_and(|old| !old.is_empty() && !old.starts_with(b"graph "))
        {
            return Err(
                format!("{} is not a drawing, and is never replaced", path.display()).into(),
            );
        }
        std::fs::write(path, dot::drawing(&plan)).map_err(|error| cannot_write(path, error))?;
    }
    for warning in plan.warnings() {
        eprintln!("getranks: warning: {warning}");
    }
    let text = if flags.json {
        format!("{}\n", summary::json(&plan))
    } else {
        summary::text(&plan)
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    run(&Flags::parse()).map_or_else(
        |error| {
            eprintln!("getranks: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
