//! Repeats a plan's steps in turn for a given time. Each time round is one more run of each.

use super::Execution;
use crate::plan::Step;
use crate::progress::Progress;
use anyhow::Result;
use record::folder::JobKey;
use std::time::Instant;

/// A step that gives no record so many times running is left out from then on.
const MOST_EMPTY_RUNS: usize = 3;
/// The run goes on for so many times as long as its summary took to write.
const WORK_PER_SUMMARY: u32 = 50;

impl Execution<'_> {
    /// Runs for so many seconds more, or until the fleet is told to stop or no step is left.
    /// `after_step` is told the seconds so far.
    pub fn run_in_cycles(
        &self,
        steps: &[Step],
        seconds: f64,
        mut after_step: impl FnMut(f64) -> Result<()>,
    ) -> Result<()> {
        let aliases = self.aliases();
        let mut progress = Progress::new(seconds);
        let mut empty_runs = vec![0; steps.len()];
        for (number, step) in steps.iter().enumerate() {
            if let Some(reason) = &step.skip {
                self.skip_step(number, step, reason)?;
                empty_runs[number] = MOST_EMPTY_RUNS;
            }
        }
        let start = Instant::now();
        let mut next_summary = start;
        for (run, number) in (0..).flat_map(|run| (0..steps.len()).map(move |step| (run, step))) {
            let is_over = start.elapsed().as_secs_f64() >= seconds || self.fleet.is_stopping();
            if is_over || empty_runs.iter().all(|&count| count >= MOST_EMPTY_RUNS) {
                break;
            }
            let step = &steps[number];
            let per_run = step.rounds() / step.runs;
            let rounds = run * per_run..(run + 1) * per_run;
            if empty_runs[number] >= MOST_EMPTY_RUNS {
                continue;
            }
            let key = JobKey {
                step: number,
                round: rounds.end - 1,
                job: 0,
            };
            // A soak that is resumed goes on after what it has.
            if self.folder.journal().entry(key)?.is_some() {
                continue;
            }
            progress.set_left(seconds - start.elapsed().as_secs_f64());
            progress.start_step(number + 1, steps.len(), &step.name);
            let has_run = self.run_rounds(number, step, rounds, &aliases, &mut progress)?;
            let Some(entry) = self.folder.journal().entry(key)? else {
                break;
            };
            empty_runs[number] = match (has_run, entry.records.is_empty()) {
                (false, _) => MOST_EMPTY_RUNS,
                (true, true) => empty_runs[number] + 1,
                (true, false) => 0,
            };
            self.folder.journal().sync()?;
            after_step(start.elapsed().as_secs_f64())?;
            if Instant::now() >= next_summary {
                let began = Instant::now();
                self.folder.summarise(self.hosts, &self.fleet.infos)?;
                next_summary = began + WORK_PER_SUMMARY * began.elapsed();
            }
        }
        self.folder.summarise(self.hosts, &self.fleet.infos)
    }
}
