//! A scan's lines and record.

use crate::declaration::LOADED_BANDWIDTH;
use crate::probe::Messages;
use declare::figure::{BANDWIDTH, LATENCY};
use getranks::hostlist;
use harness::Root;
use itertools::Itertools;
use linkscan::{Coverage, Diagnosis, Pair, Peers, Request, Scan};
use record::{Fault, Fields, Part, Suspect, fields};

const GROUPS_SHOWN: usize = 8;

pub fn introduce(root: &mut Root, request: &Request, messages: Messages) {
    let nodes = request.hosts.len();
    let all = getranks::rounds::count(nodes);
    let rounds = match request.most_rounds {
        _ if request.is_of_all_pairs() => format!("{all} of {all} rounds"),
        Some(most) => format!("{most} of {all} rounds"),
        None => "rounds that cover the cables".to_owned(),
    };
    root.note(format_args!("{nodes} nodes, {rounds}, {messages}"));
    warn_of_few_nodes(root);
}

pub fn warn_of_few_nodes(root: &mut Root) {
    if root.layout().nodes() < 3 {
        root.warn("it takes 3 nodes to tell which host is slow".to_owned());
    }
}

/// Puts the figures so far in the record.
pub fn record_progress(root: &mut Root, scan: &Scan) {
    root.record.set_detail("rounds", scan.rounds());
    root.record.set_detail("check_rounds", scan.check_rounds());
    root.record.set_pair_map(&scan.map());
}

/// Names the pairs that have stalled, and saves the finished rounds. Nothing can be confirmed now,
/// so nothing else is blamed.
pub fn stall(root: &mut Root, scan: &Scan, pairs: &[Pair], seconds: u64) {
    let evidence = if scan.is_checking() {
        format!("stalled for {seconds} s when measured again")
    } else {
        format!("stalled for {seconds} s in round {}", scan.rounds() + 1)
    };
    let hosts = root.layout().hosts();
    let mut suspects = Vec::new();
    for &[a, b] in pairs {
        let suspect = Suspect::new(Part::pair(&hosts[a], &hosts[b]), evidence.clone());
        suspects.push(suspect.with_fault(Fault::Unexplained));
    }
    record_progress(root, scan);
    publish_suspects(root, corrupt_hosts(root, scan), &suspects);
    root.save_unfinished(&evidence);
}

/// Prints and records what a scan shows.
pub fn publish(root: &mut Root, request: &Request, diagnosis: &Diagnosis, messages: Messages) {
    let scan = &diagnosis.scan;
    record_progress(root, scan);
    if let Some(groups) = scan.groups() {
        let lists = groups.host_lists(request.hosts);
        let mut shown = lists[..lists.len().min(GROUPS_SHOWN)].join(" ");
        if lists.len() > GROUPS_SHOWN {
            shown += " ...";
        }
        let count = lists.len();
        root.note(format_args!("the figures show {count} groups: {shown}"));
        root.record.set_detail("groups", lists);
    }

    for peers in &diagnosis.peers {
        publish_peers(root, peers, messages);
    }
    // A partial scan with no topology always has these figures, whether or not it finds groups. In
    // such a machine most pairs are far apart.
    if request.declared.is_none()
        && !request.is_of_all_pairs()
        && let [_, .., far] = &diagnosis.peers[..]
    {
        let mut all = far.clone();
        all.hops = None;
        publish_peers(root, &all, messages);
    }

    publish_coverage(root, request, diagnosis);
    publish_suspects(root, corrupt_hosts(root, scan), &diagnosis.suspects);
    conclude(
        root,
        diagnosis.unsettled_pairs,
        diagnosis.suspects.is_empty(),
    );
}

/// The last line, if it is no suspect's.
pub fn conclude(root: &mut Root, unsettled_pairs: usize, is_clear: bool) {
    if unsettled_pairs > 0 {
        let why = format!(
            "{unsettled_pairs} pairs were slow beside others, and there was no time to measure them \
             alone"
        );
        root.verdict(format_args!("Cannot tell: {why}"));
        root.check("settled", Some(why + "; give a truer --topology"));
    } else if is_clear {
        if root.layout().nodes() < 3 {
            root.note("one pair has no peers, so a slow link cannot be told: add a third node");
        }
        root.verdict("No suspects");
    }
}

