//! Times `shakedown check` on a pretend node of 8 GPUs, 10 adapters and 256 CPUs, and the comparison
//! of 10,000 such nodes. Run `scripts/build.sh`, and then this example with `--release`.

use base::stats::{self, Pick};
use std::process::Command;
use std::time::Instant;
use testkit::node::{Node, Vendor};

const NODES: usize = 10_000;

/// Prints the least, the median and the most of some runs' times, and gives the last run's output.
fn time(what: &str, runs: usize, command: &mut Command) -> String {
    let mut seconds = Vec::new();
    let mut text = String::new();
    for _ in 0..runs {
        let start = Instant::now();
        let output = command.output().unwrap();
        seconds.push(start.elapsed().as_secs_f64());
        assert!(output.status.success(), "{output:?}");
        text = String::from_utf8(output.stdout).unwrap();
    }
    let seconds = stats::sorted(seconds);
    let median = stats::percentile(&seconds, 0.5, Pick::Upper);
    println!(
        "{what}: {median:.3} s ({:.3} to {:.3} in {runs} runs)",
        seconds[0],
        seconds[runs - 1]
    );
    text
}

fn main() {
    let folder = testkit::folder();
    let node = Node::new(folder.path(), Vendor::Amd, 8, 10, 256);
    let shakedown = |arguments: &str| {
        let mut command = Command::new(testkit::in_repository("target/release/shakedown"));
        node.show_to(command.args(arguments.split(' ')).current_dir(&folder));
        command
    };
    let good = time("node info", 1, &mut shakedown("node info"));
    std::fs::write(folder.path().join("good.json"), &good).unwrap();
    time(
        "check",
        21,
        &mut shakedown("check -b good.json --state state"),
    );

    node.set("class/infiniband/mlx5_3/ports/1/rate", "200 Gb/sec");
    let bad = time("node info", 1, &mut shakedown("node info"));
    for number in 1..=NODES {
        let place = folder.path().join(format!("fleet/n{number}"));
        std::fs::create_dir_all(&place).unwrap();
        let text = if number == 7 { &bad } else { &good };
        std::fs::write(place.join("sys_info.json"), text).unwrap();
    }
    let what = format!("{NODES} nodes of {} KiB", good.len() >> 10);
    let verdict = time(&what, 5, &mut shakedown("result diagnosis -d fleet"));
    assert_eq!(verdict.matches("SUSPECT").count(), 1, "{verdict}");
    assert!(verdict.contains("SUSPECT adapter n7:mlx5_3"), "{verdict}");
}
