//! The pairs for pingpong.

use super::Site;
use crate::distance::{self, Span};
use crate::placement::Member;
use crate::probe::{self, Probe};
use crate::{Rank, Result};
use base::refuse;

/// pingpong's cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairCase {
    /// Two ranks of one node.
    Intranode,
    /// Two nodes on the shortest path.
    Nearest,
    /// Two nodes on the longest path.
    Farthest,
}

impl PairCase {
    /// The cases in the order that they run.
    pub const ALL: [Self; 3] = [Self::Intranode, Self::Nearest, Self::Farthest];

    /// The name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Intranode => "Intranode",
            Self::Nearest => "Nearest",
            Self::Farthest => "Farthest",
        }
    }
}

/// Two ranks that talk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The two ranks, in the placement file's order if it chose them.
    pub ranks: [Rank; 2],
    /// The switches between their nodes, where the topology tells.
    pub hops: Option<u32>,
    /// Whether the placement file chose them.
    pub by_hand: bool,
    /// How that choice differs from the case's rule.
    pub warning: Option<String>,
}

impl Site {
    /// Whether distances must be measured, for want of a topology.
    pub fn needs_probe(&self) -> bool {
        !self.topology.is_known() && self.layout.nodes() > 2
    }

    /// The pair for a case, or what the job lacks for it. `probes` are used where
    /// [`needs_probe`](Self::needs_probe).
    pub fn pair(
        &self,
        case: PairCase,
        probes: &[Probe],
    ) -> Result<std::result::Result<Pair, &'static str>> {
        let layout = &self.layout;
        let choices = &self.placement.choices.pingpong;
        let choice = match case {
            PairCase::Intranode => return Ok(self.intranode()?.ok_or("needs 2 ranks on one node")),
            PairCase::Nearest => &choices.nearest,
            PairCase::Farthest => &choices.farthest,
        };
        let chosen = self.placement.apply(choice, layout, |members| {
            self.chosen_on_two_nodes(case, members)
        })?;
        let best = self.best_span(case);
        let ranks = if let Some(ranks) = chosen {
            ranks
        } else if let Some(nodes) = self.derived_nodes(case, best, probes) {
            nodes.map(|node| layout.ranks_on(node)[0])
        } else {
            return Ok(Err("needs 2 nodes"));
        };
        let nodes = ranks.map(|rank| layout.node_of(rank));
        let hops = self.hops_between(nodes);
        let warning = match chosen {
            Some(_) => self.pair_warning(case, nodes, hops, best),
            None => None,
        };
        Ok(Ok(Pair {
            ranks,
            hops,
            by_hand: chosen.is_some(),
            warning,
        }))
    }

    /// The nearest or farthest two nodes, where the topology tells.
    fn best_span(&self, case: PairCase) -> Option<Span> {
        if !self.topology.is_known() {
            None
        } else if case == PairCase::Farthest {
            distance::farthest(self.fabric())
        } else {
            distance::nearest(self.fabric())
        }
    }

    fn hops_between(&self, [a, b]: [usize; 2]) -> Option<u32> {
        if !self.topology.is_known() {
            return None;
        }
        distance::hops_from(self.fabric(), a)[b]
    }

    /// The nodes for a case: the topology's, or else the probes', or else the first two.
    fn derived_nodes(
        &self,
        case: PairCase,
        best: Option<Span>,
        probes: &[Probe],
    ) -> Option<[usize; 2]> {
        if let Some(span) = best {
            return Some(span.hosts);
        }
        let probed = if case == PairCase::Farthest {
            probe::farthest(probes)
        } else {
            probe::nearest(probes)
        };
        if probed.is_none() && self.layout.nodes() > 1 {
            return Some([0, 1]);
        }
        probed
    }

    /// How a pair that was chosen by hand, `hops` apart, falls short of the `best`.
    fn pair_warning(
        &self,
        case: PairCase,
        nodes: [usize; 2],
        hops: Option<u32>,
        best: Option<Span>,
    ) -> Option<String> {
        let word = case.name().to_lowercase();
        let [a, b] = nodes.map(|node| &self.layout.hosts()[node]);
        if self.needs_probe() {
            return Some(format!(
                "with no topology, {a} and {b} cannot be confirmed as the {word} pair; give \
                 --topology"
            ));
        }
        let best = best?;
        let found = match hops {
            Some(hops) if hops == best.hops => return None,
            Some(hops) => format!("a path of {hops} hops"),
            None => "no path".to_owned(),
        };
        let [c, d] = best.hosts.map(|node| &self.layout.hosts()[node]);
        Some(format!(
            "the placement's {word} pair is not the {word}: {a} and {b} have {found}, {c} and {d} \
             one of {}; leave `{word}` out to measure those",
            best.hops
        ))
    }

    /// Holds the placement file's nearest or farthest pair to the rules.
    fn chosen_on_two_nodes(&self, case: PairCase, members: &[Member]) -> Result<[Rank; 2]> {
        let word = case.name().to_lowercase();
        let &[first, second] = members else {
            refuse!(
                "the {word} pair needs 2 ranks or hosts, and this names {}",
                members.len()
            )
        };
        let a = first.first_rank(&self.layout);
        let b = second.first_rank(&self.layout);
        if self.layout.node_of(a) == self.layout.node_of(b) {
            refuse!(
                "the {word} pair must be on two distinct nodes, and both are on {}",
                self.layout.host_of(a)
            );
        }
        Ok([a, b])
    }

    /// The placement file's pair, or else the first two ranks of the first node that has two.
    fn intranode(&self) -> Result<Option<Pair>> {
        let layout = &self.layout;
        let choice = &self.placement.choices.pingpong.intranode;
        let chosen = self
            .placement
            .apply(choice, layout, |members| self.chosen_on_one_node(members))?;
        let first_two = |node| match *layout.ranks_on(node) {
            [a, b, ..] => Some([a, b]),
            _ => None,
        };
        let derived = (0..layout.nodes()).find_map(first_two);
        let Some(ranks) = chosen.or(derived) else {
            return Ok(None);
        };
        Ok(Some(Pair {
            ranks,
            hops: None,
            by_hand: chosen.is_some(),
            warning: None,
        }))
    }

    /// Holds the placement file's intranode pair to the rules.
    fn chosen_on_one_node(&self, members: &[Member]) -> Result<[Rank; 2]> {
        let layout = &self.layout;
        // A host goes second, since it can give any rank that the first member has not taken.
        let (first, second) = match *members {
            [host @ Member::Node(_)] => (host, host),
            [host @ Member::Node(_), other] => (other, host),
            [rank, other] => (rank, other),
            _ => refuse!(
                "the intranode pair needs 2 ranks or one host, and this names {}",
                members.len()
            ),
        };
        let a = first.first_rank(layout);
        let Some(b) = second.ranks(layout).into_iter().find(|&rank| rank != a) else {
            refuse!("the intranode pair must be two distinct ranks, and this gives only rank {a}");
        };
        if layout.node_of(a) != layout.node_of(b) {
            refuse!(
                "the intranode pair must be on one node, but rank {a} is on {} and rank {b} on {}",
                layout.host_of(a),
                layout.host_of(b)
            );
        }
        Ok([a, b])
    }
}
