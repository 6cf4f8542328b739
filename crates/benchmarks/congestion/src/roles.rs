//! Which nodes measure, and which congest.

use crate::congestor::Kind;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::{Deserialize, Serialize};

/// What a node's ranks do under `--load`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Measuring,
    Congesting(Kind),
}

impl Role {
    pub const COUNT: usize = 1 + Kind::ALL.len();

    pub fn all() -> impl Iterator<Item = Self> {
        std::iter::once(Self::Measuring).chain(Kind::ALL.map(Self::Congesting))
    }

    /// Its place in [`Self::all`].
    pub fn number(self) -> usize {
        match self {
            Self::Measuring => 0,
            Self::Congesting(kind) => 1 + kind as usize,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Measuring => "measuring",
            Self::Congesting(kind) => kind.name(),
        }
    }
}

/// Each role that gets nodes, and how many. A fifth measure, and no role has a lone node.
fn share_out(nodes: usize) -> Vec<(Role, usize)> {
    let measuring = ((nodes + 2) / 5).max(2);
    let congesting = nodes - measuring;
    let kinds = Kind::ALL.len().min(congesting / 2);
    let mut shares = vec![(Role::Measuring, measuring)];
    for (index, &kind) in Kind::ALL[..kinds].iter().enumerate() {
        // The first kinds take the remainder.
        shares.push((Role::Congesting(kind), (congesting - index).div_ceil(kinds)));
    }
    shares
}

/// A role's claim on one node.
struct Ticket {
    role: Role,
    /// Where it falls along the order of the nodes, from 0 to 1.
    position: f64,
}

/// Each node's role. `order` lists the nodes so that those of a switch are together.
///
/// Each role draws one node from each equal stretch of that order, so no seed leaves a role on one
/// switch.
pub fn draw(order: &[usize], seed: u64) -> Vec<Role> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut tickets = Vec::new();
    for (role, count) in share_out(order.len()) {
        for stretch in 0..count {
            let position = (stretch as f64 + rng.random::<f64>()) / count as f64;
            tickets.push(Ticket { role, position });
        }
    }
    tickets.sort_by(|a, b| a.position.total_cmp(&b.position));
    let mut roles = vec![Role::Measuring; order.len()];
    for (&node, ticket) in order.iter().zip(tickets) {
        roles[node] = ticket.role;
    }
    roles
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declaration::NODES_UNDER_LOAD;

    #[test]
    fn a_fifth_measure_and_every_role_has_two_nodes() {
        for nodes in NODES_UNDER_LOAD..200 {
            let order: Vec<usize> = (0..nodes).collect();
            let roles = draw(&order, nodes as u64);
            let count = |role| roles.iter().filter(|&&other| other == role).count();
            assert!(Role::all().all(|role| count(role) != 1), "{roles:?}");
            assert!(count(Role::Congesting(Kind::AllToAll)) > 0, "{roles:?}");
            if nodes >= 10 {
                assert!(count(Role::Congesting(Kind::GetBroadcast)) > 0, "{roles:?}");
                assert!(count(Role::Measuring).abs_diff(nodes / 5) <= 1, "{roles:?}");
            }
        }
    }

    #[test]
    fn no_seed_leaves_a_role_on_one_switch() {
        // One switch has the even nodes, and the other the odd. Eight nodes fill four roles.
        for seed in 0..50 {
            let roles = draw(&[0, 2, 4, 6, 1, 3, 5, 7], seed);
            let on_first_switch = [roles[0], roles[2], roles[4], roles[6]];
            for role in Role::all().take(4) {
                assert!(on_first_switch.contains(&role), "seed {seed}: {roles:?}");
            }
        }
    }
}
