//! bisection under mpirun.

use record::json;
use testkit::Job;

const BISECTION: &str = env!("CARGO_BIN_EXE_bisection");

#[test]
fn halves_follow_the_topology_and_the_odd_node_is_named() {
    let outcome = Job::on_hosts(BISECTION, "n1 n5 n2 n6 n7")
        .on_tree()
        .args("--iterations 2 --warmup 1 --sizes 7")
        .run();
    let record = outcome.ended(0);
    let plan = &record.details["bisection"];
    let spare = plan["sits_out"].as_str().unwrap();
    let mut second_half = vec!["n5", "n6", "n7"];
    second_half.retain(|&host| host != spare);
    assert_eq!(second_half.len(), 2);
    assert_eq!(plan["halves"], json!([["n1", "n2"], second_half]));
    assert_eq!(plan["cut"], 1);
    assert_eq!(
        outcome.lines(),
        [format!(
            "Bisection: nodes 2 + 2, pairs 2, msize 7: {:.4} GB/s",
            record.results[0].value
        )]
    );
    assert!(outcome.stdout.contains(&format!("# {spare} sits out")));
}

#[test]
fn pairs_that_run_one_after_the_other_do_not_add_up() {
    // Each pair moves 10 MB in 0.1 s, and the second starts when the first is done.
    let job = Job::new(BISECTION, 4).fault("take-turns");
    let outcome = job
        .args("--unidirectional --sizes 1000000 --iterations 10 --warmup 0")
        .run();
    let value = outcome.ended(0).results[0].value;
    assert!(value <= 0.1 && value > 0.06, "{value}");
    assert!(outcome.stdout.contains("# one node: this is shared memory"));
}

#[test]
fn link_rates_give_a_prediction() {
    let fabric = include_str!("../../../../getranks/examples/links.toml");
    let job = |flag| {
        Job::on_hosts(BISECTION, "n1 n5 n2 n6")
            .file("f.toml", fabric)
            .args("--topology f.toml --iterations 2")
            .args(flag)
    };
    let both_ways = job("").run();
    assert_eq!(both_ways.ended(0).results[0].details["predicted"], 0.05);
    let one_way = job("--unidirectional").run();
    assert_eq!(one_way.ended(0).results[0].details["predicted"], 0.025);
    let note = "# predicted from link rates: 0.0250 GB/s";
    assert!(one_way.stdout.contains(note));
}

#[test]
fn hand_halves_are_held_to_the_rule() {
    let job = |half| {
        Job::on_hosts(BISECTION, "n1 n5 n2 n6")
            .on_tree()
            .file("placement.toml", half)
            .args("--iterations 2")
    };
    let outcome = job("bisection.half = 'n[1,5]'").run();
    let warnings = &outcome.ended(0).warnings;
    assert!(
        warnings
            .iter()
            .any(|text| text.contains("not the worst case"))
    );
    job("bisection.half = 'n1'")
        .run()
        .assert_refused("the halves must be equal");
}

#[test]
fn a_window_takes_gpu_buffers() {
    let Some(job) = Job::new(BISECTION, 2).on_stand_in("cuda") else {
        return;
    };
    let outcome = job
        .fault("gpu-aware")
        .args("--device gpu --iterations 2")
        .run();
    assert!(outcome.ended(0).checks[0].passed);
    assert!(outcome.stdout.contains("# buffers are in GPU memory"));
}
