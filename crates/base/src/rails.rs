//! Network adapters, and the rails that they form. A rail is the same adapter of every node.

use crate::stats::{self, Pick};
use crate::{Result, quoted, refuse};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The evidence against an adapter that says so itself.
pub const IS_DOWN: &str = "its link is down; check the cable and the switch's port";

/// A kind of network. Where two are equally fast, the later is taken for the interconnect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Family {
    Ethernet,
    Roce,
    Efa,
    Slingshot,
    InfiniBand,
}

/// One adapter of a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adapter {
    /// Such as `mlx5_3`, `cxi0` or `eth2`.
    pub name: String,
    /// Its kind of network.
    pub family: Family,
    /// What cards of one product have in common. It may be empty.
    pub model: String,
    /// Its PCI address, unless it is in software.
    pub bus_id: Option<String>,
    /// The interface through which it carries TCP, if one has an address.
    pub interface: Option<String>,
    /// What `ibnetdiscover` knows it by.
    pub guid: Option<u64>,
    /// Whether its link is up.
    pub is_up: bool,
    /// The rate that it states, or 0.
    pub gbits_per_s: f64,
}

/// Those of a node's adapters that serve the interconnect: the fastest that are up, of one family,
/// and any that are slower or down and of the same model. The rest are taken for storage or
/// management.
fn interconnect(all: &[Adapter]) -> Vec<Adapter> {
    let up = || all.iter().filter(|adapter| adapter.is_up);
    let is_like = |a: &Adapter, b: &Adapter| {
        a.is_up && a.family == b.family && a.gbits_per_s == b.gbits_per_s
    };
    let best = up().max_by_key(|adapter| {
        let like = up().filter(|other| is_like(other, adapter)).count();
        let has_rdma = adapter.family != Family::Ethernet;
        let megabits = (1e3 * adapter.gbits_per_s) as u64;
        (has_rdma, megabits, like, adapter.family)
    });
    let Some(best) = best else {
        return all.to_vec();
    };
    let fastest = up().filter(|adapter| is_like(adapter, best));
    let models: Vec<&String> = fastest.map(|adapter| &adapter.model).collect();
    let mut chosen = all.to_vec();
    chosen.retain(|adapter| adapter.family == best.family && models.contains(&&adapter.model));
    chosen
}

/// Which adapters to use, from a list such as `all` or `mlx5_0,mlx5_1,n3:mlx5_0`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// With none, they are the interconnect's.
    pub names: Vec<String>,
    /// A host that is here takes these in their place.
    pub by_host: BTreeMap<String, Vec<String>>,
}

impl std::str::FromStr for Choice {
    type Err = crate::Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut choice = Self::default();
        for entry in list.split(',').map(str::trim) {
            let (host, name) = entry.rsplit_once(':').unwrap_or(("", entry));
            if name.is_empty() || name.contains(char::is_whitespace) {
                refuse!("{} is not an adapter's name", quoted(entry));
            }
            if !host.is_empty() && name.parse::<u8>().is_ok() {
                refuse!(
                    "{} has a port; give the adapter's name alone",
                    quoted(entry)
                );
            }
            if !host.is_empty() {
                let names = choice.by_host.entry(host.to_owned()).or_default();
                names.push(name.to_owned());
            } else if !name.eq_ignore_ascii_case("all") {
                choice.names.push(name.to_owned());
            }
        }
        Ok(choice)
    }
}

impl std::fmt::Display for Choice {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut entries = self.names.clone();
        if entries.is_empty() {
            entries.push("all".to_owned());
        }
        for (host, names) in &self.by_host {
            entries.extend(names.iter().map(|name| format!("{host}:{name}")));
        }
        write!(out, "{}", entries.join(","))
    }
}

impl Choice {
    /// The chosen ones among all the adapters of a node that goes by these names.
    pub fn among(&self, all: &[Adapter], host_names: &[&str]) -> Vec<Adapter> {
        let own = host_names.iter().find_map(|&host| self.by_host.get(host));
        let names = own.unwrap_or(&self.names);
        if names.is_empty() {
            return interconnect(all);
        }
        let find = |name: &String| all.iter().find(|adapter| adapter.name == *name);
        names.iter().unique().filter_map(find).cloned().collect()
    }
}

/// The same adapter of every node.
#[derive(Clone, Debug, PartialEq)]
pub struct Rail {
    /// What most nodes call it.
    pub name: String,
    /// By node.
    pub adapters: Vec<Option<Adapter>>,
}

