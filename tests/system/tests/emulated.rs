//! On the node of `scripts/vm-node`: a real kernel with two NUMA nodes, PCIe and soft RoCE, and the
//! real perftest. Each test boots it, so they run only with `--ignored`.

use serde_json::Value;
use std::process::Command;
use testkit::cluster::can;
use testkit::driver::WorkDir;
use testkit::{Outcome, in_repository, program};

/// It takes every node for this one.
const SSH: &str = r#"#!/bin/bash
exec sh -c "${*: -1}"
"#;

/// perftest cannot time the clock of an emulated CPU that is preempted, about once in 40 starts. Only
/// then is the run made again.
const RUN_PERFTEST: &str = r#"
run_perftest() {
    for _ in 1 2 3 4 5; do
        rm -rf out
        shakedown run -c config.yaml --output-dir out -f hosts --max-parallel 1 --rechecks 0 "$@" && return
        grep -r -q "could not time the CPU's clock" out || break
    done
    return 1
}"#;

/// Runs shell text on the node, with the programs on the path.
fn on_node(dir: &WorkDir, script: &str) -> Option<Outcome> {
    let probe = "test $(uname -m) = x86_64 && which qemu-system-x86_64 busybox ib_write_bw";
    if !can(probe, "the emulated node: it needs x86, QEMU and perftest") {
        return None;
    }
    dir.write("bin/ssh", SSH);
    dir.write(
        "hosts",
        "n1 ansible_host=10.70.0.1\nn2 ansible_host=10.70.0.2\n",
    );
    let mut command = Command::new(in_repository("scripts/vm-node"));
    let path = format!("PATH=$PWD/bin:{}:$PATH", program("").display());
    let script = [&path, RUN_PERFTEST, script].join("\n");
    command.args(["bash", "-e", "-c", &script]);
    Some(dir.finish(&mut command))
}

#[test]
#[ignore]
fn perftest_the_numa_matrix_and_bind_work() {
    let dir = WorkDir::new(
        "ib-loopback: {parameters: {ib_index: 1, msg_size: 65536, iters: 100, commands: [write, read, send], gid_index: 1}}
         ib-traffic: {modes: [{proc_num: 2}], parameters: {ib_dev: rxe$LOCAL_RANK, msg_size: 4096, iters: 100, command: [ib_write_bw, ib_read_lat], direction: cpu-to-cpu, timeout: 30}}",
    );
    let script = r#"
        run_perftest
        shakedown benchmark run cpu-memory-bw-latency tests=[bandwidth_matrix,latency_matrix] \
            num_warm_up=1 num_loops=1 --json record.json
        mpirun -n 2 --bind-to none shakedown bind -- sh -c \
            '{ numactl --show; env; } >rank$OMPI_COMM_WORLD_RANK'"#;
    let Some(outcome) = on_node(&dir, script) else {
        return;
    };
    let figures = &outcome.ended(0).results;
    for (from, to) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let cell = format!("numa_{from}_{to}");
        let of_cell = figures.iter().filter(|figure| figure.case.contains(&cell));
        assert_eq!(of_cell.count(), 2, "{figures:?}");
    }

    let summary = dir.summary();
    let has_figure = |name: &str| {
        let mut values = summary.iter().filter_map(|line| line.get(name)?.as_f64());
        values.any(|value| value > 0.0)
    };
    for name in [
        "ib-loopback/ib_write_bw_65536:1",
        "ib-loopback/ib_read_bw_65536:1",
        "ib-loopback/ib_send_bw_65536:1",
        "ib-traffic/ib_write_bw_4096_cpu-to-cpu_0_0:n1_n2:0",
        "ib-traffic/ib_read_lat_4096_cpu-to-cpu_0_0:n1_n2:1",
    ] {
        assert!(has_figure(name), "{name}: {summary:?}");
    }

    for (rank, cpus) in [(0, "0 1"), (1, "2 3")] {
        let text = dir.read(&format!("rank{rank}"));
        for wanted in [
            format!("preferred node: {rank}\n"),
            format!("physcpubind: {cpus} \n"),
            format!("UCX_NET_DEVICES=rxe{rank}:1\n"),
        ] {
            assert!(text.contains(&wanted), "{wanted}: {text}");
        }
    }
}

