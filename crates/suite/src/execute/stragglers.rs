//! The jobs of one round do the same work, so one that takes many times as long as the rest is
//! stuck.

use std::sync::Mutex;
use std::time::Duration;

const LEAST_WAIT: Duration = Duration::from_secs(90);
const TIMES_AS_LONG: u32 = 10;

#[derive(Default)]
struct Finished {
    count: usize,
    longest: Duration,
}

/// The times of a round's jobs.
pub struct Pace {
    jobs: usize,
    finished: Mutex<Finished>,
}

impl Pace {
    pub fn new(jobs: usize) -> Self {
        Self {
            jobs,
            finished: Mutex::default(),
        }
    }

    /// Notes the time of a job that passed.
    pub fn add(&self, time: Duration) {
        let mut finished = self.finished.lock().expect("no thread panics with it");
        finished.count += 1;
        finished.longest = finished.longest.max(time);
    }

    /// Says so, if a job that has run for this long is stuck.
    pub fn overdue(&self, time: Duration) -> Option<String> {
        let finished = self.finished.lock().expect("no thread panics with it");
        let limit = LEAST_WAIT.max(TIMES_AS_LONG * finished.longest);
        if 2 * finished.count < self.jobs || time < limit {
            return None;
        }
        Some(format!(
            "it was stuck: it ran for over {} s, and {} of its peers for {} s at most",
            limit.as_secs(),
            finished.count,
            finished.longest.as_secs() + 1
        ))
    }
}
