//! Host files: Open MPI's (`slots=`), MPICH's (`host:n`) and PBS's (a name for each rank).

use super::{Topology, cray_ex, head, pattern};
use crate::error::{quoted, refuse};
use crate::hostlist::MAX_NAMES;
use crate::{Error, Result, text};
use std::collections::HashSet;

fn host(line: &str) -> Option<&str> {
    let entry =
        pattern!(r"^(?:[\w.-]+@)?(\w[\w.-]{0,254})(?::\d+(?::\S+)?)?(?:\s+[\w-]+\s*=\s*\S+)*$")
            .captures(line)?;
    entry.get(1).map(|name| name.as_str())
}

pub fn recognises(text: &str) -> bool {
    head(text).lines().next().and_then(host).is_some()
}

/// The hosts, each once, in the order of their first mention.
pub fn hosts(text: &str) -> Result<Vec<String>> {
    let (mut seen, mut hosts) = (HashSet::new(), Vec::new());
    for (number, line) in text::lines(text) {
        let Some(host) = host(line) else {
            let cause = format!(
                "expected `host`, `host:count` or `host slots=count`, found {}",
                quoted(line)
            );
            return Err(Error::new(cause).at(number));
        };
        hosts.extend(seen.insert(host).then(|| host.to_owned()));
        if hosts.len() > MAX_NAMES {
            refuse!("the file has more than the limit of {MAX_NAMES} hosts");
        }
    }
    if hosts.is_empty() {
        refuse!("the file names no host");
    }
    Ok(hosts)
}

pub fn read(text: &str) -> Result<Topology> {
    let hosts = hosts(text)?;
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