impl Rail {
    /// The median rate that its adapters state.
    pub fn gbits_per_s(&self) -> f64 {
        let up = self.adapters.iter().flatten().filter(|one| one.is_up);
        stats::median(up.map(|one| one.gbits_per_s), Pick::Upper).unwrap_or(0.0)
    }

    fn nodes(&self) -> usize {
        self.adapters.iter().flatten().count()
    }

    /// Such a port has no cable, or else its switch is dead.
    pub fn is_mostly_down(&self) -> bool {
        let up = self.adapters.iter().flatten().filter(|one| one.is_up);
        2 * up.count() < self.nodes()
    }

    /// The nodes that lack it, if they are few.
    pub fn gaps(&self) -> Vec<usize> {
        if 4 * self.nodes() < 3 * self.adapters.len() {
            return Vec::new();
        }
        self.adapters.iter().positions(Option::is_none).collect()
    }
}

/// The list of adapters that most nodes have. Those with several count first.
fn usual_list(nodes: &[Vec<Adapter>]) -> &[Adapter] {
    let mut alike: IndexMap<Vec<&str>, Vec<&Vec<Adapter>>> = IndexMap::new();
    for list in nodes.iter().filter(|list| !list.is_empty()) {
        let names = list.iter().map(|one| one.name.as_str()).collect();
        alike.entry(names).or_default().push(list);
    }
    let commonest = alike
        .into_values()
        .min_by_key(|lists| Reverse((lists[0].len() > 1, lists.len(), lists[0].len())));
    commonest.map_or(&[], |lists| lists[0])
}

/// The rails that some nodes' adapters form. The kernel numbers adapters as it finds them, so on a
/// node that has lost one, PCI addresses say more than names.
pub fn find(nodes: &[Vec<Adapter>]) -> Vec<Rail> {
    let usual = usual_list(nodes);
    let mut rails: IndexMap<&str, Vec<Option<Adapter>>> = IndexMap::new();
    for adapter in usual {
        rails.insert(&adapter.name, vec![None; nodes.len()]);
    }
    for (node, list) in nodes.iter().enumerate() {
        let is_named_alike = |own: &Adapter| usual.iter().any(|one| one.name == own.name);
        let goes_by_order = list.len() == usual.len() && !list.iter().any(is_named_alike);
        for (place, adapter) in list.iter().enumerate() {
            let in_same_slot = usual
                .iter()
                .find(|one| one.bus_id.is_some() && one.bus_id == adapter.bus_id);
            let name = match in_same_slot {
                Some(one) if list.len() < usual.len() && list.len() > 1 => &one.name,
                _ if goes_by_order => &usual[place].name,
                _ => &adapter.name,
            };
            let rail = rails.entry(name).or_insert_with(|| vec![None; nodes.len()]);
            rail[node] = Some(adapter.clone());
        }
    }
    let rail = |(name, adapters): (&str, _)| Rail {
        name: name.to_owned(),
        adapters,
    };
    // One adapter has nobody to talk to.
    let is_shared = |rail: &Rail| rail.nodes() >= nodes.len().min(2);
    rails.into_iter().map(rail).filter(is_shared).collect()
}

/// Takes out the rails that are down on most nodes, and gives their names.
pub fn remove_down(rails: &mut Vec<Rail>) -> Vec<String> {
    let down = rails.extract_if(.., |rail| rail.is_mostly_down());
    down.map(|rail| rail.name).collect()
}

