//! Rank 0 tells each node its partner, and hears from each by itself, so that it knows who has
//! stalled. This talk has a communicator of its own, apart from the probes' messages.

use crate::probe::{Messages, Probe};
use crate::watchdog::Watchdog;
use linkscan::{Figures, Pair};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::{Duration, Instant};

/// In place of a partner: the scan is over.
const DONE: i32 = -1;
/// Likewise: rank 0 is alive, and is busy with other pairs.
const WAIT: i32 = -2;
/// Likewise: note the adapter's counters, and then say whether they show the traffic.
const START_COUNTING: i32 = -3;
const TELL_DOUBT: i32 = -4;

/// How much a pair measures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Latency,
}

/// What rank 0 tells one rank of a pair.
#[derive(Clone, Copy)]
struct Order {
    /// A rank, or one of the words above.
    peer: i32,
    is_first: bool,
    /// The pair's place in its round.
    place: usize,
    extent: Extent,
}

impl Order {
    fn measure(self, probe: &mut Probe) -> Figures {
        match self.extent {
            Extent::Whole => probe.measure(self.peer as usize, self.is_first),
            Extent::Latency => Figures {
                latency_us: probe.latency_us(self.peer as usize, self.is_first),
                ..Figures::default()
            },
        }
    }

    fn send(self, control: &SimpleCommunicator, rank: usize) {
        let is_whole = self.extent == Extent::Whole;
        let words = [
            self.peer,
            self.is_first.into(),
            self.place as i32,
            is_whole.into(),
        ];
        control.process_at_rank(rank as i32).send(&words[..]);
    }

    fn receive(control: &SimpleCommunicator) -> Self {
        await_message(control);
        let mut words = [0_i32; 4];
        control.process_at_rank(0).receive_into(&mut words[..]);
        Self {
            peer: words[0],
            is_first: words[1] == 1,
            place: words[2] as usize,
            extent: if words[3] == 1 {
                Extent::Whole
            } else {
                Extent::Latency
            },
        }
    }
}

/// One rank's half of a pair's figures. It leaves at zero what its peer measured.
struct Answer {
    place: usize,
    figures: Figures,
}

impl Answer {
    fn send(&self, control: &SimpleCommunicator) {
        let numbers = [
            self.place as f64,
            self.figures.latency_us,
            self.figures.gbytes_per_s[0],
            self.figures.gbytes_per_s[1],
            u8::from(self.figures.is_corrupt).into(),
        ];
        control.process_at_rank(0).send(&numbers[..]);
    }

    fn receive(control: &SimpleCommunicator) -> Self {
        await_message(control);
        let mut numbers = [0.0; 5];
        control.any_process().receive_into(&mut numbers[..]);
        let [place, latency_us, there, back, is_corrupt] = numbers;
        Self {
            place: place as usize,
            figures: Figures {
                latency_us,
                gbytes_per_s: [there, back],
                is_corrupt: is_corrupt != 0.0,
            },
        }
    }

    fn add_to(&self, whole: &mut Figures) {
        whole.latency_us += self.figures.latency_us;
        whole.gbytes_per_s[0] += self.figures.gbytes_per_s[0];
        whole.gbytes_per_s[1] += self.figures.gbytes_per_s[1];
        whole.is_corrupt |= self.figures.is_corrupt;
    }
}

/// Waits for a message without spinning, which would disturb other ranks on the machine.
fn await_message(control: &SimpleCommunicator) {
    if harness::IS_SIMULATED {
        // A simulated rank that waits in a receive costs nothing, and one that looks does.
        return;
    }
    let any = control.any_process();
    let mut nap = Duration::from_micros(10);
    // An MPI library may advance only one step for each call.
    while !(0..16).any(|_| any.immediate_probe().is_some()) {
        std::thread::sleep(nap);
        nap = (nap * 2).min(Duration::from_millis(1));
    }
    harness::deadline::progress();
}

/// SimGrid lacks the matched probe that `receive_vec` uses.
fn receive_text(control: &SimpleCommunicator, rank: usize) -> String {
    let sender = control.process_at_rank(rank as i32);
    let length = sender.probe().count(u8::equivalent_datatype());
    let mut bytes = vec![0_u8; length as usize];
    sender.receive_into(&mut bytes[..]);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Does what rank 0 says.
pub fn serve(control: &SimpleCommunicator, probe: &mut Probe) {
    let root = control.process_at_rank(0);
    loop {
        let order = Order::receive(control);
        match order.peer {
            DONE => return,
            WAIT => {}
            START_COUNTING => {
                probe.start_counting();
                root.send::<[u8]>(&[]);
            }
            TELL_DOUBT => root.send(probe.doubt().unwrap_or_default().as_bytes()),
            _ => {
                let figures = order.measure(probe);
                let place = order.place;
                Answer { place, figures }.send(control);
            }
        }
    }
}

/// Rank 0's side. Its pairs are of places in a list of ranks.
pub struct Conductor<'a> {
    control: &'a SimpleCommunicator,
    probe: &'a mut Probe,
    ranks: Vec<usize>,
    /// For one pair.
    deadline: Duration,
    /// When the ranks last heard [`WAIT`].
    reassured: Instant,
}

