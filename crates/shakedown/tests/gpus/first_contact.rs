//! What real drivers, libraries and networks do, and the stand-in does after them.

use crate::{assert_figure, run};
use gpu::Vendor;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use testkit::driver::WorkDir;
use testkit::{Outcome, succeed};

const PRODUCT: &str = "gemm-flops: {parameters: {m: 8, n: 8, k: 32, precision: fp32}}";

/// Puts some of the stand-in's libraries in a folder, under these names.
fn install(dir: &WorkDir, folder: &str, names: &[&str]) -> Option<()> {
    let [_, (_, path)] = testkit::gpu::stand_in("cuda")?;
    let library = Path::new(path.split(':').next()?).join("stand-in.so");
    std::fs::create_dir_all(dir.path(folder)).unwrap();
    for name in names {
        symlink(&library, dir.path(folder).join(name)).unwrap();
    }
    Some(())
}

/// Compiles a library from C, with these flags.
fn compile(dir: &WorkDir, file: &str, source: &str, flags: &[&str]) {
    dir.write("library.c", source);
    let mut command = Command::new("cc");
    command.args(["-shared", "-fPIC", "library.c", "-o", file]);
    succeed(command.args(flags).current_dir(dir.path("")));
}

/// Runs the config with only the folder `lib` on the loader's path.
fn run_installed(dir: &WorkDir, vendor: Vendor, settings: &[(&str, &str)]) -> Outcome {
    let path = dir.path("lib");
    let own_path = [("LD_LIBRARY_PATH", path.to_str().unwrap())];
    run(dir, vendor, &[&own_path, settings].concat()).unwrap()
}

#[test]
fn a_driver_takes_the_toolkit_that_it_can_run() {
    const ABORTS: &str =
        "void abort(void); __attribute__((constructor)) void load(void) { abort(); }";
    for &vendor in gpu::VENDORS {
        let dir = WorkDir::new(&PRODUCT.replace("fp32", vendor.pick("fp32", "fp32_xdlops")));
        let runtime = vendor.pick("libcuda.so", "libamdhip64.so");
        let Some(()) = install(&dir, "lib", &[runtime]) else {
            return;
        };
        // The newer toolkit is on the loader's path, and the right one only in a conda environment.
        for name in vendor.pick(
            ["libnvrtc.so", "libnvrtc.so.13", "libcublasLt.so.13"],
            ["libhiprtc.so", "libhiprtc.so.7", "libhipblaslt.so.1"],
        ) {
            compile(&dir, &format!("lib/{name}"), ABORTS, &[]);
        }
        let older = vendor.pick(
            ["libnvrtc.so.12", "libcublasLt.so.12"],
            ["libhiprtc.so.6", "libhipblaslt.so.0"],
        );
        install(&dir, "conda/lib", &older);
        let conda = dir.path("conda");
        let settings = [
            ("STAND_IN_DRIVER", "12040"),
            ("CONDA_PREFIX", conda.to_str().unwrap()),
        ];
        run_installed(&dir, vendor, &settings).printed(0);
        assert!(dir.summary()[0].keys().any(|key| key.ends_with("_flops")));
    }
}

#[test]
fn the_hpc_sdks_folders_are_searched() {
    let dir = WorkDir::new(PRODUCT);
    let Some(()) = install(&dir, "lib", &["libcuda.so"]) else {
        return;
    };
    install(&dir, "sdk/cuda/13.0/lib64", &["libnvrtc.so.13"]);
    install(&dir, "sdk/math_libs/13.0/lib64", &["libcublasLt.so.13"]);
    let sdk = dir.path("sdk");
    run_installed(
        &dir,
        Vendor::Nvidia,
        &[("NVHPC_ROOT", sdk.to_str().unwrap())],
    )
    .printed(0);
    assert!(dir.summary()[0].contains_key("gemm-flops/fp32_flops"));
}

#[test]
fn a_broken_library_fails_with_the_loaders_message_and_an_absent_one_is_a_skip() {
    let dir = WorkDir::new(&format!("{PRODUCT}\nnccl-bw: {{}}"));
    let Some(()) = install(&dir, "lib", &["libcuda.so", "libnvrtc.so.13"]) else {
        return;
    };
    compile(&dir, "libneeded.so", "int needed;", &[]);
    let source = "extern int needed; int f(void) { return needed; }";
    compile(&dir, "lib/libcublasLt.so.13", source, &["-L.", "-lneeded"]);
    let outcome = run_installed(&dir, Vendor::Nvidia, &[]);
    for text in [
        "FAILED gemm-flops",
        "libcublasLt.so.13 is there, and does not load: libneeded.so: cannot open shared object",
        "SKIPPED nccl-bw: cannot load libnccl.so.2",
    ] {
        assert!(outcome.printed(1).contains(text), "{text}: {outcome:?}");
    }
}

