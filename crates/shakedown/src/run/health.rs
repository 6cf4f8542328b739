//! The readings of the nodes' health that a run takes before and after its benchmarks.

use crate::warn;
use analysis::health::{self, Baseline, Weight};
use anyhow::Result;
use base::hostlist;
use record::NodeInfo;
use record::folder::{Folder, HEALTH_BASELINE, NODE_INFO, NODE_INFO_AFTER, node_file};
use std::collections::BTreeMap;
use std::path::Path;
use suite::execute::Execution;

fn write(folder: &Folder, file: &Path, contents: &impl serde::Serialize) -> Result<()> {
    folder.write(file, &(serde_json::to_string_pretty(contents)? + "\n"))
}

/// Keeps a copy of the baseline, so that the folder is judged by it again.
pub fn keep_baseline(folder: &Folder, baseline: &Baseline) -> Result<()> {
    write(folder, Path::new(HEALTH_BASELINE), baseline)
}

/// Whether a file has a reading of the same node since the same boot.
fn is_of_this_boot(file: &Path, now: &NodeInfo) -> bool {
    let Ok(text) = base::text::read(file) else {
        return false;
    };
    record::parse_json::<NodeInfo>(&text)
        .is_ok_and(|kept| kept.health.is_some() && kept.machine == now.machine)
}

/// Saves what each node said of itself. A run that is resumed keeps its first reading, so that
/// counters are judged over all of it.
pub fn save_before(execution: &Execution) -> Result<()> {
    let folder = execution.folder;
    for (host, info) in execution.hosts.iter().zip(&execution.fleet.infos) {
        let file = node_file(&host.name, "", NODE_INFO);
        if let Some(info) = info
            && !is_of_this_boot(&folder.path().join(&file), info)
        {
            write(folder, &file, info)?;
            let after = node_file(&host.name, "", NODE_INFO_AFTER);
            let _ = std::fs::remove_file(folder.path().join(after));
        }
    }
    Ok(())
}

/// Warns of what would spoil the figures, while the run can still be stopped at no cost.
pub fn warn_of_leftovers(execution: &Execution) {
    let mut by_check: BTreeMap<&str, (String, Vec<&str>)> = BTreeMap::new();
    for (host, info) in execution.hosts.iter().zip(&execution.fleet.infos) {
        let Some(info) = info else {
            continue;
        };
        for finding in health::judge(&host.name, info, None, None).findings {
            if matches!(finding.check.weight, Weight::Leftover | Weight::Shared) {
                let first = (finding.reading, Vec::new());
                let (_, nodes) = by_check.entry(finding.check.name).or_insert(first);
                if nodes.last() != Some(&host.name.as_str()) {
                    nodes.push(&host.name);
                }
            }
        }
    }
    for (reading, nodes) in by_check.into_values() {
        let nodes = hostlist::brief(nodes);
        warn(format_args!(
            "on {nodes}, {reading}; that may spoil the figures"
        ));
    }
}

/// Reads the nodes again, and saves what they say. Returns what `look` makes of each that answers.
pub fn read_after<T: Send>(
    execution: &Execution,
    look: impl Fn(usize, &NodeInfo) -> T + Sync,
) -> Result<Vec<T>> {
    execution.fleet.renew_steps();
    let saved = execution.fleet.each(execution.hosts.len(), |node| {
        let file = node_file(&execution.hosts[node].name, "", NODE_INFO_AFTER);
        let info = execution.fleet.read_again(node)?;
        Some(write(execution.folder, &file, &info).map(|()| look(node, &info)))
    });
    saved.into_iter().flatten().collect()
}
