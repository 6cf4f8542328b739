//! What NVML says of each GPU.

use super::reader::{Reader, Source};
use super::{DRIVER_PATIENCE, remapped_rows};
use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError};
use nvml_wrapper::enum_wrappers::nv_link::ErrorCounter;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use record::health::{Component, Key, Kind};
use std::time::Duration;

/// No GPU has more NVLinks.
const MOST_NVLINKS: u32 = 36;
/// The clock events that are no fault: idle, set clocks, the power cap and synchronised boost.
const BENIGN_EVENTS: u64 = 0x117;
/// A change of clocks shows as a slowdown for a moment, so one must outlast this.
const EVENT_PAUSE: Duration = Duration::from_millis(50);

/// A call's value. Without one, the GPU is noted as unusable, or else the check as not made.
fn answer<T>(reader: &mut Reader, check: &str, result: Result<T, NvmlError>) -> Option<T> {
    let fault = match result {
        Ok(value) => return Some(value),
        Err(NvmlError::GpuLost) => "NVML says GPU_IS_LOST",
        Err(NvmlError::ResetRequired) => "NVML says that it needs a reset",
        Err(NvmlError::InsufficientPower) => "NVML says that its power cables are loose",
        Err(error) => {
            match error {
                NvmlError::FailedToLoadSymbol(_) => reader.skip(check, "NVML is too old"),
                NvmlError::NotSupported => reader.skip(check, "the GPU does not report it"),
                other => reader.skip(check, other),
            }
            return None;
        }
    };
    reader.component.texts.insert(Key::Unusable, fault.into());
    None
}

/// GPUs from the A100 on remap rows, and earlier ones retire pages.
fn read_repairs(reader: &mut Reader, gpu: &Device) {
    const CHECK: &str = "GPU memory repair";
    match remapped_rows::read(gpu) {
        Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => {
            if let Some(is_pending) = answer(reader, CHECK, gpu.are_pages_pending_retired()) {
                reader.set_number(Key::RepairsPending, is_pending);
            }
        }
        result => {
            if let Some(rows) = answer(reader, CHECK, result) {
                reader.set_number(Key::RepairsPending, rows.is_pending);
                reader.set_number(Key::RepairsFailed, rows.has_failed);
            }
        }
    }
}

fn read_ecc(reader: &mut Reader, gpu: &Device) {
    let Some(mode) = answer(reader, "ECC", gpu.is_ecc_enabled()) else {
        return;
    };
    let word = if mode.currently_enabled { "on" } else { "off" };
    reader.component.texts.insert(Key::EccMode, word.to_owned());
    let result = gpu.total_ecc_errors(MemoryError::Uncorrected, EccCounter::Volatile);
    let errors = answer(reader, "ECC errors", result);
    reader.set_counters(Key::UncorrectedErrors, vec![("ECC".to_owned(), errors)]);
}

fn read_clock_events(reader: &mut Reader, gpu: &Device) {
    let Some(mut events) = answer(reader, "clock events", gpu.current_throttle_reasons()) else {
        return;
    };
    if events.bits() & !BENIGN_EVENTS != 0 {
        std::thread::sleep(EVENT_PAUSE);
        events &= gpu.current_throttle_reasons().unwrap_or(events);
    }
    reader.set_number(Key::ClockEventReasons, events.bits() as f64);
}

fn read_nvlinks(reader: &mut Reader, gpu: &Device) {
    let mut active = 0;
    let mut counts = Vec::new();
    for number in 0..MOST_NVLINKS {
        let link = gpu.link_wrapper_for(number);
        match link.is_active() {
            Ok(true) => active += 1,
            Ok(false) | Err(NvmlError::NotSupported | NvmlError::InvalidArg) => continue,
            error => {
                answer(reader, "NVLink", error);
                return;
            }
        }
        for (counter, name) in [
            (ErrorCounter::DlReplay, "replays"),
            (ErrorCounter::DlRecovery, "recoveries"),
            (ErrorCounter::DlCrcFlit, "CRC errors"),
        ] {
            let errors = answer(reader, "NVLink errors", link.error_counter(counter));
            counts.push((format!("{name} on link {number}"), errors));
        }
    }
    reader.set_number(Key::ActiveNvlinks, active);
    reader.set_counters(Key::NvlinkErrors, counts);
}

fn read_use(reader: &mut Reader, gpu: &Device) {
    const CHECK: &str = "GPU memory in use";
    if let Some(memory) = answer(reader, CHECK, gpu.memory_info()) {
        reader.set_number(Key::GpuMemoryUsedMib, (memory.used >> 20) as f64);
    }
}

fn read_gpu(nvml: &Nvml, bus_id: &str) -> Reader {
    let mut reader = Reader::new(Component::new(Kind::Gpu, bus_id));
    let Some(gpu) = answer(&mut reader, "NVML", nvml.device_by_pci_bus_id(bus_id)) else {
        return reader;
    };
    if let Ok(serial) = gpu.serial() {
        reader.component.label = format!("serial {serial}");
    }
    for (key, check, result) in [
        (Key::Driver, "driver", nvml.sys_driver_version()),
        (Key::Firmware, "firmware", gpu.vbios_version()),
    ] {
        if let Some(version) = answer(&mut reader, check, result) {
            reader.component.texts.insert(key, version);
        }
    }
    if let Some(milliwatts) = answer(&mut reader, "power limit", gpu.enforced_power_limit()) {
        reader.set_number(Key::PowerLimitWatts, f64::from(milliwatts) / 1e3);
    }
    let replays = answer(&mut reader, "PCIe replays", gpu.pcie_replay_counter());
    let replays = vec![("replays".to_owned(), replays.map(u64::from))];
    reader.set_counters(Key::PcieReplays, replays);
    read_repairs(&mut reader, &gpu);
    read_ecc(&mut reader, &gpu);
    read_clock_events(&mut reader, &gpu);
    read_nvlinks(&mut reader, &gpu);
    read_use(&mut reader, &gpu);
    reader
}

fn read(reader: &mut Reader, bus_ids: &[String]) {
    match Nvml::init() {
        Ok(nvml) => {
            reader.others = bus_ids.iter().map(|id| read_gpu(&nvml, id)).collect();
        }
        Err(NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound) => {
            reader.skip("NVIDIA's GPUs", "NVML is not installed");
        }
        Err(error @ (NvmlError::NoPermission | NvmlError::FailedToLoadSymbol(_))) => {
            reader.skip("NVIDIA's GPUs", error);
        }
        Err(error) => {
            let text = format!("NVML does not start: {error}");
            reader.component.texts.insert(Key::Unusable, text);
        }
    }
}

/// The GPUs at these PCI addresses.
pub fn source(bus_ids: Vec<String>) -> Source {
    let driver = Component::new(Kind::System, "GPU driver");
    Source {
        patience: DRIVER_PATIENCE,
        ..Source::new(driver, move |reader| read(reader, &bus_ids))
    }
}
