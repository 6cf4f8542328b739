//! A node that fails during `shakedown run`, with default settings. Most of these wait out the
//! product's own time limits, so they run only with `--ignored`.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use testkit::cluster::{Cluster, with_slurm};
use testkit::driver::{WorkDir, eventually, marked};
use testkit::{program, succeed};

const TIME_LIMIT: Duration = Duration::from_secs(150);

/// A run on four nodes of the test cluster.
struct Run {
    cluster: Cluster,
    dir: WorkDir,
    /// Its processes have this as `MARK`.
    mark: String,
}

impl Run {
    /// Its config has a node benchmark, and then an MPI job of some seconds with these variables.
    fn new(name: &str, has_sshd: bool, variables: &str) -> Option<Self> {
        let cluster = Cluster::up("")?;
        if has_sshd {
            succeed(cluster.command("sshd").arg(program("")));
        }
        let mark = format!("{name}-{}", std::process::id());
        let dir = WorkDir::new("");
        let library = testkit::fault_library(&dir.path(""));
        let variables = variables.replace("LIBRARY", library.to_str().unwrap());
        let config = WorkDir::new(&format!(
            "tcp-connectivity: {{parameters: {{count: 1}}, enable: {has_sshd}}}
             collectives: {{modes: [{{name: mpi, env: {{MARK: {mark}, {variables}}}}}], parameters: {{time: 2}}}}"
        ));
        dir.write("config.yaml", &config.read("config.yaml"));
        Some(Self { cluster, dir, mark })
    }

    fn start(&self, arguments: &str) -> (Child, Instant) {
        let mut command = self.cluster.command("inside");
        command
            .args(["sh", "-c", "PATH=$PWD/bin:$PATH exec \"$@\"", "sh"])
            .arg(program("shakedown"))
            .args("run -c config.yaml --output-dir out -l n[1-4]".split(' '))
            .args(arguments.split_whitespace())
            .current_dir(self.dir.path(""))
            .stdout(File::create(self.dir.path("stdout")).unwrap())
            .stderr(File::create(self.dir.path("stderr")).unwrap());
        (command.spawn().unwrap(), Instant::now())
    }

    /// The process number of the rank of this number, once the job is under way.
    fn rank(&self, rank: usize) -> String {
        let wanted = [
            format!("MARK={}", self.mark),
            format!("OMPI_COMM_WORLD_RANK={rank}"),
        ];
        let mut found = String::new();
        eventually(|| {
            for process in fs::read_dir("/proc").unwrap().flatten() {
                let text = fs::read_to_string(process.path().join("environ")).unwrap_or_default();
                if wanted
                    .iter()
                    .all(|one| text.split('\0').any(|has| has == one))
                {
                    found = process.file_name().into_string().unwrap();
                }
            }
            !found.is_empty()
        });
        std::thread::sleep(Duration::from_secs(3));
        found
    }

    /// Waits for the run, and checks that it names this node alone, and has the others' figures.
    fn assert_ends_naming(
        &self,
        (mut child, started): (Child, Instant),
        node: Option<&str>,
        why: &str,
    ) {
        while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_LIMIT {
            std::thread::sleep(Duration::from_millis(200));
        }
        let _ = child.kill();
        let status = child.wait().unwrap();
        let text = self.dir.read("stderr") + &self.dir.read("stdout");
        println!("{}: {} s", self.mark, started.elapsed().as_secs());
        assert_eq!(status.code(), Some(node.is_some().into()), "{text}");
        let suspects: Vec<&str> = text
            .lines()
            .filter_map(|line| line.strip_prefix("SUSPECT host "))
            .collect();
        assert_eq!(text.matches("SUSPECT").count(), suspects.len(), "{text}");
        let names: Vec<&str> = suspects.iter().map(|line| &line[..2]).collect();
        assert_eq!(names, Vec::from_iter(node), "{text}");
        assert!(suspects.iter().all(|line| line.contains(why)), "{text}");

        let lines = self.dir.summary();
        for line in &lines {
            let is_good = line["node"].as_str() != node;
            assert_eq!(line["collectives/return_code"] == 0, is_good, "{text}");
        }
        assert!(
            self.dir.read("out/results.csv").contains("barrier"),
            "{text}"
        );
    }
}

