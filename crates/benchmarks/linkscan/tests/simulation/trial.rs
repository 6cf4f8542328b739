//! Scans of machines with random faults, and how many of those they name.

use super::{Device, Machine, Routing, Shape};
use getranks::forwarding::Tables;
use getranks::{hostlist, topology};
use linkscan::{Coverage, Declared, Detail, Groups, Peers, Request};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use record::{Part, Suspect};
use std::time::Instant;

/// What a scan is told of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Given {
    Routes,
    Cables,
    Outline,
    Nothing,
}

#[derive(Debug)]
pub struct Outcome {
    pub suspects: Vec<Suspect>,
    pub peers: Vec<Peers>,
    pub coverage: Coverage,
    pub groups: Option<Groups>,
    pub rounds: usize,
    pub loaded_leaves: usize,
    pub unsettled_pairs: usize,
    /// The rounds' time, and the real time that rank 0 spent thinking.
    pub seconds: f64,
}

impl Outcome {
    pub fn titles(&self) -> Vec<String> {
        self.suspects.iter().map(Suspect::title).collect()
    }
}

impl Machine {
    pub fn names(&self) -> Vec<String> {
        self.job.iter().map(|host| format!("n{host}")).collect()
    }

    pub fn scan(&mut self, given: Given) -> Outcome {
        self.scan_with(given, |_| {})
    }

    /// `change` may alter the default request.
    pub fn scan_with(&mut self, given: Given, change: impl FnOnce(&mut Request)) -> Outcome {
        let names = self.names();
        self.scan_as(&names, given, change)
    }

    /// The same when the job's hosts have these names.
    pub fn scan_as(
        &mut self,
        names: &[String],
        given: Given,
        change: impl FnOnce(&mut Request),
    ) -> Outcome {
        let (text, detail) = match given {
            Given::Routes | Given::Cables => (self.ibnetdiscover(), Detail::Cables),
            Given::Outline | Given::Nothing => (self.topology_conf(), Detail::Outline),
        };
        let mut fabric = topology::parse(&text).unwrap().fabric;
        let mut declared = None;
        let mut tables = None;
        if given != Given::Nothing {
            fabric = fabric.for_job(names).unwrap();
            if given == Given::Routes {
                tables = Some(Tables::parse(&self.dump_fts(), &fabric).unwrap());
            }
            declared = Some(Declared {
                fabric: &fabric,
                detail,
                tables: tables.as_ref(),
            });
        }
        let mut request = Request {
            hosts: names,
            declared,
            tolerance: 0.15,
            most_rounds: None,
            all_pairs: false,
        };
        change(&mut request);

        self.seconds = 0.0;
        self.modelling = Default::default();
        let start = Instant::now();
        let diagnosis = linkscan::scan(request, self);
        Outcome {
            seconds: self.seconds + (start.elapsed() - self.modelling).as_secs_f64(),
            rounds: diagnosis.scan.rounds(),
            groups: diagnosis.scan.groups().cloned(),
            suspects: diagnosis.suspects,
            peers: diagnosis.peers,
            coverage: diagnosis.coverage,
            loaded_leaves: diagnosis.loaded_leaves,
            unsettled_pairs: diagnosis.unsettled_pairs,
        }
    }

    /// Slows hosts to between 25% and 75%, and cables and switches to 50%. No two faults share a
    /// leaf or a spine, since one would hide the other.
    fn plant(&mut self) -> Vec<Fault> {
        let shape = self.shape;
        let mut leaves: Vec<usize> = (0..shape.pods * shape.leaves).collect();
        leaves.shuffle(&mut self.rng);
        let count = self.rng.random_range(1..=(leaves.len() / 2).min(10));
        let mut faults = Vec::new();
        let mut spines = Vec::new();
        let mut has_slow_spine = false;
        for &number in &leaves[..count] {
            let leaf = Device::Leaf(number);
            let spine = *self.above(leaf).choose(&mut self.rng).unwrap();
            let fault = match self.rng.random_range(0..10) {
                _ if spines.contains(&spine) => continue,
                0..4 => {
                    let mut hosts = self.job.clone();
                    hosts.retain(|host| host / shape.hosts == number);
                    Fault::Device(Device::Host(*hosts.choose(&mut self.rng).unwrap()))
                }
                4 => Fault::Device(leaf),
                // Adaptive routing hides these two from a scan, as a test of their own shows.
                5 | 6 if self.routing == Routing::Adaptive => continue,
                5 if !has_slow_spine => Fault::Device(spine),
                6 if shape.pods > 1 => {
                    Fault::Cable(spine, *self.above(spine).choose(&mut self.rng).unwrap())
                }
                _ => Fault::Cable(leaf, spine),
            };
            match fault {
                Fault::Device(host @ Device::Host(_)) => {
                    let factor = self.rng.random_range(0.25..1.0_f64).min(0.75);
                    self.slow_device(host, factor);
                }
                Fault::Device(switch) => self.slow_device(switch, 0.5),
                Fault::Cable(lower, upper) => self.slow_cable(lower, upper, 0.5),
            }
            has_slow_spine |= fault == Fault::Device(spine);
            spines.push(spine);
            faults.push(fault);
        }
        faults
    }

