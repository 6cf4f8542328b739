//! Hosts' adapters in a fabric: the cable of each, and the fabric as one rail sees it.

use crate::{Fabric, Link};
use base::hostlist::natural_order;
use base::rails::Adapter;

impl Fabric {
    /// By host: its cables, as numbers among the [`links`](Self::links), in the order of their
    /// adapters' names or else of the source.
    pub fn cables_of_hosts(&self) -> Vec<Vec<usize>> {
        let mut cables = vec![Vec::new(); self.hosts()];
        for (number, link) in self.links().iter().enumerate() {
            for end in link.ends {
                if self.is_host(end) {
                    cables[end].push(number);
                }
            }
        }
        for own in &mut cables {
            own.sort_by_key(|&link| self.adapter(link).map(natural_order));
        }
        cables
    }

    /// Which of a host's cables is in this adapter: by its GUID where the source has those, and
    /// else by its name.
    pub fn cable_in(&self, adapter: &Adapter, cables: &[usize]) -> Option<usize> {
        let has_guid = |&&link: &&usize| {
            let mut plugs = self.plugs(link).into_iter().flatten();
            plugs.any(|plug| Some(plug.guid) == adapter.guid)
        };
        let has_name = |&&link: &&usize| self.adapter(link) == Some(&adapter.name);
        let found = cables
            .iter()
            .find(has_guid)
            .or(cables.iter().find(has_name));
        found.copied()
    }

    /// The end of a host's cable that is at the switch.
    pub fn switch_of_cable(&self, link: usize) -> usize {
        let [a, b] = self.links()[link].ends;
        a.max(b)
    }

    /// The fabric with only these hosts, in this order, and only one cable of each.
    pub fn rail(&self, hosts: &[usize], cables: &[usize]) -> Self {
        let mut is_kept: Vec<bool> = (self.links().iter())
            .map(|Link { ends, .. }| !ends.iter().any(|&end| self.is_host(end)))
            .collect();
        for &cable in cables {
            is_kept[cable] = true;
        }
        self.subset_of_links(hosts, |link| is_kept[link])
    }
}