fn signal(name: &str, process: &str) {
    succeed(Command::new("kill").args([name, process]));
}

const AGAIN: &str = "run again without it";

fn cut_off(name: &str, has_sshd: bool, node: &str) {
    let Some(run) = Run::new(name, has_sshd, "") else {
        return;
    };
    let running = run.start("");
    run.rank(2);
    succeed(run.cluster.command("cut").arg(node));
    run.assert_ends_naming(running, Some(node), AGAIN);
    succeed(run.cluster.command("mend").arg(node));
    eventually(|| marked(&run.mark) == 0);
    let names = "cat $(ip netns pids $(ip netns identify) | sed 's|.*|/proc/&/comm|')";
    eventually(|| {
        let mut listing = run.cluster.command("ssh");
        let outcome = run.dir.finish(listing.args([node, names]));
        !outcome.stdout.contains("orted")
    });
}

#[test]
#[ignore]
fn a_node_that_drops_all_packets() {
    cut_off("silent", true, "n3");
}

#[test]
#[ignore]
fn the_first_node_drops_all_packets() {
    cut_off("first", true, "n1");
}

#[test]
#[ignore]
fn a_node_that_answers_the_driver_and_not_its_neighbours() {
    cut_off("fabric", false, "n3");
}

#[test]
#[ignore]
fn a_rank_that_sticks_in_or_before_mpi_init() {
    for (variable, why) in [
        ("STICKS_IN_INIT", "does not get through"),
        ("NEVER_STARTS", "did not reach MPI_Init"),
    ] {
        let variables = format!("LD_PRELOAD: LIBRARY, FAULT: far-pair, {variable}: n3");
        let Some(run) = Run::new(variable, false, &variables) else {
            return;
        };
        run.assert_ends_naming(run.start(""), Some("n3"), why);
        assert_eq!(marked(&run.mark), 0);
    }
}

#[test]
#[ignore]
fn a_frozen_rank() {
    let Some(run) = Run::new("frozen", true, "") else {
        return;
    };
    let running = run.start("");
    signal("-STOP", &run.rank(2));
    run.assert_ends_naming(running, Some("n3"), "collectives was frozen there");
    assert_eq!(marked(&run.mark), 0);
}

#[test]
fn a_killed_rank() {
    let Some(run) = Run::new("killed", false, "") else {
        return;
    };
    let running = run.start("");
    signal("-KILL", &run.rank(2));
    run.assert_ends_naming(running, Some("n3"), "ended by a signal");
    assert_eq!(marked(&run.mark), 0);
}

#[test]
#[ignore]
fn a_node_that_dies_in_the_last_job() {
    let Some(run) = Run::new("dies", true, "") else {
        return;
    };
    let running = run.start("");
    run.rank(2);
    succeed(run.cluster.command("kill").arg("n3"));
    run.assert_ends_naming(running, Some("n3"), AGAIN);
}

