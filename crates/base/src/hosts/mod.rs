//! Nodes, and how to reach them: from a list, a launcher's host file or an Ansible inventory.
//!
//! Every file becomes an [`inventory`], whose variables then say how to make each [`connection`].

mod connection;
mod folders;
mod inventory;
mod lines;
mod pattern;
mod yaml;

use crate::{Error, Result, lookalike, quoted, refuse, text};
use inventory::Inventory;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A name has to fit in a file's name when it is escaped.
const MAX_NAME_BYTES: usize = 200;

/// A node, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// More words for ssh's command line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ssh_options: Vec<String>,
}

/// What a host file gives.
#[derive(Debug)]
pub struct HostFile {
    /// Its hosts, each once, in the order of their first mention.
    pub hosts: Vec<Host>,
    /// A message for each of its settings that is not obeyed.
    pub warnings: Vec<String>,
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
    distinct(pattern::expand(list)?)
}

/// Reads a host file of any kind, with the folders of Ansible's variables that are beside it.
pub fn read(path: &Path) -> Result<HostFile> {
    let in_file = |error: Error| error.in_file(path);
    let mut inventory = inventory_in(&text::read(path)?, path).map_err(in_file)?;
    folders::add_variables(&mut inventory, path.parent().unwrap_or(Path::new("")))?;
    inventory.finish().map_err(in_file)
}

/// The hosts of a file, each once.
pub fn from_file(path: &Path) -> Result<Vec<Host>> {
    Ok(read(path)?.hosts)
}

/// The hosts of a file's text.
pub fn parse(text: &str) -> Result<Vec<Host>> {
    Ok(inventory_in(text, Path::new("hosts"))?.finish()?.hosts)
}

fn inventory_in(text: &str, path: &Path) -> Result<Inventory> {
    // As in Ansible, a carriage return alone ends a line too.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(kind) = lookalike::guess(text) {
        let advice = match kind.to_hosts {
            Some(command) => format!("`{command}` gives one"),
            None => "give an Ansible inventory, or a file with a name on each line".to_owned(),
        };
        refuse!("this looks like {}, not a host file; {advice}", kind.name);
    }
    if yaml::recognises(text) {
        yaml::read(text, path)
    } else {
        lines::read(text, path)
    }
}

/// The names of these hosts.
pub fn names(hosts: &[Host]) -> Vec<String> {
    hosts.iter().map(|host| host.name.clone()).collect()
}
