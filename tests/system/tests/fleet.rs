//! `shakedown run` over a real sshd, and under a real Slurm.

use record::folder::Journal;
use std::process::{Command, Stdio};
use testkit::cluster::{Cluster, can, with_slurm};
use testkit::driver::{WorkDir, eventually, marked};
use testkit::{Outcome, succeed};

/// What `return_codes` gives for a node that has none.
const NO_CODE: i64 = -1;

const SUITE: &str = "
    cpu-stream: {parameters: {size: 1, num_loops: 1}}
    pingpong: {modes: [{name: mpi}], parameters: {sizes: 0, iterations: 5}}
    aggregate: {modes: [{name: mpi}], parameters: {every_node: yes, iterations: 2}}
    sparkler: {modes: [{name: mpi, node_num: 1}], parameters: {num_vector: 50, num_field: 100, device: host}}
    bisection: {modes: [{name: mpi, pattern: {type: pair-wise}}], parameters: {iterations: 2}}";

fn assert_each_node_has_its_figures(dir: &WorkDir) {
    let lines = dir.summary();
    let nodes: Vec<&str> = lines
        .iter()
        .map(|line| line["node"].as_str().unwrap())
        .collect();
    assert_eq!(nodes, ["n1", "n2", "n3", "n4"]);
    for line in &lines {
        for start in [
            "cpu-stream/triad_throughput",
            "aggregate/bidirectional_",
            "sparkler/gemm_rate",
            "monitor/cpu_usage",
        ] {
            assert!(
                line.keys().any(|key| key.starts_with(start)),
                "{start} {line:?}"
            );
        }
        assert_eq!(line["pingpong/return_code"], 0);
        assert_eq!(line["bisection/return_code"], 0);
    }
    // Four nodes make six pairs.
    let names = lines.iter().flat_map(|line| line.keys());
    let of_pairs = names.filter(|name| name.starts_with("bisection/bidi"));
    assert_eq!(of_pairs.count(), 6);
}

/// Starts sshd on each host that has none, with the folder of the programs hidden from it.
fn start_sshd(cluster: &Cluster) {
    succeed(cluster.command("sshd").arg(testkit::program("")));
}

/// Hosts that share no temporary folder, and do not have the programs.
fn with_sshd() -> Option<Cluster> {
    let cluster = Cluster::up("")?;
    if !can("test -x /usr/sbin/sshd", "ssh: it needs sshd") {
        return None;
    }
    start_sshd(&cluster);
    Some(cluster)
}

/// `shakedown run` on the cluster's login node.
fn driver(cluster: &Cluster, dir: &WorkDir, arguments: &str) -> Command {
    let mut command = cluster.command("inside");
    command
        .arg(testkit::program("shakedown"))
        .args(["run", "-c", "config.yaml", "--output-dir", "out"])
        .args(arguments.split(' '))
        .current_dir(dir.path(""));
    command
}

fn ssh(cluster: &Cluster, dir: &WorkDir, host: &str, script: &str) -> Outcome {
    dir.finish(cluster.command("inside").args(["ssh", host, script]))
}

/// A benchmark's return code on each node.
fn return_codes(dir: &WorkDir, benchmark: &str) -> Vec<i64> {
    let mut codes = Vec::new();
    for line in dir.summary() {
        match line.get(&format!("{benchmark}/return_code")) {
            Some(code) => codes.push(code.as_i64().unwrap()),
            None => codes.push(NO_CODE),
        }
    }
    codes
}

#[test]
fn a_suite_runs_over_ssh_with_no_shared_files() {
    let Some(cluster) = with_sshd() else { return };
    let dir = WorkDir::new(&format!(
        "{SUITE}\ntcp-connectivity: {{parameters: {{count: 2}}}}"
    ));
    dir.write("tree.conf", testkit::TREE);
    let arguments = "-l n[1-4] --topology tree.conf -C superbench.monitor.enable=yes";
    let outcome = dir.finish(&mut driver(&cluster, &dir, arguments));
    assert!(!outcome.printed(0).contains("SKIPPED"), "{outcome:?}");
    assert!(outcome.stderr.contains("it is copied to"), "{outcome:?}");
    assert_each_node_has_its_figures(&dir);
    assert_eq!(dir.summary()[3]["tcp-connectivity/n1_success_rate"], 100.0);
    let record = record::read(&dir.path("out/nodes/n1/pingpong/run0-rank0.json")).unwrap();
    assert_eq!(record.topology.details["switches"], 3);
    let left_over = ssh(&cluster, &dir, "n2", "ls /tmp | grep -c shakedown");
    assert_eq!(left_over.stdout, "0\n");
}

