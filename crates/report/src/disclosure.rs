//! What a stranger needs to repeat a run. Nodes that agree stand together.

use crate::run::Run;
use crate::score::tuning;
use nodebench::NodeInfo;
use nodebench::info::Device;
use record::plain;
use std::collections::BTreeMap;

/// One item, such as the kernel's version.
pub struct Item {
    pub label: String,
    /// Each value, the commonest first, and the nodes that have it. A fact of the whole run has no nodes.
    pub values: Vec<(String, Vec<String>)>,
}

/// Such as `8 × a, b`.
fn counted(items: impl Iterator<Item = String>) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    items
        .filter(|item| !item.is_empty())
        .for_each(|item| *counts.entry(item).or_default() += 1);
    let list = Vec::from_iter(counts.into_iter().map(|(item, count)| {
        if count > 1 {
            format!("{count} × {item}")
        } else {
            item
        }
    }));
    if list.is_empty() {
        "none".to_owned()
    } else {
        list.join("; ")
    }
}

fn devices(all: &[Device], keys: &[&str]) -> String {
    let describe = |device: &Device| {
        Vec::from_iter(keys.iter().filter_map(|&key| {
            Some(format!(
                "{} {}",
                key.replace('_', " "),
                device.attributes.get(key)?
            ))
        }))
        .join(", ")
    };
    counted(all.iter().map(describe))
}

fn disk(disk: &Device) -> String {
    let sectors = disk
        .attributes
        .get("size")
        .and_then(|size| size.parse::<f64>().ok())
        .unwrap_or(0.0);
    format!(
        "{} of {:.0} GB",
        disk.attributes
            .get("model")
            .map_or("a disk", String::as_str),
        sectors * 512.0 / 1e9
    )
}

fn facts(node: &NodeInfo) -> Vec<(&'static str, String)> {
    let (system, known) = (
        |key: &str| node.system.get(key).cloned(),
        |fact: Option<String>| fact.unwrap_or("not known".to_owned()),
    );
    let gpus = |fact: fn(&hardware::GpuStatus) -> Option<String>| {
        counted(node.gpu_status.iter().filter_map(fact))
    };
    vec![
        ("Vendor", known(system("sys_vendor"))),
        ("Model", known(system("product_name"))),
        ("Firmware", known(system("bios_version"))),
        ("CPU", node.cpu.clone()),
        (
            "Cores",
            format!(
                "{}, in {} NUMA nodes; CPUs {} were allowed",
                node.cores,
                node.numa_nodes.len(),
                node.allowed_cpus
            ),
        ),
        (
            "Caches",
            known((!node.caches.is_empty()).then(|| node.caches.join(", "))),
        ),
        ("CPU governor", known(node.governor.clone())),
        ("Memory", format!("{} GiB", node.memory_bytes >> 30)),
        ("Transparent huge pages", known(node.huge_pages.clone())),
        ("Accelerators", gpus(|gpu| gpu.name.clone())),
        // A GPU's link slows down when it is idle, so only its width says anything.
        (
            "Accelerators on PCI",
            devices(&node.gpus, &["vendor", "device", "current_link_width"]),
        ),
        ("Accelerator driver", gpus(|gpu| gpu.driver.clone())),
        ("Accelerator firmware", gpus(|gpu| gpu.vbios.clone())),
        (
            "RDMA adapters",
            devices(
                &node.rdma_adapters,
                &[
                    "board_id",
                    "link_layer",
                    "rate",
                    "state",
                    "current_link_width",
                ],
            ),
        ),
        ("RDMA firmware", devices(&node.rdma_adapters, &["fw_ver"])),
        (
            "Network interfaces",
            devices(&node.interfaces, &["operstate", "speed", "mtu"]),
        ),
        ("Disks", counted(node.disks.iter().map(disk))),
        ("File systems", counted(node.file_systems.iter().cloned())),
        ("Operating system", node.os.clone()),
        ("Kernel", node.kernel.clone()),
        ("Compiler", node.compiler.clone()),
    ]
}

