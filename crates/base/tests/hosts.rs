//! Host files of each kind, and random inventories against `ansible-inventory`.

use base::hosts::{self, Host, HostFile};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Stdio};

const INVENTORY: &str = "; the fleet
[gpu] # all of them
n[08:09]:2222
n10 ansible_host=10.0.0.3 ansible_user='bob' note=\"row #4\"

[head:hosts]
login ansible_connection=local ansible_host=elsewhere
[fleet:children]
gpu
[Fleet:Vars]
ANSIBLE_USER = \"{{ admin }}\"
[all:vars]
admin=ann
ansible_user=root
";
const YAML: &str = "all:
  vars: {ansible_user: root, admin: ann}
  children:
    fleet:
      vars: {ansible_user: '{{ admin }}'}
      children:
        gpu:
          hosts:
            n[08:09]:2222:
            n10: {ansible_host: 10.0.0.3, ansible_user: bob}
    head:
      hosts:
        login: {ansible_connection: local, ansible_host: elsewhere}
";

fn write(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// Reads the first of some files, or gives the refusal.
fn read(files: &[(&str, &str)]) -> Result<HostFile, String> {
    let folder = testkit::folder();
    for (name, text) in files {
        write(folder.path(), name, text);
    }
    hosts::read(&folder.path().join(files[0].0)).map_err(|error| error.to_string())
}

fn describe(host: &Host) -> String {
    let user = host.user.as_deref().unwrap_or("");
    let port = host.port.map(|port| port.to_string()).unwrap_or_default();
    format!("{} {user}@{}:{port}", host.name, host.address)
}

#[test]
fn ini_and_yaml_give_the_same_however_they_were_saved() {
    for text in [INVENTORY, YAML, &format!("# ours\n---\n{YAML}")] {
        for text in [text, &format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))] {
            let file = read(&[("hosts", text)]).unwrap();
            assert_eq!(
                Vec::from_iter(file.hosts.iter().map(describe)),
                [
                    "n08 ann@n08:2222",
                    "n09 ann@n09:2222",
                    "n10 bob@10.0.0.3:",
                    "login root@elsewhere:"
                ]
            );
            let local = Vec::from_iter(file.hosts.iter().map(|host| host.is_local));
            assert_eq!(local, [false, false, false, true]);
            assert!(file.warnings.is_empty());
        }
    }
}

#[test]
fn each_launchers_forms_name_each_host_once() {
    for (text, expected) in [
        ("a.hall:8:ib0\na.hall\n\nc[1-2] # spare", "a.hall c1 c2"),
        ("a slots = 4 max-slots=8\nb slots= 2", "a b"),
        ("a slots=4\rb slots=4\r", "a b"),
        ("a\nb\n^b\nc // spare\n/* d\ne */ f", "a c f"),
        ("a 4\nb\t4\nc*4", "a b c"),
        ("rank 0=a slot=1:0\nrank 1=b slot=0", "a b"),
        ("a:2 ifhn=10.0.0.1 binding=user:0,1", "a"),
        ("r[a:c]-n[1:5:4]", "ra-n1 ra-n5 rb-n1 rb-n5 rc-n1 rc-n5"),
        ("[g]\n[fd00::1]:22\nfd00::[a:b]", "fd00::1 fd00::a fd00::b"),
    ] {
        let hosts = hosts::parse(text).unwrap();
        assert_eq!(hosts::names(&hosts).join(" "), expected, "{text}");
    }
    for (text, expected) in [
        ("a:2222", "a @a:"),
        ("a:2222 ansible_user=ann", "a ann@a:2222"),
        ("a slots=2 username=ann port=2222", "a ann@a:2222"),
        ("ann@a:4", "a ann@a:"),
    ] {
        assert_eq!(describe(&hosts::parse(text).unwrap()[0]), expected);
    }
}

#[test]
fn a_setting_is_obeyed_or_named() {
    let file = read(&[
        (
            "hosts",
            "a\n[all:vars]\nansible_ssh_common_args='-o ProxyJump=gate'\nansible_password=secret\n\
             ansible_connection=winrm\nansible_host_key_checking=False",
        ),
        ("host_vars/a.yml", "ansible_become: true"),
        ("group_vars/all/vault", "$ANSIBLE_VAULT;1.1;AES256\n00"),
    ])
    .unwrap();
    let options = file.hosts[0].ssh_options.join(" ");
    assert_eq!(options, "-o ProxyJump=gate -oStrictHostKeyChecking=no");
    let expected = [
        "vault: it is encrypted",
        "a.yml:1: ansible_become is not obeyed",
        "hosts:5: ansible_connection is not obeyed",
        "hosts:4: ansible_password is not obeyed",
    ];
    assert_eq!(file.warnings.len(), expected.len(), "{file:?}");
    for (warning, part) in file.warnings.iter().zip(expected) {
        assert!(warning.contains(part) && !warning.contains("secret"));
    }
    let doubtful = read(&[("hosts", "a:2222\nb:2222")]).unwrap();
    assert!(doubtful.warnings[0].contains("taken as a count of ranks"));
}

