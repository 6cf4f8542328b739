//! Real runs about which "passed" or "No suspects" would be false.

use testkit::driver::WorkDir;
use testkit::{Job, Outcome, program};

/// The verdict on a contract, from a report on `out`.
fn judge(dir: &WorkDir, contract: &str) -> Outcome {
    dir.write("contract.toml", contract);
    dir.shakedown("report out --accept contract.toml")
}

#[track_caller]
fn assert_inconclusive(outcome: &Outcome, reason: &str) {
    let text = outcome.printed(1);
    assert!(text.starts_with("Acceptance inconclusive"), "{text}");
    assert!(text.contains(reason), "{text}");
    assert!(!text.contains("Every check passed"), "{text}");
}

#[test]
fn one_node_passes_no_limit_on_a_network() {
    let dir = WorkDir::new(
        "pingpong: {modes: [{name: mpi, proc_num: 2}], parameters: {sizes: 0, iterations: 5}}
         bisection: {modes: [{name: mpi, proc_num: 2}], parameters: {sizes: 4K, iterations: 5}}",
    );
    let outcome = dir.run("--strict");
    let last = outcome.printed(0).lines().last().unwrap();
    assert_eq!(last, "No suspects, but one node has no peers to tell by");

    let pingpong = "[[limit]]\nbenchmark = 'pingpong'\nmax = 1e9\n";
    for more in [
        "metric = 'latency'\nparams = {size = 0}",
        "case = 'Farthest'",
    ] {
        assert_inconclusive(&judge(&dir, &format!("{pingpong}{more}")), "was skipped");
    }
    judge(&dir, &format!("{pingpong}case = 'Intranode'")).printed(0);

    let bisection = "[[limit]]\nbenchmark = 'bisection'\nmin = 0";
    assert_inconclusive(&judge(&dir, bisection), "no network was crossed");
}

#[test]
fn nodes_that_are_one_machine_pass_only_if_the_contract_allows_it() {
    let dir = WorkDir::new("");
    let job = Job::on_hosts(program("bisection").to_str().unwrap(), "n1 n2");
    let outcome = job.args("--sizes 4K --iterations 5").run();
    let record = record::json!(outcome.ended(0));
    dir.write("out/bisection.json", &record.to_string());
    dir.write("out/._bisection.json", "\0\u{5}\u{16}\u{7}Mac OS X");

    let limit = "[[limit]]\nbenchmark = 'bisection'\nmin = 0";
    assert_inconclusive(&judge(&dir, limit), "no network was crossed");
    judge(&dir, &format!("allow_one_machine = true\n{limit}")).printed(0);
}

#[test]
fn a_run_in_which_all_was_skipped_measured_nothing() {
    let dir = WorkDir::new("linkscan: {}");
    let outcome = dir.run("--strict");
    let text = outcome.printed(1);
    assert!(
        text.ends_with("\nCannot tell: nothing was measured\n"),
        "{text}"
    );
    let limit = "[[limit]]\nbenchmark = 'linkscan'\nmin = 0";
    assert_inconclusive(&judge(&dir, limit), "needs 2 nodes");
}

#[test]
fn a_verdict_names_the_entries_that_it_judged_and_the_plain_one_can_be_chosen() {
    let dir = WorkDir::new(
        "cpu-stream: {parameters: {size: 1, num_loops: 1}}
         cpu-stream:burn: {parameters: {size: 1, num_loops: 2}}",
    );
    dir.run("").printed(0);
    let limit =
        |name| format!("[[limit]]\nbenchmark = '{name}'\ncase = 'triad_throughput'\nmax = 0");
    let both = judge(&dir, &limit("cpu-stream"));
    let words = "(it judges cpu-stream, cpu-stream:burn)";
    assert!(both.printed(1).contains(words), "{both:?}");
    let plain = judge(&dir, &limit("cpu-stream:"));
    assert!(plain.printed(1).starts_with("Acceptance failed"));
    assert!(!plain.stdout.contains("burn") && !plain.stdout.contains("no result"));
    assert!(!plain.stdout.contains("Every check passed"), "{plain:?}");
}

#[test]
fn a_node_that_lacks_a_figure_settles_no_limit_on_it() {
    let dir = WorkDir::new("");
    for node in 0..4 {
        let gpus = if node == 2 { 1 } else { 2 };
        let figure = |gpu| {
            record::json!({
                "case": "flops", "metric": "rate", "unit": "TF/s", "better": "higher",
                "value": 9.0, "role": "headline", "of": {"gpu": gpu},
            })
        };
        let record = record::json!({
            "schema": 1, "benchmark": "gemm", "topology": {"source": "none"},
            "job": {"hosts": [format!("n{node}")]},
            "results": (0..gpus).map(figure).collect::<Vec<_>>(),
        });
        dir.write(&format!("out/{node}.json"), &record.to_string());
    }
    let outcome = judge(&dir, "[[limit]]\nbenchmark = 'gemm'\nmin = 1");
    assert_inconclusive(&outcome, "n2 gave fewer of these figures");
}

#[test]
fn sparkler_takes_the_same_kernel_whatever_the_size() {
    let mut methods = Vec::new();
    for vectors in [8, 300, 2000] {
        let job = Job::new(program("sparkler").to_str().unwrap(), 1);
        let arguments = format!("--device host --num_field 64 --num_vector {vectors}");
        methods.push(job.args(&arguments).run().ended(0).details["method"].clone());
    }
    assert!(methods.iter().all(|one| *one == methods[0]), "{methods:?}");
}
