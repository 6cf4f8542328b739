//! One operation at one size: its timed loop, and what it must leave on each side.
//!
//! The origin works on slots in the target's memory, under a shared lock, and flushes after each
//! window of operations. The target only waits, inside MPI.

use crate::declaration::Kind;
use getranks::Rank;
use harness::{Budget, Buffer, Clock, Exposed, Job, Pattern, Result, Team, Timing};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

/// The ranks in the pair's own communicator.
const ORIGIN: i32 = 0;
const TARGET: i32 = 1;
/// What a put sends.
const PUT: Pattern = Pattern::Bytes(u64::MAX);

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::Get => "get",
            Self::GetAccumulate => "get-accumulate",
        }
    }
}

/// What a get-accumulate's message comes to when it has been added so many times.
fn added(times: u64) -> Pattern {
    Pattern::Doubles {
        base: times,
        step: times,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub kind: Kind,
    pub bytes: usize,
    /// The operations to a flush, if a bandwidth is wanted.
    pub window: Option<usize>,
}

/// A rank's buffers.
struct Buffers {
    /// What the origin sends.
    message: Buffer,
    /// What the origin reads each slot into.
    results: Vec<Buffer>,
    /// What the rank's slots hold at the start.
    slots: Buffer,
}

/// What one rank of the pair found.
#[derive(Default)]
struct Outcome {
    /// Only the origin has it.
    timing: Option<Timing>,
    failure: Option<String>,
}

impl Access {
    /// A sum is of doubles, so its size rounds up to whole ones.
    pub fn new(kind: Kind, bytes: usize, window: Option<usize>) -> Self {
        let bytes = match kind {
            Kind::GetAccumulate => bytes.next_multiple_of(size_of::<f64>()),
            Kind::Put | Kind::Get => bytes,
        };
        Self {
            kind,
            bytes,
            window,
        }
    }

    fn slots(self) -> usize {
        self.window.unwrap_or(1)
    }

    /// The bytes of all the slots.
    pub fn window_bytes(self) -> usize {
        self.slots() * self.bytes
    }

    /// A rank's memory, in messages. A slot has its result, its first contents, and a copy to check.
    pub fn buffers(self) -> usize {
        1 + 4 * self.slots()
    }

    /// Times it while the other ranks sleep, and checks both sides. There is no timing if the MPI
    /// cannot make a window for this pair.
    pub fn measure(
        self,
        job: &mut Job,
        ranks: [Rank; 2],
        budget: Budget,
    ) -> Result<Option<Timing>> {
        let place = ranks.iter().position(|&rank| rank == job.rank());
        let buffers = self.prepare(job, place.is_some())?;
        let pair = match place {
            Some(place) => job
                .world()
                .split_by_color_with_key(Color::with_value(0), place as i32),
            None => job.world().split_by_color(Color::undefined()),
        };
        let mut outcome = Outcome::default();
        if let (Some(pair), Some(buffers)) = (pair, buffers) {
            outcome = self.run(&pair, buffers, budget);
        }
        job.rest(place.is_none());
        let timing = job.first(outcome.timing);
        if timing.is_some() {
            job.check("payload", outcome.failure);
        }
        Ok(timing)
    }

    /// Makes and fills the buffers of a rank that takes part. Collective.
    fn prepare(self, job: &Job, takes_part: bool) -> Result<Option<Buffers>> {
        let count = |wanted| if takes_part { wanted } else { 0 };
        let mut results = job.buffers(count(1 + self.slots()), self.bytes)?;
        let mut slots = job.buffers(count(1), self.window_bytes())?;
        if self.kind == Kind::GetAccumulate {
            results = results.into_iter().map(Buffer::into_doubles).collect();
        }
        let (Some(mut message), Some(mut slots)) = (results.pop(), slots.pop()) else {
            return Ok(None);
        };
        message.fill(match self.kind {
            Kind::GetAccumulate => added(1),
            Kind::Put | Kind::Get => PUT,
        });
        for (slot, result) in results.iter_mut().enumerate() {
            result.expect(Pattern::Bytes(slot as u64));
        }
        slots.write(|all| {
            for (slot, bytes) in all.chunks_mut(self.bytes).enumerate() {
                match self.kind {
                    Kind::Put => PUT.write_opposite(bytes),
                    Kind::Get => Pattern::Bytes(slot as u64).write(bytes),
                    Kind::GetAccumulate => added(0).write(bytes),
                }
            }
        });
        Ok(Some(Buffers {
            message,
            results,
            slots,
        }))
    }

    fn run(self, pair: &SimpleCommunicator, buffers: Buffers, budget: Budget) -> Outcome {
        let Buffers {
            message,
            mut results,
            slots,
        } = buffers;
        let exposed = if slots.is_on_gpu() {
            Exposed::lend(pair, slots)
        } else {
            slots.read(|contents| Exposed::new(pair, pair, contents))
        };
        let Some(exposed) = exposed else {
            return Outcome::default();
        };

        let team = Team::new(pair.duplicate());
        let mut additions = 0_u64;
        let timing = match self.kind {
            _ if pair.rank() == TARGET => team.measure(budget, Clock::Own, || {}),
            Kind::Put => team.measure(budget, Clock::Own, || {
                exposed.put_slots(TARGET, &message, results.len());
            }),
            Kind::Get => team.measure(budget, Clock::Own, || {
                exposed.get_slots(TARGET, &mut results);
            }),
            Kind::GetAccumulate => team.measure(budget, Clock::Own, || {
                exposed.get_and_add_slots(TARGET, &message, &mut results);
                additions += 1;
            }),
        };
        // The target waits here while the origin times single operations, which may need its MPI.
        pair.process_at_rank(ORIGIN).broadcast_into(&mut additions);

        if pair.rank() == TARGET {
            return Outcome {
                timing: None,
                failure: self.check_target(&exposed.contents(), additions),
            };
        }
        Outcome {
            timing: Some(timing),
            failure: self.check_origin(&results, additions),
        }
    }

    /// A sum shows an addition that was lost, or made twice, anywhere in the run.
    fn check_target(self, contents: &[u8], additions: u64) -> Option<String> {
        for (slot, bytes) in contents.chunks(self.bytes).enumerate() {
            let expected = match self.kind {
                Kind::Put => PUT,
                Kind::Get => Pattern::Bytes(slot as u64),
                Kind::GetAccumulate => added(additions),
            };
            if let Some(offset) = expected.first_difference(bytes) {
                return Some(self.wrong_byte(offset, "the target"));
            }
        }
        None
    }

    fn check_origin(self, results: &[Buffer], additions: u64) -> Option<String> {
        for (slot, result) in results.iter().enumerate() {
            let expected = match self.kind {
                Kind::Put => return None,
                Kind::Get => Pattern::Bytes(slot as u64),
                Kind::GetAccumulate => added(additions - 1),
            };
            if let Some(offset) = result.read(|bytes| expected.first_difference(bytes)) {
                return Some(self.wrong_byte(offset, "the origin"));
            }
        }
        None
    }

    fn wrong_byte(self, offset: usize, side: &str) -> String {
        let name = self.kind.name();
        let bytes = self.bytes;
        format!("after a {name} of {bytes} bytes, byte {offset} at {side} is wrong")
    }
}
