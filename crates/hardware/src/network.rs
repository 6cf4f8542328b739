//! A node's network adapters of every family, and their byte counters.

use crate::{PciDevice, Sysfs, entries, text};
use base::hostlist::natural_order;
use base::rails::{Adapter, Family};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// `ARPHRD_ETHER`.
const ETHERNET: &str = "1";
/// Slingshot's driver refreshes its counters once a second.
const COUNTER_DELAY: Duration = Duration::from_millis(2500);
/// Counters include headers, so traffic that took an adapter shows at 100% or more.
const LEAST_COUNTED_SHARE: f64 = 0.9;

/// The interfaces that have an IPv4 address.
fn addressed_interfaces() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let Ok(interfaces) = sysinfo::Networks::new_with_refreshed_list() else {
        return names;
    };
    for (name, interface) in &interfaces {
        if interface.ip_networks().iter().any(|net| net.addr.is_ipv4()) {
            names.insert(name.to_string_lossy().into_owned());
        }
    }
    names
}

fn bus_id(folder: &Path) -> Option<String> {
    Some(PciDevice::at(&folder.join("device"))?.bus_id)
}

/// The interface on the same port as an RDMA or Slingshot adapter.
fn interface_of(folder: &Path) -> Option<String> {
    let of_roce = text(&folder.join("ports/1/gid_attrs/ndevs/0"));
    let of_card = || Some(entries(&folder.join("device/net")).first()?.0.clone());
    of_roce.or_else(of_card)
}

impl Sysfs {
    /// The adapters of every family. An interface that is part of an RDMA adapter is not listed
    /// again.
    pub fn network_adapters(&self) -> Vec<Adapter> {
        let mut adapters = self.rdma_adapters();
        for (name, folder) in self.list("class/cxi") {
            let interface = interface_of(&folder).unwrap_or_default();
            adapters.push(Adapter {
                name,
                family: Family::Slingshot,
                bus_id: bus_id(&folder),
                ..self.interface(&interface)
            });
        }
        let mut plain = addressed_interfaces();
        for adapter in &mut adapters {
            adapter.interface = adapter.interface.take().filter(|name| plain.remove(name));
        }
        adapters.extend(self.ethernet_adapters(&plain));
        adapters.sort_by(|a, b| natural_order(&a.name).cmp(&natural_order(&b.name)));
        adapters
    }

    fn rdma_adapters(&self) -> Vec<Adapter> {
        let folder_of = |name: &str| self.path("class/infiniband").join(name);
        let mut found = self.adapters();
        // A virtual function shares its card's cable, and counts only where the card is hidden.
        let devices = found.iter().filter_map(|one| one.device.as_ref());
        let cards: Vec<String> = devices.map(|device| device.bus_id.clone()).collect();
        found.retain(|one| {
            let card = PciDevice::at(&folder_of(&one.name).join("device/physfn"));
            !card.is_some_and(|card| cards.contains(&card.bus_id))
        });

        let mut adapters = Vec::new();
        for one in found {
            let folder = folder_of(&one.name);
            let driver = folder.join("device/driver").read_link().unwrap_or_default();
            let family = if driver.ends_with("efa") {
                Family::Efa
            } else if text(&folder.join("ports/1/link_layer")).as_deref() == Some("Ethernet") {
                Family::Roce
            } else {
                Family::InfiniBand
            };
            let guid = text(&folder.join("node_guid")).unwrap_or_default();
            adapters.push(Adapter {
                name: one.name,
                family,
                model: text(&folder.join("board_id")).unwrap_or_default(),
                bus_id: one.device.map(|device| device.bus_id),
                interface: interface_of(&folder),
                guid: u64::from_str_radix(&guid.replace(':', ""), 16).ok(),
                is_up: one.active,
                gbits_per_s: one.gbits_per_s,
            });
        }
        adapters
    }

    fn interface(&self, name: &str) -> Adapter {
        let folder = self.path("class/net").join(name);
        let megabits = text(&folder.join("speed")).and_then(|text| text.parse::<u32>().ok());
        let state = text(&folder.join("operstate")).unwrap_or_default();
        Adapter {
            name: name.to_owned(),
            family: Family::Ethernet,
            model: text(&folder.join("device/device")).unwrap_or_default(),
            bus_id: bus_id(&folder),
            interface: Some(name.to_owned()),
            guid: None,
            is_up: state == "up" || state == "unknown",
            gbits_per_s: f64::from(megabits.unwrap_or(0)) / 1e3,
        }
    }

