//! Configs, and their plans as `--dry-run` prints them.

use std::process::Command;
use testkit::driver::WorkDir;

/// The lines under a benchmark's name.
fn section<'a>(plan: &'a str, name: &str) -> Vec<&'a str> {
    plan.lines()
        .skip_while(|line| *line != name)
        .skip(1)
        .take_while(|line| line.starts_with(' '))
        .map(str::trim)
        .collect()
}

/// The names of a plan's benchmarks.
fn benchmarks(plan: &str) -> Vec<&str> {
    plan.lines().filter(|line| !line.starts_with(' ')).collect()
}

/// The nodes of each of a benchmark's jobs, from its lines that end in `on NODES:`.
fn groups(plan: &str, name: &str) -> String {
    let mut groups = Vec::new();
    for line in section(plan, name) {
        if let Some(heading) = line.strip_suffix(':') {
            groups.push(heading.rsplit(' ').next().unwrap());
        }
    }
    groups.join(" ")
}

#[test]
fn superbenchs_own_configs_are_planned_however_they_were_saved() {
    let Some(configs) = testkit::in_corpus("superbench/configs") else {
        return;
    };
    let dir = WorkDir::new("");
    let plan = |config: &str| {
        dir.write("config.yaml", config);
        dir.run("--dry-run -l n[1-4]")
    };
    let mut count = 0;
    for file in configs.read_dir().unwrap().flatten() {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let resaved = format!(
            "\u{feff}{}\r\n\r\n",
            text.replace('\n', "\r\n")
                .replace("proc_num:", "Proc_Num:")
                .replace(": local", ": LOCAL")
        );
        let clean = plan(&text);
        let other = plan(&resaved);
        if file.file_name() == "azure_ndv5.yaml" {
            other.assert_refused("config.yaml:95: the alias *default_timeout has no anchor");
        } else {
            assert_eq!(clean.printed(0), other.printed(0));
            assert!(
                section(&clean.stdout, "kernel-launch")
                    .iter()
                    .any(|line| line.contains("_VISIBLE_DEVICES=3 "))
            );
            count += 1;
        }
    }
    assert_eq!(count, 7);
    assert!(!dir.path("out").exists());
}

#[test]
fn a_prefix_is_shell_text_with_the_rank_filled_in() {
    let dir = WorkDir::new(
        "mem-bw: {modes: [{proc_num: 8, parallel: no, \
         prefix: 'GPU={proc_rank}/{proc_num} numactl -N $(({proc_rank}/4)) ${{X}}'}]}",
    );
    dir.write("bin/numactl", "#!/bin/sh\necho $PROC_RANK $GPU $2 $3\n");
    let outcome = dir.run("--dry-run");
    let mut commands = section(outcome.printed(0), "mem-bw");
    commands.retain(|line| line.contains("numactl"));
    assert_eq!(commands.len(), 8);
    for (rank, command) in commands.iter().enumerate() {
        let ran = dir.finish(
            Command::new("/bin/bash")
                .args(["-c", command])
                .env("PATH", dir.path("bin"))
                .env("X", "x"),
        );
        assert_eq!(ran.stdout, format!("{rank} {rank}/8 {} x\n", rank / 4));
    }
    assert!(outcome.stdout.contains("# enabled, as the schema says"));
    assert!(outcome.stdout.contains("# would be skipped: "));
}

