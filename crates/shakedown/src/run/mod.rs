//! `shakedown run`.

mod closing;
mod dry;
mod health;
mod judging;
mod rails;
mod recheck;
mod request;
pub mod retest;
mod soak;

use crate::{print, site, warn};
use analysis::Results;
use analysis::health::Baseline;
use anyhow::{Context, Result, bail};
use base::rails::Choice;
use itertools::Itertools;
use launch::{Environment, Transport, slurm};
use nodebench::info::Extent;
use record::NodeInfo;
use record::folder::{Folder, Request, Soak};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use suite::config::Config;
use suite::execute::Execution;
use suite::fleet::Fleet;
use suite::plan::{Site, Step, plan};

#[derive(clap::Args)]
pub struct Flags {
    /// A SuperBench config, or the built-in suite quick, acceptance or soak [default: quick]
    #[arg(short, long, value_name = "CONFIG")]
    config_file: Option<PathBuf>,
    /// Set a value of the config by its dotted path, such as superbench.enable=cpu-stream
    #[arg(short = 'C', long, value_name = "KEY=VALUE", num_args = 1..)]
    config_override: Vec<String>,
    #[command(flatten)]
    nodes: site::Nodes,
    /// Repeat the config's benchmarks in turn for so long, such as 12h, and judge each part against
    /// its own start
    #[arg(long, value_name = "TIME", value_parser = soak::duration)]
    duration: Option<u64>,
    /// A directory that the nodes share, whose file system is to be measured
    #[arg(long, value_name = "DIR")]
    directory: Option<String>,
    /// The interconnect, for every benchmark that has no topology of its own
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// The adapters that form the rails, such as mlx5_0,mlx5_1; HOST:NAME is for one host
    /// [default: those of the fastest network]
    #[arg(long, value_name = "LIST")]
    adapters: Option<Choice>,
    /// What good nodes read, from `result generate-baseline` [default: what most nodes read]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A new or empty folder for the results [default: outputs/DATE_TIME]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Print the commands by benchmark and node, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run what is missing from --output-dir, or from the latest folder in outputs/
    #[arg(long)]
    resume: bool,
    /// The most jobs that run at once; each holds an ssh or srun
    #[arg(long, value_name = "N", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=8192))]
    max_parallel: u16,
    /// The time for each process of a benchmark that has no timeout of its own
    #[arg(long, value_name = "SECONDS", default_value_t = 7200)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// How often a doubtful part is measured again, beside a good one, before the verdict
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=100))]
    rechecks: u8,
    /// Let disk-benchmark's write tests destroy the data on block devices that are unused and hold
    /// no file system
    #[arg(long)]
    allow_raw_writes: bool,
    #[command(flatten)]
    judging: crate::report::Judging,
    #[command(flatten)]
    strictness: crate::result::Strictness,
    /// Accepted for SuperBench's sake: there is never a container
    #[arg(long, hide = true)]
    no_docker: bool,
}

/// The site as its nodes show it. `by_node` has what each said of itself.
fn site(
    flags: &Flags,
    request: &Request,
    transport: &Transport,
    by_node: &[Option<&NodeInfo>],
) -> Result<Site> {
    Ok(Site {
        allow_raw_writes: flags.allow_raw_writes,
        interval: flags.duration.map(soak::interval),
        ..site::describe(request, transport, by_node)?
    })
}

/// The files of the MPI programs that these steps run.
fn programs(steps: &[Step]) -> Vec<&'static str> {
    // The nodes may have more adapters or GPUs than this machine.
    let running = steps
        .iter()
        .filter(|step| step.skip.is_none() || step.misfit().is_some());
    let programs = running.filter_map(|step| step.benchmark.known.program());
    programs.map(|program| program.file).unique().collect()
}

/// The most steps that a plan takes under Slurm, if no node fails and none is measured again.
fn slurm_steps(steps: &[Step], nodes: usize) -> usize {
    let of_jobs: usize = steps.iter().map(Step::slurm_steps).sum();
    of_jobs + suite::execute::trial_steps(steps) + suite::fleet::steps_to_reach(nodes)
}

fn warn_of_many_steps(count: usize) {
    if count > slurm::USUAL_MAX_STEP_COUNT {
        warn(format_args!(
            "this takes about {count} job steps; past Slurm's MaxStepCount, which is usually {}, \
             nodes will seem lost, and --resume in a new job goes on",
            slurm::USUAL_MAX_STEP_COUNT
        ));
    }
}

fn how_to_resume(path: &Path) -> String {
    format!(
        "`shakedown run --resume --output-dir {}` goes on",
        path.display()
    )
}

