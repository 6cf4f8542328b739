//! Judges what nodes say of their own health. `docs/cluster/health.md` gives the method.

mod against_norm;
mod checks;
mod counters;
mod fleet;
mod norm;
mod particular;

pub use checks::{CHECKS, Check, Rule, Weight};
pub use fleet::{FleetHealth, judge_fleet};
pub use norm::{Baseline, Norm};
use record::health::{Component, Health, Key, Kind};
use record::{NodeInfo, Part, Suspect};
use std::collections::{BTreeMap, BTreeSet};

/// What a suspect has for its benchmark when a reading named it.
pub const SOURCE: &str = "health";

/// One part, and all that it is judged against.
pub struct Case<'a> {
    now: &'a Component,
    /// All of its node.
    health: &'a Health,
    /// The same part at an earlier reading.
    earlier: Option<&'a Component>,
    /// Whether the node has no earlier reading at all.
    is_first: bool,
    norm: Option<&'a Norm>,
    /// Its like in the norm.
    usual: Option<&'a Component>,
}

/// What a rule says of a part. Each text goes on from the part's name.
pub enum Outcome {
    /// The part has no such reading.
    NotRead,
    /// It is healthy.
    Good,
    /// It is not.
    Bad(String),
    /// Something keeps a fault from showing.
    Warning(String),
    /// Something is worth knowing.
    Note(String),
    /// The reading cannot be judged, for this reason.
    CannotTell(&'static str),
}

/// Something that a check says of a part.
pub struct Finding {
    /// The check.
    pub check: &'static Check,
    /// The part that takes the blame.
    pub part: Part,
    /// The name of the component that was read.
    pub component: String,
    /// What was read and what was expected, in a sentence that names the component.
    pub reading: String,
}

impl Finding {
    /// The finding as a suspect, with its remedy.
    pub fn suspect(&self) -> Suspect {
        let evidence = format!("{}; {}", self.reading, self.check.remedy);
        let mut suspect = Suspect::new(self.part.clone(), evidence);
        suspect.benchmark = Some(SOURCE.to_owned());
        suspect
    }
}

/// What one reading of a node shows.
#[derive(Default)]
pub struct Judgement {
    /// What is unhealthy.
    pub findings: Vec<Finding>,
    /// What keeps a fault from showing.
    pub warnings: Vec<Finding>,
    /// What else is worth knowing.
    pub notes: Vec<Finding>,
    /// The parts of which something was not checked, by what that was and why.
    pub unchecked: BTreeMap<String, BTreeSet<String>>,
    /// How many readings are healthy.
    pub passed: usize,
}

impl Judgement {
    fn add(&mut self, host: &str, check: &'static Check, part: &Component, outcome: Outcome) {
        let finding = |words: String| Finding {
            check,
            part: part.part(host),
            component: part.name.clone(),
            reading: format!("{} {words}", part.title()),
        };
        match outcome {
            Outcome::NotRead => {}
            Outcome::Good => self.passed += 1,
            Outcome::Bad(words) => self.findings.push(finding(words)),
            Outcome::Warning(words) => self.warnings.push(finding(words)),
            Outcome::Note(words) => self.notes.push(finding(words)),
            Outcome::CannotTell(why) => {
                let parts = self.skip(&format!("{} ({why})", check.name));
                if part.kind != Kind::System {
                    parts.insert(part.name.clone());
                }
            }
        }
    }

    /// Notes that something was not checked, and gives the list of the parts that it concerns.
    pub fn skip(&mut self, what: &str) -> &mut BTreeSet<String> {
        self.unchecked.entry(what.to_owned()).or_default()
    }

    fn judge_part(&mut self, host: &str, case: &Case) {
        for check in CHECKS {
            let outcome = match check.rule {
                Rule::Itself(judge, _) => judge(case),
                Rule::Same(key) => against_norm::same(case, check.name, key),
                Rule::AtLeast(key, unit) => against_norm::at_least(case, check.name, key, unit),
                Rule::NoGrowth(key) => counters::no_growth(case, check.name, key),
                Rule::Never(key) => counters::never(case, check.name, key),
                Rule::AsMany(_) | Rule::AsManyActive(_) | Rule::SameNames(_) => continue,
            };
            self.add(host, check, case.now, outcome);
        }
    }

    fn judge_counts(&mut self, host: &str, node: &Component, health: &Health, norm: &Norm) {
        for check in CHECKS {
            let rulings = match check.rule {
                Rule::AsMany(kind) => against_norm::as_many(node, health, norm, kind),
                Rule::AsManyActive(kind) => against_norm::as_many_active(node, health, norm, kind),
                Rule::SameNames(kind) => against_norm::same_names(health, norm, kind),
                _ => continue,
            };
            for (part, outcome) in rulings {
                self.add(host, check, part, outcome);
            }
        }
    }
}

/// Judges a node: in itself, against an earlier reading since the same boot, and against a norm.
pub fn judge(
    host: &str,
    node: &NodeInfo,
    earlier: Option<&NodeInfo>,
    norm: Option<&Norm>,
) -> Judgement {
    let mut judgement = Judgement::default();
    let Some(health) = &node.health else {
        judgement.skip("everything (an earlier release described the node)");
        return judgement;
    };
    judgement.unchecked = health.unchecked.clone();
    let earlier = earlier
        .filter(|earlier| earlier.machine == node.machine)
        .and_then(|earlier| earlier.health.as_ref());
    if earlier.is_none() {
        judgement.skip("growth of counters (there is no earlier reading since the boot)");
    }
    let mut own_gpus = None;
    if norm.is_none() {
        judgement.skip("ports, counts, sizes and versions (there are no peers, and no baseline)");
        own_gpus = Norm::of_own_gpus(health);
    }

    let facts = node.facts();
    for part in health.components.iter().chain([&facts]) {
        let norm = match part.kind {
            Kind::Gpu => norm.or(own_gpus.as_ref()),
            _ => norm,
        };
        let case = Case {
            now: part,
            health,
            earlier: earlier.and_then(|earlier| earlier.find(part.kind, &part.name)),
            is_first: earlier.is_none(),
            norm,
            usual: norm.and_then(|norm| norm.usual(part)),
        };
        judgement.judge_part(host, &case);
    }
    // A kernel that is stuck has not listed its devices.
    let kernel = health.find(Kind::System, "kernel");
    if let Some(norm) = norm
        && !kernel.is_some_and(|kernel| kernel.texts.contains_key(&Key::Stuck))
    {
        judgement.judge_counts(host, &facts, health, norm);
    }
    judgement
}
