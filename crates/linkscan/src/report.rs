//! A scan's lines and record.

use getranks::hostlist;
use harness::Root;
use linkscan::{Diagnosis, Groups, Peers, Scan, Suspect};
use record::{Better, Fields, Measurement, fields, json};

const MOST_ALTERNATIVES: usize = 3;

/// Puts the figures so far in the record, with the nodes in the order of the topology or else of their groups.
pub fn record_figures(root: &mut Root, scan: &Scan, groups: Option<&Groups>) {
    let topology = root.site.topology();
    let order = groups
        .filter(|_| !topology.is_known())
        .map_or_else(|| topology.fabric.hosts_by_locality(), Groups::order);
    let map = scan.map(&order, root.layout().hosts());
    root.record
        .details
        .extend(fields! {"rounds": scan.rounds(), "map": map});
}

fn usual(root: &mut Root, peers: &Peers, bytes: usize) {
    let case = peers
        .hops
        .map_or("All pairs".to_owned(), |hops| format!("Hops {hops}"));
    root.line(format_args!(
        "{case}: pairs {}, latency {:.4} us, bandwidth {:.4} GB/s",
        peers.pairs, peers.latency_us, peers.gbytes_per_s
    ));
    for (metric, unit, better, value, params) in [
        (
            "latency",
            "us",
            Better::Lower,
            peers.latency_us,
            Fields::new(),
        ),
        (
            "bandwidth",
            "GB/s",
            Better::Higher,
            peers.gbytes_per_s,
            fields! {"size": bytes},
        ),
    ] {
        let (case, metric, unit, details) = (
            case.clone(),
            metric.to_owned(),
            unit.to_owned(),
            fields! {"pairs": peers.pairs},
        );
        root.record.results.push(Measurement {
            case,
            metric,
            unit,
            better,
            params,
            value,
            hosts: Vec::new(),
            stats: None,
            details,
        });
    }
}

fn line(
    Suspect {
        kind,
        name,
        evidence,
        or,
    }: &Suspect,
) -> String {
    let mut others = Vec::from_iter(
        or.iter()
            .take(MOST_ALTERNATIVES)
            .map(|other| format!(" or {other}")),
    );
    others.extend(
        (or.len() > MOST_ALTERNATIVES)
            .then(|| format!(" or {} more alike", or.len() - MOST_ALTERNATIVES)),
    );
    format!("SUSPECT {kind} {name}{}: {evidence}", others.concat())
}

/// Prints and records what a scan shows.
pub fn publish(root: &mut Root, scan: &Scan, diagnosis: &Diagnosis, bytes: usize) {
    let hosts = root.layout().hosts().to_vec();
    record_figures(root, scan, diagnosis.groups.as_ref());
    if let Some(groups) = &diagnosis.groups {
        let lists = groups.host_lists(&hosts);
        let more = if lists.len() > 8 { " ..." } else { "" };
        root.note(format_args!(
            "the figures show {} groups: {}{more}",
            lists.len(),
            lists[..lists.len().min(8)].join(" ")
        ));
        root.record
            .details
            .insert("groups".to_owned(), json!(lists));
    }
    diagnosis
        .peers
        .iter()
        .for_each(|peers| usual(root, peers, bytes));

    let suspects = &diagnosis.suspects;
    suspects.iter().for_each(|suspect| root.line(line(suspect)));
    let slow_hosts = hostlist::fold(
        suspects
            .iter()
            .filter(|suspect| suspect.kind == "host")
            .map(|suspect| &suspect.name),
    );
    if suspects.is_empty() {
        root.line("No suspects");
    } else if !slow_hosts.is_empty() {
        root.note(format_args!("sbatch --exclude={slow_hosts}"));
    }
    root.record
        .details
        .insert("suspects".to_owned(), json!(suspects));
    root.check(
        "payload",
        scan.corrupt
            .first()
            .map(|&[a, b]| format!("wrong data arrived between {} and {}", hosts[a], hosts[b])),
    );
    root.record.check("suspects", suspects.first().map(line));
}
