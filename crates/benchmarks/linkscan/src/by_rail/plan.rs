//! Which ranks stand for which adapters, and which adapters have none.

use crate::by_host::has_several_adapters;
use crate::declaration::Flags;
use base::rails::{self, Adapter, Rail};
use getranks::forwarding::Tables;
use getranks::{Fabric, hostlist};
use harness::{Result, Root};
use linkscan::rails::{Endpoint, RailName};
use record::{Part, Suspect};

const HOW: &str = "start a rank for each with `shakedown bind --adapters all`";

/// A scan of rails.
pub struct Plan {
    pub rails: Vec<RailName>,
    pub endpoints: Vec<Endpoint>,
    /// By endpoint.
    pub ranks: Vec<usize>,
    /// The adapters that are down, on rails that are in use.
    pub down: Vec<Suspect>,
    pub topology_is_of_each_rail: bool,
}

/// Says that the scan leaves out adapters. Nothing else would tell of a dead one among them.
fn warn(root: &mut Root, what: String) {
    root.record.add_blind_spot(&what);
    root.warn(format!("{what}; {HOW}"));
}

/// For a scan that leaves the adapter to the MPI.
pub fn warn_of_idle_adapters(root: &mut Root, by_node: &[Vec<Adapter>]) {
    let mut rails = rails::find(by_node);
    rails::remove_down(&mut rails);
    rails::remove_slower(&mut rails);
    let has_several = |node: usize| {
        rails
            .iter()
            .filter(|rail| rail.adapters[node].is_some())
            .count()
            > 1
    };
    let what = "hosts have several adapters, and the scan crosses only those that the MPI picks";
    if (0..by_node.len()).any(has_several) {
        let names = hostlist::brief(rails.iter().map(|rail| &rail.name));
        warn(root, format!("{what} of {names}"));
    } else if has_several_adapters(&root.site.topology().fabric) {
        warn(root, what.to_owned());
    }
}

/// The rails to scan. It says which are left out, and which nodes lack one.
fn rails_to_scan(root: &mut Root, by_node: &[Vec<Adapter>]) -> Vec<Rail> {
    let mut rails = rails::find(by_node);
    if !harness::adapters::are_named() {
        for name in rails::remove_down(&mut rails) {
            root.note(format_args!("{name} is left out: it is down on most nodes"));
        }
    }
    for rail in &rails {
        let gaps = rail.gaps();
        if !gaps.is_empty() {
            let hosts = hostlist::brief(gaps.iter().map(|&node| &root.layout().hosts()[node]));
            let what = format!("rail {} is scanned without {hosts}", rail.name);
            root.record.add_blind_spot(&what);
            root.warn(format!("{what}, where the job has no adapter on it"));
        }
    }
    rails
}

/// Whether a topology tells adapters apart. Otherwise it is taken to show what each rail is like.
fn names_adapters(fabric: &Fabric) -> bool {
    let mut links = 0..fabric.links().len();
    has_several_adapters(fabric)
        || links.any(|link| fabric.adapter(link).is_some() || fabric.plugs(link).is_some())
}

impl Plan {
    /// The plan, unless no ranks are kept to adapters.
    pub fn new(root: &mut Root, flags: &Flags, by_node: &[Vec<Adapter>]) -> Result<Option<Self>> {
        let layout = root.layout();
        if (0..layout.size()).all(|rank| layout.adapter_of(rank).is_none()) {
            return Ok(None);
        }
        let rails = rails_to_scan(root, by_node);
        let layout = root.layout();
        let name = |rail: &Rail| RailName {
            name: rail.name.clone(),
            gbits_per_s: rail.gbits_per_s(),
        };
        let fabric = &root.site.topology().fabric;
        let mut plan = Self {
            rails: rails.iter().map(name).collect(),
            endpoints: Vec::new(),
            ranks: Vec::new(),
            down: Vec::new(),
            topology_is_of_each_rail: !names_adapters(fabric),
        };
        let mut idle = Vec::new();
        for (node, cables) in fabric.cables_of_hosts().iter().enumerate() {
            for (number, rail) in rails.iter().enumerate() {
                let Some(adapter) = &rail.adapters[node] else {
                    continue;
                };
                let part = Part::Adapter {
                    host: layout.hosts()[node].clone(),
                    name: adapter.name.clone(),
                };
                let Some(rank) = layout.rank_at(node, &adapter.name) else {
                    if adapter.is_up {
                        idle.push(part.name());
                    } else {
                        plan.down
                            .push(Suspect::new(part, rails::IS_DOWN.to_owned()));
                    }
                    continue;
                };
                let cable = match cables[..] {
                    [only] if plan.topology_is_of_each_rail => Some(only),
                    _ if cables.iter().all(|&one| fabric.adapter(one).is_none())
                        && cables.len() == rails.len() =>
                    {
                        fabric.cable_in(adapter, cables).or(Some(cables[number]))
                    }
                    _ => fabric.cable_in(adapter, cables),
                };
                plan.ranks.push(rank);
                plan.endpoints.push(Endpoint {
                    node,
                    rail: number,
                    adapter: adapter.name.clone(),
                    cable,
                });
            }
        }
        plan.check_routes(fabric, flags)?;
        if let [first, ..] = &idle[..] {
            warn(
                root,
                format!(
                    "{} adapters have no rank and are left out, such as {first}",
                    idle.len()
                ),
            );
        }
        Ok(Some(plan))
    }

    /// Refuses a bad file before anything is measured. Each rail reads it for itself later.
    fn check_routes(&self, fabric: &Fabric, flags: &Flags) -> Result<()> {
        if let Some(path) = &flags.routes {
            let mut nodes = Vec::new();
            let mut cables = Vec::new();
            let first = self.endpoints.iter().find(|one| one.cable.is_some());
            for endpoint in &self.endpoints {
                if let (Some(cable), Some(first)) = (endpoint.cable, first)
                    && endpoint.rail == first.rail
                {
                    nodes.push(endpoint.node);
                    cables.push(cable);
                }
            }
            Tables::read(path, &fabric.rail(&nodes, &cables))?;
        }
        Ok(())
    }
}
