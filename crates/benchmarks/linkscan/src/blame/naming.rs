//! Places in the words of the people who will look for them.

use super::judge::Flow;
use super::network::{Place, Ways};
use crate::network::Network;
use getranks::hostlist;
use record::Part;

pub fn switch(network: &Network, vertex: usize) -> Part {
    Part::Switch {
        name: network.name(vertex).to_owned(),
    }
}

/// A bank's switches, folded.
fn bank(network: &Network, bank: usize) -> String {
    let switches = &network.banks.banks[bank].switches;
    let mut names: Vec<&str> = switches
        .iter()
        .map(|&switch| network.name(switch))
        .collect();
    names.sort_by_key(|name| hostlist::natural_order(name));
    hostlist::brief(names)
}

/// The same, with the hosts of a group that only measurements have named.
pub fn bank_with_hosts(network: &Network, number: usize) -> String {
    let name = bank(network, number);
    match network.banks.banks[number].sites[..] {
        [site] if network.is_inferred => {
            let hosts = network.sites[site].hosts.iter();
            let hosts = hostlist::brief(hosts.map(|&host| network.name(host)));
            format!("{name} ({hosts})")
        }
        _ => name,
    }
}

pub fn trunk(network: &Network, trunk: usize) -> Part {
    let [from, to] = network.banks.trunks[trunk].ends;
    Part::Link {
        from: bank(network, from),
        to: bank(network, to),
        ports: None,
    }
}

/// A cable's ends, of which the one nearer the hosts is first.
fn ends_upward(network: &Network, link: usize) -> [usize; 2] {
    let ends = network.fabric.links()[link].ends;
    let key = |end: usize| {
        let mut banks = network.banks.banks.iter();
        let own = banks.find(|bank| bank.switches.contains(&ends[end]));
        let name = hostlist::natural_order(network.name(ends[end]));
        (own.map_or(usize::MAX, |bank| bank.height), name)
    };
    if key(0) <= key(1) { [0, 1] } else { [1, 0] }
}

/// One cable between two switches.
pub fn cable(network: &Network, link: usize) -> Part {
    let order = ends_upward(network, link);
    let ends = network.fabric.links()[link].ends;
    let [from, to] = order.map(|end| network.name(ends[end]).to_owned());
    let plugs = network.fabric.plugs(link);
    Part::Link {
        from,
        to,
        ports: plugs.map(|plugs| order.map(|end| plugs[end].port)),
    }
}

/// Such as `l2 port 21 to s4 port 3; `, or nothing where ports are not known.
pub fn cable_ports(network: &Network, link: usize) -> String {
    match cable(network, link) {
        Part::Link {
            from,
            to,
            ports: Some([near, far]),
        } => format!("{from} port {near} to {to} port {far}; "),
        _ => String::new(),
    }
}

/// Such as `; its cable goes to l2 port 5`, or nothing where that is not known.
pub fn host_port(network: &Network, host: usize) -> String {
    if let [link] = network.cables_of[host][..]
        && let Some(plugs) = network.fabric.plugs(link)
    {
        let ends = network.fabric.links()[link].ends;
        let far = usize::from(ends[0] == host);
        let switch = network.name(ends[far]);
        return format!("; its cable goes to {switch} port {}", plugs[far].port);
    }
    String::new()
}

/// The only cable of a trunk, if the topology knows it to have one.
fn only_cable(network: &Network, trunk: usize) -> Option<usize> {
    let trunk = &network.banks.trunks[trunk];
    match (&trunk.links[..], trunk.cables) {
        (&[link], 1) => Some(link),
        _ => None,
    }
}

pub fn place(network: &Network, place: Place) -> Part {
    match place {
        Place::Cable(link, _) => cable(network, link),
        Place::Switch(vertex) => switch(network, vertex),
        Place::Trunk(number, _) => match only_cable(network, number) {
            Some(link) => cable(network, link),
            None => trunk(network, number),
        },
        Place::Bank(number) => Part::Switch {
            name: bank(network, number),
        },
    }
}

/// What the evidence says before how slow the flows are.
pub fn opening(network: &Network, place: Place, slow: usize, all: f64) -> String {
    let which = match place {
        Place::Cable(link, _) => cable_ports(network, link),
        Place::Switch(_) => String::new(),
        Place::Trunk(number, _) => {
            let [lower, upper] = network.banks.trunks[number].ends;
            let is_upward = network.banks.banks[upper].height > network.banks.banks[lower].height;
            match only_cable(network, number) {
                Some(link) => cable_ports(network, link),
                None if is_upward => format!("an uplink of {}; ", bank_with_hosts(network, lower)),
                None => "one of the cables between them; ".to_owned(),
            }
        }
        Place::Bank(number) => {
            let own = &network.banks.banks[number];
            if own.switches.len() > 1 || (own.height > 0 && (slow as f64) < 0.75 * all) {
                "one of these switches; ".to_owned()
            } else if network.is_inferred {
                format!("the switch of {}; ", bank_with_hosts(network, number))
            } else {
                String::new()
            }
        }
    };
    format!("{which}{slow} of {all:.0} flows that cross it ")
}

/// What it says after: the direction, and a flow that reproduces the fault.
pub fn closing(network: &Network, place: Place, example: &Flow) -> String {
    let origin = match place {
        Place::Cable(link, Ways::From(end)) => Some(
            network
                .name(network.fabric.links()[link].ends[end])
                .to_owned(),
        ),
        Place::Trunk(trunk, Ways::From(end)) => {
            Some(bank(network, network.banks.trunks[trunk].ends[end]))
        }
        _ => None,
    };
    let mut text = String::new();
    if let Some(origin) = origin {
        text += &format!(", only from {origin}");
    }
    let [from, to] = [example.from, example.to].map(|host| network.name(host));
    text + &format!("; {from} to {to} shows it")
}

/// The sites whose switches a place touches.
pub fn sites_behind(network: &Network, place: Place) -> Vec<usize> {
    let banks = &network.banks;
    let switches = match place {
        Place::Cable(link, _) => network.fabric.links()[link].ends.to_vec(),
        Place::Switch(vertex) => vec![vertex],
        Place::Trunk(trunk, _) => banks.banks[banks.trunks[trunk].ends[0]].switches.clone(),
        Place::Bank(bank) => banks.banks[bank].switches.clone(),
    };
    let mut sites: Vec<usize> = (0..network.sites.len()).collect();
    sites.retain(|&site| {
        let own = &network.sites[site].switches;
        own.iter().any(|switch| switches.contains(switch))
    });
    sites
}
