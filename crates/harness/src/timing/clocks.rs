//! One time scale for all ranks, for spans that start on one rank and end on another.

use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;
use std::time::{Duration, Instant};

/// The most round trips that a rank makes to read its parent's clock.
const EXCHANGES: usize = 30;
/// On a crowded machine an exchange can take a scheduler's slice, so their time is bounded too.
const PATIENCE: Duration = Duration::from_millis(5);

/// What rank 0's clock read at one moment of this rank's.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    moment: Instant,
    seconds: f64,
    /// The most that `seconds` can be off.
    error: f64,
}

impl Reading {
    /// Passes rank 0's time since `epoch` down a binomial tree, in log P rounds. Collective.
    pub fn take(comm: &SimpleCommunicator, epoch: Instant) -> Self {
        let rank = comm.rank();
        let mut reading = Self {
            moment: epoch,
            seconds: 0.0,
            error: 0.0,
        };
        // In each round the ranks below `stride` have the time, and pass it to as many more.
        let mut stride = 1;
        while stride < comm.size() {
            if rank < stride && rank + stride < comm.size() {
                reading.answer(&comm.process_at_rank(rank + stride));
            } else if (stride..2 * stride).contains(&rank) {
                reading = Self::ask(&comm.process_at_rank(rank - stride));
            }
            stride *= 2;
        }
        reading
    }

    /// Rank 0's time now, but for the clocks' drift since the reading.
    pub fn now(&self) -> f64 {
        self.seconds + self.moment.elapsed().as_secs_f64()
    }

    /// Tells a child the time for as long as it asks.
    fn answer(&self, child: &Process) {
        loop {
            let (is_asking, _status) = child.receive::<bool>();
            if !is_asking {
                return;
            }
            child.send(&[self.now(), self.error]);
        }
    }

    /// Asks the parent for the time again and again, and keeps the answer with the least error.
    fn ask(parent: &Process) -> Self {
        // The first exchange waits for the parent's turn, so the limit on time starts after it.
        let mut best = Self::ask_once(parent);
        let began = Instant::now();
        for _ in 1..EXCHANGES {
            if began.elapsed() >= PATIENCE {
                break;
            }
            let next = Self::ask_once(parent);
            if next.error < best.error {
                best = next;
            }
        }
        parent.send(&false);
        best
    }

    /// One round trip. Its answer was given within half a round trip of its middle.
    fn ask_once(parent: &Process) -> Self {
        let mut answer = [0.0; 2];
        let sent = Instant::now();
        parent.send(&true);
        parent.receive_into(&mut answer);
        let half_trip = sent.elapsed() / 2;
        let [seconds, parent_error] = answer;
        Self {
            moment: sent + half_trip,
            seconds,
            error: parent_error + half_trip.as_secs_f64(),
        }
    }
}

/// Rank 0's clock between two readings, which cancels a steady drift of this rank's against it.
#[derive(Clone, Copy, Debug)]
pub struct CommonClock {
    pub before: Reading,
    pub after: Reading,
}

impl CommonClock {
    /// Rank 0's time at a moment between the readings.
    pub fn seconds(&self, moment: Instant) -> f64 {
        let Self { before, after } = self;
        let since = (moment - before.moment).as_secs_f64();
        let span = (after.moment - before.moment).as_secs_f64();
        let rate = if span > 0.0 {
            (after.seconds - before.seconds) / span
        } else {
            1.0
        };
        before.seconds + since * rate
    }

    /// The most that such a time can be off.
    pub fn error(&self) -> f64 {
        self.before.error.max(self.after.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offset_and_drift_cancel() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let reading = |moment, seconds| Reading {
            moment,
            seconds,
            error: 0.0,
        };
        let drifting = CommonClock {
            before: reading(at(0), 100.0),
            after: reading(at(4), 105.0),
        };
        assert_eq!(drifting.seconds(at(2)), 102.5);
        let without_span = CommonClock {
            before: reading(at(0), 0.0),
            after: reading(at(0), 0.0),
        };
        assert_eq!(without_span.seconds(at(2)), 2.0);
    }
}
