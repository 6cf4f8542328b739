//! The commands that take a node out of a scheduler's service, and put it back.

use crate::{SCHEDULERS, Scheduler};

/// A scheduler's two commands, as words in which `{host}` and `{reason}` are filled in.
#[derive(Clone, Copy)]
pub struct Draining(&'static Scheduler);

const MAX_REASON_CHARACTERS: usize = 160;

/// Whether a scheduler would read a name as one host, and not as a list, a flag or all of them.
pub fn is_one_host(name: &str) -> bool {
    let is_special = |c: char| c.is_whitespace() || c.is_control() || "[],=\"'*{}".contains(c);
    !name.is_empty()
        && !name.starts_with(['-', '/'])
        && !name.contains(is_special)
        && !name.eq_ignore_ascii_case("all")
}

fn fill(words: &[&str], host: &str, reason: &str) -> Option<Vec<String>> {
    if !is_one_host(host) {
        return None;
    }
    let reason = reason.replace(|c: char| c.is_control() || c == '"', " ");
    let reason = format!("{reason:.MAX_REASON_CHARACTERS$}");
    let fill = |word: &&str| word.replace("{host}", host).replace("{reason}", &reason);
    Some(words.iter().map(fill).collect())
}

impl Draining {
    /// The schedulers' names.
    pub fn names() -> Vec<&'static str> {
        SCHEDULERS.iter().map(|scheduler| scheduler.name).collect()
    }

    /// The scheduler of this name, or else Slurm.
    pub fn of(name: Option<&str>) -> Self {
        let named = SCHEDULERS
            .iter()
            .find(|scheduler| Some(scheduler.name) == name);
        Self(named.copied().unwrap_or(&crate::slurm::SCHEDULER))
    }

    /// The command that keeps new jobs off a host, unless its name is not [`is_one_host`].
    pub fn drain(self, host: &str, reason: &str) -> Option<Vec<String>> {
        fill(self.0.drain, host, &format!("shakedown: {reason}"))
    }

    /// The command that undoes that.
    pub fn resume(self, host: &str) -> Option<Vec<String>> {
        fill(self.0.resume, host, "")
    }
}

/// A command as a shell would take it.
pub fn display(words: &[String]) -> String {
    let mut process = crate::Process::default();
    process.args(words.iter().map(String::as_str));
    process.display("".as_ref())
}
