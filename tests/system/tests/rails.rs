//! Hosts with several adapters, on links that the kernel limits.

use testkit::cluster::Cluster;
use testkit::driver::WorkDir;
use testkit::{Outcome, program};

const RAIL_GBYTES_PER_S: f64 = 0.0125;

fn four_rails() -> Option<Cluster> {
    Cluster::with_rails(4, "hosts=100mbit")
}

fn suspects(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stdout.lines();
    let titles = lines.filter_map(|line| line.strip_prefix("SUSPECT ")?.split(": ").next());
    titles.collect()
}

/// Runs these benchmarks on four hosts.
fn run(cluster: &Cluster, benchmarks: &str) -> (WorkDir, Outcome) {
    let dir = WorkDir::new(benchmarks);
    let mut command = cluster.command("inside");
    command
        .arg(program("shakedown"))
        .args("run -c config.yaml -l n[1-4] --output-dir out".split(' '));
    let outcome = dir.finish(&mut command);
    (dir, outcome)
}

fn figure(dir: &WorkDir, start: &str) -> Option<f64> {
    let lines = dir.summary();
    let mut figures = lines.iter().flatten();
    let (_, value) =
        figures.find(|(name, _)| name.starts_with(start) && name.ends_with("bandwidth"))?;
    value.as_f64()
}

#[test]
fn a_run_names_the_slow_adapter_and_nothing_else() {
    let Some(cluster) = four_rails() else {
        return;
    };
    cluster.change("limit n3:eth2=50mbit");
    let (_, outcome) = run(&cluster, "linkscan: {parameters: {sizes: 512K}}");
    assert_eq!(suspects(&outcome), ["adapter n3:eth2"], "{outcome:?}");
    assert!(outcome.printed(1).ends_with("sbatch --exclude=n3\n"));
}

#[test]
fn a_dead_adapter_costs_only_its_own_pairs() {
    let Some(cluster) = four_rails() else {
        return;
    };
    cluster.change("limit n1:eth1=down");
    cluster.change("cut n4:eth3");
    let (dir, outcome) = run(&cluster, "linkscan: {parameters: {sizes: 512K}}");
    let wanted = ["adapter n1:eth1", "adapter n4:eth3"];
    assert_eq!(suspects(&outcome), wanted, "{outcome:?}");
    for rail in 0..4 {
        let found = figure(&dir, &format!("linkscan/rail_eth{rail}"));
        assert!(found.is_some(), "{rail}: {:?}", dir.summary());
    }
}

#[test]
fn a_rail_that_is_down_is_left_out_aloud_or_if_it_was_asked_for_named() {
    let Some(cluster) = Cluster::with_rails(3, "hosts=400mbit") else {
        return;
    };
    let dir = WorkDir::new("linkscan: {}");
    let shakedown = |arguments: &str| {
        let mut command = cluster.command("inside");
        dir.finish(command.arg(program("shakedown")).args(arguments.split(' ')))
    };
    let arguments = "run -c config.yaml -l n[1-3] --output-dir";
    cluster.change("limit n1:eth2=down n2:eth2=down n3:eth2=down");
    let asked = shakedown(&format!("{arguments} asked --adapters eth0,eth1,eth2"));
    assert_eq!(suspects(&asked), ["rail eth2"], "{asked:?}");
    let unasked = shakedown(&format!("{arguments} out"));
    assert!(suspects(&unasked).is_empty(), "{unasked:?}");
    assert!(unasked.stderr.contains("eth2 is down on most nodes"));

    // Its rails as a release stored them are still the same rails.
    dir.write(
        "out/rails.json",
        include_str!("../../formats/rails/rails.json"),
    );
    shakedown("run --resume --output-dir out").printed(0);

    cluster.change("limit hosts=400mbit");
    let resumed = shakedown("run --resume --output-dir out");
    resumed.assert_refused("the rails have changed");
}

#[test]
fn aggregate_uses_every_rail() {
    let Some(cluster) = four_rails() else {
        return;
    };
    let entry = "aggregate: {modes: [{name: mpi, proc_num: adapters}], parameters: {time: 2, unidirectional: true}}";
    let (dir, outcome) = run(&cluster, entry);
    outcome.printed(0);
    // Three rails could not carry that.
    let rails = figure(&dir, "aggregate/").unwrap() / RAIL_GBYTES_PER_S;
    assert!((3.0..4.2).contains(&rails), "{rails}");
}

#[test]
fn a_scan_by_hand_says_which_adapters_it_left_out_or_did_not_see_used() {
    let Some(cluster) = Cluster::with_rails(2, "hosts=400mbit") else {
        return;
    };
    let one_rank = cluster.run("n1 n2 n3", "linkscan", "");
    let warning = "the scan crosses only those that the MPI picks of eth[0-1]";
    assert!(one_rank.ended(0).blind_spots()[0].contains(warning));
    assert!(one_rank.stderr.contains(warning), "{one_rank:?}");

    // This MPI takes eth0 whatever it is told.
    let mut command = cluster.command("run");
    command
        .envs([("HOSTS", "n1 n2 n3"), ("SLOTS", "2")])
        .arg(program("shakedown"))
        .args("bind --adapters all env OMPI_MCA_btl_tcp_if_include=eth0".split(' '))
        .arg(program("linkscan"));
    let astray = WorkDir::new("").finish(&mut command);
    let doubt = "Cannot tell: the traffic of 3 of 6 adapters may have gone another way: on n1:eth1";
    assert!(astray.stdout.contains(doubt), "{astray:?}");
    assert!(!astray.stdout.contains("No suspects"), "{astray:?}");
}
