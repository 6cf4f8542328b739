//! `shakedown run` on this machine, and what it does when things go wrong.

use rustix::process::{Pid, Signal, kill_process};
use std::process::Stdio;
use testkit::driver::{WorkDir, eventually, marked};

/// A benchmark that takes no time: nothing listens on this port.
const BRIEF: &str = "parameters: {port: 1, count: 1}";

/// The names in the first node's line of the summary that hold this text.
fn keys(dir: &WorkDir, part: &str) -> Vec<String> {
    dir.summary()[0]
        .keys()
        .filter(|key| key.contains(part))
        .cloned()
        .collect()
}

#[test]
fn figures_get_superbenchs_names() {
    let dir = WorkDir::new(
        "cpu-stream: {modes: [{proc_num: 1}, {proc_num: 1}], parameters: {run_count: 2, size: 1, num_loops: 1}}
         pingpong: {parameters: {sizes: [0, 1K], iterations: 10}}
         sparkler:own: {parameters: {num_vector: 50, num_field: 100, device: host}}
         bisection: {modes: [{name: mpi, proc_num: 1}]}
         cudnn-function: {}",
    );
    let outcome = dir.run("-C superbench.monitor.enable=true");
    assert!(
        outcome
            .printed(0)
            .contains("SKIPPED cudnn-function: not implemented")
    );
    assert!(outcome.stdout.contains("SKIPPED bisection: needs 2 ranks"));
    assert_eq!(
        keys(&dir, "triad_thr"),
        [
            "cpu-stream/0/triad_throughput:0",
            "cpu-stream/1/triad_throughput:0",
            "cpu-stream/0/triad_throughput:1",
            "cpu-stream/1/triad_throughput:1"
        ]
    );
    assert_eq!(
        keys(&dir, "pingpong"),
        [
            "pingpong/return_code",
            "pingpong/intranode_size0_latency",
            "pingpong/intranode_size1024_latency"
        ]
    );
    assert_eq!(
        keys(&dir, "sparkler"),
        ["sparkler:own/return_code", "sparkler:own/gemm_rate"]
    );
    assert!(keys(&dir, "cudnn-function").is_empty());
    assert!(keys(&dir, "bisection").is_empty());

    let line = &dir.summary()[0];
    let node = line["node"].as_str().unwrap();
    let file = dir.path(&format!("out/nodes/{node}/pingpong/run0-rank0.json"));
    let record = record::read(&file).unwrap();
    assert_eq!(
        line["pingpong/intranode_size1024_latency"],
        record.results[1].value
    );
    assert_eq!(line["cpu-stream/1/return_code:1"], 0);
    assert!(line["monitor/cpu_usage"].as_f64() > Some(10.0));

    let before = dir.read("out/jobs.jsonl");
    dir.run("").assert_refused("out is not empty");
    dir.run("--resume -C superbench.enable=cudnn-function")
        .assert_refused("did not have the same overrides");
    dir.run("--resume").printed(0);
    assert_eq!(dir.read("out/jobs.jsonl"), before);
}

#[test]
fn a_hang_or_a_crash_is_recorded_and_leaves_nothing_behind() {
    let mark = format!("hang-{}", std::process::id());
    let dir = WorkDir::new(&format!(
        "tcp-connectivity:hang: {{timeout: 1, modes: [{{env: {{MARK: {mark}}}, prefix: 'trap \"\" TERM; setsid sleep 600 & sleep 600;'}}]}}
         tcp-connectivity:crash: {{{BRIEF}, modes: [{{proc_num: 2, prefix: '[ {{proc_rank}} = 1 ] || kill -SEGV $$;'}}]}}
         tcp-connectivity:mute: {{modes: [{{prefix: 'true'}}]}}
         pingpong: {{timeout: 2, modes: [{{name: mpi, proc_num: 2, env: {{MARK: {mark}}}}}], parameters: {{iterations: 10000000000}}}}
         tcp-connectivity: {{{BRIEF}}}"
    ));
    assert!(dir.run("").printed(1).contains(": it timed out"));
    let line = &dir.summary()[0];
    let names = keys(&dir, "return_code");
    let codes: Vec<i64> = names
        .iter()
        .map(|name| line[name].as_i64().unwrap())
        .collect();
    assert_eq!(codes, [124, 139, 0, 3, 124, 0]);
    assert_eq!(marked(&mark), 0);
    assert_eq!(
        keys(&dir, "crash/localhost_failed"),
        ["tcp-connectivity:crash/localhost_failed_count:1"]
    );
}