pub fn items(run: &Run) -> Vec<Item> {
    let mut items = Vec::<(String, BTreeMap<String, Vec<String>>)>::new();
    let mut add = |label: &str, value: String, node: Option<&String>| {
        let place = items
            .iter()
            .position(|(known, _)| known == label)
            .unwrap_or(items.len());
        items.extend((place == items.len()).then(|| (label.to_owned(), BTreeMap::new())));
        items[place]
            .1
            .entry(value)
            .or_default()
            .extend(node.cloned());
    };
    run.stated
        .iter()
        .for_each(|(key, value)| add(&key.replace('_', " "), value.clone(), None));
    add(
        "Nodes",
        format!(
            "{}: {}",
            run.hosts.len(),
            getranks::hostlist::brief(&run.hosts)
        ),
        None,
    );
    for (name, info) in &run.infos {
        // What a node lacks is said once.
        let is_telling = |(label, value): &(&str, String)| {
            value != "none" || ["Accelerators", "RDMA adapters"].contains(label)
        };
        facts(info)
            .into_iter()
            .filter(is_telling)
            .for_each(|(label, value)| add(label, value, Some(name)));
    }
    for found in &run.records {
        let (job, topology) = (&found.record.job, &found.record.topology);
        let cpu = Some(job.cpu.clone()).filter(|_| run.infos.is_empty());
        let source = (topology.source != "none").then(|| {
            format!(
                "{}{}",
                topology.source,
                topology
                    .details
                    .get("switches")
                    .map_or(String::new(), |count| format!(
                        ", {} switches",
                        plain(count)
                    ))
            )
        });
        let whole = [
            ("CPU", cpu),
            ("Shakedown", Some(format!("{} {}", job.version, job.commit))),
            ("MPI", Some(job.mpi.clone())),
            ("Topology", source),
        ];
        whole
            .into_iter()
            .filter_map(|(label, value)| {
                Some((label, value.filter(|value| !value.trim().is_empty())?))
            })
            .for_each(|(label, value)| add(label, value, None));
        tuning(found)
            .into_iter()
            .for_each(|setting| add("Settings", setting, None));
    }
    for found in &run.records {
        // Paths of temporary files, and which pair it was, differ between runs and say nothing.
        let job = &found.record.job;
        let is_telling = |word: &&String| {
            !["--json", "--pair", "--label", "--server", "--meet"]
                .iter()
                .any(|flag| word.starts_with(flag))
                && !word.ends_with(".json")
        };
        let short = |word: &String| {
            word.split_once('/').map_or(word.clone(), |(before, path)| {
                format!(
                    "{}{}",
                    before.trim_end_matches('.'),
                    path.rsplit('/').next().unwrap_or(path)
                )
            })
        };
        let command = Vec::from_iter(job.command.iter().filter(is_telling).map(short)).join(" ");
        let launcher = if job.launcher.is_empty() {
            String::new()
        } else {
            format!("a job of {} by {}, ", job.ranks, job.launcher)
        };
        add(
            &format!("Command of {}", found.benchmark),
            format!("{command} ({launcher}on CPUs {})", job.binding.join(" ")),
            None,
        );
    }
    let item = |(label, values): (String, BTreeMap<_, Vec<_>>)| {
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
        Item { label, values }
    };
    items.into_iter().map(item).collect()
}

impl Item {
    /// Its values in one line.
    pub fn text(&self) -> String {
        let one = |(value, nodes): &(String, Vec<String>)| {
            if self.values.len() > 1 && !nodes.is_empty() {
                format!("{value} on {}", getranks::hostlist::brief(nodes))
            } else {
                value.clone()
            }
        };
        Vec::from_iter(self.values.iter().take(8).map(one)).join("; ")
    }
}
