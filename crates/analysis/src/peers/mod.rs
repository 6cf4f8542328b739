//! Diagnosis with no rules and no baseline: each node, GPU and link against its peers. `docs/analysis.md` gives the method.

mod kinds;
mod outliers;
mod series;

use crate::rules::without_rank;
use crate::{Blamed, Cell, Data, Table};
use getranks::hostlist;
use record::Better;
pub use series::is_judged;
use series::{Part, Series, median};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The chance of any false alarm in a diagnosis, where the noise is normal.
const RISK: f64 = 0.01;
/// With this many nodes, a rank is compared with the same rank of the others, which sits in the same slot.
const NODES_FOR_RANKS: usize = 8;
/// A figure that this share of a kind has is missed on the rest.
const EXPECTED: f64 = 0.75;
/// Benchmarks whose ranks are not GPUs.
const OTHER_RANKS: [&str; 5] = ["cpu-", "disk-", "ib-", "tcp-", "sparkler"];
const MOST_EVIDENCE: usize = 3;

/// A part at fault.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    /// `host`, `gpu`, `rank` or `link`, or a kind that linkscan names.
    pub kind: String,
    /// Such as `n3`, `n3:5` or `n1 n5`.
    pub name: String,
    /// The node to keep jobs off, if there is one.
    pub host: Option<String>,
    /// What was measured.
    pub evidence: Vec<String>,
}

/// What a fleet's results show.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The parts at fault.
    pub suspects: Vec<Suspect>,
    /// What limits the verdict.
    pub notes: Vec<String>,
    /// The values that had enough peers to be judged.
    pub compared: usize,
    /// The kinds of node, which were judged apart.
    pub kinds: usize,
    /// The benchmarks that failed on most nodes, and so name none.
    pub failing: BTreeSet<String>,
}

impl Blamed {
    /// The part, with the others that would explain the same.
    pub fn suspect(&self, benchmark: &str) -> Suspect {
        let others = String::from_iter(
            self.or
                .iter()
                .take(MOST_EVIDENCE)
                .map(|other| format!(", or {other}")),
        );
        let (host, evidence) = (
            (self.kind == "host").then(|| self.name.clone()),
            format!("{benchmark}: {}{others}", self.evidence),
        );
        Suspect {
            kind: self.kind.clone(),
            name: self.name.clone(),
            host,
            evidence: vec![evidence],
        }
    }
}

struct Findings<'a> {
    data: &'a Data,
    suspects: BTreeMap<(String, String), Suspect>,
    failing: BTreeSet<String>,
}

