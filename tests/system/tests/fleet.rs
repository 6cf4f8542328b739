//! `shakedown run` over a real sshd, and under a real Slurm.

use std::process::Stdio;
use testkit::cluster::{Cluster, can, with_slurm};
use testkit::driver::{Desk, eventually, marked};

const SUITE: &str = "
    cpu-stream: {parameters: {size: 1, num_loops: 1}}
    pingpong: {modes: [{name: mpi}], parameters: {sizes: 0, iterations: 5}}
    aggregate: {modes: [{name: mpi}], parameters: {every_node: yes, iterations: 2}}
    sparkler: {modes: [{name: mpi, node_num: 1}], parameters: {num_vector: 50, num_field: 100, device: host}}
    bisection: {modes: [{name: mpi, pattern: {type: pair-wise}}], parameters: {iterations: 2}}";

fn assert_each_node_has_its_figures(desk: &Desk) {
    let lines = desk.summary();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line["node"].as_str().unwrap())),
        ["n1", "n2", "n3", "n4"]
    );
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
        assert!(line["pingpong/return_code"] == 0 && line["bisection/return_code"] == 0);
    }
    assert_eq!(
        lines
            .iter()
            .flat_map(|line| line.keys())
            .filter(|key| key.starts_with("bisection/bidi"))
            .count(),
        6
    );
}

/// Hosts that share no temporary folder, and do not have the programs.
fn with_sshd() -> Option<Cluster> {
    let cluster =
        Cluster::up("").filter(|_| can("test -x /usr/sbin/sshd", "ssh: it needs sshd"))?;
    assert!(
        cluster
            .command("sshd")
            .arg(testkit::program(""))
            .status()
            .unwrap()
            .success()
    );
    Some(cluster)
}

fn driver(cluster: &Cluster, desk: &Desk, arguments: &str) -> std::process::Command {
    let mut command = cluster.command("inside");
    command.arg(testkit::program("shakedown")).args([
        "run",
        "-c",
        "config.yaml",
        "--output-dir",
        "out",
    ]);
    command
        .args(arguments.split(' '))
        .current_dir(desk.path(""));
    command
}

#[test]
fn a_suite_runs_over_ssh_with_no_shared_files() {
    let Some(cluster) = with_sshd() else { return };
    let desk = Desk::new(&format!(
        "{SUITE}\ntcp-connectivity: {{parameters: {{count: 2}}}}"
    ));
    desk.write("tree.conf", testkit::TREE);
    let outcome = desk.finish(&mut driver(
        &cluster,
        &desk,
        "-l n[1-4] --topology tree.conf -C superbench.monitor.enable=yes",
    ));
    assert!(
        !outcome.printed(0).contains("SKIPPED") && outcome.stderr.contains("it is copied to"),
        "{outcome:?}"
    );
    assert_each_node_has_its_figures(&desk);
    assert_eq!(desk.summary()[3]["tcp-connectivity/n1_success_rate"], 100.0);
    assert_eq!(
        record::read(&desk.path("out/nodes/n1/pingpong/run0-rank0.json"))
            .unwrap()
            .topology
            .details["switches"],
        3
    );
    assert_eq!(
        desk.finish(
            cluster
                .command("inside")
                .args(["ssh", "n2", "ls /tmp | grep -c shakedown"])
        )
        .stdout,
        "0\n"
    );
}

