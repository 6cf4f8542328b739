//! What Sparkler is, for its own command line and for a suite.

use clap::builder::PossibleValuesParser;
use declare::{Declaration, Figure, Form, Needs, Program, Shared};
use record::Better;

/// 10¹² operations a second.
pub const RATE: Figure = Figure::new("rate", "TF/s", Better::Higher);

pub const DECLARATION: Declaration = Declaration {
    name: "sparkler",
    about: "the rate of a 0/1 matrix product, on tensor cores or the CPU",
    figures: &[RATE],
    needs: Needs::NOTHING,
    seconds: |_| 6.0,
    form: Form::Program(PROGRAM),
};
const PROGRAM: Program = Program {
    suite_defaults: &[
        ("num_vector", "4000"),
        ("num_field", "90000"),
        ("num_iterations", "1"),
    ],
    ignores: &[Shared::Placement, Shared::Sizes, Shared::Pacing],
    threaded: true,
    chooses_device: true,
    cases: &["GEMM", "Dense"],
    ..Program::new::<Flags>("sparkler")
};

/// It has a name of its own, so that a contract's terms for `sparkler` do not apply to it.
pub const ON_GPUS: Declaration = Declaration {
    name: "sparkler-gpus",
    about: "sparkler on GPUs, and never on the CPU",
    needs: Needs::hardware(|_, node| node.lacks_gpu()),
    form: Form::Program(Program {
        suite_defaults: &[
            ("num_vector", "8000"),
            ("num_field", "90000"),
            ("num_iterations", "1"),
            ("device", "gpu"),
        ],
        ..PROGRAM
    }),
    ..DECLARATION
};

/// The values of `--method`.
pub const METHODS: [&str; 9] = [
    "auto",
    "portable",
    "avx2",
    "avx512",
    "avx512-popcnt",
    "neon",
    "int8",
    "fp16",
    "b1",
];

/// Counts are kept in 32 bits, with a sign on a GPU.
const MOST: i64 = i32::MAX as i64;

/// The original's flags.
#[derive(Debug, clap::Args)]
pub struct Sizes {
    /// Vectors: half the columns of A
    #[arg(
        long = "num_vector",
        alias = "num-vector",
        value_name = "V",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=MOST))]
    pub(crate) vectors: u32,
    /// Fields: the rows of A
    #[arg(
        long = "num_field",
        alias = "num-field",
        value_name = "K",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST))]
    pub(crate) fields: u32,
    /// Whole products [default: 1]
    #[arg(
        long = "num_iterations",
        alias = "num-iterations",
        value_name = "I",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) num_iterations: Option<u64>,
}

#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub sizes: Sizes,
    /// The kernel. auto takes the one that suits the CPU or the GPU
    #[arg(long, default_value = "auto", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(METHODS))]
    pub method: String,
    /// Threads for each rank on the CPU [default: its share of the cores that it may run on]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Afterwards, time the same product on random panels that are half ones
    #[arg(long)]
    pub dense: bool,
}
