//! Says what a Sparkler run will take and give, without MPI: the expected hash, the memory and the time.

use bitgemm::Kernel;
use clap::Parser;
use harness::gibibytes;
use sparkler::engine::CpuEngine;

const LONG_SECONDS: f64 = 3600.0;

/// Prints the hash that a Sparkler run must give. Warns on stderr when it would take hours or not fit in memory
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
    if let Some(cores) = flags
        .cores
        .filter(|_| !(flags.gpu_if_any && gpu::Gpus::find().is_ok()))
    {
        let condition = if flags.gpu_if_any {
            "without GPUs "
        } else {
            ""
        };
        let each = bitgemm::bytes_needed(
            problem.rows() as u64,
            problem.fields as u64,
            cores.div_ceil(flags.ranks) as u64,
        );
        let (needed, available) = (
            each * flags.ranks.div_ceil(flags.nodes) as u128,
            harness::available_memory().into(),
        );
        if needed > available {
            let (needed, available) = (gibibytes(needed), gibibytes(available));
            eprintln!(
                "warning: {condition}this will not fit in memory: it takes {needed} on a node, and this one has {available}"
            );
        }
        let of_one_core = Kernel::ALL
            .into_iter()
            .flat_map(|kernel| CpuEngine::trial_rate(kernel, problem.rows()))
            .fold(1.0, f64::max);
        // A step lasts as long as one product, whoever sits it out.
        let products = problem.iterations as f64 * problem.steps() as f64;
        let seconds = products * problem.product_operations()
            / (of_one_core * cores as f64 / flags.ranks as f64);
        if seconds > LONG_SECONDS {
            eprintln!(
                "warning: {condition}this will take about {:.1} hours on {cores} cores",
                seconds / 3600.0
            );
        } else if seconds > 60.0 {
            eprintln!(
                "{condition}this will take about {:.0} minutes on {cores} cores",
                seconds / 60.0
            );
        }
    }
    println!(
        "{}",
        (0..flags.ranks)
            .map(|rank| problem.expected_hash(rank))
            .fold(0, u64::wrapping_add)
    );
}
