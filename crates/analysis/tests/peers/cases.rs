//! Fleets about which "No suspects" would be false.

use crate::{diagnose, empty_lines, normal, suspects};
use analysis::peers::Answer;
use rand::{SeedableRng, rngs::StdRng};
use record::{Fields, fields, json};

const RATES: [&str; 2] = ["gemm-flops/fp16_flops", "mem-bw/h2d_bw"];

/// Each node has these metrics at its `value`, with 1% of noise, or lacks them.
fn fleet(nodes: usize, metrics: &[&str], value: impl Fn(usize) -> Option<f64>) -> Vec<Fields> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut lines = empty_lines(nodes);
    for (node, line) in lines.iter_mut().enumerate() {
        for &metric in metrics {
            if let Some(value) = value(node) {
                let value = value * (1.0 + 0.01 * normal(&mut rng));
                line.insert(metric.to_owned(), json!(value));
            }
        }
    }
    lines
}

fn last_line(lines: &[Fields]) -> String {
    let text = diagnose(lines).to_string();
    text.lines().last().unwrap().to_owned()
}

#[test]
fn a_quiet_fleet_gets_an_all_clear_that_says_what_it_covered() {
    let verdict = diagnose(&fleet(64, &RATES, |_| Some(100.0)));
    assert_eq!(verdict.answer(), Answer::Good);
    let text = verdict.to_string();
    assert!(text.starts_with("# 128 figures of 64 parts were compared; a fault of "));
    assert!(text.ends_with("\nNo suspects\n"), "{text}");
}

#[test]
fn nodes_that_score_zero_or_nothing_are_no_kind() {
    for bad_value in [Some(0.0), None] {
        for bad in [4, 30] {
            let value = |node| if node < bad { bad_value } else { Some(100.0) };
            let verdict = diagnose(&fleet(64, &RATES, value));
            let command = format!("sbatch --exclude=n[0-{}]", bad - 1);
            assert_eq!(verdict.exclude_command(), Some(command));
        }
    }
}

#[test]
fn half_a_fleet_at_half_speed_is_two_groups() {
    for metrics in [&RATES[..1], &RATES] {
        for slow in [50, 80] {
            let value = |node| Some(if node < slow { 50.0 } else { 100.0 });
            let verdict = diagnose(&fleet(100, metrics, value));
            assert!(!verdict.is_clean() && verdict.suspects.is_empty());
            let text = verdict.to_string();
            let groups = [format!("n[0-{}] ", slow - 1), format!("n[{slow}-99] ")];
            assert!(groups.iter().all(|group| text.contains(group)), "{text}");
            assert!(!text.contains("No suspects"), "{text}");
        }
    }
}

#[test]
fn a_rate_or_a_time_of_zero_is_broken() {
    let verdict = diagnose(&fleet(8, &RATES[..1], |_| Some(0.0)));
    assert!(!verdict.is_clean());
    assert_eq!(
        verdict.conclusion(),
        "Cannot tell: gemm-flops/fp16_flops is 0 on n[0-7], which is a broken measurement"
    );
    for time in [0.0, -1.0] {
        let value = |node| Some(if node == 3 { time } else { 100.0 });
        let lines = fleet(16, &["kernel-launch/wall_time"], value);
        assert_eq!(suspects(&lines), ["host n3"]);
    }
}

#[test]
fn a_small_messages_rate_that_is_rounded_to_zero_is_not_broken() {
    let mut lines = empty_lines(8);
    for line in &mut lines {
        line.extend(fields! {
            "nccl-bw/allreduce_8_busbw": 0.0,
            "nccl-bw/allreduce_128_busbw": 0.01,
            "nccl-bw/allreduce_1048576_busbw": 40.0,
        });
    }
    assert_eq!(diagnose(&lines).answer(), Answer::Good);
}

#[test]
fn a_fleet_without_figures_was_not_measured() {
    assert!(!diagnose(&empty_lines(8)).is_clean());
    assert_eq!(
        last_line(&empty_lines(8)),
        "Cannot tell: nothing was measured"
    );
}

#[test]
fn too_few_peers_are_said_plainly_and_are_no_finding() {
    for (nodes, words) in [(1, "one node has no peers"), (2, "add a third")] {
        let lines = fleet(nodes, &RATES, |node| Some(100.0 - 50.0 * node as f64));
        assert!(diagnose(&lines).is_clean());
        let line = last_line(&lines);
        assert!(line.starts_with("No suspects, but ") && line.contains(words));
    }
}

#[test]
fn the_worst_of_a_noisy_few_is_listed_and_is_no_suspect() {
    let runs = [[100, 62, 118], [85, 120, 104], [59, 41, 80], [110, 70, 97]];
    let mut lines = empty_lines(4);
    for (line, runs) in lines.iter_mut().zip(runs) {
        for (run, value) in runs.iter().enumerate() {
            line.insert(format!("cpu-stream/{run}/triad_throughput"), json!(value));
        }
    }
    assert!(diagnose(&lines).is_clean());
    let line = last_line(&lines);
    let words = "too noisy to tell: the worst is host n2, 41% below its peers";
    assert!(line.contains(words), "{line}");
}
