//! Rank 0's part: it alone reads files, holds the record and prints.

use crate::census::{Census, Machine};
use crate::launch::Launch;
use crate::{Common, Program, Refusal, Result, Shared, gibibytes, refuse};
use getranks::topology::SlurmAddress;
use getranks::{Inputs, Layout, Site, hostlist};
use hardware::machine;
use record::{Destination, Measurement, Record, Skipped, json};
use std::fmt::Display;
use std::io::Write;

/// What only rank 0 has.
pub struct Root {
    /// The job on its machine, which answers every question of placement.
    pub site: Site,
    /// The run so far.
    pub record: Record,
    program: Program,
    machines: Vec<Machine>,
    destination: Option<Destination>,
    /// Warnings wait for the first output, so that a refusal stands alone.
    warnings_shown: usize,
}

impl Root {
    pub(crate) fn open(
        program: Program,
        flags: &Common,
        command: Vec<String>,
        launch: &Launch,
        census: Census,
    ) -> Result<Self> {
        let size = census.layout.size();
        if size < program.min_ranks {
            refuse!(
                "needs {} ranks or more, and has {size}; start it with mpirun -n or srun -n",
                program.min_ranks
            );
        }
        let destination = flags.json.as_deref().map(|path| {
            Destination::new(path).map_err(|error| {
                Refusal(format!("cannot write --json {}: {error}", path.display()))
            })
        });
        let destination = destination.transpose()?;
        let mut record = Record::new(program.name, describe_job(command, launch, &census));
        record.warnings = census.warnings(program.threaded);
        record.warnings.extend(
            flags
                .given(program.ignores)
                .iter()
                .map(|flag| format!("{flag} has no effect here")),
        );

        let inputs = if program.ignores.contains(&Shared::Placement) {
            Inputs::default()
        } else {
            inputs(flags, &census)
        };
        let site = Site::open(census.layout, &inputs)?;
        record.topology = describe_topology(&site);
        record
            .warnings
            .extend(site.topology().warnings.iter().cloned());
        Ok(Self {
            site,
            record,
            program,
            machines: census.machines,
            destination,
            warnings_shown: 0,
        })
    }

    /// The job's ranks and nodes.
    pub fn layout(&self) -> &Layout {
        self.site.layout()
    }

    /// Writes text to stdout at once. A reader that has gone away costs the run nothing.
    pub fn print(&mut self, text: impl Display) {
        self.show_warnings();
        let mut stdout = std::io::stdout();
        let _ = write!(stdout, "{text}").and_then(|()| stdout.flush());
    }

    /// Prints one of the original program's lines.
    pub fn line(&mut self, line: impl Display) {
        self.print(format_args!("{line}\n"));
    }

    /// Prints a line of context.
    pub fn note(&mut self, note: impl Display) {
        self.line(format_args!("# {note}"));
    }

    /// Prints a line on stderr.
    pub fn tell(&self, message: impl Display) {
        let _ =
            std::io::stderr().write_all(format!("{}: {message}\n", self.program.name).as_bytes());
    }

    /// Records a warning, which also goes to stderr.
    pub fn warn(&mut self, warning: impl Into<Option<String>>) {
        let fresh = warning
            .into()
            .filter(|warning| !self.record.warnings.contains(warning));
        self.record.warnings.extend(fresh);
    }

    /// Records a warning about the placement, and also prints it among the figures that it concerns.
    pub fn caution(&mut self, warning: Option<String>) {
        self.warn(warning.clone());
        if let Some(warning) = &warning {
            let all = self.record.details.entry("cautions").or_insert(json!([]));
            all.as_array_mut()
                .expect("it was made a list")
                .push(json!(warning));
        }
        warning
            .into_iter()
            .for_each(|warning| self.note(format_args!("warning: {warning}")));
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
        failure
            .iter()
            .for_each(|failure| self.tell(format_args!("{name} check FAILED: {failure}")));
        self.record.check(name, failure);
    }

    /// Records a figure and prints the line that `format` makes of it, with a note if it did not settle.
    pub fn publish(&mut self, figure: Measurement, format: impl FnOnce(&Measurement) -> String) {
        self.line(format(&figure));
        self.note_unsteady(std::slice::from_ref(&figure));
        self.record.results.push(figure);
    }

    /// Says which of these figures did not settle to ±1%, if any.
    pub fn note_unsteady(&mut self, figures: &[Measurement]) {
        let unsteady = figures
            .iter()
            .filter_map(|figure| Some((figure, figure.stats.as_ref().filter(|s| !s.steady)?)));
        match (unsteady.collect::<Vec<_>>().as_slice(), figures.len()) {
            ([], _) => {}
            ([(figure, stats)], 1) => {
                let interval = stats.ci95.map_or(
                    "too few batches for an interval".to_owned(),
                    |[low, high]| format!("95% interval {low:.4} to {high:.4} {}", figure.unit),
                );
                self.note(format_args!(
                    "not steady to 1% after {} iterations: {interval}",
                    stats.iterations
                ));
            }
            (some, all) => {
                self.note(format_args!(
                    "{} of {all} figures were not steady to 1%; --json has the intervals",
                    some.len()
                ));
            }
        }
    }

