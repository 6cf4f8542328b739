//! The site's rails, and which of their adapters a job takes.

use base::rails::{self, Adapter, Choice, Rail};
use itertools::Itertools;
use record::NodeInfo;
use std::collections::BTreeMap;
use std::ops::Range;

/// A list of adapters has the names that one in so many nodes uses. Other nodes get entries of
/// their own.
const COMMON: usize = 10;

/// By node and name: why no job is to use an adapter, although its link is up.
pub type SilentAdapters = BTreeMap<(usize, String), String>;

/// The rails that the nodes' adapters form.
#[derive(Clone, Debug, Default)]
pub struct Rails {
    /// Those that jobs use.
    pub all: Vec<Rail>,
    /// The names of those on which no MPI job works.
    pub unusable: Vec<String>,
    /// Whether such a rail also stops a job whose MPI picks its own adapters.
    pub stop_other_jobs: bool,
    /// Why adapters like the rails' are taken for no rail, as a sentence for each.
    pub left_out: Vec<String>,
    /// Whether ranks on one rail cannot reach those on another.
    pub are_apart: bool,
    /// Whether the user named the adapters.
    is_chosen: bool,
    /// By node: what it calls itself, and all its adapters.
    nodes: Vec<(String, Vec<Adapter>)>,
}

impl Rails {
    /// `infos` has each node's name in the run, and what it said of itself.
    pub fn find<'a>(
        infos: impl Iterator<Item = (&'a str, Option<&'a NodeInfo>)>,
        choice: &Choice,
    ) -> Self {
        let mut nodes = Vec::new();
        let mut chosen = Vec::new();
        for (name, info) in infos {
            let own_name = info.map_or(name, |info| &info.hostname);
            let adapters = info.map_or(&[][..], |info| &info.network_adapters);
            chosen.push(choice.among(adapters, &[name, own_name]));
            nodes.push((own_name.to_owned(), adapters.to_vec()));
        }
        let is_chosen = *choice != Choice::default();
        let mut all = rails::find(&chosen);
        let mut unusable = rails::remove_down(&mut all);
        let mut left_out = Vec::new();
        if !is_chosen {
            for name in unusable.drain(..) {
                left_out.push(format!("{name} is down on most nodes"));
            }
            for name in rails::remove_slower(&mut all) {
                left_out.push(format!("{name} is slower than others on most nodes"));
            }
        }
        Self {
            all,
            unusable,
            left_out,
            is_chosen,
            nodes,
            ..Self::default()
        }
    }

    /// Whether ranks are to be kept to adapters. A node's only adapter is left to the MPI.
    pub fn need_steering(&self) -> bool {
        let has_several = |node: usize| self.adapters_of(node).count() > 1;
        let has_a_choice = self.is_chosen || !self.unusable.is_empty();
        !self.all.is_empty() && (has_a_choice || (0..self.nodes.len()).any(has_several))
    }

    /// A node's adapters, those that are down too.
    pub fn adapters_of(&self, node: usize) -> impl Iterator<Item = &Adapter> {
        self.all
            .iter()
            .filter_map(move |rail| rail.adapters.get(node)?.as_ref())
    }

    /// Whether a node has an adapter on a rail that a rank can use.
    pub fn is_live(&self, node: usize, rail: usize, silent: &SilentAdapters) -> bool {
        match &self.all[rail].adapters[node] {
            Some(adapter) => adapter.is_up && !silent.contains_key(&(node, adapter.name.clone())),
            None => false,
        }
    }

    /// The list that gives each of some nodes its adapters on some rails. One that is down stays
    /// in, so that a scan names it.
    pub fn choice(&self, wanted: &[(usize, Range<usize>)], silent: &SilentAdapters) -> Choice {
        let mut by_node = Vec::new();
        // By rail and name.
        let mut users: BTreeMap<(usize, &String), usize> = BTreeMap::new();
        for (node, rails) in wanted {
            let mut names = Vec::new();
            for rail in rails.clone() {
                if let Some(Some(adapter)) = self.all[rail].adapters.get(*node)
                    && !silent.contains_key(&(*node, adapter.name.clone()))
                {
                    names.push(adapter.name.clone());
                    *users.entry((rail, &adapter.name)).or_default() += 1;
                }
            }
            by_node.push((*node, names));
        }

        // The list is one word of a command line, so it should have few entries for single hosts.
        let with_names_of = |fewest_users: usize| {
            let common = users.iter().filter(|&(_, &count)| count >= fewest_users);
            let names = common.map(|(&(_, name), _)| name.clone()).unique();
            self.with_exceptions(names.collect(), &by_node)
        };
        let of_many = with_names_of(wanted.len().div_ceil(COMMON));
        let of_all = with_names_of(1);
        if of_all.by_host.len() < of_many.by_host.len() {
            of_all
        } else {
            of_many
        }
    }

    /// These names, and entries for each node to which they would not give what it is to have.
    fn with_exceptions(&self, names: Vec<String>, by_node: &[(usize, Vec<String>)]) -> Choice {
        let common = Choice {
            names,
            by_host: BTreeMap::new(),
        };
        let mut choice = common.clone();
        for (node, names) in by_node {
            let Some((host, adapters)) = self.nodes.get(*node) else {
                continue;
            };
            let by_default = common.among(adapters, &[]);
            if !by_default.iter().map(|adapter| &adapter.name).eq(names) {
                choice.by_host.insert(host.clone(), names.clone());
            }
        }
        choice
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::rails::Family;

    fn node(number: usize, prefix: &str) -> NodeInfo {
        let adapter = |slot: usize| Adapter {
            name: format!("{prefix}{slot}"),
            family: Family::InfiniBand,
            model: String::new(),
            bus_id: None,
            interface: None,
            guid: None,
            is_up: true,
            gbits_per_s: 400.0,
        };
        NodeInfo {
            hostname: format!("n{number}"),
            network_adapters: (0..3).map(adapter).collect(),
            ..NodeInfo::default()
        }
    }

    #[test]
    fn only_a_node_with_a_silent_adapter_lengthens_the_list() {
        let prefix = |number| if number < 950 { "a" } else { "b" };
        let infos = (0..1000).map(|one| node(one, prefix(one))).collect_vec();
        let by_node = infos.iter().map(|info| (&*info.hostname, Some(info)));
        let rails = Rails::find(by_node, &Choice::default());
        let wanted = (0..1000).map(|node| (node, 0..3)).collect_vec();
        let silent = SilentAdapters::from([((0, "a1".to_owned()), String::new())]);
        let list = rails.choice(&wanted, &silent).to_string();
        assert_eq!(list, "a0,b0,a1,b1,a2,b2,n0:a0,n0:a2");
    }
}
