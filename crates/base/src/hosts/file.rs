//! The one reader of host files.
//!
//! The files of Open MPI (`host slots=4`), MPICH (`host:4`) and PBS (a name for each rank) are
//! read as Ansible inventories that have no sections.

use super::{Host, distinct, expand};
use crate::hostlist::MAX_NAMES;
use crate::{Error, Result, quoted, refuse, text};
use indexmap::IndexSet;
use regex_lite::Regex;
use std::collections::HashMap;
use std::sync::LazyLock;

/// A `name=value` of the file.
#[derive(Clone)]
struct Variable {
    line: usize,
    name: String,
    value: String,
}

/// The part of the file that a line is in.
enum Section {
    /// The lines before the first heading.
    Ungrouped,
    /// `[group]`.
    Hosts(String),
    /// `[group:vars]`.
    Variables(String),
    /// `[group:children]`.
    Children(String),
}

/// What a file says, before its variables are applied.
#[derive(Default)]
struct Inventory {
    hosts: Vec<Host>,
    groups_of_host: HashMap<String, Vec<String>>,
    variables_of_host: HashMap<String, Vec<Variable>>,
    parents_of_group: HashMap<String, Vec<String>>,
    variables_of_group: HashMap<String, Vec<Variable>>,
}

/// The hosts of a file's text, each once, in the order of their first mention.
pub fn parse(text: &str) -> Result<Vec<Host>> {
    let mut inventory = Inventory::default();
    let mut section = Section::Ungrouped;
    for (number, line) in text::lines(text) {
        if !line.starts_with(';') {
            let outcome = inventory.add_line(&mut section, number, line);
            outcome.map_err(|error| error.at(number))?;
        }
    }
    let mut hosts = distinct(std::mem::take(&mut inventory.hosts))?;
    for host in &mut hosts {
        for variable in inventory.variables_of(&host.name) {
            variable
                .apply(host)
                .map_err(|error| error.at(variable.line))?;
        }
    }
    Ok(hosts)
}

impl Section {
    fn parse(heading: &str) -> Result<Self> {
        let heading = heading.trim().to_lowercase();
        match heading.split_once(':') {
            None => Ok(Self::Hosts(heading)),
            Some((group, "vars")) => Ok(Self::Variables(group.to_owned())),
            Some((group, "children")) => Ok(Self::Children(group.to_owned())),
            Some((_, kind)) => refuse!("a section is vars or children, not {}", quoted(kind)),
        }
    }
}

impl Variable {
    fn parse(line: usize, text: &str) -> Option<Self> {
        let (name, value) = text.split_once('=')?;
        Some(Self {
            line,
            name: name
                .trim()
                .to_lowercase()
                .replace("ansible_ssh_", "ansible_"),
            value: value.trim().trim_matches(['"', '\'']).to_owned(),
        })
    }

    /// Only the variables that say how to connect mean anything here.
    fn apply(&self, host: &mut Host) -> Result<()> {
        let value = self.value.as_str();
        match self.name.as_str() {
            "ansible_host" => {
                host.address = Host::named(value)?.name;
                host.is_local = false;
            }
            "ansible_user" => host.user = Some(value.to_owned()),
            "ansible_private_key_file" => host.key = Some(value.to_owned()),
            "ansible_connection" => host.is_local = value.eq_ignore_ascii_case("local"),
            "ansible_port" => match value.parse() {
                Ok(port) => host.port = Some(port),
                Err(_) => refuse!("{} is not a port", quoted(value)),
            },
            _ => {}
        }
        Ok(())
    }
}

/// The variables that follow the names on a host's line.
fn variables_on_line(number: usize, line: &str, words: &str) -> Result<Vec<Variable>> {
    // Open MPI allows spaces around the sign, as in `slots = 4`.
    static SPACED_COUNT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\s+=\s*|=\s+(\d)").expect("the pattern is valid"));
    let Some(words) = shlex::split(&SPACED_COUNT.replace_all(words, "=$1")) else {
        refuse!("a quotation does not end");
    };
    let variables = words.iter().map(|word| Variable::parse(number, word));
    variables.collect::<Option<_>>().ok_or_else(|| {
        Error::new(format!(
            "expected `host`, `host:count` or `host name=value`, found {}",
            quoted(line)
        ))
    })
}

/// Splits `names:number` or MPICH's `names:number:interface`. An IPv6 address is left whole.
fn split_number(word: &str) -> (&str, Option<&str>) {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^((?:[^:\[]|\[[^\]]*\])+):(\d+)(?::[^:]+)?$").expect("the pattern is valid")
    });
    match NUMBERED.captures(word).map(|found| found.extract()) {
        Some((_, [names, number])) => (names, Some(number)),
        None => (word, None),
    }
}

