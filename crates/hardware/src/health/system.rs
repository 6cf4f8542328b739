//! The processors, the kernel's settings, and what else is running.

use super::in_procfs;
use super::reader::{Reader, Source, count, leading_number, words};
use crate::{Sysfs, entries, number_after, text};
use itertools::Itertools;
use record::health::{Component, Key, Kind};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// People have the user numbers from the first of these, and `nobody` has the second.
const FIRST_USER: u32 = 1000;
const NOBODY: u32 = 65534;

/// These words of a kernel's command line name the node or its disks, so their values are left out.
const OWN_PARAMETERS: [&str; 14] = [
    "root",
    "resume",
    "boot_image",
    "bootif",
    "initrd",
    "ip",
    "hostname",
    "ifname",
    "nid",
    "xname",
    "ds",
    "wwid",
    "wwinit",
    "rd",
];
/// Parts of the names of parameters whose values are a node's own, or secret.
const OWN_PARTS: [&str; 7] = ["uuid", "host", "addr", "token", "key", "passw", "secret"];

/// The kernel's parameters that nodes of one kind should share, in the order of the alphabet.
fn shared_parameters(line: &str) -> Option<String> {
    let mut shared = BTreeSet::new();
    for word in line.split_whitespace() {
        let name = word.split('=').next()?;
        let lower_case = name.to_lowercase();
        let is_own = OWN_PARAMETERS.contains(&lower_case.split('.').next()?)
            || OWN_PARTS.iter().any(|part| lower_case.contains(part))
            || word.contains("://");
        shared.insert(if is_own { name } else { word });
    }
    Some(shared.into_iter().join(" "))
}

/// The folder of each CPU that is online, by its number.
fn online_cpus(sysfs: &Sysfs) -> BTreeMap<usize, PathBuf> {
    let mut cpus = BTreeMap::new();
    for (name, folder) in sysfs.list("devices/system/cpu") {
        if let Some(number) = number_after("cpu", &name)
            && text(&folder.join("online")).as_deref() != Some("0")
        {
            cpus.insert(number, folder);
        }
    }
    cpus
}

/// Keeps the different texts that the CPUs have in one file.
fn read_each(reader: &mut Reader, cpus: &[&PathBuf], check: &str, key: Key, file: &str) {
    let mut different = BTreeSet::new();
    for folder in cpus {
        match reader.file(check, &folder.join(file), words) {
            Some(text) => different.insert(text),
            None => return,
        };
    }
    let text = different.into_iter().join(" and ");
    reader.component.texts.insert(key, text);
}

fn read_processors(reader: &mut Reader, sysfs: &Sysfs) {
    let cpus = online_cpus(sysfs);
    if cpus.is_empty() {
        return reader.skip("processors", "devices/system/cpu lists none");
    }
    reader.set_number(Key::Threads, cpus.len() as f64);

    // The first CPU of each socket speaks for it.
    let mut sockets = BTreeMap::new();
    let mut has_all_sockets = true;
    for folder in cpus.values() {
        let file = folder.join("topology/physical_package_id");
        match reader.file("sockets", &file, |text| text.parse::<i64>().ok()) {
            Some(socket) => _ = sockets.entry(socket).or_insert(folder),
            None => has_all_sockets = false,
        }
    }
    if has_all_sockets {
        reader.set_number(Key::Sockets, sockets.len() as f64);
    }

    let all: Vec<&PathBuf> = cpus.values().collect();
    let governor = "cpufreq/scaling_governor";
    read_each(reader, &all, "governor", Key::Governors, governor);
    let microcode = "microcode/version";
    read_each(reader, &all, "microcode", Key::Microcode, microcode);

    let mut counts = Vec::new();
    for (number, folder) in &cpus {
        let file = folder.join("thermal_throttle/core_throttle_count");
        let times = reader.file("throttling", &file, count);
        counts.push((format!("CPU {number}"), times));
    }
    for (number, folder) in &sockets {
        let file = folder.join("thermal_throttle/package_throttle_count");
        if file.exists() {
            let times = reader.file("throttling", &file, count);
            counts.push((format!("socket {number}"), times));
        }
    }
    reader.set_counters(Key::Throttling, counts);
}

fn read_kernel(reader: &mut Reader, sysfs: &Sysfs) {
    let file = sysfs.path("devices/system/clocksource/clocksource0/current_clocksource");
    reader.text("clock source", Key::ClockSource, &file);
    if let Some(line) = reader.file("command line", &in_procfs("cmdline"), shared_parameters) {
        reader.component.texts.insert(Key::CommandLine, line);
    }
}

/// The CPUs that others keep busy, from a line such as `3.10 2.05 1.00 4/512 999`. The average
/// lags a minute behind a job's end and the count of the moment is noisy, so the lesser is taken.
fn busy_cpus(loadavg: &str) -> Option<f64> {
    let (running, _all) = loadavg.split_whitespace().nth(3)?.split_once('/')?;
    let others = (leading_number(running)? - 1.0).max(0.0);
    Some(leading_number(loadavg)?.min(others))
}

/// The load, and the processes of other people.
pub fn load() -> Reader {
    let mut reader = Reader::new(Component::new(Kind::System, "node's load"));
    if let Some(busy) = reader.file("load", &in_procfs("loadavg"), busy_cpus) {
        reader.set_number(Key::BusyCpus, busy);
    }
    let own_user = rustix::process::getuid().as_raw();
    let mut processes = 0;
    let mut sees_the_first = false;
    for (name, folder) in entries(&in_procfs("")) {
        if name.parse::<u32>().is_ok()
            && let Ok(metadata) = folder.metadata()
        {
            sees_the_first |= name == "1";
            let user = metadata.uid();
            if user >= FIRST_USER && user != NOBODY && user != own_user {
                processes += 1;
            }
        }
    }
    if sees_the_first {
        reader.set_number(Key::OtherUsersProcesses, processes);
    } else {
        reader.skip("other users' processes", "they are hidden");
    }
    reader
}

pub fn sources(sysfs: &Sysfs) -> Vec<Source> {
    let for_processors = sysfs.clone();
    let for_kernel = sysfs.clone();
    vec![
        Source::new(Component::new(Kind::System, "processor"), move |reader| {
            read_processors(reader, &for_processors)
        }),
        Source::new(Component::new(Kind::System, "kernel"), move |reader| {
            read_kernel(reader, &for_kernel)
        }),
    ]
}
