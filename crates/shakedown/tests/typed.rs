//! Figures keep their parts and roles from a record to a diagnosis, by whichever way they come.

use serde_json::{Value, json};
use testkit::driver::WorkDir;

fn record(benchmark: &str, hosts: &[String], results: Value) -> Value {
    json!({
        "schema": 1,
        "benchmark": benchmark,
        "job": {"ranks": hosts.len(), "hosts": hosts},
        "topology": {"source": "none"},
        "results": results,
    })
}

fn figure(case: &str, value: f64, tags: Value) -> Value {
    let mut figure =
        json!({"case": case, "metric": "rate", "unit": "GB/s", "better": "higher", "value": value});
    for (name, tag) in tags.as_object().unwrap() {
        figure[name] = tag.clone();
    }
    figure
}

fn suspects(dir: &WorkDir, data: &str) -> Vec<String> {
    let outcome = dir.shakedown(&format!("result diagnosis -d {data}"));
    let lines = outcome
        .printed(0)
        .lines()
        .filter_map(|line| line.strip_prefix("SUSPECT "));
    lines
        .map(|line| line.split(": ").next().unwrap().to_owned())
        .collect()
}

#[test]
fn records_made_by_hand_are_compared_by_their_tags_and_not_by_their_names() {
    let dir = WorkDir::new("");
    for node in 0..12 {
        let host = [format!("n{node}")];
        let rate = |slow_node| {
            if node == slow_node {
                50.0
            } else {
                100.0 + 0.1 * f64::from(node)
            }
        };
        let results = json!([
            figure("Whole_time_max", rate(1), json!({"role": "headline"})),
            figure("Row", rate(2), json!({"role": "search"})),
            figure("Worst", rate(3), json!({"role": "tail"})),
            figure(
                "Port",
                rate(4),
                json!({"role": "headline", "of": {"adapter": "hca7"}})
            ),
            figure(
                "Card",
                rate(5),
                json!({"role": "headline", "of": {"gpu": 3}})
            ),
        ]);
        let mut record = record("own", &host, results);
        record["checks"] = json!([{"name": "payload", "passed": node != 6}]);
        dir.write(&format!("run/{node}.json"), &record.to_string());
    }
    // Nobody ran the benchmark on this node, so its figures are not missed.
    dir.write(
        "run/other.json",
        &record("other", &["n12".to_owned()], json!([])).to_string(),
    );

    assert_eq!(
        suspects(&dir, "run"),
        ["host n1", "adapter n4:hca7", "gpu n5:3", "host n6"]
    );
    let report = dir.shakedown("report run");
    assert!(
        report
            .printed(0)
            .starts_with("4 suspects: host n1, adapter n4:hca7, "),
        "{report:?}"
    );
    assert!(
        dir.read("run/report.txt")
            .contains("sbatch --exclude=n[1,4-6]")
    );
}

#[test]
fn a_host_takes_the_blame_for_pairs_that_were_run_by_hand() {
    let dir = WorkDir::new("");
    for a in 0..10 {
        for b in a + 1..10 {
            let rate = if a == 4 || b == 4 || [a, b] == [1, 7] {
                12.0
            } else {
                24.0 + 0.01 * f64::from(a * b % 7)
            };
            let hosts = [format!("n{a}"), format!("n{b}")];
            let record = record("own", &hosts, json!([figure("Pair", rate, json!({}))]));
            dir.write(&format!("run/{a}-{b}.json"), &record.to_string());
        }
    }
    assert_eq!(suspects(&dir, "run"), ["link n1 n7", "host n4"]);
}

#[test]
fn a_suspect_fails_its_benchmarks_limit_and_is_no_failure_of_the_run() {
    let dir = WorkDir::new("");
    let hosts = ["n1", "n2", "n3"].map(String::from);
    let mut scan = record(
        "linkscan",
        &hosts,
        json!([figure("All pairs", 24.0, json!({}))]),
    );
    scan["suspects"] = json!([{"kind": "link", "name": "leaf1--top", "evidence": "9 of 9 pairs"}]);
    scan["checks"] =
        json!([{"name": "suspects", "passed": false, "detail": "SUSPECT link leaf1--top"}]);
    dir.write("run/scan.json", &scan.to_string());
    dir.write(
        "limits.toml",
        "[[limit]]\nbenchmark = \"linkscan\"\nmin = 20\n",
    );

    let judged = dir.shakedown("report run --accept limits.toml");
    let expected = "Acceptance failed: 0 pass, 1 fail, 0 inconclusive\n\
                    1 suspect: link leaf1--top\n\
                    # fail: linkscan, at least 20 GB/s: SUSPECT link leaf1--top";
    assert!(judged.printed(1).starts_with(expected), "{judged:?}");
    std::fs::remove_file(dir.path("run/accepted-contract.toml")).unwrap();
    let scored = dir.shakedown("report run --reference run");
    assert!(scored.printed(0).starts_with("Score 1.00 "), "{scored:?}");
}

/// A summary in which each node has tried the 64 after it, and none can reach `n7`.
fn sparse_summary(nodes: usize) -> WorkDir {
    let dir = WorkDir::new("");
    let mut lines = String::new();
    for node in 0..nodes {
        let mut line = json!({"node": format!("n{node}")});
        for peer in (1..=64).map(|step| (node + step) % nodes) {
            line[format!("tcp-connectivity/n{peer}_success_rate")] =
                json!(if peer == 7 { 0 } else { 100 });
            for statistic in ["min", "max", "avg"] {
                line[format!("tcp-connectivity/n{peer}_time_{statistic}")] = json!(0.1);
            }
        }
        lines += &format!("{line}\n");
    }
    dir.write("data", &lines);
    let rule = "function: value, criteria: 'lambda x: x < 100', categories: TCP, \
                metrics: tcp-connectivity/.*_rate";
    dir.write(
        "rules",
        &format!("superbench: {{rules: {{r: {{{rule}}}}}}}"),
    );
    dir
}

#[test]
fn sparse_results_stay_sparse() {
    let dir = sparse_summary(4200);
    assert_eq!(suspects(&dir, "data"), ["host n7"]);

    let diagnosis = |format: &str| {
        let command = format!(
            "result diagnosis -d data -r rules --output-all --output-dir out \
             --output-file-format {format}"
        );
        dir.shakedown(&command)
    };
    diagnosis("excel").assert_refused("cannot hold these 16805; --output-file-format jsonl can");
    diagnosis("md").assert_refused("--output-file-format jsonl can");
    assert!(
        diagnosis("jsonl")
            .printed(0)
            .starts_with("64 of 4200 nodes are defective")
    );

    let table = dir.read("out/diagnosis_summary.jsonl");
    let rows: Vec<record::Fields> = table
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(rows.len(), 4200);
    assert!(rows.iter().all(|row| row.len() == 5 + 4 * 64));
    assert_eq!(rows[7]["Accept"], true);
    assert_eq!(rows[7]["Category"], "N/A");
    // It has one wrong value, and lacks the 4,136 peers that it never tried.
    assert_eq!(rows[6]["Number Of Issues"], 4137);
    assert!(
        rows[6]["Defective Details"]
            .as_str()
            .unwrap()
            .ends_with(",and 4036 more are missing")
    );
}
