//! `shakedown run`.

mod closing;
mod request;

use anyhow::{Context, Result};
use nodebench::NodeInfo;
use request::Allocation;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use suite::catalog::Known;
use suite::config::Config;
use suite::execute::Execution;
use suite::fleet::Fleet;
use suite::folder::{Folder, Request};
use suite::plan::{Site, Step, plan};

/// A shell's status for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;
const USUAL_MAX_STEP_COUNT: usize = 40_000;

#[derive(clap::Args)]
pub struct Flags {
    /// A SuperBench config, or the built-in suite quick or acceptance [default: quick]
    #[arg(short, long, value_name = "CONFIG")]
    config_file: Option<PathBuf>,
    /// Set a value of the config by its dotted path, such as superbench.enable=cpu-stream
    #[arg(short = 'C', long, value_name = "KEY=VALUE", num_args = 1..)]
    config_override: Vec<String>,
    /// The nodes: an Ansible INI inventory, or a name on each line [default: the allocation, else this machine]
    #[arg(short = 'f', long, value_name = "FILE")]
    host_file: Option<PathBuf>,
    /// The nodes, such as n1,n[3-8]
    #[arg(short = 'l', long, value_name = "LIST", conflicts_with = "host_file")]
    host_list: Option<String>,
    /// ssh's user, where the inventory names none
    #[arg(long, value_name = "USER")]
    host_username: Option<String>,
    /// ssh's private key, where the inventory names none
    #[arg(long, value_name = "FILE")]
    private_key: Option<String>,
    /// The interconnect, for every benchmark that has no topology of its own
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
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
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=8192))]
    max_parallel: u16,
    /// The time for each process of a benchmark that has no timeout of its own
    #[arg(long, value_name = "SECONDS", default_value_t = 7200, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Where the programs are copied on the nodes, if one lacks them
    #[arg(long, value_name = "DIR", default_value = "/tmp")]
    copy_to: PathBuf,
    /// Let disk-benchmark's write tests destroy the data on block devices that are unused and hold no file system
    #[arg(long)]
    allow_raw_writes: bool,
    #[command(flatten)]
    strictness: crate::result::Strictness,
    /// Accepted for SuperBench's sake: there is never a container
    #[arg(long, hide = true)]
    no_docker: bool,
}

/// The site as these of its nodes show it.
fn site<'a>(
    flags: &Flags,
    request: &Request,
    in_allocation: bool,
    infos: impl Iterator<Item = &'a NodeInfo> + Clone,
) -> Site {
    let mpirun = infos.clone().find_map(|info| info.mpirun.clone());
    let plugin = mpirun
        .as_ref()
        .map(|mpirun| if mpirun.is_open_mpi() { "pmix" } else { "pmi2" }.to_owned());
    let plugin = std::env::var("SLURM_MPI_TYPE").ok().or(plugin);
    Site {
        hosts: request.hosts.clone(),
        cores: infos.map(|info| info.allowed_cores).min().unwrap_or(1),
        mpirun,
        srun: in_allocation.then(|| {
            plugin
                .iter()
                .map(|plugin| format!("--mpi={plugin}"))
                .collect()
        }),
        inherited: suite::fleet::inherited(),
        topology: request.topology.clone(),
        allow_raw_writes: flags.allow_raw_writes,
    }
}

/// The files of the MPI programs that these steps run.
fn programs(steps: &[Step]) -> Vec<&'static str> {
    let program = |step: &Step| match step.benchmark.known {
        Known::Program(program) if step.skip.is_none() => Some(program.command[0]),
        _ => None,
    };
    Vec::from_iter(std::collections::BTreeSet::from_iter(
        steps.iter().filter_map(program),
    ))
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let allocation = Allocation::find()?;
    let (request, path) = request::gather(flags, allocation.as_ref())?;
    let by_srun = allocation.is_some_and(|allocation| allocation.holds(&request.hosts));
    let config = Config::read(&request.config)?;
    config
        .warnings
        .iter()
        .for_each(|warning| eprintln!("shakedown: warning: {warning}"));

    // Planning as if the nodes were like this machine finds every refusal before anything runs.
    let here = NodeInfo::here();
    let assumed = Site {
        cores: here.allowed_cores.max(2),
        ..site(flags, &request, by_srun, [&here].into_iter())
    };
    let steps = plan(&config, &assumed)?;
    let sruns: usize = steps.iter().map(Step::tasks_in_all).sum();
    if by_srun && sruns > USUAL_MAX_STEP_COUNT {
        eprintln!(
            "shakedown: warning: this takes about {sruns} job steps; past Slurm's MaxStepCount, which is usually {USUAL_MAX_STEP_COUNT}, nodes will seem lost, and --resume in a new job goes on"
        );
    }
    if flags.dry_run {
        let (mut out, programs) = (
            std::io::BufWriter::new(std::io::stdout()),
            suite::agent::programs_folder()?,
        );
        let here = Some(&here).filter(|_| request.hosts.iter().all(|host| host.is_local));
        let _ = steps
            .iter()
            .try_for_each(|step| step.print(&mut out, here, &programs));
        return Ok(ExitCode::SUCCESS);
    }

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // A second signal does not wait. The agents still end their processes, since their stdin closes.
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let folder = if flags.resume {
        Folder::open(&path)
    } else {
        Folder::create(&path, &request)
    }?;
    let mut fleet = Fleet::new(
        request.hosts.clone(),
        by_srun,
        flags.max_parallel.into(),
        stop,
    )?;
    fleet.survey(&programs(&steps), &flags.copy_to)?;
    let site = site(flags, &request, by_srun, fleet.infos.iter().flatten());
    let execution = Execution {
        hosts: &request.hosts,
        fleet: &fleet,
        folder: &folder,
        monitor: config.monitor,
        timeout: flags.timeout.into(),
    };
    let resume = format!(
        "`shakedown run --resume --output-dir {}` goes on",
        path.display()
    );
    execution
        .run(&plan(&config, &site)?)
        .with_context(|| format!("the run stopped; finished results are kept, and {resume}"))?;

    let has_failures = closing::print(&folder, &request.hosts);
    if fleet.is_stopping() {
        crate::print(format_args!("Interrupted; {resume}\n"));
        return Ok(ExitCode::from(INTERRUPTED));
    }
    folder.finish()?;
    let tolerance = flags.strictness.tolerance;
    let report::Written { verdict, .. } = report::write(
        &path,
        &report::Options {
            reference: None,
            accept: None,
            disclosure: None,
            tolerance,
        },
    )?;
    crate::print(format_args!(
        "The report is {}\n",
        path.join("report.html").display()
    ));
    crate::print(format_args!("\n{verdict}"));
    Ok(ExitCode::from(u8::from(
        has_failures || (flags.strictness.strict && !verdict.is_clean()),
    )))
}
