//! The processes of one job.

use super::{Round, Step, Style};
use crate::agent::{Process, TOKEN_VARIABLE, Word};
use crate::catalog::Known;
use nodebench::parameter::Kind;
use record::plain;
use regex_lite::{Captures, Regex};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

/// The nodes that tcp-connectivity tries from each node, so that its figures grow with the fleet and not its square.
const MOST_TCP_PEERS: usize = 64;
const TORCH_PORT: u16 = 29500;
const MEETING_PORTS: Range<usize> = 29600..29700;

/// Processes that one node starts at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// The node's number.
    pub node: usize,
    /// Each process, and the ranks of the mode whose records it writes.
    pub processes: Vec<(Process, Range<usize>)>,
    /// The files that they read, by name.
    pub files: BTreeMap<String, String>,
}

fn words<const N: usize>(texts: [&str; N]) -> impl Iterator<Item = Word> {
    texts.into_iter().map(|text| Word::Text(text.to_owned()))
}

/// Fills in a prefix or a variable's value as Python's `format` would. Other braces stay.
fn fill(text: &str, rank: usize, ranks: usize) -> String {
    static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{|\}\}|\{proc_rank\}|\{proc_num\}").expect("the pattern is valid")
    });
    let value = |found: &Captures| match &found[0] {
        "{proc_rank}" => rank.to_string(),
        "{proc_num}" => ranks.to_string(),
        doubled => doubled[..1].to_owned(),
    };
    FIELDS.replace_all(text, value).into_owned()
}

