//! What GPUs say of their state: NVIDIA's through NVML, and AMD's through sysfs.

use crate::{PciDevice, Sysfs, text};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError, TemperatureSensor};
use record::GpuStatus;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const MEBIBYTE: f64 = (1 << 20) as f64;

/// The way to this node's GPUs.
pub struct Telemetry {
    nvml: Option<Nvml>,
    amd: Vec<PciDevice>,
}

/// What a GPU reports at one moment. Each value is `None` if it does not report that one.
struct Readings {
    usage_percent: Option<f64>,
    temperature_celsius: Option<f64>,
    power_watts: Option<f64>,
    power_limit_watts: Option<f64>,
    memory_used_mib: Option<f64>,
    memory_total_mib: Option<f64>,
    /// Errors are counted from when the driver was loaded.
    corrected_errors: Option<f64>,
    uncorrected_errors: Option<f64>,
}

impl Readings {
    /// The values that were reported, under SuperBench's names without their `gpu_`.
    fn by_name(self) -> BTreeMap<String, f64> {
        let mut named = BTreeMap::new();
        for (name, value) in [
            ("usage", self.usage_percent),
            ("temperature", self.temperature_celsius),
            ("power", self.power_watts),
            ("power_limit", self.power_limit_watts),
            ("mem_used", self.memory_used_mib),
            ("mem_total", self.memory_total_mib),
            ("corrected_ecc", self.corrected_errors),
            ("uncorrected_ecc", self.uncorrected_errors),
        ] {
            if let Some(value) = value {
                named.insert(name.to_owned(), value);
            }
        }
        named
    }
}

fn nvidia_status(nvml: &Nvml, index: u32) -> GpuStatus {
    let Ok(gpu) = nvml.device_by_index(index) else {
        return GpuStatus::default();
    };
    let memory = gpu.memory_info().ok();
    let watts = |milliwatts: u32| f64::from(milliwatts) / 1e3;
    let errors = |kind| {
        let count = gpu.total_ecc_errors(kind, EccCounter::Volatile).ok()?;
        Some(count as f64)
    };
    let readings = Readings {
        usage_percent: gpu.utilization_rates().ok().map(|rates| rates.gpu.into()),
        temperature_celsius: gpu.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        power_watts: gpu.power_usage().ok().map(watts),
        power_limit_watts: gpu.enforced_power_limit().ok().map(watts),
        memory_used_mib: memory.as_ref().map(|memory| memory.used as f64 / MEBIBYTE),
        memory_total_mib: memory.as_ref().map(|memory| memory.total as f64 / MEBIBYTE),
        corrected_errors: errors(MemoryError::Corrected),
        uncorrected_errors: errors(MemoryError::Uncorrected),
    };
    GpuStatus {
        name: gpu.name().ok(),
        driver: nvml.sys_driver_version().ok(),
        vbios: gpu.vbios_version().ok(),
        readings: readings.by_name(),
    }
}

/// The number in a file, divided by `unit`.
fn number_in(file: &Path, unit: f64) -> Option<f64> {
    let number: f64 = text(file)?.parse().ok()?;
    Some(number / unit)
}

/// The folder of an AMD GPU's sensors, such as `hwmon/hwmon3`.
fn sensor_folder(gpu: &PciDevice) -> Option<PathBuf> {
    let mut entries = gpu.path.join("hwmon").read_dir().ok()?;
    let first = entries.find_map(Result::ok)?;
    Some(first.path())
}

fn amd_status(gpu: &PciDevice) -> GpuStatus {
    let read = |file: &str| text(&gpu.path.join(file));
    let number = |file: &str, unit| number_in(&gpu.path.join(file), unit);
    let sensors = sensor_folder(gpu);
    let sensor = |file: &str, unit| number_in(&sensors.as_ref()?.join(file), unit);
    let errors = |kind: &str| {
        read("ras/umc_err_count")?
            .lines()
            .find_map(|line| line.strip_prefix(kind)?.trim().parse().ok())
    };
    let readings = Readings {
        usage_percent: number("gpu_busy_percent", 1.0),
        // Of the two files for the temperature and for the power, Instinct MI300 has only the
        // second.
        temperature_celsius: sensor("temp1_input", 1e3).or_else(|| sensor("temp2_input", 1e3)),
        power_watts: sensor("power1_average", 1e6).or_else(|| sensor("power1_input", 1e6)),
        power_limit_watts: sensor("power1_cap", 1e6),
        memory_used_mib: number("mem_info_vram_used", MEBIBYTE),
        memory_total_mib: number("mem_info_vram_total", MEBIBYTE),
        corrected_errors: errors("ce:"),
        uncorrected_errors: errors("ue:"),
    };
    GpuStatus {
        name: read("product_name"),
        driver: read("driver/module/version"),
        vbios: read("vbios_version"),
        readings: readings.by_name(),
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

    /// The present state of each GPU.
    pub fn read(&self) -> Vec<GpuStatus> {
        let mut states = Vec::new();
        if let Some(nvml) = &self.nvml {
            for index in 0..nvml.device_count().unwrap_or(0) {
                states.push(nvidia_status(nvml, index));
            }
        }
        for gpu in &self.amd {
            states.push(amd_status(gpu));
        }
        states
    }
}