    /// Whether a name in a suspect stands for a switch. Without routes that is a list, or a name
    /// that the outline or the scan has given.
    fn is_named(&self, name: &str, device: Device, groups: Option<&Groups>) -> bool {
        let other_name = match (device, groups) {
            (Device::Leaf(leaf), Some(_)) => format!("group{}", leaf + 1),
            (Device::Spine(_), Some(_)) | (Device::Core(_), _) => "top".to_owned(),
            (Device::Spine(spine), None) => format!("pod{}", spine / self.shape.spines),
            _ => String::new(),
        };
        name == other_name
            || hostlist::expand(name)
                .unwrap()
                .contains(&device.to_string())
    }

    fn is_match(&self, part: &Part, fault: Fault, groups: Option<&Groups>) -> bool {
        match (part, fault) {
            (Part::Host { host }, Fault::Device(device)) => *host == device.to_string(),
            (Part::Switch { name }, Fault::Device(device)) => self.is_named(name, device, groups),
            (Part::Link { from, to, .. }, Fault::Cable(lower, upper)) => {
                self.is_named(from, lower, groups) && self.is_named(to, upper, groups)
            }
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Device(Device),
    Cable(Device, Device),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub planted: usize,
    pub found: usize,
    pub named: usize,
    pub right: usize,
}

impl Counts {
    pub fn precision(&self) -> f64 {
        self.right as f64 / self.named as f64
    }

    pub fn recall(&self) -> f64 {
        self.found as f64 / self.planted as f64
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub hosts: Counts,
    pub network: Counts,
    /// The suspects on healthy machines.
    pub false_alarms: usize,
    pub most_rounds: usize,
    pub most_seconds: f64,
    pub least_coverage: f64,
}

/// Scans a machine for each seed. Every fifth is healthy, and every second has 1% of its hosts down
/// and 1% of its figures disturbed.
pub fn trial(shape: Shape, routing: Routing, given: Given, seeds: std::ops::Range<u64>) -> Score {
    let mut score = Score {
        least_coverage: 1.0,
        ..Score::default()
    };
    for seed in seeds {
        let mut machine = Machine::new(shape, routing, seed);
        if seed % 2 == 1 {
            machine.disturbance = 0.01;
            for _ in 0..machine.job.len().div_ceil(100) {
                let down = machine.rng.random_range(0..machine.job.len());
                machine.job.remove(down);
            }
        }
        let faults = if seed % 5 == 4 {
            Vec::new()
        } else {
            machine.plant()
        };
        let outcome = machine.scan(given);
        let groups = outcome.groups.as_ref().filter(|_| given == Given::Nothing);
        let is_match = |suspect: &Suspect, fault| machine.is_match(&suspect.part, fault, groups);

        for &fault in &faults {
            let counts = match fault {
                Fault::Device(Device::Host(_)) => &mut score.hosts,
                _ => &mut score.network,
            };
            counts.planted += 1;
            if outcome
                .suspects
                .iter()
                .any(|suspect| is_match(suspect, fault))
            {
                counts.found += 1;
            } else {
                eprintln!("seed {seed}: missed {fault:?} of {faults:?}");
            }
        }
        for suspect in &outcome.suspects {
            let counts = match suspect.part {
                Part::Host { .. } => &mut score.hosts,
                _ => &mut score.network,
            };
            counts.named += 1;
            if faults.iter().any(|&fault| is_match(suspect, fault)) {
                counts.right += 1;
            } else {
                eprintln!("seed {seed}: wrong: {}", suspect.line());
            }
        }
        if faults.is_empty() {
            score.false_alarms += outcome.suspects.len() + outcome.unsettled_pairs;
        }
        score.most_rounds = score.most_rounds.max(outcome.rounds);
        score.most_seconds = score.most_seconds.max(outcome.seconds);
        score.least_coverage = score.least_coverage.min(outcome.coverage.crossed);
    }
    score
}
