//! `linkscan --nccl` on pretend nodes, whose adapters the stand-in's NCCL counts on and waits for.

use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};
use testkit::{Job, Outcome, program};

/// A scan of four nodes with two rails, after a change to n3. A node's file `fault` is its stand-in's.
fn scan(back_end: &str, arguments: &str, change: impl Fn(&Node)) -> Option<Outcome> {
    let dir = WorkDir::new("");
    let vendor = if back_end == "hip" {
        Vendor::Amd
    } else {
        Vendor::Nvidia
    };
    for host in ["n1", "n2", "n3", "n4"] {
        let node = Node::new(&dir.path(host), vendor, 2, 3, 0);
        for adapter in 0..2 {
            let port = format!("class/infiniband/mlx5_{adapter}/ports/1");
            node.set(&format!("{port}/hw_counters/tx_bytes"), "0");
            node.set(&format!("{port}/hw_counters/rx_bytes"), "0");
            node.set(&format!("{port}/bytes_per_us"), "4");
        }
        if host == "n3" {
            change(&node);
        }
    }
    let script = format!(
        "#!/bin/sh
        export SHAKEDOWN_SYSFS={:?}/$SHAKEDOWN_HOST/sys LOCAL_RANK=$((${{PMIX_RANK:-$PMI_RANK}} % 2))
        export STAND_IN_FAULT=$(cat $SHAKEDOWN_SYSFS/fault 2>/dev/null)
        exec {:?} bind --adapters all -- {:?} \"$@\"",
        dir.path(""),
        program("shakedown"),
        program("linkscan")
    );
    dir.write("rank", &script);
    let job = Job::on_hosts(dir.path("rank").to_str()?, "n1 n1 n2 n2 n3 n3 n4 n4")
        .env("TMPDIR", dir.path("").to_str()?)
        .args("--nccl --sizes 64K --tolerance 30%")
        .args(arguments);
    Some(job.on_stand_in(back_end)?.run())
}

#[test]
fn a_slow_adapter_is_named() {
    let slow = |node: &Node| node.set("class/infiniband/mlx5_1/ports/1/bytes_per_us", "1");
    let Some(outcome) = scan("cuda", "", slow) else {
        return;
    };
    let suspects = outcome.ended(1).suspects();
    let titles: Vec<String> = suspects.iter().map(|one| one.title()).collect();
    assert_eq!(titles, ["adapter n3:mlx5_1"], "{outcome:?}");
    let proof = "# the byte counters of all 8 adapters show their traffic";
    assert!(outcome.stdout.contains(proof), "{outcome:?}");
}

#[test]
fn a_call_that_fails_gives_its_cause_and_ends_the_scan_with_its_pair() {
    let refusing = |node: &Node| node.set("fault", "refuses:0");
    let Some(outcome) = scan("cuda", "--deadline 3 --iterations 1", refusing) else {
        return;
    };
    assert!(!outcome.ended(1).passed(), "{outcome:?}");
    let said = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(
        said.contains("ncclSend: a call to the system"),
        "{outcome:?}"
    );
    let stall = said.lines().find(|line| line.contains("stalled"));
    assert!(stall.is_some_and(|line| line.contains("n3")), "{outcome:?}");
}

#[test]
fn without_gpus_the_scan_is_skipped() {
    let linkscan = program("linkscan");
    let outcome = Job::on_hosts(linkscan.to_str().unwrap(), "n1 n2")
        .args("--nccl")
        .run();
    assert!(
        outcome.printed(0).contains("needs NCCL or RCCL"),
        "{outcome:?}"
    );
    assert!(!outcome.stdout.contains("No suspects"), "{outcome:?}");
}