#[test]
fn another_kind_of_file_is_named_and_gives_no_host() {
    for (text, refusal) in [
        ("a\n-oProxyCommand=x", "hosts:2: "),
        ("a\nb c", "hosts:2: expected `host`"),
        (
            "a\nkey=value",
            "hosts:2: \"key=value\" is not a host's name",
        ),
        ("a\nkey = value", "hosts:2: expected `host`"),
        ("a\nall:", "hosts:2: \"all:\" is not a host's name"),
        ("# a", "no host"),
        ("n[9:1]", "a range goes up"),
        ("n[1:99999999999]", "past the limit"),
        ("a ansible_user='{{ lookup(1) }}'", "hosts:1: ansible_user"),
        ("a ansible_user='{{ansible_user}}'", "of templates"),
        ("a ansible_port=x", "hosts:1: \"x\" is not a port"),
        ("h\n[a:children]\nb\n[b:children]\na", "hold each other"),
        ("all:\n  hosts: [a, b]", "hosts:2: expected a mapping"),
        ("- hosts: all", "looks like a playbook"),
        ("#!/bin/sh\nls", "ansible-inventory -i FILE"),
        ("plugin: aws_ec2\nregions:", "inventory plugin"),
        ("{\n\"_meta\": {}}", "--list --yaml"),
        ("[defaults]\ninventory = hosts", "ansible.cfg"),
        ("superbench:\n  enable: null", "a SuperBench config"),
        ("NodeName=n[1-4] CPUs=2", "slurm.conf"),
        ("SwitchName=a Nodes=n1", "a topology"),
        ("NODELIST\nn1\nn2", "sinfo --noheader"),
        ("n1\n     Mom = n1", "pbsnodes"),
        ("127.0.0.1 localhost\n10.0.0.1 n1", "/etc/hosts"),
        ("Host n1\n  HostName n1.hall", "ssh's config"),
        ("hostname,rack\nn1,r1", "a table with a heading"),
        ("rack,Node Name\nr1,n1", "a table with a heading"),
        ("Hostname\nn1\nn2", "a column with a heading"),
        ("n1,idle\nn2,alloc", "cut -d, -f1"),
        ("n1,10.0.0.1\nn2,10.0.0.2", "cut -d, -f1"),
        ("<?xml version=\"1.0\"?>", "XML"),
        ("PK\u{3}\u{4}", "binary data"),
    ] {
        let message = read(&[("hosts", text)]).unwrap_err();
        assert!(message.contains(refusal), "{text}: {message}");
    }
}

#[test]
fn a_damaged_inventory_gives_plain_names_or_a_refusal() {
    let mut rng = StdRng::seed_from_u64(1);
    let characters: Vec<char> = "[]:=@-\n '\0é,{#^".chars().collect();
    for _ in 0..1000 {
        let mut text: Vec<char> = [INVENTORY, YAML]
            .choose(&mut rng)
            .unwrap()
            .chars()
            .collect();
        for _ in 0..3 {
            let at = rng.random_range(0..text.len());
            text[at] = *characters.choose(&mut rng).unwrap();
        }
        for host in hosts::parse(&String::from_iter(text)).unwrap_or_default() {
            assert!(!host.name.contains([':', '=', '[', '#']), "{host:?}");
            assert!(!host.address.is_empty() && !host.address.starts_with('-'));
            assert!(!host.address.contains([' ', '\0']));
        }
    }
}

const GROUPS: [&str; 7] = ["all", "gpu", "GPU", "fleet", "a_rack", "zone", "ungrouped"];
const PATTERNS: [&str; 12] = [
    "n1",
    "n2:2201",
    "n[1:3]",
    "n[2:4]:2202",
    "m[08:11:2].hall",
    "m[:2]",
    "r[y:B]-[1:2]",
    "10.0.0.[9:10]",
    "10.0.0.9:2203",
    "fd00::1",
    "[fd00::2]:2204",
    "[fd00::[a:b]]:2205",
];

fn random_variables(rng: &mut StdRng) -> serde_json::Map<String, Value> {
    let mut variables = serde_json::Map::new();
    for name in ["user", "port", "host", "ssh_user", "ssh_port"] {
        if rng.random_bool(if name.contains('_') { 0.04 } else { 0.35 }) {
            let number = rng.random_range(3000..4000);
            let value = match name {
                "port" | "ssh_port" => json!(number),
                _ => json!(format!("v{number}")),
            };
            variables.insert(format!("ansible_{name}"), value);
        }
    }
    variables
}

