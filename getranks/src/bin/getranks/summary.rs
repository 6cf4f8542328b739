//! The plan for a person to read.

use crate::plan::{Plan, Rail};
use getranks::cut::Cut;
use getranks::hostlist::brief;
use getranks::{Bisection, Pair, Rank};
use itertools::Itertools;

pub fn text(plan: &Plan) -> String {
    let layout = plan.site.layout();
    let nodes = format!("{}: {}", layout.nodes(), brief(layout.hosts()));
    let mut text = section("topology", &[topology(plan)]);
    text += &section("nodes", &[nodes]);
    let rails = plan.rails();
    let rail_line = |rail: &Rail| {
        format!(
            "{}: {} hosts, on {}",
            rail.adapter,
            rail.hosts,
            brief(&rail.switches)
        )
    };
    text += &section("rails", &rails.iter().map(rail_line).collect_vec());
    for (case, pair) in &plan.pairs {
        text += &section(&case.name().to_lowercase(), &[pair_line(plan, pair)]);
    }
    for star in &plan.stars {
        let neighbors = brief(&star.neighbors);
        let origin = origin(star.by_hand);
        let line = format!(
            "reference {}, neighbours {neighbors}{origin}",
            star.reference
        );
        text += &section(star.benchmark, &[line]);
    }
    if let Some(bisection) = &plan.bisection
        && let Some(cut) = &bisection.cut
    {
        text += &section("bisection", &bisection_lines(plan, bisection, cut));
    }
    if let Some(splits) = &plan.splits {
        let origin = origin(splits.by_hand);
        let halves = format!("halves {}{origin}", parts(plan, &splits.halves));
        let quarters = format!("quarters {}", parts(plan, &splits.quarters));
        text += &section("collectives", &[halves, quarters]);
    }
    text
}

/// Lines in the second column, with a label beside the first of them.
fn section(mut label: &str, lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines {
        text += &format!("{label:<12} {line}\n");
        label = "";
    }
    text
}

fn origin(by_hand: bool) -> &'static str {
    if by_hand {
        " (from the placement file)"
    } else {
        ""
    }
}

fn topology(plan: &Plan) -> String {
    let topology = plan.site.topology();
    let mut line = format!(
        "{}: switches {}",
        topology.source,
        topology.fabric.switches()
    );
    for (name, count) in &topology.facts {
        line += &format!(", {name} {count}");
    }
    line
}

fn pair_line(plan: &Plan, pair: &Pair) -> String {
    let layout = plan.site.layout();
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
    format!("{a} and {b}{distance}{}", origin(pair.by_hand))
}

fn bisection_lines(plan: &Plan, bisection: &Bisection, cut: &Cut) -> Vec<String> {
    let first = brief(plan.hosts(&cut.halves[0]));
    let second = brief(plan.hosts(&cut.halves[1]));
    let origin = origin(bisection.by_hand);
    let mut lines = vec![format!("{first} against {second}{origin}")];
    if let Some(spare) = cut.spare {
        lines.push(format!("{} sits out", plan.site.layout().hosts()[spare]));
    }
    let method = if bisection.by_hand {
        ""
    } else if bisection.exact {
        " (the narrowest)"
    } else {
        " (the narrowest that a search found)"
    };
    lines.push(format!("cut of {}{method}", plan.site.describe(cut)));
    if let Some(one_way) = bisection.one_way_gbytes_per_s {
        let both_ways = 2.0 * one_way;
        lines.push(format!(
            "predicted {one_way:.4} GB/s one way, {both_ways:.4} GB/s both ways"
        ));
    }
    lines
}

/// The hosts of each half or quarter that has any ranks.
fn parts(plan: &Plan, parts: &[Vec<Rank>]) -> String {
    let layout = plan.site.layout();
    parts
        .iter()
        .filter(|ranks| !ranks.is_empty())
        .map(|ranks| brief(layout.hosts_of(ranks.clone())))
        .join(" | ")
}
