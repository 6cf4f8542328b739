//! `shakedown run` on this machine, and what it does when things go wrong.

use rustix::process::{Pid, Signal, kill_process};
use std::process::Stdio;
use testkit::driver::{Desk, eventually, marked};

/// A benchmark that takes no time: nothing listens on this port.
const BRIEF: &str = "parameters: {port: 1, count: 1}";

fn keys(desk: &Desk, part: &str) -> Vec<String> {
    desk.summary()[0]
        .keys()
        .filter(|key| key.contains(part))
        .cloned()
        .collect()
}

#[test]
fn figures_get_superbenchs_names() {
    let desk = Desk::new(
        "cpu-stream: {modes: [{proc_num: 1}, {proc_num: 1}], parameters: {run_count: 2, size: 1, num_loops: 1}}
         pingpong: {parameters: {sizes: [0, 1K], iterations: 10}}
         sparkler:own: {parameters: {num_vector: 50, num_field: 100, device: host}}
         bisection: {modes: [{name: mpi, proc_num: 1}]}
         matmul: {}",
    );
    let outcome = desk.run("-C superbench.monitor.enable=true");
    assert!(
        outcome
            .printed(0)
            .contains("SKIPPED matmul: not implemented")
            && outcome.stdout.contains("SKIPPED bisection: needs 2 ranks")
    );
    assert_eq!(
        keys(&desk, "triad_thr"),
        [0, 1]
            .map(|rank| [0, 1].map(|run| format!("cpu-stream/{run}/triad_throughput:{rank}")))
            .concat()
    );
    assert_eq!(
        keys(&desk, "pingpong"),
        [
            "return_code",
            "intranode_size0_latency",
            "intranode_size1024_latency"
        ]
        .map(|name| format!("pingpong/{name}"))
    );
    assert_eq!(
        keys(&desk, "sparkler"),
        ["sparkler:own/return_code", "sparkler:own/gemm_rate"]
    );
    assert!(keys(&desk, "matmul").is_empty() && keys(&desk, "bisection").is_empty());

    let line = &desk.summary()[0];
    let record = record::read(&desk.path(&format!(
        "out/nodes/{}/pingpong/run0-rank0.json",
        line["node"].as_str().unwrap()
    )))
    .unwrap();
    assert_eq!(
        line["pingpong/intranode_size1024_latency"],
        record.results[1].value
    );
    assert!(
        line["cpu-stream/1/return_code:1"] == 0 && line["monitor/cpu_usage"].as_f64() > Some(10.0)
    );

    let before = desk.read("out/jobs.jsonl");
    desk.run("").assert_refused("out is not empty");
    desk.run("--resume -C superbench.enable=matmul")
        .assert_refused("did not have the same overrides");
    desk.run("--resume").printed(0);
    assert_eq!(desk.read("out/jobs.jsonl"), before);
}

#[test]
fn a_hang_or_a_crash_is_recorded_and_leaves_nothing_behind() {
    let mark = format!("hang-{}", std::process::id());
    let desk = Desk::new(&format!(
        "tcp-connectivity:hang: {{timeout: 1, modes: [{{env: {{MARK: {mark}}}, prefix: 'trap \"\" TERM; setsid sleep 600 & sleep 600;'}}]}}
         tcp-connectivity:crash: {{{BRIEF}, modes: [{{proc_num: 2, prefix: '[ {{proc_rank}} = 1 ] || kill -SEGV $$;'}}]}}
         tcp-connectivity:mute: {{modes: [{{prefix: 'true'}}]}}
         pingpong: {{timeout: 2, modes: [{{name: mpi, proc_num: 2, env: {{MARK: {mark}}}}}], parameters: {{iterations: 10000000000}}}}
         tcp-connectivity: {{{BRIEF}}}"
    ));
    assert!(desk.run("").printed(1).contains(": it timed out"));
    let codes = Vec::from_iter(
        keys(&desk, "return_code")
            .iter()
            .map(|key| desk.summary()[0][key].as_i64().unwrap()),
    );
    assert_eq!((codes, marked(&mark)), (vec![124, 139, 0, 3, 124, 0], 0));
    assert_eq!(
        keys(&desk, "crash/localhost_failed"),
        ["tcp-connectivity:crash/localhost_failed_count:1"]
    );
}

