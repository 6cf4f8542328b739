//! The fewest faults that make some slow flows likely. It knows nothing of networks.
//!
//! A faulty candidate slows each flow that crosses it with some chance: 1 for a known cable, and
//! 1/16 for a trunk of 16 cables with one bad. Candidates are taken one at a time, by how much each
//! raises the likelihood, and one that later ones make needless is dropped again.

/// The chance that a flow is slow for no reason.
const STRAY: f64 = 1e-3;
/// No chance is quite 1, so that one odd flow rules nothing out.
const SUREST: f64 = 0.99999;
const FITTING_STEPS: usize = 25;
const MOST_FAULTS: usize = 256;

/// A slow flow that may cross a candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crosser {
    /// Its number among the slow flows.
    pub flow: usize,
    /// The chance that it crosses.
    pub share: f64,
}

/// Something that might be at fault.
pub struct Candidate {
    pub slow: Vec<Crosser>,
    /// The fine flows that cross it.
    pub fine: f64,
    /// The gain in log-likelihood that it must bring.
    pub price: f64,
    /// Whether it lies on most paths, and so can gain a little from each of several other faults.
    pub is_broad: bool,
}

/// A candidate that was taken.
#[derive(Clone, Copy, Debug)]
struct Choice {
    candidate: usize,
    /// The chance that it slows a flow.
    chance: f64,
}

#[derive(Clone)]
struct Model<'a> {
    candidates: &'a [Candidate],
    choices: Vec<Choice>,
    /// By slow flow: the chance that it would be fine, given the choices.
    fine_chances: Vec<f64>,
}

pub struct Explanation {
    /// The numbers of the candidates that were taken.
    pub taken: Vec<usize>,
    /// By candidate: what it adds to the log-likelihood beside the others that were taken.
    pub gains: Vec<f64>,
}

/// Explains so many slow flows. Of candidates that do equally well, the first is taken.
pub fn explain(candidates: &[Candidate], flows: usize) -> Explanation {
    let mut model = best_model(candidates, flows);
    let mut gains = Vec::new();
    for number in 0..candidates.len() {
        let place = model.choices.iter().position(|one| one.candidate == number);
        let own = place.map(|place| model.remove(place));
        gains.push(model.gain(model.fit(number)));
        if let Some(choice) = own {
            model.take(choice);
        }
    }
    Explanation {
        taken: model.choices.iter().map(|one| one.candidate).collect(),
        gains,
    }
}

/// A greedy search can take several narrow candidates in place of one broad one, or the reverse. So
/// it starts with none that is broad, and then again with each of those taken first.
fn best_model(candidates: &[Candidate], flows: usize) -> Model<'_> {
    let empty = Model {
        candidates,
        choices: Vec::new(),
        fine_chances: vec![1.0 - STRAY; flows],
    };
    let mut best = empty.clone();
    best.search();
    let mut start = empty;
    for (number, candidate) in candidates.iter().enumerate() {
        let choice = start.fit(number);
        if !candidate.is_broad || start.gain(choice) < candidate.price {
            continue;
        }
        let mut other_start = start.clone();
        other_start.take(choice);
        let mut other = other_start.clone();
        other.search();
        if other.merit() > best.merit() {
            best = other;
            start = other_start;
        }
    }
    best
}

impl Model<'_> {
    /// Takes narrow candidates for as long as one pays.
    fn search(&mut self) {
        for _ in 0..MOST_FAULTS {
            let mut best = None;
            let mut best_profit = 0.0;
            for (number, candidate) in self.candidates.iter().enumerate() {
                let is_taken = self.choices.iter().any(|choice| choice.candidate == number);
                if is_taken || candidate.is_broad {
                    continue;
                }
                let choice = self.fit(number);
                let profit = self.gain(choice) - candidate.price;
                if profit > best_profit + 1e-6 {
                    best = Some(choice);
                    best_profit = profit;
                }
            }
            let Some(choice) = best else {
                return;
            };
            self.take(choice);
            self.reconsider();
        }
    }

    /// Fits each choice again beside the others, and drops those that no longer pay.
    fn reconsider(&mut self) {
        for _ in 0..3 * self.choices.len() {
            if self.choices.is_empty() {
                return;
            }
            let old = self.remove(0);
            let new = self.fit(old.candidate);
            if self.gain(new) > self.candidates[new.candidate].price {
                self.take(new);
            }
        }
    }

    fn remove(&mut self, place: usize) -> Choice {
        let choice = self.choices.remove(place);
        for crosser in &self.candidates[choice.candidate].slow {
            self.fine_chances[crosser.flow] /= 1.0 - choice.chance * crosser.share;
        }
        choice
    }

    fn take(&mut self, choice: Choice) {
        for crosser in &self.candidates[choice.candidate].slow {
            self.fine_chances[crosser.flow] *= 1.0 - choice.chance * crosser.share;
        }
        self.choices.push(choice);
    }

    /// The likeliest chance for a candidate beside the present choices, by expectation-maximisation.
    fn fit(&self, number: usize) -> Choice {
        let candidate = &self.candidates[number];
        let slow: f64 = candidate.slow.iter().map(|crosser| crosser.share).sum();
        let mut chance = (slow / (slow + candidate.fine)).min(SUREST);
        for _ in 0..FITTING_STEPS {
            let mut its_own = 0.0;
            for crosser in &candidate.slow {
                let by_it = chance * crosser.share;
                its_own += by_it / (1.0 - self.fine_chances[crosser.flow] * (1.0 - by_it));
            }
            chance = (its_own / (slow + candidate.fine)).min(SUREST);
        }
        Choice {
            candidate: number,
            chance,
        }
    }

    /// What a further choice adds to the log-likelihood.
    fn gain(&self, choice: Choice) -> f64 {
        let candidate = &self.candidates[choice.candidate];
        let mut gain = candidate.fine * (1.0 - choice.chance).ln();
        for crosser in &candidate.slow {
            let before = self.fine_chances[crosser.flow];
            let after = before * (1.0 - choice.chance * crosser.share);
            gain += ((1.0 - after) / (1.0 - before)).ln();
        }
        gain
    }

    /// The log-likelihood, less the choices' prices.
    fn merit(&self) -> f64 {
        let mut merit: f64 = self.fine_chances.iter().map(|fine| (1.0 - fine).ln()).sum();
        for choice in &self.choices {
            let candidate = &self.candidates[choice.candidate];
            merit += candidate.fine * (1.0 - choice.chance).ln() - candidate.price;
        }
        merit
    }
}
