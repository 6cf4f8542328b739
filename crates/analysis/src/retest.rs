//! Whether a repaired node is as good as the fleet that it was taken from.

use crate::peers::{self, Answer, allowed_distance};
use crate::results::{Family, Sample};
use crate::{Results, digits};
use base::stats::{self, Pick};
use itertools::Itertools;
use record::{Better, Part};
use std::collections::{HashMap, HashSet};

/// A fleet's own spread is that of all but this share of its healthy places.
const ODD_SHARE: f64 = 0.01;
const FEWEST_PEERS: usize = 2;

/// A run, and what it showed.
pub struct Diagnosed<'a> {
    /// Its results.
    pub results: &'a Results,
    /// Its diagnosis.
    pub verdict: &'a peers::Verdict,
}

/// The verdict on one node.
pub struct Clearance {
    /// `Good` clears it.
    pub answer: Answer,
    /// The grounds.
    pub reasons: Vec<String>,
}

impl Diagnosed<'_> {
    /// The nodes that are in a suspect, or on which something failed.
    fn troubled(&self) -> HashSet<&str> {
        let parts = self.verdict.suspects.iter().map(|suspect| &suspect.part);
        let mut nodes: HashSet<&str> = parts.flat_map(Part::nodes).collect();
        for failure in &self.results.failures {
            if 2 * failure.nodes.len() <= self.results.nodes.len() {
                nodes.extend(failure.nodes.iter().map(String::as_str));
            }
        }
        nodes
    }

    /// Its untroubled nodes of a node's kind. The most typical is first.
    pub fn good_nodes(&self, like: &str) -> Vec<&str> {
        let mut oddness: HashMap<&str, f64> = HashMap::new();
        for family in self.results.families() {
            for sample in &family.places {
                if let Some(node) = sample.place.part.node() {
                    *oddness.entry(node).or_default() +=
                        family.ratio(sample.value).ln().abs().min(1.0);
                }
            }
        }
        let troubled = self.troubled();
        let nodes = self.results.nodes.iter().map(String::as_str);
        let mut good = nodes
            .filter(|node| !troubled.contains(node) && self.are_alike(node, like))
            .collect_vec();
        let oddness = |node: &str| oddness.get(node).copied().unwrap_or(0.0);
        good.sort_by(|a, b| oddness(a).total_cmp(&oddness(b)));
        good
    }

    /// A node that was lost, or is new, has no known kind.
    fn are_alike(&self, node: &str, like: &str) -> bool {
        let kinds = &self.results.kinds;
        kinds
            .get(like)
            .is_none_or(|kind| kinds.get(node) == Some(kind))
    }
}

/// How far a value lies on the bad side of another, as a distance between logarithms.
fn shortfall(better: Better, value: f64, usual: f64) -> f64 {
    if value <= 0.0 {
        return f64::INFINITY;
    }
    -better.ratio(value, usual).ln()
}

fn is_of(sample: &Sample, node: &str) -> bool {
    sample.place.part.nodes().contains(&node)
}

/// What the comparisons of one node come to.
#[derive(Default)]
struct Tally {
    compared: usize,
    /// The benchmarks in which a figure was slow, and now is not.
    mended: HashSet<String>,
    faults: Vec<String>,
    doubts: Vec<String>,
}

/// A run and its retest.
pub struct Retest<'a> {
    /// The run that the nodes were taken from.
    pub before: Diagnosed<'a>,
    /// The run on them and a few good ones.
    pub after: Diagnosed<'a>,
    /// The nodes in question.
    pub nodes: &'a [String],
    /// The least shortfall that counts.
    pub tolerance: f64,
}

