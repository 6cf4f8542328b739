//! The GPU benchmarks, against the stand-in and the vendors' real compilers.

use gpu::Vendor;
use record::Fields;
use testkit::Outcome;
use testkit::driver::Desk;

/// Runs a config where every interval on a GPU takes 1 ms. `None` when the stand-in cannot be built.
fn run(desk: &Desk, vendor: Vendor, settings: &[(&str, &str)]) -> Option<Outcome> {
    let mut command = desk.command("run -c config.yaml --output-dir out");
    command
        .envs(testkit::gpu::stand_in(vendor.back_end())?)
        .env("TMPDIR", desk.path(""));
    command.envs([
        ("STAND_IN_MILLISECONDS", "1"),
        ("STAND_IN_GPUS", "3"),
        ("STAND_IN_MEMORY", "600000000"),
    ]);
    Some(desk.finish(command.envs(settings.iter().copied())))
}

#[track_caller]
fn assert_figures(line: &Fields, benchmark: &str, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        let found = line
            .get(&format!("{benchmark}/{name}"))
            .and_then(|found| found.as_f64());
        assert!(
            found.is_some_and(|found| (found - value).abs() <= 1e-9 * value),
            "{name} is {found:?}, not {value}: {line:?}"
        );
    }
}

const GEMMS: &str = "
    gemm-flops: {modes: [{proc_num: 2}], parameters: {m: 68, n: 8, k: 32, num_warmup: 1}}
    cublaslt-gemm: {parameters: {shapes: ['16,68,16:32'], batch: 3, in_types: [fp64, fp32, fp16, bf16, fp8e4m3, fp8e5m2, fp4e2m1, int8], num_steps: 5, enable_autotune: yes}}
    hipblaslt-gemm: {parameters: {shapes: ['16,68,32'], batch: 3, in_types: [fp32, fp16, bf16, fp8], num_steps: 5}}
    kernel-launch: {parameters: {num_steps: 10, interval: 0}}";

#[test]
fn every_precision_gives_its_rate_under_superbenchs_name() {
    for &vendor in gpu::VENDORS {
        let desk = Desk::new(GEMMS);
        let Some(outcome) = run(&desk, vendor, &[]) else {
            return;
        };
        let (line, other) = (
            &desk.summary()[0],
            vendor.pick(
                "hipblaslt-gemm: needs an AMD",
                "cublaslt-gemm: needs an NVIDIA",
            ),
        );
        assert!(outcome.printed(0).contains(&format!("SKIPPED {other} GPU")));
        let nvidia = "fp64_flops:0 fp32_flops:1 fp16_flops:1 fp64_tc_flops:1 tf32_tc_flops:1 fp16_tc_flops:1 bf16_tc_flops:1 int8_tc_iops:1";
        let names = vendor.pick(
            nvidia,
            "fp64_flops:0 fp32_xdlops_flops:1 fp16_xdlops_flops:1 bf16_xdlops_flops:1 int8_xdlops_iops:1",
        );
        // A thousand products fit the time.
        assert_figures(
            line,
            "gemm-flops",
            &Vec::from_iter(
                names
                    .split(' ')
                    .map(|name| (name, 2.0 * 68.0 * 8.0 * 32.0 * 1000.0 / 1e-3 / 1e9)),
            ),
        );
        for kind in vendor
            .pick(
                "fp64 fp32 fp16 bf16 fp8e4m3 fp8e5m2 int8",
                "fp32 fp16 bf16 fp8",
            )
            .split(' ')
        {
            let figure = (
                &*format!("{kind}_3_16_68_32_flops"),
                2.0 * 3.0 * 16.0 * 68.0 * 32.0 * 5.0 / 1e-3 / 1e12,
            );
            assert_figures(
                line,
                vendor.pick("cublaslt-gemm", "hipblaslt-gemm"),
                &[figure],
            );
        }
        assert_figures(line, "kernel-launch", &[("event_time", 1.0)]);
        assert!(
            line.contains_key("kernel-launch/wall_time")
                && !line.keys().any(|key| key.contains("fp4"))
        );
    }
}

const COPIES: &str = "
    mem-bw: {parameters: {size: 5000, num_loops: 2}}
    mem-bw:pageable: {parameters: {size: 5000, num_loops: 2, memory: unpinned}}
    gpu-copy-bw: {parameters: {size: 4800, num_warm_up: 0, num_loops: 2}}
    gpu-copy-bw:both: {parameters: {size: 4801, num_warm_up: 1, num_loops: 2, bidirectional: yes, mem_type: [htod, dtod]}}";

