//! Ansible's inventories in YAML, or in the same form in JSON.

use super::inventory::{Inventory, Variable};
use super::pattern;
use crate::yaml::{Entry, Node, Value};
use crate::{Result, quoted, text};
use regex_lite::Regex;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

pub fn recognises(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(---|%YAML|\{|- |[^\s:=]+\s*:(\s|$))").expect("the pattern is valid")
    });
    let first = text::lines(text).next();
    first.is_some_and(|(_, line)| !line.starts_with(';') && START.is_match(line))
}

pub fn read(text: &str, path: &Path) -> Result<Inventory> {
    let document = Node::parse(text, path)?;
    if !matches!(document.value, Value::Map(_)) {
        return Err(document.place.error(
            "this looks like a playbook or a plain list; an inventory in YAML starts with a \
             group, as in `all: {hosts: {n1: , n2: }}`",
        ));
    }
    let mut inventory = Inventory::new();
    for entry in document.entries()? {
        add_group(&mut inventory, entry)?;
    }
    Ok(inventory)
}

/// The variables of a mapping.
pub fn variables(mapping: &Node) -> Result<Vec<Rc<Variable>>> {
    let mut variables = Vec::new();
    for Entry { key, place, node } in mapping.entries()? {
        variables.push(Variable::new(key, node.text().ok(), place.clone()));
    }
    Ok(variables)
}

/// The entries of `hosts` or `children`. One name may stand for a mapping of that name alone.
fn members(node: &Node) -> Result<Vec<Entry>> {
    let Ok(name) = node.text() else {
        return Ok(node.entries()?.to_vec());
    };
    Ok(vec![Entry {
        key: name.to_owned(),
        place: node.place.clone(),
        node: Node {
            place: node.place.clone(),
            value: Value::Null,
        },
    }])
}

fn add_group(inventory: &mut Inventory, entry: &Entry) -> Result<usize> {
    let group = inventory.group(&entry.key);
    for Entry { key, place, node } in entry.node.entries()? {
        match key.to_lowercase().as_str() {
            "vars" => {
                let own = &mut inventory.groups[group].variables.in_file;
                own.extend(variables(node)?);
            }
            "children" => {
                for child in members(node)? {
                    let child = add_group(inventory, &child)?;
                    inventory.add_child(group, child);
                }
            }
            "hosts" => {
                for host in members(node)? {
                    add_hosts(inventory, group, &host)?;
                }
            }
            _ => {
                let cause = format!(
                    "{} is passed over: a group has hosts, vars and children",
                    quoted(key)
                );
                inventory.warnings.push(place.error(cause).to_string());
            }
        }
    }
    Ok(group)
}

fn add_hosts(inventory: &mut Inventory, group: usize, entry: &Entry) -> Result<()> {
    let (names, port) = pattern::split_number(&entry.key);
    let port = port.map(|port| Variable::new("ansible_port", Some(port), entry.place.clone()));
    let hosts = pattern::expand_strictly(names);
    let hosts = hosts.map_err(|error| entry.place.error(error.to_string()))?;
    inventory.add_hosts(hosts, group, port, &variables(&entry.node)?)
}
