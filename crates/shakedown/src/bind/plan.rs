//! Chooses a rank's GPU, NUMA node and adapter, from the machine or from the lists `GPUS`, `NUMAS`
//! and `NICS`.

use super::adapters::{self, NodeAdapters, deal_nearest};
use super::gpus::{Gpu, NodeGpus};
use super::{Flags, variable, warn};
use anyhow::{Context, Result, bail};
use hardware::{NumaNode, PciDevice, Sysfs};
use launch::LocalRank;
use launch::steering::CHOICE_VARIABLE;

/// How one rank is to run.
#[derive(Default)]
pub struct Plan {
    pub variables: Vec<(&'static str, String)>,
    /// Its NUMA node, with only those CPUs that this process was granted.
    pub numa_node: Option<NumaNode>,
}

/// One of the user's lists, which has an entry for each slot. It is empty if it is not set.
struct List {
    name: &'static str,
    entries: Vec<String>,
}

impl List {
    fn read(name: &'static str) -> Self {
        let text = variable(name).unwrap_or_default();
        let entries = text.split_whitespace().map(str::to_owned).collect();
        Self { name, entries }
    }

    fn is_set(&self) -> bool {
        !self.entries.is_empty()
    }

    fn entry(&self, slot: usize) -> Result<&str> {
        match self.entries.get(slot) {
            Some(entry) => Ok(entry),
            None => bail!(
                "{} has {} entries, and this rank needs number {}",
                self.name,
                self.entries.len(),
                slot + 1
            ),
        }
    }
}

/// Which of so many GPUs, or other places, is a rank's. Where ranks outnumber places, consecutive
/// ranks share.
fn slot_of(local: LocalRank, places: usize) -> Result<usize> {
    let rank = local.rank;
    // One place is every rank's, however many there are.
    if places <= 1 {
        return Ok(0);
    }
    if let Some(size) = local.size
        && size > places
        && rank < size
    {
        return Ok(rank * places / size);
    }
    if rank >= places {
        bail!(
            "local rank {rank} must share one of {places} places, but the launcher does not say \
             among how many ranks"
        );
    }
    Ok(rank)
}

/// The NUMA nodes in which this process may use a CPU, each with only those CPUs.
fn usable_numa_nodes(sysfs: &Sysfs) -> Vec<NumaNode> {
    let allowed = hardware::allowed_cpus();
    let mut nodes = sysfs.numa_nodes();
    for node in &mut nodes {
        node.cpus.retain(|cpu| allowed.contains(cpu));
    }
    nodes.retain(|node| !node.cpus.is_empty());
    nodes
}

/// The GPU of each slot: those of the list `GPUS`, or else all that were granted.
fn gpus_by_slot(node_gpus: &NodeGpus) -> Result<Vec<Gpu>> {
    let list = List::read("GPUS");
    if !list.is_set() {
        return Ok(node_gpus.granted.clone());
    }
    list.entries.iter().map(|id| node_gpus.named(id)).collect()
}

/// A slot's NUMA node: the list's, or else its GPU's, or else one of the usable ones in turn.
fn choose_numa_node(
    list: &List,
    gpu: Option<&Gpu>,
    usable: &[NumaNode],
    slot: usize,
) -> Result<Option<usize>> {
    if list.is_set() {
        let text = list.entry(slot)?;
        let id = text
            .parse()
            .with_context(|| format!("NUMAS: {text} is not a number"))?;
        return Ok(Some(id));
    }
    if let Some(gpu) = gpu {
        return Ok(gpu.device.as_ref().and_then(|device| device.numa_node));
    }
    if usable.is_empty() {
        return Ok(None);
    }
    Ok(Some(usable[slot % usable.len()].id))
}

pub fn plan(sysfs: &Sysfs, rank: LocalRank, flags: &Flags) -> Result<Plan> {
    let choice = adapters::choice(flags.adapters.as_ref())?;
    let node_gpus = NodeGpus::find(sysfs);
    let node = Node {
        numa_nodes: usable_numa_nodes(sysfs),
        gpus: gpus_by_slot(&node_gpus)?,
        adapters: NodeAdapters::find(sysfs, choice.as_ref())?,
        numa_list: List::read("NUMAS"),
        nic_list: List::read("NICS"),
    };
    let place = if choice.is_some() {
        node.place_by_adapter(rank.rank % node.adapters.usable.len())
    } else {
        node.place_by_slot(rank)?
    };

    let mut plan = Plan::default();
    if let Some(gpu) = place.gpu {
        plan.variables = node_gpus.variables_for(gpu, flags.mps);
    }
    if let Some(name) = place.adapter {
        let is_chosen = choice.is_some() || node.nic_list.is_set();
        plan.variables
            .extend(node.adapters.variables_for(name, is_chosen));
    }
    if let Some(choice) = &choice {
        plan.set(CHOICE_VARIABLE, choice.to_string());
    }
    if let Some(id) = place.numa_node {
        let mut numa_nodes = node.numa_nodes.clone();
        if choice.is_some() {
            keep_one_core(sysfs, &mut numa_nodes, rank);
        }
        plan.use_numa_node(id, numa_nodes);
    }
    Ok(plan)
}

/// A rank that is to time a network needs one core, so each takes its own where there are enough.
/// They count from the last, since the first serve interrupts.
fn keep_one_core(sysfs: &Sysfs, numa_nodes: &mut [NumaNode], local: LocalRank) {
    for node in numa_nodes {
        let cores = sysfs.one_of_each_core(&node.cpus);
        if local
            .size
            .is_some_and(|size| local.rank < size && size < cores.len())
        {
            node.cpus = vec![cores[cores.len() - 1 - local.rank]];
        }
    }
}

/// What there is to deal out.
struct Node {
    numa_nodes: Vec<NumaNode>,
    gpus: Vec<Gpu>,
    adapters: NodeAdapters,
    numa_list: List,
    nic_list: List,
}

/// What one rank gets.
struct Place<'a> {
    gpu: Option<&'a Gpu>,
    numa_node: Option<usize>,
    adapter: Option<&'a str>,
}

