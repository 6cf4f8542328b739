//! The nodes of a run: from an Ansible INI inventory, a plain file, or a list.

use getranks::hostlist::{self, MAX_NAMES};
use getranks::{Error, Result, quoted, text};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

/// A name has to fit in a file's name when escaped.
const MOST_NAME_BYTES: usize = 200;

/// A node, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    /// Its name in the results.
    pub name: String,
    /// What ssh and mpirun call it.
    pub address: String,
    /// Whether it is this machine, reached without ssh.
    pub is_local: bool,
    /// ssh's user.
    pub user: Option<String>,
    /// ssh's port.
    pub port: Option<u16>,
    /// ssh's private key.
    pub key: Option<String>,
}

impl Host {
    /// This machine.
    pub fn here() -> Self {
        Self {
            name: hardware::machine::host_name(),
            address: "localhost".to_owned(),
            is_local: true,
            ..Self::default()
        }
    }

    /// `NAME` or `USER@NAME`.
    fn named(text: &str) -> Result<Self> {
        let (user, name) = text
            .split_once('@')
            .map_or((None, text), |(user, name)| (Some(user.to_owned()), name));
        let is_odd = |c: char| c.is_whitespace() || c.is_control();
        if name.is_empty()
            || name.starts_with('-')
            || name.len() > MOST_NAME_BYTES
            || text.contains(is_odd)
        {
            return Err(Error::new(format!("{} is not a host's name", quoted(text))));
        }
        Ok(Self {
            name: name.to_owned(),
            address: name.to_owned(),
            is_local: name == "localhost",
            user,
            ..Self::default()
        })
    }

    /// Takes one of Ansible's variables. Those that do not say how to connect mean nothing here.
    fn set(&mut self, setting: &str) -> Result<()> {
        let Some((name, value)) = setting.split_once('=') else {
            return Err(Error::new(format!(
                "expected name=value, found {}",
                quoted(setting)
            )));
        };
        let value = value.trim().trim_matches(['"', '\'']);
        match name
            .trim()
            .to_lowercase()
            .replace("ansible_ssh_", "ansible_")
            .as_str()
        {
            "ansible_host" => (self.address, self.is_local) = (Self::named(value)?.name, false),
            "ansible_user" => self.user = Some(value.to_owned()),
            "ansible_private_key_file" => self.key = Some(value.to_owned()),
            "ansible_connection" => self.is_local = value.eq_ignore_ascii_case("local"),
            "ansible_port" => {
                self.port = Some(
                    value
                        .parse()
                        .map_err(|_| Error::new(format!("{} is not a port", quoted(value))))?,
                );
            }
            _ => {}
        }
        Ok(())
    }
}

/// Names with commas between, and Slurm's `n[1-4]` or Ansible's `n[1:4]` among them.
fn expand(list: &str) -> Result<Vec<Host>> {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(\d+):(\d+)\]").expect("the pattern is valid"));
    let names = match list.contains('[') {
        true => hostlist::expand(&RANGE.replace_all(list, "[$1-$2]"))?,
        false => list
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect(),
    };
    names.iter().map(|name| Host::named(name)).collect()
}

fn distinct(mut hosts: Vec<Host>) -> Result<Vec<Host>> {
    let mut seen = HashSet::new();
    hosts.retain(|host| seen.insert(host.name.to_lowercase()));
    if hosts.is_empty() {
        Err(Error::new("no host is named"))
    } else {
        Ok(hosts)
    }
}

/// The hosts of a list, each once.
pub fn from_list(list: &str) -> Result<Vec<Host>> {
    expand(list).and_then(distinct)
}

/// The hosts of a file, each once.
pub fn from_file(path: &Path) -> Result<Vec<Host>> {
    parse(&text::read(path)?).map_err(|error| error.in_file(path))
}

/// What a file says, before variables are applied.
#[derive(Default)]
struct Inventory<'a> {
    hosts: Vec<Host>,
    /// By a host's name: its groups, and its own variables with their lines.
    groups: HashMap<String, Vec<String>>,
    own: HashMap<String, Vec<(usize, String)>>,
    /// By a group's name.
    parents: HashMap<String, Vec<String>>,
    variables: HashMap<String, Vec<(usize, &'a str)>>,
}

