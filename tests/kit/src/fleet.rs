//! Folders of invented records, for fleets that no test could run.

use crate::driver::WorkDir;
use serde_json::{Value, json};

/// A rate in GB/s of one node.
pub fn of_host(case: &str, host: &str, value: f64) -> Value {
    json!({
        "case": case, "metric": "bandwidth", "unit": "GB/s", "better": "higher", "value": value,
        "role": "headline", "of": {"host": host},
    })
}

/// A job's record.
pub fn record(benchmark: &str, hosts: &[String], results: Vec<Value>) -> Value {
    json!({
        "schema": 1, "benchmark": benchmark, "job": {"ranks": hosts.len(), "hosts": hosts},
        "topology": {"source": "none"}, "results": results,
    })
}

/// The hosts `n1` to `n<count>`.
pub fn hosts(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("n{number}")).collect()
}

/// Writes `FOLDER/stream.json`, in which the case `triad` has this value for each host's number.
pub fn stream(dir: &WorkDir, folder: &str, hosts: &[String], value: impl Fn(usize) -> f64) {
    let figures = (1..)
        .zip(hosts)
        .map(|(number, host)| of_host("triad", host, value(number)));
    let text = record("stream", hosts, figures.collect()).to_string();
    dir.write(&format!("{folder}/stream.json"), &text);
}

/// Writes a node's description.
pub fn describe(dir: &WorkDir, folder: &str, host: &str, gibibytes: f64, bios: &str) {
    let info = json!({
        "hostname": host, "memory_bytes": (gibibytes * f64::from(1 << 30)) as u64, "kernel": "6.1",
        "system": {"bios_version": bios},
    });
    dir.write(&format!("{folder}/{host}/sys_info.json"), &info.to_string());
}
