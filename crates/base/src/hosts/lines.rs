//! Host files that are read line by line: Ansible's INI inventories, and the files of Open MPI
//! (`host slots=4`), MPICH (`host:4`), LSF (`host 4`) and PBS (a name for each rank).

use super::inventory::{Inventory, UNGROUPED, Variable};
use super::pattern;
use crate::yaml::Place;
use crate::{Error, Result, quoted, refuse};
use regex_lite::Regex;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

/// A count of ranks is below this, and the ports that sites choose for ssh are not.
const LEAST_LIKELY_PORT: u32 = 1024;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The part of the file that a line is in, with its group's number.
#[derive(Clone, Copy)]
enum Section {
    Hosts(usize),
    Variables(usize),
    Children(usize),
}

struct Reader<'a> {
    inventory: Inventory,
    /// Whether the file is Ansible's, in which the number after a name is a port.
    is_inventory: bool,
    /// The groups that have hosts or children, as they are spelt.
    declared: HashSet<&'a str>,
    /// The same by their names in lower case, for a mention that Ansible would refuse.
    spellings: HashMap<String, &'a str>,
    section: Section,
    excluded: HashSet<String>,
    has_warned_of_port: bool,
}

/// The group and the kind of a line such as `[gpu:vars]`.
fn heading(line: &str) -> Option<(&str, &str)> {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^\[\s*([^:\]]+?)\s*(?::\s*(\w+)\s*)?\]\s*(?:[#;].*)?$"));
    if !line.starts_with('[') {
        return None;
    }
    let found = HEADING.captures(line)?;
    let kind = found.get(2).map_or("hosts", |kind| kind.as_str());
    Some((found.get(1)?.as_str(), kind))
}

/// A line without its comment. A `#` within quotes is text.
fn without_comment(line: &str) -> &str {
    let mut quote = None;
    for (index, character) in line.char_indices() {
        match (character, quote) {
            ('#', None) => return line[..index].trim_end(),
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            _ => {}
        }
    }
    line
}

/// Ansible reads a value as Python would, which takes one pair of quotes away.
fn unquoted(value: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inner) = value.strip_prefix(quote)
            && let Some(inner) = inner.strip_suffix(quote)
            && !inner.contains(quote)
        {
            return inner;
        }
    }
    value
}

/// Blanks out Open MPI's `// comments` and `/* comments */`, and keeps the lines' numbers.
fn without_c_comments(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"#.*|//.*|/\*(?s:.*?)(?:\*/|$)"));
    let newlines = |found: &regex_lite::Captures| "\n".repeat(found[0].matches('\n').count());
    COMMENT.replace_all(text, newlines).into_owned()
}

fn has_ansible_variable(line: &str) -> bool {
    without_comment(line).to_lowercase().contains("ansible_")
}

pub fn read(text: &str, path: &Path) -> Result<Inventory> {
    let mut inventory = Inventory::new();
    let mut reader = Reader {
        section: Section::Hosts(inventory.group(UNGROUPED)),
        inventory,
        is_inventory: false,
        declared: HashSet::new(),
        spellings: HashMap::new(),
        excluded: HashSet::new(),
        has_warned_of_port: false,
    };
    for line in text.lines().map(str::trim) {
        if let Some((group, kind)) = heading(line) {
            reader.is_inventory = true;
            if !kind.eq_ignore_ascii_case("vars") {
                reader.declared.insert(group);
                reader.spellings.insert(group.to_lowercase(), group);
            }
        }
        reader.is_inventory |= has_ansible_variable(line);
    }
    let plain;
    let text = if !reader.is_inventory && text.contains('/') {
        plain = without_c_comments(text);
        &plain
    } else {
        text
    };

    let file = Place::whole(path);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            let outcome = reader.add_line(line, file.at(number));
            outcome.map_err(|error| error.at(number))?;
        }
    }
    let hosts = &mut reader.inventory.hosts;
    hosts.retain(|name, _| !reader.excluded.contains(&name.to_lowercase()));
    Ok(reader.inventory)
}

