//! Real clusters' figures for all pairs, played back through the scan. Nobody labelled their
//! faults, so the tests hold the blame to what can be counted in the files.

use itertools::Itertools;
use linkscan::{Bench, Diagnosis, Figures, Pair, Request, Scan};
use record::{Part, Suspect};
use std::collections::BTreeMap;

/// By sender and receiver: µs and GB/s.
struct Recording(BTreeMap<Pair, [f64; 2]>);

impl Bench for Recording {
    fn measure(&mut self, pairs: &[Pair], _: &Scan) -> Vec<Figures> {
        let figures = |&[a, b]: &Pair| Figures {
            latency_us: self.0[&[a, b]][0],
            gbytes_per_s: [self.0[&[a, b]][1], self.0[&[b, a]][1]],
            is_corrupt: false,
        };
        pairs.iter().map(figures).collect()
    }
}

impl Recording {
    fn scan<'a>(&mut self, hosts: &'a [String], all_pairs: bool) -> Diagnosis<'a> {
        let request = Request {
            hosts,
            declared: None,
            tolerance: 0.15,
            most_rounds: None,
            all_pairs,
        };
        linkscan::scan(request, self)
    }
}

fn read(name: &str) -> Option<String> {
    let path = testkit::in_corpus(&format!("fleets/{name}"))?;
    Some(std::fs::read_to_string(path).unwrap())
}

#[test]
fn a_healthy_infiniband_cluster_names_nobody_until_a_host_is_slowed() {
    let Some(text) = read("all-pairs-56-nodes.txt") else {
        return;
    };
    let mut recording = Recording(BTreeMap::new());
    for line in text.lines() {
        let numbers = line
            .split(',')
            .filter_map(|word| word.trim().parse::<f64>().ok());
        if let Some([from, to, us, megabytes]) = numbers.collect_array() {
            recording
                .0
                .insert([from as usize, to as usize], [us, megabytes / 1e3]);
        }
    }
    assert_eq!(recording.0.len(), 56 * 55);
    let hosts: Vec<String> = (0..56).map(|host| format!("n{host}")).collect();
    for all_pairs in [false, true] {
        let diagnosis = recording.scan(&hosts, all_pairs);
        assert_eq!(diagnosis.suspects, []);
        assert!((12.0..12.1).contains(&diagnosis.peers[0].gbytes_per_s));
    }

    for (pair, figures) in &mut recording.0 {
        if pair.contains(&17) {
            figures[1] *= 0.8;
        }
    }
    let suspects = recording.scan(&hosts, false).suspects;
    assert_eq!(
        suspects.iter().map(Suspect::title).collect_vec(),
        ["host n17"]
    );
}

/// One test at one number of GPUs. It has no latencies. The five pairs that it lacks get the median.
fn nccl(text: &str, test: &str, gpus: &str) -> Recording {
    let mut rates = BTreeMap::new();
    for line in text.lines() {
        let fields: Vec<&str> = line.split(',').collect();
        if fields[1] == test && fields[3] == gpus {
            let numbers = fields[0].split("cnode2-").skip(1);
            let pair = numbers.map(|rest| rest[..3].parse::<usize>().unwrap() - 1);
            if let Ok(rate) = fields[fields.len() - 2].parse::<f64>() {
                rates.insert(pair.collect_array::<2>().unwrap(), rate);
            }
        }
    }
    assert_eq!(rates.len(), 131);
    let median = base::stats::median(rates.values().copied(), base::stats::Pick::Upper).unwrap();
    let mut recording = Recording(BTreeMap::new());
    for [a, b] in (0..17).array_combinations() {
        let figures = [1.0, rates.get(&[a, b]).copied().unwrap_or(median)];
        recording.0.extend([([a, b], figures), ([b, a], figures)]);
    }
    recording
}

fn gpu_hosts() -> Vec<String> {
    (1..=17).map(|host| format!("cnode2-{host:03}")).collect()
}

/// 27 pairs run at less than half the usual rate, and 11 of them are one host's.
#[test]
fn each_slow_pair_of_a_gpu_cluster_is_put_down_to_its_host_or_named() {
    let Some(text) = read("nccl-pairs-17-nodes.csv") else {
        return;
    };
    let hosts = gpu_hosts();
    let mut recording = nccl(&text, "sendrecv_perf", "4");
    let mut expected = vec![Part::host("cnode2-003")];
    for (&[a, b], &[_, rate]) in &recording.0 {
        if a < b && rate < 10.0 && ![a, b].contains(&2) {
            expected.push(Part::pair(&hosts[a], &hosts[b]));
        }
    }
    assert_eq!(expected.len(), 1 + 16);
    let suspects = recording.scan(&hosts, false).suspects;
    assert!(suspects[0].evidence.starts_with("11 of 16 pairs"));
    assert_eq!(
        suspects.into_iter().map(|one| one.part).collect_vec(),
        expected
    );
}

/// About half of the pairs run at 23 to 24 GB/s, and the others at 11 to 17.
#[test]
fn its_two_speeds_of_alltoall_are_two_groups_and_no_hosts_fault() {
    let Some(text) = read("nccl-pairs-17-nodes.csv") else {
        return;
    };
    let hosts = gpu_hosts();
    let diagnosis = nccl(&text, "alltoall_perf", "8").scan(&hosts, false);
    assert_eq!(
        diagnosis.scan.groups().unwrap().host_lists(&hosts),
        [
            "cnode2-[001-004,006,009,012,016-017]",
            "cnode2-[005,007-008,010-011,013-015]"
        ]
    );
    assert!((23.0..24.0).contains(&diagnosis.peers[0].gbytes_per_s));
    assert!((14.0..16.0).contains(&diagnosis.peers[1].gbytes_per_s));
    let titles = diagnosis.suspects.iter().map(Suspect::title).collect_vec();
    assert_eq!(titles, ["link group1--top"]);
}
