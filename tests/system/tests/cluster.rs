//! Figures with known answers, on links that the kernel limits.

use testkit::cluster::Cluster;
use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};

/// GB/s in Mbit/s.
const MEGABITS: f64 = 8000.0;

#[test]
fn bisection_finds_the_uplinks_limit_though_ranks_alternate_between_switches() {
    let Some(cluster) = Cluster::up("uplink=200mbit") else {
        return;
    };
    let outcome = cluster.run(
        "n1 n5 n2 n6 n3 n7 n4 n8",
        "bisection",
        "--unidirectional --topology tree.conf",
    );
    let rate = outcome.ended(0).results[0].value * MEGABITS;
    assert!((180.0..=202.0).contains(&rate), "{rate} Mbit/s");
}

#[test]
fn aggregate_shows_the_one_limited_host() {
    let Some(cluster) = Cluster::up("hosts=200mbit n3=50mbit") else {
        return;
    };
    let outcome = cluster.run(
        "n1 n2 n3 n4 n5 n6 n7 n8",
        "aggregate",
        "--every-node --unidirectional --topology tree.conf --time 0.5",
    );
    for figure in &outcome.ended(0).results {
        let expected = if figure.hosts[0] == "n3" {
            35.0..53.0
        } else {
            100.0..210.0
        };
        assert!(expected.contains(&(figure.value * MEGABITS)), "{figure:?}");
    }
    assert!(outcome.stdout.contains("# least at n3,"));
}

#[test]
fn tcp_draws_a_warning_only_where_there_is_rdma() {
    let Some(cluster) = Cluster::up("") else {
        return;
    };
    let dir = WorkDir::new(
        "pingpong: {modes: [{name: mpi, proc_num: 1}], parameters: {sizes: 0, iterations: 5}}",
    );
    let node = Node::new(&dir.path("node"), Vendor::Amd, 0, 2, 2);
    let shakedown = |has_rdma: bool, arguments: &str| {
        let mut command = cluster.command("inside");
        if has_rdma {
            node.show_to(&mut command);
        }
        command.arg(testkit::program("shakedown"));
        dir.finish(command.args(arguments.split(' ')).args(["-l", "n[1-2]"]))
    };
    let plain = shakedown(false, "doctor");
    assert!(plain.printed(0).contains("transport  TCP on n[1-2]"));

    let warning = "MPI took TCP on n[1-2], though mlx5_0 has RDMA";
    let doctor = shakedown(true, "doctor");
    assert!(doctor.printed(1).contains(warning), "{doctor:?}");
    assert!(doctor.stdout.contains("unset OMPI_MCA_pml=ob1"));
    let run = shakedown(true, "run -c config.yaml --rechecks 0 --output-dir out");
    assert!(run.stdout.contains(warning), "{run:?}");
}
