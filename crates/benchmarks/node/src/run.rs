//! One run of a node benchmark, in this process.

use crate::{Benchmark, Flags, gpus, info};
use anyhow::Result;
use declare::{Declaration, Figure, Settings};
use hardware::machine;
use launch::{Environment, LocalRank};
use record::{Measurement, Record, Skipped, Subject, Suspect};

/// What a benchmark's body is given, and fills in.
pub struct Run<'a> {
    pub settings: &'a Settings,
    pub flags: &'a Flags,
    /// This process's number on its node.
    pub rank: usize,
    /// The number of processes on its node.
    pub ranks: usize,
    /// Whether another process reports the figures that they measure together.
    pub is_silent: bool,
    /// The number among all the node's GPUs of the one that this process took, if that is known.
    pub gpu: Option<usize>,
    pub record: Record,
    declaration: &'a Declaration,
}

impl Run<'_> {
    fn print(&self, line: std::fmt::Arguments) {
        if !self.flags.is_quiet {
            println!("{line}");
        }
    }

    /// Prints and records the parts that it blames, which may be none.
    pub fn name_suspects(&mut self, suspects: &[Suspect]) {
        for suspect in suspects {
            self.print(format_args!("{}", suspect.line()));
        }
        self.record.set_suspects(suspects);
    }

    /// Prints and records a figure under SuperBench's name, and returns it for any further tags.
    pub fn figure(&mut self, name: &str, value: f64, kind: Figure) -> &mut Measurement {
        debug_assert!(
            self.declaration.figures.contains(&kind),
            "{kind:?} is not declared"
        );
        debug_assert!(self.declaration.has_case(name), "{name} is not declared");
        self.print(format_args!("{name} {value:.6} {}", kind.unit));
        let mut figure = kind.measured(name, value);
        figure.hosts = self.record.job.hosts.clone();
        kind.tag(&mut figure);
        figure.add_to_summary(name, value);
        if let Some(node) = self.declaration.node()
            && node.ranks_are_gpus
        {
            match self.gpu {
                Some(number) if self.ranks > 1 => figure.set_subject(Subject::Gpu(number)),
                _ => figure.set_subject(Subject::ProcessGpu),
            };
        }
        self.record.results.push_mut(figure)
    }

    /// A figure of all the processes together. Only one of them reports it.
    pub fn job_figure(&mut self, name: &str, value: f64, kind: Figure) -> Option<&mut Measurement> {
        if self.is_silent {
            return None;
        }
        Some(self.figure(name, value, kind).set_subject(Subject::Job))
    }

    /// A number of the summary that is no measurement. It stands there even when the run fails.
    pub fn fact(&mut self, name: &str, value: usize) {
        self.print(format_args!("{name} {value}"));
        self.record.add_fact(name, value);
    }

    /// Records what a reader should know before trusting the figures.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.record.warnings.push(warning.into());
    }

    /// Records that the figures have SuperBench's names, and must not be held against its own.
    pub fn differs_from_superbench(&mut self, how: &str) {
        self.record.set_detail("comparable_with_superbench", false);
        self.warn(format!("not comparable with SuperBench's figures: {how}"));
    }

    /// Prints and records that a case cannot run here.
    pub fn skip(&mut self, case: &str, reason: &str) {
        self.print(format_args!("# {case}: skipped: {reason}"));
        self.record.skipped.push(Skipped {
            case: case.to_owned(),
            reason: reason.to_owned(),
        });
    }
}

fn describe_job(environment: &Environment) -> record::Job {
    let command = std::env::args_os().map(|word| word.display().to_string());
    record::Job {
        ranks: 1,
        hosts: vec![machine::host_name()],
        ranks_per_host: vec![1],
        host_source: "hostname".to_owned(),
        cpu: machine::cpu_model(),
        environment: record::settings_in(environment.variables()),
        binding: vec![hardware::fold_cpus(&hardware::allowed_cpus())],
        ..record::Job::starting(command.collect())
    }
}

/// This process's place on its node, by the mode `local` or else by torchrun.
fn local_rank(environment: &Environment) -> Result<LocalRank> {
    let by_torchrun = launch::torchrun::local_rank(environment)?;
    let rank = environment
        .count("PROC_RANK")?
        .or(by_torchrun.map(|local| local.rank));
    let size = environment
        .count("PROC_NUM")?
        .or(by_torchrun.and_then(|local| local.size));
    Ok(LocalRank {
        rank: rank.unwrap_or(0),
        size,
    })
}

/// Runs the benchmark of this name within another program, with `KEY=VALUE` arguments.
pub fn run_quietly(name: &str, arguments: &[String]) -> Result<Record> {
    let mut all = crate::BENCHMARKS.iter();
    let benchmark = all
        .find(|one| one.declaration.name == name)
        .expect("it is listed");
    let settings = Settings::from_arguments(&benchmark.declaration.parameters(), arguments)?;
    let flags = Flags {
        is_quiet: true,
        ..Flags::default()
    };
    benchmark.run(&settings, &flags)
}

impl Benchmark {
    /// Runs it in this process. A failure becomes the record's failed check, beside the figures
    /// that came before it.
    pub fn run(&self, settings: &Settings, flags: &Flags) -> Result<Record> {
        let name = self.declaration.name;
        let environment = Environment::capture();
        let local = local_rank(&environment)?;
        let mut run = Run {
            settings,
            flags,
            rank: local.rank,
            ranks: local.size.unwrap_or(1).max(1),
            is_silent: false,
            gpu: None,
            record: Record::new(name, describe_job(&environment)),
            declaration: &self.declaration,
        };
        run.record.set_parameters(&settings.all());
        let cpus = hardware::allowed_cpus().len();
        if let Some(quota) = machine::cpu_quota()
            && quota < cpus
        {
            run.warn(format!(
                "the container has {cpus} CPUs and time for {quota}, so threads may be held up; \
                 give it a cpuset in place of the quota"
            ));
        }
        if let Some(reason) = (self.declaration.needs.lacks)(settings, &info::hardware_only()) {
            run.skip(name, &reason);
            return Ok(run.record);
        }
        match (self.run)(&mut run) {
            Ok(()) => run.record.check("run", None),
            Err(error) => match gpus::reason_to_skip(&error) {
                Some(reason) => run.skip(name, reason),
                None => run.record.check("run", Some(format!("{error:#}"))),
            },
        }
        Ok(run.record)
    }
}
