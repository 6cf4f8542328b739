//! The page in Chromium, on a laptop's screen and a phone's. With `SCREENSHOTS=FOLDER`, the pages
//! are also saved there, with a picture of both screens.

use serde_json::{Value, json};
use std::process::Command;
use testkit::cluster::can;
use testkit::driver::WorkDir;
use testkit::fleet::{describe, hosts, of_host, record, stream};

const NASTY: &str = "</script><b id=injected>\"";
const FRAMES: &str = "<body style=margin:0;white-space:nowrap>\
    <iframe src=probed.html width=1366 height=650></iframe>\
    <iframe src=probed.html width=390 height=800></iframe>";

/// A chromium that can reach no host.
fn browser(dir: &WorkDir) -> Command {
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        "--window-size=1800,900",
    ]);
    browser.arg(format!("--user-data-dir={}", dir.path("profile").display()));
    // chromium does not start as root otherwise.
    if rustix::process::geteuid().is_root() {
        browser.arg("--no-sandbox");
    }
    browser
}

/// What the laptop shows of a page in which these nodes are looked up. On neither screen may
/// anything overflow or be cut.
fn view(dir: &WorkDir, file: &str, name: &str, nodes: &[&str]) -> Option<Value> {
    if !can("chromium --version", "the page: it needs chromium") {
        return None;
    }
    let names = json!(nodes).to_string().replace('<', r"\u003c");
    let probe = format!(
        "<script>const NAMES = {names};{}</script>",
        include_str!("probe.js")
    );
    let page = dir.read(file);
    dir.write("probed.html", &format!("{page}{probe}"));
    dir.write("frames.html", FRAMES);
    let shown = dir.finish(browser(dir).arg("--dump-dom").arg(dir.path("frames.html")));
    if let Ok(folder) = std::env::var("SCREENSHOTS") {
        std::fs::write(format!("{folder}/{name}.html"), &page).unwrap();
        dir.write("probed.html", &page);
        let picture = format!("--screenshot={folder}/{name}.png");
        dir.finish(browser(dir).arg(picture).arg(dir.path("frames.html")));
    }

    let mut screens = Vec::new();
    for line in shown.stderr.lines().filter(|line| line.contains("CONSOLE")) {
        let logged = line
            .split_once("PROBE ")
            .and_then(|(_, rest)| rest.rsplit_once(" END"));
        let screen: Value = serde_json::from_str(logged.expect(line).0).unwrap();
        assert_eq!(screen["problems"], json!([]), "at {}", screen["width"]);
        assert_eq!(screen["injected"], 0);
        screens.push(screen);
    }
    assert_eq!(screens.len(), 2, "{shown:?}");
    screens.into_iter().find(|screen| screen["width"] == 1366)
}

#[track_caller]
fn assert_has(found: &Value, parts: &[&str]) {
    let text = match found.as_array() {
        Some(texts) => texts
            .iter()
            .map(|text| record::plain(text) + "\n")
            .collect(),
        None => record::plain(found),
    };
    for part in parts {
        assert!(text.contains(part), "{part}: {text}");
    }
}

/// Within 0.5% of 100.
fn healthy(node: usize, salt: usize) -> f64 {
    99.5 + ((node * 7919 + salt * 104_729) % 101) as f64 / 100.0
}

fn limit(name: &str, keys: &str) -> String {
    format!(
        "[[limit]]\nname = {}\n{}\n",
        json!(name),
        keys.replace("; ", "\n")
    )
}

/// Sixteen lines against size, with long names.
fn sweeps(hosts: &[String], factor: f64) -> Value {
    let mut figures = Vec::new();
    for line in 0..16 {
        for size in [0, 8, 8192, 47_008, 1 << 22] {
            let value = (1.0 + f64::from(line) + f64::from(size) / 1e4)
                * if line == 0 { factor } else { 1.0 };
            figures.push(json!({
                "case": format!("A quarter of the world with a long name, number {line}"), "metric": "latency",
                "unit": "us", "better": "lower", "params": {"op": "reduce_scatter_block", "size": size},
                "value": value, "hosts": hosts[..2], "role": "headline",
                "stats": {"iterations": 4000, "steady": true, "ci95": [0.99 * value, 1.01 * value],
                          "p50": value, "p99": 2.0 * value, "max": 9.0 * value},
            }));
        }
    }
    record("collectives", hosts, figures)
}

