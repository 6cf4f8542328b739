//! Diagnosis without rules, on invented fleets.

use analysis::{Data, peers};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use record::{Fields, json};

/// A fleet with this much noise. `factor` scales how good a node's metric is, or takes it away.
fn fleet(nodes: usize, noise: f64, seed: u64, factor: impl Fn(usize, &str) -> Option<f64>) -> Data {
    let mut metrics = Vec::from_iter((0..8).flat_map(|gpu| {
        [
            format!("gemm-flops/fp16_flops:{gpu}"),
            format!("kernel-launch/wall_time:{gpu}"),
        ]
    }));
    metrics.extend(
        (0..3)
            .map(|run| format!("cpu-stream/{run}/triad_throughput"))
            .chain(["nccl-bw/allreduce_8_busbw".to_owned()]),
    );
    let mut rng = StdRng::seed_from_u64(seed);
    let mut line = |node| {
        let mut fields = Fields::from_iter([("node".to_owned(), json!(format!("n{node}")))]);
        for metric in &metrics {
            let normal = (-2.0 * rng.random::<f64>().ln()).sqrt()
                * (std::f64::consts::TAU * rng.random::<f64>()).cos();
            let value = factor(node, metric).map(|factor| {
                100.0
                    * (noise * normal).exp()
                    * if metric.contains("time") {
                        1.0 / factor
                    } else {
                        factor
                    }
            });
            fields.extend(value.map(|value| (metric.clone(), json!(value))));
        }
        format!("{}\n", json!(fields))
    };
    Data::parse(
        String::from_iter((0..nodes).map(&mut line)).as_bytes(),
        "fleet",
    )
    .unwrap()
}

fn names(data: &Data) -> Vec<String> {
    peers::diagnose(data, 0.05)
        .suspects
        .iter()
        .map(|suspect| format!("{} {}", suspect.kind, suspect.name))
        .collect()
}

#[test]
fn healthy_fleets_of_any_size_seldom_have_a_suspect() {
    for (nodes, fleets) in [(1, 200), (4, 200), (8, 200), (30, 200), (1000, 20)] {
        let alarms = (0..fleets)
            .filter(|&seed| !names(&fleet(nodes, 0.04, seed, |_, _| Some(1.0))).is_empty())
            .count();
        assert!(
            20 * alarms as u64 <= fleets,
            "{nodes} nodes: {alarms} of {fleets}"
        );
    }
}

#[test]
fn slow_parts_are_named_and_fast_or_barely_slow_ones_are_not() {
    let factor = |node, metric: &str| match (node, metric) {
        (1, "gemm-flops/fp16_flops:5") | (2, "kernel-launch/wall_time:0") => Some(0.8),
        (3 | 4, _) if metric.starts_with("cpu") => Some(0.7),
        (5, "cpu-stream/1/triad_throughput") => Some(0.1),
        (5, "nccl-bw/allreduce_8_busbw") => Some(0.97),
        (6, _) if metric.starts_with("cpu") => Some(3.0),
        (7, "gemm-flops/fp16_flops:7") => None,
        _ => Some(1.0),
    };
    for nodes in [12, 2000] {
        let data = fleet(nodes, 0.004, 1, factor);
        assert_eq!(
            names(&data),
            ["gpu n1:5", "gpu n2:0", "host n3", "host n4", "host n7"]
        );
        let text = peers::diagnose(&data, 0.05).to_string();
        assert!(
            text.contains("host n3: cpu-stream/triad_throughput is 30% below its ")
                && text.ends_with("\nsbatch --exclude=n[1-4,7]\n"),
            "{text}"
        );
    }
    assert_eq!(
        names(&fleet(1, 0.01, 1, |_, metric| Some(
            if metric.ends_with("flops:2") {
                0.8
            } else {
                1.0
            }
        ))),
        ["gpu n0:2"]
    );
}

