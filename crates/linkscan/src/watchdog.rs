//! A deadline for pairs of ranks, kept by a second thread while the first may be stuck inside MPI.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(200);

/// The pairs that are being waited for, and since when.
pub struct Watchdog(Mutex<(Instant, Vec<Option<[usize; 2]>>)>);

impl Watchdog {
    /// Runs `work`. If pairs outlast the deadline, calls `stalled` with them and ends the job with status 1.
    pub fn during<T>(
        deadline: Duration,
        stalled: impl FnOnce(&[[usize; 2]]) + Send,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let (watchdog, (working, done)) = (
            &Self(Mutex::new((Instant::now(), Vec::new()))),
            mpsc::channel::<()>(),
        );
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    // The lock is kept to the end, so a pair that wakes up goes no further.
                    let state = watchdog.0.lock().expect("a panic ends the job");
                    let late = Vec::from_iter(
                        state
                            .1
                            .iter()
                            .flatten()
                            .copied()
                            .filter(|_| state.0.elapsed() > deadline),
                    );
                    if !late.is_empty() {
                        stalled(&late);
                        harness::abort(1);
                    }
                }
            });
            let _working = working;
            work(watchdog)
        })
    }

    /// Starts the deadline afresh, for these pairs.
    pub fn watch(&self, pairs: Vec<[usize; 2]>) {
        *self.0.lock().expect("a panic ends the job") =
            (Instant::now(), pairs.into_iter().map(Some).collect());
    }

    /// One of them is done.
    pub fn clear(&self, place: usize) {
        self.0.lock().expect("a panic ends the job").1[place] = None;
    }
}
