//! `shakedown history`.

use crate::{print, warn};
use analysis::history::{History, Snapshot};
use analysis::{Results, peers};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use record::folder::holds_run;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MAX_RUNS: usize = 300;
/// A large run takes gigabytes while it is read.
const MOST_THREADS: usize = 4;

#[derive(clap::Args)]
pub struct Flags {
    /// Runs' folders, or folders that hold them
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Also show every figure of these nodes, such as n1,n[3-8]
    #[arg(long, value_name = "LIST")]
    nodes: Option<String>,
    /// Where to write the page
    #[arg(long, value_name = "FILE", default_value = "history.html")]
    page: PathBuf,
    /// The least change of a part that counts. The fleet's counts from half of it
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = base::text::share)]
    tolerance: f64,
}

/// The runs in a folder, or else the folder itself.
fn runs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let cannot = || folder.display().to_string();
    let mut runs = Vec::new();
    if !holds_run(folder) {
        for entry in folder.read_dir().with_context(cannot)? {
            let path = entry?.path();
            if holds_run(&path) {
                runs.push(path.canonicalize()?);
            }
        }
    }
    if runs.is_empty() {
        runs.push(folder.canonicalize().with_context(cannot)?);
    }
    Ok(runs)
}

fn read(folder: &Path) -> Result<Snapshot> {
    let tolerance = crate::report::Tolerance::default().of(folder);
    let results = Results::read(folder)?;
    let verdict = peers::diagnose_folder(folder, &results, tolerance)?;
    let mut snapshot = Snapshot::new(&results, &verdict);
    if let Ok(request) = record::folder::Request::read(folder)
        && !request.started.is_empty()
    {
        snapshot.started = request.started;
    }
    Ok(snapshot)
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let nodes = match &flags.nodes {
        Some(list) => base::hostlist::expand(list).context("--nodes")?,
        None => Vec::new(),
    };
    let mut folders = Vec::new();
    for folder in &flags.folders {
        folders.extend(runs_in(folder)?);
    }
    let folders = folders.into_iter().unique().collect_vec();
    ensure!(
        folders.len() <= MAX_RUNS,
        "these are {} runs, and a history takes {MAX_RUNS}",
        folders.len()
    );

    let threads = std::thread::available_parallelism()?
        .get()
        .min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?;
    let all: Vec<Result<Snapshot>> =
        pool.install(|| folders.par_iter().map(|folder| read(folder)).collect());
    let mut runs = Vec::new();
    for (folder, snapshot) in folders.iter().zip(all) {
        match snapshot {
            Ok(snapshot) => runs.push(snapshot),
            Err(error) => warn(format_args!("{} is left out: {error:#}", folder.display())),
        }
    }
    ensure!(!runs.is_empty(), "there is no run to show");
    let page = report::history(&History::new(runs, flags.tolerance), &nodes)?;
    record::replace(&flags.page, page.html)?;
    print(format_args!(
        "{}\nThe page is {}\n",
        page.text,
        flags.page.display()
    ));
    Ok(ExitCode::SUCCESS)
}
