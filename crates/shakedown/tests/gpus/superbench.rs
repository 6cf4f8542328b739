//! gpu-stream, cublas-function, fp4 and nvbandwidth, under SuperBench's names.

use crate::{assert_figure, run};
use gpu::Vendor;
use testkit::driver::WorkDir;

#[test]
fn a_stream_counts_each_array_once() {
    for &vendor in gpu::VENDORS {
        let dir =
            WorkDir::new("gpu-stream: {parameters: {size: 5000, num_warm_up: 0, num_loops: 2}}");
        let Some(outcome) = run(&dir, vendor, &[]) else {
            return;
        };
        outcome.printed(0);
        let line = &dir.summary()[0];
        for (kind, arrays) in [("COPY", 2.0), ("SCALE", 2.0), ("ADD", 3.0), ("TRIAD", 3.0)] {
            let stem = format!("STREAM_{kind}_double_gpu_2_buffer_5000_block_1024");
            let rate = arrays * 5000.0 * 2.0 / 1e-3 / 1e9;
            assert_figure(line, "gpu-stream", &format!("{stem}_bw"), rate);
            // The stand-in's memory has a peak of 1 GB/s.
            if vendor == Vendor::Nvidia {
                assert_figure(line, "gpu-stream", &format!("{stem}_ratio"), 100.0 * rate);
            }
        }
    }
}

#[test]
fn fp4_is_checked_like_any_other_type() {
    let config = "cublaslt-gemm: {parameters: {shapes: ['132,68,96', '8,8,48'], batch: 2, in_types: fp4e2m1, num_steps: 5}}";
    let blackwell = ("STAND_IN_CAPABILITY", "100");
    let dir = WorkDir::new(config);
    let Some(outcome) = run(&dir, Vendor::Nvidia, &[blackwell]) else {
        return;
    };
    assert!(outcome.printed(0).contains("fp4 needs a k that 32 divides"));
    let teraflops = 2.0 * 2.0 * 132.0 * 68.0 * 96.0 * 5.0 / 1e-3 / 1e12;
    assert_figure(
        &dir.summary()[0],
        "cublaslt-gemm",
        "fp4e2m1_2_132_68_96_flops",
        teraflops,
    );

    let settings = [blackwell, ("STAND_IN_FAULT", "broken:0")];
    let outcome = run(&WorkDir::new(config), Vendor::Nvidia, &settings).unwrap();
    assert!(outcome.printed(1).contains("wrong result on GPU 0"));
}

#[test]
fn each_cublas_function_is_timed_and_checked() {
    let mut calls = Vec::new();
    for (name, rest) in [
        ("Sgemm", r#""transa":1,"transb":0"#),
        ("Cgemm", r#""transa":0,"transb":1"#),
        ("GemmEx", r#""transa":0,"transb":0,"datatype":"half""#),
        (
            "SgemmStridedBatched",
            r#""transa":1,"transb":1,"batchCount":3"#,
        ),
        (
            "Cgemm3mStridedBatched",
            r#""transa":1,"transb":0,"batchCount":2"#,
        ),
        (
            "GemmStridedBatchedEx",
            r#""transa":0,"transb":1,"batchCount":2,"datatype":"float","use_tensor_core":true"#,
        ),
    ] {
        calls.push(format!(
            r#"'{{"name":"cublas{name}","m":5,"n":7,"k":9,{rest}}}'"#
        ));
    }
    let config = format!(
        "cublas-function: {{parameters: {{num_warmup: 1, num_steps: 2, num_in_step: 2, correctness: yes, config_json_str: [{}]}}}}",
        calls.join(", ")
    );
    let dir = WorkDir::new(&config);
    let Some(outcome) = run(&dir, Vendor::Nvidia, &[]) else {
        return;
    };
    outcome.printed(0);
    let line = &dir.summary()[0];
    assert_eq!(line.keys().filter(|key| key.ends_with("_time")).count(), 6);
    let stem = "name_cublassgemmstridedbatched_batchcount_3_k_9_m_5_n_7_transa_1_transb_1";
    assert_figure(line, "cublas-function", &format!("{stem}_correctness"), 1.0);

    let dir = WorkDir::new(&config);
    let outcome = run(&dir, Vendor::Nvidia, &[("STAND_IN_FAULT", "broken:0")]).unwrap();
    assert!(outcome.printed(1).contains("wrong result on GPU 0"));
    assert!(!dir.summary()[0].keys().any(|key| key.ends_with("_time")));
}

const NVBANDWIDTH: &str = "#!/bin/sh
echo \"$*\" >\"$TMPDIR/arguments\"
cat <<'END'
Device 0: A GPU (00000000:0a:00)

Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0         1
 0     55.10     27.20

SUM host_to_device_memcpy_ce 82.30

Running device_to_device_latency_sm.
Device to Device Latency SM GPU(row) <-> GPU(column) (ns)
           0         1
 0       N/A    801.50
 1    799.00       N/A

SUM device_to_device_latency_sm 1600.50

Waived:
END
";

#[test]
fn nvbandwidths_matrices_become_figures_and_its_absence_a_skip() {
    let config = "nvbandwidth: {parameters: {use_mean: yes, num_loops: 18, \
                  test_cases: [host_to_device_memcpy_ce, one_to_all_write_ce]}}";
    let Some(outcome) = run(&WorkDir::new(config), Vendor::Nvidia, &[]) else {
        return;
    };
    assert!(
        outcome
            .printed(0)
            .contains("SKIPPED nvbandwidth: nvbandwidth is not"),
        "{outcome:?}"
    );

    let dir = WorkDir::new(config);
    dir.write("bin/nvbandwidth", NVBANDWIDTH);
    let outcome = run(&dir, Vendor::Nvidia, &[]).unwrap();
    assert!(outcome.printed(0).contains("one_to_all_write_ce skipped"));
    assert!(!outcome.stdout.contains("memcpy_ce skipped"), "{outcome:?}");
    assert_eq!(
        dir.read("arguments"),
        "--bufferSize 64 --testSamples 18 --useMean --testcase host_to_device_memcpy_ce one_to_all_write_ce\n"
    );
    let line = &dir.summary()[0];
    assert_figure(
        line,
        "nvbandwidth",
        "host_to_device_memcpy_ce_cpu0_gpu1_bw",
        27.2,
    );
    assert_figure(line, "nvbandwidth", "host_to_device_memcpy_ce_sum_bw", 82.3);
    assert_figure(
        line,
        "nvbandwidth",
        "device_to_device_latency_sm_gpu1_gpu0_lat",
        799.0,
    );
    // The line also has the node's name and the return code.
    assert_eq!(line.len(), 2 + 6);

    let dir = WorkDir::new(config);
    dir.write("bin/nvbandwidth", &NVBANDWIDTH.replace("27.20", "nan"));
    let outcome = run(&dir, Vendor::Nvidia, &[]).unwrap();
    assert!(
        outcome
            .printed(1)
            .contains("line 6 of nvbandwidth's output: nan is not a number")
    );
}

#[test]
fn superbenchs_default_config_lacks_one_benchmark() {
    let Some(config) = testkit::in_corpus("superbench/configs/default.yaml") else {
        return;
    };
    let outcome = WorkDir::new("").shakedown(&format!("run --dry-run -c {}", config.display()));
    let plan = outcome.printed(0);
    assert_eq!(plan.matches("not implemented").count(), 1, "{plan}");
    assert!(plan.contains("cudnn-function\n  # would be skipped: not implemented"));
}
