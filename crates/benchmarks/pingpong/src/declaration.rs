//! What pingpong is, for its own command line and for a suite.

use declare::figure::LATENCY;
use declare::{Declaration, Form, Needs, Output, Program};

pub const DECLARATION: Declaration = Declaration {
    name: "pingpong",
    about: "latency within a node, and between the nearest and the farthest nodes",
    figures: &[LATENCY],
    needs: Needs::ranks(2),
    seconds: |_| 6.0,
    form: Form::Program(Program {
        cases: &["Intranode", "Nearest", "Farthest"],
        ..Program::new::<Flags>("pingpong")
    }),
};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub output: Output,
}