/// The stand-in breaks a wait of a minute as a breach of its rules, with another message.
#[test]
fn a_stalled_peer_ends_the_collective_with_its_cause() {
    for (fault, deadline, cause) in [
        ("frozen:1", 2, "a collective made no progress for 2 s"),
        (
            "cut:1",
            600,
            "a collective failed: another rank has exited, or the network",
        ),
        (
            "never-joins:1",
            1,
            "the collectives' start made no progress for 1 s",
        ),
        (
            "never-leaves:1",
            1,
            "the collectives' end made no progress for 1 s",
        ),
    ] {
        // The stand-in's other processes would not wait for one that never joins.
        let (processes, gpus) = if fault.starts_with("never") {
            (1, 3)
        } else {
            (3, 1)
        };
        let mode = format!("{{name: mpi, proc_num: {processes}}}");
        let parameters = format!("ngpus: {gpus}, maxbytes: 1K, deadline: {deadline}");
        let dir = WorkDir::new(&format!(
            "nccl-bw: {{modes: [{mode}], parameters: {{{parameters}}}}}"
        ));
        let Some(outcome) = run(&dir, Vendor::Nvidia, &[("STAND_IN_FAULT", fault)]) else {
            return;
        };
        assert!(outcome.printed(1).contains(cause), "{outcome:?}");
        assert!(!dir.summary()[0].keys().any(|key| key.contains("busbw")));
    }
}

#[test]
fn graphs_on_eight_gpus_are_captured_in_the_allowed_order() {
    let parameters = "ngpus: 8, minbytes: 1K, maxbytes: 1K, iters: 2, graph_iters: 1";
    for &vendor in gpu::VENDORS {
        let dir = WorkDir::new(&format!("nccl-bw: {{parameters: {{{parameters}}}}}"));
        let Some(outcome) = run(&dir, vendor, &[("STAND_IN_GPUS", "8")]) else {
            return;
        };
        outcome.printed(0);
        assert_figure(&dir.summary()[0], "nccl-bw", "allreduce_1024_time", 500.0);
    }
}

#[test]
fn ranks_that_each_see_only_their_own_gpu_measure_together() {
    let dir = WorkDir::new(
        "nccl-bw: {modes: [{name: mpi, proc_num: 2}], parameters: {minbytes: 1K, maxbytes: 1K}}",
    );
    let settings = [("STAND_IN_GPUS", "1"), ("CUDA_VISIBLE_DEVICES", "0")];
    let Some(outcome) = run(&dir, Vendor::Nvidia, &settings) else {
        return;
    };
    outcome.printed(0);
    assert!(dir.summary()[0].contains_key("nccl-bw/allreduce_1024_busbw"));
}

#[test]
fn a_burns_rate_leaves_out_its_checks() {
    let dir = WorkDir::new("gpu-burn: {parameters: {time: 1, size: 16}}");
    let settings = [("STAND_IN_MILLISECONDS", "0"), ("STAND_IN_CLOCK", "1")];
    let Some(outcome) = run(&dir, Vendor::Nvidia, &settings) else {
        return;
    };
    outcome.printed(0);
    let gigaflops = 2.0 * 16.0 * 16.0 * 16.0 / 1e-3 / 1e9;
    assert_figure(&dir.summary()[0], "gpu-burn", "gpu_2_flops", gigaflops);
}

#[test]
fn all_to_all_takes_one_launch_for_each_gpu() {
    let parameters = "size: 4096, num_warm_up: 0, num_loops: 1, mem_type: all_to_all";
    let dir = WorkDir::new(&format!("gpu-copy-bw: {{parameters: {{{parameters}}}}}"));
    let settings = [("STAND_IN_GPUS", "8"), ("STAND_IN_LAUNCHES", "8")];
    let Some(outcome) = run(&dir, Vendor::Nvidia, &settings) else {
        return;
    };
    outcome.printed(0);
    let name = "gpu_all_to_gpu_all_write_by_sm_bw";
    assert_figure(
        &dir.summary()[0],
        "gpu-copy-bw",
        name,
        7.0 * 512.0 / 1e-3 / 1e9,
    );
}

