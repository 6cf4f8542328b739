//! The words around a program of the site's own.

use super::{SilentAdapters, Step, Style, Task};
use crate::config::Processes;
use command::{Brief, FOLDER_NUMBER};
use launch::{Process, Word};

const BRIEF: &str = "brief.json";

impl Step<'_> {
    /// Whether it is a command whose ranks are each bound to a core.
    pub(super) fn is_command_by_core(&self) -> bool {
        let is_by_core = self.mode.processes == Processes::Cores;
        let command = self.benchmark.command.as_ref();
        command.is_some_and(|command| command.binds_cores.unwrap_or(is_by_core))
    }

    /// Whether it is a command whose processes each go beside a GPU or an adapter.
    pub(super) fn is_command_by_device(&self) -> bool {
        // A program under torchrun chooses its own GPU.
        self.benchmark.command.is_some()
            && self.style != Style::Torch
            && (self.mode.processes == Processes::Gpus || self.is_by_adapter())
    }

    /// Each word goes inside a flag of ours, because mpirun gives `:` and `--mca` meanings of its
    /// own wherever they stand.
    pub(super) fn start_command(&self, process: &mut Process) {
        let Some(command) = &self.benchmark.command else {
            return;
        };
        let directory = command.directory(&self.config.directory);
        process.words.push(Word::Program("shakedown".to_owned()));
        process.arg("enter");
        process.arg(format!("--directory={}", directory.path.display()));
        if directory.is_required {
            process.arg("--required");
        }
        for word in &command.words {
            process.arg(format!("--word={word}"));
        }
    }

    fn describe_job(&self, nodes: &[usize], words: &[String]) -> record::Job {
        let (launcher, per_node) = match self.style {
            Style::Mpi => (self.site.mpi_start.name(), self.processes),
            Style::Torch => (launch::torchrun::PROGRAM, self.processes),
            Style::Local | Style::Pairs => ("", 1),
        };
        let binding = if self.is_command_by_device() {
            "beside each rank's device"
        } else if self.style == Style::Mpi && self.is_command_by_core() {
            "of one core each"
        } else {
            "of the whole node"
        };
        record::Job {
            ranks: nodes.len() * per_node,
            hosts: nodes
                .iter()
                .map(|&node| self.host(node).to_owned())
                .collect(),
            ranks_per_host: vec![per_node; nodes.len()],
            launcher: launcher.to_owned(),
            binding: vec![binding.to_owned()],
            command: words.to_vec(),
            ..record::Job::default()
        }
    }

    /// If it is a command, puts each of a task's processes under one that writes its record.
    pub(super) fn watch_command(&self, nodes: &[usize], task: &mut Task) {
        let Some(command) = &self.benchmark.command else {
            return;
        };
        let brief = Brief {
            job: self.describe_job(nodes, &command.words),
            directory: command.directory(&self.config.directory),
            rules: (task.node == nodes[0]).then(|| command.rules.clone()),
            is_part_of_job: self.style == Style::Torch,
        };
        task.files
            .insert(BRIEF.to_owned(), record::json!(brief).to_string());
        for planned in &mut task.processes {
            let rank = planned.ranks.start;
            planned.ranks = rank..rank + 1;
            let process = &mut planned.process;
            let inner = std::mem::take(&mut process.words);
            process.words.push(Word::Program("shakedown".to_owned()));
            process.arg("watch");
            process.input("--brief=", BRIEF);
            process.output("--json=", super::tasks::RECORD);
            process.arg("--");
            if self.style == Style::Local && command.rules.has_files() {
                process
                    .environment
                    .insert(FOLDER_NUMBER.to_owned(), rank.to_string());
            }
            if self.style == Style::Local && self.is_command_by_device() {
                process.words.push(Word::Program("shakedown".to_owned()));
                process.args(["bind", &format!("--local={rank},{}", self.processes)]);
                if self.is_by_adapter() {
                    let wanted = [(task.node, 0..self.processes)];
                    let choice = self.site.rails.choice(&wanted, &SilentAdapters::new());
                    process.arg(format!("--adapters={choice}"));
                }
                process.arg("--");
            }
            process.words.extend(inner);
        }
    }
}
