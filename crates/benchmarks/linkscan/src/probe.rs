//! What two ranks measure between them.

use base::stats::{Pick, median};
use hardware::{Meter, Sysfs};
use harness::{Budget, Buffer, Pattern};
use linkscan::Figures;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::Instant;

/// Tags. A sender marks its last message, so that only it needs a clock.
const MORE: i32 = 1;
const LAST: i32 = 2;

/// One of a pair's three measurements.
#[derive(Clone, Copy)]
struct Phase {
    /// Its share of the pair's time.
    share: f64,
    least_exchanges: u64,
    has_payload: bool,
}

const LATENCY: Phase = Phase {
    share: 0.1,
    least_exchanges: 20,
    has_payload: false,
};
const ONE_DIRECTION: Phase = Phase {
    share: 0.45,
    least_exchanges: 3,
    has_payload: true,
};

/// What carries a rank's messages. A peer is a rank of the world.
pub trait Carrier {
    /// Sends a message with this tag, and gives the seconds until its empty answer is back.
    fn exchange(&mut self, peer: usize, tag: i32, has_payload: bool) -> f64;
    /// Receives such a message and answers it, and gives its tag.
    fn answer(&mut self, peer: usize, has_payload: bool) -> i32;
    /// Prepares to receive a payload.
    fn expect(&mut self, payload: Pattern);
    /// Whether the last payload was another.
    fn has_wrong_payload(&self, payload: Pattern) -> bool;
}

/// MPI's own messages.
pub struct ByMpi {
    pub outgoing: Buffer,
    pub incoming: Buffer,
}

impl Carrier for ByMpi {
    fn exchange(&mut self, peer: usize, tag: i32, has_payload: bool) -> f64 {
        let world = SimpleCommunicator::world();
        let peer = world.process_at_rank(peer as i32);
        let before = Instant::now();
        if has_payload {
            peer.send_with_tag(&self.outgoing, tag);
        } else {
            peer.send_with_tag::<[u8]>(&[], tag);
        }
        peer.receive_into_with_tag::<[u8]>(&mut [], tag);
        before.elapsed().as_secs_f64()
    }

    fn answer(&mut self, peer: usize, has_payload: bool) -> i32 {
        let world = SimpleCommunicator::world();
        let peer = world.process_at_rank(peer as i32);
        let status = if has_payload {
            peer.receive_into(&mut self.incoming)
        } else {
            peer.receive_into::<[u8]>(&mut [])
        };
        peer.send_with_tag::<[u8]>(&[], status.tag());
        status.tag()
    }

    fn expect(&mut self, payload: Pattern) {
        self.incoming.expect(payload);
    }

    fn has_wrong_payload(&self, payload: Pattern) -> bool {
        self.incoming
            .read(|bytes| payload.first_difference(bytes).is_some())
    }
}

/// A rank's side of its pairs.
pub struct Probe {
    carrier: Box<dyn Carrier>,
    pub bytes: usize,
    budget: Budget,
    /// Its adapter's counters, and the payloads that it has sent and received since they were noted.
    meter: Meter,
    sent: u64,
    received: u64,
}

impl Probe {
    pub fn new(carrier: Box<dyn Carrier>, bytes: usize, budget: Budget) -> Self {
        Self {
            carrier,
            bytes,
            budget,
            meter: Meter::default(),
            sent: 0,
            received: 0,
        }
    }

    /// Both ranks of a pair call this. The first gets half a round trip, and the other 0.
    pub fn latency_us(&mut self, peer: usize, is_first: bool) -> f64 {
        if is_first {
            return self.median_seconds(peer, LATENCY) / 2.0 * 1e6;
        }
        while self.carrier.answer(peer, false) != LAST {}
        0.0
    }

    /// Both ranks of a pair call this. Each gets what it sent at, and whether what it received was
    /// wrong.
    pub fn measure(&mut self, peer: usize, is_first: bool) -> Figures {
        self.carrier.expect(Pattern::Bytes(peer as u64));
        let mut figures = Figures {
            latency_us: self.latency_us(peer, is_first),
            ..Figures::default()
        };
        if is_first {
            figures.gbytes_per_s[0] = self.send(peer);
            figures.is_corrupt = self.receive(peer);
        } else {
            figures.is_corrupt = self.receive(peer);
            figures.gbytes_per_s[1] = self.send(peer);
        }
        figures
    }

    /// The median GB/s of messages to the peer, each timed until its empty answer is back.
    fn send(&mut self, peer: usize) -> f64 {
        self.bytes as f64 / self.median_seconds(peer, ONE_DIRECTION) / 1e9
    }

    /// Answers the peer's messages, and says whether the last was wrong.
    fn receive(&mut self, peer: usize) -> bool {
        loop {
            self.received += 1;
            if self.carrier.answer(peer, true) == LAST {
                return self.carrier.has_wrong_payload(Pattern::Bytes(peer as u64));
            }
        }
    }

    /// The median time of an exchange after the warm-up.
    fn median_seconds(&mut self, peer: usize, phase: Phase) -> f64 {
        let warmup = self.budget.warmup.unwrap_or(1);
        for _ in 0..warmup {
            self.carrier.exchange(peer, MORE, phase.has_payload);
        }
        let seconds = phase.share * self.budget.seconds();
        let start = Instant::now();
        let mut times = Vec::new();
        for count in 1.. {
            let is_last = match self.budget.iterations {
                Some(all) => count >= all,
                None => count >= phase.least_exchanges && start.elapsed().as_secs_f64() >= seconds,
            };
            let tag = if is_last { LAST } else { MORE };
            times.push(
                self.carrier
                    .exchange(peer, tag, phase.has_payload)
                    .max(1e-9),
            );
            if is_last {
                break;
            }
        }
        if phase.has_payload {
            self.sent += warmup + times.len() as u64;
        }
        median(times, Pick::Upper).expect("there was an exchange")
    }

    /// Notes the counters of this rank's adapter.
    pub fn start_counting(&mut self) {
        if !harness::IS_SIMULATED
            && let Some(adapter) = harness::adapters::own()
        {
            self.meter = Sysfs::here().meter(&adapter);
        }
        self.sent = 0;
        self.received = 0;
    }

    /// Why they do not show the payloads since then, if they do not.
    pub fn doubt(&self) -> Option<String> {
        // A simulated rank has one cable, and no counters.
        if harness::IS_SIMULATED {
            return None;
        }
        let bytes = self.bytes as u64;
        self.meter.doubt(self.sent * bytes, self.received * bytes)
    }
}
