//! The halves and pairs for bisection.

use super::Site;
use crate::cut::{self, Cut};
use crate::placement::{Member, distinct_ranks};
use crate::{Rank, Rates, Result, hostlist};
use base::refuse;
use std::iter::zip;

const MEGABITS_PER_GIGABIT: f64 = 1e3;
const MEGABITS_PER_GIGABYTE: f64 = 8e3;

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
        let choice = &self.placement.choices.bisection.half;
        let chosen = self
            .placement
            .apply(choice, &self.layout, |members| self.chosen_half(members))?;
        if self.layout.nodes() == 1 {
            return Ok(self.bisection_of_one_node(chosen.as_deref()));
        }
        let narrowest = self.narrowest();
        let cut = match &chosen {
            Some(in_half) => self.cut_around(in_half),
            None => narrowest.cut.clone(),
        };
        let is_rated = self.fabric().rates() == Rates::Megabits && cut.capacity > 0;
        let one_way_gbytes_per_s = if is_rated {
            Some(cut.capacity as f64 / MEGABITS_PER_GIGABYTE)
        } else {
            None
        };
        Ok(Bisection {
            pairs: self.pairs_across(&cut),
            one_way_gbytes_per_s,
            warning: self.cut_warning(&cut, &narrowest.cut),
            exact: narrowest.exact,
            cut: Some(cut),
            by_hand: chosen.is_some(),
        })
    }

    /// Holds the placement file's half to the rules, and says for each rank whether it is in it.
    fn chosen_half(&self, members: &[Member]) -> Result<Vec<bool>> {
        let layout = &self.layout;
        let ranks = distinct_ranks(members, layout)?;
        let in_half = self.with_their_nodes(&ranks);
        if in_half.iter().filter(|&&is_in| is_in).count() != ranks.len() {
            refuse!(
                "a half holds whole nodes, and this names only some of a node's ranks; name hosts \
                 instead"
            );
        }
        if layout.nodes() == 1 {
            require_half(ranks.len(), layout.size(), "ranks")?;
        } else {
            require_half(layout.hosts_of(ranks).len(), layout.nodes(), "nodes")?;
        }
        Ok(in_half)
    }

    /// A job on one node has no cut, so its ranks are halved.
    fn bisection_of_one_node(&self, chosen: Option<&[bool]>) -> Bisection {
        let size = self.layout.size();
        let (first, second): (Vec<Rank>, Vec<Rank>) = (0..size).partition(|&rank| match chosen {
            Some(in_half) => in_half[rank],
            None => rank < size / 2,
        });
        Bisection {
            cut: None,
            exact: true,
            pairs: zip(first, second).map(|(a, b)| [a, b]).collect(),
            one_way_gbytes_per_s: None,
            by_hand: chosen.is_some(),
            warning: None,
        }
    }

    /// The least cut between the nodes of the ranks that are in a half and the other nodes.
    fn cut_around(&self, in_half: &[bool]) -> Cut {
        let layout = &self.layout;
        let (half, rest): (Vec<usize>, Vec<usize>) =
            (0..layout.nodes()).partition(|&node| in_half[layout.ranks_on(node)[0]]);
        // The same node sits out as in the narrowest cut if it can, and otherwise the last.
        let spare = match self.narrowest().cut.spare {
            Some(spare) if rest.contains(&spare) => Some(spare),
            Some(_) => Some(rest[half.len()]),
            None => None,
        };
        cut::between(self.fabric(), &half, spare)
    }

    /// Why the figure across `cut` may be higher than the worst case.
    fn cut_warning(&self, cut: &Cut, narrowest: &Cut) -> Option<String> {
        if !self.topology.is_known() && self.layout.nodes() > 2 {
            return Some(
                "with no topology, these halves may not be the worst case; give --topology"
                    .to_owned(),
            );
        }
        if cut.capacity <= narrowest.capacity {
            return None;
        }
        let hosts = self.layout.hosts();
        let half = hostlist::brief(narrowest.halves[0].iter().map(|&node| &hosts[node]));
        Some(format!(
            "the placement's halves are not the worst case: their cut is {}, and the narrowest, \
             around {half}, is {}; leave `half` out to measure that",
            self.describe(cut),
            self.describe(narrowest)
        ))
    }

    /// A cut's width in words, such as `4 links, 400 Gbit/s`.
    pub fn describe(&self, cut: &Cut) -> String {
        let links = match cut.links.len() {
            1 => "1 link".to_owned(),
            count => format!("{count} links"),
        };
        match self.fabric().rates() {
            Rates::Unknown => links,
            Rates::Relative => format!("{links} of total LinkSpeed {}", cut.capacity),
            Rates::Megabits => {
                let gigabits = cut.capacity as f64 / MEGABITS_PER_GIGABIT;
                format!("{links}, {gigabits} Gbit/s")
            }
        }
    }

    /// Pairs node with node, so that neighbours' partners are neighbours, and then the ranks that
    /// uneven nodes leave.
    fn pairs_across(&self, cut: &Cut) -> Vec<[Rank; 2]> {
        let order = self.fabric().hosts_by_locality();
        let [first_half, second_half] = &cut.halves;
        let first_nodes = order
            .iter()
            .filter(|node| first_half.binary_search(node).is_ok());
        let second_nodes = order
            .iter()
            .filter(|node| second_half.binary_search(node).is_ok());
        let mut pairs = Vec::new();
        let mut first_left_over = Vec::new();
        let mut second_left_over = Vec::new();
        for (&first_node, &second_node) in zip(first_nodes, second_nodes) {
            let first = self.layout.ranks_on(first_node);
            let second = self.layout.ranks_on(second_node);
            pairs.extend(zip(first, second).map(|(&a, &b)| [a, b]));
            let paired = first.len().min(second.len());
            first_left_over.extend_from_slice(&first[paired..]);
            second_left_over.extend_from_slice(&second[paired..]);
        }
        pairs.extend(zip(first_left_over, second_left_over).map(|(a, b)| [a, b]));
        pairs
    }
}

fn require_half(named: usize, all: usize, unit: &str) -> Result<()> {
    let half = all / 2;
    if named != half {
        refuse!(
            "the halves must be equal: this names {named} of the job's {all} {unit}, not {half}"
        );
    }
    Ok(())
}
