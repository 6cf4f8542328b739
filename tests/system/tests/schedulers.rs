//! The batch scripts and `run_test_case.sh`: on a real Slurm, and with recorded launchers for the others.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use testkit::cluster::with_slurm;
use testkit::{Outcome, in_repository};

fn assert_pairs_follow_slurms_tree(path: &Path) {
    let record = record::read(path).unwrap();
    let pair = |case| {
        record
            .results
            .iter()
            .find(|figure| figure.case == case)
            .unwrap()
            .hosts
            .join(" ")
    };
    assert_eq!([pair("Nearest"), pair("Farthest")], ["n1 n3", "n1 n2"]);
    assert_eq!(
        [&record.job.launcher, &record.job.host_source],
        ["srun", "SLURMD_NODENAME"]
    );
}

#[test]
fn srun_sbatch_and_an_allocation_work_on_slurm() {
    let script = r#"
        srun --mpi=pmix -N 4 "$SHAKEDOWN_BIN/pingpong" --iterations 10 --json record.json
        ln -s "$ROOT/batch" .
        FLAGS="--iterations 2 --warmup 1" RESULTS=results sbatch --wait --nodes 4 --output /dev/stderr batch/slurm.sh
        USE_GPU=NO salloc -N 2 -c 1 "$ROOT/run_test_case.sh" 0"#;
    let folder = testkit::folder();
    let Some(outcome) = with_slurm(script, folder.path()) else {
        return;
    };
    outcome.ended(0);
    assert_pairs_follow_slurms_tree(&folder.path().join("record.json"));
    assert_pairs_follow_slurms_tree(&folder.path().join("results/pingpong.json"));
    let halves = &record::read(&folder.path().join("results/bisection.json"))
        .unwrap()
        .details["bisection"]["halves"];
    assert_eq!(*halves, record::json!([["n1", "n3"], ["n2", "n4"]]));
    assert!(
        outcome.stdout.ends_with(" hash 1089999826774532\n")
            && outcome.stderr.contains("srun --nodes 2 --ntasks 2")
    );
}

/// Runs a script of the repository where `launcher` only prints its arguments.
fn with_launcher(launcher: &str, script: &str, variables: &[(&str, &str)]) -> Outcome {
    let folder = testkit::folder();
    let path = folder.path().join(launcher);
    std::fs::write(&path, format!("#!/bin/sh\necho {launcher} \"$@\"\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::write(folder.path().join("nodes"), "a\na\nb\nb\n").unwrap();
    std::os::unix::fs::symlink(in_repository("batch"), folder.path().join("batch")).unwrap();
    let mut words = script.split(' ');
    let mut command = Command::new(in_repository(words.next().unwrap()));
    command
        .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()))
        .env("SHAKEDOWN_BIN", testkit::program(""));
    Outcome::of(
        command.args(words).envs(variables.iter().copied()),
        folder.path(),
    )
}

#[test]
fn the_pbs_and_lsf_scripts_launch_each_benchmark() {
    let pbs = [
        ("PBS_O_WORKDIR", "."),
        ("PBS_JOBID", "7.server"),
        ("PBS_NODEFILE", "nodes"),
    ];
    let lsf = [
        ("LS_SUBCWD", "."),
        ("LSB_JOBID", "7"),
        ("LSB_DJOB_NUMPROC", "4"),
    ];
    for (launcher, script, variables) in [
        ("mpiexec", "batch/pbs.sh", pbs),
        ("mpirun", "batch/lsf.sh", lsf),
    ] {
        let outcome = with_launcher(launcher, script, &variables);
        assert_eq!(
            outcome
                .stdout
                .matches(&format!("{launcher} -n 4 --bind-to core /"))
                .count(),
            5,
            "{outcome:?}"
        );
        assert!(
            outcome.status == 0
                && outcome
                    .stdout
                    .ends_with("/collectives --json results-7/collectives.json\n")
        );
    }
}

#[test]
fn run_test_case_shares_out_the_cores_and_checks_the_hash() {
    let lsf = [
        ("DRY_RUN", "1"),
        ("LSB_JOBID", "7"),
        ("LSB_MCPU_HOSTS", "batch1 1 a 42"),
    ];
    let planned = with_launcher("jsrun", "run_test_case.sh 2", &lsf).stderr;
    assert!(
        planned
            .contains("jsrun --nrs 2 --tasks_per_rs 1 --cpu_per_rs 21 --bind rs --gpu_per_rs 1 /"),
        "{planned}"
    );
    assert!(
        planned.contains("--num_vector 18000 --num_field 90000 --num_iterations 350")
            && planned.contains("hash 2775866192702")
    );

    let wrong = with_launcher(
        "mpirun",
        "run_test_case.sh 0",
        &[("USE_GPU", "no"), ("MPIRUN", "mpirun")],
    );
    assert!(
        wrong.status == 1
            && wrong.stderr.contains("WRONG HASH")
            && wrong.stdout.ends_with("--device host\n"),
        "{wrong:?}"
    );
    with_launcher("mpirun", "run_test_case.sh 5", &[]).assert_refused("usage:");
}
