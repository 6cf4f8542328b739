//! A contract's keys, its check before a run, and its first draft.

use serde_json::json;
use testkit::driver::WorkDir;
use testkit::fleet::{describe, hosts, record, stream};
use testkit::{Outcome, in_repository};

/// Eight nodes at 100 GB/s, but for n3 at 90 and n7 at 80. n5 has less memory and other firmware.
fn fleet() -> WorkDir {
    let dir = WorkDir::new("");
    let hosts = hosts(8);
    stream(&dir, "run", &hosts, |node| match node {
        3 => 90.0,
        7 => 80.0,
        _ => 100.0,
    });
    for (number, host) in (1..).zip(&hosts) {
        match number {
            5 => describe(&dir, "run", host, 480.0, "2.0"),
            _ => describe(&dir, "run", host, 512.0 - 0.5 * f64::from(number), "1.0"),
        }
    }
    let figure = json!({
        "case": "Bidirectional", "metric": "bandwidth", "unit": "GB/s", "better": "higher",
        "params": {"size": 1 << 20}, "value": 410.0, "stats": {"ci95": [405.0, 415.0]},
    });
    dir.write(
        "run/bisection.json",
        &record("bisection", &hosts, vec![figure]).to_string(),
    );
    dir
}

fn judge(dir: &WorkDir, contract: &str) -> Outcome {
    dir.write("contract.toml", contract);
    dir.shakedown("report run --accept contract.toml")
}

#[test]
fn each_new_key_passes_fails_and_cannot_tell() {
    let dir = fleet();
    let stream = "[[limit]]\nname = '4.2 Memory'\nbenchmark = 'stream'";
    let bisection = "[[limit]]\nbenchmark = 'bisection'\nparams = { size = '1M' }";
    for (contract, verdict, words) in [
        (format!("{stream}\nwithin_median = '21%'"), "passed", ""),
        (
            format!("{stream}\nwithin_median = '5%'"),
            "failed",
            "# fail: 4.2 Memory: stream, within 5% of the median: 80.00 on n7, the worst of 8, where \
             the median is 100.0 GB/s\n#   the margin is -15.8%, and it fails on n[3,7]\n",
        ),
        (
            format!("{stream}\nwithin_median = 0.3\nmin = 85"),
            "failed",
            "-5.9%, and it fails on n7\n",
        ),
        (
            format!("{bisection}\nwithin_median = '5%'"),
            "inconclusive",
            "a median needs 3 places",
        ),
        (
            format!("{bisection}\nmin = 3200\nunit = 'Gbit/s'"),
            "passed",
            "",
        ),
        (
            format!("{bisection}\nmin = 3280\nunit = 'Gbit/s'"),
            "inconclusive",
            "3280 (3240 to 3320)",
        ),
        (
            format!("{bisection}\nmin = 0.5\nunit = 'TB/s'"),
            "failed",
            "the margin is -18.0%",
        ),
        ("[[same]]\nfacts = ['kernel']".to_owned(), "passed", ""),
        (
            "[[same]]\nname = '6.1'\nfacts = ['memory_bytes', 'System']".to_owned(),
            "failed",
            "system.bios_version is 2.0 on n5, and usually 1.0\n#   it fails on n5\n",
        ),
        (
            "[[same]]\nfacts = ['gpu_status.vbios']".to_owned(),
            "inconclusive",
            "no node reports",
        ),
    ] {
        let outcome = judge(&dir, &contract);
        let printed = outcome.printed(i32::from(verdict != "passed"));
        assert!(
            printed.starts_with(&format!("Acceptance {verdict}")),
            "{contract}: {printed}"
        );
        assert!(printed.contains(words), "{contract}: {printed}");
    }

    judge(&dir, &format!("{stream}\nmin = 95").replace("4.2", "=4.2")).printed(1);
    assert!(
        dir.read("run/junit.xml")
            .contains("name=\"=4.2 Memory: stream: at least 95 GB/s\"")
    );
    let failing = dir.read("run/failing.csv");
    assert_eq!(failing.lines().count(), 3);
    assert!(
        failing.contains("\n'=4.2 Memory: stream,at least 95 GB/s,host,n3,"),
        "{failing}"
    );
}

#[test]
fn no_suspects_needs_a_diagnosis_that_could_have_found_one() {
    for (nodes, slow, verdict) in [
        (30, 100.0, "passed"),
        (30, 50.0, "failed"),
        (2, 100.0, "inconclusive"),
    ] {
        let dir = WorkDir::new("");
        stream(&dir, "run", &hosts(nodes), |node| {
            if node == 2 {
                slow
            } else {
                100.0 + 0.01 * node as f64
            }
        });
        let outcome = judge(&dir, "no_suspects = true");
        assert!(
            outcome.stdout.starts_with(&format!("Acceptance {verdict}")),
            "{outcome:?}"
        );
    }
}

