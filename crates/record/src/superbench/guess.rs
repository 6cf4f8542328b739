//! What SuperBench's own names say of their figures, for files that come without tags.

use super::Name;
use crate::{Better, Role, Subject, Tags};
use regex_lite::Regex;
use std::sync::LazyLock;

const LOWER_IS_BETTER: [&str; 9] = [
    "time", "times", "steptime", "lat", "latency", "overhead", "cost", "x", "abort",
];
const HIGHER_IS_BETTER: [&str; 14] = [
    "bw",
    "algbw",
    "busbw",
    "bandwidth",
    "flops",
    "iops",
    "throughput",
    "rate",
    "pass",
    "ib",
    "fp16",
    "fp32",
    "fp64",
    "tc",
];
/// The starts of the names of benchmarks whose ranks are not GPUs.
const WITHOUT_GPUS: [&str; 5] = ["cpu-", "disk-", "ib-", "tcp-", "sparkler"];
/// What follows the peer's name in tcp-connectivity's metrics.
const CONNECTIVITY: [(&str, Role); 6] = [
    ("success_rate", Role::Check),
    ("successed_count", Role::Fact),
    ("failed_count", Role::Fact),
    ("time_min", Role::Tail),
    ("time_max", Role::Tail),
    ("time_avg", Role::Tail),
];

/// Which way a metric improves, if a word of its name says.
pub fn guess_direction(name: &Name) -> Option<Better> {
    let metric = name.metric.to_lowercase();
    let words: Vec<&str> = metric.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    if words.iter().any(|word| LOWER_IS_BETTER.contains(word)) {
        Some(Better::Lower)
    } else if words.iter().any(|word| HIGHER_IS_BETTER.contains(word)) {
        Some(Better::Higher)
    } else {
        None
    }
}

/// Whether a metric ends in an extreme, or in a percentile such as `_99.9` or `_99%`.
fn is_tail(metric: &str) -> bool {
    static TAIL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^9\d(\.\d+)?%?$").expect("the pattern is valid"));
    match metric.rsplit_once('_') {
        Some((rest, "min" | "max" | "avg")) => rest.ends_with("_time"),
        Some((_, last)) => last.starts_with('9') && TAIL.is_match(last),
        None => false,
    }
}

/// Sets the tags that a name implies.
pub fn guess_tags(name: &Name, tags: &mut Tags) {
    if !WITHOUT_GPUS
        .iter()
        .any(|start| name.benchmark.starts_with(start))
    {
        tags.subject = Subject::ProcessGpu;
    }
    if name.is_monitor() || (name.benchmark.starts_with("gpu-burn") && name.metric == "time") {
        tags.role = Role::Fact;
    } else if is_tail(name.metric) {
        tags.role = Role::Tail;
    }

    if name.benchmark.starts_with("tcp-") {
        for (family, role) in CONNECTIVITY {
            if let Some(peer) = name
                .metric
                .strip_suffix(family)
                .and_then(|rest| rest.strip_suffix('_'))
            {
                tags.role = role;
                tags.subject = Subject::Peer(peer.to_owned());
                tags.family = Some(family.to_owned());
            }
        }
    }
    // nccl-bw's metrics are `<operation>_<bytes>_<kind>`.
    if let [operation, bytes, kind] = name.metric.split('_').collect::<Vec<_>>()[..]
        && let Ok(bytes) = bytes.parse()
        && tags.family.is_none()
    {
        tags.sweep = Some(crate::Sweep {
            line: format!("{operation} {kind}"),
            bytes,
        });
    }
}