#[test]
fn losing_a_node_loses_nothing_from_the_others() {
    let Some(cluster) = with_sshd() else { return };
    let mark = format!("fleet-{}", std::process::id());
    let dir = WorkDir::new(&format!(
        "tcp-connectivity:before: {{parameters: {{count: 1}}}}
         tcp-connectivity:during: {{parameters: {{count: 1}}, modes: [{{prefix: '[ $HOSTNAME != n2 ] || [ -e /tmp/back ] || MARK={mark}-a sleep 600;'}}]}}
         pingpong:during: {{modes: [{{name: mpi, env: {{MARK: {mark}-b}}}}], parameters: {{sizes: 0, iterations: 10000000000}}, timeout: 10}}
         pingpong:after: {{modes: [{{name: mpi}}], parameters: {{sizes: 0, iterations: 5}}}}"
    ));
    let mut running = driver(&cluster, &dir, "-l n[1-4]")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // n2 dies while it alone still runs a benchmark, and n4 in the middle of an MPI job.
    eventually(|| marked(&format!("{mark}-a")) >= 1);
    succeed(cluster.command("kill").arg("n2"));
    eventually(|| marked(&format!("{mark}-b")) >= 4);
    succeed(cluster.command("kill").arg("n4"));
    assert_eq!(running.wait().unwrap().code(), Some(1));
    assert_eq!(marked(&format!("{mark}-b")), 0);

    let codes = |benchmark| return_codes(&dir, benchmark);
    assert_eq!(codes("tcp-connectivity:before"), [0, 0, 0, 0]);
    assert_eq!(codes("tcp-connectivity:during"), [0, 255, 0, 0]);
    // That job was run again on the other two, until its own timeout.
    assert_eq!(codes("pingpong:during"), [124, 255, 124, 255]);
    assert_eq!(codes("pingpong:after"), [0, 255, 0, 255]);

    let first = dir.summary().remove(0);
    start_sshd(&cluster);
    ssh(&cluster, &dir, "n2", "touch /tmp/back").printed(0);
    dir.finish(&mut driver(&cluster, &dir, "--resume"))
        .printed(1);
    assert_eq!(codes("tcp-connectivity:during"), [0; 4]);
    assert_eq!(codes("pingpong:during"), [124; 4]);
    assert_eq!(codes("pingpong:after"), [0; 4]);
    // What had finished was not run again.
    assert_eq!(
        dir.summary()[0]["tcp-connectivity:during/n1_time_avg"],
        first["tcp-connectivity:during/n1_time_avg"]
    );
    assert_eq!(marked(&format!("{mark}-b")), 0);
}

#[test]
fn a_suite_runs_in_a_slurm_allocation() {
    let dir = WorkDir::new(SUITE);
    // `sbatch --wait` would sleep for up to 32 s past the job's end.
    let script = r#"
        sbatch --nodes 4 --exclusive --output log --wrap "$SHAKEDOWN_BIN/shakedown run -c config.yaml --output-dir out -C superbench.monitor.enable=yes"
        while [[ $(squeue --noheader) ]]; do sleep 0.5; done
        [[ $(squeue --noheader --states all --format %T) == COMPLETED ]] || { cat log; false; }"#;
    let Some(outcome) = with_slurm(script, &dir.path("")) else {
        return;
    };
    outcome.printed(0);
    assert_each_node_has_its_figures(&dir);
    let record = record::read(&dir.path("out/nodes/n1/pingpong/run0-rank0.json")).unwrap();
    assert_eq!(record.job.launcher, "srun");
    assert_eq!(record.results[0].hosts, ["n1", "n3"]);
    // The nodes share no temporary folder on a real cluster, so rank 0 must be on the node that
    // keeps its record.
    for entry in Journal::read(&dir.path("out")).unwrap().entries() {
        let entry = entry.unwrap();
        if entry.benchmark != "bisection" {
            continue;
        }
        for kept in &entry.records {
            let record = record::read(&dir.path("out").join(&kept.file)).unwrap();
            let first = &record.job.hosts[0];
            assert!(kept.file.starts_with(format!("nodes/{first}")), "{kept:?}");
        }
    }
}
