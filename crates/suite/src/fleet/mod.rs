//! The run's nodes: what each has, whether it can be reached, and where Shakedown's programs are on
//! it.

mod shared_step;
mod steps;
mod survey;
mod transport;
mod variables;

use crate::agent::{self, Order, Presence, Reply};
use crate::plan::SilentAdapters;
use anyhow::Result;
use base::hosts::Host;
use launch::{Transport, quote};
use record::NodeInfo;
use rustix::process::{Resource, getrlimit, setrlimit};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};
use std::time::{Duration, Instant};
pub use steps::steps_to_reach;
use transport::NoReply;
pub use transport::Pulse;
pub use variables::{environment, inherited};

/// A job's connections take three descriptors each, and it may have several.
const FILES_PER_JOB: u64 = 16;
const OTHER_FILES: u64 = 1024;
/// A connection that fails sooner than this may have met a busy server, and is tried once more.
const QUICK_FAILURE: Duration = Duration::from_secs(2);
/// At the end of a run, a node gets this long to clean up.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(8);

/// The nodes, and the way to them.
pub struct Fleet {
    hosts: Vec<Host>,
    transport: Transport,
    /// Under Slurm, the nodes that share a step.
    groups: RwLock<Vec<steps::Group>>,
    /// Each node's place in a step of them all, once a job has needed that.
    places: Mutex<steps::Places>,
    /// The most jobs that run at once.
    pub bound: usize,
    /// A signal sets this, and so does a failure that ends the run.
    stop: Arc<AtomicBool>,
    /// What each node said of itself.
    pub infos: Vec<Option<NodeInfo>>,
    /// Why each node is left out of the rest of the run, once it is.
    lost: Vec<OnceLock<String>>,
    /// The same for adapters. A job keeps the list that it started with.
    silent: Mutex<Arc<SilentAdapters>>,
    /// The folder of Shakedown's programs on the nodes.
    programs: PathBuf,
    /// Whether that folder was made for this run.
    is_copy: bool,
    /// A random text that starts each of the run's tokens.
    run_token: String,
    /// The number of tokens that have been given out.
    orders: AtomicUsize,
}

/// Raises the limit on open files for so many jobs at once, as far as the hard limit allows.
fn raise_file_limit(jobs: usize) {
    // A limit of `None` is no limit.
    let mut limit = getrlimit(Resource::Nofile);
    let mut wanted = FILES_PER_JOB * jobs as u64 + OTHER_FILES;
    if let Some(maximum) = limit.maximum {
        wanted = wanted.min(maximum);
    }
    limit.current = Some(wanted.max(limit.current.unwrap_or(0)));
    let _ = setrlimit(Resource::Nofile, limit);
}

impl Fleet {
    /// A fleet of these hosts, none of which has been reached yet.
    pub fn new(
        hosts: Vec<Host>,
        transport: Transport,
        bound: usize,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        raise_file_limit(bound);
        // The standard library seeds each hasher at random.
        let random = RandomState::new().hash_one(());
        Ok(Self {
            infos: vec![None; hosts.len()],
            lost: vec![OnceLock::new(); hosts.len()],
            silent: Mutex::default(),
            hosts,
            transport,
            groups: RwLock::default(),
            places: Mutex::default(),
            bound,
            stop,
            programs: agent::programs_folder()?,
            is_copy: false,
            run_token: format!("{random:016x}"),
            orders: AtomicUsize::new(0),
        })
    }

    /// Tells every job to end.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// Whether the run is to end.
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Why a node cannot be reached, if it cannot.
    pub fn lost(&self, node: usize) -> Option<&String> {
        self.lost[node].get()
    }

    /// Leaves a node out of the rest of the run. The first reason stands.
    pub(crate) fn lose(&self, node: usize, reason: String) {
        let _ = self.lost[node].set(reason);
    }

