//! What onesided is, for its own command line and for a suite.

use declare::figure::{BANDWIDTH, LATENCY};
use declare::{Declaration, Form, Needs, Output, Program};

pub const DECLARATION: Declaration = Declaration {
    name: "onesided",
    about: "one-sided put, get and get-accumulate, between pingpong's pairs",
    figures: &[LATENCY, BANDWIDTH],
    needs: Needs::ranks(2),
    seconds: |_| 10.0,
    form: Form::Program(Program {
        cases: &["Intranode", "Nearest", "Farthest"],
        ..Program::new::<Flags>("onesided")
    }),
};

#[derive(clap::Args)]
pub struct Flags {
    /// The operations to time, each at every one of --sizes
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        default_value = "put,get,get-accumulate"
    )]
    pub operations: Vec<Kind>,
    /// Give the bandwidth of so many operations to a flush [default: the latency of one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub window: Option<u16>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Put,
    Get,
    #[value(alias = "get_accumulate")]
    GetAccumulate,
}
