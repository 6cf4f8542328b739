//! Ansible's `group_vars` and `host_vars`, which lie beside an inventory.

use super::inventory::{Inventory, Variable};
use super::yaml;
use crate::yaml::Node;
use crate::{Error, Result, text};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Of these endings, only the first that exists is read.
const ENDINGS: [&str; 4] = ["", ".yml", ".yaml", ".json"];
/// A link may lead back to its own folder.
const MAX_DEPTH: usize = 8;

pub fn add_variables(inventory: &mut Inventory, beside: &Path) -> Result<()> {
    let warnings = &mut inventory.warnings;
    let of_groups = beside.join("group_vars");
    if of_groups.is_dir() {
        for (name, group) in &mut inventory.groups {
            group.variables.in_folders = variables(&of_groups, name, warnings)?;
        }
    }
    let of_hosts = beside.join("host_vars");
    if of_hosts.is_dir() {
        for (name, host) in &mut inventory.hosts {
            host.variables.in_folders = variables(&of_hosts, name, warnings)?;
        }
    }
    Ok(())
}

fn variables(folder: &Path, name: &str, warnings: &mut Vec<String>) -> Result<Vec<Rc<Variable>>> {
    let mut paths = ENDINGS
        .iter()
        .map(|ending| folder.join(format!("{name}{ending}")));
    let Some(path) = paths.find(|path| path.exists()) else {
        return Ok(Vec::new());
    };
    let mut variables = Vec::new();
    for file in files(path, MAX_DEPTH)? {
        let text = text::read(&file)?;
        if text.starts_with("$ANSIBLE_VAULT") {
            warnings.push(format!("{}: it is encrypted, and not read", file.display()));
        } else {
            variables.extend(yaml::variables(&Node::parse(&text, &file)?)?);
        }
    }
    Ok(variables)
}

/// A file itself, or the files of variables under a folder, in the order of their names.
fn files(path: PathBuf, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let unreadable = |error| Error::new(format!("cannot be read: {error}")).in_file(&path);
    let mut names = Vec::new();
    for entry in path.read_dir().map_err(unreadable)? {
        names.push(entry.map_err(unreadable)?.file_name());
    }
    names.sort();
    let mut found = Vec::new();
    for name in names {
        let text = name.to_string_lossy();
        let ending = text.rfind('.').map_or("", |dot| &text[dot..]);
        let is_hidden = text.starts_with('.') || text.ends_with('~');
        if !is_hidden && ENDINGS.contains(&ending) && depth > 0 {
            found.extend(files(path.join(&name), depth - 1)?);
        }
    }
    Ok(found)
}
