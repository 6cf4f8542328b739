//! `shakedown report`, on invented records.

use serde_json::{Value, json};
use std::process::Command;
use testkit::Outcome;
use testkit::driver::WorkDir;

fn figure(case: &str, size: u64, value: f64, interval: [f64; 2]) -> Value {
    json!({
        "case": case,
        "metric": "latency",
        "unit": "us",
        "better": "lower",
        "params": {"size": size},
        "value": value,
        "stats": {"ci95": interval, "p50": value, "p99": 2.0 * value, "max": 9.0 * value},
    })
}

fn record(benchmark: &str, results: Value) -> Value {
    json!({
        "schema": 1,
        "benchmark": benchmark,
        "job": {"ranks": 2, "hosts": ["n1", "n2"], "mpi": "Open MPI v4"},
        "topology": {"source": "none"},
        "results": results,
    })
}

/// A record of one figure, whose interval is 1% either way.
fn one(benchmark: &str, value: f64) -> Value {
    record(
        benchmark,
        json!([figure("Case", 0, value, [0.99 * value, 1.01 * value])]),
    )
}

fn report(dir: &WorkDir, arguments: &str) -> Outcome {
    dir.shakedown(&format!("report {arguments}"))
}

/// A record that has this value at so many sizes.
fn sweep(benchmark: &str, sizes: u64, value: f64) -> String {
    let figures = (0..sizes).map(|size| figure("Case", size, value, [value; 2]));
    record(benchmark, figures.collect()).to_string()
}

/// Six benchmarks whose median runs have the ratios of a published SPEChpc result.
fn scored() -> WorkDir {
    let dir = WorkDir::new("");
    let ratios = [102.0, 42.5, 71.6, 43.1, 43.6, 118.0];
    for (index, ratio) in ratios.into_iter().enumerate() {
        let name = format!("b{index}");
        // The first has many rows, and the second an even count of runs.
        let sizes = if index == 0 { 9 } else { 1 };
        let mut factors = vec![1.0, 0.5, 3.0];
        if index == 1 {
            factors.push(0.9);
        }
        dir.write(&format!("old/{name}.json"), &sweep(&name, sizes, 1000.0));
        for (run, factor) in factors.into_iter().enumerate() {
            let text = sweep(&name, sizes, 1000.0 / ratio * factor);
            dir.write(&format!("new/{name}-{run}.json"), &text);
        }
    }
    dir
}

#[test]
fn the_score_is_the_geometric_mean_of_one_ratio_for_each_benchmark() {
    let dir = scored();
    assert!(
        report(&dir, "new --reference old")
            .printed(0)
            .starts_with("Score 64.0 (base)\n")
    );

    for run in 0..3 {
        let file = format!("new/b2-{run}.json");
        let mut tuned: Value = serde_json::from_str(&dir.read(&file)).unwrap();
        tuned["job"]["environment"] = json!({"UCX_TLS": "rc"});
        tuned["method"] = json!("b1");
        dir.write(&file, &tuned.to_string());
    }
    assert!(
        report(&dir, "new --reference old")
            .printed(0)
            .starts_with("Score 64.0 (peak), with cautions\n")
    );
    assert!(
        dir.read("new/report.txt")
            .contains("Caution: b2 had method b1, and in the reference none.")
    );
}

#[test]
fn a_failed_check_a_missing_benchmark_or_a_broken_record_leaves_no_score() {
    let mut failed = one("b3", 1.0);
    failed["checks"] = json!([{"name": "payload", "passed": false}]);
    for (file, text, reason) in [
        (
            "new/b3-9.json",
            failed.to_string(),
            "b3 on n[1-2]: the check payload failed",
        ),
        ("old/b7.json", one("b7", 1.0).to_string(), "b7 is missing"),
        (
            "new/cut.json",
            "{\"schema\": 1, \"ben".to_owned(),
            "new/cut.json cannot be read",
        ),
    ] {
        let dir = scored();
        dir.write(file, &text);
        assert!(
            report(&dir, "new --reference old")
                .printed(1)
                .starts_with(&format!("No valid score: {reason}")),
            "{reason}"
        );
        assert!(!dir.read("new/report.html").contains("64.0"));
    }
}