#[test]
fn an_unknown_key_unit_or_fact_is_refused_with_its_line_and_the_nearest_name() {
    let dir = fleet();
    let limit = "[[limit]]\nbenchmark = 'stream'\nmin = 1";
    for (contract, refusal) in [
        (
            "\nno_suspect = true".to_owned(),
            ":2: unknown field `no_suspect`; the nearest is `no_suspects`",
        ),
        (
            format!("{limit}\nunit = 'Gbits/s'"),
            ":4: unknown unit \"Gbits/s\"; the nearest is \"Gbit/s\"",
        ),
        (
            format!("{limit}\nunit = 'us'"),
            ":4: \"us\" is of another kind than GB/s",
        ),
        (
            format!("{limit}\nunit = 'gb/s'"),
            ":4: \"gb/s\" may mean bits or bytes",
        ),
        (
            format!("{limit}\nwithin_median = 5"),
            ":1: within_median: expected a share",
        ),
        (
            "[[same]]\nfacts = [\n'cpu',\n'kernal']".to_owned(),
            ":4: unknown fact \"kernal\"; the nearest is \"kernel\"",
        ),
        ("no_suspects = false".to_owned(), " has no [[limit]]"),
    ] {
        judge(&dir, &contract).assert_refused(&format!("contract.toml{refusal}"));
        assert!(!dir.path("run/accepted-contract.toml").exists());
    }
    dir.write(
        "run/accepted-contract.toml",
        &format!("{limit}\nunit = 'us'"),
    );
    assert!(
        dir.shakedown("report run")
            .printed(1)
            .contains("its figures are in GB/s")
    );
}

const APP: &str = r"command:app: {parameters: {run: [echo, '7'], figures: {rate: {pattern: '(\d)', unit: MB/s, better: higher}}}}";

#[test]
fn a_run_checks_its_contract_first_and_ends_with_the_verdict() {
    let dir = WorkDir::new(&format!("{APP}\npingpong: {{}}\ncpu-stream: {{}}"));
    for (limit, refusal) in [
        ("benchmark = 'pingpnog'", "the nearest is \"pingpong\""),
        (
            "benchmark = 'pingpong'\ncase = 'Furthest'",
            "unknown case \"Furthest\"; the nearest is \"Farthest\"",
        ),
        (
            "benchmark = 'pingpong'\nmetric = 'latancy'",
            "the nearest is \"latency\"",
        ),
        (
            "benchmark = 'cpu-stream'\ncase = 'triad_thruput'",
            "the nearest is \"triad_throughput\"",
        ),
        (
            "benchmark = 'command:app'\ncase = 'rate'\nunit = 'ms'",
            "of another kind than MB/s",
        ),
    ] {
        dir.write("contract.toml", &format!("[[limit]]\nmin = 1\n{limit}"));
        dir.run("--accept contract.toml").assert_refused(refusal);
        assert!(!dir.path("out").exists());
    }

    for (least, status, verdict) in [(56, 0, "passed"), (57, 1, "failed")] {
        let dir = WorkDir::new(APP);
        let limit = format!(
            "[[limit]]\nbenchmark = 'command'\ncase = 'rate'\nmin = {least}\nunit = 'Mbit/s'"
        );
        dir.write("contract.toml", &limit);
        let outcome = dir.run("--accept contract.toml");
        let lines: Vec<&str> = outcome.printed(status).lines().collect();
        assert_eq!(
            lines[1].split_whitespace().collect::<Vec<_>>(),
            ["command:app", "rate", "7.000", "MB/s"]
        );
        assert!(
            lines[lines.len() - 1].starts_with(&format!("Acceptance {verdict}")),
            "{outcome:?}"
        );
    }
}

#[test]
fn the_example_contract_suits_the_acceptance_suite() {
    let contract = in_repository("batch/contract.toml");
    let run = format!(
        "run -c acceptance -l n[1-8] --topology tree.conf --dry-run --accept {}",
        contract.display()
    );
    let dir = WorkDir::new("");
    dir.write("tree.conf", testkit::TREE);
    let outcome = dir.shakedown(&run);
    outcome.printed(0);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
}

#[test]
fn a_draft_is_met_by_its_own_run_with_its_slack_and_not_by_a_slower_one() {
    let dir = WorkDir::new("");
    let hosts = hosts(30);
    for host in &hosts {
        describe(&dir, "run", host, 512.0, "1.0");
    }
    let write = |level: f64| stream(&dir, "run", &hosts, |node| level + 0.01 * node as f64);
    write(100.0);
    let draft = dir
        .shakedown("contract run --slack 10%")
        .printed(0)
        .to_owned();
    assert!(
        draft.contains("a slack of 10%") && draft.contains("min = 90.00\nunit = \"GB/s\""),
        "{draft}"
    );
    assert!(
        judge(&dir, &draft)
            .printed(0)
            .starts_with("Acceptance passed: 3 pass")
    );
    write(89.0);
    judge(&dir, &draft).printed(1);
}

#[test]
fn an_amended_contract_loses_no_earlier_one() {
    let dir = fleet();
    let contract = |least| format!("[[limit]]\nbenchmark = 'bisection'\nmin = {least}\n");
    assert_eq!(judge(&dir, &contract(500)).stderr, "");
    assert_eq!(judge(&dir, &contract(500)).stderr, "");
    for (number, least, before) in [(1, 450, 500), (2, 400, 450)] {
        let earlier = format!("run/accepted-contract.{number}.toml");
        let outcome = judge(&dir, &contract(least));
        assert!(outcome.stderr.contains(&earlier), "{outcome:?}");
        assert_eq!(dir.read(&earlier), contract(before));
    }
    let again = dir.shakedown("report run");
    assert!(again.printed(0).starts_with("Acceptance passed"));
    assert_eq!(again.stderr, "");
}
