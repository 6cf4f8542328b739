//! An MPI program, whose flags are also its parameters in a config.

use crate::parameter::{FileDefault, Kind, Parameter, ValueType};
use crate::{Common, Format, Shared};
use clap::{Arg, Args, Command, ValueHint};
use std::any::TypeId;
use std::error::Error;

/// An MPI program.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The name of its file.
    pub file: &'static str,
    /// Adds its own flags to a command line.
    pub flags: fn(Command) -> Command,
    /// Its cases, by which a contract is checked before a run. A `*` stands for any text, and an
    /// empty list for any case.
    pub cases: &'static [&'static str],
    /// The names of switches that a suite always passes.
    pub fixed_switches: &'static [&'static str],
    /// The names of switches that a suite never passes.
    pub withheld_switches: &'static [&'static str],
    /// The names and values of flags that a suite passes unless the config sets them.
    pub suite_defaults: &'static [(&'static str, &'static str)],
    /// The common flags that mean nothing to it. Giving one draws a warning.
    pub ignores: &'static [Shared],
    /// Whether its ranks run threads, and so are not bound to a core.
    pub threaded: bool,
    /// Whether a healthy rank may sleep in the kernel for long, as in an `fsync`.
    pub waits_for_storage: bool,
    /// Whether a second thread may end the job while the first is inside MPI.
    pub has_watchdog: bool,
    /// Whether it has a rank on each adapter by default, and can take one rail at a time.
    pub scans_rails: bool,
    /// Whether it takes `--device auto`.
    pub chooses_device: bool,
    /// Whether the mode `local`, which is then its default, means a job on each node with a rank on
    /// each core.
    pub is_node_by_node: bool,
}

impl Program {
    /// A program of single-threaded ranks, whose own flags are the fields of `F`.
    ///
    /// A path with `ValueHint::FilePath` is an input, which a suite sends to the nodes. One with
    /// `ValueHint::DirPath` is passed in full, and one with `Other` as it is. Any other path is for
    /// the command line only.
    pub const fn new<F: Args>(file: &'static str) -> Self {
        Self {
            file,
            flags: F::augment_args,
            cases: &[],
            fixed_switches: &[],
            withheld_switches: &[],
            suite_defaults: &[],
            ignores: &[],
            threaded: false,
            waits_for_storage: false,
            has_watchdog: false,
            scans_rails: false,
            chooses_device: false,
            is_node_by_node: false,
        }
    }

    /// A parameter for each of the common flags, and for each of its own.
    pub(crate) fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for flags in [Common::augment_args, self.flags] {
            for flag in flags(Command::new(self.file)).get_arguments() {
                if let Some(parameter) = self.parameter(flags, flag) {
                    parameters.push(parameter);
                }
            }
        }
        parameters
    }

    fn parameter(&self, flags: fn(Command) -> Command, flag: &Arg) -> Option<Parameter> {
        // The tables of node benchmarks are constants, and these few texts live as long as they do.
        let long: &'static str = flag.get_long()?.to_owned().leak();
        let name: &'static str = long.replace('-', "_").leak();
        let help = flag
            .get_help()
            .map(|help| help.to_string())
            .unwrap_or_default();
        // A suite reads records, so the form of a program's output is no parameter.
        if flag.get_value_parser().type_id() == TypeId::of::<Format>()
            || flag.get_value_hint() == ValueHint::AnyPath
            || self.fixed_switches.contains(&long)
            || self.withheld_switches.contains(&long)
        {
            return None;
        }
        let mut parameter = Parameter::new(name, self.kind(flags, flag, long), "", help.leak());
        parameter.flag = Some(long);
        parameter.is_list = flag
            .get_value_names()
            .is_some_and(|names| names[0] == "LIST");
        parameter.is_ignored = self.ignores.iter().any(|kind| kind.names().contains(&name));
        if parameter.is_ignored {
            parameter.help = "the program has no use for it";
        }
        if parameter.kind.is_switch() {
            parameter.default = "false";
        }
        if let Some((_, value)) = self.suite_defaults.iter().find(|(known, _)| *known == name) {
            parameter.default = value;
        }
        Some(parameter)
    }

    fn kind(&self, flags: fn(Command) -> Command, flag: &Arg, long: &'static str) -> Kind {
        if !flag.get_action().takes_values() {
            return Kind::Switch;
        }
        if flag.get_value_hint() == ValueHint::FilePath {
            return Kind::File(if long == "topology" {
                FileDefault::Topology
            } else {
                FileDefault::None
            });
        }
        if flag.get_value_hint() == ValueHint::DirPath {
            return Kind::Folder;
        }
        let mut choices: Vec<&'static str> = Vec::new();
        for choice in flag.get_possible_values() {
            choices.push(choice.get_name().to_owned().leak());
        }
        if long == "device" && !self.chooses_device {
            choices.retain(|&choice| choice != "auto");
        }
        if choices.is_empty() {
            Kind::Flag {
                flags,
                long,
                value_type: value_type(flag),
            }
        } else {
            Kind::Choice(choices.leak())
        }
    }
}

fn value_type(flag: &Arg) -> ValueType {
    let integers = [
        TypeId::of::<u16>(),
        TypeId::of::<u32>(),
        TypeId::of::<u64>(),
        TypeId::of::<usize>(),
    ];
    let parsed = flag.get_value_parser().type_id();
    if integers.iter().any(|&integer| parsed == integer) {
        ValueType::Integer
    } else if parsed == TypeId::of::<f64>() {
        ValueType::Number
    } else {
        ValueType::Text
    }
}

/// Gives a value to the program's own parser for one of its flags. The error is the parser's.
pub(crate) fn check_flag(
    flags: fn(Command) -> Command,
    long: &str,
    value: &str,
) -> Result<(), String> {
    let command = flags(Command::new("config")).mut_args(|flag| flag.required(false));
    let Err(error) = command.try_get_matches_from(["config", &format!("--{long}={value}")]) else {
        return Ok(());
    };
    match error.source() {
        Some(cause) => Err(cause.to_string()),
        None => Err(error.kind().to_string()),
    }
}
