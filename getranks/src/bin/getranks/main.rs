//! Shows the placement that the benchmarks would use, without running anything.

mod dot;
mod editable;
mod json;
mod plan;
mod summary;

use clap::Parser;
use getranks::{Inputs, Site, hostlist, topology};
use plan::Plan;
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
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
    /// Ranks on each host, for a placement file that names ranks [default: 1, with `intranode`
    /// unchecked]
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

/// The job that the flags describe, on its machine.
fn imagine_site(flags: &Flags) -> getranks::Result<Site> {
    let hosts = if let Some(list) = &flags.hosts {
        Some(hostlist::expand(list)?)
    } else if let Some(file) = &flags.hostfile {
        Some(topology::read_hosts(file)?)
    } else {
        None
    };
    let inputs = Inputs {
        placement: flags.placement.clone().or_else(getranks::default_placement),
        topology: flags.topology.clone(),
        slurm: Vec::new(),
    };
    let ppn = flags.ppn.map_or(1, NonZero::get);
    Site::imagine(hosts.as_deref(), ppn, &inputs)
}

fn cannot_write(path: &Path, error: io::Error) -> String {
    let remedy = match error.kind() {
        io::ErrorKind::AlreadyExists => "; remove it, or name another file",
        _ => "",
    };
    format!("cannot write {}: {error}{remedy}", path.display())
}

fn write_placement(plan: &Plan, path: &Path) -> io::Result<()> {
    let text = editable::placement(plan, path);
    File::create_new(path)?.write_all(text.as_bytes())
}

/// Writes the drawing. It replaces an older drawing, but no other file.
fn write_drawing(plan: &Plan, path: &Path) -> Result<(), String> {
    if path.is_file()
        && let Ok(old) = fs::read(path)
        && !old.is_empty()
        && !old.starts_with(b"graph ")
    {
        return Err(format!(
            "{} is not a drawing, and is never replaced",
            path.display()
        ));
    }
    fs::write(path, dot::drawing(plan)).map_err(|error| cannot_write(path, error))
}

fn run(flags: &Flags) -> Result<(), Box<dyn Error>> {
    let plan = Plan::new(imagine_site(flags)?, flags.ppn.is_some())?;
    if let Some(path) = &flags.write_placement {
        write_placement(&plan, path).map_err(|error| cannot_write(path, error))?;
    }
    if let Some(path) = &flags.dot {
        write_drawing(&plan, path)?;
    }
    for warning in plan.warnings() {
        eprintln!("getranks: warning: {warning}");
    }
    let text = if flags.json {
        format!("{}\n", json::value(&plan))
    } else {
        summary::text(&plan)
    };
    // A reader that stops early, such as `head`, is no failure.
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    match run(&Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("getranks: {error}");
            ExitCode::from(2)
        }
    }
}
