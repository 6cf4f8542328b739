//! Configs, and their plans as `--dry-run` prints them.

use std::process::Command;
use testkit::driver::Desk;

/// The lines under a benchmark's name.
fn section<'a>(plan: &'a str, name: &str) -> Vec<&'a str> {
    plan.lines()
        .skip_while(|line| *line != name)
        .skip(1)
        .take_while(|line| line.starts_with(' '))
        .map(str::trim)
        .collect()
}

#[test]
fn superbenchs_own_configs_are_planned_however_they_were_saved() {
    let Some(configs) = testkit::in_corpus("superbench/configs") else {
        return;
    };
    let (desk, mut count) = (Desk::new(""), 0);
    for file in configs.read_dir().unwrap().flatten() {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let resaved = format!(
            "\u{feff}{}\r\n\r\n",
            text.replace('\n', "\r\n")
                .replace("proc_num:", "Proc_Num:")
                .replace(": local", ": LOCAL")
        );
        let [clean, other] = [text, resaved].map(|text| {
            desk.write("config.yaml", &text);
            desk.run("--dry-run -l n[1-4]")
        });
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
    assert!(!desk.path("out").exists());
}

#[test]
fn a_prefix_is_shell_text_with_the_rank_filled_in() {
    let desk = Desk::new(
        "mem-bw: {modes: [{proc_num: 8, parallel: no, prefix: 'GPU={proc_rank}/{proc_num} numactl -N $(({proc_rank}/4)) ${{X}}'}]}",
    );
    desk.write("bin/numactl", "#!/bin/sh\necho $PROC_RANK $GPU $2 $3\n");
    let outcome = desk.run("--dry-run");
    let commands = Vec::from_iter(
        section(outcome.printed(0), "mem-bw")
            .into_iter()
            .filter(|line| line.contains("numactl")),
    );
    assert_eq!(commands.len(), 8);
    for (rank, command) in commands.iter().enumerate() {
        let ran = desk.finish(
            Command::new("/bin/bash")
                .args(["-c", command])
                .env("PATH", desk.path("bin"))
                .env("X", "x"),
        );
        assert_eq!(ran.stdout, format!("{rank} {rank}/8 {} x\n", rank / 4));
    }
    assert!(
        outcome.stdout.contains("# enabled, as the schema says")
            && outcome.stdout.contains("# would be skipped: ")
    );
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
        ("matmul: {}", "config.yaml:4: "),
    ] {
        let desk = Desk::new(&format!(
            "matmul: {{parameters: {{anything: 1}}}}\n{benchmark}"
        ));
        desk.run("").assert_refused(refusal);
        assert!(!desk.path("out").exists());
    }
    let desk = Desk::new("cpu-stream: {}");
    desk.run("-C superbench.enable=cpu-strem").assert_refused(
        r#"-C superbench.enable=cpu-strem: unknown benchmark of this config "cpu-strem""#,
    );
    desk.run("-C superbench.benchmarks.cpu-stream.parameters.core=1")
        .assert_refused(r#"the nearest is "cores""#);
}

#[test]
fn enable_and_overrides_choose_what_runs() {
    let desk = Desk::new(
        "cpu-stream:a: {enable: no, modes: [{proc_num: 1}], parameters: {cpu_arch: zen3}}\ncpu-stream:b: {}\nmatmul: {}",
    );
    let names =
        |plan: &str| Vec::from_iter(plan.lines().filter(|line| !line.starts_with(' '))).join(" ");
    assert_eq!(
        names(desk.run("--dry-run").printed(0)),
        "cpu-stream:b matmul"
    );
    let chosen = desk.run(
        "--dry-run -C superbench.enable=[matmul,cpu-stream:a] superbench.benchmarks.cpu-stream:a.modes[0].proc_num=3",
    );
    assert_eq!(names(chosen.printed(0)), "cpu-stream:a matmul");
    assert!(
        chosen.stdout.contains("PROC_NUM=3 PROC_RANK=2 ")
            && chosen
                .stderr
                .contains("config.yaml:3: cpu_arch has no effect")
    );
}

#[test]
fn patterns_group_the_nodes() {
    let desk = Desk::new(
        "pingpong:pairs: {modes: [{name: mpi, pattern: {type: pair-wise}}]}
         pingpong:batch: {modes: [{name: mpi, pattern: {type: k-batch, batch: 3}}]}
         pingpong:far: {modes: [{name: mpi, pattern: {type: topo-aware, min_dist: 3}}]}
         ib-traffic: {modes: [{name: mpi}], parameters: {pattern: many-to-one}}
         cpu-stream: {modes: [{name: torch.distributed, proc_num: 2}]}",
    );
    desk.write("tree.conf", testkit::TREE);
    let outcome = desk.run("--dry-run -l n1,n2,n5,n6 --topology tree.conf");
    let groups = |name| {
        Vec::from_iter(
            section(outcome.printed(0), name)
                .into_iter()
                .filter_map(|line| line.strip_suffix(':')?.rsplit(' ').next()),
        )
        .join(" ")
    };
    assert_eq!(
        groups("pingpong:pairs"),
        "n[1,6] n[2,5] n[1-2] n[5-6] n[1,5] n[6,2]"
    );
    assert_eq!(groups("pingpong:batch"), "n[1-2,5] n6");
    assert_eq!(groups("pingpong:far"), "n[1,5] n[2,6]");
    assert!(
        section(&outcome.stdout, "pingpong:batch").contains(&"# would be skipped: needs 3 nodes")
    );
    assert_eq!(outcome.stdout.matches("--server=n5 ").count(), 3);
    assert!(outcome.stdout.contains(
        "torchrun --no-python --nproc-per-node=2 --nnodes=4 --node-rank=3 --master-addr=n1 "
    ));
}

#[test]
fn every_parameter_has_a_valid_default_and_each_programs_is_its_flag() {
    let desk = Desk::new("");
    for known in suite::catalog::Known::all() {
        let Some(table) = known.parameters() else {
            continue;
        };
        assert!(
            nodebench::Settings::read(&table, &[])
                .unwrap()
                .all()
                .contains_key("run_count")
        );
        let suite::catalog::Known::Program(program) = known else {
            continue;
        };
        let mut help = Command::new(testkit::program(program.command[0]));
        let help = desk.finish(help.arg("--help")).stdout.replace('_', "-");
        for parameter in table {
            assert!(
                help.contains(&format!(" --{}", parameter.name.replace('_', "-"))),
                "{} {}",
                program.name,
                parameter.name
            );
        }
    }
    let listed = desk.finish(&mut desk.command("benchmark list-parameters -n disk"));
    assert!(
        listed.printed(0).contains("rand_read_numjobs") && !listed.stdout.contains("cpu-stream  ")
    );
    for suite in ["quick", "acceptance"] {
        let planned =
            desk.finish(&mut desk.command(&format!("run --dry-run -l n[1-4] -c {suite}")));
        assert!(
            !planned.printed(0).contains("would be") && planned.stderr.is_empty(),
            "{planned:?}"
        );
    }
}
