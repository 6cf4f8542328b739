//! Prints the precision and recall of a scan of rails on modelled machines.
//!
//!     cargo run --release -p linkscan --example rails -- 16,64,8,64 20
//!
//! The first argument is the units, nodes in each, rails and spines. The second is the number of
//! machines. A spine has a port for each rail of each unit, and InfiniBand allows it 254.

#[path = "../tests/simulation/mod.rs"]
mod simulation;

use simulation::Routing;
use simulation::rails::{RailShape, trial};
use simulation::trial::Given;

const CASES: [(Routing, Given); 6] = [
    (Routing::Static, Given::Routes),
    (Routing::Static, Given::Cables),
    (Routing::Static, Given::Outline),
    (Routing::Static, Given::Nothing),
    (Routing::Hashed, Given::Cables),
    (Routing::Adaptive, Given::Nothing),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words = arguments.iter().flat_map(|argument| argument.split(','));
    let numbers: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
    let [units, nodes, rails, spines, machines] = numbers[..] else {
        return eprintln!("give UNITS,NODES,RAILS,SPINES and the number of machines");
    };
    let shape = RailShape {
        units,
        nodes,
        rails,
        spines,
    };
    for (routing, given) in CASES {
        let score = trial(shape, routing, given, 0..machines as u64);
        print!("{routing:?}/{given:?}: ");
        for (name, counts) in [("slow", score.slow), ("swapped", score.swapped)] {
            print!(
                "{} {name}, precision {:.3}, recall {:.3}; ",
                counts.planted,
                counts.precision(),
                counts.recall()
            );
        }
        println!("rounds of at most {:.0} s", score.most_seconds);
    }
}
