//! cpu-gemm, cpu-burn and cpu-hpl, with faults planted in the BLAS and in memory.

use record::{Part, Record, Suspect};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use testkit::driver::{WorkDir, eventually};

fn command(dir: &WorkDir, arguments: &str) -> Command {
    dir.command(&format!("benchmark run {arguments} --json record.json"))
}

fn value(record: &Record, case: &str) -> f64 {
    let figure = record.results.iter().find(|figure| figure.case == case);
    figure.expect(case).value
}

/// The share of the available memory that is about so many MB.
fn share(megabytes: f64) -> String {
    let available = hardware::machine::available_memory() as f64;
    format!("{:.4}%", 1e8 * megabytes / available)
}

fn two_cpus() -> Option<[usize; 2]> {
    let cpus = hardware::allowed_cpus().first_chunk().copied();
    if cpus.is_none() {
        testkit::skipped("a faulty core: it needs two CPUs");
    }
    cpus
}

#[test]
fn a_nodes_rate_is_the_sum_of_its_cores_with_or_without_a_blas() {
    let Some([a, b]) = two_cpus() else { return };
    let dir = WorkDir::new("");
    let mut gemm = command(
        &dir,
        &format!("cpu-gemm duration=1 size=99 cores=[{a},{b}]"),
    );
    let outcome = dir.finish(gemm.env("SHAKEDOWN_BLAS", "builtin"));
    let record = outcome.ended(0);
    assert!(record.warnings[0].contains("no BLAS is in use"));
    for precision in ["fp64", "fp32"] {
        let of = |cpu| value(record, &format!("{precision}_core_{cpu}_flops"));
        assert_eq!(value(record, &format!("{precision}_flops")), of(a) + of(b));
    }

    // Each of this library's products takes 0.2 s.
    let Some(blas) = testkit::faulty_blas(&dir.path("")) else {
        return;
    };
    gemm.env("SHAKEDOWN_BLAS", blas).env("FAULT", "slow:absent");
    let expected = 2.0 * 2.0 * 99_f64.powi(3) / 0.2 / 1e9;
    let ratio = value(dir.finish(&mut gemm).ended(0), "fp64_flops") / expected;
    assert!((0.9..=1.0).contains(&ratio), "{ratio}");
}

#[test]
fn a_core_that_computes_wrongly_is_named_and_gives_no_rate() {
    let dir = WorkDir::new("");
    let (Some([a, b]), Some(blas)) = (two_cpus(), testkit::faulty_blas(&dir.path(""))) else {
        return;
    };
    let burn = "cpu-burn loads=[products]";
    for (benchmark, cpu) in [("cpu-gemm size=64", a), (burn, a), (burn, b)] {
        let mut faulty = command(&dir, &format!("{benchmark} duration=1 cores=[{a},{b}]"));
        faulty.env("SHAKEDOWN_BLAS", &blas);
        let outcome = dir.finish(faulty.env("FAULT", format!("core:{cpu}")));
        let record = outcome.ended(1);
        let host = hardware::machine::host_name();
        let parts = Vec::from_iter(record.suspects().into_iter().map(|one| one.part));
        assert_eq!(parts, [Part::Core { host, cpu }]);
        assert!(record.results.is_empty());
    }
}

#[test]
fn a_sound_node_passes_every_load_and_shows_its_worst_interval() {
    let dir = WorkDir::new("");
    let arguments = format!("cpu-burn duration=1 memory={}", share(100.0));
    let outcome = dir.finish(&mut command(&dir, &arguments));
    let record = outcome.ended(0);
    assert_eq!(record.facts()["errors"], 0.0);
    assert!((80.0..110.0).contains(&record.facts()["memory_mib"]));
    for name in [
        "products_flops",
        "integer_iops",
        "vector_flops",
        "memory_bw",
    ] {
        let worst = value(record, &format!("{name}_worst"));
        for other in ["", "_first", "_last"] {
            assert!(0.0 < worst && worst <= value(record, &format!("{name}{other}")));
        }
    }
}

/// The start of a process's greatest mapping that it may write and that is no file's.
fn greatest_mapping(process: u32) -> Option<u64> {
    let maps = std::fs::read_to_string(format!("/proc/{process}/maps")).ok()?;
    let mut ranges = Vec::new();
    for line in maps.lines() {
        if let [range, "rw-p", _, _, "0"] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let (start, end) = range.split_once('-')?;
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            ranges.push((end - start, start));
        }
    }
    let (length, start) = ranges.into_iter().max()?;
    (length > 300_000_000).then_some(start + length / 2)
}

#[test]
fn a_flipped_bit_is_named_by_its_address() {
    let dir = WorkDir::new("");
    let cpu = hardware::allowed_cpus()[0];
    let memory = share(400.0);
    let arguments = format!("cpu-burn duration=3 loads=[memory] cores=[{cpu}] memory={memory}");
    let mut burn = command(&dir, &arguments);
    burn.env("SHAKEDOWN_BLAS", "builtin").stdout(Stdio::null());
    let mut burn = burn.spawn().unwrap();
    eventually(|| greatest_mapping(burn.id()).is_some());
    let middle = greatest_mapping(burn.id()).unwrap();
    let path = format!("/proc/{}/mem", burn.id());
    let memory = File::options().read(true).write(true).open(path).unwrap();

    // A flip is lost if its chunk is just being rewritten, so there are three, far apart.
    let addresses = [0, 1, 2].map(|step| middle + step * 40_000_008);
    for address in addresses {
        let mut byte = [0];
        eventually(|| {
            let mut word = [0; 8];
            memory.read_exact_at(&mut word, address).unwrap();
            byte[0] = word[0] ^ 0x10;
            word != [0; 8]
        });
        memory.write_all_at(&byte, address).unwrap();
    }
    assert_eq!(burn.wait().unwrap().code(), Some(1));
    let record = record::read(&dir.path("record.json")).unwrap();
    let is_planted = |suspect: &Suspect| {
        let names = |address| suspect.evidence.contains(&format!("address {address:#x}"));
        matches!(suspect.part, Part::Memory { .. }) && addresses.into_iter().any(names)
    };
    let suspects = record.suspects();
    assert!(
        !suspects.is_empty() && suspects.iter().all(is_planted),
        "{suspects:?}"
    );
    assert!(record.results.is_empty());
}

#[test]
fn superbenchs_cpu_hpl_gives_its_metrics() {
    let dir = WorkDir::new(
        "cpu-hpl: {modes: [{name: local}], parameters: {cpu_arch: zen3, problemSize: 600, blockSize: 64, coreCount: 96}}",
    );
    dir.run("").printed(0);
    let line = &dir.summary()[0];
    let of = |name: &str| line[&format!("cpu-hpl/{name}")].as_f64().unwrap();
    assert_eq!((of("return_code"), of("tests_pass")), (0.0, 1.0));
    assert!((of("throughput") * of("time") - 0.14454).abs() < 1e-6);
}
