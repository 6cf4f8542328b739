//! linkscan and congestion, on links that the kernel limits.

use testkit::Outcome;
use testkit::cluster::Cluster;
use testkit::driver::WorkDir;

const HOSTS: &str = "n1 n5 n2 n6 n3 n7 n4 n8";

fn suspects(outcome: &Outcome) -> String {
    let names = Vec::from_iter(
        outcome
            .lines()
            .into_iter()
            .filter_map(|line| line.strip_prefix("SUSPECT ")?.split(':').next()),
    );
    outcome.ended(i32::from(!names.is_empty()));
    names.join(", ")
}

#[test]
fn linkscan_names_exactly_the_limited_hosts() {
    let Some(cluster) = Cluster::up("hosts=200mbit") else {
        return;
    };
    assert_eq!(suspects(&cluster.run(HOSTS, "linkscan", "")), "");
    cluster.change("limit n1=50mbit n6-out=50mbit uplink=100mbit");
    let outcome = cluster.run(HOSTS, "linkscan", "--topology tree.conf --sizes 512K");
    assert_eq!(suspects(&outcome), "host n1, host n6", "{outcome:?}");
    assert!(
        outcome
            .stdout
            .contains("peer bandwidth, only when it sends\n# sbatch --exclude=n[1,6]\n"),
        "{outcome:?}"
    );
}

#[test]
fn a_narrow_uplink_is_no_fault_and_shows_the_switches() {
    let Some(cluster) = Cluster::up("hosts=200mbit uplink=100mbit") else {
        return;
    };
    let dir = WorkDir::new("");
    let inferred = cluster.run(
        HOSTS,
        "linkscan",
        &format!(
            "--sizes 512K --infer-topology {}",
            dir.path("found.conf").display()
        ),
    );
    assert_eq!(suspects(&inferred), "", "{inferred:?}");
    assert!(
        dir.read("found.conf")
            .contains("SwitchName=group1 Nodes=n[1-4]\nSwitchName=group2 Nodes=n[5-8]\n")
    );

    dir.write(
        "wrong.conf",
        "SwitchName=a Nodes=n[1,2,4,6]\nSwitchName=b Nodes=n[3,5,7,8]\nSwitchName=top Switches=a,b\n",
    );
    let swapped = cluster.run(
        HOSTS,
        "linkscan",
        &format!(
            "--sizes 512K --topology {}",
            dir.path("wrong.conf").display()
        ),
    );
    assert_eq!(
        suspects(&swapped),
        "miscabled n6, miscabled n3",
        "{swapped:?}"
    );
}

#[test]
fn congestion_shows_its_impact_across_a_limited_uplink() {
    let Some(cluster) = Cluster::up("uplink=200mbit") else {
        return;
    };
    // A sample takes 0.2 s on this link, so a shorter `--time` leaves too few of them.
    let outcome = cluster.run(HOSTS, "congestion", "--load --topology tree.conf");
    let impact = &outcome.ended(0).results[5];
    let load: f64 = impact.details["load_mib_per_s"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|load| load.as_f64())
        .sum();
    // The uplink carries 24 MiB/s each way.
    assert!(
        impact.value > 1.3 && (10.0..50.0).contains(&load),
        "{}",
        outcome.stdout
    );
}

#[test]
fn a_run_ends_by_naming_the_host_and_gives_gpcnets_metrics() {
    let Some(cluster) = Cluster::up("hosts=200mbit n3=50mbit") else {
        return;
    };
    let dir = WorkDir::new(
        "linkscan: {parameters: {sizes: 512K}}
         gpcnet-network-test: {parameters: {iterations: 1, warmup: 0}}
         gpcnet-network-load-test: {parameters: {iterations: 1, warmup: 0}}",
    );
    let mut command = cluster.command("inside");
    let outcome = dir.finish(
        command
            .arg(testkit::program("shakedown"))
            .args("run -c config.yaml -l n[1-4] --output-dir out".split(' ')),
    );
    assert!(
        outcome
            .printed(1)
            .ends_with("% of peer bandwidth\nsbatch --exclude=n3\n"),
        "{outcome:?}"
    );
    // The suspect is no failure of the other nodes, and the scan's figures stand.
    let lines = dir.summary();
    let codes: Vec<_> = lines
        .iter()
        .map(|line| line["linkscan/return_code"].as_i64().unwrap())
        .collect();
    assert_eq!(codes, [0, 0, 1, 0]);
    assert!(
        lines[0].contains_key("linkscan/all_pairs_size524288_bandwidth"),
        "{lines:?}"
    );
    assert!(!outcome.stdout.contains("FAILED"), "{outcome:?}");

    // The summary and the folder give the same suspect, and a limit on the scan fails.
    for data in ["out", "out/results-summary.jsonl"] {
        let diagnosis = dir.finish(&mut dir.command(&format!("result diagnosis -d {data}")));
        assert!(
            outcome.stdout.ends_with(diagnosis.printed(0)),
            "{diagnosis:?}"
        );
    }
    dir.write(
        "limits.toml",
        "[[limit]]\nbenchmark = \"linkscan\"\nmetric = \"bandwidth\"\nmin = 0\n",
    );
    let judged = dir.finish(&mut dir.command("report out --accept limits.toml"));
    assert!(
        judged.printed(1).starts_with("Acceptance failed"),
        "{judged:?}"
    );

    let line = &lines[0];
    for metric in [
        "test/rr_get_lat_avg",
        "test/multiple_alltoall_bw_99%",
        "load-test/multiple_allreduce_x_avg",
        "load-test/rr_two-sided+sync_bw_x_99%",
    ] {
        assert!(
            line.get(&format!("gpcnet-network-{metric}")).is_some(),
            "{metric} {line:?}"
        );
    }
}
