//! The plan for a person and for a program.

use crate::Plan;
use getranks::hostlist::brief;
use getranks::{Rank, Rates};
use serde_json::{Map, Value, json};

pub fn text(plan: &Plan) -> String {
    let (layout, topology) = (plan.site.layout(), plan.site.topology());
    let origin = |by_hand| {
        if by_hand {
            " (from the placement file)"
        } else {
            ""
        }
    };
    let mut lines = Vec::new();
    let mut row = |label: &str, text: String| lines.push(format!("{label:<12} {text}\n"));

    let facts: String = topology
        .facts
        .iter()
        .map(|(name, count)| format!(", {name} {count}"))
        .collect();
    row(
        "topology",
        format!(
            "{}: switches {}{facts}",
            topology.source,
            topology.fabric.switches()
        ),
    );
    row(
        "nodes",
        format!("{}: {}", layout.nodes(), brief(layout.hosts())),
    );
    for (case, pair) in &plan.pairs {
        let [a, b] = pair
            .ranks
            .map(|rank| format!("{} (rank {rank})", layout.host_of(rank)));
        let distance = match pair.hops {
            Some(hops) => format!(", hops {hops}"),
            None if plan.site.needs_probe() && !pair.by_hand => {
                ", until pingpong has probed".to_owned()
            }
            None => String::new(),
        };
        row(
            &case.name().to_lowercase(),
            format!("{a} and {b}{distance}{}", origin(pair.by_hand)),
        );
    }
    for (name, star) in &plan.stars {
        let (reference, neighbors) = plan.star_hosts(star);
        let by_hand = star.reference_by_hand || star.neighbors_by_hand;
        row(
            name,
            format!(
                "reference {reference}, neighbours {}{}",
                brief(neighbors),
                origin(by_hand)
            ),
        );
    }
    if let Some((bisection, cut)) = plan
        .bisection
        .as_ref()
        .and_then(|b| Some((b, b.cut.as_ref()?)))
    {
        let [first, second] = cut.halves.each_ref().map(|half| brief(plan.hosts(half)));
        row(
            "bisection",
            format!("{first} against {second}{}", origin(bisection.by_hand)),
        );
        cut.spare
            .iter()
            .for_each(|&spare| row("", format!("{} sits out", layout.hosts()[spare])));
        let method = match (bisection.by_hand, bisection.exact) {
            (true, _) => "",
            (false, true) => " (the narrowest)",
            (false, false) => " (the narrowest that a search found)",
        };
        row("", format!("cut of {}{method}", plan.site.describe(cut)));
        if let Some(rate) = bisection.one_way_gbytes_per_s {
            row(
                "",
                format!(
                    "predicted {rate:.4} GB/s one way, {:.4} GB/s both ways",
                    2.0 * rate
                ),
            );
        }
    }
    if let Some(splits) = &plan.splits {
        let parts = |parts: &[Vec<Rank>]| {
            let named = parts
                .iter()
                .filter(|part| !part.is_empty())
                .map(|part| brief(layout.hosts_of(part.clone())));
            named.collect::<Vec<_>>().join(" | ")
        };
        row(
            "collectives",
            format!("halves {}{}", parts(&splits.halves), origin(splits.by_hand)),
        );
        row("", format!("quarters {}", parts(&splits.quarters)));
    }
    lines.concat()
}

pub fn json(plan: &Plan) -> Value {
    let (layout, topology) = (plan.site.layout(), plan.site.topology());
    let mut all = json!({"nodes": layout.nodes(), "switches": topology.fabric.switches(),
        "nearest": null, "farthest": null, "bisection": null});
    for (case, pair) in &plan.pairs {
        all[case.name().to_lowercase()] =
            json!({"hosts": pair.ranks.map(|rank| layout.host_of(rank)), "hops": pair.hops});
    }
    if let Some((bisection, cut)) = plan
        .bisection
        .as_ref()
        .and_then(|b| Some((b, b.cut.as_ref()?)))
    {
        let out = &mut all["bisection"];
        *out = json!({"halves": cut.halves.each_ref().map(|half| plan.hosts(half)), "cut": cut.links.len()});
        match topology.fabric.rates() {
            Rates::Unknown => {}
            Rates::Relative => {
                (out["capacity"], out["capacity_unit"]) = (json!(cut.capacity), json!("LinkSpeed"))
            }
            Rates::Megabits => {
                (out["capacity"], out["capacity_unit"]) =
                    (json!(cut.capacity as f64 / 1e3), json!("Gbit/s"))
            }
        }
        out["exact"] = json!(bisection.exact);
        cut.spare
            .iter()
            .for_each(|&spare| out["sits_out"] = json!(layout.hosts()[spare]));
    }
    for (name, star) in &plan.stars {
        let (reference, neighbors) = plan.star_hosts(star);
        all[name] = json!({"reference": reference, "neighbors": neighbors});
    }
    if let Some(splits) = &plan.splits {
        let hosts = |parts: &[Vec<Rank>]| {
            parts
                .iter()
                .map(|part| layout.hosts_of(part.clone()))
                .collect::<Vec<_>>()
        };
        all["collectives"] =
            json!({"halves": hosts(&splits.halves), "quarters": hosts(&splits.quarters)});
    }
    all["source"] = json!(topology.source);
    all["facts"] = Map::from_iter(
        topology
            .facts
            .iter()
            .map(|&(name, count)| (name.to_owned(), count.into())),
    )
    .into();
    all["warnings"] = json!(plan.warnings());
    all
}
