//! What every MPI program does, tried on the simplest of them.

use std::process::Command;
use testkit::{Job, Outcome};

const PINGPONG: &str = env!("CARGO_BIN_EXE_pingpong");

#[test]
fn bad_usage_is_refused_once_before_any_figure() {
    for (arguments, message) in [
        ("--sizes 2G", "beyond the largest message"),
        ("--deadline 0", "invalid value"),
        ("--sizes -1", "is not a size"),
        ("--iterations 0", "invalid value '0'"),
        ("--time nan", "expected seconds"),
        ("--frobnicate", "unexpected argument"),
        (
            "--json missing/record.json",
            "cannot write --json missing/record.json",
        ),
        ("--topology absent.conf", "absent.conf"),
        ("--placement absent.toml", "absent.toml"),
        ("--device auto", "is for Sparkler"),
    ] {
        Job::new(PINGPONG, 2)
            .args(arguments)
            .run()
            .assert_refused(message);
    }
    Job::new(PINGPONG, 1)
        .run()
        .assert_refused("needs 2 ranks or more");
    Job::on_hosts(PINGPONG, "n1 n9")
        .on_tree()
        .run()
        .assert_refused("n9");
}

#[test]
fn only_rank_0_prints_help() {
    let outcome = Job::new(PINGPONG, 3).args("--help").run();
    assert_eq!(outcome.printed(0).matches("Usage:").count(), 1);
}

#[test]
fn another_mpis_launcher_is_named() {
    let folder = testkit::folder();
    for (size, rank) in [
        ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
        ("PMI_SIZE", "PMI_RANK"),
        ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ] {
        let mut command = Command::new(PINGPONG);
        command.env(size, "4").env(rank, "0");
        let message = format!("started 4 processes ({size}), but MPI sees a world of 1");
        Outcome::of(&mut command, folder.path()).assert_refused(&message);
    }
}

#[test]
fn the_record_can_repeat_the_run_and_holds_no_secret() {
    let job = Job::new(PINGPONG, 2)
        .env("UCX_LOG_LEVEL", "error")
        .env("CLOUD_PASSWORD", "hunter2");
    let outcome = job.args("--iterations 1 --sizes 0").run();
    let job = &outcome.ended(0).job;
    assert_eq!(job.ranks, 2);
    assert_eq!(job.binding.len(), 2);
    assert_eq!(job.environment["UCX_LOG_LEVEL"], "error");
    assert_eq!(job.command[1..3], ["--iterations", "1"]);
    assert!(job.mpi.contains("MPI"));
    assert!(job.launcher.starts_with("mpi"));
    assert!(!format!("{job:?}").contains("hunter2"));
}

#[test]
fn gpu_buffers_need_a_gpu_and_an_mpi_that_takes_them() {
    let job = || Job::new(PINGPONG, 2).args("--device gpu --iterations 2 --sizes 0,7");
    job()
        .env("CUDA_VISIBLE_DEVICES", "")
        .env("ROCR_VISIBLE_DEVICES", "")
        .run()
        .assert_refused("--device gpu: no GPU: NVIDIA's driver");
    for back_end in gpu::VENDORS.iter().map(|vendor| vendor.back_end()) {
        let Some(plain) = job().on_stand_in(back_end) else {
            return;
        };
        plain
            .fault("flip")
            .run()
            .assert_refused("needs a GPU-aware MPI");
        let outcome = job()
            .on_stand_in(back_end)
            .unwrap()
            .fault("gpu-aware")
            .run();
        let record = outcome.ended(0);
        assert_eq!(record.details["device"], "gpu");
        assert_eq!(record.details["gpus"][1]["bus_id"], "0000:1a:00.0");
        assert!(record.checks[0].passed);
    }
}
