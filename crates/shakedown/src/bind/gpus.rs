//! The GPUs that the scheduler granted, and the variables that show a rank one of them.

use super::variable;
use anyhow::{Result, bail};
use gpu::{Gpus, Vendor};
use hardware::{PciDevice, Sysfs};

/// On an AMD node these choose among the GPUs that `ROCR_VISIBLE_DEVICES` leaves. The first that is
/// set counts.
const HIP_FILTERS: [&str; 3] = [
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

/// A GPU that a rank may get.
#[derive(Clone)]
pub struct Gpu {
    /// Its number or UUID in the vendor's variable.
    id: String,
    /// Its place on the PCI bus, if that is known.
    pub device: Option<PciDevice>,
}

/// This node's GPUs.
pub struct NodeGpus {
    /// All that sysfs shows, in the vendor's order.
    on_machine: Vec<PciDevice>,
    /// What CUDA or HIP shows, if either finds a GPU.
    runtime: Option<Gpus>,
    is_amd: bool,
    /// Those that this process may use.
    pub granted: Vec<Gpu>,
}

/// The GPUs that a variable lists, if it is set. Slurm and the runtimes have several ways to say
/// "none", so the list ends at the first entry that is no GPU.
fn ids_in(variable: &str) -> Option<Vec<String>> {
    let list = std::env::var(variable).ok()?;
    let mut ids = Vec::new();
    for id in list.split(',').map(str::trim) {
        let is_gpu =
            id.parse::<usize>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-");
        if !is_gpu {
            break;
        }
        ids.push(id.to_owned());
    }
    Some(ids)
}

/// The entries of a list whose indices a filter gives.
fn filtered(ids: &[String], filter: &[String]) -> Vec<String> {
    let mut chosen = Vec::new();
    for index in filter {
        if let Ok(index) = index.parse::<usize>()
            && let Some(id) = ids.get(index)
        {
            chosen.push(id.clone());
        }
    }
    chosen
}

impl NodeGpus {
    pub fn find(sysfs: &Sysfs) -> Self {
        let on_machine = sysfs.gpus();
        let runtime = Gpus::find().ok();
        let is_amd = match runtime {
            Some(runtime) => runtime.vendor() == Vendor::Amd,
            None => on_machine.first().is_some_and(PciDevice::is_amd),
        };
        let mut gpus = Self {
            on_machine,
            runtime,
            is_amd,
            granted: Vec::new(),
        };
        for (index, id) in gpus.granted_ids().into_iter().enumerate() {
            let device = gpus.locate(sysfs, index, &id);
            gpus.granted.push(Gpu { id, device });
        }
        gpus
    }

    /// The vendor's variable that lists the visible GPUs.
    fn visible_variable(&self) -> &'static str {
        if self.is_amd {
            "ROCR_VISIBLE_DEVICES"
        } else {
            "CUDA_VISIBLE_DEVICES"
        }
    }

    fn all_ids(&self) -> Vec<String> {
        let mut count = self.on_machine.len();
        if let Some(runtime) = self.runtime {
            count = count.max(runtime.count());
        }
        (0..count).map(|id| id.to_string()).collect()
    }

    fn granted_ids(&self) -> Vec<String> {
        let mut ids = ids_in(self.visible_variable()).unwrap_or_else(|| self.all_ids());
        // Slurm sets all these variables to one list, which is then no second filter.
        if self.is_amd
            && let Some(filter) = HIP_FILTERS.into_iter().find_map(ids_in)
            && filter != ids
        {
            ids = filtered(&ids, &filter);
        }
        if let Some(runtime) = self.runtime {
            ids.truncate(runtime.count());
        }
        ids
    }

    /// Where the granted GPU of this index is. The vendor's runtime knows best, because a control
    /// group renumbers the GPUs.
    fn locate(&self, sysfs: &Sysfs, index: usize, id: &str) -> Option<PciDevice> {
        if let Some(runtime) = self.runtime {
            let properties = runtime.properties(index).ok()?;
            return sysfs.pci_device(&properties.bus_id);
        }
        let number: usize = id.parse().ok()?;
        self.on_machine.get(number).cloned()
    }

    /// The GPU that an entry of `GPUS` names. Where the job has a grant, it must be in that.
    pub fn named(&self, id: &str) -> Result<Gpu> {
        if let Some(gpu) = self.granted.iter().find(|gpu| gpu.id == id) {
            return Ok(gpu.clone());
        }
        let name = self.visible_variable();
        if let Ok(grant) = std::env::var(name) {
            bail!("GPUS names {id}, which is outside this job's {name}={grant}");
        }
        Ok(Gpu {
            id: id.to_owned(),
            device: None,
        })
    }

    /// The variables that show a program this GPU alone.
    pub fn variables_for(&self, gpu: &Gpu, mps: bool) -> Vec<(&'static str, String)> {
        let mut id = gpu.id.clone();
        // The MPS daemon numbers the GPUs that it sees from 0.
        if mps && let Some(index) = self.granted.iter().position(|other| other.id == gpu.id) {
            id = index.to_string();
        }
        let mut variables = vec![(self.visible_variable(), id)];
        if self.is_amd {
            // A filter that is set must now choose the one GPU that is left.
            for filter in HIP_FILTERS {
                if variable(filter).is_some() {
                    variables.push((filter, "0".to_owned()));
                }
            }
        } else if self.runtime.is_none() && !self.on_machine.is_empty() {
            // The number is that of sysfs, so CUDA must count in the same order.
            variables.push(("CUDA_DEVICE_ORDER", "PCI_BUS_ID".to_owned()));
        }
        variables
    }
}