impl Inventory {
    fn add_line(&mut self, section: &mut Section, number: usize, line: &str) -> Result<()> {
        if line.contains('\0') {
            refuse!("this is not text");
        }
        if line.starts_with('[') && line.ends_with(']') {
            *section = Section::parse(&line[1..line.len() - 1])?;
            return Ok(());
        }
        match section {
            Section::Ungrouped => self.add_hosts(number, line, None)?,
            Section::Hosts(group) => self.add_hosts(number, line, Some(group))?,
            Section::Variables(group) => {
                let Some(variable) = Variable::parse(number, line) else {
                    refuse!("expected name=value, found {}", quoted(line));
                };
                self.variables_of_group
                    .entry(group.clone())
                    .or_default()
                    .push(variable);
            }
            Section::Children(group) => {
                let parents = self
                    .parents_of_group
                    .entry(line.to_lowercase())
                    .or_default();
                parents.push(group.clone());
            }
        }
        Ok(())
    }

    fn add_hosts(&mut self, number: usize, line: &str, group: Option<&str>) -> Result<()> {
        let (first_word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut variables = variables_on_line(number, line, rest)?;
        // After a colon stands a port in an inventory, and a count of ranks in MPICH's host file.
        let (names, after_colon) = split_number(first_word);
        if let Some(port) = after_colon
            && group.is_some()
        {
            variables.push(Variable {
                line: number,
                name: "ansible_port".to_owned(),
                value: port.to_owned(),
            });
        }
        for host in expand(names)? {
            if let Some(group) = group {
                self.groups_of_host
                    .entry(host.name.clone())
                    .or_default()
                    .push(group.to_owned());
            }
            let is_new = !self.variables_of_host.contains_key(&host.name);
            let own = self.variables_of_host.entry(host.name.clone()).or_default();
            own.extend_from_slice(&variables);
            if is_new {
                self.hosts.push(host);
            }
        }
        if self.hosts.len() > MAX_NAMES {
            refuse!("the file has more than the limit of {MAX_NAMES} hosts");
        }
        Ok(())
    }

    /// The variables of `all`, then those of ever nearer groups, and then the host's own.
    fn variables_of(&self, host: &str) -> Vec<&Variable> {
        let own_groups = self.groups_of_host.get(host).into_iter().flatten();
        let mut groups: IndexSet<&str> = own_groups.map(String::as_str).collect();
        let mut next = 0;
        while let Some(&group) = groups.get_index(next) {
            if let Some(parents) = self.parents_of_group.get(group) {
                groups.extend(parents.iter().map(String::as_str));
            }
            next += 1;
        }
        groups.insert("all");

        let mut variables = Vec::new();
        for &group in groups.iter().rev() {
            variables.extend(self.variables_of_group.get(group).into_iter().flatten());
        }
        variables.extend(&self.variables_of_host[host]);
        variables
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    const INVENTORY: &str = "; the fleet
[gpu]
n[08:09]:2222
n10 ansible_host=10.0.0.3 ansible_user='bob'

[head]
login ansible_connection=local
[fleet:children]
gpu
[Fleet:Vars]
ANSIBLE_USER = ann
[all:vars]
ansible_user=root
ansible_ssh_private_key_file=id_rsa
";

    #[test]
    fn nearer_variables_win() {
        let hosts = parse(&INVENTORY.replace('\n', "\r\n")).unwrap();
        let brief = |host: &Host| {
            format!(
                "{} {}@{}:{:?} {}",
                host.name,
                host.user.as_ref().unwrap(),
                host.address,
                host.port,
                host.is_local
            )
        };
        assert_eq!(
            Vec::from_iter(hosts.iter().map(brief)),
            [
                "n08 ann@n08:Some(2222) false",
                "n09 ann@n09:Some(2222) false",
                "n10 bob@10.0.0.3:None false",
                "login root@login:None true"
            ]
        );
        assert!(
            hosts
                .iter()
                .all(|host| host.key.as_deref() == Some("id_rsa"))
        );
    }

    #[test]
    fn plain_files_name_each_host_once() {
        let hosts = parse("a.hall:8:ib0\na.hall\n\nb slots = 4 # spare\nc[1-2]\n").unwrap();
        assert_eq!(
            Vec::from_iter(hosts.iter().map(|host| &host.name)),
            ["a.hall", "b", "c1", "c2"]
        );
        assert!(hosts.iter().all(|host| host.port.is_none()));
        for (text, refusal) in [
            ("a\n-oProxyCommand=x", "line 2: "),
            ("a\nb c", "line 2: expected `host`"),
            ("# a", "no host"),
        ] {
            assert!(
                parse(text).unwrap_err().to_string().starts_with(refusal),
                "{text}"
            );
        }
    }

    #[test]
    fn a_damaged_inventory_gives_plain_names_or_a_refusal() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let mut text: Vec<char> = INVENTORY.chars().collect();
            for _ in 0..4 {
                let at = rng.random_range(0..text.len());
                text[at] = "[]:=@-\n '\0é,"
                    .chars()
                    .nth(rng.random_range(0..12))
                    .unwrap();
            }
            for host in parse(&String::from_iter(text)).unwrap_or_default() {
                assert!(
                    !host.address.is_empty()
                        && !host.address.starts_with('-')
                        && !host.address.contains([' ', '\0'])
                );
            }
        }
    }
}