#[test]
fn limits_pass_fail_straddle_or_match_nothing() {
    let dir = WorkDir::new("");
    let results = json!([
        figure("Farthest", 0, 2.0, [1.9, 2.1]),
        figure("Farthest", 8, 9.0, [8.0, 10.0])
    ]);
    dir.write(
        "run/pingpong.json",
        &record("pingpong", results).to_string(),
    );
    for (limit, verdict, found) in [
        ("params = { size = 0 }\nmax = 2.5", "pass", "+20.0%"),
        ("params = { size = 0 }\nMIN = 2.2", "fail", "-9.1%"),
        (
            "params = { size = 0 }\nmax = 2.05",
            "inconclusive",
            "2.000 (1.900 to 2.100)",
        ),
        ("max = 3", "fail", "the worst of 2"),
        (
            "params = { size = 1 }\nmax = 3",
            "fail",
            "no result matches; results.csv lists its figures, such as Farthest latency, size 8",
        ),
    ] {
        // The contract is saved as an editor on Windows would save it.
        let contract =
            format!("[[limit]]\nbenchmark = \"pingpong\"\ncase = \"farthest\"\n{limit}\n");
        dir.write(
            "limits.toml",
            &format!("\u{feff}{contract}").replace('\n', "\r\n"),
        );
        let status = if verdict == "pass" { 0 } else { 1 };
        report(&dir, "run --accept limits.toml").printed(status);
        let text = dir.read("run/report.txt");
        let is_its_row =
            |line: &str| line.starts_with(&format!("{verdict} ")) && line.contains(found);
        assert!(text.lines().any(is_its_row), "{text}");
        let junit = dir.read("run/junit.xml");
        let has_failure = junit.contains(&format!("type=\"{verdict}\""));
        assert_eq!(has_failure, verdict != "pass");
    }
    for (limit, refusal) in [
        (
            "mxa = 3",
            "limits.toml:3: unknown field `mxa`; the nearest is `max`",
        ),
        ("", "limits.toml:1: a limit needs a min"),
    ] {
        dir.write(
            "limits.toml",
            &format!("[[limit]]\nbenchmark = \"pingpong\"\n{limit}\n"),
        );
        report(&dir, "run --accept limits.toml").assert_refused(refusal);
    }
}

#[test]
fn a_flattering_placement_or_a_skipped_case_settles_no_limit_and_a_copy_is_no_run() {
    for (key, value, doubt) in [
        (
            "cautions",
            json!(["it is not the farthest pair"]),
            "but it is not the farthest pair",
        ),
        (
            "skipped",
            json!([{"case": "Nearest", "reason": "needs 2 nodes"}]),
            "but Nearest was skipped",
        ),
    ] {
        let dir = WorkDir::new("");
        let mut record = one("pingpong", 1.0);
        record[key] = value;
        for copy in ["a", "b", "c"] {
            dir.write(&format!("run/{copy}.json"), &record.to_string());
        }
        dir.write(
            "limits.toml",
            "[[limit]]\nbenchmark = \"pingpong\"\nmax = 2\n",
        );
        let outcome = report(&dir, "run --accept limits.toml");
        assert!(
            outcome.printed(1).starts_with("Acceptance inconclusive"),
            "{outcome:?}"
        );
        assert!(outcome.stdout.contains(doubt), "{outcome:?}");
        // The folder keeps its contract.
        std::fs::remove_file(dir.path("limits.toml")).unwrap();
        let again = report(&dir, "run --reference run");
        assert!(again.printed(1).starts_with("Acceptance inconclusive"));
        assert!(again.stdout.contains("an estimate"));
        assert!(dir.read("run/junit.xml").contains("inconclusive"));

        std::fs::remove_file(dir.path("run/accepted-contract.toml")).unwrap();
        report(&dir, "run").printed(0);
        assert!(!dir.path("run/junit.xml").exists());
    }
}

