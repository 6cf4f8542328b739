//! Many pairs of ranks exchanging messages at once: the traffic of mmps, aggregate and bisection.

use crate::window::Window;
use crate::{Budget, Clock, Job, Pattern, Result, Root, Timing};
use getranks::Rank;
use serde::{Deserialize, Serialize};

/// Even an empty message has a page to itself.
const PAGE_BYTES: usize = 4096;

/// Which way messages go between a pair's first rank and its second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the first to the second.
    OneWay,
    /// Both ways at once.
    BothWays,
}

impl Direction {
    /// The direction that a `--unidirectional` flag asks for.
    pub fn from_flag(unidirectional: bool) -> Self {
        if unidirectional {
            Self::OneWay
        } else {
            Self::BothWays
        }
    }

    /// 1 or 2.
    pub fn ways(self) -> f64 {
        if self == Self::OneWay { 1.0 } else { 2.0 }
    }

    /// The name in the record.
    pub fn name(self) -> &'static str {
        if self == Self::OneWay {
            "Unidirectional"
        } else {
            "Bidirectional"
        }
    }
}

/// What each pair does in one repetition.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// The size of a message.
    pub bytes: usize,
    /// The messages in flight each way.
    pub window: usize,
    /// One way or both.
    pub direction: Direction,
}

/// A rank's peers.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Role {
    from: Vec<Rank>,
    to: Vec<Rank>,
}

impl Traffic {
    /// The messages that these pairs move in one repetition.
    pub fn messages(&self, pairs: usize) -> f64 {
        (pairs * self.window) as f64 * self.direction.ways()
    }

    fn roles(&self, size: usize, pairs: &[[Rank; 2]]) -> Vec<Role> {
        let mut roles = vec![Role::default(); size];
        let back = pairs
            .iter()
            .filter(|_| self.direction == Direction::BothWays)
            .map(|&[a, b]| [b, a]);
        for [sender, receiver] in pairs.iter().copied().chain(back) {
            roles[sender].to.push(receiver);
            roles[receiver].from.push(sender);
        }
        roles
    }

    /// Refuses traffic whose buffers would not fit in memory.
    pub fn require_memory(&self, root: &Root, pairs: &[[Rank; 2]]) -> Result<()> {
        let roles = self.roles(root.layout().size(), pairs);
        let buffers = |role: &Role| role.from.len() * self.window + usize::from(!role.is_idle());
        let bytes = self.bytes.max(PAGE_BYTES) as u128;
        root.require_memory(&format!("messages of {} bytes", self.bytes), |rank| {
            buffers(&roles[rank]) as u128 * bytes
        })
    }

    /// Times the traffic between the pairs that rank 0 gives, over one window common to all, and checks what arrived.
    pub fn measure(&self, job: &mut Job, budget: Budget, pairs: &[[Rank; 2]]) -> Result<Timing> {
        let role = job.assign(|root| {
            self.require_memory(root, pairs)
                .map(|()| self.roles(root.layout().size(), pairs))
        })?;
        let repeated = |peers: &[Rank]| -> Vec<Rank> { peers.repeat(self.window) };
        let (from, to) = (repeated(&role.from), repeated(&role.to));
        let mut inbox = job.buffers(from.len() + usize::from(!role.is_idle()), self.bytes)?;
        let mut message = inbox.pop();
        message
            .iter_mut()
            .for_each(|message| message.fill(Pattern::Bytes(job.rank() as u64)));
        from.iter()
            .zip(&mut inbox)
            .for_each(|(&sender, buffer)| buffer.expect(Pattern::Bytes(sender as u64)));

        let timing = job.with_team(message.as_ref(), |team, message| {
            let mut window = Window::new(
                job.world(),
                from.iter().copied().zip(&mut inbox),
                message,
                to.into_iter(),
            );
            team.measure(budget, Clock::Window, || window.exchange())
        });

        if self.bytes > 0 {
            let mut arrived = from.iter().zip(&inbox);
            job.check(
                "payload",
                arrived
                    .find_map(|(&sender, got)| got.verify(Pattern::Bytes(sender as u64), sender)),
            );
        }
        Ok(timing)
    }
}

impl Role {
    fn is_idle(&self) -> bool {
        self.from.is_empty() && self.to.is_empty()
    }
}