#[test]
fn copies_count_bytes_as_superbench_does() {
    for &vendor in gpu::VENDORS {
        let desk = Desk::new(COPIES);
        let Some(outcome) = run(&desk, vendor, &[]) else {
            return;
        };
        outcome.printed(0);
        let (line, rate) = (&desk.summary()[0], |bytes: f64| bytes * 2.0 / 1e-3 / 1e9);
        for name in ["mem-bw", "mem-bw:pageable"] {
            assert_figures(
                line,
                name,
                &[
                    ("h2d_bw", rate(5000.0)),
                    ("d2h_bw", rate(5000.0)),
                    ("d2d_bw", rate(10000.0)),
                ],
            );
        }
        let whole = [
            "cpu_to_gpu0_by_sm_under_numa0_bw",
            "gpu2_to_cpu_by_dma_under_numa0_bw",
            "gpu0_to_gpu1_read_by_dma_bw",
            "gpu2_to_gpu1_write_by_sm_bw",
        ];
        assert_figures(line, "gpu-copy-bw", &whole.map(|name| (name, rate(4800.0))));
        let shared = [
            "gpu0_to_gpu_all_write_by_sm_bw",
            "gpu_all_to_gpu2_write_by_sm_bw",
            "gpu_all_to_gpu_all_write_by_sm_bw",
        ];
        assert_figures(
            line,
            "gpu-copy-bw",
            &shared.map(|name| (name, rate(3200.0))),
        );
        assert_figures(
            line,
            "gpu-copy-bw",
            &[("gpu1_to_gpu1_by_sm_bw", rate(9600.0))],
        );
        assert_figures(
            line,
            "gpu-copy-bw:both",
            &[
                "cpu_and_gpu1_by_sm_under_numa0_bw",
                "gpu0_and_gpu2_read_by_sm_bw",
            ]
            .map(|name| (name, rate(9602.0))),
        );
    }
    let desk = Desk::new(
        "gpu-copy-bw: {parameters: {size: 64, num_loops: 1, num_warm_up: 0, mem_type: [dtod, all_to_all], copy_type: sm}}",
    );
    let Some(outcome) = run(&desk, Vendor::Nvidia, &[("STAND_IN_PEERS", "0")]) else {
        return;
    };
    assert!(
        outcome
            .printed(0)
            .contains("GPU 0 has no peer access to GPU 1")
            && desk.summary()[0].len() == 2 + 3
    );
}

#[test]
fn collectives_have_nccl_tests_bus_bandwidth() {
    let (in_one, in_three) = (
        "ngpus: 3}",
        "}, modes: [{name: mpi, proc_num: 3, node_num: 1}]",
    );
    let cases = [
        (
            "allreduce",
            "data_type: bfloat16, graph_iters: 1",
            in_three,
            1000.0,
            4.0 / 3.0,
        ),
        ("allgather", "in_place: yes", in_one, 960.0, 2.0 / 3.0),
        (
            "reducescatter",
            "in_place: yes, data_type: int8",
            in_three,
            960.0,
            2.0 / 3.0,
        ),
        (
            "alltoall",
            "data_type: half, graph_iters: 1",
            in_one,
            960.0,
            2.0 / 3.0,
        ),
        ("broadcast", "data_type: int64", in_one, 1000.0, 1.0),
        (
            "reduce",
            "data_type: double, in_place: yes",
            in_one,
            1000.0,
            1.0,
        ),
    ];
    let entry = |(name, more, launch, ..): (&str, &str, &str, f64, f64)| {
        format!(
            "rccl-bw:{name}: {{parameters: {{operation: {name}, minbytes: 10, maxbytes: 1K, stepfactor: 10, iters: 2, warmup_iters: 1, {more}, {launch}}}\n"
        )
    };
    let inference = "dist-inference: {modes: [{name: mpi, proc_num: 3}], parameters: {batch_size: 8, input_size: 64, hidden_size: 72, num_layers: 2, num_warmup: 1, num_steps: 3, precision: float16, use_cuda_graph: yes, tune_gemm: yes}}";
    for &vendor in gpu::VENDORS {
        let desk = Desk::new(&format!(
            "{}{inference}\nnccl-bw: {{parameters: {{ngpus: 4}}}}",
            cases.map(entry).concat()
        ));
        let Some(outcome) = run(&desk, vendor, &[]) else {
            return;
        };
        assert!(
            outcome
                .printed(0)
                .contains("SKIPPED nccl-bw: needs 4 GPUs, and sees 3")
        );
        let line = &desk.summary()[0];
        for (name, _, _, bytes, factor) in cases {
            let [time, algbw, busbw] =
                ["time", "algbw", "busbw"].map(|metric| format!("{name}_{bytes}_{metric}"));
            assert_figures(
                line,
                &format!("rccl-bw:{name}"),
                &[
                    (&time, 500.0),
                    (&algbw, bytes / 500e-6 / 1e9),
                    (&busbw, factor * bytes / 500e-6 / 1e9),
                ],
            );
        }
        assert_figures(
            line,
            "dist-inference",
            &[("step_times", 1.0), ("step_times_99.9", 1.0)],
        );
    }
}