/// A journal's line for a job that ended so on node `n3`.
fn job_with_status(benchmark: &str, status: &str) -> Value {
    let outcome = json!({"node": "n3", "status": status, "reason": "why"});
    json!({"key": [9, 0, 0], "benchmark": benchmark, "outcomes": [outcome]})
}

/// A journal's line for a job of `nccl-bw:a` that left this record.
fn job_with_record(step: usize, round: usize, file: &str, place: &str) -> Value {
    let kept = json!({"file": file, "place": place});
    json!({"key": [step, round, 0], "benchmark": "nccl-bw:a", "records": [kept]})
}

/// A run's folder `out`, whose journal has two fast runs and then this job.
fn run_ending_with(last_job: &Value) -> WorkDir {
    let dir = WorkDir::new("");
    let config = json!({"name": "", "text": "", "overrides": [], "directory": "/"});
    let request =
        json!({"format": 1, "started": "", "shakedown": "", "config": config, "hosts": []});
    dir.write("out/run.json", &request.to_string());
    let first = job_with_record(0, 0, "fast.json", "n[1-2]");
    let second = job_with_record(0, 1, "fast.json", "n[1-2]");
    dir.write(
        "out/jobs.jsonl",
        &format!("{first}\n{second}\n{last_job}\n"),
    );
    for (file, rate) in [("out/fast.json", 100.0), ("out/slow.json", 5.0)] {
        let figures = json!([{
            "case": "bw", "metric": "rate", "unit": "GB/s", "better": "higher", "value": rate,
        }]);
        dir.write(file, &record("nccl-bw", figures).to_string());
    }
    dir
}

#[test]
fn no_limit_passes_on_what_is_left_of_a_broken_run() {
    let on_other_pair = |file| job_with_record(9, 0, file, "n[1,3]");
    for (last_job, is_finished, verdict) in [
        (job_with_status("other", "failed"), true, "passed"),
        (job_with_status("nccl-bw:b", "skipped"), true, "passed"),
        (job_with_status("other", "passed"), false, "failed"),
        (job_with_status("nccl-bw:b", "failed"), true, "failed"),
        (
            job_with_status("nccl-bw:a", "skipped"),
            true,
            "inconclusive",
        ),
        (on_other_pair("slow.json"), true, "failed"),
        (on_other_pair("absent.json"), true, "failed"),
    ] {
        let dir = run_ending_with(&last_job);
        if is_finished {
            dir.write("out/finished.txt", "");
        }
        dir.write(
            "limits.toml",
            "[[limit]]\nbenchmark = \"nccl-bw\"\nmin = 90\n",
        );
        let outcome = report(&dir, "out --accept limits.toml");
        let status = if verdict == "passed" { 0 } else { 1 };
        let headline = format!("Acceptance {verdict}");
        assert!(outcome.printed(status).starts_with(&headline), "{last_job}");
    }
}

#[test]
fn unlike_runs_are_not_pooled_and_what_a_search_found_is_no_difference() {
    let dir = WorkDir::new("");
    let mut gpu = one("pingpong", 9.0);
    gpu["device"] = json!("gpu");
    for (name, record) in [
        ("a", one("pingpong", 1.0)),
        ("b", one("pingpong", 1.1)),
        ("c", gpu),
    ] {
        dir.write(&format!("run/{name}.json"), &record.to_string());
    }
    dir.write(
        "limits.toml",
        "[[limit]]\nbenchmark = \"pingpong\"\nmax = 2\n",
    );
    report(&dir, "run --accept limits.toml").printed(1);
    assert!(
        dir.read("run/report.txt")
            .contains("on n[1-2], device gpu, the worst of 2")
    );

    for (folder, xnbors) in [("old", 3), ("new", 4)] {
        let figure = |metric: &str, value: f64| {
            json!({
                "case": "Every node",
                "metric": metric,
                "unit": "x",
                "better": "higher",
                "params": {"xnbors": xnbors},
                "value": value,
                "load_mib_per_s": {"incast": 1.5, "all": 2.0},
            })
        };
        dir.write(
            &format!("{folder}/a.json"),
            &record("mmps", json!([figure("a", 1.0), figure("b", 50.0)])).to_string(),
        );
    }
    assert!(
        report(&dir, "new --reference old")
            .printed(0)
            .starts_with("Score 1.00 ")
    );
    assert!(
        dir.read("new/report.txt")
            .contains("x, under a load of 3.5 MiB/s")
    );
}

