//! Chooses one device and method for all ranks, and tries it before it is trusted.

use crate::Problem;
use crate::engine::{CpuEngine, Engine, GpuKernels, GpuMethod, Method, time_dense};
use crate::flags::Flags;
use bitgemm::Kernel;
use gpu::{Error, Gpus};
use harness::{Common, Device, Job, Refusal, Result, Team, refuse};

/// The start-up test's size, which is a whole number of no kernel's tiles.
const TEST_SIZE: [usize; 2] = [70, 2501];
/// The most rows and fields at which `auto` times the vendor's methods: enough to fill a GPU for milliseconds.
const TRIAL_SIZE: [usize; 2] = [8192, 32_768];

const CPU_TRIALS: usize = 3;

/// This rank's engine, with its names for the record.
pub struct Selected {
    pub engine: Box<dyn Engine>,
    /// Such as `cpu avx2 bits` or `cuda int8`.
    pub method: String,
    /// What the rank computes on. Ranks with the same model are peers.
    pub model: String,
    /// Which one of that model, for a GPU.
    pub unit: Option<String>,
}

pub fn engine(
    job: &mut Job,
    common: &Common,
    flags: &Flags,
    problem: &Problem,
) -> Result<Selected> {
    let threads = flags.threads.map_or(job.seat().threads, usize::from);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global();
    job.agree(pool.map_err(|error| format!("cannot start {threads} threads: {error}")))?;
    let size = [problem.rows(), problem.fields];
    match (find_gpus(job, device(common, flags)?)?, flags.method) {
        (None, Some(Method::Cpu(kernel))) => on_cpu(job, kernel, size, threads),
        (None, _) => {
            let kernel = fastest_kernel(job, size[0]);
            on_cpu(job, kernel, size, threads)
        }
        (Some(gpus), Some(Method::Gpu(method))) => on_gpu(job, gpus, Some(method), size),
        (Some(gpus), _) => on_gpu(job, gpus, None, size),
    }
}

/// The device that `--device`, the program's name and `--method` ask for.
fn device(common: &Common, flags: &Flags) -> Result<Device> {
    let program = std::env::args_os()
        .next()
        .map(std::path::PathBuf::from)
        .unwrap_or_default();
    let by_name = [("exec.cpu", Device::Host), ("exec.gpu", Device::Gpu)]
        .into_iter()
        .find(|(name, _)| program.ends_with(name));
    let asked = common
        .device
        .or(by_name.map(|(_, device)| device))
        .unwrap_or(Device::Auto);
    match (asked, flags.method) {
        (Device::Host, Some(method @ Method::Gpu(_))) => {
            refuse!("--method {} runs on a GPU, not on the CPU", method.name())
        }
        (Device::Gpu, Some(method @ Method::Cpu(_))) => {
            refuse!("--method {} runs on the CPU, not on a GPU", method.name())
        }
        (_, Some(Method::Cpu(_))) => Ok(Device::Host),
        (_, Some(Method::Gpu(_))) => Ok(Device::Gpu),
        (asked, None) => Ok(asked),
    }
}

fn find_gpus(job: &mut Job, device: Device) -> Result<Option<Gpus>> {
    if device == Device::Host {
        return Ok(None);
    }
    let found = Gpus::find();
    if device == Device::Gpu || job.first(found.is_ok().then_some(())).is_some() {
        return job.agree(
            found
                .map(Some)
                .map_err(|error| format!("no GPU: {error}; --device host uses the CPU")),
        );
    }
    job.report(|root| match found {
        Err(Error::Failed(cause)) => root.warn(format!(
            "using the CPU, because the GPU's driver does not work: {cause}"
        )),
        Err(Error::Unavailable(cause)) => {
            root.tell(format_args!("no GPU, so using the CPU ({cause})"))
        }
        Ok(_) => {}
    });
    Ok(None)
}

