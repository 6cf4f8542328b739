//! The driver on a real Slurm: its steps, its host lists, and nodes that are down.

use launch::{MpiJob, MpiStart, Process};
use testkit::cluster::{with_slurm, with_slurm_conf};
use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};

const SUITE: &str = "
    cpu-stream: {parameters: {size: 1, num_loops: 1, run_count: 3}}
    pingpong: {modes: [{name: mpi, proc_num: 2}], parameters: {sizes: 0, iterations: 5}}
    sparkler: {modes: [{name: mpi, node_num: 1}], parameters: {num_vector: 50, num_field: 100, device: host}}
    sparkler:local: {modes: [{name: local}], parameters: {num_vector: 50, num_field: 100, device: host}}
    mmps: {modes: [{name: mpi, node_num: 1, proc_num: 2}], parameters: {window: 4, iterations: 2}}";

/// The number in a plan's line about its steps.
fn planned_steps(plan: &str) -> usize {
    let (_, rest) = plan.split_once("# up to ").expect("the plan counts steps");
    rest.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn more_nodes_take_no_more_steps_and_ranks_land_as_planned() {
    let dir = WorkDir::new(SUITE);
    // Slurm's order of the nodes is n1 n3 n2 n4 or n1 n2 n3 n4, and the list's is neither.
    dir.write(
        "job",
        r#"#!/bin/bash -e
        run() { "$SHAKEDOWN_BIN/shakedown" run -c config.yaml --rechecks 0 "$@"; }
        run -l "$1" --dry-run >"$2.plan"
        run -l "$1" --output-dir "$2" >&2
        srun -N 1 -n 1 printenv SLURM_STEP_ID >"$2.steps""#,
    );
    let script = "salloc -N 3 -w n[2-4] --exclusive ./job n4,n3,n2 three
                  salloc -N 4 --exclusive ./job n4,n3,n2,n1 four
                  salloc -N 4 --exclusive $SHAKEDOWN_BIN/shakedown doctor";
    let Some(outcome) = with_slurm(script, &dir.path("")) else {
        return;
    };
    for line in ["4 of 4 answer, by srun", "Ready for"] {
        assert!(outcome.printed(0).contains(line), "{outcome:?}");
    }
    assert_eq!(dir.read("three.steps"), dir.read("four.steps"));
    let taken: usize = dir.read("four.steps").trim().parse().unwrap();
    assert_eq!(taken, planned_steps(&dir.read("four.plan")));

    for line in dir.summary_of("four") {
        for benchmark in ["pingpong", "sparkler", "mmps"] {
            assert_eq!(line[&format!("{benchmark}/return_code")], 0, "{line:?}");
        }
    }
    let record = record::read(&dir.path("four/nodes/n1/pingpong/run0-rank0.json")).unwrap();
    assert_eq!(record.job.ranks, 8);
    assert_eq!(record.job.hosts.len(), 4);
    let own = record::read(&dir.path("four/nodes/n3/mmps/run0-rank0.json")).unwrap();
    assert_eq!(own.job.hosts, ["n3"]);
}

#[test]
fn a_node_that_is_down_costs_the_others_of_its_step_nothing() {
    let dir = WorkDir::new(SUITE);
    dir.write(
        "job",
        r#"#!/bin/bash -e
        kill -KILL "$(cat "${SLURM_CONF%/*}/n2.pid")"
        scontrol update nodename=n2 state=down reason=test
        "$SHAKEDOWN_BIN/shakedown" run -c config.yaml --rechecks 0 --output-dir out"#,
    );
    let script = "salloc -N 4 --exclusive --no-kill ./job";
    let Some(outcome) = with_slurm(script, &dir.path("")) else {
        return;
    };
    outcome.printed(1);
    assert!(!outcome.stderr.contains("copied"), "{outcome:?}");
    let summary = dir.summary();
    for benchmark in ["pingpong", "sparkler", "mmps"] {
        let code = |node: usize| summary[node][&format!("{benchmark}/return_code")].clone();
        assert_eq!([0, 1, 2, 3].map(code), [0, 255, 0, 0], "{outcome:?}");
    }
}

const LARGE_FLEET: &str = "big[00001-10000]";

#[test]
fn ten_thousand_nodes_of_128_ranks_take_under_200_steps() {
    let dir = WorkDir::new("");
    let suite = testkit::in_repository("crates/suite/suites/acceptance.yaml");
    let suite = std::fs::read_to_string(suite).unwrap();
    dir.write(
        "config.yaml",
        &suite.replace("proc_num: cores", "proc_num: 128"),
    );
    // With eight adapters in a node, each rail has jobs of its own.
    let node = Node::new(&dir.path("node"), Vendor::Amd, 8, 9, 128);
    let mut command = dir.command("run -c config.yaml --dry-run");
    node.show_to(&mut command);
    command.envs([("SLURM_JOB_ID", "1"), ("SLURM_JOB_NODELIST", LARGE_FLEET)]);
    let outcome = dir.finish(&mut command);
    assert!(outcome.printed(0).contains(" --ntasks 1280000 "));
    let steps = planned_steps(&outcome.stdout);
    assert!(steps < 200, "{steps}");
}

#[test]
fn slurm_accepts_a_job_of_ten_thousand_nodes_of_128_ranks() {
    let dir = WorkDir::new("");
    let hosts = base::hosts::from_list(LARGE_FLEET).unwrap();
    let job = MpiJob {
        hosts: hosts.iter().collect(),
        ranks_per_node: 128,
        binds_to_cores: true,
        is_node_by_node: false,
        is_trial: false,
        mca: &Default::default(),
        forwarded: Vec::new(),
    };
    let mut srun = Process::default();
    let host_file = job.start(&MpiStart::Srun(Default::default()), &mut srun);
    dir.write(launch::HOST_FILE, &host_file);
    let conf = format!(
        "NodeName={LARGE_FLEET} NodeHostname=localhost Port=[20001-30000] CPUs=128 State=CLOUD\n\
         SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=9999\n\
         TopologyPlugin=topology/none"
    );
    let script = format!("IN=$PWD; {} --test-only true", srun.display("".as_ref()));
    let Some(outcome) = with_slurm_conf(&conf, &script, &dir.path("")) else {
        return;
    };
    let placed = format!("using 1280000 processors on nodes {LARGE_FLEET} ");
    assert!(outcome.stderr.contains(&placed), "{outcome:?}");
}

/// The kernel limits each node's writes, and n3's to half for a while.
#[test]
fn a_limited_host_is_drained_retested_and_resumed_and_history_shows_its_dip() {
    let Some(mut disk) = testkit::disk::Disk::new(256) else {
        return;
    };
    for host in ["n1", "n2", "n3", "n4"] {
        disk.limit(host, 20);
    }
    let figure = r"figures: {write: {pattern: ' ([\d.]+) MB/s', unit: MB/s, better: higher}}";
    let dir = WorkDir::new(&format!(
        "command:disk: {{parameters: {{run: [{}], {figure}}}}}",
        disk.limited("./write")
    ));
    let file = disk.path().join("$SHAKEDOWN_HOST");
    dir.write(
        "write",
        &format!(
            "#!/bin/sh\nLC_ALL=C exec dd if=/dev/zero of={} bs=1M count=16 oflag=direct\n",
            file.display()
        ),
    );
    dir.write("contract.toml", "[[limit]]\nname = '7 Disks'\nbenchmark = 'command:disk'\ncase = 'write'\nwithin_median = '25%'");
    let rule = disk.group("n3").join("blkio.throttle.write_bps_device");
    dir.write(
        "job",
        &format!(
            r#"#!/bin/bash -e
            PATH=$SHAKEDOWN_BIN:$PATH
            read -r device _ <{rule}
            state() {{ sinfo -h -n n3 -o '%t %E' >"$1"; }}
            SUITE=config.yaml RESULTS=runs/1 {accept} contract.toml --tolerance 25%
            echo "$device 10000000" >{rule}
            shakedown run -c config.yaml --output-dir runs/2 --tolerance 25% --accept contract.toml >second && exit 9
            shakedown drain runs/2 --apply
            state drained
            shakedown retest runs/2 n3 --output-dir runs/3 --apply >unrepaired && exit 9
            state still
            echo "$device 20000000" >{rule}
            shakedown retest runs/2 n3 --output-dir runs/4 --apply >repaired
            state resumed
            shakedown history runs --tolerance 25% >history"#,
            rule = rule.display(),
            accept = testkit::in_repository("batch/accept.sh").display()
        ),
    );
    let Some(outcome) = with_slurm("salloc -N 4 --exclusive ./job", &dir.path("")) else {
        return;
    };
    assert!(outcome.printed(0).contains("To sign: runs/1/report.html"));
    assert_eq!(dir.read("runs/1/SHA256SUMS").lines().count(), 4);
    for (file, words) in [
        (
            "second",
            "# fail: 7 Disks: command:disk, write, within 25% of the median: ",
        ),
        ("drained", "drng shakedown: host n3: command:disk/"),
        ("unrepaired", "NOT CLEARED n3: "),
        ("still", "drng "),
        ("repaired", "\nCLEARED n3: "),
        ("resumed", " none\n"),
        ("history", "host n3: command:disk: write was "),
        (
            "history",
            "% worse from run 2 (2), and is back in run 4 (4)",
        ),
    ] {
        assert!(dir.read(file).contains(words), "{file}: {}", dir.read(file));
    }
}
