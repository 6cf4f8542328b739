//! Hosts, groups and variables, and the order in which Ansible applies them.

use super::{Host, HostFile, connection, distinct};
use crate::hostlist::MAX_NAMES;
use crate::yaml::Place;
use crate::{Error, Result, quoted, refuse};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;
use std::rc::Rc;

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";
const PRIORITY: &str = "ansible_group_priority";
const MAX_DEPTH: usize = 100;

/// A variable's value, and where it was set.
pub struct Variable {
    /// In lower case.
    pub name: String,
    /// It is `None` for YAML's null, and for a list or a mapping.
    pub value: Option<String>,
    pub place: Place,
}

/// The variables of a host or a group. Later ones override earlier ones.
#[derive(Default)]
pub struct Variables {
    pub in_file: Vec<Rc<Variable>>,
    /// Those from `group_vars` or `host_vars`.
    pub in_folders: Vec<Rc<Variable>>,
}

#[derive(Default)]
pub struct Group {
    parents: IndexSet<usize>,
    pub variables: Variables,
}

pub struct Member {
    host: Host,
    groups: Vec<usize>,
    pub variables: Variables,
}

/// What a file says, before its variables are applied.
#[derive(Default)]
pub struct Inventory {
    pub hosts: IndexMap<String, Member>,
    pub groups: IndexMap<String, Group>,
    pub warnings: Vec<String>,
}

impl Variable {
    pub fn new(name: &str, value: Option<&str>, place: Place) -> Rc<Self> {
        Rc::new(Self {
            name: name.to_lowercase(),
            value: value.map(str::to_owned),
            place,
        })
    }
}

impl Group {
    /// Among groups of one depth, the one of highest priority is applied last.
    fn priority(&self) -> i64 {
        let mut variables = self.variables.in_file.iter();
        let given = variables.rfind(|variable| variable.name == PRIORITY);
        let text = given.and_then(|variable| variable.value.as_deref());
        text.and_then(|text| text.parse().ok()).unwrap_or(1)
    }
}

impl Inventory {
    pub fn new() -> Self {
        let mut inventory = Self::default();
        inventory.group(ALL);
        inventory.group(UNGROUPED);
        inventory
    }

    /// The number of a group, which is added if new.
    pub fn group(&mut self, name: &str) -> usize {
        let entry = self.groups.entry(name.to_owned());
        let index = entry.index();
        entry.or_default();
        index
    }

    pub fn add_child(&mut self, parent: usize, child: usize) {
        self.groups[child].parents.insert(parent);
    }

    /// Adds hosts to a group. As in Ansible, `port` counts only at a host's first mention.
    pub fn add_hosts(
        &mut self,
        hosts: Vec<Host>,
        group: usize,
        port: Option<Rc<Variable>>,
        variables: &[Rc<Variable>],
    ) -> Result<()> {
        for host in hosts {
            let member = self.hosts.entry(host.name.clone()).or_insert(Member {
                host,
                groups: Vec::new(),
                variables: Variables {
                    in_file: Vec::from_iter(port.clone()),
                    in_folders: Vec::new(),
                },
            });
            if !member.groups.contains(&group) {
                member.groups.push(group);
            }
            member.variables.in_file.extend_from_slice(variables);
        }
        if self.hosts.len() > MAX_NAMES {
            refuse!("the file has more than the limit of {MAX_NAMES} hosts");
        }
        Ok(())
    }

    /// Each group's longest way up to `all`.
    fn depths(&self) -> Result<Vec<usize>> {
        let mut depths = vec![1; self.groups.len()];
        depths[0] = 0;
        loop {
            let mut has_grown = false;
            for (index, (name, group)) in self.groups.iter().enumerate() {
                for &parent in &group.parents {
                    if depths[parent] >= depths[index] {
                        depths[index] = depths[parent] + 1;
                        has_grown = true;
                    }
                }
                if depths[index] > MAX_DEPTH {
                    return Err(Error::new(format!(
                        "the groups above {} hold each other, or are nested past the limit of \
                         {MAX_DEPTH} levels",
                        quoted(name)
                    )));
                }
            }
            if !has_grown {
                return Ok(depths);
            }
        }
    }

    /// A host's groups and all above them, in the order in which their variables apply.
    fn groups_of(&self, member: &Member, depths: &[usize]) -> Vec<&Group> {
        let [all, ungrouped] = [0, 1];
        let mut indices: IndexSet<usize> = member.groups.iter().copied().collect();
        indices.retain(|&index| index != all && index != ungrouped);
        if indices.is_empty() {
            indices.insert(ungrouped);
        }
        let mut next = 0;
        while let Some(&index) = indices.get_index(next) {
            indices.extend(&self.groups[index].parents);
            next += 1;
        }
        indices.insert(all);
        indices.sort_by_cached_key(|&index| {
            let (name, group) = self.groups.get_index(index).expect("it is a group's");
            (depths[index], group.priority(), name)
        });
        indices.iter().map(|&index| &self.groups[index]).collect()
    }

    /// The hosts, with their variables applied.
    pub fn finish(self) -> Result<HostFile> {
        let depths = self.depths()?;
        let mut hosts = Vec::new();
        let mut unobeyed = BTreeMap::new();
        for member in self.hosts.values() {
            let groups = self.groups_of(member, &depths);
            let mut in_order = Vec::new();
            in_order.extend(groups.iter().flat_map(|group| &group.variables.in_file));
            in_order.extend(groups.iter().flat_map(|group| &group.variables.in_folders));
            in_order.extend(&member.variables.in_file);
            in_order.extend(&member.variables.in_folders);

            let mut values = BTreeMap::new();
            for variable in in_order {
                values.insert(variable.name.as_str(), &**variable);
            }
            values.remove(PRIORITY);
            let mut host = member.host.clone();
            for variable in connection::apply(&values, &mut host)? {
                unobeyed.entry(&variable.name).or_insert(&variable.place);
            }
            hosts.push(host);
        }
        let mut warnings = self.warnings.clone();
        for (name, place) in unobeyed {
            let cause = format!("{name:.80} is not obeyed; nodes are reached by ssh, with keys");
            warnings.push(place.error(cause).to_string());
        }
        Ok(HostFile {
            hosts: distinct(hosts)?,
            warnings,
        })
    }
}
