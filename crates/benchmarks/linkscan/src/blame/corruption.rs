//! Who is to blame for wrong data.

use super::MOST_PAIR_SUSPECTS;
use crate::figures::Pair;
use crate::scan::Scan;
use itertools::Itertools;
use record::{Fault, Part, Suspect};

/// The hosts that are in most of the pairs with wrong data, and then the pairs that are left.
pub fn corrupt_parts(scan: &Scan) -> Vec<Suspect> {
    let name = |host: usize| scan.network.name(host);
    let mut left: Vec<Pair> = scan.corrupt.iter().copied().collect();
    let mut suspects = Vec::new();
    while suspects.len() < MOST_PAIR_SUSPECTS {
        let counts = left.iter().flatten().copied().counts();
        let worst = counts
            .into_iter()
            .max_by_key(|&(host, count)| (count, host));
        let Some((host, count @ 2..)) = worst else {
            break;
        };
        let evidence = format!(
            "wrong data arrived in {count} of {} pairs",
            pairs_of(scan, host)
        );
        suspects.push(Suspect::new(Part::host(name(host)), evidence));
        left.retain(|pair| !pair.contains(&host));
    }
    for &[a, b] in left.iter().take(MOST_PAIR_SUSPECTS) {
        let suspect = Suspect::new(
            Part::pair(name(a), name(b)),
            "wrong data arrived".to_owned(),
        );
        suspects.push(suspect.with_fault(Fault::Unexplained));
    }
    suspects
}

/// The number of a host's partners.
fn pairs_of(scan: &Scan, host: usize) -> usize {
    if scan.matrix.is_some() {
        return scan.network.hosts() - 1;
    }
    let measured = scan.evidence.samples().map(|sample| sample.pair);
    let all = measured.chain(scan.corrupt.iter().copied());
    all.filter(|pair| pair.contains(&host)).unique().count()
}
