//! The fabric and its cut, in Graphviz's language.

use crate::plan::Plan;
use getranks::Fabric;
use getranks::cut::Cut;
use getranks::hostlist::brief;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Half {
    First,
    Second,
    Neither,
}

impl Half {
    fn of(host: usize, cut: Option<&Cut>) -> Self {
        match cut {
            Some(cut) if cut.halves[0].binary_search(&host).is_ok() => Self::First,
            Some(cut) if cut.halves[1].binary_search(&host).is_ok() => Self::Second,
            _ => Self::Neither,
        }
    }

    /// Blue and orange tell the halves apart for colour-blind readers too. Grey sits out.
    fn fill(self) -> &'static str {
        match self {
            Self::First => "#9ecae1",
            Self::Second => "#fdae6b",
            Self::Neither => "#d9d9d9",
        }
    }
}

/// What the hosts that are drawn as one box have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HostBox {
    half: Half,
    neighbors: Vec<usize>,
}

/// What the cables that are drawn as one line have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bundle {
    lower: usize,
    upper: usize,
    is_cut: bool,
}

/// A text as one of Graphviz's strings.
fn label(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Hosts of one half on the same switches are drawn as one box, and parallel cables as one line.
pub fn drawing(plan: &Plan) -> String {
    let fabric = &plan.site.topology().fabric;
    let cut = plan.cut();
    let title = match cut {
        Some(cut) => format!("The cut, in dashed red: {}", plan.site.describe(cut)),
        None => String::new(),
    };
    let mut text = "graph fabric {\n".to_owned();
    text += &format!(
        "  label={}; rankdir=BT; node [fontname=Helvetica]\n",
        label(&title)
    );

    // A box goes by the number of its first host.
    let mut drawn_as: Vec<usize> = (0..fabric.names().len()).collect();
    for (host_box, hosts) in host_boxes(fabric, cut) {
        let first = hosts[0];
        for &host in &hosts {
            drawn_as[host] = first;
        }
        let fill = host_box.half.fill();
        let names = label(&brief(plan.hosts(&hosts)));
        text +=
            &format!("  v{first} [shape=box, style=filled, fillcolor=\"{fill}\", label={names}]\n");
    }
    for (switch, name) in fabric.names().iter().enumerate().skip(fabric.hosts()) {
        text += &format!("  v{switch} [label={}]\n", label(name));
    }
    for (bundle, cables) in bundles(fabric, cut, &drawn_as) {
        let Bundle {
            lower,
            upper,
            is_cut,
        } = bundle;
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
        text += &format!("  v{lower} -- v{upper} [label=\"{count}\"{style}]\n");
    }
    text + "}\n"
}

/// The hosts of each box.
fn host_boxes(fabric: &Fabric, cut: Option<&Cut>) -> BTreeMap<HostBox, Vec<usize>> {
    let mut boxes: BTreeMap<HostBox, Vec<usize>> = BTreeMap::new();
    for host in 0..fabric.hosts() {
        let host_box = HostBox {
            half: Half::of(host, cut),
            neighbors: fabric.neighbors(host).collect(),
        };
        boxes.entry(host_box).or_default().push(host);
    }
    boxes
}

/// The number of cables in each bundle.
fn bundles(fabric: &Fabric, cut: Option<&Cut>, drawn_as: &[usize]) -> BTreeMap<Bundle, usize> {
    let heights = heights(fabric);
    let mut bundles = BTreeMap::new();
    for (index, link) in fabric.links().iter().enumerate() {
        let mut ends = link.ends.map(|end| drawn_as[end]);
        ends.sort_by_key(|&end| (heights[end], end));
        let [lower, upper] = ends;
        let is_cut = cut.is_some_and(|cut| cut.links.binary_search(&index).is_ok());
        *bundles
            .entry(Bundle {
                lower,
                upper,
                is_cut,
            })
            .or_default() += 1;
    }
    bundles
}

/// Each vertex's distance from the nearest host, so that the drawing has hosts below and spines
/// above.
fn heights(fabric: &Fabric) -> Vec<usize> {
    const UNREACHED: usize = usize::MAX;
    let mut heights = vec![UNREACHED; fabric.names().len()];
    heights[..fabric.hosts()].fill(0);
    let mut queue: VecDeque<usize> = (0..fabric.hosts()).collect();
    while let Some(vertex) = queue.pop_front() {
        for next in fabric.neighbors(vertex) {
            if heights[next] == UNREACHED {
                heights[next] = heights[vertex] + 1;
                queue.push_back(next);
            }
        }
    }
    heights
}
