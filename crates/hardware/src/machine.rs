//! Facts about the machine that this process runs on.

use crate::{Sysfs, text};
use itertools::Itertools;
use std::path::Path;
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The name that the kernel has for it.
pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The same for all processes under one running kernel, whatever names their containers have.
pub fn identity() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name())
}

/// The name of the processor.
pub fn cpu_model() -> String {
    let Ok(mut system) = System::new() else {
        return String::new();
    };
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    match system.cpus().first() {
        Some(cpu) => cpu.brand().trim().to_owned(),
        None => String::new(),
    }
}

/// The bytes that can still be had without swapping, within this process's control group.
pub fn available_memory() -> u64 {
    let Ok(mut system) = System::new() else {
        return u64::MAX;
    };
    let Ok(pid) = sysinfo::get_current_pid() else {
        return u64::MAX;
    };
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let mut available = system.available_memory();
    if let Some(process) = system.process(pid)
        && let Some(group) = process.cgroup_limits()
    {
        // A group's page cache counts against its limit, but gives way.
        available = available.min(group.total_memory.saturating_sub(group.rss));
    }
    available
}

/// The bytes of main memory.
pub fn total_memory() -> u64 {
    let Ok(mut system) = System::new() else {
        return 0;
    };
    system.refresh_memory();
    system.total_memory()
}

/// The names that this node goes by: the user's for it, the scheduler's, and its own.
pub fn names() -> Vec<String> {
    let variables = ["SHAKEDOWN_HOST", "SLURMD_NODENAME"].into_iter();
    let mut names: Vec<String> = variables.flat_map(std::env::var).collect();
    names.push(host_name());
    names
}

/// The CPUs' worth of time that one control group's folder allows, if it sets a limit.
fn quota_of_group(folder: &Path) -> Option<usize> {
    let of_version_1 = || {
        let quota = text(&folder.join("cpu.cfs_quota_us"))?;
        let period = text(&folder.join("cpu.cfs_period_us"))?;
        Some(format!("{quota} {period}"))
    };
    let limit = text(&folder.join("cpu.max")).or_else(of_version_1)?;
    let (quota, period) = limit.split_once(' ')?;
    let whole_cpus = quota
        .parse::<usize>()
        .ok()?
        .checked_div(period.parse().ok()?)?;
    Some(whole_cpus.max(1))
}

/// The CPUs' worth of time that this process's container may use, if that is limited. The standard
/// library's answer is no greater than a bound rank's CPUs, and so hides this.
pub fn cpu_quota() -> Option<usize> {
    let mut quotas = Vec::new();
    for line in text(Path::new("/proc/self/cgroup"))?.lines() {
        let Some((_, controllers, group)) = line.splitn(3, ':').next_tuple() else {
            continue;
        };
        if controllers.is_empty() || controllers.split(',').any(|name| name == "cpu") {
            let root = Sysfs::here().path("fs/cgroup").join(controllers);
            for above in Path::new(group.trim_start_matches('/')).ancestors() {
                quotas.extend(quota_of_group(&root.join(above)));
            }
        }
    }
    quotas.into_iter().min()
}
