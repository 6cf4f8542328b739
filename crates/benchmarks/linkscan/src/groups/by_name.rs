//! Groups from four rounds, on a machine whose hosts are named in the order of their switches.

use super::Groups;
use crate::evidence::Evidence;
use crate::figures::median;

/// Fewer hosts than this in a usual group would be noise.
const LEAST_HOSTS: usize = 4;

impl Groups {
    /// Cuts the row of hosts wherever every pair across the cut has a longer latency than
    /// neighbours usually have. `far_us` is the latency of random pairs.
    pub(crate) fn of_neighbors(
        evidence: &Evidence,
        row: &[usize],
        far_us: f64,
        tolerance: f64,
    ) -> Option<Self> {
        let latency = |first: usize, second: usize| {
            let sample = evidence.get([*row.get(first)?, *row.get(second)?])?;
            Some(sample.best.latency_us)
        };
        let near_us = median((1..row.len()).filter_map(|place| latency(place - 1, place)))?;
        if near_us > far_us * (1.0 - tolerance) {
            return None;
        }
        // The next switch may be nearer than a random one, so the line is drawn low.
        let limit_us = near_us * (far_us / near_us).cbrt();

        let mut of_host = vec![None; row.len()];
        let mut group = 0;
        for (place, &host) in row.iter().enumerate() {
            if place > 0 {
                let across = [
                    latency(place - 1, place),
                    latency(place - 1, place + 1),
                    latency(place.wrapping_sub(2), place),
                ];
                let shortest = across.into_iter().flatten().min_by(f64::total_cmp);
                if shortest.is_some_and(|shortest| shortest > limit_us) {
                    group += 1;
                }
            }
            of_host[host] = Some(group);
        }
        let count = group + 1;
        if count < 2 || count * LEAST_HOSTS > row.len() {
            return None;
        }
        Some(Self { of_host, count })
    }
}
