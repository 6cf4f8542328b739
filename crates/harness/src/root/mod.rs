//! Rank 0's part: it alone reads files, holds the record and prints.

mod printing;

use crate::census::{Census, Machine};
use crate::{Common, Format, Program, Refusal, Result, Shared, gibibytes, refuse};
use declare::Figure;
use getranks::topology::SlurmAddress;
use getranks::{Inputs, Layout, Site, hostlist};
use hardware::machine;
use itertools::Itertools;
use launch::Environment;
use record::{Destination, Fields, Measurement, Record, Skipped, json};
use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

/// A run goes on for so many times as long as its last interim record took to write.
const WORK_PER_SAVE: u32 = 20;

/// A rank's GPU.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct GpuInUse {
    pub name: String,
    pub bus_id: String,
    /// It differs between the instances of one GPU, which share a PCI address.
    pub identity: String,
}

/// What only rank 0 has.
pub struct Root {
    /// The job on its machine, which answers every question of placement.
    pub site: Site,
    /// The run so far.
    pub record: Record,
    program: Program,
    /// The kinds of figure that the program declares.
    figures: &'static [Figure],
    machines: Vec<Machine>,
    destination: Option<Destination>,
    format: Format,
    /// Warnings wait for the first output, so that a refusal stands alone.
    warnings_shown: usize,
    next_save: Instant,
}

impl Root {
    pub(crate) fn open(
        program: Program,
        flags: &Common,
        command: Vec<String>,
        environment: &Environment,
        census: Census,
    ) -> Result<Self> {
        let size = census.layout.size();
        if size < program.min_ranks {
            refuse!(
                "needs {} ranks or more, and has {size}; start it with mpirun -n or srun -n",
                program.min_ranks
            );
        }
        let destination = match &flags.json {
            Some(path) => Some(Destination::new(path).map_err(|error| cannot_write(path, error))?),
            None => None,
        };
        let mut record = Record::new(program.name, describe_job(command, environment, &census));
        record.warnings = census.warnings(program.threaded);
        if !crate::IS_SIMULATED && size > 1 {
            crate::transport::conclude(&census, environment, &mut record);
        }
        if !program.threaded && census.machines.len() == 1 {
            record.set_on_one_machine();
        }
        for flag in flags.given(program.ignores) {
            record.warnings.push(format!("--{flag} has no effect here"));
        }

        let inputs = if program.ignores.contains(&Shared::Placement) {
            Inputs::default()
        } else {
            placement_inputs(flags, &census)
        };
        let first_node = census.layout.ranks_on(0).iter();
        let adapters = first_node
            .filter_map(|&rank| census.layout.adapter_of(rank))
            .collect_vec();
        if !adapters.is_empty() {
            record.set_detail("adapters", adapters);
        }
        let site = Site::open(census.layout, &inputs)?;
        record.topology = describe_topology(&site);
        record
            .warnings
            .extend(site.topology().warnings.iter().cloned());
        Ok(Self {
            site,
            record,
            program,
            figures: &[],
            machines: census.machines,
            destination,
            format: Format::Lines,
            warnings_shown: 0,
            next_save: Instant::now(),
        })
    }

    pub(crate) fn declare(&mut self, figures: &'static [Figure]) {
        self.figures = figures;
    }

    /// The job's ranks and nodes.
    pub fn layout(&self) -> &Layout {
        self.site.layout()
    }

    /// Whether all the ranks share a kernel.
    pub fn is_one_machine(&self) -> bool {
        self.machines.len() == 1
    }

    /// Records a warning, which also goes to stderr.
    pub fn warn(&mut self, warning: impl Into<Option<String>>) {
        if let Some(warning) = warning.into()
            && !self.record.warnings.contains(&warning)
        {
            self.record.warnings.push(warning);
        }
    }

    /// Records a warning about the placement, and also prints it among the figures that it
    /// concerns.
    pub fn caution(&mut self, warning: Option<String>) {
        if let Some(warning) = warning {
            self.warn(warning.clone());
            self.record.add_caution(&warning);
            self.note(format_args!("warning: {warning}"));
        }
    }

    /// Records that a case cannot run in this job.
    pub fn skip(&mut self, case: &str, reason: &str) {
        self.note(format_args!("{case}: skipped: {reason}"));
        self.record.skipped.push(Skipped {
            case: case.to_owned(),
            reason: reason.to_owned(),
        });
    }

    /// Records the outcome of a check. A failure is printed, and makes the exit status 1.
    pub fn check(&mut self, name: &str, failure: Option<String>) {
        if let Some(failure) = &failure {
            self.tell(format_args!("{name} check FAILED: {failure}"));
        }
        self.record.check(name, failure);
    }

    /// Records a figure and prints the line that `format` makes of it, with a note if it did not
    /// settle.
    pub fn publish(&mut self, figure: Measurement, format: impl FnOnce(&Measurement) -> String) {
        self.line(format(&figure));
        self.note_unsteady(std::slice::from_ref(&figure));
        self.record.results.push(figure);
    }

    /// Says that a job on one node measures no network, if it is one.
    pub fn note_shared_memory(&mut self) {
        if let [host] = self.layout().hosts() {
            let note = format!(
                "one node: this is shared memory between two groups of ranks on {host}, not the \
                 network"
            );
            self.note(note);
            self.record.set_detail("shared_memory", true);
        }
    }

    /// Refuses a case whose ranks, with these needs, would not fit their machine's memory.
    pub fn require_memory(
        &self,
        purpose: &str,
        bytes_of_rank: impl Fn(usize) -> u128,
    ) -> Result<()> {
        for machine in &self.machines {
            let needed: u128 = machine.ranks.iter().map(|&rank| bytes_of_rank(rank)).sum();
            let available = u128::from(machine.available_bytes);
            if needed > available {
                let hosts = hostlist::brief(self.layout().hosts_of(machine.ranks.iter().copied()));
                refuse!(
                    "{purpose} would take {} of memory on {hosts}, where {} is available",
                    gibibytes(needed),
                    gibibytes(available)
                );
            }
        }
        Ok(())
    }

