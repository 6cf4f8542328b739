//! The groups of hosts that the figures show: nearer to each other than to the rest.

mod all_pairs;
mod by_name;

use getranks::{Builder, Fabric, Rates, hostlist};

/// Two or more groups of hosts.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Each host's group. One that is near to none, as a slow host is, has none.
    pub(crate) of_host: Vec<Option<usize>>,
    pub(crate) count: usize,
}

impl Groups {
    /// The hosts of one group, or those that have none, folded.
    fn host_list(&self, group: Option<usize>, hosts: &[String]) -> String {
        let mut members = Vec::new();
        for (host, &own) in hosts.iter().zip(&self.of_host) {
            if own == group {
                members.push(host);
            }
        }
        hostlist::fold(members)
    }

    /// Each group's hosts, folded.
    pub fn host_lists(&self, hosts: &[String]) -> Vec<String> {
        (0..self.count)
            .map(|group| self.host_list(Some(group), hosts))
            .collect()
    }

    /// A switch for each group, under one more. A host with no group is put in the first.
    pub(crate) fn fabric(&self, hosts: &[String]) -> getranks::Result<Fabric> {
        let mut builder = Builder::default();
        let mut switches = Vec::new();
        for number in 1..=self.count {
            switches.push(builder.switch(&format!("group{number}"))?);
        }
        for (host, group) in hosts.iter().zip(&self.of_host) {
            builder.attach(host, switches[group.unwrap_or(0)], None)?;
        }
        let top = builder.switch("top")?;
        for switch in switches {
            builder.link(switch, top, None)?;
        }
        builder.finish(Rates::Unknown)
    }

    /// The text of a `topology.conf`.
    pub fn topology_conf(groups: Option<&Self>, hosts: &[String]) -> String {
        let Some(groups) = groups else {
            let all = hostlist::fold(hosts);
            return format!("# The measurements show no groups.\nSwitchName=group1 Nodes={all}\n");
        };
        let mut text = String::from(
            "# Groups of nodes that measurements show. How they are joined is not known.\n",
        );
        for (number, list) in (1..).zip(groups.host_lists(hosts)) {
            text += &format!("SwitchName=group{number} Nodes={list}\n");
        }
        let mut switches = format!("group[1-{}]", groups.count);
        let unplaced = groups.host_list(None, hosts);
        if !unplaced.is_empty() {
            text += "# These are near to no other node.\n";
            text += &format!("SwitchName=unplaced Nodes={unplaced}\n");
            switches += ",unplaced";
        }
        text + &format!("SwitchName=top Switches={switches}\n")
    }
}
