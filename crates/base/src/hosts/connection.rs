//! The variables with which an inventory says how to reach a host.

use super::Host;
use super::inventory::Variable;
use crate::{Result, quoted};
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// A variable that holds itself would be filled in for ever.
const MAX_SUBSTITUTIONS: usize = 32;
const MAX_VALUE_BYTES: usize = 4096;
const BY_SSH: [&str; 5] = ["ssh", "smart", "paramiko", "paramiko_ssh", "libssh"];

/// One host's variables.
struct Settings<'a, 'b> {
    values: &'b BTreeMap<&'a str, &'a Variable>,
    host_name: String,
    obeyed: BTreeSet<&'static str>,
}

/// A setting's value, with its templates filled in.
struct Setting<'a> {
    text: String,
    variable: &'a Variable,
}

impl Setting<'_> {
    fn refusal(&self, wanted: &str) -> crate::Error {
        let cause = format!("{} is not {wanted}", quoted(&self.text));
        self.variable.place.error(cause)
    }
}

impl<'a> Settings<'a, '_> {
    /// A setting by any of its names. As in Ansible, the last name that is set wins.
    fn get(&mut self, names: &[&'static str]) -> Result<Option<Setting<'a>>> {
        self.obeyed.extend(names);
        for name in names.iter().rev() {
            if let Some(&variable) = self.values.get(name)
                && let Some(text) = &variable.value
            {
                let text = self.fill(variable, text)?;
                return Ok(Some(Setting { text, variable }));
            }
        }
        Ok(None)
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        match name {
            "inventory_hostname" => Some(&self.host_name),
            "inventory_hostname_short" => self.host_name.split('.').next(),
            _ => self.values.get(&*name.to_lowercase())?.value.as_deref(),
        }
    }

    /// Fills in each `{{ name }}`. Any other template is refused.
    fn fill(&self, variable: &Variable, text: &str) -> Result<String> {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{\s*(\w+)\s*\}\}").expect("the pattern is valid"));
        let mut filled = text.to_owned();
        for _ in 0..MAX_SUBSTITUTIONS {
            if filled.len() <= MAX_VALUE_BYTES
                && let Some(found) = FIELD.captures(&filled)
                && let Some(value) = self.value_of(&found[1])
            {
                filled = filled.replacen(&found[0], value, 1);
            }
        }
        let cause = if filled.contains("{{") || filled.contains("{%") {
            "of templates, only `{{ name }}` of another variable is filled in; write the value out"
        } else if filled.starts_with("$ANSIBLE_VAULT") {
            "it is encrypted; write the value out"
        } else if filled.len() > MAX_VALUE_BYTES {
            "it is too long"
        } else {
            return Ok(filled);
        };
        let name = &variable.name;
        Err(variable
            .place
            .error(format!("{name} is {}: {cause}", quoted(text))))
    }

    fn ssh_options(&mut self) -> Result<Vec<String>> {
        let mut options = Vec::new();
        for name in [
            "ansible_ssh_args",
            "ansible_ssh_common_args",
            "ansible_ssh_extra_args",
        ] {
            if let Some(setting) = self.get(&[name])? {
                let words = shlex::split(&setting.text);
                options.extend(words.ok_or_else(|| setting.refusal("a command line"))?);
            }
        }
        if let Some(seconds) = self.get(&["ansible_timeout", "ansible_ssh_timeout"])? {
            options.push(format!("-oConnectTimeout={}", seconds.text));
        }
        let checks = self.get(&["ansible_host_key_checking", "ansible_ssh_host_key_checking"])?;
        let is_off = |text: &str| ["false", "no", "off", "0"].contains(&&*text.to_lowercase());
        if checks.is_some_and(|checks| is_off(&checks.text)) {
            options.push("-oStrictHostKeyChecking=no".to_owned());
        }
        Ok(options)
    }
}

/// Applies a host's variables to it, and returns those of Ansible's own that it cannot obey.
pub fn apply<'a>(
    values: &BTreeMap<&'a str, &'a Variable>,
    host: &mut Host,
) -> Result<Vec<&'a Variable>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let mut settings = Settings {
        values,
        host_name: host.name.clone(),
        obeyed: BTreeSet::new(),
    };
    if let Some(address) = settings.get(&["ansible_host", "ansible_ssh_host"])? {
        let named = Host::named(&address.text).map_err(|_| address.refusal("a host's name"))?;
        host.address = named.name;
        host.is_local = false;
    }
    if let Some(user) = settings.get(&["ansible_user", "ansible_ssh_user"])? {
        host.user = Some(user.text);
    }
    if let Some(port) = settings.get(&["ansible_port", "ansible_ssh_port"])? {
        host.port = Some(port.text.parse().map_err(|_| port.refusal("a port"))?);
    }
    if let Some(key) =
        settings.get(&["ansible_private_key_file", "ansible_ssh_private_key_file"])?
    {
        host.key = Some(key.text);
    }
    host.ssh_options = settings.ssh_options()?;

    let mut unobeyed = Vec::new();
    if let Some(connection) = settings.get(&["ansible_connection"])? {
        let text = connection.text.to_lowercase();
        let plugin = text.rsplit('.').next().unwrap_or_default();
        host.is_local = plugin == "local";
        if !host.is_local && !BY_SSH.contains(&plugin) {
            unobeyed.push(connection.variable);
        }
    }
    for (name, &variable) in values {
        if name.starts_with("ansible_") && !settings.obeyed.contains(name) {
            unobeyed.push(variable);
        }
    }
    Ok(unobeyed)
}
