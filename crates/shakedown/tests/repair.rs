//! `drain`, `retest`, `history` and the file for Prometheus. `tests/system/tests/slurm.rs` has them
//! on a real Slurm.

use std::process::Command;
use testkit::driver::WorkDir;
use testkit::fleet::{hosts, stream};

/// Twenty nodes, of which those of these names are at half speed.
fn fleet_with_slow(names: &[&str]) -> WorkDir {
    let dir = WorkDir::new("");
    let mut all = hosts(20);
    for (host, name) in all.iter_mut().zip(names) {
        *host = (*name).to_owned();
    }
    stream(&dir, "run", &all, |node| {
        if node <= names.len() {
            50.0
        } else {
            100.0 + 0.01 * node as f64
        }
    });
    for tool in ["scontrol", "pbsnodes", "badmin", "flux"] {
        dir.write(
            &format!("bin/{tool}"),
            "#!/bin/sh\nprintf '<%s>' \"$@\" >>called\n",
        );
    }
    dir
}

#[test]
fn each_scheduler_gets_its_command_and_a_name_stays_text() {
    let name = "a;$(touch${IFS}x)`id`".replace("${IFS}", "");
    let reason = format!("shakedown: host {name}: stream/triad_bandwidth is 50% below");
    for (flag, words) in [
        (
            "",
            format!("<update><NodeName={name}><State=DRAIN><Reason={reason}"),
        ),
        ("--scheduler pbs", format!("<-o><{name}>")),
        ("--scheduler lsf", format!("<hclose><-C><{reason}")),
        (
            "--scheduler flux",
            format!("<resource><drain><{name}><{reason}"),
        ),
    ] {
        let dir = fleet_with_slow(&[&name]);
        let script = dir
            .shakedown(&format!("drain run {flag}"))
            .printed(0)
            .to_owned();
        assert!(!dir.path("called").exists());
        let mut shell = Command::new("/bin/sh");
        dir.finish(shell.args(["-c", &script]).env("PATH", dir.path("bin")))
            .printed(0);
        let by_shell = dir.read("called");
        assert!(by_shell.starts_with(&words), "{by_shell}");
        dir.shakedown(&format!("drain run --apply {flag}"))
            .printed(0);
        assert_eq!(dir.read("called"), by_shell.repeat(2));
    }
}

#[test]
fn too_many_nodes_and_names_that_mean_many_are_not_drained() {
    let dir = fleet_with_slow(&["a", "b", "c"]);
    dir.shakedown("drain run --apply")
        .assert_refused("3 of 20 nodes are suspects, and --max-share allows 2");
    assert!(!dir.path("called").exists());
    dir.shakedown("drain run --apply --max-share 15%")
        .printed(0);
    dir.write("bin/scontrol", "#!/bin/sh\nexit 1\n");
    dir.shakedown("drain run --apply --max-share 15%")
        .printed(1);

    for name in ["ALL", "n[1-9]", "-x"] {
        let dir = fleet_with_slow(&[name]);
        assert!(
            dir.shakedown("drain run --apply")
                .printed(1)
                .starts_with("# a scheduler would not read")
        );
        assert!(!dir.path("called").exists());
    }
}

