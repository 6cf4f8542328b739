//! The fabric and its cut, in Graphviz's language.

use crate::Plan;
use getranks::hostlist::brief;
use std::collections::BTreeMap;

/// Blue and orange tell the halves apart for colour-blind readers too. Grey sits out.
const FILLS: [&str; 3] = ["#9ecae1", "#fdae6b", "#d9d9d9"];

fn label(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Hosts of one half on the same switches are drawn as one box, and parallel cables as one line.
pub fn drawing(plan: &Plan) -> String {
    let fabric = &plan.site.topology().fabric;
    let cut = plan
        .bisection
        .as_ref()
        .and_then(|bisection| bisection.cut.as_ref());
    let half_of = |host: usize| {
        cut.and_then(|cut| {
            cut.halves
                .iter()
                .position(|half| half.binary_search(&host).is_ok())
        })
    };

    let mut boxes: BTreeMap<(usize, Vec<usize>), Vec<usize>> = BTreeMap::new();
    for host in 0..fabric.hosts() {
        boxes
            .entry((half_of(host).unwrap_or(2), fabric.neighbors(host).collect()))
            .or_default()
            .push(host);
    }
    let title = cut.map_or(String::new(), |cut| {
        format!("The cut, in dashed red: {}", plan.site.describe(cut))
    });
    let mut lines = vec![format!(
        "graph fabric {{\n  label={}; rankdir=BT; node [fontname=Helvetica]",
        label(&title)
    )];
    let mut drawn_as: Vec<usize> = (0..fabric.names().len()).collect();
    for ((half, _), hosts) in &boxes {
        hosts.iter().for_each(|&host| drawn_as[host] = hosts[0]);
        let names = label(&brief(plan.hosts(hosts)));
        lines.push(format!(
            "  v{} [shape=box, style=filled, fillcolor=\"{}\", label={names}]",
            hosts[0], FILLS[*half]
        ));
    }
    for (switch, name) in fabric.names().iter().enumerate().skip(fabric.hosts()) {
        lines.push(format!("  v{switch} [label={}]", label(name)));
    }

    let mut bundles: BTreeMap<([usize; 2], bool), usize> = BTreeMap::new();
    let heights = heights(fabric);
    for (index, link) in fabric.links().iter().enumerate() {
        let mut ends = link.ends.map(|end| drawn_as[end]);
        ends.sort_by_key(|&end| (heights[end], end));
        *bundles
            .entry((
                ends,
                cut.is_some_and(|cut| cut.links.binary_search(&index).is_ok()),
            ))
            .or_default() += 1;
    }
    for (([lower, upper], is_cut), cables) in bundles {
        let style = if is_cut {
            ", color=red, style=dashed, penwidth=3"
        } else {
            ""
        };
        let count = if cables > 1 {
            format!(" {cables}")
        } else {
            String::new()
        };
        lines.push(format!("  v{lower} -- v{upper} [label=\"{count}\"{style}]"));
    }
    lines.join("\n") + "\n}\n"
}

/// Each vertex's distance from the nearest host, so that the drawing has hosts below and spines above.
fn heights(fabric: &getranks::Fabric) -> Vec<usize> {
    let (mut heights, mut level) = (
        vec![usize::MAX; fabric.names().len()],
        (0..fabric.hosts()).collect::<Vec<_>>(),
    );
    for height in 0.. {
        level.retain(|&vertex| {
            heights[vertex] == usize::MAX
                && std::mem::replace(&mut heights[vertex], height) > height
        });
        if level.is_empty() {
            break;
        }
        level = level
            .iter()
            .flat_map(|&vertex| fabric.neighbors(vertex))
            .collect();
    }
    heights
}
