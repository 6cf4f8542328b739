//! Input that is small on disk and large in memory is refused, under a cap of 1 GiB.

use std::process::Command;
use testkit::driver::Desk;

#[test]
fn input_past_a_limit_is_refused_within_a_gibibyte() {
    let leaves = |name: &str| {
        String::from_iter(
            (0..999).map(|leaf| format!("SwitchName=s{leaf} Nodes={name}{leaf}x[1-1000]\n")),
        )
    };
    let (long, numbers) = ("x".repeat(240), "1,".repeat(8 << 20));
    for (text, command, limit) in [
        (
            format!("SwitchName=a Nodes={long}[1-1000000]"),
            "getranks --topology in/a.json",
            "limit of 32 MiB",
        ),
        (
            leaves(&long),
            "getranks --topology in/a.json",
            "32 MiB in all",
        ),
        (
            format!("a = [{}]", "{a={}},".repeat(400_000)),
            "getranks --hosts a --placement in/a.json",
            "limit of 2 MiB",
        ),
        (
            format!("a = {}", "[".repeat(100_000)),
            "getranks --hosts a --placement in/a.json",
            "recursion",
        ),
        (
            format!("superbench: {}", "[".repeat(100_000)),
            "shakedown run --dry-run -c in/a.json",
            "limit",
        ),
        (
            format!("{{\"node\": \"a\", \"x\": [{numbers}1]}}"),
            "shakedown result diagnosis -d in/a.json",
            "limit of 1500000 values",
        ),
        (
            format!("{{\"schema\": 1, \"x\": [{numbers}1]}}"),
            "shakedown report in",
            "limit of 1500000 values",
        ),
    ] {
        let desk = Desk::new("");
        desk.write("in/a.json", &text);
        let script = format!("ulimit -v 1048576; exec \"$0\"/{command}");
        desk.finish(
            Command::new("bash")
                .args(["-c", &script])
                .arg(testkit::program("")),
        )
        .assert_refused(limit);
    }
}
