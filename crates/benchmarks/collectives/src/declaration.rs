//! What collectives is, for its own command line and for a suite.

use declare::figure::{Figure, LATENCY};
use declare::{Declaration, Form, Needs, Output, Program};
use record::{Better, Role};

/// The time until the last rank has a broadcast's data.
pub const COMPLETION: Figure = Figure {
    metric: "completion",
    ..LATENCY
};

/// The share of a non-blocking operation's time that computation hides. It is often 0, and tells
/// more of the MPI than of the machine.
pub const OVERLAP: Figure = Figure::new("overlap", "%", Better::Higher).with_role(Role::Fact);

pub const DECLARATION: Declaration = Declaration {
    name: "collectives",
    about: "the latency of barrier, broadcast and allreduce",
    figures: &[LATENCY, COMPLETION, OVERLAP],
    needs: Needs::ranks(2),
    seconds: |_| 10.0,
    form: Form::Program(Program {
        cases: &[
            "MPI_COMM_WORLD",
            "Copy of MPI_COMM_WORLD",
            "2Half* of WORLD",
            "4Half* of WORLD",
        ],
        ..Program::new::<Flags>("collectives")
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
        default_value = "barrier,broadcast,allreduce"
    )]
    pub operations: Vec<Kind>,
    /// Exit with status 1 when acceptance fails
    #[arg(long)]
    pub strict: bool,
    /// Time the non-blocking form of each operation, and how much of it computation hides
    #[arg(long)]
    pub nonblocking: bool,
    /// Leave out the copy, the halves and the quarters, and so the acceptance tests
    #[arg(long, conflicts_with = "strict")]
    pub world_only: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Barrier,
    #[value(alias = "bcast")]
    Broadcast,
    Allreduce,
    Alltoall,
    Allgather,
    Reduce,
    #[value(alias = "reduce_scatter")]
    ReduceScatter,
    Gather,
    Scatter,
}
