//! Input that is small on disk and large in memory is refused, under a cap of 1 GiB.

use std::process::Command;
use testkit::driver::WorkDir;

/// Runs a command on a file `in/a.json` of this text, and expects a refusal with this message.
#[track_caller]
fn assert_refused(command: &str, text: &str, message: &str) {
    let dir = WorkDir::new("");
    dir.write("in/a.json", text);
    let script = format!("ulimit -v 1048576; exec \"$0\"/{command}");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).arg(testkit::program(""));
    dir.finish(&mut shell).assert_refused(message);
}

#[test]
fn a_topology_past_a_limit_is_refused() {
    let command = "getranks --topology in/a.json";
    let long = "x".repeat(240);
    let one_switch = format!("SwitchName=a Nodes={long}[1-1000000]");
    assert_refused(command, &one_switch, "limit of 32 MiB");
    let many_switches: String = (0..999)
        .map(|leaf| format!("SwitchName=s{leaf} Nodes={long}{leaf}x[1-1000]\n"))
        .collect();
    assert_refused(command, &many_switches, "32 MiB in all");
}

#[test]
fn a_placement_past_a_limit_is_refused() {
    let command = "getranks --hosts a --placement in/a.json";
    let long = format!("a = [{}]", "{a={}},".repeat(400_000));
    assert_refused(command, &long, "limit of 2 MiB");
    let deep = format!("a = {}", "[".repeat(100_000));
    assert_refused(command, &deep, "recursion");
}

#[test]
fn a_config_past_a_limit_is_refused() {
    let deep = format!("superbench: {}", "[".repeat(100_000));
    assert_refused("shakedown run --dry-run -c in/a.json", &deep, "limit");
}

#[test]
fn results_past_a_limit_are_refused() {
    let numbers = "1,".repeat(8 << 20);
    let message = "limit of 1500000 values";
    let summary = format!("{{\"node\": \"a\", \"x\": [{numbers}1]}}");
    assert_refused("shakedown result diagnosis -d in/a.json", &summary, message);
    let record = format!("{{\"schema\": 1, \"x\": [{numbers}1]}}");
    assert_refused("shakedown report in", &record, message);
}
