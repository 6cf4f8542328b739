//! The GPU path, against the stand-in and the vendors' real compilers.

use gpu::Vendor;
use sparkler::engine::{B1_SOURCE, PANELS_SOURCE};
use testkit::Job;

fn job(back_end: &str, [vectors, fields, iterations, ranks]: [usize; 4]) -> Option<Job> {
    let job = Job::new(env!("CARGO_BIN_EXE_sparkler"), ranks).on_stand_in(back_end)?;
    Some(job.args(&format!(
        "--num_vector {vectors} --num_field {fields} --num_iterations {iterations}"
    )))
}

/// Each back end that this build has, with each of its methods.
fn methods() -> Vec<(&'static str, &'static str)> {
    let mut methods = Vec::new();
    for &vendor in gpu::VENDORS {
        methods.push((vendor.back_end(), "int8"));
        methods.push((vendor.back_end(), "fp16"));
        if vendor == Vendor::Nvidia {
            methods.push((vendor.back_end(), "b1"));
        }
    }
    methods
}

#[test]
fn every_method_gives_the_originals_hashes_on_awkward_sizes() {
    for (back_end, method) in methods() {
        for (sizes, hash) in [
            ([2, 1, 1, 1], "1"),
            ([3, 10, 1, 6], "7"),
            ([501, 4097, 2, 5], "21682994496"),
        ] {
            let Some(job) = job(back_end, sizes) else {
                return;
            };
            let outcome = job.args("--method").args(method).run();
            let details = &outcome.ended(0).details;
            assert_eq!(details["hash"], hash, "{details:?}");
            assert_eq!(details["method"], format!("{back_end} {method}"));
        }
    }
}

#[test]
fn b1_is_right_on_dense_panels_of_more_than_one_band_of_tiles() {
    let Some(job) = job("cuda", [1100, 600, 1, 1]) else {
        return;
    };
    let outcome = job.args("--method b1 --dense").run();
    assert_eq!(outcome.ended(0).results[1].case, "Dense");
}

#[test]
fn each_rank_takes_its_own_gpu_and_sharing_draws_a_warning() {
    for (ranks, shared) in [(2, false), (3, true)] {
        let Some(job) = job("cuda", [7, 13, 1, ranks]) else {
            return;
        };
        let outcome = job.run();
        let record = outcome.ended(0);
        let of_rank = &record.details["ranks"];
        assert_eq!(of_rank[0]["gpu"], "GPU 0 (0000:0a:00.0)");
        assert_eq!(of_rank[1]["gpu"], "GPU 1 (0000:1a:00.0)");
        assert!(of_rank[1]["rate"].as_f64().unwrap() > 0.0);
        let warnings = &record.warnings;
        let is_warned = warnings.iter().any(|text| text.contains("share a GPU"));
        assert_eq!(is_warned, shared);
    }
}

#[test]
fn auto_goes_by_the_kind_of_gpu_and_not_by_a_timing() {
    for (name, value, method) in [
        ("STAND_IN_FAULT", "slow-int8:1", "cuda int8"),
        ("STAND_IN_CAPABILITY", "70", "cuda fp16"),
        ("STAND_IN_CAPABILITY", "103", "cuda fp16"),
    ] {
        let Some(job) = job("cuda", [7, 13, 1, 2]) else {
            return;
        };
        assert_eq!(
            job.env(name, value).run().ended(0).details["method"],
            method
        );
    }
}

#[test]
fn the_instances_of_one_gpu_are_not_shared() {
    let Some(job) = job("cuda", [7, 13, 1, 2]) else {
        return;
    };
    let outcome = job.env("STAND_IN_MIG", "1").run();
    let gpus = &outcome.ended(0).details["gpus"];
    assert_eq!(gpus[0]["bus_id"], gpus[1]["bus_id"]);
    assert!(!outcome.stderr.contains("share a GPU"), "{outcome:?}");
}

#[test]
fn a_gpu_that_computes_wrongly_is_named_and_no_rate_is_given() {
    for (back_end, method) in methods() {
        // The stand-in's faults are in the vendors' library, which b1 does not use.
        if method == "b1" {
            continue;
        }
        for (fault, message) in [
            (
                "wrong:1",
                "GPU 1 (0000:1a:00.0): iteration 3, step 1: C[3][2] is ",
            ),
            ("idle:1", "wrong entries: 64"),
            (
                "broken:1",
                "GPU 1 (0000:1a:00.0): on random panels, C[3][2] is ",
            ),
        ] {
            let Some(job) = job(back_end, [7, 13, 9, 2]) else {
                return;
            };
            let outcome = job
                .env("STAND_IN_FAULT", fault)
                .args("--method")
                .args(method)
                .run();
            let failed = outcome
                .ended(1)
                .checks
                .iter()
                .find_map(|check| check.detail.clone())
                .unwrap();
            assert!(failed.starts_with("rank 1 on "), "{failed}");
            assert!(failed.contains(message), "{failed}");
            assert!(outcome.stderr.contains(&failed), "{failed}");
            assert!(outcome.ended(1).results.is_empty());
            assert!(!outcome.stdout.contains("TF"));
        }
    }
}

