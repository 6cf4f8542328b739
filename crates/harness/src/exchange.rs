//! Many pairs of ranks exchanging messages at once: the traffic of mmps, aggregate and bisection.

use crate::window::Window;
use crate::{Budget, Clock, InFlight, Job, Pattern, Result, Root, Team, Timing};
use getranks::Rank;
use mpi::topology::Color;
use mpi::traits::*;
use serde::{Deserialize, Serialize};

/// Even an empty message has a page to itself.
const PAGE_BYTES: usize = 4096;

/// Enough lone messages to tell how long one takes.
const TRIAL: Budget = Budget {
    iterations: Some(3),
    warmup: Some(1),
    limit: None,
    default_seconds: 0.01,
};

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
        match self {
            Self::OneWay => 1.0,
            Self::BothWays => 2.0,
        }
    }

    /// The name in the record.
    pub fn name(self) -> &'static str {
        match self {
            Self::OneWay => "Unidirectional",
            Self::BothWays => "Bidirectional",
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
    /// The group of pairs that it is timed with. An idle rank has none.
    group: Option<usize>,
    from: Vec<Rank>,
    to: Vec<Rank>,
}

impl Traffic {
    /// The messages that these pairs move in one repetition.
    pub fn messages(&self, pairs: usize) -> f64 {
        (pairs * self.window) as f64 * self.direction.ways()
    }

    /// Every rank's role. It refuses traffic whose buffers would not fit in memory.
    fn roles(&self, root: &Root, groups: &[&[[Rank; 2]]]) -> Result<Vec<Role>> {
        let mut roles = vec![Role::default(); root.layout().size()];
        for (group, pairs) in groups.iter().enumerate() {
            let pairs = root.site.along_rails(pairs);
            let mut flows = pairs.clone();
            if self.direction == Direction::BothWays {
                flows.extend(pairs.iter().map(|&[first, second]| [second, first]));
            }
            for [sender, receiver] in flows {
                roles[sender].to.push(receiver);
                roles[sender].group = Some(group);
                roles[receiver].from.push(sender);
                roles[receiver].group = Some(group);
            }
        }
        let bytes = self.bytes.max(PAGE_BYTES) as u128;
        let mut purpose = format!("messages of {} bytes", self.bytes);
        if self.window > 1 {
            purpose += &format!(" in a window of {}", self.window);
        }
        root.require_memory(&purpose, |rank| {
            self.buffer_count(&roles[rank]) as u128 * bytes
        })?;
        Ok(roles)
    }

    /// One for each message that arrives in a repetition, and one that all others are sent from.
    fn buffer_count(&self, role: &Role) -> usize {
        match role.group {
            Some(_) => role.from.len() * self.window + 1,
            None => 0,
        }
    }

    /// Refuses traffic whose buffers would not fit in memory.
    pub fn require_memory(&self, root: &Root, pairs: &[[Rank; 2]]) -> Result<()> {
        self.roles(root, &[pairs])?;
        Ok(())
    }

    /// The same traffic with the window that `--window` asks for. For `auto` it times single
    /// messages between the pairs that rank 0 gives. Collective.
    pub fn with_window(self, job: &mut Job, asked: InFlight, pairs: &[[Rank; 2]]) -> Result<Self> {
        let window = match asked {
            InFlight::Exactly(window) => window,
            InFlight::Auto => {
                let lone = Self { window: 1, ..self }.measure(job, TRIAL, pairs)?;
                InFlight::filling(lone.singles.min)
            }
        };
        Ok(Self { window, ..self })
    }

    /// Times the traffic between the pairs that rank 0 gives, over one window common to all, and
    /// checks what arrived.
    pub fn measure(&self, job: &mut Job, budget: Budget, pairs: &[[Rank; 2]]) -> Result<Timing> {
        let own = self.run(job, budget, &[pairs])?;
        let (_group, timing) = job.first(own).expect("a group has a first rank");
        Ok(timing)
    }

    /// The same for several groups of pairs at once, which share no rank. Each has its own window.
    /// Only rank 0 gets the timings.
    pub fn measure_groups(
        &self,
        job: &mut Job,
        budget: Budget,
        groups: &[&[[Rank; 2]]],
    ) -> Result<Vec<Timing>> {
        let own = self.run(job, budget, groups)?;
        let all = crate::wire::gather(job.world(), &own).unwrap_or_default();
        let mut timings: Vec<(usize, Timing)> = all.into_iter().flatten().collect();
        timings.sort_by_key(|(group, _)| *group);
        Ok(timings.into_iter().map(|(_, timing)| timing).collect())
    }

    /// The first rank of each group gets the group's number and its timing.
    fn run(
        &self,
        job: &mut Job,
        budget: Budget,
        groups: &[&[[Rank; 2]]],
    ) -> Result<Option<(usize, Timing)>> {
        let role = job.assign(|root| self.roles(root, groups))?;
        let senders = role.from.repeat(self.window);
        let receivers = role.to.repeat(self.window);
        let mut inbox = job.buffers(self.buffer_count(&role), self.bytes)?;
        let mut message = inbox.pop();
        if let Some(message) = &mut message {
            message.fill(Pattern::Bytes(job.rank() as u64));
        }
        for (&sender, buffer) in senders.iter().zip(&mut inbox) {
            buffer.expect(Pattern::Bytes(sender as u64));
        }

        let color = match role.group {
            Some(group) => Color::with_value(group as i32),
            None => Color::undefined(),
        };
        let comm = job.world().split_by_color(color);
        let mut result = None;
        if let (Some(group), Some(comm), Some(message)) = (role.group, comm, &message) {
            let is_first = comm.rank() == 0;
            let arrivals = senders.iter().copied().zip(&mut inbox);
            let mut window = Window::new(job.world(), arrivals, message, receivers.into_iter());
            let timing = Team::new(comm).measure(budget, Clock::Window, || window.exchange());
            if is_first {
                result = Some((group, timing));
            }
        }
        job.rest(role.group.is_none());

        if self.bytes > 0 {
            let mut arrived = senders.iter().zip(&inbox);
            let failure = arrived
                .find_map(|(&sender, got)| got.verify(Pattern::Bytes(sender as u64), sender));
            job.check("payload", failure);
        }
        Ok(result)
    }
}
