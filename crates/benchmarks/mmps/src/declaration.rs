//! What mmps is, for its own command line and for a suite.

use declare::figure::MESSAGE_RATE;
use declare::{Declaration, Form, Needs, Output, Program};
use record::Role;

/// The case of one row of the search's table.
pub const ROW: &str = "Mrate";
/// The case of the best row for one number of ranks.
pub const BEST: &str = "Max Mrate";
/// The case of one node's rate at the best setting.
pub const EVERY_NODE: &str = "Every node";

pub const DECLARATION: Declaration = Declaration {
    name: "mmps",
    about: "a node's message rate",
    figures: &[
        MESSAGE_RATE
            .of_case(ROW)
            .with_role(Role::Search)
            .with_found_params(&["window"]),
        MESSAGE_RATE.of_case(BEST),
        MESSAGE_RATE
            .of_case(EVERY_NODE)
            .with_found_params(&["window", "ppn", "xnbors"]),
    ],
    needs: Needs::ranks(2),
    seconds: |_| 5.0,
    form: Form::Program(Program::new::<Flags>("mmps")),
};

#[derive(clap::Args)]
pub struct Flags {
    /// Ranks of the reference node that take part [default: search 1, 2, 4 and so on, up to all]
    #[arg(long, value_name = "N", value_parser = declare::count)]
    pub ppn: Option<usize>,
    /// Partners of each of those ranks [default: search 1 to 3]
    #[arg(long, value_name = "N", value_parser = declare::count)]
    pub xnbors: Option<usize>,
    /// Messages in flight to and from each partner [default: search 1, 2, 4 and so on, up to 64]
    #[arg(long, value_name = "N", value_parser = declare::count)]
    pub window: Option<usize>,
    /// Take each node in turn as the reference, with the best setting
    #[arg(long)]
    pub every_node: bool,
    /// Send from the reference only [default: both ways]
    #[arg(long)]
    pub unidirectional: bool,
    #[command(flatten)]
    pub output: Output,
}