    /// Records each rank's GPU, as its name and PCI address, and warns of ranks that share one.
    pub(crate) fn record_gpus(&mut self, gpus: Vec<GpuInUse>) {
        let layout = self.site.layout();
        let mut taken = HashSet::new();
        let mut sharing = Vec::new();
        let mut descriptions = Vec::new();
        for (rank, gpu) in gpus.iter().enumerate() {
            let is_first_user = taken.insert((layout.node_of(rank), &gpu.identity));
            if !is_first_user {
                sharing.push(rank);
            }
            descriptions.push(json!({"name": gpu.name, "bus_id": gpu.bus_id}));
        }
        if !sharing.is_empty() {
            let hosts = hostlist::brief(layout.hosts_of(sharing));
            self.warn(format!(
                "ranks share a GPU on {hosts}; start one rank for each GPU"
            ));
        }
        self.record.set_detail("gpus", descriptions);
    }

    pub(crate) fn use_gpu_buffers(&mut self) {
        self.note("buffers are in GPU memory");
        self.record.set_device("gpu");
    }

    /// Writes the record as it stands, with a failed check that says why it is not complete, in
    /// case the job dies.
    pub fn save_unfinished(&self, why: &str) {
        if let Some(destination) = &self.destination {
            let mut record = self.record.clone();
            record.check("complete", Some(why.to_owned()));
            tag_figures(&mut record, self.figures);
            // The last write reports any failure.
            let _ = destination.write(&record);
        }
    }

    /// Whether it is time for [`Self::save_progress`] again.
    pub fn is_save_due(&self) -> bool {
        // Saving takes no simulated time, and a simulated job does not die.
        self.destination.is_some() && !crate::IS_SIMULATED && Instant::now() >= self.next_save
    }

    /// Does [`Self::save_unfinished`], and puts off the next save for so long that all of them take
    /// a small part of the run.
    pub fn save_progress(&mut self, why: &str) {
        let start = Instant::now();
        self.save_unfinished(why);
        self.next_save = start + WORK_PER_SAVE * start.elapsed();
    }

    /// Writes the record, and says whether every check passed.
    pub(crate) fn finish(&mut self) -> Result<bool> {
        self.show_warnings();
        tag_figures(&mut self.record, self.figures);
        self.print_table();
        if let Some(destination) = &self.destination {
            destination
                .write(&self.record)
                .map_err(|error| cannot_write(destination.path(), error))?;
        }
        Ok(self.record.passed())
    }
}

fn cannot_write(path: &Path, error: impl Display) -> Refusal {
    Refusal(format!("cannot write --json {}: {error}", path.display()))
}

/// Gives each measurement the tags of the first declared kind that describes it.
fn tag_figures(record: &mut Record, declared: &[Figure]) {
    for figure in &mut record.results {
        match declared.iter().find(|kind| kind.describes(figure)) {
            Some(kind) => kind.tag(figure),
            None => debug_assert!(declared.is_empty(), "{figure:?} is not declared"),
        }
    }
}

fn placement_inputs(flags: &Common, census: &Census) -> Inputs {
    Inputs {
        placement: flags.placement.clone().or_else(getranks::default_placement),
        topology: flags.topology.clone(),
        slurm: slurm_addresses(census),
    }
}

/// Each node's place in Slurm's topology. The list is empty unless every node has one.
fn slurm_addresses(census: &Census) -> Vec<SlurmAddress> {
    let mut addresses = Vec::new();
    for node in 0..census.layout.nodes() {
        let first_rank = census.layout.ranks_on(node)[0];
        let report = &census.reports[first_rank];
        let Some(address) = &report.slurm_address else {
            return Vec::new();
        };
        addresses.push(SlurmAddress {
            host: report.host.clone(),
            address: address.names.clone(),
            pattern: address.pattern.clone(),
        });
    }
    addresses
}

/// The MPI library's name and version, without the details of its build that follow them.
fn mpi_version() -> String {
    let text = mpi::environment::library_version().unwrap_or_default();
    let first_part = text.split([',', '\n', '\0']).next().unwrap_or_default();
    first_part.split_whitespace().join(" ")
}

fn describe_job(command: Vec<String>, environment: &Environment, census: &Census) -> record::Job {
    let layout = &census.layout;
    let host_sources = census.reports.iter().map(|report| &report.host_source);
    record::Job {
        ranks: layout.size(),
        hosts: layout.hosts().to_vec(),
        ranks_per_host: (0..layout.nodes())
            .map(|node| layout.ranks_on(node).len())
            .collect(),
        host_source: host_sources.unique().sorted().join(", "),
        mpi: mpi_version(),
        cpu: machine::cpu_model(),
        binding: census.binding(),
        launcher: environment.launcher(0, layout.size()).to_owned(),
        environment: record::settings_in(environment.variables()),
        ..record::Job::starting(command)
    }
}

fn describe_topology(site: &Site) -> record::Topology {
    let topology = site.topology();
    let mut details = Fields::new();
    if let Some(file) = &topology.file {
        details.insert("file".to_owned(), json!(file.to_string_lossy()));
    }
    if let Some(file) = site.placement_file() {
        details.insert("placement".to_owned(), json!(file.to_string_lossy()));
    }
    if topology.is_known() {
        details.insert("switches".to_owned(), json!(topology.fabric.switches()));
    }
    record::Topology {
        source: topology.source.to_owned(),
        details,
    }
}
