//! What GPUs say of their state: NVIDIA's through NVML, and AMD's through sysfs.

use crate::{PciDevice, Sysfs, text};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError, TemperatureSensor};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MEBIBYTE: f64 = (1 << 20) as f64;
/// SuperBench's names, less `gpu_`: a percentage, °C, two in W, two in MiB, and two counts since the driver was loaded.
const READINGS: [&str; 8] = [
    "usage",
    "temperature",
    "power",
    "power_limit",
    "mem_used",
    "mem_total",
    "corrected_ecc",
    "uncorrected_ecc",
];

/// One GPU. What it does not report is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuStatus {
    /// Its product's name.
    pub name: Option<String>,
    /// The driver's version.
    pub driver: Option<String>,
    /// Its firmware's.
    pub vbios: Option<String>,
    /// Its readings, by name.
    pub readings: BTreeMap<String, f64>,
}

/// The way to this node's GPUs.
pub struct Telemetry {
    nvml: Option<Nvml>,
    amd: Vec<PciDevice>,
}

fn readings(values: [Option<f64>; READINGS.len()]) -> BTreeMap<String, f64> {
    READINGS
        .into_iter()
        .zip(values)
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

fn nvidia(nvml: &Nvml, index: u32) -> GpuStatus {
    let Ok(gpu) = nvml.device_by_index(index) else {
        return GpuStatus::default();
    };
    let (memory, watts) = (gpu.memory_info().ok(), |milliwatts: u32| {
        f64::from(milliwatts) / 1e3
    });
    let errors = |kind| {
        gpu.total_ecc_errors(kind, EccCounter::Volatile)
            .ok()
            .map(|count| count as f64)
    };
    let readings = readings([
        gpu.utilization_rates().ok().map(|rates| rates.gpu.into()),
        gpu.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        gpu.power_usage().ok().map(watts),
        gpu.enforced_power_limit().ok().map(watts),
        memory.as_ref().map(|memory| memory.used as f64 / MEBIBYTE),
        memory.as_ref().map(|memory| memory.total as f64 / MEBIBYTE),
        errors(MemoryError::Corrected),
        errors(MemoryError::Uncorrected),
    ]);
    GpuStatus {
        name: gpu.name().ok(),
        driver: nvml.sys_driver_version().ok(),
        vbios: gpu.vbios_version().ok(),
        readings,
    }
}

fn amd(gpu: &PciDevice) -> GpuStatus {
    let read = |file: &str| text(&gpu.path.join(file));
    let number = |file: &str, unit: f64| Some(read(file)?.parse::<f64>().ok()? / unit);
    let hwmon = gpu
        .path
        .join("hwmon")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .next()
        .map(|entry| entry.file_name());
    // Instinct MI300 has the second of each of these only.
    let sensor = |files: &[&str], unit| {
        files
            .iter()
            .find_map(|file| number(&format!("hwmon/{}/{file}", hwmon.as_ref()?.display()), unit))
    };
    let errors = |kind: &str| {
        read("ras/umc_err_count")?
            .lines()
            .find_map(|line| line.strip_prefix(kind)?.trim().parse().ok())
    };
    let readings = readings([
        number("gpu_busy_percent", 1.0),
        sensor(&["temp1_input", "temp2_input"], 1e3),
        sensor(&["power1_average", "power1_input"], 1e6),
        sensor(&["power1_cap"], 1e6),
        number("mem_info_vram_used", MEBIBYTE),
        number("mem_info_vram_total", MEBIBYTE),
        errors("ce:"),
        errors("ue:"),
    ]);
    GpuStatus {
        name: read("product_name"),
        driver: read("driver/module/version"),
        vbios: read("vbios_version"),
        readings,
    }
}

impl Telemetry {
    /// Finds the GPUs, of which there may be none.
    pub fn open() -> Self {
        Self {
            nvml: Nvml::init().ok(),
            amd: Sysfs::here()
                .gpus()
                .into_iter()
                .filter(PciDevice::is_amd)
                .collect(),
        }
    }

    /// Each GPU, now.
    pub fn read(&self) -> Vec<GpuStatus> {
        let of_nvidia = self.nvml.iter().flat_map(|nvml| {
            (0..nvml.device_count().unwrap_or(0)).map(|index| nvidia(nvml, index))
        });
        of_nvidia.chain(self.amd.iter().map(amd)).collect()
    }
}
