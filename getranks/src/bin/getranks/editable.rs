//! The plan as a commented placement file.

use crate::plan::{Plan, StarPlan};
use getranks::cut::Cut;
use getranks::hostlist::fold;
use getranks::{PairCase, Splits};
use std::path::Path;
use toml::Value;

const HEADER: &str = r#"# Where Shakedown's benchmarks run. Delete a line to have it derived from the topology.
# A number is a rank. A string is a host, or a host list such as "n[1-4]".
"#;

/// The text for a placement file at `path`.
pub fn placement(plan: &Plan, path: &Path) -> String {
    let mut sections = vec![HEADER.to_owned()];
    if let Some(file) = &plan.site.topology().file {
        sections.push(topology(file, path));
    }
    sections.push(pingpong(plan));
    sections.extend(plan.stars.iter().map(star));
    if let Some(cut) = plan.cut() {
        sections.push(bisection(plan, cut));
    }
    if let Some(splits) = &plan.splits {
        sections.push(collectives(plan, splits));
    }
    sections.join("\n")
}

/// Names the topology file from the placement file's folder if it is below that, and otherwise in
/// full.
fn topology(file: &Path, placement: &Path) -> String {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.to_owned());
    let mut file = absolute(file);
    if let Some(folder) = absolute(placement).parent()
        && let Ok(relative) = file.strip_prefix(folder)
    {
        file = relative.to_owned();
    }
    let file = Value::from(file.to_string_lossy().into_owned());
    format!("topology = {file}    # relative to this file\n")
}

fn pingpong(plan: &Plan) -> String {
    let layout = plan.site.layout();
    let mut text = "[pingpong]\n".to_owned();
    if !plan
        .pairs
        .iter()
        .any(|(case, _)| *case == PairCase::Intranode)
    {
        text += "# intranode = [0, 1]    # two ranks of one node\n";
    }
    for (case, pair) in &plan.pairs {
        let ranks = pair.ranks;
        let hosts = Value::from(ranks.map(|rank| layout.host_of(rank)).to_vec());
        text += &match case {
            PairCase::Intranode => format!("intranode = {ranks:?}    # two ranks of one node\n"),
            PairCase::Nearest => format!("nearest = {hosts}    # two nodes on the shortest path\n"),
            PairCase::Farthest => {
                format!("farthest = {hosts}    # two nodes on the longest path\n")
            }
        };
    }
    text
}

fn star(star: &StarPlan) -> String {
    let benchmark = star.benchmark;
    let reference = Value::from(star.reference.as_str());
    let neighbors = Value::from(fold(&star.neighbors));
    format!(
        "[{benchmark}]\n\
         reference = {reference}    # the node that is measured\n\
         neighbors = {neighbors}    # other nodes, best first\n"
    )
}

fn bisection(plan: &Plan, cut: &Cut) -> String {
    let width = plan.site.describe(cut);
    let half = Value::from(fold(plan.hosts(&cut.halves[0])));
    format!(
        "[bisection]\n\
         # The other half is the rest. This cut is {width}.\n\
         half = {half}\n"
    )
}

fn collectives(plan: &Plan, splits: &Splits) -> String {
    let layout = plan.site.layout();
    let half = Value::from(fold(layout.hosts_of(splits.halves[0].clone())));
    // A half that ends inside a node depends on the ranks per node, which a run may change.
    let disabled = if layout.nodes() % 2 == 1 { "# " } else { "" };
    format!(
        "[collectives]\n\
         # Half of the ranks. Each half is halved again for the quarters.\n\
         {disabled}half = {half}\n"
    )
}
