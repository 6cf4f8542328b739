//! kernel-launch: the time for an empty kernel.

use super::MILLISECONDS;
use super::bench::Bench;
use crate::{Benchmark, Run};
use anyhow::{Result, ensure};
use declare::parameter::{count, positive};
use declare::{Declaration, Form, Needs, Node, Parameter, Settings};
use std::time::{Duration, Instant};

pub const KERNEL_LAUNCH: Benchmark = Benchmark {
    declaration: Declaration {
        name: "kernel-launch",
        about: "the time to launch an empty GPU kernel",
        figures: &[MILLISECONDS],
        needs: Needs::hardware(super::lacks),
        seconds: |settings| 3.0 + 2e-5 * settings.get::<f64>("num_steps"),
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    count("num_warmup", "100", "untimed launches"),
    positive("num_steps", "2000000", "timed launches"),
    count("interval", "2000", "milliseconds between the two tests"),
];

fn run(run: &mut Run) -> Result<()> {
    let bench = run.open_gpu()?;
    let event_time = mean_milliseconds(run.settings, || time_between_events(&bench))?;
    run.figure("event_time", event_time, MILLISECONDS);
    std::thread::sleep(Duration::from_millis(run.settings.get("interval")));
    let wall_time = mean_milliseconds(run.settings, || time_on_host(&bench))?;
    run.figure("wall_time", wall_time, MILLISECONDS);
    Ok(())
}

/// The seconds for one launch, by the device's clock.
fn time_between_events(bench: &Bench) -> gpu::Result<f64> {
    bench.stopwatch.start()?;
    bench.launch_empty()?;
    bench.stopwatch.stop()?;
    // A launch can fall within one tick of the clock. The mean is still right.
    bench.stopwatch.reading()
}

/// The seconds until the host sees one launch end.
fn time_on_host(bench: &Bench) -> gpu::Result<f64> {
    let start = Instant::now();
    bench.launch_empty()?;
    bench.gpu.synchronize()?;
    Ok(start.elapsed().as_secs_f64())
}

fn mean_milliseconds(
    settings: &Settings,
    time_launch: impl Fn() -> gpu::Result<f64>,
) -> Result<f64> {
    let warmup: usize = settings.get("num_warmup");
    let steps: usize = settings.get("num_steps");
    for _ in 0..warmup {
        time_launch()?;
    }
    let mut seconds = 0.0;
    for _ in 0..steps {
        seconds += time_launch()?;
    }
    ensure!(
        seconds > 0.0,
        "the GPU's clock shows no time for any launch"
    );
    Ok(1e3 * seconds / steps as f64)
}
