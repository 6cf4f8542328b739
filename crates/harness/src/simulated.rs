//! What differs in the build that `scripts/simulate` runs on SimGrid. None of it is in a timed loop.
//!
//! There all ranks are coroutines of one process, and a second thread would keep the real time. So
//! a rank takes its node's name from MPI, and nothing watches a deadline. SimGrid itself ends a job
//! whose ranks all wait.

use crate::census::Report;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::sync::OnceLock;
use std::time::Duration;

/// Whether this is that build.
pub const IS_SIMULATED: bool = cfg!(feature = "simulated");

/// It goes in the record's cautions, so that nobody takes the figures for measurements.
pub(crate) const CAUTION: &str = "the machine is simulated: these figures are a model's";

/// SimGrid gives a host one cable, so on rails each adapter is a host of its own, as `n5+mlx5_3`.
pub(crate) fn host_and_adapter() -> (String, Option<String>) {
    let name = mpi::environment::processor_name().expect("SimGrid's host names are text");
    match name.split_once('+') {
        Some((host, adapter)) => (host.to_owned(), Some(adapter.to_owned())),
        None => (name, None),
    }
}

/// What a simulated rank tells rank 0 about itself. Each has a core of its own.
pub(crate) fn report(world: &SimpleCommunicator) -> Report {
    let (host, adapter) = host_and_adapter();
    Report {
        host: host.clone(),
        host_source: "simulator".to_owned(),
        machine: host,
        adapter,
        cpus: vec![world.rank() as usize],
        available_bytes: hardware::machine::available_memory(),
        ..Report::default()
    }
}

/// The operations a second of this rank's core, as `scripts/simulate` was told them.
fn flops_per_second() -> f64 {
    let variable = |name| std::env::var(name).expect("scripts/simulate sets it");
    let number = |text: &str| text.parse::<f64>().expect("scripts/simulate checks it");
    let mut rate = 1e9 * number(&variable("SIMULATE_GFLOPS"));
    let (host, _) = host_and_adapter();
    for setting in variable("SIMULATE_SLOW_CPUS").split_whitespace() {
        if let Some((slow_host, factor)) = setting.split_once('=')
            && slow_host == host
        {
            rate *= number(factor);
        }
    }
    rate
}

/// Lets the simulated time of so many operations pass. In a real job it does nothing.
#[inline]
pub fn simulate_work(flops: usize) {
    // SimGrid gives each rank its own copy of this.
    static RATE: OnceLock<f64> = OnceLock::new();
    if IS_SIMULATED {
        let seconds = flops as f64 / RATE.get_or_init(flops_per_second);
        std::thread::sleep(Duration::from_secs_f64(seconds));
    }
}
