//! Prints the precision and recall of the blame on modelled machines, and the time of their scans.
//!
//!     cargo run --release -p linkscan --example simulate -- 1,250,40,20,0 20 [ROUTING/GIVEN]...
//!
//! The first argument is the pods, leaves in each, hosts on each, spines in each pod, and links from
//! each spine to the cores. The second is the number of machines. A case is such as `Hashed/Cables`.

#[path = "../tests/simulation/mod.rs"]
mod simulation;

use simulation::trial::{Counts, Given, trial};
use simulation::{Routing, Shape};

const CASES: [(Routing, Given); 8] = [
    (Routing::Static, Given::Routes),
    (Routing::Scattered, Given::Routes),
    (Routing::Static, Given::Cables),
    (Routing::Static, Given::Outline),
    (Routing::Static, Given::Nothing),
    (Routing::Scattered, Given::Cables),
    (Routing::Hashed, Given::Cables),
    (Routing::Adaptive, Given::Cables),
];

fn summary(counts: Counts) -> String {
    let Counts { planted, .. } = counts;
    format!(
        "{planted} planted, precision {:.3}, recall {:.3}",
        counts.precision(),
        counts.recall()
    )
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words = arguments.iter().flat_map(|argument| argument.split(','));
    let numbers: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
    let [pods, leaves, hosts, spines, core_links, machines] = numbers[..] else {
        return eprintln!("give PODS,LEAVES,HOSTS,SPINES,CORE_LINKS and the number of machines");
    };
    let shape = Shape {
        pods,
        leaves,
        spines,
        hosts,
        core_links,
    };
    for (routing, given) in CASES {
        let name = format!("{routing:?}/{given:?}");
        if arguments.len() > 2 && !arguments.contains(&name) {
            continue;
        }
        let score = trial(shape, routing, given, 0..machines as u64);
        println!(
            "{name}: hosts {}; network {}; {} false alarms; at most {} rounds and {:.0} s; \
             coverage at least {:.4}",
            summary(score.hosts),
            summary(score.network),
            score.false_alarms,
            score.most_rounds,
            score.most_seconds,
            score.least_coverage
        );
    }
}
