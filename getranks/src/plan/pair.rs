//! The pairs for pingpong.

use super::Site;
use crate::distance::{self, Span};
use crate::error::refuse;
use crate::placement::Member;
use crate::probe::{self, Probe};
use crate::{Rank, Result};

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
    /// The ranks.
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

    /// The pair for a case, or what the job lacks for it. `probes` are used where [`needs_probe`](Self::needs_probe).
    pub fn pair(
        &self,
        case: PairCase,
        probes: &[Probe],
    ) -> Result<std::result::Result<Pair, &'static str>> {
        let choices = &self.placement.choices.pingpong;
        let (choice, best) = match case {
            PairCase::Intranode => return self.intranode(),
            PairCase::Nearest => (&choices.nearest, distance::nearest(self.fabric())),
            PairCase::Farthest => (&choices.farthest, distance::farthest(self.fabric())),
        };
        let best = best.filter(|_| self.topology.is_known());
        let probed = probe::extremes(probes)
            .map(|extremes| extremes[usize::from(case == PairCase::Farthest)]);
        let chosen = self.placement.apply(choice, &self.layout, |members| {
            self.two_nodes(case, &members)
        })?;
        let derived = best
            .map(|span| span.hosts)
            .or(probed)
            .or((self.layout.nodes() > 1).then_some([0, 1]));
        let Some(ranks) =
            chosen.or(derived.map(|nodes| nodes.map(|node| self.layout.ranks_on(node)[0])))
        else {
            return Ok(Err("needs 2 nodes"));
        };
        let [a, b] = ranks.map(|rank| self.layout.node_of(rank));
        let hops = distance::hops_from(self.fabric(), a)[b].filter(|_| self.topology.is_known());
        let warning = chosen.and_then(|_| self.doubt(case, [a, b], hops, best));
        Ok(Ok(Pair {
            ranks,
            hops,
            by_hand: chosen.is_some(),
            warning,
        }))
    }

    fn doubt(
        &self,
        case: PairCase,
        nodes: [usize; 2],
        hops: Option<u32>,
        best: Option<Span>,
    ) -> Option<String> {
        let (word, [a, b]) = (
            case.name().to_lowercase(),
            nodes.map(|node| &self.layout.hosts()[node]),
        );
        if self.needs_probe() {
            return Some(format!(
                "with no topology, {a} and {b} cannot be confirmed as the {word} pair; give --topology"
            ));
        }
        let best = best.filter(|best| Some(best.hops) != hops)?;
        let [c, d] = best.hosts.map(|node| &self.layout.hosts()[node]);
        let found = hops.map_or("no path".to_owned(), |hops| {
            format!("a path of {hops} hops")
        });
        Some(format!(
            "the placement's {word} pair is not the {word}: {a} and {b} have {found}, {c} and {d} one of {}; \
             leave `{word}` out to measure those",
            best.hops
        ))
    }

    fn two_nodes(&self, case: PairCase, members: &[Member]) -> Result<[Rank; 2]> {
        let word = case.name().to_lowercase();
        let &[a, b] = members else {
            refuse!(
                "the {word} pair needs 2 ranks or hosts, and this names {}",
                members.len()
            )
        };
        let [a, b] = [a, b].map(|member| member.ranks(&self.layout)[0]);
        if self.layout.node_of(a) == self.layout.node_of(b) {
            refuse!(
                "the {word} pair must be on two distinct nodes, and both are on {}",
                self.layout.host_of(a)
            );
        }
        Ok([a, b])
    }

    fn intranode(&self) -> Result<std::result::Result<Pair, &'static str>> {
        let layout = &self.layout;
        let chosen = self.placement.apply(&self.placement.choices.pingpong.intranode, layout, |members| {
            let (first, second) = match members[..] {
                [host @ Member::Node(_)] => (host, host),
                [host @ Member::Node(_), other] => (other, host),
                [rank, other] => (rank, other),
                _ => refuse!("the intranode pair needs 2 ranks or one host, and this names {}", members.len()),
            };
            let a = first.ranks(layout)[0];
            let Some(b) = second.ranks(layout).into_iter().find(|&rank| rank != a) else {
                refuse!("the intranode pair must be two distinct ranks, and this gives only rank {a}");
            };
            let (here, there) = (layout.host_of(a), layout.host_of(b));
            if here != there {
                refuse!("the intranode pair must be on one node, but rank {a} is on {here} and rank {b} on {there}");
            }
            Ok([a, b])
        })?;
        let derived =
            (0..layout.nodes()).find_map(|node| layout.ranks_on(node).first_chunk().copied());
        let pair = |ranks| Pair {
            ranks,
            hops: None,
            by_hand: chosen.is_some(),
            warning: None,
        };
        Ok(chosen
            .or(derived)
            .map(pair)
            .ok_or("needs 2 ranks on one node"))
    }
}