#[test]
fn prometheus_gets_each_figure_and_suspect_once() {
    let dir = fleet_with_slow(&["a\"b\\"]);
    dir.shakedown("report run --prometheus run.prom").printed(0);
    let text = dir.read("run.prom");
    let labels = r#"benchmark="stream",case="triad",metric="bandwidth",unit="GB/s""#;
    for line in [
        "shakedown_suspects 1".to_owned(),
        "shakedown_all_clear 0".to_owned(),
        r#"shakedown_suspect{node="a\"b\\",part="host a\"b\\"} 1"#.to_owned(),
        format!(r#"shakedown_part_figure{{{labels},node="n20",part="host n20"}} 100.2"#),
    ] {
        assert!(text.lines().any(|other| other == line), "{line}: {text}");
    }
    assert_eq!(text.matches("\nshakedown_part_figure{").count(), 20);
}

/// Six nodes on this machine, each of which prints the rate in the file of its name, or else `all`.
fn with_rates() -> WorkDir {
    let figure = r"figures: {rate: {pattern: '(\d+)', unit: MB/s, better: higher}}";
    let dir = WorkDir::new(&format!(
        "command: {{parameters: {{run: [./app], {figure}}}}}"
    ));
    dir.write(
        "bin/ssh",
        "#!/bin/bash\nNODE=${*: -2:1} exec sh -c \"${*: -1}\"\n",
    );
    dir.write(
        "app",
        "#!/bin/sh\nsleep 1; cat $NODE 2>/dev/null || cat all\n",
    );
    dir.write("all", "100");
    dir
}

#[test]
fn a_retest_is_judged_by_the_fleet_and_not_only_by_the_nodes_beside_it() {
    let dir = with_rates();
    dir.write("n3", "50");
    dir.run("-l n[1-6] --tolerance 30% --rechecks 0").printed(0);
    let retest = |status| dir.shakedown("retest out n3").printed(status).to_owned();

    dir.shakedown("retest out n3 --beside n1")
        .assert_refused("a retest needs two good nodes");
    dir.write("all", "50");
    let words =
        "CANNOT TELL n3: command: rate is 50.00 MB/s on n3, and the fleet's is 100.0, but the good";
    assert!(retest(1).contains(words));
    dir.write("all", "100");
    dir.write("n3", "none");
    assert!(retest(1).contains("NOT CLEARED n3: "));
    dir.write("n3", "99");
    assert!(retest(0).ends_with("figures\nscontrol update NodeName=n3 State=RESUME\n"));
}

#[test]
fn history_reads_format_1_and_says_when_it_cannot_tell() {
    let dir = WorkDir::new("");
    let old = testkit::in_repository("tests/formats/1/run");
    dir.write("empty/x", "");
    let outcome = dir.shakedown(&format!("history {} empty --nodes n1,n9", old.display()));
    for words in [
        "Cannot tell: it takes 5 runs",
        "host n1  cpu-stream: triad_throughput",
        "No run has a figure of n9",
    ] {
        assert!(outcome.printed(0).contains(words), "{words}: {outcome:?}");
    }
    assert!(outcome.stderr.contains("empty is left out"));
    assert!(dir.read("history.html").contains("<svg"));
    dir.shakedown("history absent")
        .assert_refused("absent: No such file");
}

#[test]
fn history_says_what_changed_on_a_node_when_it_slowed() {
    let dir = WorkDir::new("");
    let hosts = hosts(20);
    for run in 1..=6 {
        let is_bad = |node| node == 7 && (3..5).contains(&run);
        let folder = format!("r{run}");
        stream(&dir, &folder, &hosts, |node| {
            if is_bad(node) {
                70.0
            } else {
                100.0 + 0.1 * (node * run % 5) as f64
            }
        });
        for (node, host) in (1..).zip(&hosts) {
            testkit::fleet::describe(
                &dir,
                &folder,
                host,
                512.0,
                if is_bad(node) { "2.0" } else { "1.0" },
            );
        }
    }
    let outcome = dir.shakedown("history r6 r1 r2 r3 r4 r5");
    let expected =
        "host n7: stream: triad bandwidth was 30% worse from run 3 (r3), and is back in run 5 (r5)
  in run 3: system.bios_version went from 1.0 to 2.0 on n7
  in run 5: system.bios_version went from 2.0 to 1.0 on n7\n\n";
    assert!(outcome.printed(0).contains(expected), "{}", outcome.stdout);
}

#[test]
fn history_shows_when_a_scan_began_to_blame_a_node() {
    let dir = WorkDir::new("");
    let hosts = hosts(8);
    // The third run is without the node, and so says nothing of it.
    for (run, nodes, is_blamed) in [
        (1, 8, false),
        (2, 8, true),
        (3, 7, false),
        (4, 8, true),
        (5, 8, false),
    ] {
        let figure = testkit::fleet::of_host("All pairs", "n1", 9.0);
        let mut scan = testkit::fleet::record("linkscan", &hosts[..nodes], vec![figure]);
        if is_blamed {
            scan["suspects"] =
                record::json!([{"kind": "host", "name": "n8", "evidence": "at 25%"}]);
        }
        dir.write(&format!("r{run}/scan.json"), &scan.to_string());
    }
    let outcome = dir.shakedown("history r1 r2 r3 r4 r5");
    for words in [
        "1 change; the first began in run 2 (r2)",
        "host n8 was a suspect from run 2 (r2), and is back in run 5 (r5): linkscan: at 25%",
    ] {
        assert!(outcome.printed(0).contains(words), "{}", outcome.stdout);
    }
}

#[test]
fn a_node_among_hundreds_of_suspects_is_not_called_repaired() {
    let dir = WorkDir::new("");
    let hosts = hosts(300);
    for (run, blamed) in [(1, &hosts[..0]), (2, &hosts[299..]), (3, &hosts[..])] {
        let figure = testkit::fleet::of_host("All pairs", "n1", 9.0);
        let mut scan = testkit::fleet::record("linkscan", &hosts, vec![figure]);
        let suspect = |host| record::json!({"kind": "host", "name": host, "evidence": "at 25%"});
        scan["suspects"] = blamed.iter().map(suspect).collect();
        dir.write(&format!("r{run}/scan.json"), &scan.to_string());
    }
    let outcome = dir.shakedown("history r1 r2 r3");
    assert!(outcome.stdout.contains("host n300 "), "{outcome:?}");
    assert!(!outcome.stdout.contains("is back"), "{outcome:?}");
}