    /// The cards and bonds among some interfaces. A container has neither, and there its own ends
    /// of virtual cables count. Bridges and VLANs never do.
    fn ethernet_adapters(&self, names: &BTreeSet<String>) -> Vec<Adapter> {
        let mut real = Vec::new();
        let mut virtual_cables = Vec::new();
        for name in names {
            let folder = self.path("class/net").join(name);
            if text(&folder.join("type")).as_deref() != Some(ETHERNET) {
                continue;
            }
            let files = entries(&folder);
            let is_on_another = files.iter().any(|(file, _)| file.starts_with("lower_"));
            if folder.join("device").exists() || folder.join("bonding").exists() {
                real.push(self.interface(name));
            } else if !is_on_another && !folder.join("bridge").exists() {
                virtual_cables.push(self.interface(name));
            }
        }
        if real.is_empty() {
            virtual_cables
        } else {
            real
        }
    }

    /// Starts to count the bytes that an adapter sends and receives.
    pub fn meter(&self, adapter: &Adapter) -> Meter {
        let of_port = self.path(&format!("class/infiniband/{}/ports/1", adapter.name));
        let telemetry = self.path(&format!("class/cxi/{}/device/telemetry", adapter.name));
        let mut sources = vec![
            // These two count words of four bytes.
            (
                of_port.join("counters"),
                ["port_xmit_data", "port_rcv_data"],
                4,
            ),
            (of_port.join("hw_counters"), ["tx_bytes", "rx_bytes"], 1),
            (
                telemetry,
                ["hni_sts_tx_ok_octets", "hni_sts_rx_ok_octets"],
                1,
            ),
        ];
        if let Some(name) = &adapter.interface {
            let folder = self.path(&format!("class/net/{name}/statistics"));
            sources.push((folder, ["tx_bytes", "rx_bytes"], 1));
        }
        let mut meter = Meter::default();
        for (folder, [sent, received], unit_bytes) in sources {
            meter
                .sent
                .extend(Counter::start(folder.join(sent), unit_bytes));
            meter
                .received
                .extend(Counter::start(folder.join(received), unit_bytes));
        }
        meter
    }
}

struct Counter {
    file: PathBuf,
    unit_bytes: u64,
    first: u64,
}

/// Slingshot follows a count with `@` and the time.
fn read_count(file: &Path) -> Option<u64> {
    text(file)?.split('@').next()?.parse().ok()
}

impl Counter {
    fn start(file: PathBuf, unit_bytes: u64) -> Option<Self> {
        Some(Self {
            first: read_count(&file)?,
            file,
            unit_bytes,
        })
    }

    fn bytes(&self) -> Option<u64> {
        Some(read_count(&self.file)?.saturating_sub(self.first) * self.unit_bytes)
    }
}

/// An adapter's counters since some moment. RDMA and TCP may be counted apart, so the counter that
/// has grown most stands.
#[derive(Default)]
pub struct Meter {
    sent: Vec<Counter>,
    received: Vec<Counter>,
}

impl Meter {
    /// The share of some bytes that the counters show, in the direction that has less of it.
    fn share(&self, sent: u64, received: u64) -> Option<f64> {
        let mut least = f64::INFINITY;
        for (counters, bytes) in [(&self.sent, sent), (&self.received, received)] {
            let counted = counters.iter().filter_map(Counter::bytes).max()?;
            if bytes > 0 {
                least = least.min(counted as f64 / bytes as f64);
            }
        }
        Some(least)
    }

    /// Why the counters do not show that so many bytes took this adapter, if they do not.
    pub fn doubt(&self, sent: u64, received: u64) -> Option<String> {
        let start = Instant::now();
        loop {
            let Some(share) = self.share(sent, received) else {
                return Some("no byte counter can be read".to_owned());
            };
            if share >= LEAST_COUNTED_SHARE {
                return None;
            }
            if start.elapsed() > COUNTER_DELAY {
                let percent = 100.0 * share;
                return Some(format!("the counters show {percent:.0}% of the traffic"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