#[test]
fn a_comparison_names_what_changed_beyond_noise_and_what_differs() {
    let dir = WorkDir::new("");
    for (run, slow, noisy, firmware) in [("old", 1.0, 1.0, "1.0"), ("new", 1.2, 1.2, "1.1")] {
        let results = json!([
            figure("Slow", 0, slow, [slow - 0.01, slow + 0.01]),
            figure("Noisy", 0, noisy, [noisy - 0.2, noisy + 0.2])
        ]);
        dir.write(&format!("{run}/a.json"), &record("=a", results).to_string());
        for (node, gibibytes) in [("n1", 512_u64), ("n2", 512), ("n3", 480)] {
            let info = json!({
                "hostname": node,
                "memory_bytes": gibibytes << 30,
                "system": {"bios_version": firmware},
            });
            dir.write(&format!("{run}/{node}/sys_info.json"), &info.to_string());
        }
    }
    dir.write("new/disclosure.toml", "sponsor = \"The centre\"\n");
    report(&dir, "new --reference old").printed(0);
    let aligned = dir.read("new/report.txt");
    let words: Vec<&str> = aligned.split_whitespace().collect();
    let text = words.join(" ");
    for part in [
        "1 of 2 figures changed",
        "Slow latency, size 0 1.000 1.200 us +20.0% worse",
        "Firmware 1.0 1.1",
        "480 GiB differs: n3",
        "sponsor The centre",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(
        dir.read("new/results.csv")
            .contains("\n'=a,Slow,latency,size=0,n[1-2],0,us,lower,1.2,1.19,1.21,1.2,2.4,")
    );
}

#[test]
fn an_unpacked_tarball_runs_a_suite_and_reports_through_its_module() {
    let dir = WorkDir::new("pingpong: {parameters: {iterations: 10, run_count: 3}}");
    let script = r#"
        tar -xf "$("$0")" && mv shakedown-*/ moved && unset SHAKEDOWN_BIN
        if [ -e /usr/share/modules/init/bash ]; then
            . /usr/share/modules/init/bash
            module use moved/share/modulefiles
            module load shakedown
        else
            PATH=$PWD/moved/bin:$PATH
        fi
        shakedown run -c config.yaml --output-dir out && shakedown report out --reference out
        . moved/share/bash-completion/completions/shakedown && complete -p shakedown"#;
    let mut command = Command::new("bash");
    let outcome = dir.finish(
        command
            .args(["-e", "-c", script])
            .arg(testkit::in_repository("scripts/package.sh"))
            .env("SHAKEDOWN_BIN", testkit::program("")),
    );
    assert!(
        outcome.printed(0).contains("Score 1.00 (base)\n"),
        "{outcome:?}"
    );
    assert!(outcome.stdout.contains("complete -o"), "{outcome:?}");
    let summary = dir.summary();
    let node = summary[0]["node"].as_str().unwrap();
    let file = dir.path(&format!("out/nodes/{node}/pingpong/run2-rank0.json"));
    let record = record::read(&file).unwrap();
    assert!(record.job.command[0].ends_with("/moved/bin/pingpong"));
    assert!(dir.read("out/report.html").contains("<svg"));
}
