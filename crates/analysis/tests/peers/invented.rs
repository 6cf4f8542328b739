//! Which part takes the blame, in invented fleets.

use crate::{diagnose, empty_lines, normal, suspects};
use analysis::peers::Answer;
use rand::{SeedableRng, rngs::StdRng};
use record::{Fields, fields, json};

/// The metrics of a node with eight GPUs.
fn metrics() -> Vec<String> {
    let mut metrics = Vec::new();
    for gpu in 0..8 {
        metrics.push(format!("gemm-flops/fp16_flops:{gpu}"));
        metrics.push(format!("kernel-launch/wall_time:{gpu}"));
    }
    for run in 0..3 {
        metrics.push(format!("cpu-stream/{run}/triad_throughput"));
    }
    metrics.push("nccl-bw/allreduce_8_busbw".to_owned());
    metrics
}

/// A fleet with this much noise. `speed` scales how good a node's metric is, or takes it away.
fn fleet(
    nodes: usize,
    noise: f64,
    seed: u64,
    speed: impl Fn(usize, &str) -> Option<f64>,
) -> Vec<Fields> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut lines = empty_lines(nodes);
    for (node, line) in lines.iter_mut().enumerate() {
        for metric in metrics() {
            let healthy = 100.0 * (noise * normal(&mut rng)).exp();
            let Some(speed) = speed(node, &metric) else {
                continue;
            };
            let value = if metric.contains("time") {
                healthy / speed
            } else {
                healthy * speed
            };
            line.insert(metric, json!(value));
        }
    }
    lines
}

#[test]
fn healthy_fleets_of_any_size_seldom_have_a_suspect() {
    for (nodes, fleets) in [(1, 200), (4, 200), (8, 200), (30, 200), (1000, 20)] {
        let mut alarms = 0;
        for seed in 0..fleets {
            let healthy = fleet(nodes, 0.04, seed, |_, _| Some(1.0));
            if !suspects(&healthy).is_empty() {
                alarms += 1;
            }
        }
        assert!(20 * alarms <= fleets, "{nodes} nodes: {alarms} of {fleets}");
    }
}

#[test]
fn slow_parts_are_named_and_fast_or_barely_slow_ones_are_not() {
    let speed = |node, metric: &str| match (node, metric) {
        (1, "gemm-flops/fp16_flops:5") | (2, "kernel-launch/wall_time:0") => Some(0.8),
        (3 | 4, _) if metric.starts_with("cpu") => Some(0.7),
        (5, "cpu-stream/1/triad_throughput") => Some(0.1),
        (5, "nccl-bw/allreduce_8_busbw") => Some(0.97),
        (6, _) if metric.starts_with("cpu") => Some(3.0),
        (7, "gemm-flops/fp16_flops:7") => None,
        _ => Some(1.0),
    };
    for nodes in [12, 2000] {
        let lines = fleet(nodes, 0.004, 1, speed);
        assert_eq!(
            suspects(&lines),
            ["gpu n1:5", "gpu n2:0", "host n3", "host n4", "host n7"]
        );
        let text = diagnose(&lines).to_string();
        let evidence = "host n3: cpu-stream/triad_throughput is 30% below its ";
        assert!(text.contains(evidence), "{text}");
        assert!(text.ends_with("\nsbatch --exclude=n[1-4,7]\n"), "{text}");
    }
}

#[test]
fn the_gpus_of_a_single_node_are_each_others_peers() {
    let speed = |_, metric: &str| match metric {
        "gemm-flops/fp16_flops:2" => Some(0.8),
        _ => Some(1.0),
    };
    assert_eq!(suspects(&fleet(1, 0.01, 1, speed)), ["gpu n0:2"]);
}

#[test]
fn two_groups_of_nodes_are_a_finding_and_each_is_compared_with_its_own() {
    for older_nodes in [20, 50, 90] {
        let speed = |node, metric: &str| {
            let is_older = node < older_nodes;
            if is_older && metric.starts_with("kernel") {
                return None;
            }
            let mut speed = if is_older { 0.6 } else { 1.0 };
            // Node 95 is of the newer kind, and this figure has fallen to the older kind's.
            if metric.starts_with("nccl") && (node == 3 || node == 95) {
                speed *= 0.6;
            }
            Some(speed)
        };
        let lines = fleet(100, 0.01, 1, speed);
        assert_eq!(suspects(&lines), ["host n3", "host n95"], "{older_nodes}");
        let groups = format!(
            "n[0-{}] differ from n[{older_nodes}-99] in ",
            older_nodes - 1
        );
        assert!(diagnose(&lines).divisions[0].starts_with(&groups));
    }
}

#[test]
fn a_rack_that_is_slow_in_one_benchmark_is_no_kind() {
    let speed = |node, metric: &str| {
        if node < 20 && metric.starts_with("cpu") {
            return Some(0.5);
        }
        Some(1.0)
    };
    let mut rack: Vec<String> = (0..20).map(|node| format!("host n{node}")).collect();
    rack.sort();
    assert_eq!(suspects(&fleet(100, 0.01, 1, speed)), rack);
}

