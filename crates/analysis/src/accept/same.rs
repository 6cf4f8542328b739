//! A clause that all nodes agree in some facts.

use super::{Failing, Ruling, Verdict};
use crate::Results;
use crate::facts::{self, Fact};
use base::hostlist;
use itertools::Itertools;
use record::Part;
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Same {
    name: Option<String>,
    pub facts: Spanned<Vec<Spanned<String>>>,
}

/// How the described nodes stand in one fact.
pub struct Agreement<'a> {
    pub usual: String,
    /// The nodes that have another value, with that value.
    pub odd: Vec<(&'a str, String)>,
}

impl<'a> Agreement<'a> {
    /// It is `None` if no node reports the fact.
    pub fn of(fact: &Fact, results: &'a Results) -> Option<Self> {
        let infos = results.infos.iter();
        let mut values: Vec<(&str, String)> = infos
            .map(|(node, info)| (&**node, (fact.read)(info)))
            .collect();
        if values.iter().all(|(_, value)| value.is_empty()) {
            return None;
        }
        let usual = fact
            .usual(values.iter().map(|(_, value)| &**value))
            .to_owned();
        values.retain(|(_, value)| !fact.agree(value, &usual));
        Some(Self { usual, odd: values })
    }
}

impl Same {
    pub fn judge(&self, results: &Results) -> Ruling {
        let names = self.facts.get_ref().iter().map(Spanned::get_ref);
        let demand = "the same on every node".to_owned();
        let mut ruling = Ruling::new(&self.name, names.clone().join(", "), demand);
        let mut differences = Vec::new();
        let mut doubts = Vec::new();
        for name in names {
            let mut is_reported = false;
            for fact in facts::named(name).expect("it was checked") {
                let Some(Agreement { usual, odd }) = Agreement::of(fact, results) else {
                    continue;
                };
                is_reported = true;
                if let Some((node, value)) = odd.first() {
                    let (value, usual) = (fact.shown(value), fact.shown(&usual));
                    differences.push(format!(
                        "{} is {value} on {node}, and usually {usual}",
                        fact.name
                    ));
                }
                for (node, value) in odd {
                    ruling.failing.push(Failing {
                        part: Part::host(node),
                        what: fact.name.to_owned(),
                        value: fact.shown(&value),
                        margin: None,
                    });
                }
            }
            if !is_reported {
                doubts.push(format!("no node reports {name}"));
            }
        }
        let undescribed = results
            .nodes
            .iter()
            .filter(|node| !results.infos.contains_key(*node));
        let undescribed = hostlist::brief(undescribed);
        if !undescribed.is_empty() {
            doubts.insert(0, format!("there is no description of {undescribed}"));
        } else if results.infos.len() == 1 {
            doubts.push("one node has none to differ from".to_owned());
        }

        if !differences.is_empty() {
            ruling.found = differences.join("; ");
        } else if !doubts.is_empty() {
            ruling.verdict = Verdict::Inconclusive;
            ruling.found = doubts.join("; ");
        } else {
            ruling.verdict = Verdict::Pass;
            ruling.found = format!("{} nodes agree", results.infos.len());
        }
        ruling
    }
}
