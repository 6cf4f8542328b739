//! Host files: Open MPI's (`slots=`), MPICH's (`host:n`) and PBS's (a name for each rank).

use super::{Topology, cray_ex, head, pattern};
use crate::Result;

/// Whether the first line is a plain host's name, with or without a count of ranks.
pub fn recognises(text: &str) -> bool {
    // An entry is `[user@]host[:ranks[:options]]`, and then any number of `key=value`.
    let entry =
        pattern!(r"^(?:[\w.-]+@)?\w[\w.-]{0,254}(?::\d+(?::\S+)?)?(?:\s+[\w-]+\s*=\s*\S+)*$");
    head(text)
        .lines()
        .next()
        .is_some_and(|line| entry.is_match(line))
}

pub fn read(text: &str) -> Result<Topology> {
    let hosts = base::hosts::names(&base::hosts::parse(text)?);
    if hosts.iter().all(|host| cray_ex::recognises(host)) {
        return cray_ex::topology(&hosts, None);
    }
    let warning =
        "a host file says nothing of switches, so all hosts are taken to share one".to_owned();
    Ok(Topology {
        source: "hostfile",
        warnings: vec![warning],
        ..Topology::none(&hosts)
    })
}
