//! Samples of a node's load while its processes run.

use crate::config::Sampling;
use record::{Fields, fields, json};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, Networks, System};

const MEBIBYTE: f64 = (1 << 20) as f64;

pub struct Monitor(Sender<()>, JoinHandle<Option<Vec<Fields>>>);

impl Monitor {
    pub fn start(sampling: Sampling) -> Self {
        let (sender, stop) = mpsc::channel();
        Self(sender, std::thread::spawn(move || sample(sampling, &stop)))
    }

    pub fn finish(self) -> Vec<Fields> {
        drop(self.0);
        self.1.join().ok().flatten().unwrap_or_default()
    }
}

fn sample(Sampling { duration, interval }: Sampling, stop: &Receiver<()>) -> Option<Vec<Fields>> {
    let (mut system, mut networks, mut samples) =
        (System::new().ok()?, Networks::new().ok()?, Vec::new());
    let gpus = hardware::Telemetry::open();
    let goes_on =
        |seconds| stop.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout);
    loop {
        system.refresh_cpu_usage();
        networks.refresh(true);
        let start = Instant::now();
        let is_whole = goes_on(duration);
        // A run that is shorter than one sample still gets one.
        if is_whole || (samples.is_empty() && start.elapsed() >= MINIMUM_CPU_UPDATE_INTERVAL) {
            system.refresh_cpu_usage();
            system.refresh_memory();
            networks.refresh(true);
            let busy = system
                .cpus()
                .iter()
                .map(|cpu| f64::from(cpu.usage()))
                .sum::<f64>();
            let mut sample = fields! {"time": record::now(), "cpu_usage": busy, "mem_used": system.used_memory() as f64 / MEBIBYTE};
            for (name, traffic) in &networks {
                for (way, bytes) in [
                    ("receive", traffic.received()),
                    ("transmit", traffic.transmitted()),
                ] {
                    sample.insert(
                        format!("{}_{way}_bw", name.display()),
                        json!(bytes as f64 / MEBIBYTE / start.elapsed().as_secs_f64()),
                    );
                }
            }
            for (index, gpu) in gpus.read().iter().enumerate() {
                sample.extend(
                    gpu.readings
                        .iter()
                        .map(|(name, value)| (format!("gpu_{name}:{index}"), json!(value))),
                );
            }
            samples.push(sample);
        }
        if !is_whole || !goes_on(interval.saturating_sub(duration)) {
            return Some(samples);
        }
    }
}