/// Two hosts share the node's four adapters.
#[test]
#[ignore]
fn rdma_traffic_takes_the_adapter_meant() {
    let dir = WorkDir::new(
        "ib-traffic: {modes: [{proc_num: adapters}], parameters: {msg_size: 65536, iters: 100, direction: cpu-to-cpu, timeout: 30}}
         ib-loopback: {parameters: {every_adapter: true, msg_size: 4096, iters: 100, gid_index: 1}}",
    );
    // No router joins the rails, so each has an MPI job of its own. UCX's check of a datagram's
    // address drops them all on soft RoCE.
    let script = "
        adapters=n1:rxe0,n1:rxe1,n2:rxe2,n2:rxe3
        run_perftest --adapters $adapters
        export UCX_TLS=rc,self UCX_IB_GID_INDEX=1 UCX_UD_ETH_DGID_CHECK=n
        export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any OMPI_MCA_btl=self
        for adapters in n1:rxe0,n2:rxe2 n1:rxe1,n2:rxe3; do
            scan=(shakedown bind --adapters $adapters linkscan --sizes 64K --iterations 10 --tolerance 90%)
            mpirun --bind-to none -n 1 env SHAKEDOWN_HOST=n1 ${scan[@]} : -n 1 env SHAKEDOWN_HOST=n2 ${scan[@]}
        done";
    let Some(outcome) = on_node(&dir, script) else {
        return;
    };
    let proof = "# the byte counters of all 2 adapters show their traffic";
    assert_eq!(outcome.printed(0).matches(proof).count(), 2, "{outcome:?}");

    let mut logs = Command::new("grep");
    let logs = dir.finish(logs.args(["-r", "-h", "-o", "counters of rxe. show", "out"]));
    for adapter in ["rxe2", "rxe3"] {
        assert!(logs.stdout.contains(adapter), "{logs:?} {outcome:?}");
    }
    for adapter in 0..4 {
        let name = format!("ib-loopback/ib_write_bw_4096:{adapter}");
        assert!(dir.summary()[0].contains_key(&name), "{name}");
    }
}

#[test]
#[ignore]
fn a_port_that_goes_down_in_a_run_and_comes_back_is_named() {
    let flap = "ip link set roce1 down; ip link set roce1 up; sleep 2;";
    let dir = WorkDir::new(&format!(
        "cpu-stream: {{modes: [{{prefix: '{flap}'}}], parameters: {{size: 1, num_loops: 1}}}}"
    ));
    let script = "
        shakedown check --json check.json >&2
        shakedown run -c config.yaml --output-dir out";
    let Some(outcome) = on_node(&dir, script) else {
        return;
    };
    let lines = outcome.printed(0).lines();
    let suspects: Vec<&str> = lines.filter(|line| line.starts_with("SUSPECT")).collect();
    let wanted = "SUSPECT adapter vm1:rxe1: health: rxe1 port 1 has new RDMA errors: link_downed \
                  grew from 0 to 1";
    assert_eq!(suspects.len(), 1, "{outcome:?}");
    assert!(suspects[0].starts_with(wanted), "{outcome:?}");

    let check: Value = serde_json::from_str(&dir.read("check.json")).unwrap();
    let parts = check["readings"]["components"].as_array().unwrap();
    let card = parts.iter().find(|part| part["name"] == "eth0").unwrap();
    assert_eq!(card["numbers"]["pcie_capacity"], 2.5, "{card}");
    assert!(card["counters"]["pcie_errors"].is_object(), "{card}");
    let numa_nodes = parts.iter().filter(|part| part["kind"] == "numa_node");
    assert_eq!(numa_nodes.count(), 2, "{check}");
}