/// Of the vector kernels that every rank runs, the one whose slowest rank is fastest. Rates add up only if all use one.
fn fastest_kernel(job: &mut Job, rows: usize) -> Kernel {
    let everywhere = |kernel: &Kernel| job.first((!kernel.is_supported()).then_some(())).is_none();
    let kernels = Vec::from_iter(
        Kernel::ALL
            .into_iter()
            .filter(|&kernel| kernel != Kernel::Portable)
            .filter(everywhere),
    );
    if let [only] = kernels[..] {
        return only;
    }
    let mut timed = Vec::new();
    // The kernels take turns and each one's best counts, so that a passing disturbance does not choose.
    for kernel in kernels.repeat(CPU_TRIALS) {
        match job.agree(CpuEngine::trial_rate(kernel, rows)) {
            Ok(rate) => timed.push((kernel, slowest(1.0 / rate))),
            Err(Refusal(cause)) => {
                job.report(|root| root.warn(format!("auto passed over {}: {cause}", kernel.name())))
            }
        }
    }
    timed
        .into_iter()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(Kernel::Portable, |(kernel, _)| kernel)
}

/// The greatest of the ranks' times.
fn slowest(seconds: f64) -> f64 {
    Team::new(mpi::topology::SimpleCommunicator::world()).slowest(&[seconds])[0]
}

fn on_cpu(
    job: &mut Job,
    kernel: Kernel,
    size @ [rows, fields]: [usize; 2],
    threads: usize,
) -> Result<Selected> {
    let bytes = bitgemm::bytes_needed(rows as u64, fields as u64, threads as u64);
    job.decide(|root| {
        root.require_memory(
            &format!("panels of {rows} rows and {fields} fields"),
            |_| bytes,
        )
    })?;
    let mut small = job.agree(CpuEngine::new(kernel, TEST_SIZE))?;
    job.check("kernel", time_dense(&mut small, 1, usize::MAX).err());
    Ok(Selected {
        engine: Box::new(job.agree(CpuEngine::new(kernel, size))?),
        method: format!("cpu {} bits", kernel.name()),
        model: format!(
            "{threads} thread{} of {}",
            if threads == 1 { "" } else { "s" },
            harness::cpu_model()
        ),
        unit: None,
    })
}

fn on_gpu(
    job: &mut Job,
    gpus: Gpus,
    method: Option<GpuMethod>,
    size: [usize; 2],
) -> Result<Selected> {
    let gpu = job.open_gpu(gpus)?;
    let kernels = job.agree(GpuKernels::new(gpu.clone()).map_err(String::from))?;
    let method = method.map_or_else(|| fastest_method(job, &kernels, size), Ok)?;
    let engine = |size| kernels.engine(method, size).map_err(String::from);
    job.agree(kernels.admit(method, size).map_err(String::from))?;
    let failure = time_dense(&mut job.agree(engine(TEST_SIZE))?, 1, usize::MAX).err();
    let unit = format!("GPU {} ({})", gpu.index(), gpu.properties().bus_id);
    job.check("kernel", failure.map(|cause| format!("{unit}: {cause}")));
    Ok(Selected {
        engine: Box::new(job.agree(engine(size))?),
        method: format!("{} {}", gpu.vendor().back_end(), method.name()),
        model: gpu.properties().name.clone(),
        unit: Some(unit),
    })
}

/// Times each of the vendor's exact types that every rank can run, and takes the one whose slowest rank is fastest.
fn fastest_method(job: &mut Job, kernels: &GpuKernels, size: [usize; 2]) -> Result<GpuMethod> {
    let (mut timed, mut refusals) = (Vec::new(), Vec::new());
    for method in [GpuMethod::Int8, GpuMethod::Fp16] {
        let trial_size = [size[0].min(TRIAL_SIZE[0]), size[1].min(TRIAL_SIZE[1])];
        let engine = kernels
            .admit(method, size)
            .and_then(|()| kernels.engine(method, trial_size));
        match job.agree(engine.map_err(String::from)) {
            Ok(mut engine) => {
                // A wrong result is a fault to report, and no reason to try something else.
                let seconds = time_dense(&mut engine, 3, 2);
                timed.push((method, slowest(*seconds.as_ref().unwrap_or(&0.0))));
                job.check("kernel", seconds.err());
            }
            Err(Refusal(cause)) => refusals.push(cause),
        }
    }
    refusals.dedup();
    let Some(&(method, _)) = timed.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else {
        refuse!("{}", refusals.join("; "))
    };
    job.report(|root| {
        refusals
            .iter()
            .for_each(|cause| root.tell(format_args!("auto passed over a method: {cause}")))
    });
    Ok(method)
}