    fn lock_silent(&self) -> MutexGuard<'_, Arc<SilentAdapters>> {
        self.silent.lock().expect("no thread panics with the list")
    }

    /// The adapters that are left out so far.
    pub(crate) fn silent_adapters(&self) -> Arc<SilentAdapters> {
        self.lock_silent().clone()
    }

    /// Leaves an adapter out of the rest of the run.
    pub(crate) fn silence(&self, node: usize, adapter: &str, reason: String) {
        Arc::make_mut(&mut self.lock_silent()).insert((node, adapter.to_owned()), reason);
    }

    /// A token that no other order's starts with.
    pub fn token(&self) -> String {
        let number = self.orders.fetch_add(1, Ordering::Relaxed);
        format!("{}-{number}.", self.run_token)
    }

    /// Runs `work` for each number below `count`, on as many threads as the bound allows. The
    /// results are in the order of the numbers.
    pub fn each<T: Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let next = AtomicUsize::new(0);
        let worker = || {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                if index >= count {
                    return done;
                }
                done.push((index, work(index)));
            }
        };
        let mut done = Vec::new();
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..count.min(self.bound) {
                threads.push(scope.spawn(worker));
            }
            for thread in threads {
                done.extend(thread.join().expect("a worker does not panic"));
            }
        });
        done.sort_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    fn shell(&self, node: usize, text: &str) -> Command {
        launch::shell(&self.hosts[node], &self.transport, text)
    }

    /// Whether each MPI job uses up some of a limited number of steps.
    pub(crate) fn has_few_steps(&self) -> bool {
        self.transport == Transport::Srun
    }

    /// Shell text that runs one of `shakedown`'s commands, if these programs are beside it.
    fn if_installed(&self, programs: &[&str], before: &str, command: &str) -> String {
        let path = |name: &str| quote(&self.programs.join(name).to_string_lossy());
        let mut script = String::new();
        for name in programs {
            script += &format!("test -x {} && ", path(name));
        }
        script + &format!("{before} {} {command}", path("shakedown"))
    }

    /// Gives an order to an agent of a connection or a step of its own.
    fn exchange_apart(
        &self,
        node: usize,
        order: &Order,
        programs: &[&str],
        is_cancelled: &dyn Fn(Pulse) -> bool,
    ) -> Result<Reply, NoReply> {
        // The empty line tells a node that lacks the programs from one that was not reached.
        let start = self.if_installed(programs, "exec", "agent");
        let agent = self.shell(node, &format!("echo; {start}"));
        let is_cancelled = |pulse| self.is_stopping() || is_cancelled(pulse);
        transport::exchange(agent, order, &is_cancelled)
    }

    /// The same, but through the node's relay if it has one.
    fn exchange(
        &self,
        node: usize,
        order: &Order,
        programs: &[&str],
        is_cancelled: &dyn Fn(Pulse) -> bool,
    ) -> Result<Reply, NoReply> {
        let is_cancelled = |pulse| self.is_stopping() || is_cancelled(pulse);
        if let Some(step) = self.step_of(node)
            && let Some(outcome) = step.exchange(&self.hosts[node].name, order, &is_cancelled)
        {
            return outcome;
        }
        self.exchange_apart(node, order, programs, &is_cancelled)
    }

    /// Carries out an order on a node. The error says why there was no reply.
    pub fn send(
        &self,
        node: usize,
        order: &Order,
        is_cancelled: &dyn Fn(Pulse) -> bool,
    ) -> Result<Reply, String> {
        self.exchange(node, order, &[], is_cancelled)
            .map_err(|no_reply| no_reply.reason)
    }

    /// The same for an order whose files may be large, and which no other node needs to read.
    pub fn send_apart(
        &self,
        node: usize,
        order: &Order,
        is_cancelled: &dyn Fn(Pulse) -> bool,
    ) -> Result<Reply, String> {
        self.exchange_apart(node, order, &[], is_cancelled)
            .map_err(|no_reply| no_reply.reason)
    }

    /// Carries out an order that takes no time. A node that does not reply is lost from then on.
    fn call(&self, node: usize, order: &Order) -> Option<Reply> {
        let started = Instant::now();
        let mut reply = self.send(node, order, &|_| false);
        if reply.is_err() && started.elapsed() < QUICK_FAILURE {
            std::thread::sleep(QUICK_FAILURE / 2);
            reply = self.send(node, order, &|_| false);
        }
        reply.map_err(|reason| self.lose(node, reason)).ok()
    }

    /// How an order's processes are doing on a node.
    pub fn inspect(&self, node: usize, token: &str) -> Option<Presence> {
        let order = Order {
            token: self.token(),
            inspects: Some(token.to_owned()),
            ..Order::default()
        };
        self.call(node, &order)?.presence
    }

    /// Ends what is left of an order on a node. A lost one is swept when the run ends.
    pub fn sweep(&self, node: usize, token: &str) {
        if self.lost(node).is_none() {
            self.call(node, &Order::sweep(token));
        }
    }

    fn remove_copy(&self) -> String {
        format!("rm -rf {}", quote(&self.programs.to_string_lossy()))
    }

    /// Ends all of the run's processes on a lost node, if it is back, and removes the programs.
    fn clean_up(&self, node: usize) {
        let mut script = String::new();
        if self.lost(node).is_some() && self.infos[node].is_some() {
            let order = serde_json::to_string(&Order::sweep(&self.run_token));
            let order = quote(&order.expect("an order has a JSON form"));
            let agent = quote(&self.programs.join("shakedown").to_string_lossy());
            script += &format!("echo {order} | {agent} agent; ");
        }
        if self.is_copy {
            script += &self.remove_copy();
        }
        if !script.is_empty() {
            run_briefly(self.shell(node, &script));
        }
    }
}

fn run_briefly(mut command: Command) {
    command.stdin(Stdio::null());
    let _ = transport::run(command, |waited| waited > CLEAN_UP_TIMEOUT);
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let mut groups = self.end_steps(|_| true);
        let mut is_alone = vec![true; self.hosts.len()];
        for nodes in &mut groups {
            nodes.retain(|&node| self.lost(node).is_none());
            for &node in &*nodes {
                is_alone[node] = false;
            }
        }
        self.each(self.hosts.len(), |node| {
            if is_alone[node] {
                self.clean_up(node);
            }
        });
        groups.retain(|nodes| self.is_copy && !nodes.is_empty());
        self.each(groups.len(), |index| {
            run_briefly(self.step_on(&groups[index], &self.remove_copy()));
        });
    }
}
