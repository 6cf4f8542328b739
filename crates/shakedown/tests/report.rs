//! `shakedown report`, on invented records, and its page in a real browser.

use serde_json::{Value, json};
use std::process::Command;
use testkit::Outcome;
use testkit::cluster::can;
use testkit::driver::Desk;

fn figure(case: &str, size: u64, value: f64, interval: [f64; 2]) -> Value {
    let stats = json!({"ci95": interval, "p50": value, "p99": 2.0 * value, "max": 9.0 * value});
    json!({"case": case, "metric": "latency", "unit": "us", "better": "lower", "params": {"size": size}, "value": value, "stats": stats})
}

fn record(benchmark: &str, results: Value) -> Value {
    let job = json!({"ranks": 2, "hosts": ["n1", "n2"], "mpi": "Open MPI v4"});
    json!({"schema": 1, "benchmark": benchmark, "job": job, "topology": {"source": "none"}, "results": results})
}

fn one(benchmark: &str, value: f64) -> Value {
    record(
        benchmark,
        json!([figure("Case", 0, value, [0.99 * value, 1.01 * value])]),
    )
}

fn report(desk: &Desk, arguments: &str) -> Outcome {
    desk.finish(&mut desk.command(&format!("report {arguments}")))
}

/// Six benchmarks whose median runs have the ratios of a published SPEChpc result.
fn scored() -> Desk {
    let desk = Desk::new("");
    for (index, ratio) in [102.0, 42.5, 71.6, 43.1, 43.6, 118.0]
        .into_iter()
        .enumerate()
    {
        let name = format!("b{index}");
        // The first has many rows, and the second an even count of runs.
        let rows = |value: f64| {
            record(
                &name,
                (0..if index == 0 { 9 } else { 1 })
                    .map(|size| figure("Case", size, value, [value; 2]))
                    .collect(),
            )
        };
        desk.write(&format!("old/{name}.json"), &rows(1000.0).to_string());
        for (run, factor) in [1.0, 0.5, 3.0, 0.9]
            .into_iter()
            .take(if index == 1 { 4 } else { 3 })
            .enumerate()
        {
            desk.write(
                &format!("new/{name}-{run}.json"),
                &rows(1000.0 / ratio * factor).to_string(),
            );
        }
    }
    desk
}

#[test]
fn the_score_is_the_geometric_mean_of_one_ratio_for_each_benchmark() {
    let desk = scored();
    assert!(
        report(&desk, "new --reference old")
            .printed(0)
            .starts_with("Score 64.0 (base)\n")
    );

    for file in [0, 1, 2].map(|run| format!("new/b2-{run}.json")) {
        let mut tuned: Value = serde_json::from_str(&desk.read(&file)).unwrap();
        (tuned["job"]["environment"], tuned["method"]) = (json!({"UCX_TLS": "rc"}), json!("b1"));
        desk.write(&file, &tuned.to_string());
    }
    assert!(
        report(&desk, "new --reference old")
            .printed(0)
            .starts_with("Score 64.0 (peak), with cautions\n")
    );
    assert!(
        desk.read("new/report.txt")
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
        let desk = scored();
        desk.write(file, &text);
        assert!(
            report(&desk, "new --reference old")
                .printed(1)
                .starts_with(&format!("No valid score: {reason}")),
            "{reason}"
        );
        assert!(!desk.read("new/report.html").contains("64.0"));
    }
}

#[test]
fn limits_pass_fail_straddle_or_match_nothing() {
    let desk = Desk::new("");
    let results = json!([
        figure("Farthest", 0, 2.0, [1.9, 2.1]),
        figure("Farthest", 8, 9.0, [8.0, 10.0])
    ]);
    desk.write(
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
        desk.write(
            "limits.toml",
            &format!("\u{feff}[[limit]]\nbenchmark = \"pingpong\"\ncase = \"farthest\"\n{limit}\n")
                .replace('\n', "\r\n"),
        );
        report(&desk, "run --accept limits.toml").printed(i32::from(verdict != "pass"));
        let text = desk.read("run/report.txt");
        assert!(
            text.lines()
                .any(|line| line.starts_with(&format!("{verdict} ")) && line.contains(found)),
            "{text}"
        );
        assert_eq!(
            desk.read("run/junit.xml")
                .contains(&format!("type=\"{verdict}\"")),
            verdict != "pass"
        );
    }
    for (limit, refusal) in [
        ("mxa = 3", "limits.toml:3: unknown field `mxa`"),
        ("", "limits.toml:1: a limit needs a min"),
    ] {
        desk.write(
            "limits.toml",
            &format!("[[limit]]\nbenchmark = \"pingpong\"\n{limit}\n"),
        );
        report(&desk, "run --accept limits.toml").assert_refused(refusal);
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
        let (desk, mut record) = (Desk::new(""), one("pingpong", 1.0));
        record[key] = value;
        ["a", "b", "c"]
            .iter()
            .for_each(|name| desk.write(&format!("run/{name}.json"), &record.to_string()));
        desk.write(
            "limits.toml",
            "[[limit]]\nbenchmark = \"pingpong\"\nmax = 2\n",
        );
        let outcome = report(&desk, "run --accept limits.toml");
        assert!(
            outcome.printed(1).starts_with("Acceptance inconclusive")
                && outcome.stdout.contains(doubt),
            "{outcome:?}"
        );
        assert!(
            report(&desk, "run --reference run")
                .printed(0)
                .contains("an estimate")
        );
        assert!(!desk.path("run/junit.xml").exists());
    }
}

