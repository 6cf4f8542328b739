//! How far a run has come, on stderr: a bar on a terminal, and a line for each step anywhere.

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::time::{Duration, Instant};

/// So many guessed seconds weigh as much as the guess itself in the estimate.
const TRUST: f64 = 10.0;

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    /// Guessed seconds: of the work that is left, and of the work that has run.
    left: f64,
    done: f64,
}

impl Progress {
    pub fn new(seconds: f64) -> Self {
        let style =
            ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos}/{len} jobs, {msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_secs(1));
        Self {
            bar,
            started: Instant::now(),
            left: seconds,
            done: 0.0,
        }
    }

    /// The guesses, corrected by how they have held so far.
    fn estimate(&self) -> String {
        let pace = (self.started.elapsed().as_secs_f64() + TRUST) / (self.done + TRUST);
        let left = Duration::try_from_secs_f64(self.left.max(1.0) * pace)
            .unwrap_or(Duration::from_secs(u32::MAX.into()));
        format!("about {} left", HumanDuration(left))
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| {
            drop(std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{line}\n").as_bytes(),
            ))
        });
    }

    pub fn start_step(&self, number: usize, steps: usize, name: &str) {
        self.say(&format!("[{number}/{steps}] {name} ({})", self.estimate()));
    }

    pub fn start_round(&self, number: usize, rounds: usize, jobs: usize) {
        self.bar.set_length(jobs as u64);
        self.bar.set_position(0);
        self.bar
            .set_message(format!("round {number} of {rounds}, {}", self.estimate()));
    }

    pub fn job_done(&self) {
        self.bar.inc(1);
    }

    pub fn round_done(&mut self, seconds: f64, ran: bool) {
        self.left -= seconds;
        self.done += if ran { seconds } else { 0.0 };
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
