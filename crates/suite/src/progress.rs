//! How far a run has come, on stderr: a bar on a terminal, and a line for each step anywhere.

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::io::Write;
use std::time::{Duration, Instant};

/// The estimate starts as if so many seconds of work had taken just as long as was guessed, so that
/// the first short job does not swing it.
const PRIOR_SECONDS: f64 = 10.0;
/// An estimate that is too long to represent becomes this.
const LONGEST_ESTIMATE: Duration = Duration::from_secs(u32::MAX as u64);

/// A time such as `3 minutes`.
pub fn in_words(seconds: f64) -> HumanDuration {
    HumanDuration(Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST_ESTIMATE))
}

pub(crate) struct Progress {
    bar: ProgressBar,
    started: Instant,
    /// The seconds that were guessed for the work that is left.
    guessed_left: f64,
    /// The seconds that were guessed for the work that has run.
    guessed_done: f64,
}

impl Progress {
    /// The progress of a run that is guessed to take so many seconds.
    pub fn new(seconds: f64) -> Self {
        let style =
            ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos}/{len} jobs, {msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_secs(1));
        Self {
            bar,
            started: Instant::now(),
            guessed_left: seconds,
            guessed_done: 0.0,
        }
    }

    /// Replaces the guesses, in a run that has a set time.
    pub fn set_left(&mut self, seconds: f64) {
        self.guessed_left = seconds;
        self.guessed_done = self.started.elapsed().as_secs_f64();
    }

    /// The guesses, corrected by how they have held so far.
    fn estimate(&self) -> String {
        let elapsed = self.started.elapsed().as_secs_f64();
        let pace = (elapsed + PRIOR_SECONDS) / (self.guessed_done + PRIOR_SECONDS);
        let seconds = self.guessed_left.max(1.0) * pace;
        format!("about {} left", in_words(seconds))
    }

    /// Prints a line above the bar. A stderr that is closed does not stop the run.
    pub fn say(&self, line: &str) {
        let line = format!("{line}\n");
        self.bar.suspend(|| {
            let _ = std::io::stderr().write_all(line.as_bytes());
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

    /// Counts a round's guessed seconds. One that was skipped or done before says nothing of the
    /// pace.
    pub fn round_done(&mut self, seconds: f64, ran: bool) {
        self.guessed_left -= seconds;
        if ran {
            self.guessed_done += seconds;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