impl Findings<'_> {
    fn add(&mut self, kind: &str, name: String, host: Option<String>, evidence: String) {
        let blank = Suspect {
            kind: kind.to_owned(),
            name: name.clone(),
            host,
            evidence: Vec::new(),
        };
        self.suspects
            .entry((name, kind.to_owned()))
            .or_insert(blank)
            .evidence
            .push(evidence);
    }

    fn add_part(
        &mut self,
        Part {
            node,
            partner,
            rank,
        }: Part,
        metric: &str,
        evidence: String,
    ) {
        let host = self.data.nodes[node].clone();
        let rank_kind = if OTHER_RANKS.iter().any(|start| metric.starts_with(start)) {
            "rank"
        } else {
            "gpu"
        };
        let suffix = rank.map(|rank| format!(":{rank}")).unwrap_or_default();
        match partner {
            Some(other) => self.add(
                "link",
                format!("{host} {}{suffix}", self.data.nodes[other]),
                None,
                evidence,
            ),
            None => self.add(
                if rank.is_some() { rank_kind } else { "host" },
                host.clone() + &suffix,
                Some(host),
                evidence,
            ),
        }
    }

    /// Return codes other than 0, and figures that a node lacks though its kind has them.
    fn failures(&mut self, all: &[Series], kind_of: &[usize], sizes: &[usize]) {
        let (data, mut failed) = (self.data, BTreeSet::new());
        for column in data
            .columns
            .iter()
            .filter(|column| without_rank(&column.name).ends_with("/return_code"))
        {
            let bad = Vec::from_iter(column.values.iter().filter(|entry| entry.1 != 0.0));
            let (benchmark, is_widespread) = (
                column.name.split('/').next().unwrap_or_default(),
                2 * bad.len() > column.values.len(),
            );
            self.failing
                .extend(is_widespread.then(|| benchmark.to_owned()));
            for &&(node, code) in &bad {
                if failed.insert((node, benchmark)) && !is_widespread {
                    self.add_part(
                        Part {
                            node,
                            partner: None,
                            rank: None,
                        },
                        "",
                        format!("{} is {code}", column.name),
                    );
                }
            }
        }
        let rates = all
            .iter()
            .filter(|series| series.name.ends_with("_success_rate"));
        let (refused, reached): (Vec<_>, Vec<_>) =
            rates.partition(|series| series.values.iter().all(|entry| entry.1 == 0.0));
        self.failing.extend(
            refused
                .first()
                .filter(|_| refused.len() > reached.len())
                .map(|series| series.benchmark().to_owned()),
        );
        // Each node tries only some peers, and names its figures after them.
        for series in all.iter().filter(|series| !series.name.starts_with("tcp-")) {
            let mut holders = BTreeMap::<_, Vec<usize>>::new();
            series
                .values
                .iter()
                .filter(|entry| entry.0.partner.is_none())
                .for_each(|(part, _)| {
                    holders
                        .entry((kind_of[part.node], part.rank))
                        .or_default()
                        .push(part.node)
                });
            for ((kind, rank), nodes) in holders
                .into_iter()
                .filter(|((kind, _), nodes)| nodes.len() as f64 >= EXPECTED * sizes[*kind] as f64)
            {
                for node in (0..kind_of.len())
                    .filter(|&node| kind_of[node] == kind && nodes.binary_search(&node).is_err())
                {
                    let excuses = data
                        .notes
                        .as_ref()
                        .and_then(|notes| notes.skipped.get(&data.nodes[node]));
                    if !excuses
                        .is_some_and(|names| names.iter().any(|name| name == series.benchmark()))
                        && failed.insert((node, series.benchmark()))
                    {
                        let name = series.name.clone()
                            + &rank.map(|rank| format!(":{rank}")).unwrap_or_default();
                        self.add_part(
                            Part {
                                node,
                                partner: None,
                                rank: None,
                            },
                            "",
                            format!("{name} is missing, and {} peers have it", nodes.len()),
                        );
                    }
                }
            }
        }
    }

    /// Compares one set of peers. A host that is in most of its slow links takes the blame for them.
    fn compare(&mut self, series: &Series, mut peers: Vec<(Part, f64)>, floor: f64, risk: f64) {
        let sign = if series.better == Better::Higher {
            1.0
        } else {
            -1.0
        };
        peers.sort_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)));
        let (slow, rest) = peers.split_at(outliers::count(
            &Vec::from_iter(peers.iter().map(|peer| series.goodness(peer.1))),
            floor,
            risk,
        ));
        let usual = rest[rest.len() / 2].1;
        let against = |value: f64| {
            let change = if usual > 0.0 {
                format!(
                    "{:.0}% {} ",
                    100.0 * (value / usual - 1.0).abs(),
                    if value < usual { "below" } else { "above" }
                )
            } else {
                "unlike ".to_owned()
            };
            let [value, usual] = [value, usual].map(|value| crate::rounded(value, 3));
            format!(
                "{} is {change}its {} peers ({value} against {usual}{})",
                series.name,
                rest.len(),
                format!(" {}", series.unit).trim_end()
            )
        };

        let mut links = HashMap::<(usize, Option<u32>), (Vec<f64>, usize)>::new();
        let ends = |part: &Part| {
            part.partner
                .map(|other| [part.node, other].map(|node| (node, part.rank)))
                .into_iter()
                .flatten()
        };
        slow.iter().for_each(|(part, value)| {
            ends(part).for_each(|end| links.entry(end).or_default().0.push(*value))
        });
        for end in peers.iter().flat_map(|peer| ends(&peer.0)) {
            links.entry(end).and_modify(|(_, all)| *all += 1);
        }
        links.retain(|_, (slow, all)| slow.len() > 1 && 2 * slow.len() > *all);
        for (&(node, rank), (values, all)) in &mut links {
            self.add_part(
                Part {
                    node,
                    partner: None,
                    rank,
                },
                &series.name,
                format!(
                    "in {} of {all} pairs, {}",
                    values.len(),
                    against(median(values))
                ),
            );
        }
        for &(part, value) in slow
            .iter()
            .filter(|(part, _)| !ends(part).any(|end| links.contains_key(&end)))
        {
            self.add_part(part, &series.name, against(value));
        }
    }
}