    /// Says that a job on one node measures no network, if it is one.
    pub fn note_shared_memory(&mut self) {
        if let [host] = self.layout().hosts() {
            let note = format!(
                "one node: this is shared memory between two groups of ranks on {host}, not the network"
            );
            self.note(note);
            self.record
                .details
                .insert("shared_memory".to_owned(), json!(true));
        }
    }

    /// Refuses a case whose ranks, with these needs, would not fit their machine's memory.
    pub fn require_memory(
        &self,
        purpose: &str,
        bytes_of_rank: impl Fn(usize) -> u128,
    ) -> Result<()> {
        for Machine {
            ranks,
            available_bytes,
        } in &self.machines
        {
            let needed: u128 = ranks.iter().map(|&rank| bytes_of_rank(rank)).sum();
            if needed > u128::from(*available_bytes) {
                let hosts = hostlist::brief(self.layout().hosts_of(ranks.iter().copied()));
                let available = gibibytes(u128::from(*available_bytes));
                refuse!(
                    "{purpose} would take {} of memory on {hosts}, where {available} is available",
                    gibibytes(needed)
                );
            }
        }
        Ok(())
    }

    /// Records each rank's GPU, as its name and PCI address, and warns of ranks that share one.
    pub(crate) fn record_gpus(&mut self, gpus: Vec<[String; 2]>) {
        let (layout, mut taken) = (self.site.layout(), std::collections::HashSet::new());
        let sharing =
            (0..gpus.len()).filter(|&rank| !taken.insert((layout.node_of(rank), &gpus[rank][1])));
        let hosts = hostlist::brief(layout.hosts_of(sharing));
        self.warn(
            (!hosts.is_empty())
                .then(|| format!("ranks share a GPU on {hosts}; start one rank for each GPU")),
        );
        let describe = |[name, bus_id]: &[String; 2]| json!({"name": name, "bus_id": bus_id});
        self.record
            .details
            .insert("gpus".to_owned(), gpus.iter().map(describe).collect());
    }

    pub(crate) fn use_gpu_buffers(&mut self) {
        self.note("buffers are in GPU memory");
        self.record
            .details
            .insert("device".to_owned(), json!("gpu"));
    }

    fn show_warnings(&mut self) {
        self.record.warnings[self.warnings_shown..]
            .iter()
            .for_each(|text| self.tell(format_args!("warning: {text}")));
        self.warnings_shown = self.record.warnings.len();
    }

    /// Writes the record as it stands, with a failed check that says why it is not complete, in case the job dies.
    pub fn save_unfinished(&self, why: &str) {
        if let Some(destination) = &self.destination {
            let mut record = self.record.clone();
            record.check("complete", Some(why.to_owned()));
            // The last write reports any failure.
            let _ = destination.write(&record);
        }
    }

    /// Writes the record, and says whether every check passed.
    pub(crate) fn finish(&mut self) -> Result<bool> {
        self.show_warnings();
        if let Some(destination) = &self.destination {
            let path = destination.path().display();
            destination
                .write(&self.record)
                .map_err(|error| Refusal(format!("cannot write --json {path}: {error}")))?;
        }
        Ok(self.record.passed())
    }
}

fn inputs(flags: &Common, census: &Census) -> Inputs {
    let address = |node: usize| {
        let report = &census.reports[census.layout.ranks_on(node)[0]];
        let [address, pattern] = report.slurm_address.clone()?;
        Some(SlurmAddress {
            host: report.host.clone(),
            address,
            pattern,
        })
    };
    Inputs {
        placement: flags.placement.clone().or_else(getranks::default_placement),
        topology: flags.topology.clone(),
        slurm: (0..census.layout.nodes())
            .map(address)
            .collect::<Option<_>>()
            .unwrap_or_default(),
    }
}

fn describe_job(command: Vec<String>, launch: &Launch, census: &Census) -> record::Job {
    let layout = &census.layout;
    let version = mpi::environment::library_version().unwrap_or_default();
    let version = version.split([',', '\n', '\0']).next().unwrap_or_default();
    let sources = std::collections::BTreeSet::from_iter(
        census
            .reports
            .iter()
            .map(|report| report.host_source.as_str()),
    );
    record::Job {
        ranks: layout.size(),
        hosts: layout.hosts().to_vec(),
        ranks_per_host: (0..layout.nodes())
            .map(|node| layout.ranks_on(node).len())
            .collect(),
        host_source: Vec::from_iter(sources).join(", "),
        mpi: version.split_whitespace().collect::<Vec<_>>().join(" "),

        cpu: machine::cpu_model(),
        binding: census.binding(),
        launcher: launch.launcher(0, layout.size()).to_owned(),
        environment: launch.settings(),
        ..record::Job::starting(command)
    }
}

fn describe_topology(site: &Site) -> record::Topology {
    let topology = site.topology();
    let files = [
        ("file", topology.file.as_deref()),
        ("placement", site.placement_file()),
    ];
    let files = files
        .into_iter()
        .filter_map(|(key, path)| Some((key, json!(path?.to_string_lossy()))));
    let switches = topology
        .is_known()
        .then(|| ("switches", json!(topology.fabric.switches())));
    let details = files
        .chain(switches)
        .map(|(key, value)| (key.to_owned(), value))
        .collect();
    record::Topology {
        source: topology.source.to_owned(),
        details,
    }
}
