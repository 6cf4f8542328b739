//! A deadline for pairs of nodes, kept by a second thread while the first may be stuck inside MPI.

use linkscan::Pair;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(200);

struct Waiting {
    since: Instant,
    /// A pair that is done becomes `None`.
    pairs: Vec<Option<Pair>>,
}

pub struct Watchdog {
    waiting: Mutex<Waiting>,
}

impl Watchdog {
    /// Runs `work`. If pairs outlast the deadline, calls `stalled` with them and ends the job with
    /// status 1.
    pub fn during<T>(
        deadline: Duration,
        stalled: impl FnOnce(&[Pair]) + Send,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let watchdog = &Self {
            waiting: Mutex::new(Waiting {
                since: Instant::now(),
                pairs: Vec::new(),
            }),
        };
        if harness::IS_SIMULATED {
            return work(watchdog);
        }
        // Nothing is sent. The thread ends when the sender is dropped.
        let (working, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    // The lock is kept to the end, so a pair that wakes up goes no further.
                    let waiting = watchdog.lock();
                    let late: Vec<Pair> = waiting.pairs.iter().flatten().copied().collect();
                    if !late.is_empty() && waiting.since.elapsed() > deadline {
                        stalled(&late);
                        harness::abort(1);
                    }
                }
            });
            let result = work(watchdog);
            drop(working);
            result
        })
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("a panic ends the job")
    }

    /// Starts the deadline afresh, for these pairs.
    pub fn watch(&self, pairs: &[Pair]) {
        *self.lock() = Waiting {
            since: Instant::now(),
            pairs: pairs.iter().copied().map(Some).collect(),
        };
    }

    /// Says that one of them is done.
    pub fn clear(&self, place: usize) {
        self.lock().pairs[place] = None;
    }
}
