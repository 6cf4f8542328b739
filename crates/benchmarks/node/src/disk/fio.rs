//! fio's command lines and output.

use declare::Settings;
use serde_json::Value;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::Command;

const COMMON_FLAGS: &[&str] = &[
    "--randrepeat=1",
    "--thread=1",
    "--ioengine=libaio",
    "--direct=1",
    "--norandommap=1",
    "--lat_percentiles=1",
    "--group_reporting=1",
    "--rwmixread=80",
    "--allow_file_create=0",
    "--output-format=json",
];

/// Each timed test's name, and fio's name for its pattern.
const TESTS: [(&str, &str); 6] = [
    ("seq_read", "read"),
    ("seq_write", "write"),
    ("seq_readwrite", "rw"),
    ("rand_read", "randread"),
    ("rand_write", "randwrite"),
    ("rand_readwrite", "randrw"),
];

/// One run of fio.
pub struct Test {
    pub name: &'static str,
    /// The value of `--rw`.
    pattern: &'static str,
    /// The test's own flags, with spaces between them.
    flags: String,
    /// About how long it takes.
    pub seconds: u64,
}

impl Test {
    /// The tests that were asked for, in the order in which they run.
    pub fn all(settings: &Settings) -> Vec<Self> {
        let mut tests = Vec::new();
        if settings.get("enable_seq_precond") {
            tests.push(Self {
                name: "seq_precond",
                pattern: "write",
                flags: "--iodepth=64 --numjobs=1 --loops=2".to_owned(),
                seconds: 600,
            });
        }
        let seconds: u64 = settings.get("rand_precond_time");
        if seconds > 0 {
            tests.push(Self {
                name: "rand_precond",
                pattern: "randwrite",
                flags: format!("--iodepth=64 --numjobs=4 --time_based=1 --runtime={seconds}s"),
                seconds,
            });
        }
        for (name, pattern) in TESTS {
            let setting = |key: &str| settings.get::<u64>(&format!("{name}_{key}"));
            let runtime = setting("runtime");
            if runtime == 0 {
                continue;
            }
            let ramp = setting("ramp_time");
            let flags = format!(
                "--iodepth={} --numjobs={} --time_based=1 --runtime={runtime}s --ramp_time={ramp}s",
                setting("iodepth"),
                setting("numjobs")
            );
            tests.push(Self {
                name,
                pattern,
                flags,
                seconds: runtime + ramp,
            });
        }
        tests
    }

    pub fn reads(&self) -> bool {
        !self.pattern.ends_with("write")
    }

    pub fn writes(&self) -> bool {
        !self.pattern.ends_with("read")
    }

    pub fn block_bytes(&self) -> usize {
        if self.name.starts_with("seq") {
            128 << 10
        } else {
            4 << 10
        }
    }

    /// The command that runs it on an open file. `verify` names a check of what is written.
    pub fn command(&self, file: &File, verify: Option<&str>) -> Command {
        let mut fio = Command::new("fio");
        // fio gives meanings to colons and dollars in a name. This one has none.
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        fio.arg(format!("--filename={path}"));
        fio.arg(format!("--name={}", self.name));
        fio.arg(format!("--rw={}", self.pattern));
        fio.arg(format!("--bs={}", self.block_bytes()));
        fio.args(COMMON_FLAGS).args(self.flags.split(' '));
        if !self.writes() {
            fio.arg("--readonly");
        } else if let Some(check) = verify {
            fio.arg(format!("--verify={check}"));
            // Two writes to one block at once would fail the check on a healthy disk.
            fio.args(["--verify_state_save=0", "--norandommap=0", "--numjobs=1"]);
        }
        fio
    }
}

/// The JSON in fio's output. Notes may stand before and after it.
pub fn json_in(output: &str) -> Option<Value> {
    let from_brace = &output[output.find('{')?..];
    let mut values = serde_json::Deserializer::from_str(from_brace).into_iter();
    values.next()?.ok()
}
