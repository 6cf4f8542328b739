//! A site's own programs, as benchmarks.

use testkit::cluster::can;
use testkit::driver::{WorkDir, eventually, marked};

const RATE: &str = r"figures: {rate: {pattern: 'rate ([\d.]+)', unit: MB/s, better: higher}}";

#[test]
fn words_reach_every_rank_as_they_are_in_the_directory_of_the_run() {
    let words = r#"[./say, "a b", '$(touch x)', ':', '--mca', '', '*', "it's"]"#;
    let dir = WorkDir::new(&format!(
        "command:local: {{modes: [{{proc_num: 2}}], parameters: {{run: {words}, {RATE}}}}}
         command:mpi: {{modes: [{{name: mpi, proc_num: 2}}], parameters: {{run: {words}, {RATE}}}}}"
    ));
    dir.write(
        "say",
        "#!/bin/bash\necho \"$(printf '<%s>' \"$@\")\" >>said; sleep 0.3; echo rate 12.5\n",
    );
    dir.run("").printed(0);
    assert_eq!(
        dir.read("said"),
        "<a b><$(touch x)><:><--mca><><*><it's>\n".repeat(4)
    );
    let line = &dir.summary()[0];
    for name in [
        "command:local/rate:0",
        "command:local/rate:1",
        "command:mpi/rate",
    ] {
        assert_eq!(line[name], 12.5, "{line:?}");
    }
    assert!(line["command:mpi/seconds"].as_f64().unwrap() >= 0.3);
}

#[test]
fn a_command_that_breaks_a_rule_has_no_figures() {
    let cases = [
        (
            format!("run: [echo, nothing], {RATE}"),
            "no line matches the pattern of rate",
        ),
        (
            "run: [echo, a], expect: Finished".to_owned(),
            "no line matches what is expected: Finished",
        ),
        (
            "run: [echo, bad sum], reject: bad".to_owned(),
            "it printed: bad sum",
        ),
        (
            format!("run: [sh, -c, 'echo rate 5; exit 3'], {RATE}"),
            "exit status 3: rate 5",
        ),
        ("run: [no-such]".to_owned(), "cannot start no-such on "),
        (
            "run: [pwd], directory: /no/such".to_owned(),
            "has no directory /no/such",
        ),
    ];
    let entry = |(index, (parameters, _)): (usize, &(String, &str))| {
        format!("command:c{index}: {{parameters: {{{parameters}}}}}\n")
    };
    let dir = WorkDir::new(&cases.iter().enumerate().map(entry).collect::<String>());
    let outcome = dir.run("");
    for (index, (_, reason)) in cases.iter().enumerate() {
        let start = format!("FAILED command:c{index} on ");
        let line = outcome
            .printed(1)
            .lines()
            .find(|line| line.starts_with(&start));
        assert!(
            line.is_some_and(|line| line.contains(reason)),
            "{reason}: {outcome:?}"
        );
    }
    assert!(
        dir.summary()[0]
            .keys()
            .skip(1)
            .all(|name| name.ends_with("return_code"))
    );
}

#[test]
fn a_bad_parameter_is_refused_with_its_line_before_the_run() {
    let figure = |keys: &str| format!("run: [a], figures: {{x: {{{keys}}}}}");
    for (parameters, cause) in [
        (
            figure("pattern: '(a', better: lower"),
            "the pattern \"(a\" is not valid: unclosed group",
        ),
        (
            figure("pattern: a, better: lower"),
            "the pattern has 0 groups",
        ),
        (
            figure("pattern: '(a)(b)', better: lower"),
            "the pattern has 2 groups",
        ),
        (figure("pattern: '(a)'"), "x needs `better: higher`"),
        (
            r"run: [a], expect: 'a\nb'".to_owned(),
            "a pattern sees one line at a time",
        ),
        (
            "run: [a], expect: '(a{999}){999}'".to_owned(),
            "the pattern",
        ),
        (
            "run: [a], figures: {seconds: {}}".to_owned(),
            "every command has seconds already",
        ),
        ("run: ior -w".to_owned(), "expected a list of words"),
        (
            "preset: ior".to_owned(),
            "a command needs the parameter `run`",
        ),
    ] {
        let dir = WorkDir::new(&format!(
            "command:first: {{parameters: {{run: [touch, ran]}}}}
             command: {{parameters: {{{parameters}}}}}"
        ));
        dir.run("")
            .assert_refused(&format!("config.yaml:4: {cause}"));
        assert!(!dir.path("ran").exists());
    }
}

fn log(dir: &WorkDir, benchmark: &str) -> String {
    let node = dir.summary()[0]["node"].as_str().unwrap().to_owned();
    let file = record::folder::node_file(&node, benchmark, "run0-rank0.log");
    dir.read(&format!("out/{}", file.display()))
}

