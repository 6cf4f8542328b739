//! The fields of a record's `details` that generic code reads, each behind a typed method.

use crate::{Check, Fields, Record, Suspect, format1, json, plain};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The check that makes a program exit with status 1 when it has named a suspect.
const SUSPECTS_CHECK: &str = "suspects";
/// Parameters that differ between runs of one thing.
const INCIDENTAL_PARAMETERS: [&str; 2] = ["hostfile", "run_count"];

/// A field's value, if it is there and has this type.
pub(crate) fn detail<T: DeserializeOwned>(details: &Fields, key: &str) -> Option<T> {
    T::deserialize(details.get(key)?).ok()
}

/// Figures between all pairs of nodes, from row to column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairMap {
    /// The nodes, in the order of the rows.
    pub hosts: Vec<String>,
    /// The nodes that a row or a column spans. A cell has their worst pair.
    pub per_cell: usize,
    /// In GB/s.
    pub bandwidth: Vec<Vec<Option<f32>>>,
    /// In µs.
    pub latency: Vec<Vec<Option<f32>>>,
}

/// The way that MPI's messages took on some nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transport {
    /// Such as `TCP`, `shared memory` or `RDMA (mlx5_0)`.
    pub name: String,
    /// The nodes, as a host list.
    pub hosts: String,
    /// The record's warning, if the nodes have a better way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// A folder or block device that was tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    /// Its full path.
    pub path: String,
    /// Where its file system is mounted. It is empty for a block device.
    pub mount: String,
    /// The type of that file system.
    #[serde(rename = "type")]
    pub kind: String,
}

impl std::fmt::Display for Storage {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.mount.is_empty() {
            return out.write_str(&self.path);
        }
        write!(out, "{}, on {} at {}", self.path, self.kind, self.mount)
    }
}

impl Record {
    /// The folders and block devices that were tested.
    pub fn storage(&self) -> Vec<Storage> {
        detail(&self.details, "storage").unwrap_or_default()
    }

    /// Adds to the [`Self::storage`].
    pub fn add_storage(&mut self, storage: &Storage) {
        let mut all = self.storage();
        all.push(storage.clone());
        self.set_detail("storage", all);
    }

    /// The transports that MPI took. The first releases did not look.
    pub fn transports(&self) -> Vec<Transport> {
        detail(&self.details, "transports").unwrap_or_default()
    }

    /// Sets the [`Self::transports`].
    pub fn set_transports(&mut self, transports: &[Transport]) {
        self.set_detail("transports", transports);
    }

    /// Sets a field that is particular to the benchmark.
    pub fn set_detail(&mut self, key: &str, value: impl Serialize) {
        self.details.insert(key.to_owned(), json!(value));
    }

    /// The parts that the benchmark blames.
    pub fn suspects(&self) -> Vec<Suspect> {
        detail(&self.details, "suspects").unwrap_or_default()
    }

    /// Whether the benchmark looked for suspects, whether or not it found any.
    pub fn has_search_for_suspects(&self) -> bool {
        self.details.contains_key("suspects")
    }

    /// Records the parts that the benchmark blames. If there are any, [`Self::passed`] is false.
    pub fn set_suspects(&mut self, suspects: &[Suspect]) {
        self.set_detail("suspects", suspects);
        self.check(SUSPECTS_CHECK, suspects.first().map(Suspect::line));
    }

    /// The failed checks that put the figures in doubt. A suspect does not.
    pub fn failures(&self) -> Vec<&Check> {
        let names_suspects = !self.suspects().is_empty();
        let mut failures: Vec<&Check> = self.checks.iter().filter(|check| !check.passed).collect();
        if names_suspects {
            failures.retain(|check| check.name != SUSPECTS_CHECK);
        }
        failures
    }

    /// The warnings that say that a placement flatters, or that a figure is not plausible.
    pub fn cautions(&self) -> Vec<String> {
        detail(&self.details, "cautions").unwrap_or_default()
    }

    /// Adds one of the [`Self::cautions`].
    pub fn add_caution(&mut self, caution: &str) {
        let mut cautions = self.cautions();
        cautions.push(caution.to_owned());
        self.set_detail("cautions", cautions);
    }

    /// What a search for suspects could not judge. Each keeps a verdict from being an all-clear.
    pub fn blind_spots(&self) -> Vec<String> {
        detail(&self.details, "blind_spots").unwrap_or_default()
    }

    /// Adds one of the [`Self::blind_spots`].
    pub fn add_blind_spot(&mut self, text: &str) {
        let mut all = self.blind_spots();
        all.push(text.to_owned());
        self.set_detail("blind_spots", all);
    }

    /// Says that a network benchmark's ranks were all on one machine.
    pub fn set_on_one_machine(&mut self) {
        self.set_detail("one_machine", true);
    }

    /// Whether a network benchmark's traffic crossed no network.
    pub fn is_on_one_machine(&self) -> bool {
        detail(&self.details, "one_machine").unwrap_or_else(|| format1::is_on_one_machine(self))
    }

    /// The numbers of a suite's summary that are no measurements. They stand even if the run fails.
    pub fn facts(&self) -> IndexMap<String, f64> {
        detail(&self.details, "facts").unwrap_or_default()
    }

    /// Adds one of the [`Self::facts`].
    pub fn add_fact(&mut self, name: &str, value: usize) {
        self.details.entry("facts").or_insert(json!({}))[name] = json!(value);
    }

    /// The figures between all pairs of nodes, if the benchmark has them.
    pub fn pair_map(&self) -> Option<PairMap> {
        detail(&self.details, "map")
    }

    /// Sets the [`Self::pair_map`].
    pub fn set_pair_map(&mut self, map: &PairMap) {
        self.set_detail("map", map);
    }

    /// Says that buffers lived elsewhere than on the host.
    pub fn set_device(&mut self, device: &str) {
        self.set_detail("device", device);
    }

    /// Names the algorithm or kernel, for a benchmark that has several.
    pub fn set_method(&mut self, method: &str) {
        self.set_detail("method", method);
    }

    /// Records the value of every parameter of a node benchmark.
    pub fn set_parameters(&mut self, parameters: &Fields) {
        self.set_detail("parameters", parameters);
    }

    /// What must agree for two records' figures to mean the same, as names and values.
    pub fn conditions(&self) -> Vec<(String, String)> {
        let device = detail(&self.details, "device").unwrap_or("host".to_owned());
        let method = detail(&self.details, "method").unwrap_or("none".to_owned());
        let mut conditions = vec![
            ("ranks".to_owned(), self.job.ranks.to_string()),
            ("nodes".to_owned(), self.job.hosts.len().to_string()),
            ("device".to_owned(), device),
            ("method".to_owned(), method),
        ];
        let parameters: Fields = detail(&self.details, "parameters").unwrap_or_default();
        for (name, value) in parameters {
            if !INCIDENTAL_PARAMETERS.contains(&name.as_str()) {
                conditions.push((name, plain(&value)));
            }
        }
        conditions
    }
}