#[test]
fn an_interrupted_or_killed_run_keeps_what_is_finished_and_resumes() {
    for signal in [Signal::INT, Signal::KILL] {
        let mark = format!("{}-{}", signal.as_raw(), std::process::id());
        let desk = Desk::new(&format!(
            "tcp-connectivity:a: {{{BRIEF}, modes: [{{prefix: 'echo a >>ran;'}}]}}
             tcp-connectivity:b: {{{BRIEF}, modes: [{{env: {{MARK: {mark}}}, prefix: 'echo b >>ran; [ -e go ] || sleep 600;'}}]}}"
        ));
        let mut driver = desk
            .command("run -c config.yaml --output-dir out")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| marked(&mark) > 1);
        desk.run("--resume").assert_refused("another run is using");
        kill_process(Pid::from_child(&driver), signal).unwrap();
        assert_eq!(
            driver.wait().unwrap().code(),
            (signal == Signal::INT).then_some(130)
        );
        eventually(|| marked(&mark) == 0);
        assert_eq!(
            keys(&desk, "return_code"),
            ["tcp-connectivity:a/return_code"]
        );

        desk.write("go", "");
        desk.write(
            "out/jobs.jsonl",
            &(desk.read("out/jobs.jsonl") + r#"{"key":[1,0,0],"bench"#),
        );
        desk.finish(&mut desk.command("run --resume --output-dir out"))
            .printed(0);
        assert_eq!(
            (desk.read("ran").as_str(), keys(&desk, "return_code").len()),
            ("a\nb\nb\n", 2)
        );
    }
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    if !testkit::cluster::can("unshare --mount true", "a full disk: it needs root") {
        return;
    }
    let desk = Desk::new(&format!(
        "tcp-connectivity:a: {{{BRIEF}}}
         tcp-connectivity:b: {{{BRIEF}, modes: [{{prefix: '[ -e go ] || cat /dev/zero >disk/filler;'}}]}}"
    ));
    let script =
        "mkdir disk; mount -t tmpfs -o size=1m none disk; $0 run -c config.yaml --output-dir disk/out; echo status $?
                  cat disk/out/results-summary.jsonl; rm disk/filler; touch go
                  $0 run --resume --output-dir disk/out >/dev/null && cp -r disk/out .";
    let outcome = desk.finish(
        std::process::Command::new("unshare")
            .args(["--mount", "sh", "-c", script])
            .arg(testkit::program("shakedown")),
    );
    assert!(
        outcome.printed(0).starts_with("status 2\n{\"node\"")
            && outcome.stdout.contains(":a/return_code\":0"),
        "{outcome:?}"
    );
    assert!(
        outcome.stderr.contains("No space left") && outcome.stderr.contains("--resume"),
        "{outcome:?}"
    );
    assert_eq!(keys(&desk, "return_code").len(), 2);
}

#[test]
fn names_and_values_full_of_shell_characters_stay_text() {
    let nasty = "$(touch${IFS}pwned);`touch${IFS}pwned`|../'";
    let desk = Desk::new(&format!(
        r#"disk-benchmark: {{modes: [{{prefix: 'echo "$TEXT $KEPT" >seen;', env: {{TEXT: "{nasty}", KEPT: null}}}}], parameters: {{block_devices: ["{nasty}"]}}}}"#
    ));
    // Like ssh, it passes on no variables, and a login script prints.
    desk.write(
        "bin/ssh",
        "#!/bin/bash\necho Welcome\necho \"${@: -2:1}\" >host\nexec env -i PATH=/usr/bin:/bin sh -c \"${@: -1}\"\n",
    );
    desk.write("bin/fio", "#!/bin/sh\n");
    let outcome = desk.finish(
        desk.command("run -c config.yaml --output-dir out -l")
            .arg(nasty)
            .env("KEPT", "kept"),
    );
    assert!(
        outcome.printed(1).contains(&format!(
            "FAILED disk-benchmark on {nasty}: {nasty}: No such file"
        )),
        "{outcome:?}"
    );
    assert_eq!(
        [desk.read("host"), desk.read("seen")],
        [format!("{nasty}\n"), format!("{nasty} kept\n")]
    );
    assert!(desk.summary()[0]["node"] == nasty && !desk.path("pwned").exists());
    assert_eq!(desk.path("out/nodes").read_dir().unwrap().count(), 1);
}

#[test]
fn torch_mode_takes_a_record_from_each_rank() {
    let desk = Desk::new(&format!(
        "tcp-connectivity: {{{BRIEF}, modes: [{{name: torch.distributed, proc_num: 2, node_num: 1}}]}}"
    ));
    desk.write("bin/torchrun", "#!/bin/sh\n[ \"$1 $2 $3\" = '--no-python --nproc-per-node=2 --standalone' ] && shift 3 && LOCAL_RANK=0 \"$@\" && LOCAL_RANK=1 \"$@\"\n");
    desk.run("").printed(0);
    assert_eq!(
        keys(&desk, "success_rate"),
        [0, 1].map(|rank| format!("tcp-connectivity/localhost_success_rate:{rank}"))
    );
}