#[test]
fn the_first_screen_has_the_failed_clauses_and_any_node_of_4000_is_found() {
    let dir = WorkDir::new("");
    let hosts = hosts(4000);
    let is_slow = |node: usize| node.is_multiple_of(97);
    stream(&dir, "run", &hosts, |node| {
        if is_slow(node) {
            60.0
        } else {
            healthy(node, 0)
        }
    });
    let mut gpus = Vec::new();
    for (node, host) in (1..).zip(&hosts) {
        describe(
            &dir,
            "run",
            host,
            512.0,
            if node == 3999 { "0.9" } else { "1.0" },
        );
        for index in 0..4 {
            let value = if (node, index) == (3999, 2) {
                30_000.0
            } else {
                600.0 * healthy(node, index)
            };
            gpus.push(json!({
                "case": format!("gpu_{index}_flops"), "family": "gpu_flops", "metric": "rate", "unit": "GFLOPS",
                "better": "higher", "value": value, "role": "headline",
                "of": {"part": {"is": "gpu", "host": host, "index": index}},
            }));
        }
    }
    dir.write(
        "run/gpus.json",
        &record("gpu-burn", &hosts, gpus).to_string(),
    );
    let mut collectives = sweeps(&hosts, 1.0);
    collectives["warnings"] = json!(["ranks share cores, so the figures measure the scheduler"]);
    dir.write("run/collectives.json", &collectives.to_string());
    let contract = [
        "no_suspects = true\n".to_owned(),
        limit("4.2 Memory bandwidth", "benchmark = 'stream'; min = 80"),
        limit(
            "4.3 Even memory",
            "benchmark = 'stream'; within_median = '5%'",
        ),
        limit(
            "4.4 GPUs",
            "benchmark = 'gpu-burn'; min = 50; unit = 'TFLOPS'",
        ),
        limit(
            NASTY,
            "benchmark = 'collectives'; params = { size = 0 }; max = 10",
        ),
        limit("5.9 Passes", "benchmark = 'stream'; min = 1"),
        "[[same]]\nname = '6.1 Firmware'\nfacts = ['system']".to_owned(),
    ];
    dir.write("contract.toml", &contract.concat());
    dir.shakedown("report run --accept contract.toml")
        .printed(1);

    let Some(page) = view(
        &dir,
        "run/report.html",
        "failed",
        &["n1", "N3999", "n4000", "n4001"],
    ) else {
        return;
    };
    let nasty = format!("-60.0% {NASTY}");
    assert_has(
        &page["firstScreen"],
        &[
            "Acceptance failed: 1 pass, 6 fail",
            "-25.0% 4.2 Memory bandwidth Demanded: at least 80 GB/s. Found: 60.00 on ",
            "% 4.3 Even memory",
            "-40.0% 4.4 GPUs Demanded: at least 50 TFLOPS. Found: 30.00 for gpu_2_flops",
            &nasty,
            "fails 6.1 Firmware",
            "the figures measure the scheduler",
            "picture look up drain scontrol update NodeName=n1067 State=DRAIN",
        ],
    );
    assert_has(
        &page["found"]["N3999"],
        &[
            "Suspect gpu n3999:2",
            "in GFLOPS 30000 ",
            "gpu 2",
            "bios_version 0.9 1.0",
        ],
    );
    assert_has(
        &page["found"]["n1"],
        &[
            &format!("in GB/s {:.2}", healthy(1, 0))[..12],
            "kernel 6.1 6.1",
        ],
    );
    assert_has(&page["found"]["n4000"], &["stream: triad bandwidth"]);
    assert_has(&page["found"]["n4001"], &["This run has no node"]);
    assert_has(&page["dots"], &["gpu n3999:2: 30000 GFLOPS"]);
    let text = page["text"].as_str().unwrap();
    assert_eq!(text.matches("(30000 against").count(), 1, "{text}");
    assert!(!text.contains("Every check passed"));
    let html = dir.read("run/report.html");
    assert_eq!(html.matches("<li style=\"--line").count(), 16);
    assert!(html.contains("on n1 and n2, 1 run, 4000 iterations, steady"));
}

