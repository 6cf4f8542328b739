//! The plan for a program to read.

use crate::plan::Plan;
use getranks::cut::Cut;
use getranks::{Rank, Rates};
use serde_json::{Value, json};

pub fn value(plan: &Plan) -> Value {
    let layout = plan.site.layout();
    let topology = plan.site.topology();
    // The last three keys are there even for a job on one node.
    let mut all = json!({
        "nodes": layout.nodes(),
        "switches": topology.fabric.switches(),
        "nearest": null,
        "farthest": null,
        "bisection": null,
    });
    for (case, pair) in &plan.pairs {
        let hosts = pair.ranks.map(|rank| layout.host_of(rank));
        all[case.name().to_lowercase()] = json!({"hosts": hosts, "hops": pair.hops});
    }
    if let Some(bisection) = &plan.bisection
        && let Some(cut) = &bisection.cut
    {
        all["bisection"] = cut_value(plan, cut, bisection.exact);
    }
    for star in &plan.stars {
        all[star.benchmark] = json!({"reference": star.reference, "neighbors": star.neighbors});
    }
    if let Some(splits) = &plan.splits {
        all["collectives"] = json!({
            "halves": hosts_of_parts(plan, &splits.halves),
            "quarters": hosts_of_parts(plan, &splits.quarters),
        });
    }
    let rails = plan.rails();
    if !rails.is_empty() {
        all["rails"] = json!(rails);
    }
    all["source"] = json!(topology.source);
    all["facts"] = json!({});
    for (name, count) in &topology.facts {
        all["facts"][name] = json!(count);
    }
    all["warnings"] = json!(plan.warnings());
    all
}

fn cut_value(plan: &Plan, cut: &Cut, exact: bool) -> Value {
    let [first, second] = &cut.halves;
    let mut value = json!({
        "halves": [plan.hosts(first), plan.hosts(second)],
        "cut": cut.links.len(),
    });
    match plan.site.topology().fabric.rates() {
        Rates::Unknown => {}
        Rates::Relative => {
            value["capacity"] = json!(cut.capacity);
            value["capacity_unit"] = json!("LinkSpeed");
        }
        Rates::Megabits => {
            value["capacity"] = json!(cut.capacity as f64 / 1e3);
            value["capacity_unit"] = json!("Gbit/s");
        }
    }
    value["exact"] = json!(exact);
    if let Some(spare) = cut.spare {
        value["sits_out"] = json!(plan.site.layout().hosts()[spare]);
    }
    value
}

fn hosts_of_parts(plan: &Plan, parts: &[Vec<Rank>]) -> Vec<Vec<String>> {
    let layout = plan.site.layout();
    parts
        .iter()
        .map(|ranks| layout.hosts_of(ranks.clone()))
        .collect()
}
