//! The processes of this node that belong to an order, which are known by the token in their
//! environment.

use super::Presence;
use launch::task::{TOKEN_VARIABLE, WATCH_THREAD};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// A process may start another while it is being killed, so there are up to so many passes.
const MAX_PASSES: usize = 10;
const PAUSE: Duration = Duration::from_millis(20);
/// A process that is held looks the same after this long.
const SECOND_LOOK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Process(pub Pid);

impl Process {
    fn path(self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0.as_raw_nonzero()).into()
    }

    /// A file of a process that has gone is empty.
    fn read(self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(file)).unwrap_or_default()).into_owned()
    }

    fn variable(self, name: &str) -> Option<String> {
        let environment = self.read("environ");
        let mut variables = environment.split('\0');
        let value = variables.find_map(|one| one.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.to_owned())
    }

    fn status(self, field: &str) -> String {
        let status = self.read("status");
        let mut lines = status.lines();
        let value = lines.find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().trim().to_owned()
    }

    fn parent(self) -> Option<Self> {
        Some(Self(Pid::from_raw(self.status("PPid").parse().ok()?)?))
    }

    /// The text of one file of each of its threads.
    fn of_threads(self, file: &str) -> Vec<String> {
        let threads = fs::read_dir(self.path("task")).into_iter().flatten();
        let read = |thread: fs::DirEntry| fs::read_to_string(thread.path().join(file)).ok();
        threads.flatten().filter_map(read).collect()
    }

    /// Whether a signal or a frozen control group has stopped it.
    fn is_stopped(self) -> bool {
        let place = self.read("wchan");
        self.status("State").starts_with('T')
            || place.contains("freezer")
            || place.contains("refrigerator")
    }

    /// Whether it is stopped, or one of the processes that descend from it is.
    pub fn has_stopped_member(self) -> bool {
        let lists = self.of_threads("children");
        let mut children = lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|number| Pid::from_raw(number.parse().ok()?));
        self.is_stopped() || children.any(|child| Self(child).has_stopped_member())
    }

    /// Why it does not run, if it cannot, with the number of times that it has gone to sleep.
    fn hold(self) -> Option<(&'static str, String)> {
        let why = if self.is_stopped() {
            "frozen"
        } else if self.status("State").starts_with('D') {
            "stuck in the kernel"
        } else {
            return None;
        };
        Some((why, self.status("voluntary_ctxt_switches")))
    }

    /// Several nodes can share a kernel, as containers do, and see each other's processes.
    fn is_on_this_node(self) -> bool {
        let slurm_name = std::env::var(launch::slurm::NODE_NAME).ok();
        let is_elsewhere = |name: String| slurm_name.is_some_and(|own| own != name);
        fs::read_link(self.path("ns/net")).ok() == fs::read_link("/proc/self/ns/net").ok()
            && !self
                .variable(launch::slurm::NODE_NAME)
                .is_some_and(is_elsewhere)
    }
}

/// The processes whose token starts with this, and the launchers' helpers that started them.
fn marked(token: &str) -> Vec<Process> {
    let mut found = Vec::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let number = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok());
        let Some(process) = number.and_then(Pid::from_raw).map(Process) else {
            continue;
        };
        let own_token = process.variable(TOKEN_VARIABLE);
        if own_token.is_some_and(|own| own.starts_with(token)) {
            found.push(process);
            let is_helper = |parent: &Process| launch::is_helper(&parent.status("Name"));
            found.extend(process.parent().filter(is_helper));
        }
    }
    found
}

/// Kills what is left of the orders whose tokens start with this, wherever a launcher has put it.
pub fn kill_marked(token: &str) {
    for _ in 0..MAX_PASSES {
        let mut killed_any = false;
        for process in marked(token) {
            killed_any |= kill_process(process.0, Signal::KILL).is_ok();
        }
        if !killed_any {
            return;
        }
        std::thread::sleep(PAUSE);
    }
}

/// How the processes of another order are doing on this node.
pub fn inspect(token: &str) -> Presence {
    let mut presence = Presence::default();
    let mut held = Vec::new();
    for process in marked(token) {
        if !process.is_on_this_node() {
            continue;
        }
        let threads = process.of_threads("comm");
        if threads.iter().any(|name| name.trim() == WATCH_THREAD) {
            presence.ranks += 1;
        }
        held.extend(process.hold().map(|hold| (process, hold)));
    }
    if !held.is_empty() {
        std::thread::sleep(SECOND_LOOK);
    }
    for (process, hold) in held {
        if !presence.is_frozen && process.hold().as_ref() == Some(&hold) {
            presence.is_frozen = process.is_stopped();
            presence.held = Some(format!("{} was {} there", process.status("Name"), hold.0));
        }
    }
    presence
}