#[test]
fn a_page_of_4000_nodes_and_160_figures_is_under_5_mb() {
    let dir = WorkDir::new("");
    let hosts = hosts(4000);
    let mut results = analysis::Results::default();
    results.nodes.extend(hosts.iter().cloned());
    results.conditions.insert(Vec::new());
    let place = |host: &String| {
        std::rc::Rc::new(analysis::results::Place {
            label: host.clone(),
            part: record::Part::host(host),
        })
    };
    let places: Vec<_> = hosts.iter().map(place).collect();
    for number in 0..160 {
        let sample = |(node, place): (usize, &std::rc::Rc<analysis::results::Place>)| {
            analysis::results::Sample {
                place: place.clone(),
                value: 1234.5 * healthy(node, number) * if node % 10 == 0 { 0.5 } else { 1.0 },
                conditions: 0,
                started: 0,
                is_sound: true,
                lacks_network: false,
                extras: None,
            }
        };
        results.figures.push(analysis::results::Figure {
            id: analysis::results::FigureId {
                benchmark: "bench".into(),
                case: format!("case_{number}"),
                metric: "bandwidth".into(),
                params: Default::default(),
                unit: "MB/s".into(),
            },
            name: format!("case_{number}"),
            better: record::Better::Higher,
            role: record::Role::Headline,
            family: None,
            sweep: None,
            samples: places.iter().enumerate().map(sample).collect(),
        });
    }
    let options = report::Options {
        reference: None,
        accept: None,
        times: None,
        disclosure: None,
        prometheus: None,
        tolerance: 0.05,
        about: |_| None,
    };
    report::write(&dir.path(""), &results, &options).unwrap();
    let page = dir.read("report.html");
    assert!(page.len() < 5_000_000, "{}", page.len());
    assert!(page.contains("To keep the page small"));
}

#[test]
fn a_repair_passes_and_better_and_worse_differ() {
    let dir = WorkDir::new("");
    let hosts = hosts(30);
    for (folder, factor) in [("old", 1.0), ("run", 1.5)] {
        let is_old = folder == "old";
        stream(&dir, folder, &hosts, |node| {
            if is_old && node == 3 {
                50.0
            } else {
                healthy(node, 1)
            }
        });
        dir.write(
            &format!("{folder}/collectives.json"),
            &sweeps(&hosts, factor).to_string(),
        );
        let figures = hosts
            .iter()
            .map(|host| of_host("read", host, 10.0 * factor))
            .collect();
        dir.write(
            &format!("{folder}/disk.json"),
            &record("filesystem", &hosts, figures).to_string(),
        );
    }
    dir.write(
        "contract.toml",
        &format!(
            "no_suspects = true\n{}",
            limit("4.2", "benchmark = 'stream'; min = 90")
        ),
    );
    dir.shakedown("report run --accept contract.toml --reference old")
        .printed(0);
    let Some(page) = view(&dir, "run/report.html", "passed", &[]) else {
        return;
    };
    assert_has(
        &page["firstScreen"],
        &["Acceptance passed: 2 pass", "Every check passed"],
    );
    assert_has(
        &page["text"],
        &[
            "host n3 repaired",
            "filesystem a file system's rates",
            "size 8192 worse",
        ],
    );
    assert_ne!(page["colors"][0], page["colors"][1]);
    assert!(page["colors"][1].is_string());

    dir.shakedown("history old run --nodes n3").printed(0);
    let history = view(&dir, "history.html", "history", &[]).unwrap();
    assert_has(&history["dots"], &["old: 50.00"]);
}

#[test]
fn an_inconclusive_contract_says_why_and_long_names_stay_whole_text() {
    let dir = WorkDir::new("");
    let long = format!("rack-{}.cluster.example.org", "0123456789".repeat(4));
    let hosts = [NASTY.to_owned(), long.clone(), "n3".to_owned()];
    stream(&dir, "run", &hosts, |node| healthy(node, 2));
    let mut scan = sweeps(&hosts, 1.0);
    let matrix = json!([[null, 1.0, 0.25], [0.2, null, 1.0], [1.0, 1.0, null]]);
    scan["map"] = json!({"hosts": hosts, "per_cell": 1, "bandwidth": matrix, "latency": matrix});
    dir.write("run/collectives.json", &scan.to_string());
    let mut other = record("linkscan", &hosts, Vec::new());
    other["suspects"] = json!([{"kind": "host", "name": NASTY, "evidence": "7 of 7 pairs"}]);
    dir.write("run/linkscan.json", &other.to_string());
    dir.write(
        "contract.toml",
        &limit(
            "5.1 Latency",
            "benchmark = 'collectives'; params = { size = 0 }; max = 16",
        ),
    );
    dir.shakedown("report run --accept contract.toml")
        .printed(1);
    let Some(page) = view(&dir, "run/report.html", "inconclusive", &[NASTY, &long]) else {
        return;
    };
    let suspect = format!("host {NASTY} linkscan: 7 of 7 pairs picture");
    assert_has(
        &page["firstScreen"],
        &[
            "Acceptance inconclusive",
            "cannot tell 5.1 Latency Demanded: at most 16 us. Found: 16.00 (15.84 to 16.16)",
            &suspect,
        ],
    );
    assert_has(&page["found"][NASTY], &["7 of 7 pairs"]);
    assert_eq!(page["cell"], format!("{NASTY} to n3: 0.250"));
}
