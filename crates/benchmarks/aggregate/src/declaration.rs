//! What aggregate is, for its own command line and for a suite.

use declare::figure::BANDWIDTH;
use declare::{Declaration, Form, InFlight, Needs, Output, Program};

pub const DECLARATION: Declaration = Declaration {
    name: "aggregate",
    about: "all the bandwidth that one node can use",
    figures: &[BANDWIDTH],
    needs: Needs::ranks(2),
    seconds: |_| 3.0,
    form: Form::Program(PROGRAM),
};
const PROGRAM: Program = Program::new::<Flags>("aggregate");

/// It has a name of its own, so that a contract's terms for `aggregate` do not apply to it.
pub const WINDOW: Declaration = Declaration {
    name: "aggregate-window",
    about: "aggregate, with enough messages in flight to fill the link",
    form: Form::Program(Program {
        suite_defaults: &[("window", "auto")],
        ..PROGRAM
    }),
    ..DECLARATION
};

#[derive(clap::Args)]
pub struct Flags {
    /// Ranks on other nodes that the reference node talks to at once [default: one for each of its ranks, and at least
    /// one on each of 4 nodes]
    #[arg(long, value_name = "N", value_parser = declare::count)]
    pub partners: Option<usize>,
    /// Send from the reference only, in messages of 512K [default: both ways, in messages of 256K]
    #[arg(long)]
    pub unidirectional: bool,
    /// Take each node in turn as the reference
    #[arg(long)]
    pub every_node: bool,
    /// Messages in flight each way between a pair of ranks; auto takes as many as fill the link, up to 64
    #[arg(long, value_name = "N", default_value = "1", value_parser = InFlight::parse)]
    pub window: InFlight,
    #[command(flatten)]
    pub output: Output,
}
