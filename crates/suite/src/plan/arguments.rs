//! A benchmark's own command, with its parameters as arguments.

use super::{Step, Style};
use crate::config::takes_duration;
use declare::parameter::{FileDefault, Kind};
use declare::{Node, Parameter, Program};
use itertools::Itertools;
use launch::{Process, Word};
use record::plain;
use serde_json::Value;
use std::collections::BTreeMap;

/// A node is given so many peers, so that its figures grow with the fleet and not with its square.
const MAX_PEERS: usize = 64;

/// The text before a parameter's value: `--flag=` for an MPI program, and else `name=`.
fn key(parameter: &Parameter) -> String {
    match parameter.flag {
        Some(flag) => format!("--{flag}="),
        None => format!("{}=", parameter.name),
    }
}

impl Step<'_> {
    /// Adds the benchmark's command on a node to a process, and the files that it reads to `files`.
    pub(super) fn add_command(
        &self,
        node: usize,
        process: &mut Process,
        files: &mut BTreeMap<String, String>,
    ) {
        let Some(declaration) = self.benchmark.known.declaration else {
            return;
        };
        match &declaration.form {
            declare::Form::Program(program) => start_program(program, process),
            declare::Form::Node(form) => self.start_node_benchmark(form, process),
            declare::Form::Command(_) => return self.start_command(process),
        }
        for parameter in &self.benchmark.parameters {
            if parameter.is_ignored {
                continue;
            }
            if let Kind::File(default) = parameter.kind {
                if let Some(text) = self.file(parameter.name, default, node) {
                    files.insert(parameter.name.to_owned(), text);
                    process.input(&key(parameter), parameter.name);
                }
            } else if let Some(argument) = self.argument(parameter) {
                process.arg(argument);
            }
        }
    }

    fn start_node_benchmark(&self, form: &Node, process: &mut Process) {
        process.words.push(Word::Program("shakedown".to_owned()));
        process.args(["benchmark", "run", self.benchmark.known.name]);
        if let Some(model) = self.model {
            process.args(["--model", model]);
        }
        if form.writes_devices && self.site.allow_raw_writes {
            process.arg("--allow-raw-writes");
        }
    }

    /// The argument that passes a parameter, unless the benchmark is left to its own default.
    fn argument(&self, parameter: &Parameter) -> Option<String> {
        let settings = &self.benchmark.settings;
        let Some(flag) = parameter.flag else {
            let given = settings.find(parameter.name)?;
            return Some(key(parameter) + &plain(&given.value));
        };
        let duration = match settings.get("duration") {
            0 => self.site.interval.unwrap_or(0),
            given => given,
        };
        match settings.get(parameter.name) {
            Value::Null if takes_duration(parameter) && duration > 0 => {
                Some(format!("--{flag}={duration}"))
            }
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(format!("--{flag}")),
            Value::String(path) if matches!(parameter.kind, Kind::Folder) => {
                Some(key(parameter) + &self.config.directory.join(path).to_string_lossy())
            }
            Value::Array(items) if items.is_empty() => None,
            Value::Array(items) => Some(key(parameter) + &items.iter().map(plain).join(",")),
            value => Some(key(parameter) + &plain(&value)),
        }
    }

    /// The text of a parameter's file, or of what stands in for it.
    fn file(&self, parameter: &str, default: FileDefault, node: usize) -> Option<String> {
        // The files of such a benchmark made the pairs, and a node has no use for them.
        if self.style == Style::Pairs {
            return None;
        }
        if let Some(text) = self.benchmark.files.get(parameter) {
            return Some(text.clone());
        }
        match default {
            FileDefault::None => None,
            FileDefault::Topology => self.site.topology.clone(),
            FileDefault::Peers => {
                let hosts = &self.site.hosts;
                let peers =
                    (0..hosts.len().min(MAX_PEERS)).map(|step| &hosts[(node + step) % hosts.len()]);
                Some(peers.map(|peer| format!("{}\n", peer.address)).collect())
            }
        }
    }
}

fn start_program(program: &Program, process: &mut Process) {
    process.words.push(Word::Program(program.file.to_owned()));
    for switch in program.fixed_switches {
        process.arg(format!("--{switch}"));
    }
}