#[test]
fn a_slow_gpu_is_named() {
    let Some(job) = job("cuda", [7, 13, 30, 2]) else {
        return;
    };
    let outcome = job
        .env("STAND_IN_FAULT", "slow:1")
        .args("--method int8")
        .run();
    let of_rank = &outcome.ended(0).details["ranks"];
    assert_eq!(of_rank[0]["slow"], false);
    assert_eq!(of_rank[1]["slow"], true);
    // The start-up test has two products, so 28 of this rank's 30 come after its fourth, and take
    // 50 ms more.
    let least_seconds = 28.0 * 0.05 / 30.0;
    let best_rate = 2.0 * 8.0 * 8.0 * 13.0 / least_seconds / 1e12;
    let share = of_rank[1]["rate"].as_f64().unwrap() / best_rate;
    assert!(share > 0.5 && share <= 1.0, "{share}");
    assert!(outcome.stderr.contains("GPU 1 (0000:1a:00.0) ran at "));
}

#[test]
fn what_a_gpu_cannot_do_is_refused_with_the_reason() {
    let case_4 = [9000, 90_000, 1, 1];
    for (back_end, sizes, arguments, (variable, value), message) in [
        (
            "cuda",
            case_4,
            "--method fp16",
            ("STAND_IN_MEMORY", "4294967296"),
            "fp16 needs 7.3 GiB of GPU memory, and Stand-in has 4.0 GiB",
        ),
        (
            "cuda",
            case_4,
            "",
            ("STAND_IN_MEMORY", "4294967296"),
            "int8 needs 4.3 GiB",
        ),
        (
            "cuda",
            [2, 16_777_217, 1, 1],
            "--method fp16",
            ("STAND_IN_GPUS", "1"),
            "counts exactly only to",
        ),
        (
            "cuda",
            case_4,
            "--method b1",
            ("STAND_IN_CAPABILITY", "70"),
            "b1 needs an NVIDIA GPU",
        ),
        (
            "cuda",
            case_4,
            "--device gpu",
            ("STAND_IN_GPUS", "0"),
            "NVIDIA's driver shows no device",
        ),
        (
            "hip",
            case_4,
            "--method b1",
            ("STAND_IN_GPUS", "1"),
            "b1 needs an NVIDIA GPU",
        ),
        (
            "hip",
            case_4,
            "--device gpu",
            ("STAND_IN_VERSION", "50731921"),
            "HIP 5.7 is too old",
        ),
        (
            "hip",
            case_4,
            "--device gpu",
            ("STAND_IN_STATUS", "1023"),
            "hipGetDeviceCount: hipErrorUnknown (1023)",
        ),
    ] {
        let Some(job) = job(back_end, sizes) else {
            return;
        };
        if gpu::VENDORS
            .iter()
            .any(|vendor| vendor.back_end() == back_end)
        {
            job.args(arguments)
                .env(variable, value)
                .run()
                .assert_refused(message);
        }
    }
}

#[test]
fn the_vendors_compilers_take_every_kernel() {
    testkit::gpu::with_real_compilers("the_vendors_compilers_take_every_kernel", || {
        let compiles = |vendor, source, target| {
            let image = gpu::compile(vendor, source, Some(target)).unwrap();
            assert!(image.starts_with(b"\x7fELF"));
            // From Blackwell on the 1-bit instruction is emulated, which takes more registers.
            if source != B1_SOURCE || target != "sm_100a" {
                testkit::gpu::assert_no_spills(&image);
            }
        };
        for target in ["sm_80", "sm_90"] {
            let image = gpu::compile(Vendor::Nvidia, B1_SOURCE, Some(target)).unwrap();
            let kernels = testkit::gpu::disassemble(&image);
            let all = kernels.values().flatten();
            let native = all.filter(|(_, text)| text.contains("BMMA.168256.AND.POPC"));
            assert!(native.count() == 64 || kernels.is_empty(), "{target}");
        }
        for target in ["sm_80", "sm_90", "sm_90a", "sm_100a"] {
            compiles(Vendor::Nvidia, PANELS_SOURCE, target);
            compiles(Vendor::Nvidia, B1_SOURCE, target);
        }
        for target in ["gfx90a", "gfx942"] {
            compiles(Vendor::Amd, PANELS_SOURCE, target);
        }
        let error = gpu::compile(
            Vendor::Nvidia,
            "__global__ void f() { missing(); }",
            Some("sm_80"),
        )
        .unwrap_err();
        assert!(
            error.to_string().contains("\"missing\" is undefined"),
            "{error}"
        );
    });
}
