//! The evidence as flows, each of which is slow or not.

use crate::figures::{Metric, Pair};
use crate::network::Network;
use crate::norms::Norms;
use crate::scan::Scan;

/// One direction of a measured pair.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    /// The pair with its lower host first, and whether this is its way there (0) or back (1).
    pub pair: Pair,
    pub way: usize,
    pub score: f64,
    /// The score of its peers.
    pub usual: f64,
    pub is_slow: bool,
    /// Whether it is well clear of being slow.
    pub is_clear: bool,
}

/// One metric of a scan.
pub struct Judge<'a> {
    pub network: &'a Network<'a>,
    pub norms: Norms<'a>,
    /// Pairs whose low figures may be a collision's are left out.
    pub flows: Vec<Flow>,
}

impl<'a> Judge<'a> {
    pub fn new(scan: &'a Scan, metric: Metric) -> Self {
        let norms = scan.norms(metric);
        let mut flows = Vec::new();
        for sample in scan.evidence.samples() {
            if norms.is_open(sample) {
                continue;
            }
            let pair = sample.pair;
            for way in [0, 1] {
                let score = metric.score(&sample.best, way);
                flows.push(Flow {
                    from: pair[way],
                    to: pair[1 - way],
                    pair,
                    way,
                    score,
                    usual: norms.usual(pair),
                    is_slow: score < norms.least(pair),
                    is_clear: score >= norms.clear(pair),
                });
            }
        }
        Self {
            network: &scan.network,
            norms,
            flows,
        }
    }

    /// Whether a flow would be slow if it crossed a fault that allows only this score.
    pub fn would_show(&self, flow: &Flow, level: f64) -> bool {
        level < flow.usual * (1.0 - self.norms.margin)
    }

    /// Whether a flow shows that it crossed no such fault.
    pub fn rules_out(&self, flow: &Flow, level: f64) -> bool {
        !flow.is_slow && self.norms.is_above(flow.score, level)
    }
}
