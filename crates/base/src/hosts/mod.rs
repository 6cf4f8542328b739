//! Nodes, and how to reach them: from a list, a launcher's host file or an Ansible INI inventory.

mod file;

use crate::{Error, Result, hostlist, quoted, refuse, text};
pub use file::parse;
use itertools::Itertools;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::LazyLock;

/// A name has to fit in a file's name when it is escaped.
const MAX_NAME_BYTES: usize = 200;

/// A node, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    /// Its name in the results.
    pub name: String,
    /// The name or address that ssh and mpirun are given.
    pub address: String,
    /// Whether it is this machine, which is reached without ssh.
    pub is_local: bool,
    /// The user that ssh logs in as.
    pub user: Option<String>,
    /// The port that ssh connects to.
    pub port: Option<u16>,
    /// The file of ssh's private key.
    pub key: Option<String>,
}

impl Host {
    /// This machine, under the given name.
    pub fn local(name: String) -> Self {
        Self {
            name,
            address: "localhost".to_owned(),
            is_local: true,
            ..Self::default()
        }
    }

    /// Reads `NAME` or `USER@NAME`.
    fn named(text: &str) -> Result<Self> {
        let (user, name) = match text.split_once('@') {
            Some((user, name)) => (Some(user.to_owned()), name),
            None => (None, text),
        };
        let has_odd_character = text.contains(|c: char| c.is_whitespace() || c.is_control());
        // ssh would take a name that starts with a dash for an option.
        if name.is_empty()
            || name.starts_with('-')
            || name.len() > MAX_NAME_BYTES
            || has_odd_character
        {
            refuse!("{} is not a host's name", quoted(text));
        }
        Ok(Self {
            name: name.to_owned(),
            address: name.to_owned(),
            is_local: name == "localhost",
            user,
            ..Self::default()
        })
    }
}

/// Reads names with commas between them. They may hold Slurm's `n[1-4]` or Ansible's `n[1:4]`.
fn expand(list: &str) -> Result<Vec<Host>> {
    static ANSIBLE_RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(\d+):(\d+)\]").expect("the pattern is valid"));
    if list.contains('[') {
        let names = hostlist::expand(&ANSIBLE_RANGE.replace_all(list, "[$1-$2]"))?;
        return names.iter().map(|name| Host::named(name)).collect();
    }
    let names = list.split(',').map(str::trim);
    names
        .filter(|name| !name.is_empty())
        .map(Host::named)
        .collect()
}

/// Keeps the first mention of each host, and refuses an empty list.
fn distinct(hosts: Vec<Host>) -> Result<Vec<Host>> {
    if hosts.is_empty() {
        return Err(Error::new("no host is named"));
    }
    Ok(hosts
        .into_iter()
        .unique_by(|host| host.name.to_lowercase())
        .collect())
}

/// The hosts of a list, each once.
pub fn from_list(list: &str) -> Result<Vec<Host>> {
    distinct(expand(list)?)
}

/// The hosts of a file, each once.
pub fn from_file(path: &Path) -> Result<Vec<Host>> {
    parse(&text::read(path)?).map_err(|error| error.in_file(path))
}

/// The names of these hosts.
pub fn names(hosts: &[Host]) -> Vec<String> {
    hosts.iter().map(|host| host.name.clone()).collect()
}