impl Inventory<'_> {
    fn add_hosts(&mut self, number: usize, line: &str, group: Option<&str>) -> Result<()> {
        let (names, settings) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut settings =
            shlex::split(settings).ok_or_else(|| Error::new("a quotation does not end"))?;
        // After a colon stands a port in an inventory, and a count of ranks in MPICH's host file.
        let numbered = names
            .rsplit_once(':')
            .filter(|(name, tail)| tail.parse::<u32>().is_ok() && !name.ends_with(':'));
        settings.extend(
            numbered
                .filter(|_| group.is_some())
                .map(|(_, port)| format!("ansible_port={port}")),
        );
        for host in expand(numbered.map_or(names, |(names, _)| names))? {
            self.groups
                .entry(host.name.clone())
                .or_default()
                .extend(group.map(str::to_owned));
            self.own
                .entry(host.name.clone())
                .or_default()
                .extend(settings.iter().map(|text| (number, text.clone())));
            self.hosts.push(host);
        }
        if self.hosts.len() > MAX_NAMES {
            return Err(Error::new(format!(
                "the file has more than the limit of {MAX_NAMES} hosts"
            )));
        }
        Ok(())
    }

    /// Applies the variables of `all`, then of ever nearer groups, then the host's own.
    fn resolve(&self, mut host: Host) -> Result<Host> {
        let mut groups = Vec::from_iter(self.groups[&host.name].iter().map(String::as_str));
        let mut seen = HashSet::<&str>::from_iter(groups.iter().copied());
        let mut next = 0;
        while let Some(&group) = groups.get(next) {
            groups.extend(
                self.parents
                    .get(group)
                    .into_iter()
                    .flatten()
                    .map(String::as_str)
                    .filter(|name| seen.insert(name)),
            );
            next += 1;
        }
        let inherited = ["all"]
            .iter()
            .chain(groups.iter().rev())
            .filter_map(|&group| self.variables.get(group))
            .flatten();
        let own = self.own[&host.name]
            .iter()
            .map(|(number, setting)| (*number, setting.as_str()));
        for (number, setting) in inherited.copied().chain(own) {
            host.set(setting).map_err(|error| error.at(number))?;
        }
        Ok(host)
    }
}

fn parse(text: &str) -> Result<Vec<Host>> {
    let (mut inventory, mut section) = (Inventory::default(), None::<String>);
    for (number, line) in text::lines(text).filter(|(_, line)| !line.starts_with(';')) {
        if line.contains('\0') {
            return Err(Error::new("this is not text").at(number));
        }
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = Some(name.trim().to_lowercase());
            continue;
        }
        match section
            .as_deref()
            .and_then(|section| section.split_once(':'))
        {
            Some((group, "vars")) => inventory
                .variables
                .entry(group.to_owned())
                .or_default()
                .push((number, line)),
            Some((group, "children")) => inventory
                .parents
                .entry(line.to_lowercase())
                .or_default()
                .push(group.to_owned()),
            Some((_, kind)) => {
                return Err(Error::new(format!(
                    "a section is vars or children, not {}",
                    quoted(kind)
                ))
                .at(number));
            }
            None => inventory
                .add_hosts(number, line, section.as_deref())
                .map_err(|error| error.at(number))?,
        }
    }
    distinct(std::mem::take(&mut inventory.hosts))?
        .into_iter()
        .map(|host| inventory.resolve(host))
        .collect()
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
        let hosts = parse("a.hall:8\na.hall\n\nb slots=4 # spare\nc[1-2]\n").unwrap();
        assert_eq!(
            Vec::from_iter(hosts.iter().map(|host| &host.name)),
            ["a.hall", "b", "c1", "c2"]
        );
        assert!(hosts.iter().all(|host| host.port.is_none()));
        for (text, refusal) in [
            ("a\n-oProxyCommand=x", "line 2: "),
            ("a\nb c", "line 2: expected name=value"),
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