#[test]
fn output_is_read_whole_and_kept_in_part_even_after_a_timeout() {
    let dir = WorkDir::new(&format!(
        "command:long: {{parameters: {{run: [sh, -c, 'seq 200000; echo rate 7; seq 300000'], {RATE}}}}}
         command:stuck: {{timeout: 2, parameters: {{run: [sh, -c, 'seq 100000; sleep 99 & sleep 99']}}}}"
    ));
    let mark = format!("command-{}", std::process::id());
    let mut run = dir.command("run -c config.yaml --output-dir out");
    let outcome = dir.finish(run.env("MARK", &mark));
    assert!(outcome.printed(1).contains("it timed out"));
    assert_eq!(dir.summary()[0]["command:long/rate"], 7.0);
    let long = log(&dir, "command:long");
    assert!(long.starts_with("1\n2\n") && long.ends_with("\n300000\n") && long.len() < 1 << 20);
    assert!(log(&dir, "command:stuck").ends_with("\n100000\n"));
    eventually(|| marked(&mark) == 0);
}

#[test]
fn a_result_file_is_that_of_its_own_process() {
    let dir = WorkDir::new(&format!(
        "command: {{modes: [{{proc_num: 2}}], parameters: {{run: [./append], files: 'out*.txt', {RATE}}}}}"
    ));
    dir.write(
        "append",
        "#!/bin/sh\necho rate $(cat input)$PROC_RANK >>out.txt; sleep 0.2\n",
    );
    dir.write("input", "4");
    dir.write("out.txt", "rate 99\n");
    dir.write("outside.txt", "rate 99\n");
    dir.run("").printed(0);
    let line = &dir.summary()[0];
    assert_eq!(
        (&line["command/rate:0"], &line["command/rate:1"]),
        (&40.0.into(), &41.0.into())
    );
    assert_eq!(dir.read("out.txt"), "rate 99\n");
    assert_eq!(dir.path("").read_dir().unwrap().count(), 6);
}

#[test]
fn a_slow_node_is_named_and_a_limit_passes_and_fails() {
    let dir = WorkDir::new(&format!(
        "command:app: {{parameters: {{run: [./app], run_count: 3, {RATE}}}}}"
    ));
    dir.write(
        "bin/ssh",
        "#!/bin/bash\nNODE=${*: -2:1} exec sh -c \"${*: -1}\"\n",
    );
    dir.write(
        "app",
        "#!/bin/sh\n[ $NODE = n3 ] && echo rate 70 || echo rate 100.${NODE#n}\n",
    );
    let outcome = dir.run("-l n[1-5] --tolerance 25%");
    let named = "SUSPECT host n3: command:app/rate";
    assert!(outcome.printed(0).contains(named), "{outcome:?}");
    for (least, status, verdict) in [(69, 0, "Acceptance passed"), (71, 1, "70.00 on n3")] {
        let limit = format!("[[limit]]\nbenchmark = 'command:app'\ncase = 'rate'\nmin = {least}");
        dir.write("contract.toml", &limit);
        let judged = dir.shakedown("report out --accept contract.toml");
        assert!(judged.printed(status).contains(verdict), "{judged:?}");
    }
}