/// An inventory in YAML's form. A group's children come after it in a random order of the groups.
fn random_inventory(rng: &mut StdRng) -> Value {
    let mut groups = GROUPS;
    groups[1..6].shuffle(rng);
    let mut inventory = json!({});
    for (index, name) in groups.iter().enumerate() {
        let mut group = json!({"hosts": {}, "vars": random_variables(rng), "children": {}});
        if index > 0 && rng.random_bool(0.2) {
            group["vars"]["ansible_group_priority"] = json!(rng.random_range(0..3));
        }
        let count = rng.random_range(1..4);
        for pattern in PATTERNS.sample(rng, count) {
            let own = random_variables(rng);
            group["hosts"][pattern] = json!(own.into_iter().take(1).collect::<Value>());
        }
        for child in groups.iter().take(6).skip(index + 1) {
            if rng.random_bool(0.3) {
                group["children"][child] = Value::Null;
            }
        }
        inventory[name] = group;
    }
    inventory
}

fn as_ini(inventory: &Value, rng: &mut StdRng) -> String {
    let entries = |value: &Value| value.as_object().unwrap().clone();
    let mut sections = Vec::new();
    for (name, group) in entries(inventory) {
        let mut hosts = format!("[{name}]\n");
        for (pattern, variables) in entries(&group["hosts"]) {
            hosts += &pattern;
            for (key, value) in entries(&variables) {
                hosts += &format!(" {key}={value}");
            }
            hosts += " note='row #4' # a comment\n";
        }
        let mut variables = format!("[{name}:vars] # a comment\n");
        for (key, value) in entries(&group["vars"]) {
            variables += &format!("{key} = {value}\n");
        }
        let mut children = format!("[{name}:children]\n; a comment\n");
        for (child, _) in entries(&group["children"]) {
            children += &format!("{child}\n");
        }
        sections.extend([hosts, variables, children]);
    }
    sections.shuffle(rng);
    sections.concat()
}

/// The hosts of `ansible-inventory --list`, as [`describe`] gives them.
fn as_ansible_has_them(listing: &Value) -> Vec<String> {
    let mut hosts = Vec::new();
    let groups = listing.as_object().unwrap().values();
    for name in groups
        .filter_map(|group| group["hosts"].as_array())
        .flatten()
    {
        let name = name.as_str().unwrap();
        let variables = &listing["_meta"]["hostvars"][name];
        let get = |what: &str| {
            let by_ssh = variables.get(format!("ansible_ssh_{what}"));
            let value = by_ssh.or(variables.get(format!("ansible_{what}")))?;
            // Text from a file that Ansible does not trust comes wrapped.
            let value = value.get("__ansible_unsafe").unwrap_or(value);
            Some(value.to_string().replace('"', ""))
        };
        hosts.push(describe(&Host {
            name: name.to_owned(),
            address: get("host").unwrap_or(name.to_owned()),
            user: get("user"),
            port: get("port").map(|port| port.parse().unwrap()),
            ..Host::default()
        }));
    }
    hosts
}

#[test]
fn random_inventories_give_what_ansible_inventory_does() {
    let oracle = testkit::in_repository("target/test-tools/ansible/bin/ansible-inventory");
    if !oracle.exists() {
        return testkit::skipped("ansible-inventory: it is not installed");
    }
    let count = std::env::var("INVENTORIES").map_or(16, |count| count.parse().unwrap());
    for seed in 0..count {
        let rng = &mut StdRng::seed_from_u64(seed);
        let folder = testkit::folder();
        let inventory = random_inventory(rng);
        let (name, text) = match seed % 2 {
            0 => ("hosts.ini", as_ini(&inventory, rng)),
            _ => ("hosts.yml", format!("{inventory:#}")),
        };
        write(folder.path(), name, &text);
        for file in [
            "group_vars/all.yml",
            "group_vars/gpu",
            "group_vars/gpu.yaml",
            "group_vars/zone/b.yml",
            "group_vars/zone/a/c.json",
            "group_vars/zone/z.txt",
            "host_vars/n2.yaml",
        ] {
            if rng.random_bool(0.3) {
                let variables = Value::from(random_variables(rng));
                write(folder.path(), file, &variables.to_string());
            }
        }

        let output = Command::new(&oracle)
            .args(["--list", "-i", name])
            .env("LC_ALL", "C.UTF-8")
            .env("ANSIBLE_HOME", folder.path())
            .env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true")
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert!(output.status.success(), "{text}\n{output:?}");
        let mut theirs = as_ansible_has_them(&serde_json::from_slice(&output.stdout).unwrap());
        let hosts = hosts::from_file(&folder.path().join(name)).unwrap();
        let mut ours = Vec::from_iter(hosts.iter().map(describe));
        ours.sort();
        theirs.sort();
        theirs.dedup();
        assert_eq!(ours, theirs, "seed {seed}:\n{text}");
    }
}
