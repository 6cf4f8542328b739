//! A record knows a node by its own host name or its address, which may not be the run's name for
//! it.

use crate::{NodeInfo, Part};
use base::hosts::Host;
use std::collections::HashMap;

/// The run's name for each other name of a node. A name that several nodes have maps to `None`.
#[derive(Debug, Default)]
pub struct Aliases(HashMap<String, Option<String>>);

impl Aliases {
    /// The aliases of these nodes, which may have described themselves.
    pub fn new<'a>(nodes: impl IntoIterator<Item = (&'a Host, Option<&'a NodeInfo>)>) -> Self {
        let mut aliases = HashMap::new();
        let mut own_names = Vec::new();
        for (host, info) in nodes {
            let hostname = info.map(|info| &info.hostname);
            for alias in [Some(&host.address), hostname].into_iter().flatten() {
                let name = aliases
                    .entry(alias.clone())
                    .or_insert(Some(host.name.clone()));
                if name.as_ref() != Some(&host.name) {
                    *name = None;
                }
            }
            own_names.push(&host.name);
        }
        for name in own_names {
            aliases.remove(name);
        }
        Self(aliases)
    }

    /// The run's name for a node. A name that is no alias stays as it is.
    pub fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        match self.0.get(name) {
            Some(Some(own)) => own,
            _ => name,
        }
    }

    /// A part with the run's names for its nodes.
    pub fn rename(&self, part: &Part) -> Part {
        part.renamed(|name| self.resolve(name).to_owned())
    }
}