pub fn run(mut flags: Flags) -> Result<ExitCode> {
    let environment = Environment::capture();
    let (request, path) = request::gather(&flags, &environment)?;
    if flags.resume {
        match (Soak::read(&path)?, flags.duration) {
            (Some(soak), None) => flags.duration = Some(soak.asked_seconds),
            (None, Some(_)) => bail!("the run in {} had no --duration", path.display()),
            _ => {}
        }
    }
    match measure(&flags, &request, &path)? {
        Some(run) => closing::conclude(&flags, &run),
        None => Ok(ExitCode::SUCCESS),
    }
}

/// A run that is over, or was interrupted.
struct Measured {
    folder: Folder,
    results: Results,
    was_interrupted: bool,
}

/// Checks a request, and carries it out in the folder at a path unless it is a dry run.
fn measure(flags: &Flags, request: &Request, path: &Path) -> Result<Option<Measured>> {
    let transport = site::transport(&request.hosts, &Environment::capture())?;
    let config = Config::read(&request.config)?;
    for warning in &config.warnings {
        warn(warning);
    }

    let baseline = flags.baseline.as_deref().map(Baseline::read).transpose()?;

    // Planning as if the nodes were like this machine finds every refusal before anything runs.
    let here = crate::node::Reading::default().take(Extent::Whole)?;
    let assumed = Site {
        cores: here.allowed_cores.max(2),
        ..site(
            flags,
            request,
            &transport,
            &vec![Some(&here); request.hosts.len()],
        )?
    };
    let steps = plan(&config, &assumed)?;
    let checked = judging::check(&flags.judging, &steps)?;
    if transport == Transport::Srun {
        let count = slurm_steps(&steps, request.hosts.len());
        warn_of_many_steps(count);
        if flags.dry_run {
            print(format_args!(
                "# up to {count} job steps, on nodes like this one\n"
            ));
        }
    }
    if flags.dry_run {
        dry::print(flags, &steps, request, &here)?;
        return Ok(None);
    }

    let stop = site::stop_on_signals()?;
    let folder = if flags.resume {
        Folder::open(path)?
    } else {
        Folder::create(path, request)?
    };
    checked.keep(&folder)?;
    if let Some(baseline) = &baseline {
        health::keep_baseline(&folder, baseline)?;
    }
    let mut fleet = Fleet::new(
        request.hosts.clone(),
        transport.clone(),
        flags.max_parallel.into(),
        stop,
    )?;
    fleet.survey(&programs(&steps), &flags.nodes.copy_to)?;
    let infos: Vec<Option<&NodeInfo>> = fleet.infos.iter().map(Option::as_ref).collect();
    let mut site = site(flags, request, &transport, &infos)?;
    rails::warn_of_unused(request, &site.rails);
    let execution = Execution {
        hosts: &request.hosts,
        fleet: &fleet,
        folder: &folder,
        monitor: config.monitor,
        timeout: flags.timeout.into(),
    };
    let stopped = || {
        format!(
            "the run stopped; finished results are kept, and {}",
            how_to_resume(path)
        )
    };
    if let Some(rails) = execution.try_rails(&plan(&config, &site)?) {
        site.rails = rails;
    }
    if !fleet.is_stopping() {
        rails::keep(&folder, &site.rails)?;
    }
    let steps = plan(&config, &site)?;
    let results = execute(flags, &execution, request, &steps).with_context(stopped)?;
    Ok(Some(Measured {
        was_interrupted: fleet.is_stopping(),
        folder,
        results,
    }))
}

/// Runs the steps, and then again what they leave in doubt.
fn execute(
    flags: &Flags,
    execution: &Execution,
    request: &Request,
    steps: &[Step],
) -> Result<Results> {
    let folder = execution.folder;
    health::save_before(execution)?;
    health::warn_of_leftovers(execution);
    if let Some(seconds) = flags.duration {
        if soak::run(execution, steps, seconds)? {
            folder.finish()?;
        }
        return Results::read(folder.path());
    }
    let has_new_jobs = execution.run(steps)?;
    recheck::discard_stale(folder, has_new_jobs)?;
    if has_new_jobs || !record::folder::is_finished(folder.path()) {
        health::read_after(execution, |_, _| ())?;
    }
    if execution.fleet.is_stopping() {
        return Results::read(folder.path());
    }
    folder.finish()?;
    let mut results = Results::read(folder.path())?;
    let tolerance = flags.strictness.tolerance;
    let runs = flags.rechecks.into();
    if recheck::run(execution, request, steps, &results, tolerance, runs)? {
        results.read_recheck(folder.path())?;
    }
    Ok(results)
}
