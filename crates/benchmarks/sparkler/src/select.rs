//! Chooses one device and method for all ranks, and tries it before it is trusted.

use crate::agreement::on_any_rank;
use crate::declaration::Flags;
use crate::engine::{self, CpuEngine, Engine, GpuKernels, GpuMethod, Method};
use crate::{PanelSize, Problem};
use bitgemm::Kernel;
use gpu::{Error, Gpu, Gpus, Vendor};
use harness::{Common, Device, Job, Refusal, Result, refuse};
use std::path::PathBuf;

/// The start-up test's size, which is a whole number of no kernel's tiles.
const TEST_SIZE: PanelSize = PanelSize {
    rows: 70,
    fields: 2501,
};

/// This rank's engine, with its names for the record.
pub struct Selected {
    pub engine: Box<dyn Engine>,
    /// The method's full name, such as `cpu avx2 bits` or `cuda int8`.
    pub method: String,
    /// What the rank computes on. Ranks with the same model are peers.
    pub model: String,
    /// The number and address of its GPU, if it has one.
    pub gpu: Option<String>,
}

pub fn engine(
    job: &mut Job,
    common: &Common,
    flags: &Flags,
    problem: &Problem,
) -> Result<Selected> {
    let threads = match flags.threads {
        Some(threads) => usize::from(threads),
        None => job.local_place().threads,
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global();
    job.agree(pool.map_err(|error| format!("cannot start {threads} threads: {error}")))?;

    let size = problem.panel_size();
    let method = Method::named(&flags.method);
    if let Some(gpus) = find_gpus(job, device(common, method)?)? {
        return on_gpu(job, gpus, method, size);
    }
    let kernel = match method {
        Some(Method::Cpu(kernel)) => kernel,
        _ => best_kernel(job),
    };
    on_cpu(job, kernel, size, threads)
}

/// The device that the program's name asks for, if it was started under one of the original's.
fn device_by_program_name() -> Device {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if program.ends_with("exec.cpu") {
        Device::Host
    } else if program.ends_with("exec.gpu") {
        Device::Gpu
    } else {
        Device::Auto
    }
}

/// The device that `--device`, the program's name and `--method` ask for.
fn device(common: &Common, method: Option<Method>) -> Result<Device> {
    let asked = common.device.unwrap_or_else(device_by_program_name);
    let Some(method) = method else {
        return Ok(asked);
    };
    let name = method.name();
    match (method, asked) {
        (Method::Gpu(_), Device::Host) => refuse!("--method {name} runs on a GPU, not on the CPU"),
        (Method::Cpu(_), Device::Gpu) => refuse!("--method {name} runs on the CPU, not on a GPU"),
        (Method::Cpu(_), _) => Ok(Device::Host),
        (Method::Gpu(_), _) => Ok(Device::Gpu),
    }
}

/// This rank's GPUs, or `None` if the job is to use its CPUs. If any rank has a GPU, all must.
fn find_gpus(job: &mut Job, device: Device) -> Result<Option<Gpus>> {
    if device == Device::Host {
        return Ok(None);
    }
    let found = Gpus::find();
    if device == Device::Gpu || on_any_rank(job, found.is_ok()) {
        let found = found.map_err(|error| format!("no GPU: {error}; --device host uses the CPU"));
        return Ok(Some(job.agree(found)?));
    }
    if let Some(root) = job.root()
        && let Err(error) = found
    {
        match error {
            Error::Failed(cause) => root.warn(format!(
                "using the CPU, because the GPU's driver does not work: {cause}"
            )),
            Error::Unavailable(cause) => {
                root.tell(format_args!("no GPU, so using the CPU ({cause})"));
            }
        }
    }
    Ok(None)
}

/// The best kernel that suits every rank, since rates add up only if all use one. It goes by the
/// CPU and not by a timing, so that nodes of one kind always agree.
fn best_kernel(job: &mut Job) -> Kernel {
    for kernel in [Kernel::Avx512, Kernel::Avx2, Kernel::Neon] {
        if !on_any_rank(job, !kernel.is_supported()) {
            return kernel;
        }
    }
    Kernel::Portable
}

/// Runs one product on a small engine, checks every row of it, and says what is wrong, if anything.
fn start_up_test(mut small: impl Engine) -> Option<String> {
    engine::time_dense(&mut small, 1, usize::MAX).err()
}

fn on_cpu(job: &mut Job, kernel: Kernel, size: PanelSize, threads: usize) -> Result<Selected> {
    let PanelSize { rows, fields } = size;
    let bytes = bitgemm::bytes_needed(rows as u64, fields as u64, threads as u64);
    let purpose = format!("panels of {rows} rows and {fields} fields");
    job.decide(|root| root.require_memory(&purpose, |_| bytes))?;
    let small = job.agree(CpuEngine::new(kernel, TEST_SIZE))?;
    job.check("kernel", start_up_test(small));
    let plural = if threads == 1 { "" } else { "s" };
    Ok(Selected {
        engine: Box::new(job.agree(CpuEngine::new(kernel, size))?),
        method: format!("cpu {} bits", kernel.name()),
        model: format!("{threads} thread{plural} of {}", harness::cpu_model()),
        gpu: None,
    })
}

fn on_gpu(job: &mut Job, gpus: Gpus, asked: Option<Method>, size: PanelSize) -> Result<Selected> {
    let gpu = job.open_gpu(gpus)?;
    let kernels = job.agree(GpuKernels::new(gpu.clone()).map_err(String::from))?;
    let method = match asked {
        Some(Method::Gpu(method)) => method,
        _ => best_method(job, &gpu, &kernels, size)?,
    };
    job.agree(kernels.admit(method, size).map_err(String::from))?;

    let label = format!("GPU {} ({})", gpu.index(), gpu.properties().bus_id);
    let small = job.agree(kernels.engine(method, TEST_SIZE).map_err(String::from))?;
    let failure = start_up_test(small);
    job.check("kernel", failure.map(|cause| format!("{label}: {cause}")));

    let engine = job.agree(kernels.engine(method, size).map_err(String::from))?;
    Ok(Selected {
        engine: Box::new(engine),
        method: format!("{} {}", gpu.vendor().back_end(), method.name()),
        model: gpu.properties().name.clone(),
        gpu: Some(label),
    })
}

/// Whether a GPU multiplies int8 faster than fp16. NVIDIA's do from Turing on, but for the B300, which
/// has few units for it. hipBLASLt has only small tiles for it.
fn favours_int8(gpu: &Gpu) -> bool {
    let capability = gpu.properties().capability;
    gpu.vendor() == Vendor::Nvidia && capability >= [7, 5] && capability != [10, 3]
}

/// The best of the vendor's exact types that every rank can run. Like the CPU's kernel, it goes by
/// the device and not by a timing.
fn best_method(
    job: &mut Job,
    gpu: &Gpu,
    kernels: &GpuKernels,
    size: PanelSize,
) -> Result<GpuMethod> {
    let methods = if on_any_rank(job, !favours_int8(gpu)) {
        [GpuMethod::Fp16, GpuMethod::Int8]
    } else {
        [GpuMethod::Int8, GpuMethod::Fp16]
    };
    let mut refusals = Vec::new();
    for method in methods {
        // Only a plan shows whether the library has the product.
        let admitted = kernels.admit(method, size);
        let planned = admitted.and_then(|()| kernels.engine(method, TEST_SIZE));
        match job.agree(planned.map_err(String::from)) {
            Ok(_) => {
                if let (Some(root), Some(cause)) = (job.root(), refusals.first()) {
                    root.tell(format_args!("auto passed over a method: {cause}"));
                }
                return Ok(method);
            }
            Err(Refusal(cause)) => refusals.push(cause),
        }
    }
    refusals.dedup();
    refuse!("{}", refusals.join("; "))
}
