//! The GPU benchmarks, against the stand-in and the vendors' real compilers.

mod first_contact;
mod node;
mod superbench;

use gpu::Vendor;
use record::Fields;
use testkit::Outcome;
use testkit::driver::WorkDir;

/// Runs a config where every interval on a GPU takes 1 ms. `None` when the stand-in cannot be
/// built.
fn run(dir: &WorkDir, vendor: Vendor, settings: &[(&str, &str)]) -> Option<Outcome> {
    let mut command = dir.command("run -c config.yaml --output-dir out");
    command
        .envs(testkit::gpu::stand_in(vendor.back_end())?)
        .env("TMPDIR", dir.path(""));
    command.envs([
        ("STAND_IN_MILLISECONDS", "1"),
        ("STAND_IN_GPUS", "3"),
        ("STAND_IN_MEMORY", "600000000"),
    ]);
    Some(dir.finish(command.envs(settings.iter().copied())))
}

#[track_caller]
fn assert_figure(line: &Fields, benchmark: &str, name: &str, expected: f64) {
    let key = format!("{benchmark}/{name}");
    let found = line.get(&key).and_then(|found| found.as_f64());
    assert!(
        found.is_some_and(|found| (found - expected).abs() <= 1e-9 * expected),
        "{key} is {found:?}, not {expected}: {line:?}"
    );
}

const GEMMS: &str = "
    gemm-flops: {modes: [{proc_num: 2}], parameters: {m: 68, n: 8, k: 32, num_warmup: 1}}
    cublaslt-gemm: {parameters: {shapes: ['16,68,16:32'], batch: 3, in_types: [fp64, fp32, fp16, bf16, fp8e4m3, fp8e5m2, fp4e2m1, int8], num_steps: 5, enable_autotune: yes}}
    hipblaslt-gemm: {parameters: {shapes: ['16,68,32'], batch: 3, in_types: [fp32, fp16, bf16, fp8], num_steps: 5}}
    kernel-launch: {parameters: {num_steps: 10, interval: 0}}";

#[test]
fn every_precision_gives_its_rate_under_superbenchs_name() {
    for &vendor in gpu::VENDORS {
        let dir = WorkDir::new(GEMMS);
        let Some(outcome) = run(&dir, vendor, &[]) else {
            return;
        };
        let other_vendors = vendor.pick(
            "SKIPPED hipblaslt-gemm: needs an AMD GPU",
            "SKIPPED cublaslt-gemm: needs an NVIDIA GPU",
        );
        assert!(outcome.printed(0).contains(other_vendors));
        let line = &dir.summary()[0];

        let names = vendor.pick(
            "fp64_flops:0 fp32_flops:1 fp16_flops:1 fp64_tc_flops:1 tf32_tc_flops:1 \
             fp16_tc_flops:1 bf16_tc_flops:1 int8_tc_iops:1",
            "fp64_flops:0 fp32_xdlops_flops:1 fp16_xdlops_flops:1 bf16_xdlops_flops:1 \
             int8_xdlops_iops:1",
        );
        // A thousand products fit the time.
        let gigaflops = 2.0 * 68.0 * 8.0 * 32.0 * 1000.0 / 1e-3 / 1e9;
        for name in names.split(' ') {
            assert_figure(line, "gemm-flops", name, gigaflops);
        }

        let benchmark = vendor.pick("cublaslt-gemm", "hipblaslt-gemm");
        let types = vendor.pick(
            "fp64 fp32 fp16 bf16 fp8e4m3 fp8e5m2 int8",
            "fp32 fp16 bf16 fp8",
        );
        // There are five steps, each a batch of three products.
        let teraflops = 2.0 * 3.0 * 16.0 * 68.0 * 32.0 * 5.0 / 1e-3 / 1e12;
        for in_type in types.split(' ') {
            let name = format!("{in_type}_3_16_68_32_flops");
            assert_figure(line, benchmark, &name, teraflops);
        }
        assert!(!line.keys().any(|key| key.contains("fp4")));
        let node = line["node"].as_str().unwrap();
        for name in ["gemm-flops", benchmark] {
            let file = dir.path(&format!("out/nodes/{node}/{name}/run0-rank0.json"));
            let record = record::read(&file).unwrap();
            assert_eq!(record.details["comparable_with_superbench"], false);
        }

        assert_figure(line, "kernel-launch", "event_time", 1.0);
        assert!(line.contains_key("kernel-launch/wall_time"));
    }
}

