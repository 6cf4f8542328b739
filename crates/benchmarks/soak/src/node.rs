//! A node's own loads, which are cpu-burn and gpu-burn, and its temperatures.

use crate::declaration::{Flags, Load, TEMPERATURE};
use hardware::{Sysfs, Telemetry};
use itertools::Itertools;
use record::{Measurement, Part, Record, Role, Subject, Suspect};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// What one rank found.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub figures: Vec<Measurement>,
    pub suspects: Vec<Suspect>,
    pub warnings: Vec<String>,
}

impl Findings {
    /// Adds a figure of a part, under a name in its node's line of the summary.
    pub fn add(&mut self, mut figure: Measurement, part: Part, name: &str) {
        let value = figure.value;
        figure.details.clear();
        figure.hosts.clear();
        figure
            .set_subject(Subject::Part(part))
            .add_to_summary(name, value);
        self.figures.push(figure);
    }

    pub fn append(&mut self, mut other: Self) {
        self.figures.append(&mut other.figures);
        self.suspects.append(&mut other.suspects);
        self.warnings.append(&mut other.warnings);
    }

    pub fn blame(&mut self, part: Part, what: &str) {
        let evidence = format!("by {}, {what}", record::now());
        self.suspects.push(Suspect::new(part, evidence));
    }

    /// Runs a node benchmark. If it cannot be run at all, the node is at fault.
    fn run(&mut self, host: &str, name: &str, arguments: &[String]) -> Option<Record> {
        match nodebench::run_quietly(name, arguments) {
            Ok(record) => {
                self.warnings.extend(record.warnings.iter().cloned());
                Some(record)
            }
            Err(error) => {
                self.blame(Part::host(host), &format!("{name} failed: {error:#}"));
                None
            }
        }
    }
}

fn failure(record: &Record) -> Option<String> {
    record.failures().first()?.detail.clone()
}

fn gpu(host: &str, index: usize) -> Part {
    let host = host.to_owned();
    Part::Gpu { host, index }
}

pub fn burn_cpus(host: &str, flags: &Flags, cpus: &[usize], seconds: u64) -> Findings {
    let mut loads = Vec::new();
    if flags.loads.contains(&Load::Cpu) {
        loads.extend(["products", "integer", "vector"]);
    }
    if flags.loads.contains(&Load::Memory) {
        loads.push("memory");
    }
    let mut findings = Findings::default();
    let arguments = [
        format!("duration={seconds}"),
        format!("memory={:.4}%", 100.0 * flags.memory),
        format!("loads=[{}]", loads.join(",")),
        format!("cores=[{}]", cpus.iter().join(",")),
    ];
    let Some(record) = findings.run(host, "cpu-burn", &arguments) else {
        return findings;
    };
    for mut suspect in record.suspects() {
        suspect.part = suspect.part.renamed(|_| host.to_owned());
        findings.suspects.push(suspect);
    }
    if let Some(cause) = failure(&record)
        && findings.suspects.is_empty()
    {
        findings.blame(Part::host(host), &format!("cpu-burn failed: {cause}"));
    }
    for figure in record.results {
        if figure.role() == Some(Role::Headline) {
            let name = figure.case.clone();
            findings.add(figure, Part::host(host), &name);
        }
    }
    findings
}

pub fn burn_gpus(host: &str, flags: &Flags, seconds: u64) -> Findings {
    let mut findings = Findings::default();
    let arguments = [
        format!("time={seconds}"),
        format!("size={}", flags.gpu_size),
        "tensor_core=true".to_owned(),
    ];
    let Some(record) = findings.run(host, "gpu-burn", &arguments) else {
        return findings;
    };
    let cause = format!("gpu-burn failed: {}", failure(&record).unwrap_or_default());
    let facts = record.facts();
    if facts.get("abort") == Some(&1.0) {
        findings.blame(Part::host(host), &cause);
    }
    for (index, mut figure) in record.results.into_iter().enumerate() {
        if facts.get(&format!("gpu_{index}_pass")) == Some(&1.0) {
            let name = std::mem::replace(&mut figure.case, "gpu_flops".to_owned());
            findings.add(figure, gpu(host, index), &name);
        } else {
            findings.blame(gpu(host, index), &cause);
        }
    }
    findings
}

/// The highest temperatures until `stop` is hung up.
pub fn watch_temperatures(host: &str, stop: Receiver<()>) -> Findings {
    let gpus = Telemetry::open();
    // The CPUs' reading has no GPU's number.
    let mut highest: BTreeMap<Option<usize>, f64> = BTreeMap::new();
    loop {
        let is_last = stop.recv_timeout(SAMPLE_INTERVAL) != Err(RecvTimeoutError::Timeout);
        let mut readings = vec![(None, Sysfs::here().cpu_temperature())];
        for (index, status) in gpus.read().iter().enumerate() {
            readings.push((Some(index), status.readings.get("temperature").copied()));
        }
        for (index, celsius) in readings {
            if let Some(celsius) = celsius {
                let known = highest.entry(index).or_insert(celsius);
                *known = known.max(celsius);
            }
        }
        if is_last {
            break;
        }
    }
    let mut findings = Findings::default();
    for (index, celsius) in highest {
        let (case, part, name) = match index {
            Some(index) => (
                "gpu_temperature",
                gpu(host, index),
                format!("gpu_{index}_temperature"),
            ),
            None => (
                "cpu_temperature",
                Part::host(host),
                "cpu_temperature".to_owned(),
            ),
        };
        findings.add(TEMPERATURE.measured(case, celsius), part, &name);
    }
    findings
}
