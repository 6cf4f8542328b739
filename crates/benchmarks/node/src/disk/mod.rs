//! disk-benchmark: fio on block devices, or on a file in a directory.

mod fio;
mod target;

use crate::tool::Tool;
use crate::{Benchmark, Run};
use anyhow::{Context, Result, bail};
use declare::parameter::{Kind, choice, count, switch, text};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings};
use fio::Test;
use record::Better::{Higher, Lower};
use record::{NodeInfo, Role, Storage};
use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

const RATE: Figure = Figure::new("rate", "IOPS", Higher);
/// It only restates the rate, and so is neither scored nor compared.
const BANDWIDTH: Figure = Figure::new("bandwidth", "MB/s", Higher).with_role(Role::Fact);
const LATENCY_TAIL: Figure = Figure::new("latency", "ns", Lower).with_role(Role::Tail);

pub const BENCHMARK: Benchmark = Benchmark {
    declaration: Declaration {
        name: "disk-benchmark",
        about: "a disk's rate and latency, through fio",
        figures: &[RATE, BANDWIDTH, LATENCY_TAIL],
        needs: Needs::hardware(lacks),
        seconds,
        form: Form::Node(Node {
            names_devices: true,
            writes_devices: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const TARGETS: Parameter = text(
    "block_devices",
    "",
    "block devices, or directories to make a file in; they are dealt to the processes",
)
.list();
const FILE_SIZE: Parameter = Parameter::new(
    "file_size",
    Kind::Integer(1 << 20, 1 << 48),
    "1073741824",
    "the bytes of the file in a directory",
);
const SEQUENTIAL_PRECONDITIONING: Parameter =
    switch("enable_seq_precond", "first write the whole target twice");
const RANDOM_PRECONDITIONING: Parameter = count(
    "rand_precond_time",
    "0",
    "first write at random for this many seconds",
);
const VERIFY: Parameter = choice(
    "verify",
    &[
        "md5",
        "crc64",
        "crc32c",
        "crc32c-intel",
        "crc32",
        "crc16",
        "crc7",
        "xxhash",
        "sha512",
        "sha256",
        "sha1",
    ],
    "",
    "fio's check of what was written; tests that write then have one job",
);
const NUMA: Parameter = count(
    "numa",
    "",
    "the NUMA node to run on; NUMA_NODES has one for each process",
);

/// Lists the parameters above, and then four for each test. Only a macro can join a test's name to
/// theirs at compile time.
macro_rules! parameters {
    ($($test:literal: runtime $runtime:literal, numjobs $jobs:literal;)*) => {&[
        TARGETS,
        FILE_SIZE,
        SEQUENTIAL_PRECONDITIONING,
        RANDOM_PRECONDITIONING,
        VERIFY,
        NUMA,
        $(
            count(concat!($test, "_runtime"), $runtime, "seconds; 0 leaves the test out"),
            count(concat!($test, "_ramp_time"), "10", "seconds before those"),
            Parameter::new(
                concat!($test, "_iodepth"),
                Kind::Integer(1, 65536),
                "64",
                "requests in flight for each job",
            ),
            Parameter::new(concat!($test, "_numjobs"), Kind::Integer(1, 4096), $jobs, "jobs"),
        )*
    ]};
}

const PARAMETERS: &[Parameter] = parameters! {
    "seq_read": runtime "60", numjobs "1";
    "seq_write": runtime "0", numjobs "1";
    "seq_readwrite": runtime "0", numjobs "1";
    "rand_read": runtime "60", numjobs "4";
    "rand_write": runtime "0", numjobs "4";
    "rand_readwrite": runtime "0", numjobs "4";
};

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    if settings.get::<Vec<String>>("block_devices").is_empty() {
        return Some("block_devices is empty".to_owned());
    }
    node.lacks_tool("fio")
}

fn seconds(settings: &Settings) -> f64 {
    let tests = Test::all(settings);
    let of_tests: f64 = tests.iter().map(|test| test.seconds as f64).sum();
    1.0 + of_tests
}

fn run(run: &mut Run) -> Result<()> {
    if let Some(node) = crate::chosen_numa_node(run)? {
        hardware::bind_cpus(&crate::cpus_of(node)?)?;
    }
    let targets: Vec<PathBuf> = run.settings.get("block_devices");
    if run.rank >= targets.len() {
        run.skip(
            "disk-benchmark",
            "there are more processes than block_devices",
        );
    }
    for target in targets.iter().skip(run.rank).step_by(run.ranks) {
        measure(run, target).with_context(|| target.display().to_string())?;
    }
    Ok(())
}

/// Runs the tests on one block device or directory.
fn measure(run: &mut Run, path: &Path) -> Result<()> {
    let disk = match path.file_name() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => "root".to_owned(),
    };
    let mut tests = Test::all(run.settings);
    let kind = path.metadata()?.file_type();
    let file = if kind.is_dir() {
        target::file_in(path, run.settings.get("file_size"))?
    } else if !kind.is_block_device() {
        bail!("it is neither a block device nor a directory");
    } else if run.flags.allow_raw_writes && tests.iter().any(Test::writes) {
        target::claim(path)?
    } else {
        for test in tests.iter().filter(|test| test.writes()) {
            let reason = "writing to a block device needs --allow-raw-writes";
            run.skip(&format!("{disk}_{}", test.name), reason);
        }
        tests.retain(|test| !test.writes());
        File::open(path)?
    };

    let full_path = path.canonicalize()?;
    let mut mount = hardware::mounts::Mount::default();
    if kind.is_dir() {
        mount = hardware::mounts::holding(&full_path).unwrap_or_default();
    }
    run.record.add_storage(&Storage {
        path: full_path.display().to_string(),
        mount: mount.point,
        kind: mount.kind,
    });

    let verify: Option<String> = run.settings.get("verify");
    for test in tests {
        let mut command = test.command(&file, verify.as_deref());
        let output = Tool::start(&mut command)?.finish(None)?;
        let name = format!("{disk}_{}", test.name);
        publish(run, &name, &test, &output).context("fio's output is not understood")?;
        run.fact(&format!("{name}_bs"), test.block_bytes());
    }
    Ok(())
}

/// Records the figures in fio's output. It gives `None` if one is missing.
fn publish(run: &mut Run, name: &str, test: &Test, output: &str) -> Option<()> {
    let json = fio::json_in(output)?;
    for (direction, is_used) in [("read", test.reads()), ("write", test.writes())] {
        let results = &json["jobs"][0][direction];
        // A direction that the test does not use has no figure, where SuperBench gives 0. The count
        // alone does not tell, because verifying reads too.
        if results["total_ios"].as_u64()? == 0 || !is_used {
            continue;
        }
        let stem = format!("{name}_{direction}");
        run.figure(&format!("{stem}_iops"), results["iops"].as_f64()?, RATE);
        run.figure(
            &format!("{stem}_bw"),
            results["bw_bytes"].as_f64()? / 1e6,
            BANDWIDTH,
        );
        for percent in [95.0, 99.0, 99.9] {
            let latency = results["lat_ns"]["percentile"][format!("{percent:.6}")].as_f64()?;
            let name = format!("{stem}_lat_ns_{percent:.1}");
            run.figure(&name, latency, LATENCY_TAIL);
        }
    }
    Some(())
}
