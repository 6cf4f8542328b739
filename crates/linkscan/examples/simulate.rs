//! Prints the precision and recall of the blame on simulated machines, and the memory that it took.
//!
//!     cargo run --release -p linkscan --example simulate -- LEAVES HOSTS-PER-LEAF ROUNDS MACHINES

#[path = "../tests/simulation/mod.rs"]
mod simulation;

fn main() {
    let numbers = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter_map(|word| word.parse::<usize>().ok()),
    );
    let [leaves, per_leaf, rounds, machines] = numbers[..] else {
        return eprintln!("give four numbers");
    };
    let [planted, named, right] =
        simulation::trial(leaves, per_leaf, rounds, 0..machines as u64).map(|count| count as f64);
    println!(
        "{planted} faults: precision {:.4}, recall {:.4}",
        right / named,
        right / planted
    );
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter(|line| line.starts_with("VmHWM"))
        .for_each(|line| println!("{line}"));
}
