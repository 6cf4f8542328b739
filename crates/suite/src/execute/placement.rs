//! A job's record against its plan. A launcher that does not understand its flags may put the ranks
//! anywhere.

use super::Execution;
use base::hostlist;
use record::Record;
use std::collections::{BTreeMap, HashMap};

impl Execution<'_> {
    /// Says where the ranks ran, unless that was on these nodes with so many on each.
    pub(super) fn misplacement(
        &self,
        record: &Record,
        nodes: &[usize],
        each: usize,
    ) -> Option<String> {
        // A rank knows its node by the scheduler's name, which is the run's, or by the host name.
        let mut host_names = HashMap::new();
        let mut planned: BTreeMap<&str, usize> = BTreeMap::new();
        for &node in nodes {
            let name = self.hosts[node].name.as_str();
            let info = self.fleet.infos[node].as_ref();
            let host_name = info.map_or(name, |info| info.hostname.as_str());
            host_names.insert(name, host_name);
            *planned.entry(host_name).or_default() += each;
        }
        let job = &record.job;
        let mut found: BTreeMap<&str, usize> = BTreeMap::new();
        for (host, ranks) in job.hosts.iter().zip(&job.ranks_per_host) {
            let host_name = match job.host_source.as_str() {
                launch::slurm::NODE_NAME => host_names.get(host.as_str()).copied(),
                _ => None,
            };
            *found.entry(host_name.unwrap_or(host)).or_default() += ranks;
        }

        // Names that the user gave the ranks say nothing of the nodes.
        let has_own_names = job.host_source == "SHAKEDOWN_HOST";
        if found == planned || (has_own_names && job.ranks == each * nodes.len()) {
            return None;
        }
        Some(format!(
            "the launcher put {} ranks on {}, and the plan has {each} on each of {}",
            job.ranks,
            hostlist::brief(&job.hosts),
            hostlist::brief(nodes.iter().map(|&node| &self.hosts[node].name))
        ))
    }
}
