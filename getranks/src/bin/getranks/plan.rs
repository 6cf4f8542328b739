//! Every benchmark's placement on one site, for the other modules to show.

use getranks::cut::Cut;
use getranks::{Bisection, Pair, PairCase, Result, Site, Splits, Star, StarUse, hostlist};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Of neighbours that were not chosen by hand, this many are shown.
const NEIGHBORS_SHOWN: usize = 4;

/// Every benchmark's placement. What needs two nodes is absent for one.
pub struct Plan {
    pub site: Site,
    pub pairs: Vec<(PairCase, Pair)>,
    pub stars: Vec<StarPlan>,
    pub bisection: Option<Bisection>,
    pub splits: Option<Splits>,
}

/// A benchmark's reference node and neighbours, by their hosts' names.
pub struct StarPlan {
    pub benchmark: &'static str,
    pub reference: String,
    /// These are all that were chosen by hand, or else the nearest few.
    pub neighbors: Vec<String>,
    /// Whether the placement file chose the reference or the neighbours.
    pub by_hand: bool,
}

impl StarPlan {
    fn new(site: &Site, benchmark: &'static str, star: &Star) -> Self {
        let layout = site.layout();
        let shown = if star.neighbors_by_hand {
            star.neighbors.len()
        } else {
            NEIGHBORS_SHOWN
        };
        let first_ranks = star.neighbors.iter().take(shown).map(|ranks| ranks[0]);
        Self {
            benchmark,
            reference: layout.host_of(star.reference[0]).to_owned(),
            neighbors: layout.hosts_of(first_ranks),
            by_hand: star.reference_by_hand || star.neighbors_by_hand,
        }
    }
}

impl Plan {
    /// Places every benchmark. The intranode pair is left out unless the ranks per node are known.
    pub fn new(site: Site, knows_ppn: bool) -> Result<Self> {
        let mut pairs = Vec::new();
        for case in PairCase::ALL {
            if case == PairCase::Intranode && !knows_ppn {
                continue;
            }
            if let Ok(pair) = site.pair(case, &[])? {
                pairs.push((case, pair));
            }
        }
        let mut stars = Vec::new();
        let mut bisection = None;
        let mut splits = None;
        if site.layout().nodes() > 1 {
            for (name, benchmark) in [("mmps", StarUse::Mmps), ("aggregate", StarUse::Aggregate)] {
                stars.push(StarPlan::new(&site, name, &site.star(benchmark)?));
            }
            bisection = Some(site.bisection()?);
            splits = Some(site.splits()?);
        }
        Ok(Self {
            site,
            pairs,
            stars,
            bisection,
            splits,
        })
    }

    /// The bisection's cut, unless the job is on one node.
    pub fn cut(&self) -> Option<&Cut> {
        self.bisection.as_ref()?.cut.as_ref()
    }

    pub fn warnings(&self) -> Vec<&String> {
        let mut warnings: Vec<&String> = self.site.topology().warnings.iter().collect();
        for (_, pair) in &self.pairs {
            if let Some(warning) = &pair.warning {
                warnings.push(warning);
            }
        }
        if let Some(bisection) = &self.bisection
            && let Some(warning) = &bisection.warning
        {
            warnings.push(warning);
        }
        warnings
    }

    /// The names of these nodes.
    pub fn hosts(&self, nodes: &[usize]) -> Vec<&str> {
        let hosts = self.site.layout().hosts();
        nodes.iter().map(|&node| hosts[node].as_str()).collect()
    }
}

/// The adapters of one name.
#[derive(serde::Serialize)]
pub struct Rail {
    pub adapter: String,
    pub hosts: usize,
    /// The switches that they are cabled to.
    pub switches: Vec<String>,
}

impl Plan {
    /// The rails that the topology names. There are none unless some host has several cables.
    pub fn rails(&self) -> Vec<Rail> {
        let fabric = &self.site.topology().fabric;
        let cables = fabric.cables_of_hosts();
        let mut by_name: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
        if cables.iter().any(|own| own.len() > 1) {
            for cable in cables.into_iter().flatten() {
                if let Some(name) = fabric.adapter(cable) {
                    let switch = &fabric.names()[fabric.switch_of_cable(cable)];
                    by_name.entry(name).or_default().push(switch);
                }
            }
        }
        let rail = |name: &&str| Rail {
            adapter: name.to_string(),
            hosts: by_name[name].len(),
            switches: hostlist::sorted(by_name[name].iter().copied().unique().cloned()),
        };
        hostlist::sorted(by_name.keys())
            .into_iter()
            .map(rail)
            .collect()
    }
}