impl Retest<'_> {
    /// The values of the untroubled places that a node should be like, from the least.
    fn fleet(&self, old: &Family, node: &str, conditions: Option<&[(String, String)]>) -> Vec<f64> {
        let troubled = self.before.troubled();
        let is_peer = |sample: &&&Sample| {
            let nodes = sample.place.part.nodes();
            let own = &self.before.results.conditions[sample.conditions as usize];
            let is_good = |other: &&str| {
                *other != node && !troubled.contains(other) && self.before.are_alike(other, node)
            };
            sample.value > 0.0
                && !nodes.is_empty()
                && nodes.iter().all(is_good)
                && conditions.is_none_or(|conditions| own == conditions)
        };
        stats::sorted(old.places.iter().filter(is_peer).map(|sample| sample.value))
    }

    /// The values of the good nodes that ran beside those in question.
    fn beside(&self, new: &Family) -> Vec<f64> {
        let is_good = |sample: &&&Sample| {
            !sample.place.part.nodes().is_empty()
                && !self.nodes.iter().any(|node| is_of(sample, node))
        };
        stats::sorted(new.places.iter().filter(is_good).map(|sample| sample.value))
    }

    /// The median of a fleet's values, and the shortfall that its own spread allows.
    fn standard(&self, better: Better, values: &[f64]) -> Option<(f64, f64)> {
        if values.len() < FEWEST_PEERS {
            return None;
        }
        let usual = stats::interpolated(values, 0.5);
        let shortfalls = stats::sorted(values.iter().map(|&value| shortfall(better, value, usual)));
        let spread = stats::percentile(&shortfalls, 1.0 - ODD_SHARE, Pick::Lower);
        Some((usual, spread.max(allowed_distance(better, self.tolerance))))
    }

    fn compare(&self, node: &str, old: &Family, new: Option<&Family>, tally: &mut Tally) {
        let better = old.better();
        let Some((usual, allowed)) = self.standard(better, &self.fleet(old, node, None)) else {
            return;
        };
        let is_slow = |sample: &&Sample| {
            is_of(sample, node) && shortfall(better, sample.value, usual) > allowed
        };
        let was_slow = old.places.iter().any(is_slow);
        // The places are in order, so this is the node's worst.
        let now = new.and_then(|new| Some((new, *new.places.iter().find(|one| is_of(one, node))?)));
        let Some((new, sample)) = now else {
            let places = new.iter().flat_map(|new| &new.places);
            if places.filter(|one| one.place.part.node().is_some()).count() >= FEWEST_PEERS {
                tally.doubts.push(format!(
                    "it lacks {}, which the good nodes have",
                    old.title()
                ));
            } else if was_slow {
                tally.doubts.push(format!(
                    "{} was slow, and was not measured again",
                    old.title()
                ));
            }
            return;
        };

        // A figure from a job of another size can be compared only with its own job's.
        let conditions = &self.after.results.conditions[sample.conditions as usize];
        let beside = self.beside(new);
        let of_fleet = self.standard(better, &self.fleet(old, node, Some(conditions)));
        let whose = if of_fleet.is_some() {
            "the fleet's"
        } else {
            "the good nodes'"
        };
        let Some((usual, allowed)) = of_fleet.or(self.standard(better, &beside)) else {
            if was_slow {
                tally
                    .doubts
                    .push(format!("{} was slow, and now has no peers", old.title()));
            }
            return;
        };
        tally.compared += 1;
        // Of many figures, one is low by chance. A fault that is new has to be plain.
        let times = if was_slow { 1.0 } else { 2.0 };
        if shortfall(better, sample.value, usual) <= times * allowed {
            if was_slow {
                tally.mended.insert(old.id.benchmark.clone());
            }
            return;
        }
        let text = format!(
            "{} is {} {} on {}, and {whose} is {}",
            old.title(),
            digits(sample.value, 4),
            old.id.unit,
            sample.place.part.name(),
            digits(usual, 4)
        );
        let usual_now = stats::median(beside, better.worse());
        match usual_now {
            Some(value) if shortfall(better, sample.value, value) <= allowed => {
                tally
                    .doubts
                    .push(format!("{text}, but the good nodes are now as slow"));
            }
            _ => tally.faults.push(text),
        }
    }

    /// A benchmark that blamed the node, or failed on it, must have run there again, and well enough to
    /// blame it again.
    fn note_unrepeated(&self, node: &str, tally: &mut Tally) {
        let before = self.before.results;
        let blaming = before
            .suspects
            .iter()
            .filter(|one| one.part.nodes().contains(&node));
        let failed = before
            .failures
            .iter()
            .filter(|one| one.nodes.iter().any(|other| other == node));
        let names = blaming
            .map(|one| &one.benchmark)
            .chain(failed.map(|one| &one.benchmark));
        let after = self.after.results;
        for name in names.flatten().unique() {
            let mut gaps = Vec::new();
            for skip in &after.skips {
                if skip.benchmark.as_ref() == Some(name)
                    && skip.nodes.iter().any(|other| other == node)
                {
                    gaps.push(format!("was skipped: {}", skip.reason));
                }
            }
            for case in after.skipped_cases.difference(&before.skipped_cases) {
                if case.benchmark == *name {
                    gaps.push(format!("skipped {}: {}", case.case, case.reason));
                }
            }
            for spot in after
                .blind_spots
                .iter()
                .filter(|spot| spot.benchmark == *name)
            {
                gaps.push(format!("now says: {}", spot.text));
            }
            if after.nodes.len() <= FEWEST_PEERS {
                gaps.push("now had too few nodes".to_owned());
            }
            if let Some(gap) = gaps.first()
                && !tally.mended.contains(name)
            {
                tally
                    .doubts
                    .push(format!("{name} had blamed it, and {gap}"));
            }
        }
    }

    /// What keeps the retest's own diagnosis from showing a fault.
    fn note_undecided(&self, tally: &mut Tally) {
        let verdict = self.after.verdict;
        tally
            .doubts
            .extend(verdict.divisions.iter().chain(&verdict.broken).cloned());
        // A sag moves no median, so only a soak that could show one clears a node of it.
        match (&self.before.results.soak, &self.after.results.soak) {
            (Some(before), Some(after)) if after.asked_seconds < before.asked_seconds / 2 => {
                tally
                    .doubts
                    .push("this soak was under half as long".to_owned());
            }
            (Some(_), Some(_)) => tally.doubts.extend(verdict.reservations.iter().cloned()),
            (Some(_), None) => tally.doubts.push("this run is no soak".to_owned()),
            (None, _) => {}
        }
    }

    /// The verdict on one of the nodes.
    pub fn judge(&self, node: &str) -> Clearance {
        let mut tally = Tally::default();
        for findings in self.after.verdict.by_part() {
            if findings[0].part.nodes().contains(&node) {
                let evidence = peers::Verdict::evidence(findings);
                tally
                    .faults
                    .push(format!("{} is a suspect: {evidence}", findings[0].title()));
            } else if findings[0].part.nodes().is_empty() {
                tally.doubts.push(format!(
                    "{} is a suspect, and may hide its fault",
                    findings[0].title()
                ));
            }
        }
        for failure in &self.after.results.failures {
            if failure.nodes.len() == 1 && failure.nodes[0] == node {
                tally.faults.push(failure.to_string());
            } else if failure.nodes.is_empty() || failure.nodes.iter().any(|other| other == node) {
                tally.doubts.push(failure.to_string());
            }
        }
        let new = self.after.results.families();
        for old in self.before.results.families() {
            let new = new.iter().find(|family| family.id == old.id);
            self.compare(node, &old, new, &mut tally);
        }
        self.note_unrepeated(node, &mut tally);
        self.note_undecided(&mut tally);

        let was_searched =
            self.after.results.has_search_for_suspects && self.after.results.nodes.len() > 2;
        if tally.compared == 0 && !was_searched {
            tally
                .doubts
                .push("none of its figures could be compared with a peer's".to_owned());
        }
        let (answer, reasons) = if !tally.faults.is_empty() {
            (Answer::Bad, tally.faults)
        } else if !tally.doubts.is_empty() {
            (Answer::CannotTell, tally.doubts)
        } else if tally.compared == 0 {
            (
                Answer::Good,
                vec!["it is no suspect beside the good nodes".to_owned()],
            )
        } else {
            let reason = format!(
                "it is no suspect, and is as good as the fleet in {} of {0} figures",
                tally.compared
            );
            (Answer::Good, vec![reason])
        };
        Clearance { answer, reasons }
    }
}