#[test]
fn losing_a_node_loses_nothing_from_the_others() {
    let Some(cluster) = with_sshd() else { return };
    let mark = format!("fleet-{}", std::process::id());
    let desk = Desk::new(&format!(
        "tcp-connectivity:before: {{parameters: {{count: 1}}}}
         tcp-connectivity:during: {{parameters: {{count: 1}}, modes: [{{prefix: '[ $HOSTNAME != n2 ] || [ -e /tmp/back ] || MARK={mark}-a sleep 600;'}}]}}
         pingpong:during: {{modes: [{{name: mpi, env: {{MARK: {mark}-b}}}}], parameters: {{sizes: 0, iterations: 10000000000}}, timeout: 10}}
         pingpong:after: {{modes: [{{name: mpi}}], parameters: {{sizes: 0, iterations: 5}}}}"
    ));
    let mut running = driver(&cluster, &desk, "-l n[1-4]")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    for (stage, processes, host) in [("a", 1, "n2"), ("b", 4, "n4")] {
        eventually(|| marked(&format!("{mark}-{stage}")) >= processes);
        assert!(
            cluster
                .command("kill")
                .arg(host)
                .status()
                .unwrap()
                .success()
        );
    }
    assert_eq!(
        (running.wait().unwrap().code(), marked(&format!("{mark}-b"))),
        (Some(1), 0)
    );
    let codes = |name: &str| {
        Vec::from_iter(desk.summary().iter().map(|line| {
            line.get(&format!("{name}/return_code"))
                .map_or(-1, |code| code.as_i64().unwrap())
        }))
    };
    assert_eq!(codes("tcp-connectivity:before"), [0, 0, 0, 0]);
    assert_eq!(codes("tcp-connectivity:during"), [0, 255, 0, 0]);
    assert_eq!(codes("pingpong:during"), [-1, 255, -1, 255]);
    assert_eq!(codes("pingpong:after"), [0, 255, 0, 255]);

    let first = desk.summary().remove(0);
    assert!(
        cluster
            .command("sshd")
            .arg(testkit::program(""))
            .status()
            .unwrap()
            .success()
    );
    desk.finish(
        cluster
            .command("inside")
            .args(["ssh", "n2", "touch /tmp/back"]),
    )
    .printed(0);
    desk.finish(&mut driver(&cluster, &desk, "--resume"))
        .printed(1);
    assert_eq!(
        [
            codes("tcp-connectivity:during"),
            codes("pingpong:during"),
            codes("pingpong:after")
        ],
        [[0; 4], [124; 4], [0; 4]]
    );
    assert_eq!(
        desk.summary()[0]["tcp-connectivity:during/n1_time_avg"],
        first["tcp-connectivity:during/n1_time_avg"]
    );
    assert_eq!(marked(&format!("{mark}-b")), 0);
}

#[test]
fn a_suite_runs_in_a_slurm_allocation() {
    let desk = Desk::new(SUITE);
    // `sbatch --wait` would sleep for up to 32 s past the job's end.
    let script = r#"
        sbatch --nodes 4 --exclusive --output log --wrap "$SHAKEDOWN_BIN/shakedown run -c config.yaml --output-dir out -C superbench.monitor.enable=yes"
        while [[ $(squeue --noheader) ]]; do sleep 0.5; done
        [[ $(squeue --noheader --states all --format %T) == COMPLETED ]] || { cat log; false; }"#;
    let Some(outcome) = with_slurm(script, &desk.path("")) else {
        return;
    };
    outcome.printed(0);
    assert_each_node_has_its_figures(&desk);
    let record = record::read(&desk.path("out/nodes/n1/pingpong/run0-rank0.json")).unwrap();
    assert_eq!(
        [
            record.job.launcher.as_str(),
            &record.results[0].hosts.join(" ")
        ],
        ["srun", "n1 n3"]
    );
    // The nodes share no temporary folder on a real cluster, so rank 0 must be on the node that keeps its record.
    for entry in suite::folder::read_journal(&desk.path("out"))
        .unwrap()
        .into_values()
    {
        for kept in entry
            .records
            .iter()
            .filter(|_| entry.benchmark == "bisection")
        {
            let first = record::read(&desk.path("out").join(&kept.file))
                .unwrap()
                .job
                .hosts
                .remove(0);
            assert!(kept.file.starts_with(format!("nodes/{first}")), "{kept:?}");
        }
    }
}
