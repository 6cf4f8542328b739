//! Real clusters' figures. Nobody labelled their faults, so the tests hold the verdict to what can
//! be counted in the files.

use crate::{diagnose, suspects};
use base::stats;
use record::{Fields, fields, json};
use std::collections::{BTreeMap, HashMap};

type Row = HashMap<String, String>;

fn rows(name: &str) -> Option<Vec<Row>> {
    let path = testkit::in_corpus(&format!("fleets/{name}"))?;
    let mut reader = csv::Reader::from_path(path).unwrap();
    Some(reader.deserialize().map(Result::unwrap).collect())
}

/// A summary that is being put together.
#[derive(Default)]
struct Lines(BTreeMap<String, Fields>);

impl Lines {
    fn line(&mut self, node: &str) -> &mut Fields {
        self.0
            .entry(node.to_owned())
            .or_insert(fields! {"node": node})
    }

    fn add_pair(&mut self, from: &str, to: &str, metric: &str, value: f64) {
        self.line(to);
        let number = self.line(from).len();
        let name = format!("ib-traffic/{metric}_{number}_0:{from}_{to}");
        self.line(from).insert(name, json!(value));
    }

    fn all(self) -> Vec<Fields> {
        self.0.into_values().collect()
    }
}

/// The step times as a summary, and how much slower than the fleet each GPU's median is.
fn gpu_times(rows: &[Row]) -> (Vec<Fields>, BTreeMap<String, f64>) {
    let mut lines = Lines::default();
    let mut times: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for row in rows {
        let node = format!("{}-{}", row["cabinet"], row["node"]);
        let gpu = &row["device"];
        let time: f64 = row["perf"].parse().unwrap();
        let runs = times.entry(format!("gpu {node}:{gpu}")).or_default();
        let name = format!("model/{}/step_time:{gpu}", runs.len());
        runs.push(time);
        lines.line(&node).insert(name, json!(time));
    }
    let median = |values: Vec<f64>| stats::interpolated(&stats::sorted(values), 0.5);
    let fleet = median(times.values().cloned().map(median).collect());
    let slowness = |(gpu, runs)| (gpu, median(runs) / fleet - 1.0);
    (lines.all(), times.into_iter().map(slowness).collect())
}

#[test]
fn fronteras_slow_gpus_are_named() {
    let Some(rows) = rows("gpu-times-frontera-resnet.csv") else {
        return;
    };
    let (lines, slowness) = gpu_times(&rows);
    assert_eq!(slowness.values().filter(|&&by| by > 0.05).count(), 20);
    let named: Vec<f64> = suspects(&lines).iter().map(|gpu| slowness[gpu]).collect();
    println!("{named:.3?}");
    assert!(named.iter().filter(|&&by| by > 0.05).count() >= 18);
    assert!(named.iter().all(|&by| by >= 0.03));
}

#[test]
fn longhorns_gpus_are_not() {
    let Some(rows) = rows("gpu-times-longhorn-bert.csv") else {
        return;
    };
    let verdict = diagnose(&gpu_times(&rows).0);
    assert!(verdict.is_clean(), "{verdict}");
}

fn nccl_pairs(rows: &[Row], test: &str, gpus: &str) -> Vec<Fields> {
    let mut lines = Lines::default();
    for row in rows {
        if row["test"] == test && row["G"] == gpus && row["N"] == "2" {
            let pair = base::hostlist::expand(&row["nodes"]).unwrap();
            if let Ok(rate) = row["avg_bus_bw_GBs"].parse() {
                lines.add_pair(&pair[0], &pair[1], "bw", rate);
            }
        }
    }
    lines.all()
}

#[test]
fn a_host_in_many_slow_pairs_is_named_and_the_alltoall_is_two_groups() {
    let Some(rows) = rows("nccl-pairs-17-nodes.csv") else {
        return;
    };
    let verdict = diagnose(&nccl_pairs(&rows, "sendrecv_perf", "4"));
    println!("{verdict}");
    assert_eq!(
        verdict.exclude_command().unwrap(),
        "sbatch --exclude=cnode2-003"
    );

    let verdict = diagnose(&nccl_pairs(&rows, "alltoall_perf", "8"));
    println!("{verdict}");
    assert!(!verdict.is_clean());
    let division = &verdict.divisions[0];
    assert!(division.contains("67 pairs") && division.contains("64 pairs"));
}

#[test]
fn a_healthy_infiniband_cluster_names_nobody() {
    let Some(path) = testkit::in_corpus("fleets/all-pairs-56-nodes.txt") else {
        return;
    };
    let mut lines = Lines::default();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        if let [from, to, latency, rate] = line.trim().split(',').collect::<Vec<_>>()[..]
            && let Ok(rate) = rate.parse()
        {
            let [from, to] = [from, to].map(|node| format!("n{node}"));
            lines.add_pair(&from, &to, "bw", rate);
            lines.add_pair(&from, &to, "lat", latency.parse().unwrap());
        }
    }
    let verdict = diagnose(&lines.all());
    println!("{verdict}");
    assert!(verdict.notes[0].starts_with("6160 figures"));
    assert!(verdict.is_clean());
}
