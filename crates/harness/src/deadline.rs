//! Ends a job that has stopped making progress. MPI would wait for ever for a rank that is frozen.
//!
//! Each rank has a thread that counts the seconds since the rank last heard from others. It calls MPI only to end
//! the job, so the program need not ask MPI for threads, which would put locks in the timed calls.

use launch::task::{PROGRESS_FILE, TOKEN_VARIABLE, WATCH_THREAD};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

/// For `--deadline`.
pub const DEFAULT_SECONDS: u64 = 600;

/// Rank 0 tells a suite's driver of its progress at most this often.
const REPORT_SECONDS: u64 = 3;

/// This rank's number, once MPI has started.
static RANK: OnceLock<i32> = OnceLock::new();
static REPORT_FILE: OnceLock<PathBuf> = OnceLock::new();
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

/// Says that MPI has started.
pub(crate) fn begin(rank: i32) {
    let _ = RANK.set(rank);
    progress();
}

/// In a suite's job, tells the driver from now on whether this rank is making progress.
pub(crate) fn report_beside(record: &Path) {
    if std::env::var_os(TOKEN_VARIABLE).is_some() {
        let _ = REPORT_FILE.set(record.with_file_name(PROGRESS_FILE));
        report(0);
    }
}

fn report(tick: u64) {
    if let Some(file) = REPORT_FILE.get() {
        let _ = std::fs::write(file, tick.to_string());
    }
}

/// Returns the limit, once it has passed. It counts its own ticks, so a job that the scheduler
/// suspends whole loses only one.
fn wait_for_silence() -> u64 {
    let mut tick = 0;
    let mut has_progressed = false;
    loop {
        std::thread::sleep(Duration::from_secs(1));
        tick += 1;
        if IS_IDLE.load(Relaxed) {
            continue;
        }
        let silent = SILENT_SECONDS.fetch_add(1, Relaxed);
        let limit = LIMIT_SECONDS.load(Relaxed);
        if silent >= limit {
            return limit;
        }
        has_progressed |= silent == 0;
        if has_progressed && tick % REPORT_SECONDS == 0 {
            report(tick);
            has_progressed = false;
        }
    }
}

/// Starts the watch, before MPI starts.
pub(crate) fn watch(program: &'static str) {
    let thread = std::thread::Builder::new().name(WATCH_THREAD.to_owned());
    let started = thread.spawn(move || {
        let limit = wait_for_silence();
        let host = hardware::machine::host_name();
        let say = |message: String| std::io::stderr().write_all(message.as_bytes());
        let Some(rank) = RANK.get() else {
            let _ = say(format!(
                "{program}: a rank on {host} has waited {limit} s in MPI_Init: it or another has \
                 stalled\n"
            ));
            signal_hook::low_level::exit(1)
        };
        let _ = say(format!(
            "{program}: rank {rank} on {host} has made no progress for {limit} s: it may be waiting \
             for a rank or link that has stalled, or --deadline is too short\n"
        ));
        crate::abort(1)
    });
    started.expect("a thread can be started");
}
