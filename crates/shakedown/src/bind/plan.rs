//! Chooses a rank's GPU, NUMA node and adapter, from the machine or from the lists `GPUS`, `NUMAS` and `NICS`.

use super::rank::LocalRank;
use super::{variable, warn};
use anyhow::{Context, Result, ensure};
use gpu::{Gpus, Vendor};
use hardware::{NumaNode, PciDevice, Sysfs};

/// On an AMD node these choose among the GPUs that `ROCR_VISIBLE_DEVICES` leaves. The first that is set counts.
const HIP_FILTERS: [&str; 3] = [
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

#[derive(Default)]
pub struct Plan {
    pub variables: Vec<(&'static str, String)>,
    /// With only those of its CPUs that this process was granted.
    pub numa_node: Option<NumaNode>,
}

/// A GPU that the scheduler granted.
#[derive(Clone)]
struct Granted {
    /// Its number or UUID in the vendor's variable.
    id: String,
    device: Option<PciDevice>,
}

pub fn plan(sysfs: &Sysfs, rank: LocalRank, mps: bool) -> Result<Plan> {
    let mut plan = Plan::default();
    let [gpu_list, numa_list, nic_list] = ["GPUS", "NUMAS", "NICS"].map(|name| {
        variable(name).map(|list| Vec::from_iter(list.split_whitespace().map(str::to_owned)))
    });
    let (allowed, mut nodes) = (hardware::allowed_cpus(), sysfs.numa_nodes());
    nodes
        .iter_mut()
        .for_each(|node| node.cpus.retain(|cpu| allowed.contains(cpu)));
    let usable = Vec::from_iter(
        nodes
            .iter()
            .filter(|node| !node.cpus.is_empty())
            .map(|node| node.id),
    );

    let on_machine = sysfs.gpus();
    let runtime = Gpus::find().ok();
    let amd = runtime.map_or(on_machine.first().is_some_and(PciDevice::is_amd), |gpus| {
        gpus.vendor() == Vendor::Amd
    });
    let name = if amd {
        "ROCR_VISIBLE_DEVICES"
    } else {
        "CUDA_VISIBLE_DEVICES"
    };
    let granted = granted(sysfs, &on_machine, runtime, name);
    let gpus = gpu_list.map_or(Ok(granted.clone()), |list| {
        list.into_iter()
            .map(|id| listed(id, &granted, name))
            .collect()
    })?;

    let lengths = [
        gpus.len(),
        numa_list.as_ref().map_or(0, Vec::len),
        nic_list.as_ref().map_or(0, Vec::len),
        usable.len(),
    ];
    // One place is every rank's, however many there are.
    let slot = lengths
        .into_iter()
        .find(|&places| places > 0)
        .filter(|&places| places > 1)
        .map_or(Ok(0), |places| rank.slot(places))?;
    let entry = |name: &str, list: &[String]| {
        list.get(slot).cloned().with_context(|| {
            format!(
                "{name} has {} entries, and this rank needs number {}",
                list.len(),
                slot + 1
            )
        })
    };

    if let Some(gpu) = gpus.get(slot) {
        // The MPS daemon numbers the GPUs that it sees from 0.
        let position = granted.iter().position(|other| mps && other.id == gpu.id);
        plan.variables.push((
            name,
            position.map_or(gpu.id.clone(), |position| position.to_string()),
        ));
        let renumbered = HIP_FILTERS
            .into_iter()
            .filter(|filter| amd && variable(filter).is_some());
        plan.variables
            .extend(renumbered.map(|filter| (filter, "0".to_owned())));
        plan.variables.extend(
            (!amd && runtime.is_none() && !on_machine.is_empty())
                .then(|| ("CUDA_DEVICE_ORDER", "PCI_BUS_ID".to_owned())),
        );
    }

    let numa_node = match (&numa_list, gpus.get(slot)) {
        (Some(list), _) => Some(entry("NUMAS", list).and_then(|text| {
            text.parse()
                .with_context(|| format!("NUMAS: {text} is not a number"))
        })?),
        (None, Some(gpu)) => gpu.device.as_ref().and_then(|device| device.numa_node),
        (None, None) => usable.get(slot % usable.len().max(1)).copied(),
    };
    let nic = match &nic_list {
        Some(list) => Some(entry("NICS", list)?),
        None => nearest_adapter(sysfs, &gpus, slot, numa_node),
    };
    if let Some(nic) = nic {
        plan.variables.extend([
            ("UCX_NET_DEVICES", format!("{nic}:1")),
            ("OMPI_MCA_btl_openib_if_include", nic),
        ]);
    }
    if let Some(id) = numa_node {
        plan.variables.push(("SHAKEDOWN_NUMA_NODE", id.to_string()));
        plan.numa_node = nodes
            .into_iter()
            .find(|node| node.id == id && !node.cpus.is_empty());
        match &plan.numa_node {
            Some(node) => plan
                .variables
                .push(("SHAKEDOWN_CPUS", hardware::fold_cpus(&node.cpus))),
            None => warn(format_args!(
                "this rank was granted no CPU of NUMA node {id}, and stays where it is; if the node has one, launch with \
                 mpirun --bind-to none or srun --cpu-bind=none"
            )),
        }
    }
    Ok(plan)
}

/// The visible GPUs. The vendor's runtime knows best where each is, because a control group renumbers them.
fn granted(
    sysfs: &Sysfs,
    on_machine: &[PciDevice],
    runtime: Option<Gpus>,
    name: &str,
) -> Vec<Granted> {
    let list = |name: &str| {
        let ids = std::env::var(name).ok()?;
        // Slurm and the runtimes have several ways to say "none".
        let real = |id: &&str| {
            id.parse::<usize>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-")
        };
        Some(Vec::from_iter(
            ids.split(',')
                .map(str::trim)
                .take_while(real)
                .map(str::to_owned),
        ))
    };
    let mut ids = list(name).unwrap_or_else(|| {
        (0..on_machine.len().max(runtime.map_or(0, |gpus| gpus.count())))
            .map(|id| id.to_string())
            .collect()
    });
    if let Some(filter) = HIP_FILTERS
        .into_iter()
        .find_map(list)
        .filter(|filter| name.starts_with("ROCR") && *filter != ids)
    {
        ids = filter
            .iter()
            .filter_map(|index| ids.get(index.parse::<usize>().ok()?).cloned())
            .collect();
    }
    ids.truncate(runtime.map_or(usize::MAX, |gpus| gpus.count()));
    let place = |index: usize, id: &str| match runtime {
        Some(gpus) => sysfs.pci_device(&gpus.properties(index).ok()?.bus_id),
        None => on_machine.get(id.parse::<usize>().ok()?).cloned(),
    };
    ids.into_iter()
        .enumerate()
        .map(|(index, id)| Granted {
            device: place(index, &id),
            id,
        })
        .collect()
}

/// An entry of `GPUS`.
fn listed(id: String, granted: &[Granted], name: &str) -> Result<Granted> {
    let found = granted.iter().find(|gpu| gpu.id == id).cloned();
    let grant = std::env::var(name);
    ensure!(
        found.is_some() || grant.is_err(),
        "GPUS names {id}, which is outside this job's {name}={}",
        grant.unwrap_or_default()
    );
    Ok(found.unwrap_or(Granted { id, device: None }))
}

/// The nearest of the fastest adapters that are up. Equally near ones are dealt out, so that GPUs do not crowd on one.
fn nearest_adapter(
    sysfs: &Sysfs,
    gpus: &[Granted],
    slot: usize,
    numa_node: Option<usize>,
) -> Option<String> {
    let mut adapters = sysfs.adapters();
    adapters.retain(|adapter| adapter.active);
    let fastest = adapters
        .iter()
        .map(|adapter| adapter.gbits_per_s)
        .fold(0.0, f64::max);
    adapters.retain(|adapter| adapter.gbits_per_s == fastest);
    let (mut users, mut chosen) = (vec![0; adapters.len()], 0);
    for each in 0..=slot {
        let gpu = gpus.get(each).and_then(|gpu| gpu.device.as_ref());
        let nearness = |device: &PciDevice| {
            gpu.map_or((0, device.numa_node == numa_node), |gpu| {
                gpu.nearness(device)
            })
        };
        chosen = (0..adapters.len()).min_by_key(|&at| {
            (
                std::cmp::Reverse(adapters[at].device.as_ref().map(nearness)),
                users[at],
            )
        })?;
        users[chosen] += 1;
    }
    Some(adapters.swap_remove(chosen).name)
}
