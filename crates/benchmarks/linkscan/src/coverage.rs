//! How much of the machine a scan has crossed.

use crate::blame::Judge;
use crate::network::Detail;

/// What the pairs with a clear answer have crossed.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// The hosts whose cables were crossed both ways.
    pub hosts: usize,
    /// The cables between the switches that the job's traffic may take. It is 0 with no topology.
    pub cables: usize,
    /// The share of those cables' directions that were crossed.
    pub crossed: f64,
    /// Whether that is counted from routes. Otherwise it is what random routes would give.
    pub is_counted: bool,
    /// Whether the number of cables is a guess, which is on the high side.
    pub is_assumed: bool,
    /// Whether a part of the network is in no topology, so that nothing is known of its cables.
    pub has_unknown_part: bool,
}

impl Coverage {
    /// A pair with a slow host says nothing of the cables between, so it does not count.
    pub(crate) fn new(judge: &Judge, is_blamed: &[bool]) -> Self {
        let network = judge.network;
        let mut is_crossed = vec![false; network.hosts()];
        let mut flows = vec![0.0; network.lane_count()];
        for flow in &judge.flows {
            is_crossed[flow.from] = true;
            if !is_blamed[flow.from] && !is_blamed[flow.to] {
                for lane in network.lanes(flow.from, flow.to) {
                    flows[lane.number] += lane.share;
                }
            }
        }

        let mut cables = 0;
        let mut crossed = 0.0;
        for (number, trunk) in network.banks.trunks.iter().enumerate() {
            if trunk.is_hidden() {
                continue;
            }
            let parts = match network.tables {
                Some(_) => trunk.links.clone(),
                None => vec![number],
            };
            for lane in parts.into_iter().flat_map(|part| [2 * part, 2 * part + 1]) {
                let count = network.cables_in(lane) as f64;
                crossed += if flows[lane] < 1.0 {
                    flows[lane]
                } else {
                    count * (1.0 - (1.0 - 1.0 / count).powf(flows[lane]))
                };
            }
            cables += match network.tables {
                Some(_) => trunk.links.len(),
                None => trunk.cables,
            };
        }
        // A rank uses one of its host's adapters, and the others may have switches of their own.
        let rails = network.cables_of.iter().map(Vec::len).max().unwrap_or(1);
        Self {
            hosts: is_crossed.iter().filter(|&&is_crossed| is_crossed).count(),
            cables,
            crossed: crossed / (2 * cables * rails).max(1) as f64,
            is_counted: network.tables.is_some(),
            is_assumed: network.detail != Detail::Cables,
            has_unknown_part: network.banks.hidden_trunk.iter().any(Option::is_some),
        }
    }
}
