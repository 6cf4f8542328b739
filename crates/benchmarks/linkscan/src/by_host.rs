//! Rank 0's part in a scan that has one rank on each node, and leaves the adapter to the MPI.

use crate::conduct::{Conductor, Extent};
use crate::declaration::Flags;
use crate::report;
use getranks::Fabric;
use getranks::forwarding::Tables;
use harness::{Refusal, Result, Root};
use itertools::Itertools;
use linkscan::{Bench, Declared, Detail, Figures, Groups, Pair, Request, Scan};

/// The map of a large scan is slow to make, so an interim record is written only after so many
/// times as many pairs as the last one had.
const GROWTH_PER_SAVE: f64 = 1.1;

/// The routes, if they are given and can be used.
pub fn read_routes(root: &mut Root, flags: &Flags) -> Result<Option<Tables>> {
    let fabric = &root.site.topology().fabric;
    let Some(path) = &flags.routes else {
        return Ok(None);
    };
    let tables = Tables::read(path, fabric)?;
    if has_several_adapters(fabric) {
        root.warn("which adapters the MPI picks is not known, so --routes is not used".to_owned());
        return Ok(None);
    }
    Ok(Some(tables))
}

pub fn has_several_adapters(fabric: &Fabric) -> bool {
    let ends = fabric.links().iter().flat_map(|link| link.ends);
    !ends.filter(|&end| end < fabric.hosts()).all_unique()
}

pub fn detail(root: &Root) -> Detail {
    if root.site.topology().lists_cables() {
        Detail::Cables
    } else {
        Detail::Outline
    }
}

struct OnHosts<'a, 'b> {
    root: &'a mut Root,
    conductor: &'a mut Conductor<'b>,
    /// The pairs that have been measured, and those that had been at the last save.
    pairs_done: usize,
    pairs_saved: usize,
}

impl OnHosts<'_, '_> {
    /// Writes the record as it stands, in case the job dies.
    fn save(&mut self, so_far: &Scan) {
        let has_grown = self.pairs_done as f64 > GROWTH_PER_SAVE * self.pairs_saved as f64;
        if has_grown && self.root.is_save_due() {
            report::record_progress(self.root, so_far);
            let why = format!("only {} rounds had run", so_far.rounds());
            self.root.save_progress(&why);
            self.pairs_saved = self.pairs_done;
        }
    }
}

impl Bench for OnHosts<'_, '_> {
    fn measure(&mut self, pairs: &[Pair], so_far: &Scan) -> Vec<Figures> {
        self.save(so_far);
        self.pairs_done += pairs.len();
        self.conductor
            .round(pairs, Extent::Whole, |stalled, seconds| {
                report::stall(self.root, so_far, stalled, seconds)
            })
    }
}

/// Scans, and says what that shows.
pub fn lead(
    root: &mut Root,
    flags: &Flags,
    tables: Option<&Tables>,
    conductor: &mut Conductor,
) -> Result<()> {
    let topology = root.site.topology().clone();
    let hosts = root.layout().hosts().to_vec();
    let mut request = Request {
        hosts: &hosts,
        declared: None,
        tolerance: flags.tolerance,
        most_rounds: flags.rounds,
        all_pairs: flags.all_pairs || flags.infer_topology.is_some(),
    };
    if topology.is_known() {
        request.declared = Some(Declared {
            fabric: &topology.fabric,
            detail: detail(root),
            tables,
        });
    }
    let messages = conductor.messages();
    report::introduce(root, &request, messages);

    let mut bench = OnHosts {
        root,
        conductor,
        pairs_done: 0,
        pairs_saved: 0,
    };
    let diagnosis = linkscan::scan(request, &mut bench);
    report::publish(root, &request, &diagnosis, messages);
    write_topology(flags, diagnosis.scan.groups(), &hosts)
}

/// Writes the file of `--infer-topology`, if there is one.
pub fn write_topology(flags: &Flags, groups: Option<&Groups>, hosts: &[String]) -> Result<()> {
    if let Some(path) = &flags.infer_topology {
        let text = Groups::topology_conf(groups, hosts);
        record::replace(path, text).map_err(|error| Refusal(error.to_string()))?;
    }
    Ok(())
}
