//! Facts about the machine that this process runs on.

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
    system
        .cpus()
        .first()
        .map_or(String::new(), |cpu| cpu.brand().trim().to_owned())
}

/// The bytes that can still be had without swapping, within this process's control group.
pub fn available_memory() -> u64 {
    let (Ok(mut system), Ok(pid)) = (System::new(), sysinfo::get_current_pid()) else {
        return u64::MAX;
    };
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing(),
    );
    // A group's page cache counts against its limit, but gives way.
    let granted = system
        .process(pid)
        .and_then(|own| own.cgroup_limits())
        .map(|g| g.total_memory.saturating_sub(g.rss));
    system.available_memory().min(granted.unwrap_or(u64::MAX))
}

/// The bytes of main memory.
pub fn total_memory() -> u64 {
    let Ok(mut system) = System::new() else {
        return 0;
    };
    system.refresh_memory();
    system.total_memory()
}