#[test]
fn a_launch_within_one_tick_counts_as_no_time() {
    let dir =
        WorkDir::new("kernel-launch: {parameters: {num_steps: 8, num_warmup: 0, interval: 0}}");
    let Some(outcome) = run(&dir, Vendor::Nvidia, &[("STAND_IN_ZEROS", "4")]) else {
        return;
    };
    outcome.printed(0);
    assert_figure(&dir.summary()[0], "kernel-launch", "event_time", 0.75);
}

#[test]
fn amds_library_and_cache_are_allowed_for() {
    if !gpu::VENDORS.contains(&Vendor::Amd) {
        return;
    }
    let dir = WorkDir::new("hipblaslt-gemm: {parameters: {shapes: ['16,16,32'], in_types: bf16}}");
    let Some(outcome) = run(&dir, Vendor::Amd, &[("STAND_IN_CAPABILITY", "70")]) else {
        return;
    };
    assert!(outcome.printed(0).contains("not supported on this GPU"));

    // The stand-in's memory is too small for the default, which must be four times the cache.
    let dir = WorkDir::new(
        "mem-bw: {parameters: {mem_type: dtod}}
         gpu-stream: {parameters: {size: 64}}",
    );
    let outcome = run(&dir, Vendor::Amd, &[]).unwrap();
    assert!(
        outcome.printed(0).contains("1073741824 bytes do not fit"),
        "{outcome:?}"
    );
    let node = dir.summary()[0]["node"].as_str().unwrap().to_owned();
    let record = dir.read(&format!("out/nodes/{node}/gpu-stream/run0-rank0.json"));
    assert!(record.contains("partly stays in its cache of 256 MiB"));
}

#[test]
fn the_check_of_a_real_node_fails_on_a_missing_figure() {
    let check = |libraries: &[&str]| {
        let dir = WorkDir::new("");
        install(&dir, "lib", libraries)?;
        let mut command = Command::new(testkit::in_repository("scripts/gpu_figures.py"));
        command
            .arg(testkit::program("shakedown"))
            .args([".", "--small"]);
        command
            .env("LD_LIBRARY_PATH", dir.path("lib"))
            .env("TMPDIR", dir.path(""));
        command.envs([
            ("STAND_IN_VENDOR", "cuda"),
            ("STAND_IN_CAPABILITY", "100"),
            ("STAND_IN_MILLISECONDS", "100"),
        ]);
        Some(dir.finish(&mut command))
    };
    let all = [
        "libcuda.so",
        "libnvrtc.so.13",
        "libcublasLt.so.13",
        "libcublas.so.13",
        "libnccl.so.2",
    ];
    let Some(outcome) = check(&all[..4]) else {
        return;
    };
    let printed = outcome.printed(1);
    let failures: Vec<&str> = printed
        .lines()
        .filter(|line| line.starts_with("FAILED"))
        .collect();
    assert_eq!(failures.len(), 4, "{printed}");
    assert!(failures[0].starts_with("FAILED nccl-bw:allreduce/allreduce_4096_busbw is missing"));
    assert!(
        check(&all)
            .unwrap()
            .printed(0)
            .contains("cublaslt-gemm/fp4e2m1_2_32_32_32_flops ")
    );
}

#[test]
fn a_gpu_is_blamed_by_its_number_in_the_node_when_others_are_hidden() {
    let dir = WorkDir::new("gpu-burn: {parameters: {time: 1, size: 16}}");
    // The process sees the stand-in's two, which are the second and the fourth on the bus.
    for bus in ["05", "0a", "15", "1a"] {
        let device = format!("sys/bus/pci/devices/0000:{bus}:00.0");
        dir.write(&format!("{device}/vendor"), "0x10de");
        dir.write(&format!("{device}/class"), "0x030200");
    }
    let sysfs = dir.path("sys");
    let settings = [
        ("SHAKEDOWN_SYSFS", sysfs.to_str().unwrap()),
        ("STAND_IN_GPUS", "2"),
        ("STAND_IN_FAULT", "wrong:1"),
    ];
    let Some(outcome) = run(&dir, Vendor::Nvidia, &settings) else {
        return;
    };
    let mut suspects = outcome.lines();
    suspects.retain(|line| line.starts_with("SUSPECT"));
    assert_eq!(suspects.len(), 1, "{outcome:?}");
    assert!(suspects[0].contains(":3: "), "{outcome:?}");
}
