//! `shakedown run --duration`, with faults that come while it runs.

use regex_lite::Regex;
use std::process::{Child, Command, Stdio};
use testkit::cluster::Cluster;
use testkit::driver::{WorkDir, eventually, marked};
use testkit::node::{Node, Vendor};
use testkit::succeed;

const RUN: &str = "run -c config.yaml --output-dir out";

fn intervals(dir: &WorkDir) -> usize {
    let journal = std::fs::read_to_string(dir.path("out/jobs.jsonl"));
    journal.unwrap_or_default().lines().count()
}

/// Presses Ctrl-C, and gives what the run printed.
fn interrupt(run: Child) -> String {
    succeed(Command::new("kill").args(["-INT", &run.id().to_string()]));
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_drop_of_a_fifth_and_a_memory_error_are_named_with_their_times_after_ctrl_c() {
    let dir = WorkDir::new("soak: {parameters: {loads: [cpu], time: 1}}");
    let Some(blas) = testkit::faulty_blas(&dir.path("")) else {
        return;
    };
    let node = Node::new(&dir.path("node"), Vendor::Amd, 0, 0, 2);
    node.set("class/hwmon/hwmon0/name", "k10temp");
    node.set("class/hwmon/hwmon0/temp1_input", "61000");
    let mark = format!("soak-{}", std::process::id());
    let mut command = dir.command(&format!("{RUN} --duration 12h"));
    node.show_to(&mut command);
    command
        .env("SHAKEDOWN_BLAS", blas)
        .env("FAULT", format!("slow:{}", dir.path("hot").display()))
        .env("MARK", &mark);
    let run = command.stdout(Stdio::piped()).spawn().unwrap();

    eventually(|| intervals(&dir) >= 4);
    let planted = record::time_seconds(&record::now()).unwrap();
    dir.write("hot", "");
    node.set("class/hwmon/hwmon0/temp1_input", "95000");
    node.set("devices/system/edac/mc/mc1/ue_count", "1");
    let so_far = intervals(&dir);
    eventually(|| intervals(&dir) >= so_far + 5);
    let printed = interrupt(run);
    eventually(|| marked(&mark) == 0);

    let text = dir.read("out/report.txt");
    for (pattern, latest) in [
        (r"products_flops sagged by (?:19|20|21)%, .*? at (\S+Z)", 5),
        (r"by (\S+Z), .*uncorrect", 15),
    ] {
        let found = Regex::new(pattern).unwrap().captures(&printed);
        let found = found.unwrap_or_else(|| panic!("{pattern}: {printed}"));
        let time = record::time_seconds(&found[1]).unwrap();
        assert!(
            (planted - 1..=planted + latest).contains(&time),
            "{printed}"
        );
        assert!(text.contains(&found[1]), "{text}");
    }
    let page = dir.read("out/report.html");
    for caption in [
        "Over time",
        "products_flops in GFLOPS",
        "cpu_temperature in °C",
    ] {
        assert!(page.contains(caption), "{caption}");
    }
    let line = &dir.summary()[0];
    assert_eq!(line["soak/0/cpu_temperature"], 61.0);
    assert_eq!(line[&format!("soak/{}/cpu_temperature", so_far + 2)], 95.0);
}

#[test]
fn a_soak_is_resumed_and_a_limit_holds_in_each_interval() {
    let dir = WorkDir::new("soak: {parameters: {loads: [cpu]}}");
    let Some(blas) = testkit::faulty_blas(&dir.path("")) else {
        return;
    };
    let fault = format!("slow:{}", dir.path("hot").display());
    let settings = [("SHAKEDOWN_BLAS", blas), ("FAULT", fault)];
    dir.write("hot", "");
    let mut command = dir.command(&format!("{RUN} --duration 9s"));
    let run = command.envs(settings.clone()).stdout(Stdio::piped());
    let run = run.spawn().unwrap();
    eventually(|| intervals(&dir) >= 1);
    assert!(interrupt(run).contains("too few intervals to show a sag"));
    std::fs::remove_file(dir.path("hot")).unwrap();
    let slow = dir.summary()[0]["soak/0/products_flops"].as_f64().unwrap();

    let mut resume = dir.command("run --resume --output-dir out");
    let resumed = dir.finish(resume.envs(settings));
    assert!(dir.path("out/finished.txt").exists(), "{resumed:?}");
    assert_eq!(dir.summary()[0]["soak/0/products_flops"], slow);
    for (least, status) in [(0.95 * slow, 0), (1.1 * slow, 1)] {
        let limit = "[[limit]]\nbenchmark = 'soak'\ncase = 'products_flops'";
        dir.write("contract.toml", &format!("{limit}\nmin = {least}"));
        let judged = dir.shakedown("report out --accept contract.toml");
        judged.printed(status);
    }
}

#[test]
fn every_node_of_an_odd_number_is_loaded_at_its_links_rate() {
    let Some(cluster) = Cluster::up("hosts=2000mbit") else {
        return;
    };
    let outcome = cluster.run("n1 n2 n3", "soak", "--loads network --time 1");
    let figures = &outcome.ended(0).results;
    assert_eq!(figures.len(), 3);
    for figure in figures {
        assert!((0.1..0.255).contains(&figure.value), "{figure:?}");
    }
}
