//! All ranks wait for the slowest, so each times its own products, which wait for nobody.

use base::stats::{self, Pick};
use harness::Layout;
use record::{Part, Suspect};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A run is judged in so many periods of equal work.
const PERIODS: usize = 8;
/// A slow rank is slow in at least so many of them, which a passing disturbance is not.
const SLOW_PERIODS: usize = 7;
/// With two ranks, neither is the usual one.
const FEWEST_RANKS: usize = 3;
/// The products of a shorter run are too few to judge by.
const LEAST_SECONDS: f64 = 0.25;

/// One rank's large products.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    flops: [f64; PERIODS],
    seconds: [f64; PERIODS],
}

impl Pace {
    /// Counts a product that began when this share of the run's work was done.
    pub fn add(&mut self, done: f64, flops: usize, time: Duration) {
        let period = ((done * PERIODS as f64) as usize).min(PERIODS - 1);
        self.flops[period] += flops as f64;
        self.seconds[period] += time.as_secs_f64();
    }

    fn total_seconds(&self) -> f64 {
        self.seconds.iter().sum()
    }

    /// Its Gflop/s, or 0 if it had no products.
    pub fn rate(&self) -> f64 {
        self.flops.iter().sum::<f64>() / self.total_seconds().max(f64::MIN_POSITIVE) / 1e9
    }

    fn rate_in(&self, period: usize) -> f64 {
        self.flops[period] / self.seconds[period].max(f64::MIN_POSITIVE)
    }
}

/// Of an even number, the better of the middle two, so that half may be slow.
pub fn usual(rates: impl Iterator<Item = f64>) -> f64 {
    stats::median(rates, Pick::Upper).expect("a job has a rank")
}

/// The ranks that are slow. The error says why that cannot be told.
pub fn slow_ranks(paces: &[Pace], tolerance: f64) -> Result<Vec<usize>, &'static str> {
    if paces.len() < FEWEST_RANKS {
        return Err("it takes three ranks");
    }
    let is_too_short =
        |pace: &Pace| pace.total_seconds() < LEAST_SECONDS || pace.flops.contains(&0.0);
    if paces.iter().any(is_too_short) {
        return Err("the run is too short");
    }
    let least = |rate: &dyn Fn(&Pace) -> f64| (1.0 - tolerance) * usual(paces.iter().map(rate));
    let least_overall = least(&Pace::rate);
    let least_in: [f64; PERIODS] =
        std::array::from_fn(|period| least(&|pace| pace.rate_in(period)));
    let mut slow = Vec::new();
    for (rank, pace) in paces.iter().enumerate() {
        let periods = (0..PERIODS).filter(|&period| pace.rate_in(period) < least_in[period]);
        if pace.rate() < least_overall && periods.count() >= SLOW_PERIODS {
            slow.push(rank);
        }
    }
    Ok(slow)
}

/// A node of which most ranks are slow is one suspect. Otherwise each slow rank is.
pub fn suspects(layout: &Layout, paces: &[Pace], slow: &[usize]) -> Vec<Suspect> {
    let usual = usual(paces.iter().map(Pace::rate));
    let against = |rank: usize| {
        let rate = paces[rank].rate();
        let percent = 100.0 * rate / usual;
        format!("rank {rank}'s own products ran at {rate:.1} Gflop/s, {percent:.0}% of the median")
    };
    let mut suspects = Vec::new();
    for (node, host) in layout.hosts().iter().enumerate() {
        let ranks = layout.ranks_on(node);
        let is_slow = |&local: &usize| slow.binary_search(&ranks[local]).is_ok();
        let own: Vec<usize> = (0..ranks.len()).filter(is_slow).collect();
        if 2 * own.len() > ranks.len() {
            let mut evidence = against(ranks[own[0]]);
            if own.len() > 1 {
                evidence += &format!("; {} of its {} ranks are slow", own.len(), ranks.len());
            }
            suspects.push(Suspect::new(Part::host(host), evidence));
            continue;
        }
        for rank in own {
            let host = host.clone();
            suspects.push(Suspect::new(
                Part::Rank { host, rank },
                against(ranks[rank]),
            ));
        }
    }
    suspects
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(seconds: [f64; PERIODS]) -> Pace {
        let flops = [1e9; PERIODS];
        Pace { flops, seconds }
    }

    #[test]
    fn a_steady_lag_is_named_and_a_passing_one_is_not() {
        let mut paces = vec![pace([1.0; PERIODS]); 8];
        paces[2] = pace([1.15; PERIODS]);
        paces[5].seconds[..3].fill(4.0);
        assert_eq!(slow_ranks(&paces, 0.1), Ok(vec![2]));
        assert!(slow_ranks(&paces[..2], 0.1).is_err());
        assert!(slow_ranks(&vec![pace([0.01; PERIODS]); 8], 0.1).is_err());

        let names = |hosts: &str, slow: &[usize]| -> Vec<String> {
            let all = suspects(&Layout::new(hosts.split(' ')), &paces, slow);
            all.iter().map(Suspect::title).collect()
        };
        assert_eq!(names("a a b b c c d d", &[2]), ["rank b:0"]);
        assert_eq!(names("a a b b c c d d", &[2, 3]), ["host b"]);
    }
}
