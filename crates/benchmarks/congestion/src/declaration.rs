//! What congestion is, for its own command line and for a suite.

use declare::figure::{Figure, LATENCY, RANK_BANDWIDTH};
use declare::{Declaration, Form, Needs, Output, Program, Shared};
use record::Better;

/// A test under load takes two nodes that measure, and two for one congestor.
pub const NODES_UNDER_LOAD: usize = 4;
/// How many times worse a figure is under load.
pub const IMPACT: Figure = Figure::new("impact", "x", Better::Lower);
const PROGRAM: Program = Program {
    ignores: &[Shared::Sizes],
    ..Program::new::<Flags>("congestion")
};

pub const DECLARATION: Declaration = Declaration {
    name: "congestion",
    about: "random rings, and the impact of congestion on them",
    figures: &[LATENCY, RANK_BANDWIDTH, IMPACT],
    needs: Needs::nodes(2),
    seconds: |_| 18.0,
    form: Form::Program(PROGRAM),
};

/// SuperBench's name for the quiet tests.
pub const NETWORK_TEST: Declaration = Declaration {
    name: "gpcnet-network-test",
    about: "congestion, on a quiet network",
    form: Form::Program(Program {
        withheld_switches: &["load"],
        ..PROGRAM
    }),
    ..DECLARATION
};

/// SuperBench's name for `--load`.
pub const LOAD_TEST: Declaration = Declaration {
    name: "gpcnet-network-load-test",
    about: "congestion, under load",
    needs: Needs::nodes(NODES_UNDER_LOAD),
    form: Form::Program(Program {
        fixed_switches: &["load"],
        ..PROGRAM
    }),
    ..DECLARATION
};

#[derive(clap::Args)]
pub struct Flags {
    /// Measure the impact of congestors on 80% of the nodes
    #[arg(long)]
    pub load: bool,
    /// Chooses the rings, and which nodes congest
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    #[command(flatten)]
    pub output: Output,
}