#[test]
fn no_limit_passes_on_what_is_left_of_a_broken_run() {
    let rate = |value: f64| {
        let figure = json!({"case": "bw", "metric": "rate", "unit": "GB/s", "better": "higher", "value": value});
        record("nccl-bw", json!([figure]))
    };
    let trouble = |name: &str, status: &str| json!({"key": [9, 0, 0], "benchmark": name, "outcomes": [{"node": "n3", "status": status, "reason": "why"}]});
    let kept = |file: &str| json!({"key": [9, 0, 0], "benchmark": "nccl-bw:a", "records": [{"file": file, "place": "n[1,3]"}]});
    for (last, is_finished, verdict) in [
        (trouble("other", "failed"), true, "passed"),
        (trouble("nccl-bw:b", "skipped"), true, "passed"),
        (trouble("other", "passed"), false, "failed"),
        (trouble("nccl-bw:b", "failed"), true, "failed"),
        (trouble("nccl-bw:a", "skipped"), true, "inconclusive"),
        (kept("slow.json"), true, "failed"),
        (kept("absent.json"), true, "failed"),
    ] {
        let desk = Desk::new("");
        let config = json!({"name": "", "text": "", "overrides": [], "directory": "/"});
        let request =
            json!({"format": 1, "started": "", "shakedown": "", "config": config, "hosts": []});
        let run = |run: usize| json!({"key": [0, run, 0], "benchmark": "nccl-bw:a", "records": [{"file": "fast.json", "place": "n[1-2]"}]});
        desk.write("out/run.json", &request.to_string());
        desk.write(
            "out/jobs.jsonl",
            &format!("{}\n{}\n{last}\n", run(0), run(1)),
        );
        desk.write("out/fast.json", &rate(100.0).to_string());
        desk.write("out/slow.json", &rate(5.0).to_string());
        desk.write(
            if is_finished {
                "out/finished.txt"
            } else {
                "other"
            },
            "",
        );
        desk.write(
            "limits.toml",
            "[[limit]]\nbenchmark = \"nccl-bw\"\nmin = 90\n",
        );
        let outcome = report(&desk, "out --accept limits.toml");
        assert!(
            outcome
                .printed(i32::from(verdict != "passed"))
                .starts_with(&format!("Acceptance {verdict}")),
            "{last}"
        );
    }
}

#[test]
fn unlike_runs_are_not_pooled_and_what_a_search_found_is_no_difference() {
    let (desk, mut gpu) = (Desk::new(""), one("pingpong", 9.0));
    gpu["device"] = json!("gpu");
    for (name, record) in [
        ("a", one("pingpong", 1.0)),
        ("b", one("pingpong", 1.1)),
        ("c", gpu),
    ] {
        desk.write(&format!("run/{name}.json"), &record.to_string());
    }
    desk.write(
        "limits.toml",
        "[[limit]]\nbenchmark = \"pingpong\"\nmax = 2\n",
    );
    report(&desk, "run --accept limits.toml").printed(1);
    assert!(
        desk.read("run/report.txt")
            .contains("on n[1-2], device gpu, the worst of 2")
    );

    for (folder, xnbors) in [("old", 3), ("new", 4)] {
        let figure = |metric: &str, value: f64| {
            json!({"case": "Every node", "metric": metric, "unit": "x", "better": "higher", "params": {"xnbors": xnbors},
                   "value": value, "load_mib_per_s": {"incast": 1.5, "all": 2.0}})
        };
        desk.write(
            &format!("{folder}/a.json"),
            &record("mmps", json!([figure("a", 1.0), figure("b", 50.0)])).to_string(),
        );
    }
    assert!(
        report(&desk, "new --reference old")
            .printed(0)
            .starts_with("Score 1.00 ")
    );
    assert!(
        desk.read("new/report.txt")
            .contains("x, under a load of 3.5 MiB/s")
    );
}

