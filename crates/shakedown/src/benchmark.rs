//! `shakedown benchmark`.

use crate::{exit_status, print};
use anyhow::{Context, Error, Result, bail, ensure};
use catalog::Known;
use declare::parameter::with_common;
use declare::{Parameter, Settings};
use launch::Environment;
use record::Destination;
use regex_lite::Regex;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the benchmarks that a config may name
    List(Filter),
    /// List their parameters
    ListParameters(Filter),
    /// Run one single-node benchmark in this process
    Run(RunFlags),
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only those whose names start with a match of this regular expression
    #[arg(short, long)]
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct RunFlags {
    /// The benchmark
    name: String,
    /// Its parameters, such as cores=[0,1]
    #[arg(value_name = "KEY=VALUE")]
    parameters: Vec<String>,
    /// Write the record to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Under torchrun: write the record to LOCAL_RANK.json in this folder
    #[arg(long, value_name = "DIR", hide = true)]
    json_by_rank: Option<PathBuf>,
    #[command(flatten)]
    flags: nodebench::Flags,
}

impl Filter {
    fn matches(&self) -> Result<Vec<Known>> {
        let name = self.name.as_deref().unwrap_or_default();
        let pattern =
            Regex::new(&format!("(?i)^(?:{name})")).with_context(|| format!("--name {name}"))?;
        let mut found = catalog::all();
        found.retain(|known| pattern.is_match(known.name));
        if found.is_empty() {
            found.push(catalog::find(name).map_err(Error::msg)?);
        }
        Ok(found)
    }
}

fn print_title(known: Known) {
    let about = known
        .declaration
        .map_or("(not implemented)", |declaration| declaration.about);
    print(format_args!("{:34} {about}\n", known.name));
}

fn print_parameter(parameter: &Parameter) {
    let mut values = parameter.kind.describe();
    if parameter.is_list {
        values.insert_str(0, "list of ");
    }
    if !parameter.default.is_empty() {
        values += &format!("; default {}", parameter.default);
    }
    let effect = if parameter.is_ignored {
        "no effect: "
    } else {
        ""
    };
    print(format_args!(
        "  {:32} {effect}{} ({values})\n",
        parameter.name, parameter.help
    ));
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::List(filter) => {
            for known in filter.matches()? {
                print_title(known);
            }
        }
        Command::ListParameters(filter) => {
            for known in filter.matches()? {
                print_title(known);
                if let Some(declaration) = known.declaration {
                    for parameter in with_common(&declaration.parameters()) {
                        print_parameter(&parameter);
                    }
                }
            }
        }
        Command::Run(flags) => return run_here(flags),
    }
    Ok(ExitCode::SUCCESS)
}

fn node_benchmark(name: &str) -> Result<&'static nodebench::Benchmark> {
    let known = catalog::find(name).map_err(Error::msg)?;
    if let Some(program) = known.program() {
        bail!(
            "{} is an MPI program: start {} with mpirun",
            known.name,
            program.file
        );
    }
    ensure!(
        !known.is_command(),
        "a command runs from a config, with `shakedown run -c`"
    );
    let found = nodebench::BENCHMARKS
        .iter()
        .find(|benchmark| benchmark.declaration.name == known.name);
    found.with_context(|| format!("{} is not implemented", known.name))
}

/// The file for this process's record, if it writes one.
fn record_path(flags: &RunFlags) -> Result<Option<PathBuf>> {
    if let Some(folder) = &flags.json_by_rank {
        let local = launch::torchrun::local_rank(&Environment::capture())?;
        return Ok(Some(
            folder.join(format!("{}.json", local.map_or(0, |local| local.rank))),
        ));
    }
    // Under mpirun every rank is given the same file, and the first writes it.
    if flags.flags.process()? > 0 {
        return Ok(None);
    }
    Ok(flags.json.clone())
}

fn run_here(flags: &RunFlags) -> Result<ExitCode> {
    let benchmark = node_benchmark(&flags.name)?;
    let name = benchmark.declaration.name;
    let settings =
        Settings::from_arguments(&benchmark.declaration.parameters(), &flags.parameters)?;
    ensure!(
        settings.get::<u64>("run_count") == 1,
        "run_count is for `shakedown run`"
    );
    let mut destination = None;
    if let Some(path) = record_path(flags)? {
        destination = Some(
            Destination::new(&path).with_context(|| format!("cannot write {}", path.display()))?,
        );
    }

    let record = benchmark.run(&settings, &flags.flags)?;
    for warning in &record.warnings {
        eprintln!("{name}: warning: {warning}");
    }
    for cause in record
        .checks
        .iter()
        .filter_map(|check| check.detail.as_ref())
    {
        eprintln!("{name}: FAILED: {cause}");
    }
    if let Some(destination) = destination {
        destination
            .write(&record)
            .context("cannot write the record")?;
    }
    Ok(exit_status(!record.passed()))
}
