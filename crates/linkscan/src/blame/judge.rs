//! Whether a pair is slow beside its peers, in the scan and again alone.

use super::Alone;
use crate::routes::Routes;
use crate::scan::{Level, Metric, Pair, Scan, ratio, steps};
use std::cell::OnceCell;

/// Pairs that are measured alone for one suspect, and healthy ones for comparison.
pub const WITNESSES: usize = 7;
/// A normal distribution's standard deviations between its 75th and 90th percentiles.
const UPPER_SPREAD: f64 = 0.607;
const NOISE_WIDTHS: f64 = 3.0;

/// What is usual for one class of pairs.
#[derive(Default)]
pub struct Norm {
    pub pairs: usize,
    /// Of all the pairs. It is the figure that is reported.
    pub median: f64,
    /// The median of the healthy ones.
    pub usual: f64,
    /// A pair below this is slow.
    pub least: f64,
    /// What its healthy pairs do alone.
    alone: OnceCell<Option<f64>>,
}

impl Norm {
    /// From the number of pairs at each level. It looks only at the better ones, since over half may be slow.
    fn of(counts: &[u32], margin: f64) -> Self {
        let mut pairs = 0;
        let totals = Vec::from_iter(counts.iter().map(|&count| {
            pairs += count as usize;
            pairs
        }));
        let ranked = |rank: usize| totals.partition_point(|&total| total <= rank) as f64;
        let [upper, top] = [3 * pairs / 4, 9 * pairs / 10].map(ranked);
        let below = totals[((upper - margin).max(1.0) as usize).min(totals.len()) - 1];
        let usual = ranked((below + pairs) / 2);
        Self {
            pairs,
            median: ranked(pairs.saturating_sub(1) / 2),
            usual,
            least: usual - margin.max(NOISE_WIDTHS * (top - upper) / UPPER_SPREAD),
            alone: OnceCell::new(),
        }
    }
}

/// One metric of a scan.
pub struct Judge<'a> {
    pub scan: &'a Scan,
    pub routes: &'a Routes<'a>,
    pub hosts: &'a [String],
    pub metric: Metric,
    /// The tolerance, in levels.
    pub margin: f64,
    /// By class.
    pub norms: Vec<Norm>,
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl<'a> Judge<'a> {
    pub fn new(
        scan: &'a Scan,
        routes: &'a Routes,
        hosts: &'a [String],
        metric: Metric,
        tolerance: f64,
    ) -> Self {
        let mut counts = vec![vec![0_u32; usize::from(Level::MAX) + 1]; routes.classes.len()];
        scan.pairs().for_each(|pair| {
            counts[routes.class(pair.nodes)][usize::from(scan.level(metric, pair))] += 1
        });
        let margin = -steps(1.0 - tolerance);
        Self {
            scan,
            routes,
            hosts,
            metric,
            margin,
            norms: counts
                .iter()
                .map(|counts| Norm::of(counts, margin))
                .collect(),
        }
    }

    pub fn level(&self, pair: Pair) -> f64 {
        self.scan.level(self.metric, pair).into()
    }

    pub fn norm(&self, pair: Pair) -> &Norm {
        &self.norms[self.routes.class(pair.nodes)]
    }

    pub fn is_slow(&self, pair: Pair) -> bool {
        self.level(pair) < self.norm(pair).least
    }

    fn measure(&self, pair: Pair, alone: Alone) -> Option<f64> {
        alone(pair.nodes).map(|figures| self.metric.of(&figures).into())
    }

    /// The levels by which a pair alone lies above its healthy peers alone. Failing that, the same in the scan.
    fn standing(&self, pair: Pair, alone: Alone) -> f64 {
        let (class, norm) = (self.routes.class(pair.nodes), self.norm(pair));
        let usual = *norm.alone.get_or_init(|| {
            let healthy = self.scan.pairs().filter(|&other| {
                self.routes.class(other.nodes) == class && self.level(other) >= norm.usual
            });
            median(
                healthy
                    .take(WITNESSES)
                    .filter_map(|other| self.measure(other, alone)),
            )
        });
        usual
            .and_then(|usual| Some(self.measure(pair, alone)? - usual))
            .unwrap_or(self.level(pair) - norm.usual)
    }

    /// Measures some of these slow pairs alone. If they still are slow, says how slow.
    pub fn confirm(&self, pairs: &[Pair], alone: Alone) -> Option<String> {
        let witnesses =
            Vec::from_iter(pairs.iter().step_by(pairs.len().div_ceil(WITNESSES).max(1)));
        let standings = Vec::from_iter(
            witnesses
                .iter()
                .cycle()
                .take(WITNESSES)
                .map(|&&pair| self.standing(pair, alone)),
        );

        // A busy CPU can add latency for seconds on end, so that must show every time.
        let is_steady = self.metric == Metric::Bandwidth
            || standings.iter().all(|standing| *standing < -self.margin);
        // The scan has already shown the whole tolerance, and these few figures have their own noise.
        let standing = median(standings.into_iter())
            .filter(|&standing| is_steady && standing < -0.75 * self.margin)?;
        Some(match self.metric {
            Metric::Bandwidth => format!("at {:.0}% of peer bandwidth", 100.0 * ratio(standing)),
            Metric::Latency => format!("at {:.1} times peer latency", ratio(-standing)),
        })
    }

    /// For each direction, whether most of these pairs are slow in it.
    pub fn slow_ways(&self, pairs: &[Pair]) -> [bool; 2] {
        let is_slow = |way: usize, pair: &Pair| {
            f64::from(self.scan.ways(*pair)[way]) < self.norm(*pair).least
        };
        [0, 1].map(|way| {
            self.metric == Metric::Latency
                || 2 * pairs.iter().filter(|pair| is_slow(way, pair)).count() > pairs.len()
        })
    }
}
