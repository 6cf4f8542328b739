//! Sparkler on the CPU, and `sparkler-plan`.

use std::process::Command;
use testkit::{Job, Outcome};

const SPARKLER: &str = env!("CARGO_BIN_EXE_sparkler");

fn job([vectors, fields, iterations, ranks]: [usize; 4]) -> Job {
    Job::new(SPARKLER, ranks).args(&format!(
        "--num_vector {vectors} --num_field {fields} --num_iterations {iterations}"
    ))
}

#[test]
fn the_hashes_are_the_originals() {
    for (sizes, hash) in [
        ([1000, 2000, 2, 2], "337937303632"),
        ([2, 1, 1, 1], "1"),
        ([7, 13, 3, 3], "792"),
        ([3, 10, 1, 6], "7"),
        ([501, 4097, 2, 5], "21682994496"),
        ([257, 70001, 1, 1], "7240642618"),
    ] {
        for method in ["--device host", "--method portable --threads 3"] {
            let outcome = job(sizes).args(method).run();
            assert_eq!(outcome.ended(0).details["hash"], hash);
            assert!(outcome.stdout.ends_with(&format!(" hash {hash}\n")));
            assert!(outcome.stderr.contains("method cpu "));
        }
    }
}

#[test]
fn stdout_is_exactly_the_originals() {
    let outcome = job([7, 13, 770, 2]).args("--device host --dense").run();
    let record = outcome.ended(0);
    let lines: Vec<&str> = outcome.stdout.lines().collect();
    assert_eq!(
        lines[0],
        "num_vector 7 num_field 13 num_iterations 770 num_proc 2"
    );
    let shown = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 768, 770];
    for (index, line) in lines[1..lines.len() - 1].iter().enumerate() {
        let start = format!(
            "Iteration {} of 770, step {} of 2, elapsed sec ",
            shown[index / 2],
            index % 2 + 1
        );
        let seconds = line
            .strip_prefix(&start)
            .unwrap()
            .strip_suffix(": setup... GEMM... check...")
            .unwrap();
        assert_eq!(format!("{:.3}", seconds.parse::<f64>().unwrap()), seconds);
    }
    let figure = &record.results[0];
    let gemm = figure.details["gemm_seconds"].as_f64().unwrap();
    let total = figure.details["total_seconds"].as_f64().unwrap();
    let hash = record.details["hash"].as_str().unwrap();
    assert_eq!(
        lines[25..],
        [format!(
            "TF 0.000 GEMM sec {gemm:.3} GEMM TF/sec {:.3} total sec {total:.3} hash {hash}",
            figure.value
        )]
    );
    assert!(gemm < total);
    // Each iteration has three products of panels with 8 rows and 13 fields.
    let operations = 770.0 * 3.0 * (2.0 * 8.0 * 8.0 * 13.0);
    assert!((figure.value * gemm * 1e12 / operations - 1.0).abs() < 1e-12);
    let checks: Vec<&String> = record.checks.iter().map(|check| &check.name).collect();
    assert_eq!(checks, ["kernel", "entries", "hash", "dense"]);
}

#[test]
fn bad_sizes_are_refused_before_anything_is_allocated() {
    for (arguments, message) in [
        ("--num_vector 1 --num_field 5", "invalid value '1'"),
        ("--num_vector 5 --num_field -3", "invalid value '-3'"),
        ("--num_vector 5", "required arguments"),
        (
            "--num_vector 5 --num_field 5 --num_iterations 0",
            "invalid value '0'",
        ),
        (
            "--num_vector 2000000000 --num_field 2000000000 --device host",
            "would take",
        ),
        (
            "--num_vector 5 --num_field 5 --device host --method int8",
            "runs on a GPU",
        ),
    ] {
        Job::new(SPARKLER, 2)
            .args(arguments)
            .run()
            .assert_refused(message);
    }
}

#[test]
fn with_no_gpu_auto_uses_the_cpu_and_gpu_is_refused() {
    let hidden = |job: Job| {
        job.env("CUDA_VISIBLE_DEVICES", "")
            .env("ROCR_VISIBLE_DEVICES", "")
    };
    let outcome = hidden(job([7, 13, 1, 2])).run();
    let method = outcome.ended(0).details["method"].as_str().unwrap();
    assert!(method.starts_with("cpu "));
    assert!(
        outcome.stderr.contains("using the CPU"),
        "{}",
        outcome.stderr
    );
    hidden(job([7, 13, 1, 2]))
        .args("--device gpu")
        .run()
        .assert_refused("no GPU: NVIDIA's driver");

    let folder = testkit::folder();
    let link = folder.path().join("exec.gpu");
    std::os::unix::fs::symlink(SPARKLER, &link).unwrap();
    hidden(Job::new(link.to_str().unwrap(), 1))
        .args("--num_vector 2 --num_field 1")
        .run()
        .assert_refused("no GPU");
}

#[test]
fn the_plan_gives_the_hash_and_warns_of_hours_and_memory() {
    let plan = |arguments: &str| {
        Outcome::of(
            Command::new(env!("CARGO_BIN_EXE_sparkler-plan")).args(arguments.split(' ')),
            testkit::folder().path(),
        )
    };
    let small = plan("--num_vector 501 --num_field 4097 --num_iterations 2 --ranks 5 --cores 5");
    assert_eq!(small.stdout, "21682994496\n");
    assert_eq!(small.stderr, "");
    let large = plan("--num_vector 4000 --num_field 2000000000 --ranks 1 --cores 1").stderr;
    assert!(
        large.contains(" hours on 1 cores") && large.contains("will not fit in memory"),
        "{large}"
    );
}
