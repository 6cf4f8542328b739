//! Before a run's verdict, its doubtful parts are measured again beside good ones. That is a small
//! run of its own, in a folder within the run's.

use analysis::{Results, peers};
use anyhow::Result;
use itertools::Itertools;
use record::folder::{self, Folder, RECHECK, Request};
use suite::execute::Execution;
use suite::plan::Step;

/// Removes a recheck that was cut short, or whose run has gone on since.
pub fn discard_stale(run: &Folder, has_new_jobs: bool) -> Result<()> {
    let path = run.path().join(RECHECK);
    if path.exists() && (has_new_jobs || !folder::is_finished(&path)) {
        std::fs::remove_dir_all(path)?;
    }
    Ok(())
}

/// Measures each doubtful part so many more times. Says whether there was any.
pub fn run(
    execution: &Execution,
    request: &Request,
    steps: &[Step],
    results: &Results,
    tolerance: f64,
    runs: usize,
) -> Result<bool> {
    if runs == 0 {
        return Ok(false);
    }
    let wanted = peers::diagnose(results, tolerance).rechecks;
    // Nodes that share a machine would slow each other down.
    let machines = execution.fleet.infos.iter().flatten();
    let in_turn = !machines.map(|info| &info.machine).all_unique();
    let mut again = Vec::new();
    for step in steps {
        if let Some(parts) = wanted.get(&step.name) {
            again.extend(step.again(parts.good.iter().chain(&parts.doubtful), runs, in_turn));
        }
    }
    if again.is_empty() {
        return Ok(false);
    }

    eprintln!("Measuring doubtful parts again, beside good ones");
    let folder = Folder::create(&execution.folder.path().join(RECHECK), request)?;
    let execution = Execution {
        folder: &folder,
        monitor: None,
        ..*execution
    };
    execution.run(&again)?;
    if !execution.fleet.is_stopping() {
        folder.finish()?;
    }
    Ok(true)
}