impl Step<'_> {
    /// The names of the caller's variables that its processes get.
    pub fn forwarded(&self) -> impl Iterator<Item = &str> {
        let unset = self
            .config
            .environment
            .iter()
            .chain(&self.mode.environment)
            .filter(|(_, value)| value.is_none());
        unset
            .map(|(name, _)| name)
            .chain(&self.site.inherited)
            .map(String::as_str)
    }

    /// About how many commands the whole step sends, an MPI job's launcher included.
    pub fn tasks_in_all(&self) -> usize {
        let of_job = |nodes: &Vec<usize>| {
            if self.style == Style::Mpi {
                2
            } else {
                nodes.len()
            }
        };
        if self.skip.is_some() || self.rounds() == 0 {
            0
        } else {
            self.rounds() * self.round(0).jobs.iter().map(of_job).sum::<usize>()
        }
    }

    /// The tasks of a round's job, on these of its nodes.
    pub fn tasks(&self, round: &Round, job: usize, nodes: &[usize]) -> Vec<Task> {
        let record = || Word::Output {
            before: "--json=".to_owned(),
            name: "0.json".to_owned(),
        };
        let separate = |node: usize, more: &[String]| {
            let mut files = BTreeMap::new();
            let mut command = self.command(node, &mut files);
            command.extend(more.iter().cloned().map(Word::Text).chain([record()]));
            let processes = round
                .processes
                .clone()
                .map(|rank| (self.local_process(rank, command.clone()), rank..rank + 1));
            Task {
                node,
                processes: processes.collect(),
                files,
            }
        };
        match self.style {
            Style::Local => vec![separate(nodes[0], &[])],
            Style::Pairs => {
                let pair = format!("--pair={job}");
                let label = format!(
                    "--label={}_{job}:{}_{}",
                    round.turn,
                    self.host(nodes[0]),
                    self.host(nodes[1])
                );
                let server = format!("--server={}", self.site.hosts[nodes[0]].address);
                vec![
                    separate(nodes[0], std::slice::from_ref(&pair)),
                    separate(nodes[1], &[pair, server, label]),
                ]
            }
            Style::Mpi => {
                let (mut process, mut files) = (self.process(0, Vec::new()), BTreeMap::new());
                self.launcher(nodes, &mut process, &mut files);
                process.words.extend(
                    self.command(nodes[0], &mut files)
                        .into_iter()
                        .chain(self.meeting(job, nodes))
                        .chain([record()]),
                );
                vec![Task {
                    node: nodes[0],
                    processes: vec![(process, 0..1)],
                    files,
                }]
            }
            Style::Torch => Vec::from_iter(nodes.iter().enumerate().map(|(index, &node)| {
                let (mut process, mut files) = (
                    self.process(0, self.torchrun(nodes, index)),
                    BTreeMap::new(),
                );
                process.words.extend(
                    self.command(node, &mut files)
                        .into_iter()
                        .chain(self.meeting(job, nodes)),
                );
                process.words.push(Word::Output {
                    before: "--json-by-rank=".to_owned(),
                    name: String::new(),
                });
                Task {
                    node,
                    processes: vec![(process, 0..self.processes)],
                    files,
                }
            })),
        }
    }

    /// Tells processes that measure together without MPI how to find each other.
    fn meeting(&self, job: usize, nodes: &[usize]) -> impl Iterator<Item = Word> {
        let host = if nodes.len() == 1 {
            "localhost"
        } else {
            &self.site.hosts[nodes[0]].address
        };
        let port = MEETING_PORTS.start + job % MEETING_PORTS.len();
        let flags = [
            format!("--meet={host}:{port}"),
            format!("--nodes={}", nodes.len()),
            format!("--per-node={}", self.processes),
        ];
        flags
            .into_iter()
            .filter(|_| self.benchmark.known.is_joint())
            .map(Word::Text)
    }

    fn process(&self, rank: usize, words: Vec<Word>) -> Process {
        let mut all = self.config.environment.clone();
        all.extend(self.mode.environment.clone());
        let set = all
            .into_iter()
            .filter_map(|(name, value)| Some((name, fill(&value?, rank, self.processes))));
        Process {
            environment: set.collect(),
            prefix: String::new(),
            words,
            leaves_step: false,
        }
    }

    fn local_process(&self, rank: usize, words: Vec<Word>) -> Process {
        let mut process = Process {
            prefix: fill(&self.mode.prefix, rank, self.processes),
            ..self.process(rank, words)
        };
        process.environment.extend(
            [("PROC_NUM", self.processes), ("PROC_RANK", rank)]
                .map(|(name, n)| (name.to_owned(), n.to_string())),
        );
        process
    }

    /// The benchmark's own command. Adds the files that it reads.
    fn command(&self, node: usize, files: &mut BTreeMap<String, String>) -> Vec<Word> {
        let (known, settings) = (self.benchmark.known, &self.benchmark.settings);
        let is_program = matches!(known, Known::Program(_));
        let key = |name: &str| {
            if is_program {
                format!("--{}=", name.replace('_', "-"))
            } else {
                format!("{name}=")
            }
        };
        let mut command = Vec::new();
        if let Known::Program(program) = known {
            command.push(Word::Program(program.command[0].to_owned()));
            command.extend(program.command[1..].iter().flat_map(|word| words([word])));
        } else {
            command.push(Word::Program("shakedown".to_owned()));
            command.extend(
                words(["benchmark", "run", known.name()]).chain(
                    self.model
                        .into_iter()
                        .flat_map(|model| words(["--model", model])),
                ),
            );
            command.extend(
                words(["--allow-raw-writes"])
                    .filter(|_| self.site.allow_raw_writes && known.name() == "disk-benchmark"),
            );
        }

        let table = known.parameters().unwrap_or_default();
        for parameter in table.iter().filter(|parameter| !parameter.is_ignored) {
            let name = parameter.name;
            if parameter.kind == Kind::File {
                if let Some(text) = self.file(name, node) {
                    files.insert(name.to_owned(), text);
                    command.push(Word::Input {
                        before: key(name),
                        name: name.to_owned(),
                    });
                }
            } else if is_program {
                command.extend(
                    match settings.get(name) {
                        Value::Null | Value::Bool(false) => None,
                        Value::Bool(true) => Some(key(name).replace('=', "")),
                        Value::Array(items) if items.is_empty() => None,
                        Value::Array(items) => {
                            Some(key(name) + &Vec::from_iter(items.iter().map(plain)).join(","))
                        }
                        value => Some(key(name) + &plain(&value)),
                    }
                    .map(Word::Text),
                );
            } else {
                command.extend(
                    settings
                        .find(name)
                        .map(|given| Word::Text(key(name) + &plain(&given.value))),
                );
            }
        }
        let takes_time = table.iter().any(|parameter| parameter.name == "time")
            && settings.find("time").is_none();
        if let duration @ 1.. = settings.get::<u64>("duration")
            && (if is_program {
                takes_time
            } else {
                table.iter().all(|parameter| parameter.name != "duration")
            })
        {
            command.push(Word::Text(format!(
                "{}{duration}",
                key(if is_program { "time" } else { "duration" })
            )));
        }
        command
    }

    /// The text of a parameter's file, or of what stands in for it.
    fn file(&self, parameter: &str, node: usize) -> Option<String> {
        let hosts = &self.site.hosts;
        let peers = || {
            (node..)
                .take(hosts.len().min(MOST_TCP_PEERS))
                .map(|peer| hosts[peer % hosts.len()].address.clone() + "\n")
        };
        match parameter {
            // These made the pairs, and a node has no use for them.
            _ if self.style == Style::Pairs => None,
            _ if self.benchmark.files.contains_key(parameter) => {
                self.benchmark.files.get(parameter).cloned()
            }
            "topology" => self.site.topology.clone(),
            "hostfile" => Some(peers().collect()),
            _ => None,
        }
    }

    fn torchrun(&self, nodes: &[usize], index: usize) -> Vec<Word> {
        let mut flags = vec![
            "torchrun".to_owned(),
            "--no-python".to_owned(),
            format!("--nproc-per-node={}", self.processes),
        ];
        flags.extend(match nodes {
            [_] => vec!["--standalone".to_owned()],
            _ => vec![
                format!("--nnodes={}", nodes.len()),
                format!("--node-rank={index}"),
                format!("--master-addr={}", self.site.hosts[nodes[0]].address),
                format!("--master-port={TORCH_PORT}"),
            ],
        });
        flags.into_iter().map(Word::Text).collect()
    }

    /// Starts the process's words with srun or mpirun.
    fn launcher(
        &self,
        nodes: &[usize],
        process: &mut Process,
        files: &mut BTreeMap<String, String>,
    ) {
        let (site, each, mca) = (self.site, self.processes, &self.mode.mca);
        let total = (each * nodes.len()).to_string();
        let binding = match self.benchmark.known {
            Known::Program(program) if !program.threaded => "core",
            _ => "none",
        };
        let mpirun = site
            .mpirun
            .as_ref()
            .map_or("mpirun".into(), |mpirun| mpirun.path.to_string_lossy());
        let hosts = || {
            nodes.iter().map(|&node| {
                if nodes.len() == 1 {
                    "localhost"
                } else {
                    &site.hosts[node].address
                }
            })
        };
        let hostfile = Word::Input {
            before: String::new(),
            name: "hosts".to_owned(),
        };
        let command = &mut process.words;
        if let Some(mpi_flags) = &site.srun {
            // Left to itself, srun orders the nodes by name or by topology. Rank 0 must be where its files are.
            files.insert(
                "hosts".to_owned(),
                nodes
                    .iter()
                    .map(|&node| format!("{}\n", self.host(node)).repeat(each))
                    .collect(),
            );
            command.extend(
                "srun --overlap --whole --kill-on-bad-exit --chdir / --distribution arbitrary"
                    .split(' ')
                    .flat_map(|word| words([word])),
            );
            command.extend(words(["--ntasks", &total, "--nodelist"]).chain([hostfile]));
            command.extend(words([
                "--cpu-bind",
                if binding == "core" { "cores" } else { binding },
            ]));
            command.extend(mpi_flags.iter().cloned().map(Word::Text));
            process.environment.extend(
                mca.iter()
                    .map(|(name, value)| (format!("OMPI_MCA_{name}"), value.clone())),
            );
            process.leaves_step = true;
        } else if site
            .mpirun
            .as_ref()
            .is_none_or(|mpirun| mpirun.is_open_mpi())
        {
            files.insert(
                "hosts".to_owned(),
                hosts()
                    .map(|host| format!("{host} slots={each}\n"))
                    .collect(),
            );
            command.extend(
                words([&mpirun, "--allow-run-as-root", "--wdir", "/", "--hostfile"])
                    .chain([hostfile]),
            );
            command.extend(words([
                "-n",
                &total,
                "--map-by",
                &format!("ppr:{each}:node"),
            ]));
            let names = BTreeSet::from_iter(
                self.forwarded()
                    .chain(process.environment.keys().map(String::as_str)),
            );
            if !mca.contains_key("hwloc_base_binding_policy")
                && !names.contains("OMPI_MCA_hwloc_base_binding_policy")
            {
                command.extend(words([
                    "--bind-to",
                    if binding == "core" {
                        "core:overload-allowed"
                    } else {
                        binding
                    },
                ]));
            }
            command.extend(
                mca.iter()
                    .flat_map(|(name, value)| words(["--mca", name, value])),
            );
            let exported = names
                .into_iter()
                .filter(|name| !name.starts_with("OMPI_"))
                .chain([TOKEN_VARIABLE]);
            command.extend(exported.flat_map(|name| words(["-x", name])));
        } else {
            files.insert(
                "hosts".to_owned(),
                hosts().map(|host| format!("{host}:{each}\n")).collect(),
            );
            command.extend(
                words([&mpirun, "-wdir", "/", "-f"])
                    .chain([hostfile])
                    .chain(words(["-n", &total, "-bind-to", binding])),
            );
        }
    }
}
