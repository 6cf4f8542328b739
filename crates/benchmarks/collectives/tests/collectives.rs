//! collectives under mpirun.

use testkit::Job;

const COLLECTIVES: &str = env!("CARGO_BIN_EXE_collectives");
const ALL: &str = "--operations barrier,broadcast,allreduce,alltoall,allgather,reduce,reduce-scatter,gather,scatter";

#[test]
fn alcfs_lines_cover_the_parts_that_the_topology_gives() {
    let outcome = Job::on_hosts(COLLECTIVES, "n1 n5 n2 n6")
        .on_tree()
        .args("--iterations 1 --warmup 0")
        .run();
    let record = outcome.ended(0);
    let lines = outcome.lines();
    let parts_and_sizes = [
        ("      MPI_COMM_WORLD", 4),
        ("Copy of MPI_COMM_WORLD", 4),
        ("     2Half0 of WORLD", 2),
        ("     2Half1 of WORLD", 2),
        ("     4Half0 of WORLD", 1),
        ("     4Half1 of WORLD", 1),
        ("     4Half2 of WORLD", 1),
        ("     4Half3 of WORLD", 1),
    ];
    let labels = [
        "Barrier                ",
        "Broadcast    2 doubles,",
        "Broadcast 1024 doubles,",
        "Allreduce    1 double ,",
        "Allreduce  256 double ,",
    ];
    let mut figures = record
        .results
        .iter()
        .filter(|figure| figure.metric == "latency");
    for ((part, size), lines) in parts_and_sizes.iter().zip(lines.chunks(6)) {
        for (label, line) in labels.iter().zip(lines) {
            let figure = figures.next().unwrap();
            let least = figure.details["least"].as_f64().unwrap();
            let most = figure.value;
            assert_eq!(
                *line,
                format!(
                    "PPN: 1 size: {size} {part}: {label} min, max, us: {least:18.2}   {most:18.2}"
                )
            );
            assert!(0.0 < least && least <= most);
        }
        assert_eq!(lines[5], "");
    }
    assert_eq!(lines[48..], ["SUMMARY", "ACCEPTANCE INCONCLUSIVE"]);
    assert!(outcome.stdout.contains("# test1 inconclusive"));
    let first_half = record
        .results
        .iter()
        .find(|figure| figure.case == "2Half0 of WORLD");
    assert_eq!(first_half.unwrap().hosts, ["n1", "n2"]);
}

#[test]
fn awkward_sizes_verify_and_report_the_bytes_moved() {
    // Three ranks have no quarters, so four parts and one test are skipped.
    for (ranks, skipped) in [(3, 5), (5, 0)] {
        let outcome = Job::new(COLLECTIVES, ranks)
            .args(ALL)
            .args("--sizes 1,4,7 --iterations 1 --warmup 0 --time 0.001")
            .run();
        let record = outcome.ended(0);
        let world = record
            .results
            .iter()
            .filter(|figure| figure.case == "MPI_COMM_WORLD" && figure.metric == "latency");
        let sizes: Vec<u64> = world
            .map(|figure| figure.params["size"].as_u64().unwrap())
            .collect();
        assert_eq!(
            sizes,
            [0, 1, 4, 7, 8, 1, 4, 7, 1, 4, 7, 8, 8, 1, 4, 7, 1, 4, 7]
        );
        assert!(record.checks[0].passed);
        assert_eq!(record.skipped.len(), skipped);
    }
}

#[test]
fn one_flipped_bit_is_caught_in_every_operation() {
    for operation in [
        "broadcast",
        "allreduce",
        "alltoall",
        "allgather",
        "reduce",
        "reduce-scatter",
        "gather",
        "scatter",
    ] {
        let outcome = Job::new(COLLECTIVES, 2)
            .fault("flip")
            .args("--sizes 7 --iterations 1 --operations")
            .args(operation)
            .run();
        let detail = outcome.ended(1).checks[0].detail.clone().unwrap();
        assert!(
            detail
                .to_lowercase()
                .contains(&format!("of the result of {operation} ")),
            "{detail}"
        );
    }
}

#[test]
fn a_late_receiver_shows_in_the_completion_time() {
    let outcome = Job::new(COLLECTIVES, 2)
        .fault("late-receiver")
        .args("--operations bcast --sizes 16 --iterations 20")
        .run();
    let completion = outcome
        .ended(0)
        .results
        .iter()
        .find(|figure| figure.metric == "completion")
        .unwrap();
    assert!(
        completion.stats.as_ref().unwrap().percentiles.min >= 1000.0,
        "{completion:?}"
    );
}

#[test]
fn a_slow_copy_fails_test1_and_only_strict_makes_that_the_status() {
    for (flag, status) in [("", 0), ("--strict", 1)] {
        let outcome = Job::new(COLLECTIVES, 2)
            .fault("slow-copy")
            .env("SLOWDOWN", "3")
            .args("--operations barrier")
            .args(flag)
            .run();
        assert_eq!(
            outcome.ended(status).details["acceptance"]["tests"][0]["verdict"],
            "fail"
        );
        assert!(
            outcome
                .lines()
                .ends_with(&["SUMMARY", "test1 failed", "ACCEPTANCE FAILED"])
        );
    }
}

#[test]
fn a_buffer_past_mpis_count_is_refused() {
    Job::new(COLLECTIVES, 2)
        .args("--operations alltoall --sizes 1G")
        .run()
        .assert_refused("needs a buffer of 2147483648 bytes");
}

#[test]
fn every_operation_runs_on_gpu_buffers() {
    let Some(job) = Job::new(COLLECTIVES, 2).on_stand_in("cuda") else {
        return;
    };
    let outcome = job
        .fault("gpu-aware")
        .args(ALL)
        .args("--device gpu --sizes 7 --iterations 2")
        .run();
    let record = outcome.ended(0);
    assert_eq!(record.details["device"], "gpu");
    assert!(record.checks[0].passed);
}

#[test]
fn tests_that_decide_nothing_do_not_pass() {
    for (flag, status) in [("", 0), ("--strict", 1)] {
        let job = Job::new(COLLECTIVES, 2).args("--iterations 1").args(flag);
        let outcome = job.run();
        assert_eq!(outcome.ended(status).details["acceptance"]["passed"], false);
        assert_eq!(outcome.lines().last(), Some(&"ACCEPTANCE INCONCLUSIVE"));
    }
}
