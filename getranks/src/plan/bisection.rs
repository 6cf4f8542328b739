//! The halves and pairs for bisection.

use super::Site;
use crate::cut::{self, Cut};
use crate::error::refuse;
use crate::placement::distinct_ranks;
use crate::{Rank, Rates, Result, hostlist};

/// Two halves of a job, and who talks across them.
#[derive(Clone, Debug, PartialEq)]
pub struct Bisection {
    /// The nodes of each half and the links between them; `None` for a job on one node.
    pub cut: Option<Cut>,
    /// Whether the topology's narrowest cut is proven, and not the best that a search found.
    pub exact: bool,
    /// A rank of the first half and its partner in the second.
    pub pairs: Vec<[Rank; 2]>,
    /// What the cut can carry one way, in 10⁹ bytes a second, where link rates are known.
    pub one_way_gbytes_per_s: Option<f64>,
    /// Whether the placement file chose the halves.
    pub by_hand: bool,
    /// Why the figure may be higher than the worst case.
    pub warning: Option<String>,
}

impl Site {
    /// The worst-case halves, or the placement file's. The job must have two ranks.
    pub fn bisection(&self) -> Result<Bisection> {
        let layout = &self.layout;
        let chosen = self.placement.apply(&self.placement.choices.bisection.half, layout, |members| {
            let ranks = distinct_ranks(&members, layout)?;
            let whole = self.with_their_nodes(&ranks);
            if whole.iter().filter(|&&taken| taken).count() != ranks.len() {
                refuse!("a half holds whole nodes, and this names only some of a node's ranks; name hosts instead");
            }
            let (named, all, unit) = match layout.nodes() {
                1 => (ranks.len(), layout.size(), "ranks"),
                nodes => (layout.hosts_of(ranks).len(), nodes, "nodes"),
            };
            if named != all / 2 {
                refuse!("the halves must be equal: this names {named} of the job's {all} {unit}, not {}", all / 2);
            }
            Ok(whole)
        })?;
        let by_hand = chosen.is_some();
        if layout.nodes() == 1 {
            let in_first = |&rank: &Rank| {
                chosen
                    .as_ref()
                    .map_or(rank < layout.size() / 2, |half| half[rank])
            };
            let (first, second): (Vec<Rank>, Vec<Rank>) = (0..layout.size()).partition(in_first);
            let pairs = first.into_iter().zip(second).map(Into::into).collect();
            return Ok(Bisection {
                cut: None,
                exact: true,
                pairs,
                one_way_gbytes_per_s: None,
                by_hand,
                warning: None,
            });
        }

        let narrowest = self.narrowest();
        let cut = chosen.map_or(narrowest.cut.clone(), |half| {
            let (half, rest): (Vec<usize>, Vec<usize>) =
                (0..layout.nodes()).partition(|&n| half[layout.ranks_on(n)[0]]);
            let spare = narrowest.cut.spare.map(|spare| {
                if rest.contains(&spare) {
                    spare
                } else {
                    rest[half.len()]
                }
            });
            cut::between(self.fabric(), &half, spare)
        });
        let rated = self.fabric().rates() == Rates::Megabits && cut.capacity > 0;
        Ok(Bisection {
            pairs: self.pairs_across(&cut),
            one_way_gbytes_per_s: rated.then(|| cut.capacity as f64 / 8e3),
            warning: self.flattery(&cut, &narrowest.cut),
            exact: narrowest.exact,
            cut: Some(cut),
            by_hand,
        })
    }

    fn flattery(&self, cut: &Cut, narrowest: &Cut) -> Option<String> {
        if !self.topology.is_known() && self.layout.nodes() > 2 {
            return Some(
                "with no topology, these halves may not be the worst case; give --topology"
                    .to_owned(),
            );
        }
        (cut.capacity > narrowest.capacity).then(|| {
            let half = hostlist::brief(narrowest.halves[0].iter().map(|&node| &self.layout.hosts()[node]));
            format!(
                "the placement's halves are not the worst case: their cut is {}, and the narrowest, around {half}, \
                 is {}; leave `half` out to measure that",
                self.describe(cut),
                self.describe(narrowest)
            )
        })
    }

    /// A cut's width in words, such as `4 links, 400 Gbit/s`.
    pub fn describe(&self, cut: &Cut) -> String {
        let links = format!(
            "{} link{}",
            cut.links.len(),
            if cut.links.len() == 1 { "" } else { "s" }
        );
        match self.fabric().rates() {
            Rates::Unknown => links,
            Rates::Relative => format!("{links} of total LinkSpeed {}", cut.capacity),
            Rates::Megabits => format!("{links}, {} Gbit/s", cut.capacity as f64 / 1e3),
        }
    }

    /// Pairs node with node, so that neighbours' partners are neighbours, and then the ranks that uneven nodes leave.
    fn pairs_across(&self, cut: &Cut) -> Vec<[Rank; 2]> {
        let order = self.fabric().hosts_by_locality();
        let [first, second] = cut.halves.each_ref().map(|half| {
            order
                .iter()
                .filter(|node| half.binary_search(node).is_ok())
                .map(|&node| self.layout.ranks_on(node))
        });
        let (mut pairs, mut left_over) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (a, b) in first.zip(second) {
            pairs.extend(a.iter().zip(b).map(|(&a, &b)| [a, b]));
            left_over[0].extend(a.iter().skip(b.len()));
            left_over[1].extend(b.iter().skip(a.len()));
        }
        pairs.extend(
            left_over[0]
                .iter()
                .zip(&left_over[1])
                .map(|(&a, &b)| [a, b]),
        );
        pairs
    }
}
