//! Any program as a benchmark.
//!
//! The driver reads a [`Command`] from a config. On a job's first node, [`watch`] starts the launcher,
//! reads its output by the [`Rules`] and writes the record. Each rank starts through [`enter`].

mod config;
mod folder;
mod log;
mod presets;
mod reading;
mod watch;

pub use config::{Command, Rules};
pub use folder::{Directory, FOLDER_NUMBER, enter};
pub use presets::NAMES as PRESETS;
pub use reading::{Figures, Reading};
pub use watch::{Brief, watch};

use declare::parameter::{Kind, choice, count, text};
use declare::{Declaration, Figure, Form, Needs, Parameter};
use record::Better;

const WALL_TIME: Figure = Figure::new("time", "s", Better::Lower).of_case(record::WALL_TIME);

const fn tree(name: &'static str, shape: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Tree(shape), "", help)
}

const PARAMETERS: &[Parameter] = &[
    tree(
        "run",
        "list of words",
        "the program and its arguments; no shell reads them",
    ),
    text(
        "directory",
        "",
        "where it runs; by default where the suite was started",
    ),
    choice(
        "preset",
        &presets::NAMES,
        "",
        "the patterns of a well-known program",
    ),
    tree(
        "expect",
        "list of patterns",
        "each must match a line of the output",
    ),
    tree(
        "reject",
        "list of patterns",
        "none may match a line of the output",
    ),
    tree(
        "figures",
        "mapping",
        "for each name: pattern, unit and better",
    ),
    tree(
        "files",
        "list of names",
        "files that it writes, read as output; * matches any text",
    ),
    Parameter::new(
        "bind_cores",
        Kind::Switch,
        "",
        "bind each MPI rank to a core; by default only with proc_num: cores",
    ),
    count(
        "expected_seconds",
        "60",
        "for the estimate of the run's time",
    ),
];

/// What a config calls it.
pub const DECLARATION: Declaration = Declaration {
    name: "command",
    about: "a program of the site's own: its wall time, and the figures that it prints",
    figures: &[WALL_TIME],
    needs: Needs::NOTHING,
    seconds: |settings| settings.get("expected_seconds"),
    form: Form::Command(PARAMETERS),
};