pub fn publish_peers(root: &mut Root, peers: &Peers, messages: Messages) {
    let case = match peers.hops {
        Some(hops) => format!("Hops {hops}"),
        None => "All pairs".to_owned(),
    };
    publish_case(root, &case, peers, messages);
}

pub fn publish_case(root: &mut Root, case: &str, peers: &Peers, messages: Messages) {
    root.line(format_args!(
        "{case}: pairs {}, latency {:.4} us, bandwidth {:.4} GB/s",
        peers.pairs, peers.latency_us, peers.gbytes_per_s
    ));
    let mut latency = LATENCY.measured(case, peers.latency_us);
    let mut bandwidth = BANDWIDTH.measured(case, peers.gbytes_per_s);
    bandwidth.params = messages.params();
    latency.details = fields! {"pairs": peers.pairs};
    bandwidth.details = latency.details.clone();
    root.record.results.extend([latency, bandwidth]);

    if let Some(rate) = peers.loaded_gbytes_per_s {
        root.note_beside_line(format_args!(
            "while every node has a partner, such a pair gets {rate:.4} GB/s"
        ));
        let mut loaded = LOADED_BANDWIDTH.measured(case, rate);
        loaded.params = messages.params();
        root.record.results.push(loaded);
    }
}

pub fn coverage_text(coverage: &Coverage, rounds: usize, hosts: usize) -> String {
    let mut text = format!(
        "coverage after {rounds} rounds: {} of {hosts} hosts' cables",
        coverage.hosts
    );
    if coverage.cables > 0 {
        // It is rounded down, so that 100% means all.
        let percent = (1000.0 * coverage.crossed + 1e-6).floor() / 10.0;
        let how_sure = if coverage.is_counted { "" } else { "probably " };
        let which = if coverage.is_assumed {
            format!(
                "cables between switches, if there are up to {}",
                coverage.cables
            )
        } else {
            format!("{} cables between switches", coverage.cables)
        };
        text += &format!(", and {how_sure}{percent}% of the {which}");
    }
    text
}

pub fn coverage_fields(coverage: &Coverage) -> Fields {
    let mut detail = fields! {"hosts": coverage.hosts};
    if coverage.cables > 0 {
        detail.extend(fields! {
            "cables": coverage.cables, "crossed": coverage.crossed, "counted": coverage.is_counted
        });
    }
    detail
}

pub fn caution_of_noise(root: &mut Root, margin: f64, tolerance: f64) {
    if margin > tolerance {
        root.caution(Some(format!(
            "the figures are so noisy that only a part {:.0}% below its peers would show",
            100.0 * margin
        )));
    }
}

/// Says what was crossed, and how large a fault had to be.
fn publish_coverage(root: &mut Root, request: &Request, diagnosis: &Diagnosis) {
    let coverage = &diagnosis.coverage;
    root.note(coverage_text(
        coverage,
        diagnosis.scan.rounds(),
        request.hosts.len(),
    ));
    if coverage.has_unknown_part && !request.is_of_all_pairs() {
        root.note("how many cables between switches were crossed is not known; give a --topology");
    }
    if diagnosis.loaded_leaves > 0 {
        let leaves = diagnosis.loaded_leaves;
        root.note(format_args!("{leaves} leaves were compared under load"));
    }
    caution_of_noise(root, diagnosis.margin, request.tolerance);
    let mut detail = coverage_fields(coverage);
    detail.extend(fields! {"loaded_leaves": diagnosis.loaded_leaves});
    root.record.set_detail("coverage", detail);
}

fn corrupt_hosts(root: &Root, scan: &Scan) -> Option<[String; 2]> {
    Some(
        scan.corrupt_pair()?
            .map(|host| root.layout().hosts()[host].clone()),
    )
}

/// `corrupt` names a pair between which wrong data arrived.
pub fn publish_suspects(root: &mut Root, corrupt: Option<[String; 2]>, suspects: &[Suspect]) {
    for suspect in suspects {
        root.verdict(suspect.line());
    }
    let slow_hosts = hostlist::fold(
        suspects
            .iter()
            .filter_map(Suspect::node_to_exclude)
            .unique(),
    );
    if !slow_hosts.is_empty() {
        root.note(launch::slurm::exclude_command(&slow_hosts));
    }
    let wrong_data = corrupt.map(|[a, b]| format!("wrong data arrived between {a} and {b}"));
    root.check("payload", wrong_data);
    root.record.set_suspects(suspects);
}