#[test]
fn two_kinds_of_node_are_each_compared_with_their_own() {
    for older in [10, 50, 90] {
        // Node 95 is of the newer kind, and one of its figures has fallen to the older kind's.
        let factor = |node, metric: &str| {
            let is_slow = metric.starts_with("nccl") && (node == 3 || node == 95);
            (node >= older || !metric.starts_with("kernel"))
                .then_some(if node < older { 0.6 } else { 1.0 } * if is_slow { 0.6 } else { 1.0 })
        };
        assert_eq!(
            names(&fleet(100, 0.01, 1, factor)),
            ["host n3", "host n95"],
            "{older}"
        );
    }
    let rack = |node, metric: &str| {
        Some(if node < 20 && metric.starts_with("cpu") {
            0.5
        } else {
            1.0
        })
    };
    assert_eq!(names(&fleet(100, 0.01, 1, rack)).len(), 20);
}

#[test]
fn a_host_takes_the_blame_for_its_links_and_a_failure_is_evidence() {
    let mut line = Fields::from_iter([("node".to_owned(), json!("a_0"))]);
    for (a, b) in (0..10).flat_map(|a| (a + 1..10).map(move |b| (a, b))) {
        let rate = if a == 4 || b == 4 || (a, b) == (1, 7) {
            12.0
        } else {
            24.0 + 0.01 * f64::from(a * b % 7)
        };
        line.insert(
            format!("ib-traffic/ib_write_bw_8_cpu-to-cpu_{a}_{b}:a_{a}_a_{b}"),
            json!(rate),
        );
    }
    let others = (1..10).map(|node| {
        format!(
            "\n{}",
            json!({"node": format!("a_{node}"), "x/return_code": 124 * u8::from(node == 9), "y/return_code": 1})
        )
    });
    let data = Data::parse(
        (json!(line).to_string() + &String::from_iter(others)).as_bytes(),
        "links",
    )
    .unwrap();
    assert_eq!(names(&data), ["link a_1 a_7", "host a_4", "host a_9"]);
}

fn lines(nodes: usize, line: impl Fn(usize) -> Vec<(String, f64)>) -> Data {
    let text = (0..nodes).map(|node| {
        let fields = line(node)
            .into_iter()
            .map(|(name, value)| (name, json!(value)));
        format!(
            "{}\n",
            json!(Fields::from_iter(
                fields.chain([("node".to_owned(), json!(format!("n{node}")))])
            ))
        )
    });
    Data::parse(String::from_iter(text).as_bytes(), "lines").unwrap()
}

#[test]
fn one_benchmark_makes_no_kind_and_the_worse_of_two_runs_counts() {
    let run = |run: usize, value: f64| (format!("cpu-stream/{run}/triad_throughput"), value);
    assert_eq!(
        names(&lines(64, |node| vec![
            run(0, 100.0),
            run(1, if node < 4 { 50.0 } else { 100.0 })
        ]))
        .len(),
        4
    );
}

#[test]
fn a_peer_that_a_node_did_not_try_is_not_missing() {
    let tried = |node| {
        (1..=64)
            .map(|step| {
                (
                    format!("tcp-connectivity/n{}_success_rate", (node + step) % 70),
                    100.0,
                )
            })
            .collect()
    };
    assert!(peers::diagnose(&lines(70, tried), 0.05).is_clean());
    let refused = |_| vec![("tcp-connectivity/n0_success_rate".to_owned(), 0.0)];
    assert!(!peers::diagnose(&lines(8, refused), 0.05).is_clean());
}

#[test]
fn a_failure_on_most_nodes_names_none_and_is_not_good_news() {
    let verdict = peers::diagnose(
        &lines(8, |node| {
            vec![("x/return_code".to_owned(), f64::from(node < 5))]
        }),
        0.05,
    );
    assert!(
        verdict.suspects.is_empty()
            && !verdict.is_clean()
            && verdict.to_string().contains("x failed on most")
    );
}