#[test]
fn mistakes_are_refused_with_their_line_and_the_nearest_name() {
    for (benchmark, refusal) in [
        (
            "cpu-streem: {}",
            r#":4: unknown benchmark "cpu-streem"; the nearest is "cpu-stream""#,
        ),
        (
            "cpu-stream: {mode: []}",
            r#":4: unknown key "mode"; the nearest is "modes""#,
        ),
        (
            "gemm-flops: {enable: false, parameters: {num_warmpu: 1}}",
            r#":4: unknown parameter "num_warmpu"; the nearest is "num_warmup""#,
        ),
        (
            "a_models: {models: [resnet51]}",
            r#":4: unknown model "resnet51"; the nearest is "resnet50""#,
        ),
        (
            "cpu-stream: {modes: [{name: mip}]}",
            r#":4: unknown mode "mip"; the nearest is "mpi""#,
        ),
        (
            "cpu-stream: {modes: [{proc_num: 0}]}",
            ":4: expected a whole number from 1 to 4096",
        ),
        (
            "cpu-stream: {modes: [{env: {A B: 1}}]}",
            r#":4: "A B" is not a variable's name"#,
        ),
        (
            "cpu-stream: {parameters: {cores: [0, 0]}}",
            ":4: cores has 0 twice",
        ),
        (
            "pingpong: {modes: [{name: local}]}",
            ":4: pingpong needs the mode mpi",
        ),
        (
            "pingpong: {parameters: {sizes: 4Q}}",
            ":4: expected sizes such as",
        ),
        (
            "pingpong: {parameters: {topology: absent.conf}}",
            "absent.conf: cannot be read",
        ),
        (
            "pingpong: {modes: [{name: mpi, pattern: {type: topo-aware}}]}",
            ":4: topo-aware needs",
        ),
        ("cudnn-function: {}", "config.yaml:4: "),
    ] {
        let dir = WorkDir::new(&format!(
            "cudnn-function: {{parameters: {{anything: 1}}}}\n{benchmark}"
        ));
        dir.run("").assert_refused(refusal);
        assert!(!dir.path("out").exists());
    }
    let dir = WorkDir::new("cpu-stream: {}");
    dir.run("-C superbench.enable=cpu-strem").assert_refused(
        r#"-C superbench.enable=cpu-strem: unknown benchmark of this config "cpu-strem""#,
    );
    dir.run("-C superbench.benchmarks.cpu-stream.parameters.core=1")
        .assert_refused(r#"the nearest is "cores""#);
}

#[test]
fn enable_and_overrides_choose_what_runs() {
    let dir = WorkDir::new(
        "cpu-stream:a: {enable: no, modes: [{proc_num: 1}], parameters: {cpu_arch: zen3}}
         cpu-stream:b: {}
         cudnn-function: {}",
    );
    let by_default = dir.run("--dry-run");
    assert_eq!(
        benchmarks(by_default.printed(0)),
        ["cpu-stream:b", "cudnn-function"]
    );
    let chosen = dir.run(
        "--dry-run -C superbench.enable=[cudnn-function,cpu-stream:a] \
         superbench.benchmarks.cpu-stream:a.modes[0].proc_num=3",
    );
    assert_eq!(
        benchmarks(chosen.printed(0)),
        ["cpu-stream:a", "cudnn-function"]
    );
    assert!(chosen.stdout.contains("PROC_NUM=3 PROC_RANK=2 "));
    assert!(
        chosen
            .stderr
            .contains("config.yaml:3: cpu_arch has no effect")
    );
}

#[test]
fn patterns_group_the_nodes() {
    let dir = WorkDir::new(
        "pingpong:pairs: {modes: [{name: mpi, pattern: {type: pair-wise}}]}
         pingpong:batch: {modes: [{name: mpi, pattern: {type: k-batch, batch: 3}}]}
         pingpong:far: {modes: [{name: mpi, pattern: {type: topo-aware, min_dist: 3}}]}
         ib-traffic: {modes: [{name: mpi}], parameters: {pattern: many-to-one}}
         cpu-stream: {modes: [{name: torch.distributed, proc_num: 2}]}",
    );
    dir.write("tree.conf", testkit::TREE);
    let outcome = dir.run("--dry-run -l n1,n2,n5,n6 --topology tree.conf");
    let plan = outcome.printed(0);
    assert_eq!(
        groups(plan, "pingpong:pairs"),
        "n[1,6] n[2,5] n[1-2] n[5-6] n[1,5] n[6,2]"
    );
    assert_eq!(groups(plan, "pingpong:batch"), "n[1-2,5] n6");
    assert_eq!(groups(plan, "pingpong:far"), "n[1,5] n[2,6]");
    assert!(
        section(&outcome.stdout, "pingpong:batch").contains(&"# would be skipped: needs 3 nodes")
    );
    assert_eq!(outcome.stdout.matches("--server=n5 ").count(), 3);
    assert!(outcome.stdout.contains(
        "torchrun --no-python --nproc-per-node=2 --nnodes=4 --node-rank=3 --master-addr=n1 "
    ));
}

#[test]
fn a_programs_flags_are_its_parameters() {
    let dir = WorkDir::new(
        "gpcnet-network-load-test: {modes: [{name: mpi}], parameters: {seed: 7, duration: 3}}
         mmps: {parameters: {every_node: yes, window: 8, sizes: 4K}}
         sparkler: {parameters: {num_field: 70, method: AVX2, duration: 3}}",
    );
    let outcome = dir.run("--dry-run -l n[1-4]");
    for command in [
        "/congestion --load --time=3 --seed=7 --json=",
        "/mmps --sizes=4K --window=8 --every-node --json=",
        "/sparkler --num_vector=4000 --num_field=70 --num_iterations=1 --method=avx2 --json=",
    ] {
        assert!(
            outcome.printed(0).contains(command),
            "{command}: {outcome:?}"
        );
    }
    let warning = ":5: duration has no effect on sparkler";
    assert!(outcome.stderr.contains(warning), "{outcome:?}");
}

#[test]
fn a_programs_parameters_are_checked_as_its_flags_are() {
    for (benchmark, refusal) in [
        (
            "gpcnet-network-test: {parameters: {load: yes}}",
            r#":3: unknown parameter "load""#,
        ),
        (
            "mmps: {parameters: {window: 0}}",
            ":3: expected a whole number, from 1 to 1000000 (in window)",
        ),
        (
            "mmps: {parameters: {json: a.json}}",
            r#":3: unknown parameter "json""#,
        ),
        (
            "linkscan: {parameters: {tolerance: 200%}}",
            ":3: expected a share between 0 and 1",
        ),
        (
            "pingpong: {parameters: {device: auto}}",
            r#":3: unknown device "auto""#,
        ),
    ] {
        WorkDir::new(benchmark)
            .run("--dry-run")
            .assert_refused(refusal);
    }
}

#[test]
fn parameters_are_listed_for_the_benchmarks_that_match() {
    let listed = WorkDir::new("").shakedown("benchmark list-parameters -n disk");
    assert!(listed.printed(0).contains("rand_read_numjobs"));
    assert!(!listed.stdout.contains("cpu-stream  "));
}

#[test]
fn the_built_in_suites_are_planned_with_no_skip_or_warning() {
    let dir = WorkDir::new("");
    dir.write("tree.conf", testkit::TREE);
    // As in the repository's root, a program has the name of a suite.
    std::os::unix::fs::symlink("/bin/sh", dir.path("soak")).unwrap();
    for suite in ["quick", "acceptance", "soak"] {
        let run = format!("run --dry-run -l n[1-4] --topology tree.conf -c {suite}");
        let planned = dir.shakedown(&run);
        assert!(!planned.printed(0).contains("would be"), "{planned:?}");
        assert!(!planned.stderr.contains("warning"), "{planned:?}");
    }
}

#[test]
fn a_dry_run_guesses_its_time_and_misses_a_topology() {
    let dir = WorkDir::new(
        "command: {parameters: {run: [app], expected_seconds: 600, run_count: 2}}
         bisection: {}",
    );
    dir.write("tree.conf", testkit::TREE);
    for (arguments, time, warns) in [
        ("-l n[1-4]", "20 minutes", true),
        ("-l n[1-4] --max-parallel 2", "40 minutes", true),
        ("-l n[1-4] --topology tree.conf", "20 minutes", false),
        ("-l n[1-2]", "20 minutes", false),
        (
            "-l n[1-4] -C superbench.enable=command",
            "20 minutes",
            false,
        ),
    ] {
        let outcome = dir.run(&format!("--dry-run {arguments}"));
        outcome.printed(0);
        assert!(outcome.stderr.contains(time), "{arguments}: {outcome:?}");
        let has_warned = outcome.stderr.contains("with no --topology");
        assert_eq!(has_warned, warns, "{arguments}");
    }
}
