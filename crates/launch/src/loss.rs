//! What a launcher's last words say of the node that ended its job.

use crate::{hydra, open_mpi, slurm};

/// A rank that a signal ended, or a launcher's helper that went away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The launcher's name for the node.
    pub host: String,
    /// What happened there.
    pub what: String,
}

impl Loss {
    pub(crate) fn of_rank(host: &str, signal: &str) -> Self {
        Self {
            host: host.to_owned(),
            what: format!("a rank there was ended by a signal ({signal})"),
        }
    }

    /// The first loss that a job's log tells of, whichever launcher wrote it.
    pub fn in_log(log: &str) -> Option<Self> {
        open_mpi::loss(log)
            .or_else(|| hydra::loss(log))
            .or_else(|| slurm::loss(log))
    }
}

/// The first word after a marker.
pub(crate) fn word_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker)?.1.split_whitespace().next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_names_its_node_and_an_exit_status_does_not() {
        for (log, host) in [
            (
                "mpirun noticed that process rank 2 with PID 0 on node n3 exited on\nsignal 9 \
                 (Killed).",
                Some("n3"),
            ),
            (
                "  HNP daemon   : [[7,0],0] on node n1\n  Remote daemon: [[7,0],2] on node n3\n",
                Some("n3"),
            ),
            (
                "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   PID 7 RUNNING AT \
                 n3\n=   EXIT CODE: 9\nYOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed \
                 (signal 9)",
                Some("n3"),
            ),
            ("=   PID 7 RUNNING AT n3\n=   EXIT CODE: 1\n", None),
            (
                "srun: error: n3: task 2: Killed\nsrun: error: n1: task 0: Killed",
                Some("n3"),
            ),
            (
                "srun: error: n3: task 2: Exited with exit code 1\nsrun: error: n1: task 0: Killed",
                None,
            ),
            ("pingpong: rank 1 on n2 has made no progress", None),
        ] {
            let found = Loss::in_log(log);
            assert_eq!(found.as_ref().map(|loss| &*loss.host), host, "{log}");
        }
    }
}
