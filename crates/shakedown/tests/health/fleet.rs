//! Nodes against each other: in a folder of descriptions, and in a run.

use crate::{Bench, PORT};
use serde_json::{Value, json};

/// Nodes `n1` and on, all alike, in `fleet`.
fn fleet(nodes: usize) -> Bench {
    let bench = Bench::amd();
    let text = bench.shakedown("node info").stdout;
    for node in 1..=nodes {
        let file = format!("fleet/n{node}/sys_info.json");
        bench.dir.write(&file, &text);
    }
    bench
}

fn edit(bench: &Bench, node: usize, change: impl FnOnce(&mut Value)) {
    bench.edit_json(&format!("fleet/n{node}/sys_info.json"), change);
}

fn diagnose(bench: &Bench, flags: &str) -> String {
    let outcome = bench.shakedown(&format!("result diagnosis -d fleet {flags}"));
    outcome.printed(0).to_owned()
}

fn suspects(text: &str) -> Vec<&str> {
    let lines = text.lines();
    lines
        .filter_map(|line| line.strip_prefix("SUSPECT "))
        .collect()
}

fn halve_memory(json: &mut Value) {
    json["memory_bytes"] = (json["memory_bytes"].as_u64().unwrap() / 2).into();
}

fn set_clock(json: &mut Value) {
    let clock = json!({"name": "clock", "numbers": {"clock_offset_seconds": -61.0}});
    let parts = json["health"]["components"].as_array_mut().unwrap();
    parts.push(clock);
}

#[test]
fn a_folder_of_descriptions_names_the_node_and_the_part() {
    let mut bench = fleet(8);
    assert!(diagnose(&bench, "--strict").ends_with("\nNo suspects\n"));

    bench.change("PORT/state=1: DOWN");
    bench
        .shakedown("node info --output-dir fleet/n7")
        .printed(0);
    edit(&bench, 2, halve_memory);
    edit(&bench, 3, |json| json["kernel"] = "4.18".into());
    edit(&bench, 4, set_clock);
    for node in 1..=8 {
        edit(&bench, node, |json| {
            json["cores"] = if node == 5 { 60 } else { 64 }.into()
        });
    }
    let text = diagnose(&bench, "");
    let wanted = [
        "host n2: health: the node has memory: ",
        "host n3: health: the node has kernel: 4.18, against ",
        "host n4: health: the clock is 61 s behind the launching node's; check chrony",
        "host n5: health: the node has cores: 60, against 64 in its peers",
        "adapter n7:mlx5_1: health: mlx5_1 port 1 is DOWN",
    ];
    assert_eq!(suspects(&text).len(), wanted.len(), "{text}");
    for (found, wanted) in suspects(&text).into_iter().zip(wanted) {
        assert!(found.starts_with(wanted), "{text}");
    }
    assert!(text.ends_with("sbatch --exclude=n[2-5,7]\n"), "{text}");
}

#[test]
fn descriptions_of_an_earlier_release_are_not_checked() {
    let bench = fleet(3);
    let forget = |json: &mut Value| _ = json.as_object_mut().unwrap().remove("health");
    edit(&bench, 2, forget);
    let text = diagnose(&bench, "");
    assert!(text.contains("not checked on n2: everything"), "{text}");
    assert!(text.contains("No suspects, but n2 "), "{text}");
    edit(&bench, 1, forget);
    edit(&bench, 3, forget);
    let text = diagnose(&bench, "");
    assert!(text.contains("not checked: everything"), "{text}");
    assert!(text.contains("Cannot tell"), "{text}");
}

#[test]
fn what_many_nodes_share_names_none_and_is_no_all_clear() {
    type Change = fn(&mut Value);
    let other_kernel: Change = |json| json["kernel"] = "4.18".into();
    for (change, nodes, words) in [
        (
            halve_memory as Change,
            4,
            "4 nodes differ from the rest in memory",
        ),
        (set_clock, 9, "most nodes fail the check of clock"),
        (other_kernel, 5, "nodes differ in the kernel"),
    ] {
        let bench = fleet(10);
        for node in 1..=nodes {
            edit(&bench, node, change);
        }
        let text = diagnose(&bench, "");
        assert!(
            text.contains(&format!("No suspects, but {words}")),
            "{text}"
        );
    }
}

#[test]
fn a_baseline_finds_what_all_nodes_have_lost() {
    let bench = fleet(5);
    bench.remember();
    for node in 1..=5 {
        edit(&bench, node, halve_memory);
    }
    assert_eq!(suspects(&diagnose(&bench, "")).len(), 0);
    assert_eq!(suspects(&diagnose(&bench, "-b baseline.json")).len(), 5);
}

#[test]
fn a_finding_stands_beside_the_figure_that_it_explains() {
    let mut bench = fleet(8);
    bench.change("@1c:00.0/current_link_width=8");
    bench
        .shakedown("node info --output-dir fleet/n7")
        .printed(0);
    for node in 1..=8 {
        let host = format!("n{node}");
        let rate = if node == 7 { 12.24 } else { 24.0 } + 0.001 * node as f64;
        let record = json!({"schema": 1, "benchmark": "own",
            "job": {"ranks": 1, "hosts": [host], "mpi": "", "command": ["own"], "started": ""},
            "topology": {"source": "none"},
            "results": [{"case": "Node", "metric": "bandwidth", "unit": "GB/s", "better": "higher",
                "params": {}, "value": rate, "hosts": [host]}]});
        let file = format!("fleet/{host}/own.json");
        bench.dir.write(&file, &record.to_string());
    }
    let text = diagnose(&bench, "");
    let [figure, reading] = suspects(&text)[..] else {
        panic!("{text}");
    };
    assert!(
        figure.starts_with("host n7: own/node_bandwidth is 49% below"),
        "{text}"
    );
    assert!(figure.ends_with("; mlx5_1 (0000:1c:00.0) is at x8 of x16"));
    assert!(reading.starts_with("adapter n7:mlx5_1: health: "), "{text}");
}

#[test]
fn a_run_names_a_counter_that_grew_in_it_and_warns_of_leftovers_first() {
    let mut bench = Bench::amd();
    bench.remember();
    bench.change("../proc/loadavg=7.90 5.00 2.00 9/500 999; class/net/eth0/mtu=1500");
    let counter = bench.node.path(&format!("{PORT}/counters/link_downed"));
    let config = format!(
        "superbench:\n  benchmarks:\n    cpu-stream:\n      parameters: {{size: 1, num_loops: 1}}\n      \
         modes: [{{prefix: 'echo 2 >{};'}}]\n",
        counter.display()
    );
    bench.dir.write("config.yaml", &config);
    let outcome = bench.shakedown("run -c config.yaml --output-dir out --baseline baseline.json");
    let text = outcome.printed(0);
    let warning = outcome.stderr.find("keeps 8 CPUs busy");
    assert!(warning.is_some() && warning < outcome.stderr.find("[1/1]"));
    let found = suspects(text);
    assert_eq!(found.len(), 2, "{text}");
    assert!(found[0].contains("has MTU: 1500, against 9000 in the baseline"));
    assert!(found[1].contains("link_downed grew from 0 to 2"), "{text}");
    assert_eq!(bench.dir.summary()[0]["cpu-stream/return_code"], 0);

    for again in [
        "result diagnosis -d out",
        "result diagnosis -d out/results-summary.jsonl",
        "run --resume --output-dir out",
    ] {
        assert_eq!(suspects(bench.shakedown(again).printed(0)), found);
    }
    assert!(
        bench
            .dir
            .read("out/report.txt")
            .contains("grew from 0 to 2")
    );
}
