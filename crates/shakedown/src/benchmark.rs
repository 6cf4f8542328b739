//! `shakedown benchmark`.

use crate::print;
use anyhow::{Context, Error, Result, bail, ensure};
use nodebench::parameter::{Kind, with_common};
use nodebench::{Parameter, Settings};
use regex_lite::Regex;
use std::path::PathBuf;
use std::process::ExitCode;
use suite::catalog::Known;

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
        let found = Vec::from_iter(Known::all().filter(|known| pattern.is_match(known.name())));
        if found.is_empty() {
            Ok(vec![Known::find(name).map_err(Error::msg)?])
        } else {
            Ok(found)
        }
    }
}

fn title(known: Known) -> String {
    let state = if known.is_implemented() {
        ""
    } else {
        "(not implemented) "
    };
    format!("{:34} {state}{}", known.name(), known.about())
        .trim_end()
        .to_owned()
        + "\n"
}

fn describe(parameter: &Parameter) -> String {
    let kind = match parameter.kind {
        Kind::Switch => "true or false".to_owned(),
        Kind::Integer(..) => "integer".to_owned(),
        Kind::Number => "number".to_owned(),
        Kind::Text | Kind::Form(..) => "text".to_owned(),
        Kind::File => "file".to_owned(),
        Kind::Choice(names) => names.join("|"),
    };
    let (list, effect) = (
        if parameter.is_list { "list of " } else { "" },
        if parameter.is_ignored {
            "no effect: "
        } else {
            ""
        },
    );
    let default = if parameter.default.is_empty() {
        String::new()
    } else {
        format!("; default {}", parameter.default)
    };
    format!(
        "  {:32} {effect}{} ({list}{kind}{default})\n",
        parameter.name, parameter.help
    )
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::List(filter) => print(String::from_iter(filter.matches()?.into_iter().map(title))),
        Command::ListParameters(filter) => {
            for known in filter.matches()? {
                let table = known
                    .parameters()
                    .map(|own| with_common(&own))
                    .unwrap_or_default();
                print(title(known) + &String::from_iter(table.iter().map(describe)));
            }
        }
        Command::Run(flags) => return run_here(flags),
    }
    Ok(ExitCode::SUCCESS)
}

fn run_here(flags: &RunFlags) -> Result<ExitCode> {
    let benchmark = match Known::find(&flags.name).map_err(Error::msg)? {
        Known::Node(benchmark) => benchmark,
        Known::Program(program) => {
            bail!(
                "{} is an MPI program: start {} with mpirun",
                program.name,
                program.command[0]
            )
        }
        Known::Foreign(name) => bail!("{name} is not implemented"),
    };
    let settings = Settings::from_arguments(benchmark.parameters, &flags.parameters)?;
    ensure!(
        settings.get::<u64>("run_count") == 1,
        "run_count is for `shakedown run`"
    );
    let by_rank = flags
        .json_by_rank
        .as_ref()
        .map(|folder| folder.join(std::env::var("LOCAL_RANK").unwrap_or("0".into()) + ".json"));
    // Under mpirun, every rank is given the same file.
    let reports = by_rank.is_some() || flags.flags.process()? == 0;
    let path = by_rank.or(flags.json.clone()).filter(|_| reports);
    let destination = path.map(|path| {
        record::Destination::new(&path).with_context(|| format!("cannot write {}", path.display()))
    });
    let destination = destination.transpose()?;

    let record = benchmark.run(&settings, &flags.flags)?;
    record
        .warnings
        .iter()
        .for_each(|warning| eprintln!("{}: warning: {warning}", benchmark.name));
    record
        .checks
        .iter()
        .flat_map(|check| &check.detail)
        .for_each(|cause| eprintln!("{}: FAILED: {cause}", benchmark.name));
    destination
        .map(|destination| destination.write(&record))
        .transpose()
        .context("cannot write the record")?;
    Ok(ExitCode::from(u8::from(!record.passed())))
}
