//! The command line.

use crate::Problem;
use crate::engine::Method;
use clap::builder::{PossibleValuesParser, TypedValueParser};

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
    vectors: u32,
    /// Fields: the rows of A
    #[arg(
        long = "num_field",
        alias = "num-field",
        value_name = "K",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST))]
    fields: u32,
    /// Whole products [default: 1]
    #[arg(
        long = "num_iterations",
        alias = "num-iterations",
        value_name = "I",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    num_iterations: Option<u64>,
}

impl Sizes {
    /// The problem on this many ranks. `iterations` applies when `--num_iterations` was not given.
    pub fn problem(&self, ranks: usize, iterations: Option<u64>) -> Problem {
        let iterations = self.num_iterations.or(iterations).unwrap_or(1);
        Problem {
            vectors: self.vectors as usize,
            fields: self.fields as usize,
            iterations,
            ranks,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub sizes: Sizes,
    /// The kernel. auto takes the fastest on the CPU, or the faster of int8 and fp16 on a GPU
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = methods())]
    pub method: std::option::Option<Method>,
    /// Threads for each rank on the CPU [default: its share of the cores that it may run on]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Afterwards, time the same product on random panels that are half ones
    #[arg(long)]
    pub dense: bool,
}

fn methods() -> impl TypedValueParser<Value = Option<Method>> {
    let names =
        PossibleValuesParser::new(["auto"].into_iter().chain(Method::all().map(Method::name)));
    names.map(|name| Method::all().find(|method| method.name().eq_ignore_ascii_case(&name)))
}