impl<'a> Conductor<'a> {
    pub fn new(
        control: &'a SimpleCommunicator,
        probe: &'a mut Probe,
        ranks: Vec<usize>,
        deadline: Duration,
    ) -> Self {
        Self {
            control,
            probe,
            ranks,
            deadline,
            reassured: Instant::now(),
        }
    }

    /// What a pair's bandwidth is measured with.
    pub fn messages(&self) -> Messages {
        self.probe.messages
    }

    /// Lets the ranks go.
    pub fn dismiss(self) {
        self.tell(DONE, self.ranks.iter().copied());
    }

    fn tell(&self, word: i32, ranks: impl Iterator<Item = usize>) {
        let order = Order {
            peer: word,
            is_first: false,
            place: 0,
            extent: Extent::Whole,
        };
        for rank in ranks.filter(|&rank| rank != 0) {
            order.send(self.control, rank);
        }
    }

    /// Measures disjoint pairs at once. If some outlast the deadline, `stalled` gets them and its
    /// seconds, and the job ends.
    pub fn round(
        &mut self,
        pairs: &[Pair],
        extent: Extent,
        stalled: impl FnOnce(&[Pair], u64) + Send,
    ) -> Vec<Figures> {
        if self.reassured.elapsed() > self.deadline / 2 {
            self.tell(WAIT, self.ranks.iter().copied());
            self.reassured = Instant::now();
        }
        let seconds = self.deadline.as_secs();
        Watchdog::during(
            self.deadline,
            |pairs| stalled(pairs, seconds),
            |watchdog| {
                run_round(
                    self.control,
                    self.probe,
                    &self.ranks,
                    pairs,
                    extent,
                    watchdog,
                )
            },
        )
    }

    /// Gives an order to some of the ranks, and gives each one's text in answer. `own` is rank 0's.
    fn ask(&mut self, word: i32, places: &[usize], own: fn(&mut Probe) -> String) -> Vec<String> {
        let ranks: Vec<usize> = places.iter().map(|&place| self.ranks[place]).collect();
        self.tell(word, ranks.iter().copied());
        let mut answers = Vec::new();
        for rank in ranks {
            if rank == 0 {
                answers.push(own(self.probe));
            } else {
                answers.push(receive_text(self.control, rank));
                harness::deadline::progress();
            }
        }
        answers
    }

    /// Makes some of the ranks note their adapters' counters.
    pub fn start_counting(&mut self, places: &[usize]) {
        self.ask(START_COUNTING, places, |probe| {
            probe.start_counting();
            String::new()
        });
    }

    /// For each of them, why the counters do not show its traffic, if they do not.
    pub fn doubts(&mut self, places: &[usize]) -> Vec<Option<String>> {
        let answers = self.ask(TELL_DOUBT, places, |probe| {
            probe.doubt().unwrap_or_default()
        });
        let doubt = |text: String| if text.is_empty() { None } else { Some(text) };
        answers.into_iter().map(doubt).collect()
    }
}

/// Measures disjoint pairs of nodes at once. While rank 0 is held up by one pair, it cannot hear
/// from the others, so then the watchdog is told of that pair alone.
fn run_round(
    control: &SimpleCommunicator,
    probe: &mut Probe,
    ranks: &[usize],
    pairs: &[Pair],
    extent: Extent,
    watchdog: &Watchdog,
) -> Vec<Figures> {
    let mut own_order = None;
    for (place, pair) in pairs.iter().enumerate() {
        watchdog.watch(&[*pair]);
        for end in [0, 1] {
            let order = Order {
                peer: ranks[pair[1 - end]] as i32,
                is_first: end == 0,
                place,
                extent,
            };
            match ranks[pair[end]] {
                0 => own_order = Some(order),
                rank => order.send(control, rank),
            }
        }
    }

    let mut figures = vec![Figures::default(); pairs.len()];
    let mut unheard = vec![2; pairs.len()];
    if let Some(order) = own_order {
        watchdog.watch(&[pairs[order.place]]);
        figures[order.place] = order.measure(probe);
        unheard[order.place] = 1;
    }
    watchdog.watch(pairs);
    for _ in 0..unheard.iter().sum::<usize>() {
        let answer = Answer::receive(control);
        answer.add_to(&mut figures[answer.place]);
        unheard[answer.place] -= 1;
        if unheard[answer.place] == 0 {
            watchdog.clear(answer.place);
        }
    }
    figures
}
