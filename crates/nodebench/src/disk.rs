//! disk-benchmark: fio on block devices, or on a file in a directory.

use crate::parameter::{Kind, choice, count, switch, text};
use crate::tool::Tool;
use crate::{Benchmark, Body, NodeInfo, Parameter, Quantity, Run, Settings, entry_for_rank};
use anyhow::{Context, Result, bail, ensure};
use rand::{Rng, SeedableRng, rngs::StdRng};
use record::Better::{Higher, Lower};
use rustix::fs::{Mode, OFlags};
use serde_json::Value;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each test's name, and fio's for its pattern.
const TESTS: [(&str, &str); 6] = [
    ("seq_read", "read"),
    ("seq_write", "write"),
    ("seq_readwrite", "rw"),
    ("rand_read", "randread"),
    ("rand_write", "randwrite"),
    ("rand_readwrite", "randrw"),
];
const COMMON: &str = "--randrepeat=1 --thread=1 --ioengine=libaio --direct=1 --norandommap=1 --lat_percentiles=1 \
                      --group_reporting=1 --rwmixread=80 --allow_file_create=0 --output-format=json";
const MEBIBYTE: usize = 1 << 20;

macro_rules! parameters {
    ($($test:literal $runtime:literal $jobs:literal),*) => {&[
        text("block_devices", "", "block devices, or directories to make a file in; they are dealt to the processes").list(),
        Parameter::new("file_size", Kind::Integer(1 << 20, 1 << 48), "1073741824", "the bytes of the file in a directory"),
        switch("enable_seq_precond", "first write the whole target twice"),
        count("rand_precond_time", "0", "first write at random for this many seconds"),
        choice("verify", &["md5", "crc64", "crc32c", "crc32c-intel", "crc32", "crc16", "crc7", "xxhash", "sha512", "sha256", "sha1"], "", "fio's check of what was written; tests that write then have one job"),
        count("numa", "", "the NUMA node to run on; NUMA_NODES has one for each process"),
        $(
            count(concat!($test, "_runtime"), $runtime, "seconds; 0 leaves the test out"),
            count(concat!($test, "_ramp_time"), "10", "seconds before those"),
            Parameter::new(concat!($test, "_iodepth"), Kind::Integer(1, 65536), "64", "requests in flight for each job"),
            Parameter::new(concat!($test, "_numjobs"), Kind::Integer(1, 4096), $jobs, "jobs"),
        )*
    ]};
}

pub const BENCHMARK: Benchmark = Benchmark {
    name: "disk-benchmark",
    about: "a disk's rate and latency, through fio",
    parameters: parameters!(
        "seq_read" "60" "1", "seq_write" "0" "1", "seq_readwrite" "0" "1",
        "rand_read" "60" "4", "rand_write" "0" "4", "rand_readwrite" "0" "4"
    ),
    body: Body {
        lacks,
        names_devices: true,
        ..Body::new(seconds, run)
    },
};

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    let none = settings.get::<Vec<String>>("block_devices").is_empty();
    none.then(|| "block_devices is empty".to_owned())
        .or(node.lacks_tool("fio"))
}

fn seconds(settings: &Settings) -> f64 {
    1.0 + tests(settings)
        .iter()
        .map(|test| test.seconds as f64)
        .sum::<f64>()
}

/// One run of fio.
struct Test {
    name: &'static str,
    pattern: &'static str,
    flags: String,
    seconds: u64,
}

impl Test {
    fn writes(&self) -> bool {
        !self.pattern.ends_with("read")
    }

    fn block_bytes(&self) -> usize {
        if self.name.starts_with("seq") {
            128 << 10
        } else {
            4 << 10
        }
    }
}

fn tests(settings: &Settings) -> Vec<Test> {
    let mut tests = Vec::new();
    if settings.get("enable_seq_precond") {
        let flags = "--iodepth=64 --numjobs=1 --loops=2".to_owned();
        tests.push(Test {
            name: "seq_precond",
            pattern: "write",
            flags,
            seconds: 600,
        });
    }
    if let seconds @ 1.. = settings.get("rand_precond_time") {
        let flags = format!("--iodepth=64 --numjobs=4 --time_based=1 --runtime={seconds}s");
        tests.push(Test {
            name: "rand_precond",
            pattern: "randwrite",
            flags,
            seconds,
        });
    }
    for (name, pattern) in TESTS {
        let [runtime, ramp, depth, jobs]: [u64; 4] = ["runtime", "ramp_time", "iodepth", "numjobs"]
            .map(|key| settings.get(&format!("{name}_{key}")));
        let flags = format!(
            "--iodepth={depth} --numjobs={jobs} --time_based=1 --runtime={runtime}s --ramp_time={ramp}s"
        );
        tests.extend((runtime > 0).then_some(Test {
            name,
            pattern,
            flags,
            seconds: runtime + ramp,
        }));
    }
    tests
}

