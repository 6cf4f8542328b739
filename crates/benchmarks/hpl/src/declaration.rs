//! What hpl is, for its own command line and for a suite.

use clap::ValueHint;
use declare::{Declaration, Figure, Form, Needs, Program, Shared};
use record::{Better, Role};
use std::path::PathBuf;

/// 10⁹ operations a second.
pub const RATE: Figure = Figure::new("rate", "Gflop/s", Better::Higher);
/// SuperBench reports this too.
pub const TIME: Figure = Figure::new("time", "s", Better::Lower).with_role(Role::Fact);
/// With no size, a run takes about so long.
pub const DEFAULT_SECONDS: f64 = 20.0;
/// The same for `cpu-hpl`.
pub const SUPERBENCH_SECONDS: f64 = 300.0;
pub const MOST_N: u32 = 200_000_000;
pub const MOST_NB: u32 = 4096;

const PROGRAM: Program = Program {
    ignores: &[Shared::Placement, Shared::Sizes],
    withheld_switches: &["superbench"],
    threaded: true,
    cases: &["HPL"],
    ..Program::new::<Flags>("hpl")
};

pub const DECLARATION: Declaration = Declaration {
    name: "hpl",
    about: "the rate of a dense LU factorisation in 64 bits, and the node that holds it back",
    figures: &[RATE, TIME],
    needs: Needs::NOTHING,
    seconds: |settings| settings.time().unwrap_or(DEFAULT_SECONDS),
    form: Form::Program(PROGRAM),
};

/// SuperBench's name for it, on each node.
pub const CPU_HPL: Declaration = Declaration {
    name: "cpu-hpl",
    about: "hpl on each node",
    seconds: |settings| settings.time().unwrap_or(SUPERBENCH_SECONDS),
    form: Form::Program(Program {
        flags: <SuperBenchFlags as clap::Args>::augment_args,
        fixed_switches: &["superbench"],
        is_node_by_node: true,
        ..PROGRAM
    }),
    ..DECLARATION
};

/// Process rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridSize(pub [usize; 2]);

fn grid(text: &str) -> Result<GridSize, &'static str> {
    match text.split_once(['x', 'X']) {
        Some((p, q)) => Ok(GridSize([declare::count(p)?, declare::count(q)?])),
        None => Err("expected rows and columns, such as 4x8"),
    }
}

#[derive(clap::Args)]
pub struct Flags {
    /// The matrix's side [default: what fits in --time, which is 20, and in --memory]
    #[arg(
        long,
        alias = "problemSize",
        value_name = "N",
        conflicts_with = "memory"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_N)))]
    pub n: Option<u32>,
    /// The share of the available memory to fill. Alone, it sets no limit on time [default: 80%]
    #[arg(long, value_name = "SHARE", value_parser = base::text::share)]
    pub memory: Option<f64>,
    /// The side of a block [default: by the matrix and the grid]
    #[arg(long, alias = "blockSize", value_name = "NB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_NB)))]
    pub nb: Option<u32>,
    /// Process rows and columns [default: the most nearly square]
    #[arg(long, value_name = "PxQ", value_parser = grid)]
    pub grid: Option<GridSize>,
    /// Take the sizes, blocks and grids of an HPL.dat
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with_all = ["n", "memory", "nb", "grid"])]
    pub input: Option<PathBuf>,
    /// Threads for each rank [default: one for each of its cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Name a rank whose products are this much slower than the others'
    #[arg(long, value_name = "SHARE", default_value = "10%", value_parser = base::text::share)]
    pub tolerance: f64,
    /// Give the figures SuperBench's names
    #[arg(long, hide = true)]
    pub superbench: bool,
    #[command(flatten)]
    pub unused: Unused,
}

/// SuperBench's parameters that choose among its own builds and scripts.
#[derive(clap::Args)]
pub struct Unused {
    /// No effect: the BLAS chooses its kernels
    #[arg(long = "cpu-arch", hide = true)]
    pub cpu_arch: Option<String>,
    /// No effect: every core is used
    #[arg(long = "coreCount", hide = true)]
    pub core_count: Option<u32>,
    /// No effect: there is one size of block
    #[arg(long, hide = true)]
    pub blocks: Option<u32>,
}

/// The parameters of `cpu-hpl`, each of which is also one of the program's flags.
#[derive(clap::Args)]
struct SuperBenchFlags {
    /// The matrix's side [default: what fits in time, which is 300, and in 80% of the memory]
    #[arg(long = "problemSize")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_N)))]
    problem_size: Option<u32>,
    /// The side of a block
    #[arg(long = "blockSize")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_NB)))]
    block_size: Option<u32>,
    #[command(flatten)]
    unused: Unused,
}
