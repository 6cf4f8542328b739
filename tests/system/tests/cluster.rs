//! Figures with known answers, on links that the kernel limits.

use testkit::cluster::Cluster;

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
