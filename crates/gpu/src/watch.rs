//! Ends a wait for a GPU that a collective's lost or frozen peer would make endless.
//!
//! The program's thread waits inside the vendor's library, where nothing can interrupt it. So a
//! second thread looks on. When the network has failed, or one wait has lasted too long, it notes the
//! cause and aborts the collectives. The wait then ends, and gives that cause.

use crate::{Error, Result};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(100);
/// The time that an abort gets to end the wait, before the whole process is ended.
const GRACE: Duration = Duration::from_secs(5);

/// The numbers of waits that have begun, and that have ended.
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);
/// Why the collectives were aborted. Nothing that a GPU gives after that can be trusted.
static CAUSE: OnceLock<String> = OnceLock::new();

/// Fails if the collectives have been aborted.
pub fn require_no_abort() -> Result<()> {
    match CAUSE.get() {
        Some(cause) => Err(Error::Failed(cause.clone())),
        None => Ok(()),
    }
}

/// Makes a call that may wait for other ranks.
pub fn waiting<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    BEGUN.fetch_add(1, Ordering::SeqCst);
    let result = call();
    ENDED.fetch_add(1, Ordering::SeqCst);
    require_no_abort()?;
    result
}

/// What a watch looks after.
pub trait Watched: Send + 'static {
    /// What has gone wrong in the background, if anything.
    fn fault(&self) -> Option<String>;
    /// Makes its work on the GPUs end.
    fn abort(&self);
}

/// The second thread, which ends when this is dropped.
pub struct Watch {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Watch {
    /// `stall` says what a wait that outlasts the deadline means.
    pub fn start(watched: impl Watched, deadline: Duration, stall: String) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut ended = ENDED.load(Ordering::SeqCst);
            let mut since = Instant::now();
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                // It acts only during a wait, so the other thread is not starting new work.
                let is_in_same_wait =
                    BEGUN.load(Ordering::SeqCst) > ended && ENDED.load(Ordering::SeqCst) == ended;
                if !is_in_same_wait {
                    ended = ENDED.load(Ordering::SeqCst);
                    since = Instant::now();
                } else if let Some(fault) = watched.fault() {
                    return give_up(&watched, fault, ended);
                } else if since.elapsed() >= deadline {
                    return give_up(&watched, stall, ended);
                }
            }
        });
        Self {
            stop,
            thread: Some(thread),
        }
    }
}

fn give_up(watched: &impl Watched, cause: String, ended: u64) {
    let cause = CAUSE.get_or_init(|| cause);
    // A wait that ended just now did not see the cause, and its thread may be using the library.
    if ENDED.load(Ordering::SeqCst) != ended {
        return;
    }
    // The abort may itself hang.
    std::thread::spawn(move || {
        std::thread::sleep(GRACE);
        if ENDED.load(Ordering::SeqCst) == ended {
            eprintln!("error: {cause}");
            // SAFETY: it takes no pointer. Unlike `exit`, it runs none of the stuck library's code.
            unsafe { libc::_exit(1) }
        }
    });
    watched.abort();
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        // After an abort the thread may still be inside the library, and is left to that.
        if let Some(thread) = self.thread.take()
            && CAUSE.get().is_none()
        {
            let _ = thread.join();
        }
    }
}
