//! Groups from the figures of all pairs.

use super::Groups;
use crate::figures::{Metric, median};
use crate::matrix::Matrix;

/// Of the pairs inside groups, at least this share are near. Of those between, at most this.
const INSIDE: f64 = 0.9;
const BETWEEN: f64 = 0.02;

/// The hosts that one host is near to, itself among them, as one bit each.
#[derive(Clone)]
struct Near(Vec<u64>);

impl Near {
    fn add(&mut self, host: usize) {
        self.0[host / 64] |= 1 << (host % 64);
    }

    fn has(&self, host: usize) -> bool {
        self.0[host / 64] & 1 << (host % 64) != 0
    }

    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Two hosts belong together when they share most of their near hosts, so that one stray figure
    /// joins no groups.
    fn is_like(&self, other: &Self) -> bool {
        let mut both = 0;
        let mut either = 0;
        for (a, b) in self.0.iter().zip(&other.0) {
            both += (a & b).count_ones();
            either += (a | b).count_ones();
        }
        2 * both > either
    }
}

/// A pair is near when it is within the tolerance of what a usual host does with its best partner.
fn near_hosts(matrix: &Matrix, metric: Metric, tolerance: f64) -> Vec<Near> {
    let hosts = matrix.hosts();
    let mut best = vec![0.0_f64; hosts];
    for (pair, figures) in matrix.pairs() {
        for host in pair {
            best[host] = best[host].max(metric.worse_score(&figures));
        }
    }
    let least = median(best).unwrap_or(0.0) * (1.0 - tolerance);

    let mut near = vec![Near(vec![0; hosts.div_ceil(64)]); hosts];
    for (host, own) in near.iter_mut().enumerate() {
        own.add(host);
    }
    for ([a, b], figures) in matrix.pairs() {
        if metric.worse_score(&figures) >= least {
            near[a].add(b);
            near[b].add(a);
        }
    }
    near
}

impl Groups {
    /// The groups by bandwidth or else by latency, if the figures show any.
    pub(crate) fn of_all_pairs(matrix: &Matrix, tolerance: f64) -> Option<Self> {
        if matrix.hosts() < 4 {
            return None;
        }
        let by = |metric| Self::of_near_hosts(&near_hosts(matrix, metric, tolerance));
        // The pairs of one round look like groups of two if that round had a quiet moment.
        by(Metric::Bandwidth).or_else(|| by(Metric::Latency).filter(Self::has_more_than_pairs))
    }

    fn has_more_than_pairs(&self) -> bool {
        self.of_host.iter().flatten().count() > 2 * self.count
    }

    fn of_near_hosts(near: &[Near]) -> Option<Self> {
        let hosts = near.len();
        let mut of_host = vec![None; hosts];
        let mut count = 0;
        // These count each pair twice.
        let mut inside = 0;
        let mut near_inside = 0;
        for seed in 0..hosts {
            if of_host[seed].is_some() {
                continue;
            }
            let members: Vec<usize> = (0..hosts)
                .filter(|&host| of_host[host].is_none() && near[seed].is_like(&near[host]))
                .collect();
            if members.len() < 2 {
                continue;
            }
            for &host in &members {
                of_host[host] = Some(count);
                inside += members.len() - 1;
                near_inside += members
                    .iter()
                    .filter(|&&other| near[host].has(other))
                    .count()
                    - 1;
            }
            count += 1;
        }

        let between = hosts * (hosts - 1) - inside;
        let near_between = near.iter().map(Near::count).sum::<usize>() - hosts - near_inside;
        let is_clear = near_inside as f64 >= INSIDE * inside as f64
            && near_between as f64 <= BETWEEN * between as f64
            && 2 * of_host.iter().flatten().count() > hosts;
        if count < 2 || !is_clear {
            return None;
        }
        Some(Self { of_host, count })
    }
}
