//! Which nodes measure, and which congest.

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Two to measure, and two for one congestor.
pub const LEAST_NODES: usize = 4;
const KINDS: usize = 4;

/// Each node's role: 0 measures, and the rest are the kinds of congestor. `order` keeps a switch's nodes together.
///
/// Each role draws one node from each equal stretch of that order, so no seed leaves a role on one switch.
pub fn draw(order: &[usize], seed: u64) -> Vec<usize> {
    let measuring = ((order.len() + 2) / 5).max(2);
    let (rest, mut rng) = (order.len() - measuring, StdRng::seed_from_u64(seed));
    let kinds = KINDS.min(rest / 2);
    let sizes = [measuring]
        .into_iter()
        .chain((0..kinds).map(|kind| (rest + kinds - 1 - kind) / kinds));
    let mut places = Vec::new();
    for (role, size) in sizes.enumerate() {
        places.extend(
            (0..size).map(|member| ((member as f64 + rng.random::<f64>()) / size as f64, role)),
        );
    }
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut roles = vec![0; order.len()];
    order
        .iter()
        .zip(places)
        .for_each(|(&node, (_, role))| roles[node] = role);
    roles
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fifth_measure_and_every_role_has_two_nodes() {
        for nodes in super::LEAST_NODES..200 {
            let roles = super::draw(&Vec::from_iter(0..nodes), nodes as u64);
            let sizes = Vec::from_iter(
                (0..5).map(|role| roles.iter().filter(|&&other| other == role).count()),
            );
            assert!(
                !sizes.contains(&1)
                    && sizes[1] > 0
                    && (nodes < 10 || sizes[4] > 0 && sizes[0].abs_diff(nodes / 5) <= 1),
                "{sizes:?}"
            );
        }
        for seed in 0..50 {
            let roles = super::draw(&[0, 2, 4, 6, 1, 3, 5, 7], seed);
            assert!((0..4).all(|role| roles.iter().step_by(2).any(|&other| other == role)));
        }
    }
}