/// The cells of a row of the report's table of applications.
fn row(dir: &WorkDir, name: &str) -> Vec<String> {
    let text = dir.read("out/report.txt");
    let line = text.lines().find(|line| line.starts_with(name));
    line.expect(name)
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

/// The times and ratios are those of NVIDIA's SPEChpc 2021 result for Selene, of September 2022.
#[test]
fn selenes_times_give_its_medians_and_64() {
    let applications = [
        ("805.lbm_l", "26.7 26.1 26.6", "26.6", "102"),
        ("818.tealeaf_l", "33.2 34.1 34.8", "34.1", "42.5"),
        ("819.clvleaf_l", "29.3 29.3 29.4", "29.3", "71.6"),
        ("828.pot3d_l", "106 105 106", "106", "43.1"),
        ("834.hpgmgfv_l", "76.9 76.8 76.6", "76.8", "43.6"),
        ("835.weather_l", "29.1 29.1 29.1", "29.1", "118"),
    ];
    let figure = r"figures: {core: {pattern: '(.+)', unit: s, better: lower}}";
    let mut config = String::new();
    let mut seconds = "[seconds]\n".to_owned();
    let mut figures = "[figure]\n".to_owned();
    for (name, times, median, ratio) in applications {
        let run = format!("[./next, {name}, {}]", times.replace(' ', ", "));
        config +=
            &format!("command:{name}: {{parameters: {{run: {run}, run_count: 3, {figure}}}}}\n");
        let reference = median.parse::<f64>().unwrap() * ratio.parse::<f64>().unwrap();
        seconds += &format!("'{name}' = {reference}\n");
        figures += &format!("'{name}' = 'core'\n");
    }
    let dir = WorkDir::new(&config);
    dir.write(
        "next",
        "#!/bin/sh\necho >>$1; shift $(wc -l <$1); echo $1\n",
    );
    dir.run("").printed(0);
    dir.write("times.toml", &format!("{seconds}{figures}"));
    let report = "report out --times times.toml";
    assert!(
        dir.shakedown(report)
            .printed(0)
            .contains("Applications 64.0 (base)\n")
    );
    for (name, times, median, ratio) in applications {
        let cells = row(&dir, name);
        let in_order: Vec<&str> = cells[3..]
            .iter()
            .step_by(2)
            .map(|cell| cell.trim_start_matches('*'))
            .collect();
        assert_eq!(in_order.join(" "), times);
        let marked: Vec<&str> = cells
            .iter()
            .filter_map(|cell| cell.strip_prefix('*'))
            .collect();
        assert_eq!(marked, [median, ratio]);
    }

    dir.write("times.toml", &format!("peak = true\n{seconds}{figures}"));
    assert!(dir.shakedown(report).printed(0).contains("64.0 (peak)"));
    dir.write("times.toml", &format!("{seconds}absent = 5\n{figures}"));
    assert!(
        dir.shakedown(report)
            .printed(1)
            .contains("No valid result for the applications: absent")
    );
    dir.write("times.toml", "[seconds]\na = 1\nb = 0");
    dir.shakedown(report)
        .assert_refused("times.toml:3: a time must be above 0");
}

/// Debian builds both for Open MPI.
#[test]
fn lammps_and_hpcc_run_as_they_come() {
    if !can(
        "command -v lmp && command -v hpcc",
        "LAMMPS and hpcc: they are not installed",
    ) {
        return;
    }
    let ranks = "modes: [{name: mpi, proc_num: 2}]";
    let loop_time =
        r"figures: {loop: {pattern: 'Loop time of (\S+) on 2 procs', unit: s, better: lower}}";
    let dir = WorkDir::new(&format!(
        "command:melt: {{{ranks}, parameters: {{run: [lmp, -in, melt, -log, none], run_count: 3, {loop_time}}}}}
         command:hpcc: {{{ranks}, parameters: {{run: [hpcc], preset: hpcc}}}}
         command:hpl: {{{ranks}, parameters: {{run: [hpcc], preset: hpl, files: hpccoutf.txt}}}}"
    ));
    dir.write(
        "melt",
        "lattice fcc 0.85\nregion box block 0 6 0 6 0 6\ncreate_box 1 box\ncreate_atoms 1 box\n\
         mass 1 1\nvelocity all create 2 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\n\
         fix 1 all nve\nrun 50\n",
    );
    let input =
        "# # out 8 1 300 1 32 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 # 0 100 0 40 ";
    dir.write("hpccinf.txt", &input.replace(' ', "\n"));
    dir.run("-C superbench.env.OPENBLAS_NUM_THREADS=1")
        .printed(0);
    let line = &dir.summary()[0];
    let value = |name: &str| line[name].as_f64().unwrap();
    for benchmark in ["command:hpcc", "command:hpl"] {
        let log = log(&dir, benchmark);
        let tflops = log
            .lines()
            .find_map(|line| line.strip_prefix("HPL_Tflops="));
        let ratio = value(&format!("{benchmark}/HPL")) / tflops.unwrap().parse::<f64>().unwrap();
        assert!((999.0..1001.0).contains(&ratio), "{ratio}");
    }
    assert!(value("command:melt/0/loop") < value("command:melt/0/seconds"));

    dir.write("times.toml", "[seconds]\nmelt = 10");
    let seconds =
        base::stats::sorted((0..3).map(|run| value(&format!("command:melt/{run}/seconds"))));
    let expected = format!(
        "Applications {} (base)",
        analysis::digits(10.0 / seconds[1], 3)
    );
    assert!(
        dir.shakedown("report out --times times.toml")
            .printed(0)
            .contains(&expected)
    );
}

#[test]
fn the_acceptance_suite_measures_a_file_system_when_it_is_given_one() {
    let dir = WorkDir::new("");
    let only = "run -c acceptance -C superbench.enable=filesystem";
    let without = dir.shakedown(&format!("{only} --dry-run"));
    assert!(
        without
            .printed(0)
            .contains("would be skipped: it needs --directory")
    );
    dir.write("scratch/theirs", "");
    let set = "superbench.benchmarks.filesystem.parameters";
    dir.shakedown(&format!(
        "{only} {set}.iterations=2 {set}.run_count=1 --directory scratch --output-dir out"
    ))
    .printed(0);
    assert!(
        dir.summary()[0]["filesystem/shared_write_bandwidth"]
            .as_f64()
            .unwrap()
            > 0.0
    );
    let path = dir.path("scratch").canonicalize().unwrap();
    assert!(
        dir.read("out/report.txt")
            .contains(&format!("{}, on ", path.display()))
    );
}