impl Node {
    fn gpu_device(&self, number: usize) -> Option<&PciDevice> {
        self.gpus.get(number)?.device.as_ref()
    }

    /// One of the usable adapters, and what is nearest to it.
    fn place_by_adapter(&self, slot: usize) -> Place<'_> {
        let usable = &self.adapters.usable;
        let nearness = |adapter: usize, gpu| usable[adapter].nearness(self.gpu_device(gpu), None);
        let mut numa_node = usable[slot].numa_node();
        if numa_node.is_none() && !self.numa_nodes.is_empty() {
            numa_node = Some(self.numa_nodes[slot * self.numa_nodes.len() / usable.len()].id);
        }
        Place {
            gpu: deal_nearest(self.gpus.len(), slot, nearness).map(|gpu| &self.gpus[gpu]),
            numa_node,
            adapter: Some(&usable[slot].adapter.name),
        }
    }

    /// A GPU, or an entry of a list, or a NUMA node, and what is nearest to that.
    fn place_by_slot(&self, rank: LocalRank) -> Result<Place<'_>> {
        // The first of these that has any places decides how the ranks are dealt out.
        let counts = [
            self.gpus.len(),
            self.numa_list.entries.len(),
            self.nic_list.entries.len(),
            self.numa_nodes.len(),
        ];
        let places = counts.into_iter().find(|&count| count > 0).unwrap_or(0);
        let slot = slot_of(rank, places)?;

        let gpu = self.gpus.get(slot);
        let numa_node = choose_numa_node(&self.numa_list, gpu, &self.numa_nodes, slot)?;
        let usable = &self.adapters.usable;
        let adapter = if self.nic_list.is_set() {
            Some(self.nic_list.entry(slot)?)
        } else {
            let nearness =
                |gpu, adapter: usize| usable[adapter].nearness(self.gpu_device(gpu), numa_node);
            // The ranks of one GPU share its adapter. Those of one NUMA node take turns at its own.
            let turn = match gpu {
                Some(_) => slot,
                None => rank.rank % usable.len().max(1),
            };
            let nearest = deal_nearest(usable.len(), turn, nearness);
            nearest.map(|number| usable[number].adapter.name.as_str())
        };
        Ok(Place {
            gpu,
            numa_node,
            adapter,
        })
    }
}

impl Plan {
    fn set(&mut self, name: &'static str, value: String) {
        self.variables.push((name, value));
    }

    fn use_numa_node(&mut self, id: usize, usable: Vec<NumaNode>) {
        self.set("SHAKEDOWN_NUMA_NODE", id.to_string());
        let Some(node) = usable.into_iter().find(|node| node.id == id) else {
            warn(format_args!(
                "this rank was granted no CPU of NUMA node {id}, and stays where it is; if the \
                 node has one, launch with mpirun --bind-to none or srun --cpu-bind=none"
            ));
            return;
        };
        self.set("SHAKEDOWN_CPUS", hardware::fold_cpus(&node.cpus));
        self.numa_node = Some(node);
    }
}
