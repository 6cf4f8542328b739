//! `shakedown check` when things are missing, garbled or stuck.

use crate::{Bench, PORT, findings};
use std::process::Command;
use testkit::node::Vendor;

#[test]
fn growth_is_since_the_last_check_and_the_last_boot() {
    let mut bench = Bench::amd();
    bench.change("PORT/counters/link_downed=3");
    let first = bench.shakedown("check --state state");
    for words in [
        "# mlx5_1 port 1 has old RDMA errors: link_downed is at 3\n",
        "# not checked: growth of counters",
        "# not checked: ports, counts, sizes and versions",
    ] {
        assert!(first.printed(0).contains(words), "{first:?}");
    }
    bench.change("PORT/counters/link_downed=4");
    let second = bench.shakedown("check --state state");
    assert!(
        second
            .printed(1)
            .contains("grew from 3 to 4; clean, reseat")
    );
    bench.shakedown("check --state state").printed(0);

    bench.change("PORT/counters/link_downed=0");
    let cleared = bench.shakedown("check --state state");
    assert!(cleared.printed(0).contains("cleared in between"));
    bench.edit_json("state", |json| json["machine"] = "another boot".into());
    bench.change("PORT/counters/link_downed=1");
    bench.shakedown("check --state state").printed(0);
}

#[test]
fn a_node_alone_compares_its_gpus() {
    let Some(mut bench) = Bench::new(Vendor::Nvidia) else {
        return;
    };
    bench.change("nvml watts:3=350");
    let outcome = bench.shakedown("check");
    let words = "350 W, against 700 in the node's other GPUs";
    assert!(outcome.printed(1).contains(words), "{outcome:?}");
}

#[test]
fn a_file_that_is_missing_or_garbled_is_not_checked() {
    for (changes, wanted) in [
        ("-PORT/rate", "RDMA rate (rate is missing) of mlx5_1/1"),
        ("PORT/state=\u{1}?", "RDMA port (state has no valid value)"),
        (
            "PORT/counters/symbol_error=N/A (no PMA)",
            "symbol_error has",
        ),
        ("@1c:00.0/current_link_speed=Unknown", "PCIe link (current_"),
        ("@1c:00.0/current_link_width=255", "PCIe link (current_"),
        ("@1c:00.0/aer_dev_fatal=", "PCIe errors (aer_dev_fatal has"),
        ("%node/node1/meminfo=MemTotal: NaN kB", "meminfo has no"),
        ("class/net/eth0/speed=-1", "interface's speed"),
        ("-%edac", "memory errors (no EDAC driver is loaded)"),
        ("-../proc/mounts", "file systems (mounts cannot be read)"),
        ("-../proc/1", "other users' processes (they are hidden)"),
        (
            "@2a:00.0/ras/umc_err_count=Query currently inaccessible",
            "GPU errors",
        ),
    ] {
        let mut bench = Bench::amd();
        bench.remember();
        bench.change(changes);
        let json = bench.check("");
        assert_eq!(findings(&json), [""; 0], "{changes}");
        let unchecked = json["not_checked"].to_string();
        assert!(unchecked.contains(wanted), "{changes}: {unchecked}");
    }
}

#[test]
fn a_counter_that_could_not_be_read_has_not_grown() {
    let mut bench = Bench::amd();
    bench.change("PORT/counters/symbol_error=N/A (no PMA)");
    bench.remember();
    bench.change("PORT/counters/symbol_error=12");
    assert_eq!(findings(&bench.check("")), [""; 0]);
}

#[test]
fn a_kernel_log_for_root_alone_is_not_checked() {
    let Some(mut bench) = Bench::new(Vendor::Nvidia) else {
        return;
    };
    bench.change("../bin/dmesg=#!/bin/sh\nexit 1");
    let outcome = bench.shakedown("check");
    let words = "# not checked: Xids (dmesg needs root)\n";
    assert!(outcome.printed(0).contains(words), "{outcome:?}");
}

#[test]
fn a_file_that_never_answers_is_a_finding_and_hides_no_other() {
    let mut bench = Bench::amd();
    bench.remember();
    bench.change("-PORT/counters/symbol_error; class/net/eth0/mtu=1500");
    let file = bench.node.path(&format!("{PORT}/counters/symbol_error"));
    testkit::succeed(Command::new("mkfifo").arg(file));
    let found = findings(&bench.check("--timeout 1"));
    assert_eq!(found.len(), 2, "{found:?}");
    let wanted = "stuck | adapter n1:mlx5_1 | mlx5_1 is stuck: it gave no answer in 1 s";
    assert_eq!(found[0], wanted);
}

#[test]
fn leftovers_are_faults_only_on_a_node_that_should_be_idle() {
    let mut bench = Bench::amd();
    bench.remember();
    bench.change("../proc/77/comm=miner");
    if std::os::unix::fs::chown(bench.node.path("../proc/77"), Some(4321), None).is_err() {
        return testkit::skipped("another user's process: it needs root");
    }
    assert_eq!(bench.check("")["notes"][0]["check"], "other users");
    assert_eq!(bench.check("--idle")["findings"][0]["check"], "other users");
}

#[test]
fn a_wrong_file_is_refused_and_left_alone() {
    let bench = Bench::amd();
    bench.dir.write("figures.json", "{\"mem-bw/h2d_bw\": 25.1}");
    bench.dir.write("cut.json", "{\"health_format\": 1,\n");
    bench.dir.write("later.json", "{\"health_format\": 2}");
    for (flags, words) in [
        ("-b figures.json", "figures.json: it has no readings"),
        ("-b cut.json", "line 2"),
        ("-b later.json", "a later release"),
        ("-b absent.json", "absent.json"),
        ("--json no/such.json", "no/such.json"),
    ] {
        let outcome = bench.shakedown(&format!("check {flags}"));
        outcome.assert_refused(words);
    }
    let outcome = bench.shakedown("check --state figures.json");
    assert!(outcome.printed(0).contains("is not a state file"));
    assert!(bench.dir.read("figures.json").contains("25.1"));
}

#[test]
fn a_good_nodes_description_serves_as_a_baseline_however_it_was_saved() {
    let mut bench = Bench::amd();
    let text = bench.shakedown("node info").stdout.replace('\n', "\r\n");
    bench.dir.write("baseline.json", &format!("\u{feff}{text}"));
    bench.change("class/net/eth0/mtu=1500");
    assert_eq!(bench.check("")["findings"][0]["check"], "MTU");
}

#[test]
fn a_baseline_that_a_release_wrote_still_judges_a_node() {
    let mut bench = Bench::amd();
    let stored = include_str!("../../../../tests/formats/health/baseline.json");
    // A pretend node has the processor of the machine that it is on.
    let processor = "Intel(R) Xeon(R) Processor @ 2.60GHz";
    let here = stored.replace(processor, &hardware::machine::cpu_model());
    bench.dir.write("baseline.json", &here);
    bench.change("class/infiniband/mlx5_1/fw_ver=28.39.1002");
    let found = crate::findings(&bench.check(""));
    let is_named = |line: &String| line.contains("mlx5_1") && line.contains("28.41.1000");
    assert!(found.iter().any(is_named), "{found:?}");
}
