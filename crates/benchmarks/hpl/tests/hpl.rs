//! hpl under a real mpirun.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use testkit::Job;

fn hpl(ranks: usize) -> Job {
    Job::new(env!("CARGO_BIN_EXE_hpl"), ranks)
}

fn list(values: &[usize]) -> String {
    let words: Vec<String> = values.iter().map(usize::to_string).collect();
    words.join(" ")
}

fn input(sizes: &[usize], blocks: &[usize], pmap: usize, ps: &[usize], qs: &[usize]) -> String {
    let counted = |values: &[usize]| format!("{}\n{}", values.len(), list(values));
    let (sizes, blocks, ps, qs) = (counted(sizes), counted(blocks), counted(ps), list(qs));
    format!("a\nb\nHPL.out\n6\n{sizes} Ns\n{blocks} NBs\n{pmap}\n{ps} Ps\n{qs} Qs\n16.0\n")
}

#[test]
fn random_problems_pass_on_every_grid_of_up_to_nine_ranks() {
    let mut rng = StdRng::seed_from_u64(1);
    // Ranks that share a core wait long for each other, unless they yield it.
    let most_ranks = if testkit::is_open_mpi() { 9 } else { 2 };
    for ranks in 1..=most_ranks {
        let ps: Vec<usize> = (1..=ranks).filter(|p| ranks % p == 0).collect();
        let qs: Vec<usize> = ps.iter().map(|p| ranks / p).collect();
        for blas in ["", "builtin"] {
            let sizes = [rng.random_range(1..12), 96, rng.random_range(100..260)];
            let blocks = [rng.random_range(1..8), 48, rng.random_range(49..90)];
            let text = input(&sizes, &blocks, rng.random_range(0..2), &ps, &qs);
            let job = hpl(ranks).file("HPL.dat", &text).args("--input HPL.dat");
            let outcome = job.env("SHAKEDOWN_BLAS", blas).run();
            let count = 9 * ps.len();
            assert_eq!(outcome.ended(0).results.len(), count, "{text}");
            assert_eq!(outcome.stdout.matches("...... PASSED\n").count(), count);
        }
    }
}

#[test]
fn threads_give_the_same_answer() {
    for grid in ["1x2", "2x1"] {
        let outcome = hpl(2)
            .args(&format!("--n 2100 --nb 250 --threads 3 --grid {grid}"))
            .run();
        assert!(outcome.ended(0).results[0].details["residual"].as_f64() < Some(0.1));
    }
}

#[test]
fn the_lines_are_those_that_scripts_parse() {
    let outcome = hpl(2).args("--n 700 --nb 64").run();
    let figure = &outcome.ended(0).results[0];
    let seconds = figure.details["seconds"].as_f64().unwrap();
    assert_eq!((&*figure.case, &*figure.unit), ("HPL", "Gflop/s"));
    assert!((figure.value * seconds - 0.229_401_667).abs() < 1e-6);

    let lines = outcome.lines();
    let heading = lines
        .iter()
        .position(|line| line.starts_with("T/V"))
        .unwrap();
    let row: Vec<&str> = lines[heading + 2].split_whitespace().collect();
    assert!(row[0].starts_with("WR"));
    assert_eq!(row[1..5], ["700", "64", "1", "2"]);
    assert!((row[6].parse::<f64>().unwrap() / figure.value - 1.0).abs() < 1e-4);
    assert!(lines[heading + 4].starts_with("||Ax-b||_oo/"));
    assert!(
        outcome
            .stdout
            .contains(" 1 tests completed and passed residual checks")
    );
}

#[test]
fn one_flipped_bit_fails_the_residual_and_gives_no_rate() {
    let folder = testkit::folder();
    let Some(blas) = testkit::faulty_blas(folder.path()) else {
        return;
    };
    let job = || {
        hpl(1)
            .args("--n 300 --threads 1")
            .env("SHAKEDOWN_BLAS", &blas)
    };
    job().run().ended(0);
    let outcome = job().env("FAULT", "flip").run();
    assert!(outcome.ended(1).results.is_empty());
    assert!(outcome.stdout.contains("...... FAILED") && !outcome.stdout.contains("WR"));
}

#[test]
fn the_size_follows_the_time_and_the_memory() {
    let bytes = |arguments: &str| {
        let outcome = hpl(2).args(arguments).run();
        let n = outcome.ended(0).results[0].details["n"].as_f64().unwrap();
        8.0 * n * n
    };
    let share = 30e6 / harness::available_memory() as f64;
    let by_memory = bytes(&format!("--memory {}%", 100.0 * share));
    assert!((15e6..33e6).contains(&by_memory), "{by_memory}");
    assert!(bytes(&format!("--memory {}% --time 0.001", 100.0 * share)) < by_memory / 2.0);
}

#[test]
fn what_cannot_run_is_refused_before_any_work() {
    let good = input(&[100], &[8], 0, &[1], &[2]);
    for (arguments, text, refusal) in [
        ("--n 9000000", "", "N = 9000000 would take"),
        (
            "--grid 2x2",
            "",
            "a grid of 2x2 takes 4 ranks, and the job has 2",
        ),
        (
            "--input HPL.dat",
            &*good.replace("100", "1e4"),
            "HPL.dat:6: expected 1 for the Ns",
        ),
        (
            "--input HPL.dat",
            &*good.replace("2 Qs", "3 Qs"),
            "HPL.dat:12: a grid of 1x3",
        ),
        (
            "--input HPL.dat",
            &*good.replace("1\n100", "2\n100 9000000"),
            "would take",
        ),
        ("--input HPL.dat", &good[..20], "the file ends before"),
    ] {
        let job = hpl(2).file("HPL.dat", text).args(arguments);
        job.run().assert_refused(refusal);
    }
    let job = hpl(2).env("SHAKEDOWN_BLAS", "libm.so.6");
    job.run()
        .assert_refused("SHAKEDOWN_BLAS=libm.so.6: it has no dgemm_");
}