/// An unnamed file, which no crash can leave behind, full of data that does not compress.
fn file_in(folder: &Path, bytes: usize) -> Result<File> {
    let free = rustix::fs::statvfs(folder).map(|space| space.f_bavail * space.f_frsize)?;
    ensure!(
        bytes as u64 <= free,
        "file_size is {bytes}, and {free} bytes are free"
    );
    let (mut file, mut block, mut rng) = (
        tempfile::tempfile_in(folder)?,
        vec![0; MEBIBYTE],
        StdRng::seed_from_u64(0),
    );
    for _ in 0..bytes / MEBIBYTE {
        rng.fill_bytes(&mut block);
        file.write_all(&block)?;
    }
    file.sync_all()?;
    Ok(file)
}

/// Opens a device that may be overwritten, so that nothing can mount it meanwhile.
fn claim(device: &Path) -> Result<File> {
    let claimed = match rustix::fs::open(
        device,
        OFlags::RDWR | OFlags::EXCL | OFlags::CLOEXEC,
        Mode::empty(),
    ) {
        Err(rustix::io::Errno::BUSY) => bail!("it is mounted or in use, so it will not be written"),
        opened => File::from(opened?),
    };
    let blkid = which::which("blkid").unwrap_or("/sbin/blkid".into());
    let probe = Command::new(blkid)
        .args(["--probe", "--"])
        .arg(device)
        .output()
        .context("cannot start blkid")?;
    // 2 means that nothing was recognised, or with a message, that nothing could be read.
    let found = String::from_utf8_lossy(&[probe.stdout, probe.stderr].concat())
        .trim()
        .to_owned();
    let is_blank = probe.status.code() == Some(2) && found.is_empty();
    // A blank partition has an entry in its disk's table, and nothing else.
    let only_an_entry = probe.status.success()
        && !["TYPE=", "PTTYPE="]
            .iter()
            .any(|tag| found.contains(&format!(" {tag}")));
    ensure!(
        is_blank || only_an_entry,
        "it holds a file system or partitions, so it will not be written: {found}"
    );
    Ok(claimed)
}

fn run(run: &mut Run) -> Result<()> {
    if let Some(node) = entry_for_rank("NUMA_NODES", run.rank)?.or(run.settings.get("numa")) {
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

fn measure(run: &mut Run, target: &Path) -> Result<()> {
    let (kind, mut tests) = (target.metadata()?.file_type(), tests(run.settings));
    let disk = target
        .file_name()
        .map_or("root".into(), |name| name.to_string_lossy());
    let file = if kind.is_dir() {
        file_in(target, run.settings.get("file_size"))?
    } else if !kind.is_block_device() {
        bail!("it is neither a block device nor a directory");
    } else if run.flags.allow_raw_writes && tests.iter().any(Test::writes) {
        claim(target)?
    } else {
        for test in tests.extract_if(.., |test| test.writes()) {
            run.skip(
                &format!("{disk}_{}", test.name),
                "writing to a block device needs --allow-raw-writes",
            );
        }
        File::open(target)?
    };
    for test in tests {
        let mut fio = Command::new("fio");
        // fio gives meanings to colons and dollars in a name. This one has none.
        fio.arg(format!(
            "--filename=/proc/{}/fd/{}",
            std::process::id(),
            file.as_raw_fd()
        ));
        fio.args([
            format!("--name={}", test.name),
            format!("--rw={}", test.pattern),
            format!("--bs={}", test.block_bytes()),
        ]);
        fio.args(COMMON.split(' ')).args(test.flags.split(' '));
        match run.settings.get::<Option<String>>("verify") {
            _ if !test.writes() => fio.arg("--readonly"),
            None => &mut fio,
            // Two writes to one block at once would fail the check on a healthy disk.
            Some(check) => fio.arg(format!("--verify={check}")).args([
                "--verify_state_save=0",
                "--norandommap=0",
                "--numjobs=1",
            ]),
        };
        let output = Tool::start(&mut fio)?.finish(None)?;
        report(run, &format!("{disk}_{}", test.name), test.pattern, &output)
            .context("fio's output is not understood")?;
        run.fact(&format!("{disk}_{}_bs", test.name), test.block_bytes());
    }
    Ok(())
}

fn report(run: &mut Run, name: &str, pattern: &str, output: &str) -> Option<()> {
    // Notes may stand before and after the JSON.
    let mut values =
        serde_json::Deserializer::from_str(&output[output.find('{')?..]).into_iter::<Value>();
    let all = values.next()?.ok()?;
    for direction in ["read", "write"] {
        let side = &all["jobs"][0][direction];
        // A direction that the test does not use has no figure, where SuperBench gives 0. Verifying reads too.
        if side["total_ios"].as_u64()? == 0
            || !(pattern.ends_with(direction) || pattern.ends_with("rw"))
        {
            continue;
        }
        run.figure(
            format!("{name}_{direction}_iops"),
            side["iops"].as_f64()?,
            Quantity("rate", "IOPS", Higher),
        );
        for percent in [95.0, 99.0, 99.9] {
            let latency = side["lat_ns"]["percentile"][format!("{percent:.6}")].as_f64()?;
            run.figure(
                format!("{name}_{direction}_lat_ns_{percent:.1}"),
                latency,
                Quantity("latency", "ns", Lower),
            );
        }
    }
    Some(())
}
