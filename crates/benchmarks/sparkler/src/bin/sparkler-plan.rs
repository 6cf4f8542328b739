//! Says what a Sparkler run will take and give, without MPI: the expected hash, the memory and the
//! time.

use bitgemm::Kernel;
use clap::Parser;
use harness::gibibytes;
use sparkler::Problem;
use sparkler::engine::CpuEngine;

const MINUTE_SECONDS: f64 = 60.0;
const HOUR_SECONDS: f64 = 3600.0;

/// Prints the hash that a Sparkler run must give. Warns on stderr when it would take hours or not
/// fit in memory
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    sizes: sparkler::Sizes,
    /// The number of ranks
    #[arg(long, value_name = "P", value_parser = harness::count)]
    ranks: usize,
    /// Estimate for a run on CPUs, with this many cores in all
    #[arg(long, value_name = "N", value_parser = harness::count)]
    cores: Option<usize>,
    /// The nodes, each like this one, that the ranks are spread over
    #[arg(long, value_name = "N", value_parser = harness::count, default_value = "1")]
    nodes: usize,
    /// The run will use GPUs if there are any
    #[arg(long)]
    gpu_if_any: bool,
}

fn main() {
    let flags = Flags::parse();
    let problem = flags.sizes.problem(flags.ranks, None);
    if let Some(cores) = flags.cores {
        let uses_gpus = flags.gpu_if_any && gpu::Gpus::find().is_ok();
        if !uses_gpus {
            let condition = if flags.gpu_if_any {
                "without GPUs "
            } else {
                ""
            };
            warn_of_memory(&problem, cores, flags.nodes, condition);
            warn_of_time(&problem, cores, condition);
        }
    }
    println!("{}", problem.expected_total_hash());
}

fn warn_of_memory(problem: &Problem, cores: usize, nodes: usize, condition: &str) {
    let threads = cores.div_ceil(problem.ranks);
    let of_rank =
        bitgemm::bytes_needed(problem.rows() as u64, problem.fields as u64, threads as u64);
    let needed = of_rank * problem.ranks.div_ceil(nodes) as u128;
    let available = u128::from(harness::available_memory());
    if needed > available {
        eprintln!(
            "warning: {condition}this will not fit in memory: it takes {} on a node, and this one \
             has {}",
            gibibytes(needed),
            gibibytes(available)
        );
    }
}

fn warn_of_time(problem: &Problem, cores: usize, condition: &str) {
    let rate_of_rank = best_rate_of_one_core(problem) * cores as f64 / problem.ranks as f64;
    // A step lasts as long as one product, whoever sits it out.
    let products = problem.iterations as f64 * problem.steps() as f64;
    let seconds = products * problem.product_operations() / rate_of_rank;
    if seconds > HOUR_SECONDS {
        let hours = seconds / HOUR_SECONDS;
        eprintln!("warning: {condition}this will take about {hours:.1} hours on {cores} cores");
    } else if seconds > MINUTE_SECONDS {
        let minutes = seconds / MINUTE_SECONDS;
        eprintln!("{condition}this will take about {minutes:.0} minutes on {cores} cores");
    }
}

/// The operations a second of the fastest kernel that this CPU runs.
fn best_rate_of_one_core(problem: &Problem) -> f64 {
    let mut best: f64 = 1.0;
    for kernel in Kernel::ALL {
        if let Ok(rate) = CpuEngine::trial_rate(kernel, problem.rows()) {
            best = best.max(rate);
        }
    }
    best
}