#[test]
fn a_comparison_names_what_changed_beyond_noise_and_what_differs() {
    let desk = Desk::new("");
    for (run, slow, noisy, firmware) in [("old", 1.0, 1.0, "1.0"), ("new", 1.2, 1.2, "1.1")] {
        let results = json!([
            figure("Slow", 0, slow, [slow - 0.01, slow + 0.01]),
            figure("Noisy", 0, noisy, [noisy - 0.2, noisy + 0.2])
        ]);
        desk.write(&format!("{run}/a.json"), &record("=a", results).to_string());
        for (node, gibibytes) in [("n1", 512_u64), ("n2", 512), ("n3", 480)] {
            let info = json!({"hostname": node, "memory_bytes": gibibytes << 30, "system": {"bios_version": firmware}});
            desk.write(&format!("{run}/{node}/sys_info.json"), &info.to_string());
        }
    }
    desk.write("new/disclosure.toml", "sponsor = \"The centre\"\n");
    report(&desk, "new --reference old").printed(0);
    let text = Vec::from_iter(desk.read("new/report.txt").split_whitespace()).join(" ");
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
        desk.read("new/results.csv")
            .contains("\n'=a,Slow,latency,size=0,n[1-2],0,us,lower,1.2,1.19,1.21,1.2,2.4,")
    );
}

#[test]
fn a_browser_with_no_network_shows_the_plots_and_the_suspect() {
    if !can("chromium --version", "the page: it needs chromium") {
        return;
    }
    let (desk, name) = (Desk::new(""), "<script>console.error(1)</script>");
    let sweep =
        [0, 4096, 65536].map(|size| figure(name, size, 1.0 + size as f64 / 1e4, [0.9, 9.0]));
    desk.write(
        "run/pingpong.json",
        &record("pingpong", json!(sweep)).to_string(),
    );
    let mut scan = one("linkscan", 1.0);
    let matrix = json!([[null, 1.0], [0.2, null]]);
    scan["map"] =
        json!({"hosts": ["n1", name], "per_cell": 1, "bandwidth": matrix, "latency": matrix});
    scan["suspects"] = json!([{"kind": "host", "name": name, "evidence": "7 of 7 pairs"}]);
    desk.write("run/linkscan.json", &scan.to_string());
    report(&desk, "run").printed(0);

    let mut browser = Command::new("chromium");
    browser.args("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync".split(' '));
    browser
        .args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        )
        .arg("--host-resolver-rules=MAP * ~NOTFOUND");
    browser
        .args(["--enable-logging=stderr", "--dump-dom"])
        .arg(format!(
            "--user-data-dir={}",
            desk.path("profile").display()
        ));
    let shown = desk.finish(browser.arg(desk.path("run/report.html")));
    let page = shown.printed(0);
    assert!(
        !shown.stderr.contains("CONSOLE") && !page.contains("<script"),
        "{shown:?}"
    );
    assert_eq!(
        [
            page.matches("<svg").count(),
            page.matches("alt=\"Heat map\"").count()
        ],
        [2, 2]
    );
    assert!(page.contains(
        "<li class=\"bad\">1 suspect: host &lt;script&gt;console.error(1)&lt;/script&gt;</li>"
    ));
}

#[test]
fn an_unpacked_tarball_runs_a_suite_and_reports_through_its_module() {
    let desk = Desk::new("pingpong: {parameters: {iterations: 10, run_count: 3}}");
    let script = r#"tar -xf "$("$0")" && mv shakedown-*/ moved && unset SHAKEDOWN_BIN
                    if [ -e /usr/share/modules/init/bash ]; then . /usr/share/modules/init/bash; module use moved/share/modulefiles; module load shakedown
                    else PATH=$PWD/moved/bin:$PATH; fi
                    shakedown run -c config.yaml --output-dir out && shakedown report out --reference out
                    . moved/share/bash-completion/completions/shakedown && complete -p shakedown"#;
    let mut command = Command::new("bash");
    let outcome = desk.finish(
        command
            .args(["-e", "-c", script])
            .arg(testkit::in_repository("scripts/package.sh"))
            .env("SHAKEDOWN_BIN", testkit::program("")),
    );
    assert!(
        outcome.printed(0).contains("Score 1.00 (base)\n")
            && outcome.stdout.contains("complete -o"),
        "{outcome:?}"
    );
    let record = desk
        .path("out/nodes")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("pingpong/run2-rank0.json");
    assert!(
        record::read(&record).unwrap().job.command[0].ends_with("/moved/bin/pingpong")
            && desk.read("out/report.html").contains("<svg")
    );
}
