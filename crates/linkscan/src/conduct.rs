//! Rank 0 tells each node its partner, and hears from each by itself, so that it knows who has stalled.
//!
//! This talk has a communicator of its own, apart from the probes' messages.

use crate::probe::Probe;
use crate::watchdog::Watchdog;
use linkscan::Figures;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::{Duration, Instant};

/// In place of a partner: the scan is over.
const DONE: i32 = -1;
/// Likewise: rank 0 is alive, and is busy with other pairs.
const WAIT: i32 = -2;
/// Rank 0 says so between pairs, when this much time has passed.
const SILENCE: Duration = Duration::from_secs(2);

/// Waits for a message without spinning, which would disturb other ranks on the machine.
fn await_message(control: &SimpleCommunicator) {
    let mut nap = Duration::from_micros(10);
    while !(0..16).any(|_| control.any_process().immediate_probe().is_some()) {
        std::thread::sleep(nap);
        nap = (nap * 2).min(Duration::from_millis(1));
    }
    harness::deadline::progress();
}

/// Measures with each partner that rank 0 names.
pub fn serve(control: &SimpleCommunicator, probe: &mut Probe) {
    let root = control.process_at_rank(0);
    loop {
        await_message(control);
        let mut order = [0_i32; 3];
        root.receive_into(&mut order[..]);
        let [peer, is_first, place] = order;
        match peer {
            DONE => return,
            WAIT => continue,
            _ => {}
        }
        let Figures {
            latency_us,
            gbytes_per_s: [there, back],
            is_corrupt,
        } = probe.measure(peer as usize, is_first == 1);
        root.send(
            &[
                place.into(),
                latency_us,
                there,
                back,
                u8::from(is_corrupt).into(),
            ][..],
        );
    }
}

/// Rank 0's side.
pub struct Conductor<'a> {
    pub control: &'a SimpleCommunicator,
    /// One on each node.
    pub ranks: &'a [usize],
    pub probe: &'a mut Probe,
    pub watchdog: &'a Watchdog,
    /// When the ranks last heard `WAIT`.
    pub reassured: Instant,
}

impl Conductor<'_> {
    /// Measures disjoint pairs of ranks at once.
    pub fn measure(&mut self, pairs: &[[usize; 2]]) -> Vec<Figures> {
        let (mut figures, mut unheard) =
            (vec![Figures::default(); pairs.len()], vec![2; pairs.len()]);
        if pairs.len() == 1 && self.reassured.elapsed() > SILENCE {
            self.tell_all(WAIT);
            self.reassured = Instant::now();
        }
        let mut own = None;
        for (place, &[first, second]) in pairs.iter().enumerate() {
            self.watchdog.watch(vec![[first, second]]);
            for (rank, peer, is_first) in [(first, second, true), (second, first, false)] {
                match rank {
                    0 => own = Some((place, peer, is_first)),
                    _ => self
                        .control
                        .process_at_rank(rank as i32)
                        .send(&[peer as i32, is_first.into(), place as i32][..]),
                }
            }
        }
        if let Some((place, peer, is_first)) = own {
            self.watchdog.watch(vec![pairs[place]]);
            (figures[place], unheard[place]) = (self.probe.measure(peer, is_first), 1);
        }
        self.watchdog.watch(pairs.to_vec());
        for _ in 0..2 * pairs.len() - usize::from(own.is_some()) {
            await_message(self.control);
            let mut report = [0.0; 5];
            self.control.any_process().receive_into(&mut report[..]);
            let [place, latency_us, there, back, is_corrupt] = report;
            // Each rank leaves at zero what its peer measured.
            let sum = &mut figures[place as usize];
            sum.latency_us += latency_us;
            sum.gbytes_per_s = [sum.gbytes_per_s[0] + there, sum.gbytes_per_s[1] + back];
            sum.is_corrupt |= is_corrupt != 0.0;
            unheard[place as usize] -= 1;
            if unheard[place as usize] == 0 {
                self.watchdog.clear(place as usize);
            }
        }
        figures
    }

    /// Lets the ranks go.
    pub fn dismiss(&self) {
        self.tell_all(DONE);
    }

    fn tell_all(&self, word: i32) {
        let others = self.ranks.iter().filter(|&&rank| rank != 0);
        others.for_each(|&rank| {
            self.control
                .process_at_rank(rank as i32)
                .send(&[word, 0, 0][..])
        });
    }
}
