//! An example of a new benchmark: the time to fill a buffer and meet in barriers.

mod declaration;

use declaration::{DECLARATION, Flags};
use harness::{Clock, Common, Job, Result, Team, Unit};
use mpi::traits::*;
use record::fields;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    let team = Team::new(job.world().duplicate());
    for size in common.sizes_or(&[1024, 65536]) {
        let mut buffer = job.buffers(1, size)?.remove(0);
        let timing = team.measure(common.budget(0.5), Clock::Own, || {
            buffer.write(|bytes| bytes.fill(1));
            for _ in 0..flags.barriers {
                job.world().barrier();
            }
        });
        if let Some(root) = job.root() {
            let hosts = root.layout().hosts().to_vec();
            let figure = timing.figure(Unit::Latency, "Fill", fields! {"size": size}, hosts);
            root.publish(figure, |figure| format!("{size}: {:.3} us", figure.value));
        }
    }
    Ok(())
}
