//! The original's lines, and the record behind them.

use crate::Problem;
use crate::declaration::RATE;
use crate::select::Selected;
use base::stats::{self, Pick};
use harness::Root;
use itertools::Itertools;
use record::{Fields, Measurement, fields};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A rank is named when its rate is below this share of its peers', and has cost this many seconds.
const SLOW_SHARE: f64 = 0.9;
const SLOW_SECONDS: f64 = 0.25;

/// What one rank did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    host: String,
    /// What it computes on. Ranks with the same model are peers.
    model: String,
    /// The number and address of its GPU, if it has one.
    gpu: Option<String>,
    /// The number of its own products.
    products: u64,
    /// The time of its own products.
    own_seconds: f64,
    /// The time between the barriers around everybody's products.
    pub gemm_seconds: f64,
    pub total_seconds: f64,
    /// Its part of the hash.
    hash: u64,
    pub expected_hash: u64,
    /// What went wrong in its last step.
    pub fault: Option<String>,
}

impl Account {
    pub fn new(host: String, selected: &Selected) -> Self {
        Self {
            host,
            model: selected.model.clone(),
            gpu: selected.gpu.clone(),
            ..Self::default()
        }
    }

    /// Counts a product whose entries were right.
    pub fn add_product(&mut self, hash: u64, seconds: f64) {
        self.hash = self.hash.wrapping_add(hash);
        self.own_seconds += seconds;
        self.products += 1;
    }

    fn name(&self, rank: usize) -> String {
        match &self.gpu {
            Some(gpu) => format!("rank {rank} on {}, {gpu}", self.host),
            None => format!("rank {rank} on {}", self.host),
        }
    }

    fn seconds_each(&self) -> f64 {
        self.own_seconds / self.products as f64
    }

    /// The start of its entry in the record's `ranks`.
    fn fields(&self, rank: usize) -> Fields {
        fields! {"rank": rank, "host": self.host, "device": self.model, "gpu": self.gpu}
    }
}

/// Prints the original's first line, and names the method.
pub fn header(root: &mut Root, problem: &Problem, selected: &Selected) {
    let Problem {
        vectors,
        fields,
        iterations,
        ranks,
    } = problem;
    root.tell(format_args!(
        "method {}, on {}",
        selected.method, selected.model
    ));
    root.record.set_method(&selected.method);
    root.line(format_args!(
        "num_vector {vectors} num_field {fields} num_iterations {iterations} num_proc {ranks}"
    ));
}

/// Names every rank whose product failed.
pub fn faults(root: &mut Root, accounts: &[Account]) {
    let mut ranks = Vec::new();
    for (rank, account) in accounts.iter().enumerate() {
        let failure = account
            .fault
            .as_ref()
            .map(|fault| format!("{}: {fault}", account.name(rank)));
        root.check("entries", failure);
        let mut entry = account.fields(rank);
        entry.extend(fields! {"fault": account.fault});
        ranks.push(entry);
    }
    root.record.set_detail("ranks", ranks);
}

/// Work that was timed.
struct Work {
    case: &'static str,
    operations: f64,
    seconds: f64,
}

fn rate(root: &Root, problem: &Problem, method: &str, work: Work) -> Measurement {
    let tera_operations = work.operations / 1e12;
    let mut figure = RATE.measured(work.case, tera_operations / work.seconds);
    figure.params = fields! {
        "num_vector": problem.vectors,
        "num_field": problem.fields,
        "num_iterations": problem.iterations,
    };
    figure.hosts = root.layout().hosts().to_vec();
    figure.details = fields! {
        "method": method,
        "tera_operations": tera_operations,
        "gemm_seconds": work.seconds,
    };
    // The problem's sizes stay out of the summary's name.
    figure.add_to_summary(&format!("{}_rate", work.case.to_lowercase()), figure.value);
    figure
}

/// Prints the original's last line, and records the run and each rank's part in it.
pub fn result(root: &mut Root, problem: &Problem, method: &str, accounts: &[Account]) {
    let mut gemm_seconds: f64 = 1e-9;
    let mut total_seconds: f64 = 1e-9;
    let mut hash: u64 = 0;
    for account in accounts {
        gemm_seconds = gemm_seconds.max(account.gemm_seconds);
        total_seconds = total_seconds.max(account.total_seconds);
        hash = hash.wrapping_add(account.hash);
    }
    let work = Work {
        case: "GEMM",
        operations: problem.operations(),
        seconds: gemm_seconds,
    };
    let mut figure = rate(root, problem, method, work);
    figure
        .details
        .extend(fields! {"total_seconds": total_seconds});
    root.publish(figure, |figure| {
        format!(
            "TF {:.3} GEMM sec {gemm_seconds:.3} GEMM TF/sec {:.3} total sec {total_seconds:.3} \
             hash {hash}",
            problem.operations() / 1e12,
            figure.value
        )
    });

    root.check("entries", None);
    let ranks = judge_ranks(root, problem, accounts);
    root.record.set_detail("hash", hash.to_string());
    root.record.set_detail("ranks", ranks);
}

/// Checks each rank's hash, warns of the slow ones, and returns their entries for the record.
fn judge_ranks(root: &mut Root, problem: &Problem, accounts: &[Account]) -> Vec<Fields> {
    let usual_seconds = median_seconds_of_models(accounts);
    let mut entries = Vec::new();
    for (rank, account) in accounts.iter().enumerate() {
        let name = account.name(rank);
        let mut failure = None;
        if account.hash != account.expected_hash {
            failure = Some(format!(
                "{name}: its part is {}, not {}",
                account.hash, account.expected_hash
            ));
        }
        root.check("hash", failure);

        let share = usual_seconds[account.model.as_str()] / account.seconds_each();
        let lost_seconds = account.own_seconds * (1.0 - share);
        let is_slow = share < SLOW_SHARE && lost_seconds > SLOW_SECONDS;
        if is_slow {
            root.warn(format!(
                "{name} ran at {:.0}% of its peers' rate, and all wait for it; check its clocks, \
                 cooling and other users",
                100.0 * share
            ));
        }

        let rate = problem.product_operations() / 1e12 / account.seconds_each();
        let mut entry = account.fields(rank);
        entry.extend(fields! {"rate": rate, "slow": is_slow});
        entries.push(entry);
    }
    entries
}

/// For each model of device, the median of its ranks' seconds for a product.
fn median_seconds_of_models(accounts: &[Account]) -> HashMap<&str, f64> {
    let times_of_model = accounts
        .iter()
        .map(|account| (account.model.as_str(), account.seconds_each()))
        .into_group_map();
    let mut medians = HashMap::new();
    for (model, times) in times_of_model {
        let median = stats::median(times, Pick::Lower).expect("a model has a rank");
        medians.insert(model, median);
    }
    medians
}

/// Reports the rate on dense panels, from each rank's seconds for a product. There is none if a
/// rank failed.
pub fn dense(root: &mut Root, problem: &Problem, method: &str, seconds_of_rank: &[Option<f64>]) {
    if seconds_of_rank.contains(&None) {
        return;
    }
    let slowest = seconds_of_rank
        .iter()
        .flatten()
        .copied()
        .fold(1e-9, f64::max);
    let work = Work {
        case: "Dense",
        operations: problem.ranks as f64 * problem.product_operations(),
        seconds: slowest,
    };
    let figure = rate(root, problem, method, work);
    root.tell(format_args!(
        "on random dense panels, with every rank at work: {:.3} TF/sec",
        figure.value
    ));
    root.record.results.push(figure);
}
