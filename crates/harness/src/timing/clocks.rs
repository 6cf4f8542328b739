//! One time scale for all ranks, for spans that start on one rank and end on another.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::{Duration, Instant};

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
        let (rank, mut reading) = (
            comm.rank(),
            Self {
                moment: epoch,
                seconds: 0.0,
                error: 0.0,
            },
        );
        for stride in (0..31)
            .map(|round| 1 << round)
            .take_while(|&stride| stride < comm.size())
        {
            if rank < stride && rank + stride < comm.size() {
                reading.answer(&comm.process_at_rank(rank + stride));
            } else if (stride..2 * stride).contains(&rank) {
                reading = Self::ask(&comm.process_at_rank(rank - stride));
            }
        }
        reading
    }

    /// Rank 0's time now, but for the clocks' drift since the reading.
    pub fn now(&self) -> f64 {
        self.seconds + self.moment.elapsed().as_secs_f64()
    }

    fn answer(&self, child: &mpi::topology::Process) {
        while child.receive::<bool>().0 {
            child.send(&[self.now(), self.error]);
        }
    }

    /// The answer to the quickest exchange, which was given within half a round trip of its middle.
    fn ask(parent: &mpi::topology::Process) -> Self {
        let exchange = || {
            let (sent, mut answer) = (Instant::now(), [0.0; 2]);
            parent.send(&true);
            parent.receive_into(&mut answer);
            let half = sent.elapsed() / 2;
            Self {
                moment: sent + half,
                seconds: answer[0],
                error: answer[1] + half.as_secs_f64(),
            }
        };
        // The first exchange waits for the parent's turn.
        let (first, began) = (exchange(), Instant::now());
        let more = (1..EXCHANGES)
            .take_while(|_| began.elapsed() < PATIENCE)
            .map(|_| exchange());
        let best = more.fold(
            first,
            |best, next| if next.error < best.error { next } else { best },
        );
        parent.send(&false);
        best
    }
}

/// Rank 0's clock between two readings, which cancels a steady drift of this rank's against it.
#[derive(Clone, Copy, Debug)]
pub struct CommonClock(pub Reading, pub Reading);

impl CommonClock {
    /// Rank 0's time at a moment between the readings.
    pub fn seconds(&self, moment: Instant) -> f64 {
        let Self(before, after) = self;
        let (since, span) = (
            (moment - before.moment).as_secs_f64(),
            (after.moment - before.moment).as_secs_f64(),
        );
        let rate = if span > 0.0 {
            (after.seconds - before.seconds) / span
        } else {
            1.0
        };
        before.seconds + since * rate
    }

    /// The most that such a time can be off.
    pub fn error(&self) -> f64 {
        self.0.error.max(self.1.error)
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
        assert_eq!(
            CommonClock(reading(at(0), 100.0), reading(at(4), 105.0)).seconds(at(2)),
            102.5
        );
        assert_eq!(
            CommonClock(reading(at(0), 0.0), reading(at(0), 0.0)).seconds(at(2)),
            2.0
        );
    }
}