const COPIES: &str = "
    mem-bw: {parameters: {size: 5000, num_loops: 2}}
    mem-bw:pageable: {parameters: {size: 5000, num_loops: 2, memory: unpinned}}
    gpu-copy-bw: {parameters: {size: 4800, num_warm_up: 0, num_loops: 2}}
    gpu-copy-bw:both: {parameters: {size: 4801, num_warm_up: 1, num_loops: 2, bidirectional: yes, mem_type: [htod, dtod]}}";

/// The GB/s of two loops over so many bytes in 1 ms.
fn copy_rate(bytes: f64) -> f64 {
    bytes * 2.0 / 1e-3 / 1e9
}

#[test]
fn copies_count_bytes_as_superbench_does() {
    for &vendor in gpu::VENDORS {
        let dir = WorkDir::new(COPIES);
        let Some(outcome) = run(&dir, vendor, &[]) else {
            return;
        };
        outcome.printed(0);
        let line = &dir.summary()[0];
        for benchmark in ["mem-bw", "mem-bw:pageable"] {
            assert_figure(line, benchmark, "h2d_bw", copy_rate(5000.0));
            assert_figure(line, benchmark, "d2h_bw", copy_rate(5000.0));
            assert_figure(line, benchmark, "d2d_bw", copy_rate(10000.0));
        }
        for (name, bytes) in [
            ("cpu_to_gpu0_by_sm_under_numa0_bw", 4800.0),
            ("gpu2_to_cpu_by_dma_under_numa0_bw", 4800.0),
            ("gpu0_to_gpu1_read_by_dma_bw", 4800.0),
            ("gpu2_to_gpu1_write_by_sm_bw", 4800.0),
            // Of three GPUs' shares, only the two that go to or from other GPUs count.
            ("gpu0_to_gpu_all_write_by_sm_bw", 3200.0),
            ("gpu_all_to_gpu2_write_by_sm_bw", 3200.0),
            ("gpu_all_to_gpu_all_write_by_sm_bw", 3200.0),
            // Within one GPU, the read and the write both count.
            ("gpu1_to_gpu1_by_sm_bw", 9600.0),
        ] {
            assert_figure(line, "gpu-copy-bw", name, copy_rate(bytes));
        }
        for name in [
            "cpu_and_gpu1_by_sm_under_numa0_bw",
            "gpu0_and_gpu2_read_by_sm_bw",
        ] {
            assert_figure(line, "gpu-copy-bw:both", name, copy_rate(9602.0));
        }
    }
}

#[test]
fn without_peer_access_only_the_copies_within_a_gpu_have_figures() {
    let dir = WorkDir::new(
        "gpu-copy-bw: {parameters: {size: 64, num_loops: 1, num_warm_up: 0, \
         mem_type: [dtod, all_to_all], copy_type: sm}}",
    );
    let Some(outcome) = run(&dir, Vendor::Nvidia, &[("STAND_IN_PEERS", "0")]) else {
        return;
    };
    assert!(
        outcome
            .printed(0)
            .contains("GPU 0 has no peer access to GPU 1")
    );
    // The line has the node's name, the return code, and a figure for each GPU.
    assert_eq!(dir.summary()[0].len(), 2 + 3);
}

/// A collective operation on three GPUs.
struct Collective {
    operation: &'static str,
    parameters: &'static str,
    /// Whether each GPU has a process of its own.
    uses_mpi: bool,
    /// The largest size, as the operation rounds it.
    bytes: f64,
    /// The bus bandwidth over the algorithm's.
    bus_factor: f64,
}

const COLLECTIVES: [Collective; 6] = [
    Collective {
        operation: "allreduce",
        parameters: "data_type: bfloat16, graph_iters: 1",
        uses_mpi: true,
        bytes: 1000.0,
        bus_factor: 4.0 / 3.0,
    },
    Collective {
        operation: "allgather",
        parameters: "in_place: yes",
        uses_mpi: false,
        bytes: 960.0,
        bus_factor: 2.0 / 3.0,
    },
    Collective {
        operation: "reducescatter",
        parameters: "in_place: yes, data_type: int8",
        uses_mpi: true,
        bytes: 960.0,
        bus_factor: 2.0 / 3.0,
    },
    Collective {
        operation: "alltoall",
        parameters: "data_type: half, graph_iters: 1",
        uses_mpi: false,
        bytes: 960.0,
        bus_factor: 2.0 / 3.0,
    },
    Collective {
        operation: "broadcast",
        parameters: "data_type: int64",
        uses_mpi: false,
        bytes: 1000.0,
        bus_factor: 1.0,
    },
    Collective {
        operation: "reduce",
        parameters: "data_type: double, in_place: yes",
        uses_mpi: false,
        bytes: 1000.0,
        bus_factor: 1.0,
    },
];

