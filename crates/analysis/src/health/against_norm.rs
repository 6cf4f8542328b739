//! The rules that compare a node with its peers, or with a baseline.

use super::{Case, Norm, Outcome};
use crate::rounded;
use itertools::Itertools;
use record::health::{Component, Health, Key, Kind};

/// Memory's size differs by some MiB between like nodes, and by 4% when one module of 24 is gone.
const TOLERANCE: f64 = 0.01;

const NO_PEER: Outcome = Outcome::CannotTell("its peers have no such reading");

/// A command line is long, so only the words that the other lacks are given.
fn shown(key: Key, text: &str, other: &str) -> String {
    if key != Key::CommandLine {
        return text.to_owned();
    }
    let mut own = text
        .split(' ')
        .filter(|word| !other.split(' ').contains(word));
    match own.join(" ") {
        words if words.is_empty() => "nothing".to_owned(),
        words => words,
    }
}

pub fn same(case: &Case, check: &str, key: Key) -> Outcome {
    let (Some(text), Some(norm)) = (case.now.texts.get(&key), case.norm) else {
        return Outcome::NotRead;
    };
    let of_same_model = case.usual.filter(|usual| usual.model == case.now.model);
    match of_same_model.and_then(|usual| usual.texts.get(&key)) {
        None => NO_PEER,
        Some(usual) if usual == text => Outcome::Good,
        Some(usual) => Outcome::Bad(format!(
            "has {check}: {}, against {} in {}",
            shown(key, text, usual),
            shown(key, usual, text),
            norm.origin
        )),
    }
}

pub fn at_least(case: &Case, check: &str, key: Key, unit: &str) -> Outcome {
    let (Some(&value), Some(norm)) = (case.now.numbers.get(&key), case.norm) else {
        return Outcome::NotRead;
    };
    let Some(&usual) = case.usual.and_then(|usual| usual.numbers.get(&key)) else {
        return NO_PEER;
    };
    let words = || {
        format!(
            "has {check}: {}{unit}, against {} in {}",
            rounded(value, 1),
            rounded(usual, 1),
            norm.origin
        )
    };
    if value < usual * (1.0 - TOLERANCE) {
        Outcome::Bad(words())
    } else if value * (1.0 - TOLERANCE) > usual {
        Outcome::Note(words())
    } else {
        Outcome::Good
    }
}

/// An outcome, with the part that it is about.
pub type Ruling<'a> = (&'a Component, Outcome);

/// The parts of a kind that the norm has, and the node does not.
fn missing<'a>(health: &Health, norm: &'a Norm, kind: Kind) -> Vec<&'a Component> {
    let is_missing = |usual: &&Component| health.find(kind, &usual.name).is_none();
    let of_kind = norm.components.iter().filter(|usual| usual.kind == kind);
    of_kind.filter(is_missing).collect()
}

/// Names can differ between healthy nodes, so only a count makes a finding. The names then say
/// which part it is.
pub fn as_many<'a>(
    node: &'a Component,
    health: &Health,
    norm: &'a Norm,
    kind: Kind,
) -> Vec<Ruling<'a>> {
    let Some(usual) = norm.counts.get(&kind) else {
        return Vec::new();
    };
    let count = super::norm::count(health, kind).present;
    if count == usual.present {
        return vec![(node, Outcome::Good)];
    }
    let noun = kind.noun();
    let counts = format!(
        "has {noun}s: {count}, against {} in {}",
        usual.present, norm.origin
    );
    if count > usual.present {
        return vec![(node, Outcome::Note(counts))];
    }
    let missing = missing(health, norm, kind);
    if missing.len() != usual.present - count {
        return vec![(node, Outcome::Bad(counts))];
    }
    let outcome = || Outcome::Bad(format!("is missing: the node {counts}"));
    missing.into_iter().map(|part| (part, outcome())).collect()
}

pub fn as_many_active<'a>(
    node: &'a Component,
    health: &'a Health,
    norm: &Norm,
    kind: Kind,
) -> Vec<Ruling<'a>> {
    let Some(usual) = norm.counts.get(&kind) else {
        return Vec::new();
    };
    let count = super::norm::count(health, kind);
    if count.active == usual.active {
        return vec![(node, Outcome::Good)];
    }
    let noun = kind.noun();
    let counts = format!(
        "has active {noun}s: {}, against {} in {}",
        count.active, usual.active, norm.origin
    );
    if count.active > usual.active {
        return vec![(node, Outcome::Note(counts))];
    }

    let mut rulings = Vec::new();
    let mut has_unread = false;
    for part in health.components.iter().filter(|part| part.kind == kind) {
        has_unread |= part.is_active.is_none();
        let should_be_up = norm.usual(part).and_then(|usual| usual.is_active) == Some(true);
        if should_be_up && part.is_active == Some(false) {
            let mut state = "down".to_owned();
            if let (Some(logical), Some(physical)) = (
                part.texts.get(&Key::PortState),
                part.texts.get(&Key::PhysicalState),
            ) {
                state = format!("{logical} ({physical})");
            }
            rulings.push((part, Outcome::Bad(format!("is {state}: the node {counts}"))));
        }
    }
    // A port that is gone with its adapter has been named by the count of adapters.
    let is_named = kind == Kind::Port && count.present < usual.present;
    if rulings.is_empty() && !has_unread && !is_named {
        rulings.push((node, Outcome::Bad(counts)));
    }
    rulings
}

pub fn same_names<'a>(health: &Health, norm: &'a Norm, kind: Kind) -> Vec<Ruling<'a>> {
    // With none at all, their list could not be read.
    if super::norm::count(health, kind).present == 0 {
        return Vec::new();
    }
    let outcome = || Outcome::Bad(format!("is missing, and is there in {}", norm.origin));
    let missing = missing(health, norm, kind);
    missing.into_iter().map(|part| (part, outcome())).collect()
}
