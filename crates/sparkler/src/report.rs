//! The original's lines, and the record behind them.

use crate::Problem;
use crate::select::Selected;
use harness::Root;
use record::{Better, Fields, Measurement, fields, json};
use serde::{Deserialize, Serialize};

/// A rank is named when its rate is below this share of its peers', and has cost this many seconds.
const SLOW_SHARE: f64 = 0.9;
const SLOW_SECONDS: f64 = 0.25;

/// What one rank did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    host: String,
    model: String,
    unit: Option<String>,
    pub products: u64,
    /// The time of its own products.
    pub own_seconds: f64,
    /// The time between the barriers around everybody's.
    pub gemm_seconds: f64,
    pub total_seconds: f64,
    pub hash: u64,
    pub expected_hash: u64,
    pub fault: Option<String>,
}

impl Account {
    pub fn new(host: String, selected: &Selected) -> Self {
        Self {
            host,
            model: selected.model.clone(),
            unit: selected.unit.clone(),
            ..Self::default()
        }
    }

    fn name(&self, rank: usize) -> String {
        format!(
            "rank {rank} on {}{}",
            self.host,
            self.unit
                .as_ref()
                .map_or(String::new(), |unit| format!(", {unit}"))
        )
    }

    fn seconds_each(&self) -> f64 {
        self.own_seconds / self.products as f64
    }

    fn fields(&self, rank: usize) -> Fields {
        fields! {"rank": rank, "host": self.host, "device": self.model, "gpu": self.unit}
    }
}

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
    root.record
        .details
        .insert("method".to_owned(), json!(selected.method));
    root.line(format_args!(
        "num_vector {vectors} num_field {fields} num_iterations {iterations} num_proc {ranks}"
    ));
}

/// Names every rank whose product failed.
pub fn faults(root: &mut Root, accounts: &[Account]) {
    let mut ranks = Vec::new();
    for (rank, account) in accounts.iter().enumerate() {
        root.check(
            "entries",
            account
                .fault
                .as_ref()
                .map(|fault| format!("{}: {fault}", account.name(rank))),
        );
        ranks.push(Fields::from_iter(
            account
                .fields(rank)
                .into_iter()
                .chain(fields! {"fault": account.fault}),
        ));
    }
    root.record.details.insert("ranks".to_owned(), json!(ranks));
}

fn rate(root: &Root, problem: &Problem, case: &str, operations: f64, seconds: f64) -> Measurement {
    Measurement {
        case: case.to_owned(),
        metric: "rate".to_owned(),
        unit: "TF/s".to_owned(),
        better: Better::Higher,
        params: fields! {"num_vector": problem.vectors, "num_field": problem.fields, "num_iterations": problem.iterations},
        value: operations / 1e12 / seconds,
        hosts: root.layout().hosts().to_vec(),
        stats: None,
        details: fields! {"method": root.record.details["method"], "tera_operations": operations / 1e12, "gemm_seconds": seconds},
    }
}

pub fn result(root: &mut Root, problem: &Problem, accounts: &[Account]) {
    let longest = |seconds: fn(&Account) -> f64| accounts.iter().map(seconds).fold(1e-9, f64::max);
    let (gemm, total) = (
        longest(|account| account.gemm_seconds),
        longest(|account| account.total_seconds),
    );
    let hash = accounts
        .iter()
        .map(|account| account.hash)
        .fold(0, u64::wrapping_add);
    let mut figure = rate(root, problem, "GEMM", problem.operations(), gemm);
    figure
        .details
        .insert("total_seconds".to_owned(), json!(total));
    root.publish(figure, |figure| {
        let tera = problem.operations() / 1e12;
        format!(
            "TF {tera:.3} GEMM sec {gemm:.3} GEMM TF/sec {:.3} total sec {total:.3} hash {hash}",
            figure.value
        )
    });

    root.check("entries", None);
    let (mut ranks, slow) = (Vec::new(), slow_ranks(accounts));
    for (rank, account) in accounts.iter().enumerate() {
        let wrong = || {
            format!(
                "{}: its part is {}, not {}",
                account.name(rank),
                account.hash,
                account.expected_hash
            )
        };
        root.check("hash", (account.hash != account.expected_hash).then(wrong));
        root.warn(slow[rank].map(|share| {
            let (name, percent) = (account.name(rank), 100.0 * share);
            format!("{name} ran at {percent:.0}% of its peers' rate, and all wait for it; check its clocks, cooling and other users")
        }));
        let own = fields! {"rate": problem.product_operations() / 1e12 / account.seconds_each(), "slow": slow[rank].is_some()};
        ranks.push(Fields::from_iter(
            account.fields(rank).into_iter().chain(own),
        ));
    }
    root.record
        .details
        .extend(fields! {"hash": hash.to_string(), "ranks": ranks});
}

/// For each rank that is slow beside the others of its model, its rate as a share of their median.
fn slow_ranks(accounts: &[Account]) -> Vec<Option<f64>> {
    let mut by_model = std::collections::BTreeMap::<&str, Vec<f64>>::new();
    accounts.iter().for_each(|account| {
        by_model
            .entry(&account.model)
            .or_default()
            .push(account.seconds_each())
    });
    by_model
        .values_mut()
        .for_each(|times| times.sort_by(f64::total_cmp));
    let slow = |account: &Account| {
        let times = &by_model[account.model.as_str()];
        let share = times[(times.len() - 1) / 2] / account.seconds_each();
        (share < SLOW_SHARE && account.own_seconds * (1.0 - share) > SLOW_SECONDS).then_some(share)
    };
    accounts.iter().map(slow).collect()
}

/// Reports the rate on dense panels, from each rank's seconds for a product.
pub fn dense(root: &mut Root, problem: &Problem, seconds: Vec<Option<f64>>) {
    let Some(slowest) = seconds
        .into_iter()
        .try_fold(1e-9, |most, seconds| Some(f64::max(most, seconds?)))
    else {
        return;
    };
    let figure = rate(
        root,
        problem,
        "Dense",
        problem.ranks as f64 * problem.product_operations(),
        slowest,
    );
    root.tell(format_args!(
        "on random dense panels, with every rank at work: {:.3} TF/sec",
        figure.value
    ));
    root.record.results.push(figure);
}
