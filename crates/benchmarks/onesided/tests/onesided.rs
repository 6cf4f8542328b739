#![allow(missing_docs)]

use testkit::Job;

const ONESIDED: &str = env!("CARGO_BIN_EXE_onesided");

#[test]
fn each_operation_has_a_checked_latency_or_bandwidth_at_each_size() {
    for (flag, metric) in [("", "latency"), ("--window 3", "bandwidth")] {
        let job = Job::on_hosts(ONESIDED, "a b a").args("--sizes 0,5,4K --iterations 7");
        let outcome = job.args(flag).run();
        let record = outcome.ended(0);
        let mut found = Vec::new();
        for figure in &record.results[..6] {
            assert_eq!(figure.metric, metric);
            assert_eq!(figure.details["ranks"], record::json!([0, 2]));
            let operation = record::plain(&figure.params["operation"]);
            found.push(format!("{operation} {}", figure.params["size"]));
        }
        assert_eq!(
            found.join(", "),
            "put 5, put 4096, get 5, get 4096, get-accumulate 8, get-accumulate 4096"
        );
        assert_eq!(record.results.len(), 3 * 6);
        assert!(record.checks[0].passed);
    }
}

#[test]
fn a_lost_byte_or_a_lost_addition_fails_on_the_side_that_has_it() {
    for (fault, operation, message) in [
        (
            "flip",
            "put",
            "after a put of 24 bytes, byte 23 at the target",
        ),
        (
            "flip",
            "get",
            "after a get of 24 bytes, byte 23 at the origin",
        ),
        (
            "lose-one",
            "get-accumulate",
            "after a get-accumulate of 24 bytes",
        ),
    ] {
        let job = Job::new(ONESIDED, 2).fault(fault);
        let flags = "--sizes 24 --iterations 5 --window 2 --operations";
        let outcome = job.args(flags).args(operation).run();
        assert!(!outcome.ended(1).passed());
        assert!(outcome.stderr.contains(message), "{outcome:?}");
    }
}

#[test]
fn every_operation_runs_on_gpu_buffers() {
    let Some(job) = Job::new(ONESIDED, 2).on_stand_in("cuda") else {
        return;
    };
    // Debian's Open MPI turns off its one way to expose a program's own memory without an adapter.
    let job = job.fault("gpu-aware").env("OMPI_MCA_osc", "pt2pt");
    let outcome = job
        .args("--device gpu --sizes 24 --iterations 2 --window 2")
        .run();
    let record = outcome.ended(0);
    assert_eq!(record.details["device"], "gpu");
    assert_eq!(record.results.len(), 3);
    assert!(record.checks[0].passed);
}

#[test]
fn an_mpi_that_cannot_make_a_window_gives_a_skip_and_no_figure() {
    if !testkit::is_open_mpi() {
        return;
    }
    let job = Job::new(ONESIDED, 2).env("OMPI_MCA_osc", "^sm,rdma,pt2pt,ucx");
    let outcome = job.args("--iterations 1").run();
    let record = outcome.ended(0);
    assert!(record.results.is_empty() && record.checks.is_empty());
    assert!(record.skipped[0].reason.contains("no one-sided"));
}

#[test]
fn what_cannot_be_measured_is_refused() {
    for (flags, message) in [
        ("--sizes 0", "need not reach its target"),
        ("--sizes 1G --window 2", "2147483648 bytes at the target"),
    ] {
        Job::new(ONESIDED, 2)
            .args(flags)
            .run()
            .assert_refused(message);
    }
}