impl Collective {
    fn key(&self) -> String {
        format!("rccl-bw:{}", self.operation)
    }

    fn config_line(&self) -> String {
        let parameters = format!(
            "operation: {}, minbytes: 10, maxbytes: 1K, stepfactor: 10, iters: 2, \
             warmup_iters: 1, {}",
            self.operation, self.parameters
        );
        let body = if self.uses_mpi {
            format!(
                "parameters: {{{parameters}}}, modes: [{{name: mpi, proc_num: 3, node_num: 1}}]"
            )
        } else {
            format!("parameters: {{{parameters}, ngpus: 3}}")
        };
        format!("{}: {{{body}}}\n", self.key())
    }

    /// Two iterations in 1 ms take 500 µs each.
    fn assert_figures(&self, line: &Fields) {
        let name = |metric| format!("{}_{}_{metric}", self.operation, self.bytes);
        let algbw = self.bytes / 500e-6 / 1e9;
        assert_figure(line, &self.key(), &name("time"), 500.0);
        assert_figure(line, &self.key(), &name("algbw"), algbw);
        assert_figure(line, &self.key(), &name("busbw"), self.bus_factor * algbw);
    }
}

#[test]
fn collectives_have_nccl_tests_bus_bandwidth() {
    let mut config: String = COLLECTIVES.iter().map(Collective::config_line).collect();
    config += "dist-inference: {modes: [{name: mpi, proc_num: 3}], parameters: {batch_size: 8, \
               input_size: 64, hidden_size: 72, num_layers: 2, num_warmup: 1, num_steps: 3, \
               precision: float16, use_cuda_graph: yes, tune_gemm: yes}}
               nccl-bw: {parameters: {ngpus: 4}}";
    for &vendor in gpu::VENDORS {
        let dir = WorkDir::new(&config);
        let Some(outcome) = run(&dir, vendor, &[]) else {
            return;
        };
        let skip = "SKIPPED nccl-bw: needs 4 GPUs, and sees 3";
        assert!(outcome.printed(0).contains(skip));
        let line = &dir.summary()[0];
        for collective in COLLECTIVES {
            collective.assert_figures(line);
        }
        assert_figure(line, "dist-inference", "step_times", 1.0);
        assert_figure(line, "dist-inference", "step_times_99.9", 1.0);
    }
}

/// Runs three benchmarks with a fault on GPU 1, which must fail each. Returns the summary's line.
fn run_with_fault(config: &str, fault: &str) -> Option<Fields> {
    let dir = WorkDir::new(config);
    let outcome = run(&dir, Vendor::Nvidia, &[("STAND_IN_FAULT", fault)])?;
    let printed = outcome.printed(1);
    assert_eq!(printed.matches("FAILED ").count(), 3, "{outcome:?}");
    for cause in [
        "wrong results on ranks ",
        "wrong result on GPU 1 (0000:1a:00.0)",
    ] {
        assert!(printed.contains(cause), "{outcome:?}");
    }
    Some(dir.summary().remove(0))
}

/// The names of a line's rates and times.
fn speeds(line: &Fields) -> Vec<&String> {
    line.keys()
        .filter(|key| key.contains("_bw") || key.contains("_flops") || key.contains("step"))
        .collect()
}

#[test]
fn a_gpu_that_computes_wrongly_fails_and_gives_no_figure() {
    let config = "
        gemm-flops: {modes: [{proc_num: 2}], parameters: {m: 68, n: 8, k: 32, precision: fp64}}
        gpu-burn: {parameters: {time: 1, size: 64, tensor_core: yes}}
        dist-inference: {modes: [{name: mpi, proc_num: 2}], parameters: {batch_size: 8, input_size: 16, hidden_size: 16, num_warmup: 5, num_steps: 2, precision: float16}}";
    for fault in ["wrong:1", "idle:1"] {
        let Some(line) = run_with_fault(config, fault) else {
            return;
        };
        assert_eq!(speeds(&line), ["gemm-flops/fp64_flops:0"]);
        assert_figure(&line, "gpu-burn", "gpu_0_pass", 1.0);
        assert_figure(&line, "gpu-burn", "gpu_1_pass", 0.0);
        assert_figure(&line, "gpu-burn", "gpu_2_pass", 1.0);
        assert_figure(&line, "gpu-burn", "abort", 0.0);
        assert_figure(&line, "gpu-burn", "time", 1.0);
    }
}