#[test]
fn an_interrupted_or_killed_run_keeps_what_is_finished_and_resumes() {
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let mark = format!("{}-{}", signal.as_raw(), std::process::id());
        let dir = WorkDir::new(&format!(
            "tcp-connectivity:a: {{{BRIEF}, modes: [{{prefix: 'echo a >>ran;'}}]}}
             tcp-connectivity:b: {{{BRIEF}, modes: [{{env: {{MARK: {mark}}}, prefix: 'echo b >>ran; [ -e go ] || sleep 600;'}}]}}"
        ));
        let mut driver = dir
            .command("run -c config.yaml --output-dir out")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| marked(&mark) > 1);
        dir.run("--resume").assert_refused("another run is using");
        kill_process(Pid::from_child(&driver), signal).unwrap();
        assert_eq!(driver.wait().unwrap().code(), status);
        eventually(|| marked(&mark) == 0);
        assert_eq!(
            keys(&dir, "return_code"),
            ["tcp-connectivity:a/return_code"]
        );

        dir.write("go", "");
        // A kill can leave half a line in the journal.
        dir.write(
            "out/jobs.jsonl",
            &(dir.read("out/jobs.jsonl") + r#"{"key":[1,0,0],"bench"#),
        );
        dir.shakedown("run --resume --output-dir out").printed(0);
        assert_eq!(dir.read("ran"), "a\nb\nb\n");
        assert_eq!(keys(&dir, "return_code").len(), 2);
    }
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    if !testkit::cluster::can("unshare --mount true", "a full disk: it needs root") {
        return;
    }
    let dir = WorkDir::new(&format!(
        "tcp-connectivity:a: {{{BRIEF}}}
         tcp-connectivity:b: {{{BRIEF}, modes: [{{prefix: '[ -e go ] || cat /dev/zero >disk/filler;'}}]}}"
    ));
    let script = "
        mkdir disk
        mount -t tmpfs -o size=1m none disk
        $0 run -c config.yaml --output-dir disk/out
        echo status $?
        cat disk/out/results-summary.jsonl
        rm disk/filler
        touch go
        $0 run --resume --output-dir disk/out >/dev/null && cp -r disk/out .";
    let outcome = dir.finish(
        std::process::Command::new("unshare")
            .args(["--mount", "sh", "-c", script])
            .arg(testkit::program("shakedown")),
    );
    assert!(
        outcome.printed(0).starts_with("status 2\n{\"node\""),
        "{outcome:?}"
    );
    assert!(outcome.stdout.contains(":a/return_code\":0"), "{outcome:?}");
    assert!(outcome.stderr.contains("No space left"), "{outcome:?}");
    assert!(outcome.stderr.contains("--resume"), "{outcome:?}");
    assert_eq!(keys(&dir, "return_code").len(), 2);
}

#[test]
fn names_and_values_full_of_shell_characters_stay_text() {
    let nasty = "$(touch${IFS}pwned);`touch${IFS}pwned`|../'";
    let dir = WorkDir::new(&format!(
        r#"disk-benchmark: {{modes: [{{prefix: 'echo "$TEXT $KEPT" >seen;', env: {{TEXT: "{nasty}", KEPT: null}}}}], parameters: {{block_devices: ["{nasty}"]}}}}"#
    ));
    // Like ssh, it passes on no variables, and a login script prints.
    let ssh = r#"#!/bin/bash
        echo Welcome
        echo "${@: -2:1}" >host
        exec env -i PATH=/usr/bin:/bin sh -c "${@: -1}"
    "#;
    dir.write("bin/ssh", ssh);
    dir.write("bin/fio", "#!/bin/sh\n");
    let outcome = dir.finish(
        dir.command("run -c config.yaml --output-dir out -l")
            .arg(nasty)
            .env("KEPT", "kept"),
    );
    assert!(
        outcome.printed(1).contains(&format!(
            "FAILED disk-benchmark on {nasty}: {nasty}: No such file"
        )),
        "{outcome:?}"
    );
    assert_eq!(dir.read("host"), format!("{nasty}\n"));
    assert_eq!(dir.read("seen"), format!("{nasty} kept\n"));
    assert_eq!(dir.summary()[0]["node"], nasty);
    assert!(!dir.path("pwned").exists());
    assert_eq!(dir.path("out/nodes").read_dir().unwrap().count(), 1);
}

#[test]
fn torch_mode_takes_a_record_from_each_rank() {
    let dir = WorkDir::new(&format!(
        "tcp-connectivity: {{{BRIEF}, modes: [{{name: torch.distributed, proc_num: 2, node_num: 1}}]}}"
    ));
    let torchrun = r#"#!/bin/sh
        [ "$1 $2 $3" = '--no-python --nproc-per-node=2 --standalone' ] && shift 3 &&
            LOCAL_RANK=0 "$@" && LOCAL_RANK=1 "$@"
    "#;
    dir.write("bin/torchrun", torchrun);
    dir.run("").printed(0);
    assert_eq!(
        keys(&dir, "success_rate"),
        [0, 1].map(|rank| format!("tcp-connectivity/localhost_success_rate:{rank}"))
    );
}

#[test]
fn a_program_under_another_name_fails_with_its_own_words() {
    let dir = WorkDir::new("bisection-window: {parameters: {sizes: 0}}");
    let outcome = dir.run("");
    let cause = "an empty message has no bandwidth";
    assert!(outcome.printed(1).contains(cause), "{outcome:?}");
}

#[test]
fn a_mistyped_suite_is_answered_with_the_built_in_ones() {
    let outcome = WorkDir::new("").shakedown("run -c acceptence");
    outcome.assert_refused("the built-in suites are quick, acceptance, soak");
}
