//! kernel-launch: the time for an empty kernel.

use super::{MILLISECONDS, body};
use crate::parameter::{count, positive};
use crate::{Benchmark, Run};
use anyhow::Result;
use std::time::{Duration, Instant};

pub const KERNEL_LAUNCH: Benchmark = Benchmark {
    name: "kernel-launch",
    about: "the time to launch an empty GPU kernel",
    parameters: &[
        count("num_warmup", "100", "untimed launches"),
        positive("num_steps", "2000000", "timed launches"),
        count("interval", "2000", "milliseconds between the two tests"),
    ],
    body: body(
        |settings| 3.0 + 2e-5 * settings.get::<f64>("num_steps"),
        run,
    ),
};

fn run(run: &mut Run) -> Result<()> {
    let (bench, warmup, steps): (_, usize, usize) = (
        run.open_gpu()?,
        run.settings.get("num_warmup"),
        run.settings.get("num_steps"),
    );
    let between_events = || {
        bench
            .stopwatch
            .start()
            .and_then(|()| bench.launch_empty())
            .and_then(|()| bench.stopwatch.stop())?;
        bench.stopwatch.seconds()
    };
    let by_the_host = || {
        let start = Instant::now();
        bench
            .launch_empty()
            .and_then(|()| bench.gpu.synchronize())
            .map(|()| start.elapsed().as_secs_f64())
    };
    for (name, pause, launch) in [
        ("event_time", 0, &between_events as &dyn Fn() -> _),
        ("wall_time", run.settings.get("interval"), &by_the_host),
    ] {
        std::thread::sleep(Duration::from_millis(pause));
        let total = |count: usize| (0..count).map(|_| launch()).sum::<gpu::Result<f64>>();
        let seconds = total(warmup).and_then(|_| total(steps))?;
        run.figure(name.to_owned(), 1e3 * seconds / steps as f64, MILLISECONDS);
    }
    Ok(())
}