#[test]
fn a_gpu_that_computes_or_copies_wrongly_fails_and_gives_no_figure() {
    let products = "
        gemm-flops: {modes: [{proc_num: 2}], parameters: {m: 68, n: 8, k: 32, precision: fp64}}
        gpu-burn: {parameters: {time: 1, size: 64, tensor_core: yes}}
        dist-inference: {modes: [{name: mpi, proc_num: 2}], parameters: {batch_size: 8, input_size: 16, hidden_size: 16, num_warmup: 5, num_steps: 2, precision: float16}}";
    let moves = "
        mem-bw: {modes: [{proc_num: 2}], parameters: {size: 5000, num_loops: 1, mem_type: dtoh}}
        gpu-copy-bw: {parameters: {size: 4096, num_loops: 1, copy_type: dma, mem_type: dtod}}
        nccl-bw: {modes: [{name: mpi, proc_num: 2}], parameters: {maxbytes: 1K, iters: 1, warmup_iters: 0}}";
    for (config, fault) in [
        (products, "wrong:1"),
        (products, "idle:1"),
        (moves, "flip:1"),
    ] {
        let desk = Desk::new(config);
        let Some(outcome) = run(&desk, Vendor::Nvidia, &[("STAND_IN_FAULT", fault)]) else {
            return;
        };
        assert_eq!(
            outcome.printed(1).matches("FAILED ").count(),
            3,
            "{outcome:?}"
        );
        assert!(
            outcome.stdout.contains("wrong results on ranks ")
                && outcome
                    .stdout
                    .contains("wrong result on GPU 1 (0000:1a:00.0)"),
            "{outcome:?}"
        );
        let line = &desk.summary()[0];
        let figures =
            Vec::from_iter(line.keys().filter(|key| {
                key.contains("_bw") || key.contains("_flops") || key.contains("step")
            }));
        assert_eq!(
            figures,
            [if config == moves {
                "mem-bw/d2h_bw:0"
            } else {
                "gemm-flops/fp64_flops:0"
            }]
        );
        if config == products {
            assert_figures(
                line,
                "gpu-burn",
                &[
                    ("gpu_0_pass", 1.0),
                    ("gpu_1_pass", 0.0),
                    ("gpu_2_pass", 1.0),
                    ("abort", 0.0),
                    ("time", 1.0),
                ],
            );
        }
    }
}

#[test]
fn the_monitor_and_node_info_read_nvml_and_amds_sysfs() {
    let desk = Desk::new("gpu-burn: {parameters: {time: 1, size: 8, doubles: yes}}");
    desk.write(
        "config.yaml",
        &(desk.read("config.yaml") + "  monitor: {enable: yes}\n"),
    );
    let files = [
        ("vendor", "0x1002"),
        ("class", "0x120000"),
        ("hwmon/hwmon3/temp2_input", "61000"),
        ("hwmon/hwmon3/power1_cap", "750000000"),
        ("ras/umc_err_count", "ue: 2\nce: 5"),
    ];
    files.iter().for_each(|(file, text)| {
        desk.write(&format!("sys/bus/pci/devices/0000:05:00.0/{file}"), text)
    });
    let Some(outcome) = run(
        &desk,
        Vendor::Nvidia,
        &[("SHAKEDOWN_SYSFS", desk.path("sys").to_str().unwrap())],
    ) else {
        return;
    };
    outcome.printed(0);
    let line = &desk.summary()[0];
    assert_figures(
        line,
        "monitor",
        &[("gpu_temperature:2", 43.0), ("gpu_power_limit:0", 700.0)],
    );
    assert_figures(
        line,
        "monitor",
        &[
            ("gpu_temperature:3", 61.0),
            ("gpu_power_limit:3", 750.0),
            ("gpu_uncorrected_ecc:3", 2.0),
            ("gpu_corrected_ecc:3", 5.0),
        ],
    );
    assert!(
        desk.read(&format!(
            "out/nodes/{}/sys_info.json",
            line["node"].as_str().unwrap()
        ))
        .contains(r#""temperature": 61.0"#)
    );
}

#[test]
fn the_kernels_compile_for_both_vendors() {
    testkit::gpu::with_real_compilers("the_kernels_compile_for_both_vendors", || {
        for (vendor, target) in [
            (Vendor::Nvidia, "sm_80"),
            (Vendor::Nvidia, "sm_100a"),
            (Vendor::Amd, "gfx90a"),
            (Vendor::Amd, "gfx942"),
        ] {
            assert!(
                gpu::compile(vendor, nodebench::KERNELS_SOURCE, Some(target))
                    .unwrap()
                    .starts_with(b"\x7fELF")
            );
        }
    });
}
