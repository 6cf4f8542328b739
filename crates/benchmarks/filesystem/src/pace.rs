//! How the ranks of a case count their operations, and time them.

use crate::janitor;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Deserialize, Serialize};
use std::io;
use std::time::Instant;

/// A rank that is this many times slower than the fastest fails the case.
const MOST_TIMES_AS_LONG: f64 = 50.0;
const SPARE_SECONDS: f64 = 30.0;
/// The operations before the first flush.
const FIRST_LEG: u64 = 4;
/// The operations so far grow by at most this factor from one flush to the next.
const GROWTH: u64 = 8;

/// One rank's part in a case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Done {
    /// Its operations, which are as many as any other rank's.
    pub count: u64,
    /// From before any rank's first open to its own last close.
    pub seconds: f64,
    /// The bytes that the kernel read from storage for it meanwhile.
    pub bytes_from_storage: u64,
    pub failure: Option<String>,
}

/// How many operations a case has.
#[derive(Clone, Copy)]
pub struct Limit {
    /// With `None`, it has the most.
    pub seconds: Option<f64>,
    pub most: u64,
}

/// What a case does on one rank.
pub trait Work {
    fn operate(&mut self, index: u64) -> io::Result<()>;

    /// Whether operations only fill a cache, which [`Self::flush`] then empties.
    fn is_buffered(&self) -> bool {
        false
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(u64) -> io::Result<()>> Work for F {
    fn operate(&mut self, index: u64) -> io::Result<()> {
        self(index)
    }
}

/// Every rank's clock starts before any rank goes on.
pub fn start_together(comm: &SimpleCommunicator) -> Instant {
    comm.barrier();
    let start = Instant::now();
    comm.barrier();
    start
}

fn step(work: &mut impl Work, index: u64) -> io::Result<()> {
    janitor::halt_if_stopping();
    harness::deadline::progress();
    work.operate(index)
}

/// Works until the time is up. A cache takes in a second what its storage needs minutes for, so
/// buffered work goes in legs, each of which is flushed and sized by the rate so far.
fn until_time_is_up(
    work: &mut impl Work,
    start: Instant,
    seconds: f64,
    most: u64,
) -> io::Result<u64> {
    let mut count = 0;
    let mut end_of_leg = FIRST_LEG;
    while count < most && (count == 0 || start.elapsed().as_secs_f64() < seconds) {
        step(work, count)?;
        count += 1;
        if work.is_buffered() && count == end_of_leg {
            work.flush()?;
            let fits = (count as f64 * seconds / start.elapsed().as_secs_f64()) as u64;
            if fits < count + count / GROWTH + 1 {
                break;
            }
            end_of_leg = fits.min(GROWTH * count);
        }
    }
    Ok(count)
}

/// Does a rank's operations, flushes them, and returns their count. When the time is up all ranks go
/// on to the count of the fastest, or else the slow ones would be hidden. It is collective, even
/// where the work could not begin.
pub fn run(
    comm: &SimpleCommunicator,
    start: Instant,
    limit: Limit,
    work: io::Result<impl Work>,
) -> io::Result<u64> {
    let so_far = work.and_then(|mut work| match limit.seconds {
        Some(seconds) => Ok((
            until_time_is_up(&mut work, start, seconds, limit.most)?,
            work,
        )),
        None => Ok((0, work)),
    });
    let mut target = limit.most;
    if limit.seconds.is_some() {
        let own = so_far.as_ref().map_or(0, |(count, _)| *count);
        comm.all_reduce_into(&own, &mut target, SystemOperation::max());
    }
    let (count, mut work) = so_far?;
    let longest = limit
        .seconds
        .map(|seconds| MOST_TIMES_AS_LONG * seconds + SPARE_SECONDS);
    for index in count..target {
        let elapsed = start.elapsed().as_secs_f64();
        if longest.is_some_and(|longest| elapsed > longest) {
            return Err(io::Error::other(format!(
                "in {elapsed:.0} s it did {index} of the {target} operations that the fastest rank \
                 did in time"
            )));
        }
        step(&mut work, index)?;
    }
    work.flush()?;
    Ok(target)
}

impl Done {
    /// Stops the clock.
    pub fn now(start: Instant, outcome: io::Result<u64>) -> Self {
        let seconds = start.elapsed().as_secs_f64();
        janitor::halt_if_stopping();
        match outcome {
            Ok(count) => Self {
                count,
                seconds,
                ..Self::default()
            },
            Err(error) => Self {
                failure: Some(error.to_string()),
                ..Self::default()
            },
        }
    }
}

impl Limit {
    /// The count of an earlier case.
    pub fn exactly(count: u64) -> Self {
        Self {
            seconds: None,
            most: count,
        }
    }
}