/// An ssh on which unpacking the programs hangs for n2.
const SSH_THAT_HANGS: &str = r#"#!/bin/sh
case "$*" in *" n2 "*"tar -C"*) touch hanging; exec sleep 900 ;; esac
PATH=${PATH#*:} exec ssh "$@"
"#;

#[test]
#[ignore]
fn a_copy_that_hangs() {
    let Some(run) = Run::new("copy", true, "") else {
        return;
    };
    run.dir.write("bin/ssh", SSH_THAT_HANGS);
    let (mut child, started) = run.start("");
    eventually(|| run.dir.path("hanging").exists());
    signal("-TERM", &child.id().to_string());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(started.elapsed() < Duration::from_secs(40));

    fs::remove_dir_all(run.dir.path("out")).unwrap();
    run.assert_ends_naming(run.start(""), Some("n2"), "cannot copy");
}

#[test]
#[ignore]
fn a_paused_driver() {
    let Some(run) = Run::new("paused", true, "") else {
        return;
    };
    let running = run.start("");
    run.rank(2);
    let driver = running.0.id().to_string();
    signal("-STOP", &driver);
    std::thread::sleep(Duration::from_secs(100));
    signal("-CONT", &driver);
    run.assert_ends_naming(running, None, "");
}

#[test]
#[ignore]
fn a_node_benchmark_that_is_frozen_or_stuck() {
    let Some(run) = Run::new("local", false, "") else {
        return;
    };
    let prefix = "case $(hostname) in n2) kill -STOP $$;; n3) sleep 900;; esac;";
    let benchmark =
        format!("parameters: {{size: 1, num_loops: 1}}, modes: [{{prefix: '{prefix}'}}]");
    let config = WorkDir::new(&format!("cpu-stream: {{{benchmark}}}"));
    run.dir.write("config.yaml", &config.read("config.yaml"));
    let (mut child, started) = run.start("");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(started.elapsed() < TIME_LIMIT);
    let text = run.dir.read("stdout");
    for words in [
        "n2: a process was frozen",
        "n3: it was stuck",
        "exclude=n[2-3]\n",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn ranks_on_other_nodes_than_were_asked_for_give_no_figure() {
    let Some(run) = Run::new("misplaced", false, "") else {
        return;
    };
    // This launcher drops the host file and the mapping.
    let launcher = r#"#!/bin/bash
        [[ $1 != --version ]] || exec /usr/bin/mpirun --version
        exec /usr/bin/mpirun --oversubscribe "${@:1:3}" "${@:6:2}" "${@:10}""#;
    run.dir.write("bin/mpirun", launcher);
    let (mut child, _) = run.start("-C superbench.benchmarks.collectives.parameters.time=0.05");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let text = run.dir.read("stdout");
    let words = "the launcher put 4 ranks on n1, and the plan has 1 on each of n[1-4]";
    assert!(text.contains(words), "{text}");
    assert!(!run.dir.read("out/results.csv").contains("barrier"));
    assert!(
        !run.dir
            .read("out/results-summary.jsonl")
            .contains("barrier")
    );
}

#[test]
#[ignore]
fn under_slurm_a_frozen_and_a_killed_rank_are_named() {
    for signal in ["STOP", "KILL"] {
        let dir = WorkDir::new("collectives: {modes: [{name: mpi}], parameters: {time: 2}}");
        let script = format!(
            r#"salloc --nodes 4 --exclusive "$SHAKEDOWN_BIN/shakedown" run -c config.yaml --output-dir out &
            until [[ $(pgrep -c -x collectives) == 4 ]]; do sleep 0.2; done
            sleep 3
            for rank in $(pgrep -x collectives); do
                if grep -q -z -x SLURMD_NODENAME=n3 /proc/$rank/environ; then kill -{signal} $rank; fi
            done
            wait $!"#
        );
        let Some(outcome) = with_slurm(&script, &dir.path("")) else {
            return;
        };
        let text = outcome.printed(1);
        assert!(
            text.contains(AGAIN) && text.ends_with("\nsbatch --exclude=n3\n"),
            "{text}"
        );
    }
}

/// Runs Sparkler on one core of each node in turn. It returns the verdict's last line.
fn with_rival_on(cluster: &Cluster, node: &str) -> String {
    let rival = "taskset -c 0 sh -c \"while :; do :; done\"";
    let prefix = format!("if [ $(hostname) = {node} ]; then {rival} & fi; taskset -c 0");
    let parameters = "num_vector: 1000, num_field: 60000, num_iterations: 3, device: host";
    let dir = WorkDir::new(&format!(
        "sparkler: {{modes: [{{prefix: '{prefix}'}}], parameters: {{{parameters}}}}}"
    ));
    let mut command = cluster.command("inside");
    let arguments = "run -c config.yaml --output-dir out -l n[1-4] --max-parallel 1";
    command.arg(program("shakedown")).args(arguments.split(' '));
    let outcome = dir.finish(&mut command);
    let diagnosis = dir.shakedown("result diagnosis -d out");
    assert!(outcome.printed(0).ends_with(diagnosis.printed(0)));
    println!("{}", diagnosis.stdout);
    diagnosis.stdout.lines().last().unwrap().to_owned()
}

#[test]
#[ignore]
fn a_halved_cpu_is_named_after_it_is_measured_again() {
    let Some(cluster) = Cluster::up("") else {
        return;
    };
    let runs = (0..10).map(|_| with_rival_on(&cluster, "n2"));
    let named = runs.filter(|line| line == "sbatch --exclude=n2").count();
    assert!(named >= 9, "{named}");
}
