//! The batch scripts and `run_test_case.sh`: on a real Slurm, and with recorded launchers for the
//! others.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use testkit::cluster::{with_slurm, with_slurm_conf};
use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};
use testkit::{Outcome, in_repository};

fn assert_pairs_follow_slurms_tree(path: &Path) {
    let record = record::read(path).unwrap();
    let hosts_of = |case| {
        let figure = record.results.iter().find(|figure| figure.case == case);
        figure.unwrap().hosts.join(" ")
    };
    assert_eq!(hosts_of("Nearest"), "n1 n3");
    assert_eq!(hosts_of("Farthest"), "n1 n2");
    assert_eq!(record.job.launcher, "srun");
    assert_eq!(record.job.host_source, "SLURMD_NODENAME");
}

#[test]
fn srun_sbatch_and_an_allocation_work_on_slurm() {
    let script = r#"
        srun --mpi=pmix -N 4 "$SHAKEDOWN_BIN/pingpong" --iterations 10 --json record.json
        ln -s "$ROOT/batch" .
        FLAGS="--iterations 2 --warmup 1" RESULTS=results \
            sbatch --nodes 4 --output log batch/slurm.sh
        while [[ $(squeue --noheader) ]]; do sleep 0.5; done
        squeue --noheader --states all --format %T | grep -v COMPLETED && { cat log; false; }
        USE_GPU=NO salloc -N 2 -c 1 "$ROOT/run_test_case.sh" 0"#;
    let folder = testkit::folder();
    let Some(outcome) = with_slurm(script, folder.path()) else {
        return;
    };
    outcome.ended(0);
    assert_pairs_follow_slurms_tree(&folder.path().join("record.json"));
    assert_pairs_follow_slurms_tree(&folder.path().join("results/pingpong.json"));
    let bisection = record::read(&folder.path().join("results/bisection.json")).unwrap();
    let halves = &bisection.details["bisection"]["halves"];
    assert_eq!(*halves, record::json!([["n1", "n3"], ["n2", "n4"]]));
    assert!(outcome.stdout.ends_with(" hash 1089999826774532\n"));
    assert!(outcome.stderr.contains("srun --nodes 2 --ntasks 2"));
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
        .env("SHAKEDOWN_BIN", testkit::program(""))
        .envs(variables.iter().copied())
        .args(words);
    Outcome::of(&mut command, folder.path())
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
        let commands = outcome.printed(0);
        let launch = format!("{launcher} -n 4 --bind-to core /");
        assert_eq!(commands.matches(&launch).count(), 5, "{outcome:?}");
        assert!(commands.ends_with("/collectives --json results-7/collectives.json\n"));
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
    for part in [
        "jsrun --nrs 2 --tasks_per_rs 1 --cpu_per_rs 21 --bind rs --gpu_per_rs 1 /",
        "--num_vector 18000 --num_field 90000 --num_iterations 350",
        "hash 2775866192702",
    ] {
        assert!(planned.contains(part), "{part}: {planned}");
    }

    let on_cpu = [("USE_GPU", "no"), ("MPIRUN", "mpirun")];
    let wrong = with_launcher("mpirun", "run_test_case.sh 0", &on_cpu);
    assert!(wrong.printed(1).ends_with("--device host\n"), "{wrong:?}");
    assert!(wrong.stderr.contains("WRONG HASH"), "{wrong:?}");
    with_launcher("mpirun", "run_test_case.sh 5", &[]).assert_refused("usage:");
}

#[test]
fn the_health_check_drains_a_node_from_slurms_prolog_and_epilog() {
    let dir = WorkDir::new("");
    for name in ["n1", "n2", "n3", "n4"] {
        Node::new(&dir.path(name), Vendor::Amd, 1, 2, 2);
    }
    let settings = format!(
        "#!/bin/sh\ncd {:?}\nexport SLURM_CONF=$(cat conf) SHAKEDOWN={:?} STATE=$SLURMD_NODENAME/state \
         SHAKEDOWN_SYSFS=$SLURMD_NODENAME/sys SHAKEDOWN_PROCFS=$SLURMD_NODENAME/proc\nexec {:?}\n",
        dir.path(""),
        testkit::program("shakedown"),
        in_repository("batch/health-check.sh")
    );
    dir.write("check", &settings);
    // n2 goes wrong before a job, n3 during one, and n4 while it is idle.
    dir.write(
        "jobs",
        r#"echo "$SLURM_CONF" >conf
        narrow() { echo 8 >"$1/sys/bus/pci/devices/0000:0c:00.0/current_link_width"; }
        narrow n2
        ! srun -w n2 --immediate=5 touch ran
        srun -w n3 sh -c 'echo 3 >n3/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed'
        srun -w n1 true
        narrow n4
        until [ "$(sinfo -h -R -N | wc -l)" = 3 ]; do sleep 0.2; done
        sinfo -h -R -N -o '%N %E'"#,
    );
    let check = dir.path("check").display().to_string();
    let conf = format!(
        "Prolog={check}\nEpilog={check}\nHealthCheckProgram={check}\nHealthCheckInterval=8"
    );
    let Some(outcome) = with_slurm_conf(&conf, ". ./jobs", &dir.path("")) else {
        return;
    };
    let lines: Vec<&str> = outcome.printed(0).lines().collect();
    let wanted = [
        "n2 shakedown: adapter n2:mlx5_0: mlx5_0 (0000:0c:00.0) is at x8 of x16",
        "n3 shakedown: adapter n3:mlx5_0: mlx5_0 port 1 has new RDMA errors: link_downed grew",
        "n4 shakedown: adapter n4:mlx5_0: mlx5_0 (0000:0c:00.0) is at x8 of x16",
    ];
    assert_eq!(lines.len(), wanted.len(), "{outcome:?}");
    for (line, wanted) in lines.iter().zip(wanted) {
        assert!(line.starts_with(wanted), "{outcome:?}");
    }
    assert!(!dir.path("ran").exists());
}
