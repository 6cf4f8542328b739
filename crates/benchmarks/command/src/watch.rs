//! Runs a command's launcher, times it, and makes a record of what it prints.

use crate::folder::OwnFolder;
use crate::log::Log;
use crate::reading::Reading;
use crate::{DECLARATION, Directory, Rules, WALL_TIME};
use anyhow::{Context, Result};
use record::{Record, Subject};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

/// A longer line counts as several.
const MAX_LINE_BYTES: u64 = 64 << 10;
const THREADS: &str = "OMP_NUM_THREADS";
const LINES_IN_FLIGHT: usize = 1024;
/// What a program leaves running may keep its output open, and is listened to for so long.
const LAST_LINES: Duration = Duration::from_secs(2);

/// What the driver tells the process that watches a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    /// The job, as far as the driver knows it.
    pub job: record::Job,
    /// Where it runs.
    pub directory: Directory,
    /// How its output is read. It is `None` where another of the job's nodes reports.
    pub rules: Option<Rules>,
    /// Whether the launcher here starts only part of the job.
    pub is_part_of_job: bool,
}

enum Event {
    Line(String),
    Exited(Exit),
}

struct Exit {
    /// As a shell gives it.
    status: u8,
    seconds: f64,
}

fn each_line(source: impl Read, mut take: impl FnMut(String)) -> std::io::Result<()> {
    let mut reader = BufReader::new(source);
    let mut bytes = Vec::new();
    while (&mut reader)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut bytes)?
        > 0
    {
        // A program that shows its progress ends those lines with a carriage return alone.
        let text = String::from_utf8_lossy(&bytes);
        for line in text.trim_end_matches(['\r', '\n']).split('\r') {
            take(line.to_owned());
        }
        bytes.clear();
    }
    Ok(())
}

/// Each stream has a pipe of its own, so that a warning cannot land in the middle of a number.
fn listen(source: impl Read + Send + 'static, sender: SyncSender<Event>) {
    std::thread::spawn(move || {
        each_line(source, |line| {
            let _ = sender.send(Event::Line(line));
        })
    });
}

fn run(words: &[OsString], mut take: impl FnMut(String)) -> Result<Exit> {
    let (program, arguments) = words.split_first().context("there is no program")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    let (sender, events) = sync_channel(LINES_IN_FLIGHT);
    listen(child.stdout.take().expect("it is piped"), sender.clone());
    listen(child.stderr.take().expect("it is piped"), sender.clone());
    std::thread::spawn(move || {
        let status = child.wait().expect("it is our child");
        let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        let _ = sender.send(Event::Exited(Exit {
            status: code as u8,
            seconds: start.elapsed().as_secs_f64(),
        }));
    });

    let exit = loop {
        match events.recv()? {
            Event::Line(line) => take(line),
            Event::Exited(exit) => break exit,
        }
    };
    let end = Instant::now() + LAST_LINES;
    while let Some(left) = end.checked_duration_since(Instant::now())
        && let Ok(Event::Line(line)) = events.recv_timeout(left)
    {
        take(line);
    }
    Ok(exit)
}

fn new_record(brief: &Brief) -> Record {
    let planned = brief.job.clone();
    let mut environment = record::settings_in(launch::Environment::capture().variables());
    if let Ok(threads) = std::env::var(THREADS) {
        environment.insert(THREADS.to_owned(), threads);
    }
    let job = record::Job {
        ranks: planned.ranks,
        hosts: planned.hosts,
        ranks_per_host: planned.ranks_per_host,
        launcher: planned.launcher,
        binding: planned.binding,
        cpu: hardware::machine::cpu_model(),
        environment,
        ..record::Job::starting(planned.command)
    };
    Record::new(DECLARATION.name, job)
}

/// Runs these words, and returns the exit status to pass on. A program that failed without a line
/// that its rules reject has no record, so that the driver looks for a node to blame.
pub fn watch(brief: &Brief, words: &[OsString]) -> Result<(u8, Option<Record>)> {
    // The program gets the same signals. This process outlives it, to save the end of its output.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let no_rules = Rules::default();
    let rules = brief.rules.as_ref().unwrap_or(&no_rules);
    let mut folder = None;
    if rules.has_files() {
        folder = Some(OwnFolder::make(&brief.directory, &rules.files)?);
    }
    let mut record = new_record(brief);
    let mut reading = Reading::new(rules);
    let mut log = Log::default();
    let mut take = |line: String| {
        reading.add_line(&line);
        log.add(line);
    };
    let exit = run(words, &mut take)?;
    if let Some(folder) = &folder {
        for path in folder.results()? {
            each_line(std::fs::File::open(path)?, &mut take)?;
        }
    }
    log.finish();
    if exit.status != 0 && reading.rejection.is_none() {
        return Ok((exit.status, None));
    }

    match reading.finish() {
        Ok(figures) => {
            record.check("output", None);
            record.results = figures.measurements;
            record.warnings = figures.warnings;
        }
        Err(failure) => {
            record.check("output", Some(failure));
            return Ok((exit.status.max(1), Some(record)));
        }
    }
    if brief.rules.is_some() {
        let time = record
            .results
            .push_mut(WALL_TIME.measured(record::WALL_TIME, exit.seconds));
        WALL_TIME.tag(time);
        time.add_to_summary(record::WALL_TIME, exit.seconds);
    }
    if brief.is_part_of_job {
        for figure in &mut record.results {
            figure.set_subject(Subject::Job);
        }
    }
    Ok((0, Some(record)))
}
