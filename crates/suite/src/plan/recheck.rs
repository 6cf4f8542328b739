//! The steps that measure doubtful parts again, beside good ones.

use super::{Group, Groups, Step};
use record::Part;
use std::collections::{BTreeSet, HashMap};

/// Pairs are measured one at a time, and at most so many.
const MOST_PAIRS: usize = 32;

impl Step<'_> {
    /// The same benchmark on the nodes or pairs of these parts, if it has jobs that small. With
    /// `in_turn`, nodes are measured one at a time.
    pub fn again<'p>(
        &self,
        parts: impl Iterator<Item = &'p Part>,
        runs: usize,
        in_turn: bool,
    ) -> Option<Self> {
        let hosts = self.site.hosts.iter().enumerate();
        let numbers: HashMap<&str, usize> = hosts.map(|(node, host)| (&*host.name, node)).collect();
        let mut nodes = BTreeSet::new();
        let mut pairs: Vec<Group> = Vec::new();
        for part in parts {
            if let Some(&node) = part.node().and_then(|name| numbers.get(name)) {
                nodes.insert(node);
            }
            if let Part::Pair { from, to, .. } = part
                && let (Some(&from), Some(&to)) = (numbers.get(&**from), numbers.get(&**to))
                && pairs.len() < MOST_PAIRS
                && !pairs.contains(&vec![from, to])
            {
                pairs.push(vec![from, to]);
            }
        }

        let groups = match self.groups {
            Groups::All => return None,
            Groups::Batches(1) if in_turn => {
                Groups::Alone(nodes.into_iter().map(|node| vec![node]).collect())
            }
            Groups::Batches(1) => Groups::Alone(vec![nodes.into_iter().collect()]),
            _ => Groups::Listed(pairs.into_iter().map(|pair| vec![pair]).collect()),
        };
        if self.skip.is_some() || groups.rounds(self.site.hosts.len()) == 0 {
            return None;
        }
        Some(Self {
            name: self.name.clone(),
            skip: None,
            runs,
            groups,
            ..*self
        })
    }
}
