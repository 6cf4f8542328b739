//! What bisection is, for its own command line and for a suite.

use declare::figure::BANDWIDTH;
use declare::{Declaration, Form, InFlight, Needs, Output, Program};

pub const DECLARATION: Declaration = Declaration {
    name: "bisection",
    about: "the bandwidth across the narrowest equal cut",
    figures: &[BANDWIDTH],
    needs: Needs::ranks(2),
    seconds: |_| 3.0,
    form: Form::Program(PROGRAM),
};
const PROGRAM: Program = Program {
    cases: &["Unidirectional", "Bidirectional"],
    ..Program::new::<Flags>("bisection")
};

/// It has a name of its own, so that a contract's terms for `bisection` do not apply to it.
pub const WINDOW: Declaration = Declaration {
    name: "bisection-window",
    about: "bisection, with enough messages in flight to fill the links",
    form: Form::Program(Program {
        suite_defaults: &[("window", "auto")],
        ..PROGRAM
    }),
    ..DECLARATION
};

#[derive(clap::Args)]
pub struct Flags {
    /// Send from the first half to the second only
    #[arg(long)]
    pub unidirectional: bool,
    /// Messages in flight each way between a pair of ranks; auto takes as many as fill the link, up to 64
    #[arg(long, value_name = "N", default_value = "1", value_parser = InFlight::parse)]
    pub window: InFlight,
    #[command(flatten)]
    pub output: Output,
}
