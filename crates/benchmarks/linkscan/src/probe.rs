//! What two ranks measure between them.

use base::stats::{Pick, median};
use hardware::{Meter, Sysfs};
use harness::{Budget, InFlight, Pattern};
use linkscan::Figures;
use record::{Fields, fields};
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
}

const LATENCY: Phase = Phase {
    share: 0.1,
    least_exchanges: 20,
};
const ONE_DIRECTION: Phase = Phase {
    share: 0.45,
    least_exchanges: 3,
};
/// The lone messages whose best time sets the window for `auto`.
const LONE_TRIES: usize = 2;

/// What a pair's bandwidth is measured with.
#[derive(Clone, Copy)]
pub struct Messages {
    pub bytes: usize,
    pub window: InFlight,
}

impl Messages {
    /// The parameters of such a bandwidth.
    pub fn params(self) -> Fields {
        let mut params = fields! {"size": self.bytes};
        self.window.add_to(&mut params);
        params
    }
}

impl std::fmt::Display for Messages {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "messages of {} bytes", self.bytes)?;
        match self.window {
            InFlight::Exactly(1) => Ok(()),
            InFlight::Exactly(count) => write!(out, " in a window of {count}"),
            InFlight::Auto => write!(out, " in a window that fills the link"),
        }
    }
}

/// What carries a rank's messages. A peer is a rank of the world.
pub trait Carrier {
    /// Sends so many payloads at once with this tag, or else one empty message. Gives the seconds
    /// until the empty answer is back.
    fn exchange(&mut self, peer: usize, tag: i32, payloads: usize) -> f64;
    /// Receives those messages and answers them, and gives their tag.
    fn answer(&mut self, peer: usize, payloads: usize) -> i32;
    /// Prepares to receive a payload.
    fn expect(&mut self, payload: Pattern);
    /// Whether the last payload was another.
    fn has_wrong_payload(&self, payload: Pattern) -> bool;
}

/// A rank's side of its pairs.
pub struct Probe {
    carrier: Box<dyn Carrier>,
    pub messages: Messages,
    budget: Budget,
    /// Its adapter's counters, and the payloads that it has sent and received since they were noted.
    meter: Meter,
    sent: u64,
    received: u64,
}

impl Probe {
    pub fn new(carrier: Box<dyn Carrier>, messages: Messages, budget: Budget) -> Self {
        Self {
            carrier,
            messages,
            budget,
            meter: Meter::default(),
            sent: 0,
            received: 0,
        }
    }

    /// Both ranks of a pair call this. The first gets half a round trip, and the other 0.
    pub fn latency_us(&mut self, peer: usize, is_first: bool) -> f64 {
        if is_first {
            return self.median_seconds(peer, LATENCY, 0) / 2.0 * 1e6;
        }
        while self.carrier.answer(peer, 0) != LAST {}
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

    /// The median GB/s of windows to the peer, each timed until its empty answer is back.
    fn send(&mut self, peer: usize) -> f64 {
        let window = self.choose_window(peer);
        let bytes = window * self.messages.bytes;
        bytes as f64 / self.median_seconds(peer, ONE_DIRECTION, window) / 1e9
    }

    /// Answers the peer's messages, and says whether the last was wrong.
    fn receive(&mut self, peer: usize) -> bool {
        let window = self.learn_window(peer);
        loop {
            self.received += window as u64;
            if self.carrier.answer(peer, window) == LAST {
                return self.carrier.has_wrong_payload(Pattern::Bytes(peer as u64));
            }
        }
    }

    /// The sender's side of agreeing on a window. Each pair has its own, so that a cable that is a
    /// hundred times too slow does not hold up its round.
    fn choose_window(&mut self, peer: usize) -> usize {
        if let InFlight::Exactly(window) = self.messages.window {
            return window;
        }
        let mut least = f64::INFINITY;
        for _ in 0..LONE_TRIES {
            least = least.min(self.carrier.exchange(peer, MORE, 1));
            self.sent += 1;
        }
        let window = InFlight::filling(least);
        // It travels as the tag of an empty message.
        self.carrier.exchange(peer, window as i32, 0);
        window
    }

    /// The receiver's side.
    fn learn_window(&mut self, peer: usize) -> usize {
        if let InFlight::Exactly(window) = self.messages.window {
            return window;
        }
        for _ in 0..LONE_TRIES {
            self.carrier.answer(peer, 1);
            self.received += 1;
        }
        self.carrier.answer(peer, 0) as usize
    }

    /// The median time of an exchange after the warm-up.
    fn median_seconds(&mut self, peer: usize, phase: Phase, payloads: usize) -> f64 {
        let warmup = self.budget.warmup.unwrap_or(1);
        for _ in 0..warmup {
            self.carrier.exchange(peer, MORE, payloads);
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
            times.push(self.carrier.exchange(peer, tag, payloads).max(1e-9));
            if is_last {
                break;
            }
        }
        self.sent += (warmup + times.len() as u64) * payloads as u64;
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
        let bytes = self.messages.bytes as u64;
        self.meter.doubt(self.sent * bytes, self.received * bytes)
    }
}
