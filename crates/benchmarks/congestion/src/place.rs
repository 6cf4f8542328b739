//! The ranks that take part, and their communicators.

use harness::Root;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use serde::{Deserialize, Serialize};

/// Where a rank that takes part is.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    pub node: usize,
    /// Its number among the ranks of its node.
    pub local_rank: usize,
}

/// Each rank's place. Every node gives as many ranks as the smallest has, and the rest get `None`.
pub fn choose(root: &mut Root, seed: u64) -> Vec<Option<Place>> {
    let layout = root.layout();
    let nodes = layout.nodes();
    let ppn = (0..nodes)
        .map(|node| layout.ranks_on(node).len())
        .min()
        .unwrap_or(1);
    let mut places = vec![None; layout.size()];
    for node in 0..nodes {
        for (local_rank, &rank) in layout.ranks_on(node)[..ppn].iter().enumerate() {
            places[rank] = Some(Place { node, local_rank });
        }
    }

    root.note(format_args!(
        "{nodes} nodes, {ppn} ranks on each, seed {seed}"
    ));
    if ppn * nodes < places.len() {
        root.warn(format!(
            "nodes differ in ranks, so only {ppn} of each take part"
        ));
    }
    root.record.set_detail("seed", seed);
    places
}

/// One communicator of the ranks that say that they are members. Collective.
pub fn subset(world: &SimpleCommunicator, is_member: bool) -> Option<SimpleCommunicator> {
    let color = if is_member {
        Color::with_value(0)
    } else {
        Color::undefined()
    };
    world.split_by_color(color)
}

/// A communicator for each colour, with its ranks in the order of their nodes. Collective.
///
/// The ranks of one node must differ in colour, so that all traffic leaves its node.
pub fn across_nodes(
    world: &SimpleCommunicator,
    place: Option<Place>,
    color_of: impl FnOnce(Place) -> usize,
) -> Option<SimpleCommunicator> {
    match place {
        Some(place) => {
            let color = Color::with_value(color_of(place) as i32);
            world.split_by_color_with_key(color, place.node as i32)
        }
        None => world.split_by_color(Color::undefined()),
    }
}
