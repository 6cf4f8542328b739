//! The run's nodes: what each has, whether it can be reached, and where Shakedown's programs are on it.

mod transport;

use crate::agent::{self, Order, Process, Reply, Word};
use crate::hosts::Host;
use crate::quote;
use anyhow::{Context, Result, ensure};
use nodebench::NodeInfo;
use rustix::process::{Resource, getrlimit, setrlimit};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

/// Beside the settings of MPI and its libraries, these of the caller's variables reach every process.
const INHERITED: [&str; 6] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "MPIRUN",
    "CUDA_HOME",
    "CUDA_PATH",
    "ROCM_PATH",
];
const SURVEY_SECONDS: u64 = 60;

/// The names of the caller's variables that every process gets.
pub fn inherited() -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_nodes_own = |name: &str| {
        name.ends_with("_VISIBLE_DEVICES")
            || ["SHAKEDOWN_HOST", "SHAKEDOWN_TASK", "SLURM_JOB_ID"].contains(&name)
    };
    names
        .filter(|name| {
            INHERITED.contains(&name.as_str()) || (record::is_setting(name) && !is_nodes_own(name))
        })
        .collect()
}

/// The values that these variables have here.
pub fn values<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    names
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
        .collect()
}

/// The nodes, and the way to them.
pub struct Fleet {
    hosts: Vec<Host>,
    by_srun: bool,
    /// The most jobs that run at once.
    pub bound: usize,
    /// Set by a signal, or by a failure that ends the run.
    pub stop: Arc<AtomicBool>,
    /// What each node said of itself.
    pub infos: Vec<Option<NodeInfo>>,
    lost: Vec<OnceLock<String>>,
    programs: PathBuf,
    is_copy: bool,
    run_token: String,
    orders: AtomicUsize,
}

impl Fleet {
    /// Reaches no node yet.
    pub fn new(
        hosts: Vec<Host>,
        by_srun: bool,
        bound: usize,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        // Each connection takes three descriptors.
        let files = getrlimit(Resource::Nofile);
        let wanted = files
            .current
            .max(Some(16 * bound as u64 + 1024).min(files.maximum.or(Some(u64::MAX))));
        let _ = setrlimit(
            Resource::Nofile,
            rustix::process::Rlimit {
                current: wanted,
                ..files
            },
        );
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        Ok(Self {
            infos: vec![None; hosts.len()],
            lost: vec![OnceLock::new(); hosts.len()],
            hosts,
            by_srun,
            bound,
            stop,
            programs: agent::programs_folder()?,
            is_copy: false,
            run_token: format!("{random:016x}"),
            orders: AtomicUsize::new(0),
        })
    }

    /// Whether the run is to end.
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Why a node cannot be reached, if it cannot.
    pub fn lost(&self, node: usize) -> Option<&String> {
        self.lost[node].get()
    }

    /// A token that no other order has.
    pub fn token(&self) -> String {
        format!(
            "{}-{}",
            self.run_token,
            self.orders.fetch_add(1, Ordering::Relaxed)
        )
    }

