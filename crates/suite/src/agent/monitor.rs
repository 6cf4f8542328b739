//! Samples of a node's load while its processes run.

use crate::config::Sampling;
use hardware::Telemetry;
use record::{Fields, fields, json};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, Networks, System};

const MEBIBYTE: f64 = (1 << 20) as f64;

/// A thread that takes samples.
pub struct Monitor {
    /// Nothing is sent on this. The thread stops when it is dropped.
    stop: Sender<()>,
    thread: JoinHandle<Vec<Fields>>,
}

impl Monitor {
    pub fn start(sampling: Sampling) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || sample_until_stopped(sampling, &stopped));
        Self { stop, thread }
    }

    /// Stops the thread, and returns its samples.
    pub fn finish(self) -> Vec<Fields> {
        drop(self.stop);
        self.thread.join().unwrap_or_default()
    }
}

/// What a sample is read from.
struct Sensors {
    system: System,
    networks: Networks,
    gpus: Telemetry,
}

impl Sensors {
    fn open() -> Option<Self> {
        Some(Self {
            system: System::new().ok()?,
            networks: Networks::new().ok()?,
            gpus: Telemetry::open(),
        })
    }

    /// Begins a sample, and returns the time of that.
    fn begin(&mut self) -> Instant {
        self.system.refresh_cpu_usage();
        self.networks.refresh(true);
        Instant::now()
    }

    /// The sample that began at `start`.
    fn read(&mut self, start: Instant) -> Fields {
        self.system.refresh_cpu_usage();
        self.system.refresh_memory();
        self.networks.refresh(true);
        let cpus = self.system.cpus();
        let cpu_usage: f64 = cpus.iter().map(|cpu| f64::from(cpu.usage())).sum();
        let mut sample = fields! {
            "time": record::now(),
            "cpu_usage": cpu_usage,
            "mem_used": self.system.used_memory() as f64 / MEBIBYTE,
        };
        let rate = |bytes: u64| json!(bytes as f64 / MEBIBYTE / start.elapsed().as_secs_f64());
        for (name, traffic) in &self.networks {
            let name = name.display();
            sample.insert(format!("{name}_receive_bw"), rate(traffic.received()));
            sample.insert(format!("{name}_transmit_bw"), rate(traffic.transmitted()));
        }
        for (index, gpu) in self.gpus.read().iter().enumerate() {
            for (name, value) in &gpu.readings {
                sample.insert(format!("gpu_{name}:{index}"), json!(value));
            }
        }
        sample
    }
}

/// Sleeps for so many seconds, or until the monitor is stopped. Says whether it was.
fn is_stopped_within(seconds: u64, stopped: &Receiver<()>) -> bool {
    stopped.recv_timeout(Duration::from_secs(seconds)) != Err(RecvTimeoutError::Timeout)
}

fn sample_until_stopped(sampling: Sampling, stopped: &Receiver<()>) -> Vec<Fields> {
    let mut samples = Vec::new();
    let Some(mut sensors) = Sensors::open() else {
        return samples;
    };
    let pause = sampling.interval.saturating_sub(sampling.duration);
    loop {
        let start = sensors.begin();
        if is_stopped_within(sampling.duration, stopped) {
            // A run that is shorter than one sample still gets one.
            if samples.is_empty() && start.elapsed() >= MINIMUM_CPU_UPDATE_INTERVAL {
                samples.push(sensors.read(start));
            }
            return samples;
        }
        samples.push(sensors.read(start));
        if is_stopped_within(pause, stopped) {
            return samples;
        }
    }
}
