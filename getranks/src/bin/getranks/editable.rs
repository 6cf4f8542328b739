//! The plan as a commented placement file.

use crate::Plan;
use getranks::PairCase;
use getranks::hostlist::fold;
use std::path::Path;
use toml::Value;

/// The text for a placement file at `path`.
pub fn placement(plan: &Plan, path: &Path) -> String {
    let layout = plan.site.layout();
    let mut lines = vec![
        "# Where Shakedown's benchmarks run. Delete a line to have it derived from the topology."
            .to_owned(),
        "# A number is a rank. A string is a host, or a host list such as \"n[1-4]\".".to_owned(),
    ];
    if let Some(file) = &plan.site.topology().file {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.to_owned());
        let (file, path) = (absolute(file), absolute(path));
        let beside = path
            .parent()
            .and_then(|folder| file.strip_prefix(folder).ok())
            .unwrap_or(&file);
        lines.push(format!(
            "\ntopology = {}    # relative to this file",
            Value::from(&*beside.to_string_lossy())
        ));
    }
    lines.push("\n[pingpong]".to_owned());
    if plan
        .pairs
        .iter()
        .all(|(case, _)| *case != PairCase::Intranode)
    {
        lines.push("# intranode = [0, 1]    # two ranks of one node".to_owned());
    }
    for (case, pair) in &plan.pairs {
        let hosts = Value::from(pair.ranks.map(|rank| layout.host_of(rank)).to_vec());
        lines.push(match case {
            PairCase::Intranode => {
                format!("intranode = {:?}    # two ranks of one node", pair.ranks)
            }
            PairCase::Nearest => format!("nearest = {hosts}    # two nodes on the shortest path"),
            PairCase::Farthest => format!("farthest = {hosts}    # two nodes on the longest path"),
        });
    }
    for (name, star) in &plan.stars {
        let (reference, neighbors) = plan.star_hosts(star);
        lines.push(format!(
            "\n[{name}]\nreference = {}    # the node that is measured",
            Value::from(reference)
        ));
        lines.push(format!(
            "neighbors = {}    # other nodes, best first",
            Value::from(fold(neighbors))
        ));
    }
    if let Some(cut) = plan
        .bisection
        .as_ref()
        .and_then(|bisection| bisection.cut.as_ref())
    {
        lines.push(format!(
            "\n[bisection]\n# The other half is the rest. This cut is {}.",
            plan.site.describe(cut)
        ));
        lines.push(format!(
            "half = {}",
            Value::from(fold(plan.hosts(&cut.halves[0])))
        ));
    }
    if let Some([half, _]) = plan.splits.as_ref().map(|splits| &splits.halves) {
        let hosts = layout.hosts_of(half.clone());
        // A half that ends inside a node depends on the ranks per node, which a run may change.
        let disabled = if layout.nodes() % 2 == 1 { "# " } else { "" };
        lines.push(
            "\n[collectives]\n# Half of the ranks. Each half is halved again for the quarters."
                .to_owned(),
        );
        lines.push(format!("{disabled}half = {}", Value::from(fold(hosts))));
    }
    lines.join("\n") + "\n"
}