/// Takes out the rails whose nodes mostly have a faster one, and gives their names.
pub fn remove_slower(rails: &mut Vec<Rail>) -> Vec<String> {
    let mut fastest = vec![0.0_f64; rails.first().map_or(0, |rail| rail.adapters.len())];
    for rail in rails.iter() {
        let rate = rail.gbits_per_s();
        for node in rail.adapters.iter().positions(Option::is_some) {
            fastest[node] = fastest[node].max(rate);
        }
    }
    let is_slower = |rail: &mut Rail| {
        let rate = rail.gbits_per_s();
        let nodes = rail.adapters.iter().positions(Option::is_some);
        2 * nodes.filter(|&node| fastest[node] > rate).count() > rail.nodes()
    };
    let slower = rails.extract_if(.., is_slower);
    slower.map(|rail| rail.name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each adapter is `name/model/slot/rate`, and is down at a rate of 0.
    fn node(text: &str) -> Vec<Adapter> {
        let adapter = |text: &str| {
            let (name, model, slot, rate) = text.split('/').collect_tuple().unwrap();
            Adapter {
                name: name.to_owned(),
                family: match &name[..2] {
                    "ib" => Family::InfiniBand,
                    "ro" => Family::Roce,
                    _ => Family::Ethernet,
                },
                model: model.to_owned(),
                bus_id: Some(slot.to_owned()),
                interface: None,
                guid: None,
                is_up: rate != "0",
                gbits_per_s: rate.parse().unwrap(),
            }
        };
        text.split(' ').map(adapter).collect()
    }

    #[test]
    fn storage_and_management_adapters_are_no_rails() {
        for (all, list, wanted) in [
            ("eth0/E/1/800 ib0/A/2/400 ib1/A/3/400", "all", "ib0 ib1"),
            ("ro0/B/1/400 ib0/A/2/400 ib1/A/3/400", "all", "ib0 ib1"),
            ("ib0/B/1/100 ib1/A/2/400 ib2/B/3/0", "all", "ib1"),
            ("ib0/A/1/100 ib1/A/2/400 ib2/A/3/0", "all", "ib0 ib1 ib2"),
            ("ib0/A/1/400 ib1/C/2/400", "ALL", "ib0 ib1"),
            ("eth0/E/1/1 eth1/F/2/100 eth2/F/3/100", "all", "eth1 eth2"),
            ("eth0/E/1/1 ib0/A/2/400", "eth0, eth9", "eth0"),
            ("ib0/A/1/400 ib1/A/2/400", "ib0,n1:ib1,n2:ib0", "ib1"),
        ] {
            let choice: Choice = list.parse().unwrap();
            assert_eq!(choice.to_string().parse(), Ok(choice.clone()));
            let chosen = choice.among(&node(all), &["n1"]);
            assert_eq!(chosen.iter().map(|one| &one.name).join(" "), wanted);
        }
        for list in ["", "a,,b", "a b", "mlx5_0:1", "n1:"] {
            assert!(list.parse::<Choice>().is_err(), "{list}");
        }
    }

    #[test]
    fn single_adapters_form_one_rail_whatever_their_names() {
        let rails = find(&["ib2/A/3/400", "ib1/A/3/400", "ib2/A/3/400"].map(node));
        assert_eq!(rails.len(), 1);
        assert!(rails[0].adapters.iter().all(Option::is_some));
    }

    #[test]
    fn a_few_faster_nodes_leave_the_others_their_rail() {
        let mut nodes = vec![node("ib0/A/1/200"); 6];
        nodes.extend(vec![node("ib0/B/1/400 ib1/B/2/400"); 2]);
        let mut rails = find(&nodes);
        assert!(remove_slower(&mut rails).is_empty());
        assert_eq!(rails.len(), 2);
    }

    #[test]
    fn an_adapter_that_has_vanished_is_a_gap() {
        let mut nodes = vec![node("ib0/A/1/400 ib1/A/2/400 ib2/A/3/400"); 4];
        nodes[2] = node("ib0/A/1/400 ib1/A/3/400");
        let gaps = find(&nodes).iter().map(Rail::gaps).collect_vec();
        assert_eq!(gaps, [vec![], vec![2], vec![]]);
    }

    #[test]
    fn rails_follow_slots_and_leave_out_unused_ports() {
        let usual = "ib0/A/1/400 ib1/A/2/400 ib2/A/3/400 ib3/A/4/0 ib4/A/5/100";
        let nodes = [
            usual,
            usual,
            "ib0/A/1/400 ib1/A/3/400 ib2/A/4/0 ib3/A/5/100",
            "ibp1/A/6/0 ibp2/A/7/200 ibp3/A/8/400 ibp4/A/9/0 ibp5/A/a/100",
            "ib0/A/2/400",
        ];
        let mut rails = find(&nodes.map(node));
        assert_eq!(remove_down(&mut rails), ["ib3"]);
        assert_eq!(remove_slower(&mut rails), ["ib4"]);
        assert_eq!(rails[1].gaps(), [0; 0]);
        let names = |rail: &Rail| {
            let own = rail.adapters.iter();
            own.map(|one| one.as_ref().map_or("-", |one| &one.name))
                .join(" ")
        };
        let wanted = [
            "ib0 ib0 ib0 ibp1 ib0",
            "ib1 ib1 - ibp2 -",
            "ib2 ib2 ib1 ibp3 -",
        ];
        assert_eq!(rails.iter().map(names).collect_vec(), wanted);
    }
}
