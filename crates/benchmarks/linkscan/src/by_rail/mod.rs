//! Rank 0's part in a scan that has a rank on each adapter.

mod plan;
mod report;

pub use plan::{Plan, warn_of_idle_adapters};

use crate::by_host;
use crate::conduct::{Conductor, Extent};
use crate::declaration::Flags;
use getranks::Fabric;
use getranks::forwarding::Tables;
use harness::{Result, Root};
use linkscan::rails::{RailBench, RailRequest, RailTopology, scan_rails};
use linkscan::{Figures, Pair};
use record::Suspect;
use std::cell::RefCell;

struct OnRails<'a, 'b> {
    root: &'a mut Root,
    conductor: &'a mut Conductor<'b>,
    /// By endpoint, such as `n3:eth2`.
    names: Vec<String>,
    /// What has been found.
    suspects: Vec<Suspect>,
    /// How many of those were known before the scan.
    known: usize,
}

impl OnRails<'_, '_> {
    fn round(&mut self, pairs: &[Pair], extent: Extent) -> Vec<Figures> {
        self.conductor.round(pairs, extent, |stalled, seconds| {
            report::stall(self.root, &self.names, &self.suspects, stalled, seconds)
        })
    }
}

impl RailBench for OnRails<'_, '_> {
    fn measure(&mut self, pairs: &[Pair], so_far: &[Suspect]) -> Vec<Figures> {
        if self.known + so_far.len() != self.suspects.len() {
            self.suspects.truncate(self.known);
            self.suspects.extend_from_slice(so_far);
        }
        if self.root.is_save_due() {
            self.root.record.set_detail("suspects", &self.suspects);
            self.root.save_progress("not all rails had been scanned");
        }
        self.round(pairs, Extent::Whole)
    }

    fn latencies_us(&mut self, pairs: &[Pair]) -> Vec<f64> {
        let figures = self.round(pairs, Extent::Latency);
        figures.iter().map(|figures| figures.latency_us).collect()
    }

    fn start_counting(&mut self, endpoints: &[usize]) {
        self.conductor.start_counting(endpoints);
    }

    fn doubts(&mut self, endpoints: &[usize]) -> Vec<Option<String>> {
        self.conductor.doubts(endpoints)
    }
}

/// Scans, and says what that shows.
pub fn lead(root: &mut Root, flags: &Flags, plan: &Plan, conductor: &mut Conductor) -> Result<()> {
    let topology = root.site.topology().clone();
    let hosts = root.layout().hosts().to_vec();
    let warnings = RefCell::new(Vec::new());
    let routes = |fabric: &Fabric| match Tables::read(flags.routes.as_ref()?, fabric) {
        Ok(tables) => Some(tables),
        Err(error) => {
            warnings
                .borrow_mut()
                .push(format!("a rail is scanned without routes: {error}"));
            None
        }
    };
    let mut request = RailRequest {
        hosts: &hosts,
        rails: &plan.rails,
        endpoints: &plan.endpoints,
        topology: None,
        can_cross: !flags.nccl,
        tolerance: flags.tolerance,
        most_rounds: flags.rounds,
        all_pairs: flags.all_pairs || flags.infer_topology.is_some(),
    };
    if topology.is_known() {
        request.topology = Some(RailTopology {
            fabric: &topology.fabric,
            detail: by_host::detail(root),
            is_of_each_rail: plan.topology_is_of_each_rail,
            routes: &routes,
        });
    }
    let messages = conductor.messages();
    report::introduce(root, &request, messages);

    let mut bench = OnRails {
        root,
        conductor,
        names: (0..plan.endpoints.len())
            .map(|one| request.part(one).name())
            .collect(),
        suspects: plan.down.clone(),
        known: plan.down.len(),
    };
    let mut diagnosis = scan_rails(request, &mut bench);
    diagnosis.suspects.splice(..0, plan.down.clone());
    for warning in warnings.take() {
        root.warn(warning);
    }
    report::publish(root, &request, &diagnosis, messages);
    match diagnosis.scans.first() {
        Some(first) => by_host::write_topology(flags, first.groups.as_ref(), &first.hosts),
        None => Ok(()),
    }
}