#[test]
fn a_gpu_that_copies_wrongly_fails_and_gives_no_figure() {
    let config = "
        mem-bw: {modes: [{proc_num: 2}], parameters: {size: 5000, num_loops: 1, mem_type: dtoh}}
        gpu-copy-bw: {parameters: {size: 4096, num_loops: 1, copy_type: dma, mem_type: dtod}}
        nccl-bw: {modes: [{name: mpi, proc_num: 2}], parameters: {maxbytes: 1K, iters: 1, warmup_iters: 0}}";
    let Some(line) = run_with_fault(config, "flip:1") else {
        return;
    };
    assert_eq!(speeds(&line), ["mem-bw/d2h_bw:0"]);
}

#[test]
fn the_monitor_and_node_info_read_nvml_and_amds_sysfs() {
    let dir = WorkDir::new("gpu-burn: {parameters: {time: 1, size: 8, doubles: yes}}");
    let config = dir.read("config.yaml") + "  monitor: {enable: yes}\n";
    dir.write("config.yaml", &config);
    // This AMD GPU comes after the stand-in's three, and so is number 3.
    for (file, text) in [
        ("vendor", "0x1002"),
        ("class", "0x120000"),
        ("hwmon/hwmon3/temp2_input", "61000"),
        ("hwmon/hwmon3/power1_cap", "750000000"),
        ("ras/umc_err_count", "ue: 2\nce: 5"),
    ] {
        dir.write(&format!("sys/bus/pci/devices/0000:05:00.0/{file}"), text);
    }
    let sysfs = dir.path("sys");
    let settings = [("SHAKEDOWN_SYSFS", sysfs.to_str().unwrap())];
    let Some(outcome) = run(&dir, Vendor::Nvidia, &settings) else {
        return;
    };
    outcome.printed(0);
    let line = &dir.summary()[0];
    assert_figure(line, "monitor", "gpu_temperature:2", 43.0);
    assert_figure(line, "monitor", "gpu_power_limit:0", 700.0);
    assert_figure(line, "monitor", "gpu_temperature:3", 61.0);
    assert_figure(line, "monitor", "gpu_power_limit:3", 750.0);
    assert_figure(line, "monitor", "gpu_uncorrected_ecc:3", 2.0);
    assert_figure(line, "monitor", "gpu_corrected_ecc:3", 5.0);
    let node = line["node"].as_str().unwrap();
    let info = dir.read(&format!("out/nodes/{node}/sys_info.json"));
    assert!(info.contains(r#""temperature": 61.0"#));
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
            let code = gpu::compile(vendor, nodebench::KERNELS_SOURCE, Some(target)).unwrap();
            assert!(code.starts_with(b"\x7fELF"), "{target}");
            testkit::gpu::assert_no_spills(&code);
        }

        // A GPU has no division, and each takes a reciprocal or a call. The check of a result is at
        // work between a burn's products, so the loop around its loads must have neither.
        let code = gpu::compile(Vendor::Nvidia, nodebench::KERNELS_SOURCE, Some("sm_90")).unwrap();
        let Some(compare) = testkit::gpu::disassemble(&code).remove("compare") else {
            return;
        };
        let mut loops = Vec::new();
        for (end, text) in &compare {
            if text.contains("BRA")
                && let Some((_, target)) = text.split_once("0x")
                && let Ok(start) = u64::from_str_radix(target, 16)
            {
                let body = compare.iter().filter(|(at, _)| (start..=*end).contains(at));
                loops.push(
                    body.map(|(_, text)| text.as_str())
                        .collect::<Vec<_>>()
                        .join("\n"),
                );
            }
        }
        loops.retain(|body| body.contains("LDG"));
        let inner = loops.iter().min_by_key(|body| body.len()).unwrap();
        println!("{} instructions for each element", inner.lines().count());
        assert!(!inner.contains("RCP") && !inner.contains("CALL"), "{inner}");
    });
}
