//! What barrier is, for its own command line and for a suite.

use declare::figure::LATENCY;
use declare::{Declaration, Form, Needs, Program};

pub const DECLARATION: Declaration = Declaration {
    name: "barrier",
    about: "the time to fill a buffer and meet in barriers",
    figures: &[LATENCY],
    needs: Needs::NOTHING,
    seconds: |_| 1.0,
    form: Form::Program(Program::new::<Flags>("barrier")),
};

#[derive(clap::Args)]
pub struct Flags {
    /// Barriers in one operation
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = declare::count)]
    pub barriers: usize,
}