impl Reader<'_> {
    /// The number of a group that a line mentions.
    fn group(&mut self, name: &str) -> usize {
        if self.declared.contains(name) {
            return self.inventory.group(name);
        }
        let lower = name.to_lowercase();
        let spelling = self.spellings.get(&lower).copied();
        self.inventory.group(spelling.unwrap_or(&lower))
    }

    fn add_line(&mut self, line: &str, place: Place) -> Result<()> {
        if line.contains('\0') {
            refuse!("this is not text");
        }
        if let Some((name, kind)) = heading(line) {
            let group = self.group(name);
            self.section = match kind.to_lowercase().as_str() {
                "hosts" => Section::Hosts(group),
                "vars" => Section::Variables(group),
                "children" => Section::Children(group),
                _ => refuse!("a section is hosts, vars or children, not {}", quoted(kind)),
            };
            return Ok(());
        }
        let line = without_comment(line);
        match self.section {
            Section::Hosts(group) => return self.add_hosts(line, group, place),
            Section::Variables(group) => {
                let Some((name, value)) = line.split_once('=') else {
                    refuse!("expected name=value, found {}", quoted(line));
                };
                let variable = Variable::new(name.trim(), Some(unquoted(value.trim())), place);
                let own = &mut self.inventory.groups[group].variables;
                own.in_file.push(variable);
            }
            Section::Children(parent) => {
                let child = self.group(line);
                self.inventory.add_child(parent, child);
            }
        }
        Ok(())
    }

    fn add_hosts(&mut self, line: &str, group: usize, place: Place) -> Result<()> {
        let line = if self.is_inventory {
            line
        } else {
            without_rank_or_count(line)
        };
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let variables = self.variables(line, rest, &place)?;
        if let Some(names) = word.strip_prefix('^') {
            for host in pattern::expand_strictly(names)? {
                self.excluded.insert(host.name.to_lowercase());
            }
            return Ok(());
        }
        let (names, number) = pattern::split_number(unquoted(word));
        let mut port = None;
        if self.is_inventory && number.is_some() {
            port = Some(Variable::new("ansible_port", number, place));
        } else if let Some(Ok(LEAST_LIKELY_PORT..)) = number.map(str::parse)
            && !self.has_warned_of_port
        {
            let cause = "the number after the name is taken as a count of ranks; for a port, \
                         start the file with [all]";
            self.inventory.warnings.push(place.error(cause).to_string());
            self.has_warned_of_port = true;
        }
        let hosts = pattern::expand_strictly(names)?;
        self.inventory.add_hosts(hosts, group, port, &variables)
    }

    /// The variables that follow the names on a host's line.
    fn variables(&self, line: &str, words: &str, place: &Place) -> Result<Vec<Rc<Variable>>> {
        // Open MPI allows spaces around the sign, as in `slots = 4`.
        static SPACED_SIGN: LazyLock<Regex> = LazyLock::new(|| regex(r"\s+=\s*|=\s+(\d)"));
        let split =
            |words: &str| shlex::split(words).ok_or_else(|| Error::new("a quotation does not end"));
        let is_setting = |word: &String| word.find('=').is_some_and(|sign| sign > 0);
        let mut settings = split(words)?;
        if !settings.iter().all(is_setting) {
            settings = split(&SPACED_SIGN.replace_all(words, "=$1"))?;
        }
        if !settings.iter().all(is_setting) {
            refuse!(
                "expected `host`, `host:count`, `host count` or `host name=value`, found {}",
                quoted(line)
            );
        }
        let mut variables = Vec::new();
        for (name, value) in settings.iter().filter_map(|word| word.split_once('=')) {
            let name = match name.to_lowercase().as_str() {
                "user" | "username" | "user-name" | "user_name" if !self.is_inventory => {
                    "ansible_user"
                }
                "port" if !self.is_inventory => "ansible_port",
                _ => name,
            };
            variables.push(Variable::new(name, Some(unquoted(value)), place.clone()));
        }
        Ok(variables)
    }
}

/// The host's part of `rank 0=host slot=1`, `host 4` or `host*4`, and any other line whole.
fn without_rank_or_count(line: &str) -> &str {
    static COUNTED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i)^rank\s+\d+\s*=\s*(.+)$|^([^\s*=]+)(?:\s+|\*)\d+$"));
    if !line.contains([' ', '\t', '*']) {
        return line;
    }
    let found = COUNTED.captures(line);
    let host = found.and_then(|found| found.get(1).or(found.get(2)));
    host.map_or(line, |host| host.as_str())
}