#[test]
fn a_host_takes_the_blame_for_its_links_and_a_failure_is_evidence() {
    // The nodes' names hold underscores, which also stand between the two names of a pair.
    let mut first = fields! {"node": "a_0"};
    for a in 0..10 {
        for b in a + 1..10 {
            let rate = if a == 4 || b == 4 || (a, b) == (1, 7) {
                12.0
            } else {
                24.0 + 0.01 * f64::from(a * b % 7)
            };
            let name = format!("ib-traffic/ib_write_bw_8_cpu-to-cpu_{a}_{b}:a_{a}_a_{b}");
            first.insert(name, json!(rate));
        }
    }
    let mut lines = vec![first];
    for node in 1..10 {
        let code = if node == 9 { 124 } else { 0 };
        lines
            .push(fields! {"node": format!("a_{node}"), "x/return_code": code, "y/return_code": 1});
    }
    assert_eq!(suspects(&lines), ["link a_1 a_7", "host a_4", "host a_9"]);
}

#[test]
fn one_slow_run_of_two_leaves_a_doubt() {
    let mut lines = empty_lines(64);
    for (node, line) in lines.iter_mut().enumerate() {
        let second_run = if node < 4 { 50.0 } else { 100.0 };
        line.extend(fields! {
            "cpu-stream/0/triad_throughput": 100.0,
            "cpu-stream/1/triad_throughput": second_run,
        });
    }
    let verdict = diagnose(&lines);
    assert_eq!(verdict.answer(), Answer::CannotTell);
    assert!(
        verdict
            .conclusion()
            .contains("4 parts are too noisy to tell")
    );
}

fn add_success_rate(line: &mut Fields, peer: &str, percent: f64) {
    line.insert(
        format!("tcp-connectivity/{peer}_success_rate"),
        json!(percent),
    );
}

#[test]
fn a_peer_that_a_node_did_not_try_is_not_missing() {
    let mut lines = empty_lines(70);
    for (node, line) in lines.iter_mut().enumerate() {
        for step in 1..=64 {
            add_success_rate(line, &format!("n{}", (node + step) % 70), 100.0);
        }
    }
    assert!(diagnose(&lines).is_clean());
}

#[test]
fn a_fleet_in_which_no_connection_succeeds_is_not_clean() {
    let mut lines = empty_lines(8);
    for line in &mut lines {
        add_success_rate(line, "n0", 0.0);
    }
    assert!(!diagnose(&lines).is_clean());
}

#[test]
fn a_host_that_reaches_only_itself_is_named() {
    let mut lines = empty_lines(12);
    for (node, line) in lines.iter_mut().enumerate() {
        for peer in 0..12 {
            let percent = if node == 3 && peer != 3 { 0.0 } else { 100.0 };
            add_success_rate(line, &format!("n{peer}"), percent);
        }
    }
    assert_eq!(suspects(&lines), ["host n3"]);
    assert_eq!(
        diagnose(&lines).exclude_command().unwrap(),
        "sbatch --exclude=n3"
    );
}

#[test]
fn a_node_that_alone_misses_a_host_outside_the_fleet_is_named() {
    for servers in [&["files"][..], &["gateway", "files", "login"]] {
        let mut lines = empty_lines(12);
        for (node, line) in lines.iter_mut().enumerate() {
            for &server in servers {
                let percent = if node == 3 && server == "files" {
                    0.0
                } else {
                    100.0
                };
                add_success_rate(line, server, percent);
            }
        }
        let text = diagnose(&lines).to_string();
        assert!(text.contains("\nSUSPECT host n3: to files, "), "{text}");
        assert!(text.ends_with("\nsbatch --exclude=n3\n"), "{text}");
    }
}

#[test]
fn pairs_of_hosts_that_the_summary_lacks_name_no_node() {
    let mut lines = empty_lines(8);
    for (a, line) in lines.iter_mut().enumerate() {
        // The last node is first in no pair, and so has no figure.
        for b in a + 1..8 {
            let name = format!("ib-traffic/ib_write_bw_{a}_{b}:host{a}_host{b}");
            line.insert(name, json!(24.0));
        }
    }
    assert_eq!(diagnose(&lines).suspects, []);
}

#[test]
fn a_failure_on_most_nodes_names_none_and_is_not_good_news() {
    let mut lines = empty_lines(8);
    for (node, line) in lines.iter_mut().enumerate() {
        let code = if node < 5 { 1 } else { 0 };
        line.extend(fields! {"x/return_code": code});
    }
    let verdict = diagnose(&lines);
    assert!(verdict.suspects.is_empty());
    assert!(!verdict.is_clean());
    assert!(verdict.to_string().contains("x failed on most"));
}
