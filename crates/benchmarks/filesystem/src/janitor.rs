//! Removes the job's folder, however the job ends.
//!
//! A launcher may kill its ranks a second after Ctrl-C. So the removal is left to a process outside
//! the job, which begins when rank 0 closes a pipe or dies.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Other ranks may still be making files at the first try.
const SCRIPT: &str = r#"
trap '' HUP INT TERM PIPE
read -r _
for _ in 1 2 3 4 5 6 7 8 9 10; do
    rm -rf -- "$1" 2>/dev/null && exit
    sleep 1
done
exit 1"#;
/// Slurm ends the janitor with the job's last rank, and kills ranks 30 s after it asks them to end.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

static JANITOR: Mutex<Option<Child>> = Mutex::new(None);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// Starts the janitor of a folder, on rank 0.
pub fn hire(folder: &Path) -> io::Result<()> {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", SCRIPT, "janitor"])
        .arg(folder)
        // A suite ends whatever has its token.
        .env_remove(launch::task::TOKEN_VARIABLE)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    *JANITOR.lock().expect("no thread panics with it") = Some(command.spawn()?);
    Ok(())
}

/// Has the folder removed, and says whether that worked.
pub fn clean_up() -> bool {
    let Some(mut janitor) = JANITOR.lock().expect("no thread panics with it").take() else {
        return true;
    };
    // Waiting closes the pipe.
    janitor.wait().is_ok_and(|status| status.success())
}

/// After a signal, this rank does no more work, and ends when the folder has gone.
pub fn stop_on_signals(folder: PathBuf) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        let signal = signals.forever().next().unwrap_or(SIGTERM);
        IS_STOPPING.store(true, Ordering::Relaxed);
        std::thread::spawn(clean_up);
        let start = Instant::now();
        while folder.exists() && start.elapsed() < LONGEST_WAIT {
            std::thread::sleep(POLL_INTERVAL);
        }
        signal_hook::low_level::exit(128 + signal)
    });
    Ok(())
}

/// Does not return once a signal has come.
pub fn halt_if_stopping() {
    while IS_STOPPING.load(Ordering::Relaxed) {
        std::thread::park();
    }
}
