//! Ends a job that has stopped making progress. MPI would wait for ever for a rank that is frozen.
//!
//! Each rank has a thread that counts the seconds since the rank last heard from others. It calls MPI only to end
//! the job, so the program need not ask MPI for threads, which would put locks in the timed calls.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

/// For `--deadline`.
pub const DEFAULT_SECONDS: u64 = 600;

static LIMIT_SECONDS: AtomicU64 = AtomicU64::new(DEFAULT_SECONDS);
static SILENT_SECONDS: AtomicU64 = AtomicU64::new(0);
static IS_IDLE: AtomicBool = AtomicBool::new(false);

/// Sets this rank's deadline.
pub fn set(seconds: u64) {
    LIMIT_SECONDS.store(seconds, Relaxed);
}

/// Says that this rank has heard from others.
pub fn progress() {
    SILENT_SECONDS.store(0, Relaxed);
}

/// Waits for ranks that are at work. An idle rank cannot know how long they need, and leaves the watch to them.
pub(crate) fn excused_if(is_idle: bool, wait: impl FnOnce()) {
    IS_IDLE.store(is_idle, Relaxed);
    wait();
    progress();
    IS_IDLE.store(false, Relaxed);
}

/// Starts the watch. It counts its own ticks, so a job that the scheduler suspends whole loses only one.
pub(crate) fn watch(who: String) {
    std::thread::spawn(move || {
        while IS_IDLE.load(Relaxed)
            || SILENT_SECONDS.fetch_add(1, Relaxed) <= LIMIT_SECONDS.load(Relaxed)
        {
            std::thread::sleep(Duration::from_secs(1));
        }
        let (limit, remedy) = (
            LIMIT_SECONDS.load(Relaxed),
            "a rank or link has stalled, or --deadline is too short",
        );
        let message = format!("{who} has made no progress for {limit} s: {remedy}\n");
        let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
        crate::abort(1)
    });
}
