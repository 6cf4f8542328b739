//! RDMA adapters, their ports, and network interfaces.

use super::pcie;
use super::reader::{Reader, Source, leading_number};
use crate::{Sysfs, entries, text};
use record::health::{Component, Key, Kind};
use std::path::Path;

/// Soft RoCE has its `link_downed` among the driver's own counters.
const RDMA_ERRORS: [&str; 9] = [
    "counters/symbol_error",
    "counters/link_error_recovery",
    "counters/link_downed",
    "counters/port_rcv_errors",
    "counters/port_rcv_remote_physical_errors",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "hw_counters/link_downed",
    "hw_counters/rx_icrc_encapsulated",
];
const RDMA_DISCARDS: [&str; 1] = ["counters/port_xmit_discards"];
const RDMA_RETRIES: [&str; 4] = [
    "hw_counters/local_ack_timeout_err",
    "hw_counters/packet_seq_err",
    "hw_counters/implied_nak_seq_err",
    "hw_counters/retry_exceeded_err",
];
/// The two totals include the more particular counts, such as `rx_crc_errors`, with most drivers.
const ETHERNET_ERRORS: [&str; 4] = [
    "carrier_changes",
    "statistics/rx_errors",
    "statistics/tx_errors",
    "statistics/rx_crc_errors",
];

/// The word of a state such as `4: ACTIVE`.
fn state_word(text: &str) -> Option<String> {
    let (number, word) = text.split_once(": ")?;
    number.parse::<u8>().ok()?;
    Some(word.to_owned())
}

fn read_port(name: &str, model: &str, folder: &Path) -> Reader {
    let mut reader = Reader::new(Component::new(Kind::Port, name));
    reader.component.model = model.to_owned();
    if let Some(state) = reader.file("RDMA port", &folder.join("state"), state_word) {
        let is_active = state.starts_with("ACTIVE");
        reader.component.is_active = Some(is_active);
        reader.component.texts.insert(Key::PortState, state);
        // A port that is down gives some rate all the same.
        if is_active {
            if let Some(rate) = reader.file("RDMA rate", &folder.join("rate"), leading_number) {
                reader.set_number(Key::GbitsPerSecond, rate);
            }
            reader.text("RDMA port", Key::LinkLayer, &folder.join("link_layer"));
        } else if let Some(state) = reader.file("RDMA port", &folder.join("phys_state"), state_word)
        {
            reader.component.texts.insert(Key::PhysicalState, state);
        }
    }
    reader.counter_files("RDMA errors", Key::RdmaErrors, folder, &RDMA_ERRORS);
    reader.counter_files("RDMA discards", Key::RdmaDiscards, folder, &RDMA_DISCARDS);
    reader.counter_files("RDMA retries", Key::RdmaRetries, folder, &RDMA_RETRIES);
    reader
}

/// A driver that came with the kernel has no version of its own.
fn read_driver(reader: &mut Reader, device: &Path) {
    if let Some(version) = text(&device.join("driver/module/version")) {
        reader.component.texts.insert(Key::Driver, version);
    }
}

fn read_adapter(reader: &mut Reader, folder: &Path) {
    let model = text(&folder.join("board_id")).unwrap_or_default();
    reader.text("firmware", Key::Firmware, &folder.join("fw_ver"));
    match pcie::device_above(&folder.join("device")) {
        Some(device) => {
            pcie::read_named(reader, &device);
            read_driver(reader, &device);
        }
        None => reader.skip("PCIe link and errors", "there is no PCI device"),
    }
    for (number, port) in entries(&folder.join("ports")) {
        let name = format!("{}/{number}", reader.component.name);
        reader.others.push(read_port(&name, &model, &port));
    }
    if reader.others.is_empty() {
        reader.skip("RDMA port", "ports is missing");
    }
    reader.component.model = model;
}

fn is_up(state: &str) -> Option<bool> {
    match state {
        "up" | "unknown" => Some(true),
        "down" | "lowerlayerdown" | "dormant" | "notpresent" | "testing" => Some(false),
        _ => None,
    }
}

fn read_interface(reader: &mut Reader, folder: &Path) {
    reader.component.model = text(&folder.join("device/device")).unwrap_or_default();
    reader.component.is_active = reader.file("interface", &folder.join("operstate"), is_up);
    if reader.component.is_active == Some(true) {
        if let Some(mbits) = reader.file("interface's speed", &folder.join("speed"), leading_number)
        {
            reader.set_number(Key::GbitsPerSecond, mbits / 1e3);
        }
        reader.text("MTU", Key::Mtu, &folder.join("mtu"));
    }
    let errors = &ETHERNET_ERRORS;
    reader.counter_files("Ethernet errors", Key::EthernetErrors, folder, errors);
    // An RDMA adapter's link is read with the adapter.
    if let Some(device) = pcie::device_above(&folder.join("device"))
        && !device.join("infiniband").exists()
    {
        pcie::read_named(reader, &device);
        read_driver(reader, &device);
    }
}

pub fn sources(sysfs: &Sysfs) -> Vec<Source> {
    let mut sources = Vec::new();
    for (name, folder) in sysfs.list("class/infiniband") {
        let adapter = Component::new(Kind::Adapter, &name);
        sources.push(Source::new(adapter, move |reader| {
            read_adapter(reader, &folder)
        }));
    }
    for (name, folder) in sysfs.list("class/net") {
        if folder.join("device").exists() {
            let interface = Component::new(Kind::Interface, &name);
            sources.push(Source::new(interface, move |reader| {
                read_interface(reader, &folder)
            }));
        }
    }
    sources
}