/// Finds the suspects. One is more than `tolerance` on the bad side of its peers.
pub fn diagnose(data: &Data, tolerance: f64) -> Verdict {
    let (all, floor) = (series::all(data), |better| {
        if better == Better::Higher {
            -(1.0 - tolerance).ln()
        } else {
            tolerance.ln_1p()
        }
    });
    let (kinds, mut kind_of) = (
        kinds::find(data, &all, floor(Better::Higher)),
        vec![0; data.nodes.len()],
    );
    kinds
        .iter()
        .enumerate()
        .for_each(|(kind, nodes)| nodes.iter().for_each(|&node| kind_of[node] = kind));
    let sizes = Vec::from_iter(kinds.iter().map(Vec::len));

    let mut sets = Vec::new();
    for series in &all {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for &(part, value) in &series.values {
            let (kind, other) = (kind_of[part.node], part.partner.map(|node| kind_of[node]));
            by_place
                .entry((
                    kind,
                    other,
                    part.rank.filter(|_| sizes[kind] >= NODES_FOR_RANKS),
                ))
                .or_default()
                .push((part, value));
        }
        sets.extend(
            by_place
                .into_values()
                .filter(|peers| peers.len() > outliers::LEAST_PEERS)
                .map(|peers| (series, peers)),
        );
    }
    let compared: usize = sets.iter().map(|(_, peers)| peers.len()).sum();
    let mut findings = Findings {
        data,
        suspects: BTreeMap::new(),
        failing: BTreeSet::new(),
    };
    for blamed in data.notes.iter().flat_map(|notes| &notes.suspects) {
        let Suspect {
            kind,
            name,
            host,
            evidence,
        } = blamed.suspect(&blamed.benchmark);
        findings.add(&kind, name, host, evidence.concat());
    }
    findings.failures(&all, &kind_of, &sizes);
    sets.into_iter().for_each(|(series, peers)| {
        findings.compare(series, peers, floor(series.better), RISK / compared as f64)
    });

    let hosts = |nodes: &Vec<usize>| hostlist::brief(nodes.iter().map(|&node| &data.nodes[node]));
    let mut notes = Vec::from_iter((kinds.len() > 1).then(|| {
        format!(
            "{} kinds of node, each compared with its own: {}",
            kinds.len(),
            Vec::from_iter(kinds.iter().map(hosts)).join("; ")
        )
    }));
    notes.extend((compared == 0).then(|| {
        format!(
            "nothing was compared: no figure came from {} nodes, GPUs or links of one kind",
            outliers::LEAST_PEERS + 1
        )
    }));
    let Findings {
        suspects, failing, ..
    } = findings;
    let explains = |name: &String| {
        data.notes
            .iter()
            .flat_map(|notes| &notes.suspects)
            .any(|blamed| blamed.benchmark == *name)
    };
    notes.extend(
        failing
            .iter()
            .filter(|name| !explains(name))
            .map(|benchmark| {
                format!("{benchmark} failed on most nodes, which names no one of them")
            }),
    );
    Verdict {
        suspects: suspects.into_values().collect(),
        notes,
        compared,
        kinds: kinds.len(),
        failing,
    }
}

impl Verdict {
    /// Whether nothing is wrong.
    pub fn is_clean(&self) -> bool {
        self.suspects.is_empty() && self.failing.is_empty()
    }

    /// The start of a command that keeps a job off the suspects' hosts, if there are any.
    pub fn exclude_command(&self) -> Option<String> {
        let hosts = hostlist::fold(BTreeSet::from_iter(
            self.suspects
                .iter()
                .filter_map(|suspect| suspect.host.as_deref()),
        ));
        // People paste this as Slurm's manual writes it, with bare brackets.
        let is_plain = hosts
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.,[]".contains(c));
        let word = if is_plain {
            hosts.as_str().into()
        } else {
            shlex::try_quote(&hosts).ok()?
        };
        (!hosts.is_empty()).then(|| format!("sbatch --exclude={word}"))
    }

    /// A row for each suspect, under the columns of a diagnosis by rules.
    pub fn table(&self) -> Table {
        let row = |suspect: &Suspect| {
            [
                suspect.name.clone(),
                suspect.kind.clone(),
                suspect.evidence.join("; "),
            ]
            .map(Cell::Text)
            .to_vec()
        };
        Table {
            rows: self.suspects.iter().map(row).collect(),
            ..Table::new("Not Accept", ["index", "Category", "Defective Details"])
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.notes
            .iter()
            .try_for_each(|note| writeln!(out, "# {note}"))?;
        for Suspect {
            kind,
            name,
            evidence,
            ..
        } in &self.suspects
        {
            let more = evidence
                .len()
                .checked_sub(MOST_EVIDENCE)
                .filter(|&more| more > 0)
                .map(|more| format!("; and {more} more"));
            writeln!(
                out,
                "SUSPECT {kind} {name}: {}{}",
                evidence[..evidence.len().min(MOST_EVIDENCE)].join("; "),
                more.unwrap_or_default()
            )?;
        }
        let last = self
            .exclude_command()
            .or(self.suspects.is_empty().then(|| "No suspects".to_owned()));
        last.iter().try_for_each(|line| writeln!(out, "{line}"))
    }
}