    /// Runs `work` for each number below `count`, on as many threads as the bound allows.
    pub fn each<T: Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let next = AtomicUsize::new(0);
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < count);
        let mut done = std::thread::scope(|scope| {
            let worker =
                || Vec::from_iter(std::iter::from_fn(take).map(|index| (index, work(index))));
            let workers = Vec::from_iter((0..count.min(self.bound)).map(|_| scope.spawn(worker)));
            Vec::from_iter(
                workers
                    .into_iter()
                    .flat_map(|worker| worker.join().expect("a worker does not panic")),
            )
        });
        done.sort_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    fn shell(&self, node: usize, text: &str) -> Command {
        transport::shell(&self.hosts[node], self.by_srun, text)
    }

    /// Shell text that starts an agent, if these programs are beside it.
    fn agent(&self, programs: &[&str]) -> String {
        let path = |name: &str| quote(&self.programs.join(name).to_string_lossy());
        let tests = programs
            .iter()
            .map(|name| format!("test -x {} && ", path(name)));
        format!(
            "{}exec {} agent",
            String::from_iter(tests),
            path("shakedown")
        )
    }

    /// Carries out an order on a node. The error says why there was no reply.
    pub fn send(
        &self,
        node: usize,
        order: &Order,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Reply, String> {
        let cancelled = || self.is_stopping() || cancelled();
        transport::exchange(self.shell(node, &self.agent(&[])), order, &cancelled)
            .map_err(|silence| silence.reason)
    }

    /// Ends what is left of an order on a node. One that cannot be reached for that is lost from then on.
    pub fn sweep(&self, node: usize, token: &str) {
        if let Err(reason) = self.send(
            node,
            &Order {
                token: token.to_owned(),
                ..Order::default()
            },
            &|| false,
        ) {
            let _ = self.lost[node].set(reason);
        }
    }

    /// Asks every node what it has. If any lacks this build of these programs, copies them under `spare` on all.
    pub fn survey(&mut self, programs: &[&str], spare: &Path) -> Result<()> {
        for name in programs {
            ensure!(
                self.programs.join(name).exists(),
                "{name} is not in {}: run scripts/build.sh",
                self.programs.display()
            );
        }
        let mut answers = self.ask(programs);
        let is_stale = |answer: &Result<NodeInfo, transport::Silence>| {
            answer.as_ref().map_or_else(
                |silence| silence.was_reached,
                |info| info.shakedown != nodebench::info::build(),
            )
        };
        if answers.iter().any(is_stale) && !self.is_stopping() {
            self.lose(
                answers
                    .iter()
                    .map(|answer| answer.as_ref().err().filter(|silence| !silence.was_reached)),
            );
            self.copy(programs, spare)?;
            answers = self.ask(programs);
        }
        self.lose(answers.iter().map(|answer| answer.as_ref().err()));
        self.infos = answers.into_iter().map(Result::ok).collect();
        Ok(())
    }

    fn lose<'a>(&self, silences: impl Iterator<Item = Option<&'a transport::Silence>>) {
        for (lost, silence) in self.lost.iter().zip(silences) {
            let _ = silence.map(|silence| lost.set(silence.reason.clone()));
        }
    }

    fn ask(&self, programs: &[&str]) -> Vec<Result<NodeInfo, transport::Silence>> {
        let mut words = vec![Word::Program("shakedown".to_owned())];
        words.extend(["node", "info"].map(|word| Word::Text(word.to_owned())));
        words.push(Word::Output {
            before: "--output-dir=".to_owned(),
            name: String::new(),
        });
        let order = Order {
            environment: values(inherited().iter().map(String::as_str)),
            processes: vec![Process {
                words,
                ..Process::default()
            }],
            timeout: SURVEY_SECONDS,
            ..Order::default()
        };
        self.each(self.hosts.len(), |node| {
            let failed = |was_reached, reason: &str| transport::Silence {
                was_reached,
                reason: reason.to_owned(),
            };
            if let Some(reason) = self
                .lost(node)
                .map(String::as_str)
                .or(self.is_stopping().then_some("interrupted"))
            {
                return Err(failed(false, reason));
            }
            let order = Order {
                token: self.token(),
                ..order.clone()
            };
            let reply =
                transport::exchange(self.shell(node, &self.agent(programs)), &order, &|| {
                    self.is_stopping()
                })?;
            let info = reply
                .ended
                .first()
                .and_then(|ended| serde_json::from_str(ended.outputs.get("sys_info.json")?).ok());
            info.ok_or_else(|| failed(true, "`shakedown node info` failed there"))
        })
    }

    fn copy(&mut self, programs: &[&str], spare: &Path) -> Result<()> {
        let archive = tempfile::NamedTempFile::new()?;
        let mut tar = Command::new("tar");
        tar.arg("-C")
            .arg(&self.programs)
            .arg("-chf")
            .arg(archive.path())
            .arg("shakedown")
            .args(programs);
        ensure!(
            tar.status().context("cannot start tar")?.success(),
            "cannot pack the programs for the nodes"
        );
        (self.programs, self.is_copy) = (spare.join(format!("shakedown-{}", self.run_token)), true);
        eprintln!(
            "shakedown: a node lacks this build, so it is copied to {} on each",
            self.programs.display()
        );
        let folder = quote(&self.programs.to_string_lossy());
        self.each_reachable(|node| {
            let mut unpack = self.shell(
                node,
                &format!("(mkdir -m 700 {folder} || test -O {folder}) && tar -C {folder} -xf -"),
            );
            let failure = match archive
                .reopen()
                .and_then(|file| unpack.stdin(file).output())
            {
                Ok(output) if output.status.success() => return,
                Ok(output) => String::from_utf8_lossy(&output.stderr)
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .to_owned(),
                Err(error) => error.to_string(),
            };
            let _ = self.lost[node].set(format!("cannot copy the programs: {failure}"));
        });
        Ok(())
    }

    fn each_reachable(&self, work: impl Fn(usize) + Sync) {
        self.each(self.hosts.len(), |node| {
            self.lost(node).is_none().then(|| work(node))
        });
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let remove = format!("rm -rf {}", quote(&self.programs.to_string_lossy()));
        if self.is_copy {
            self.each_reachable(|node| {
                drop(self.shell(node, &remove).stdin(Stdio::null()).output())
            });
        }
    }
}
