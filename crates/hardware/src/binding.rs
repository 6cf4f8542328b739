//! Where the calling thread runs and takes its memory. Threads and programs that it starts inherit both.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io;

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    let set = sched_getaffinity(None).ok();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.as_ref().is_some_and(|set| set.is_set(cpu)))
        .collect()
}

/// Keeps this thread on these CPUs.
pub fn bind_cpus(cpus: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter()
        .filter(|&&cpu| cpu < CpuSet::MAX_CPU)
        .for_each(|&cpu| set.set(cpu));
    Ok(sched_setaffinity(None, &set)?)
}

/// Takes new pages from these NUMA nodes and no others.
pub fn bind_memory(nodes: &[usize]) -> io::Result<()> {
    set_policy(libc::MPOL_BIND, nodes)
}

/// Takes new pages from this NUMA node while it has any.
pub fn prefer_memory(node: usize) -> io::Result<()> {
    set_policy(libc::MPOL_PREFERRED, &[node])
}

fn set_policy(policy: i32, nodes: &[usize]) -> io::Result<()> {
    let mut mask = [0_u64; 16];
    for node in nodes {
        *mask.get_mut(node / 64).ok_or(io::ErrorKind::InvalidInput)? |= 1 << (node % 64);
    }
    // SAFETY: the kernel reads at most this many bits of the mask.
    match unsafe {
        libc::syscall(
            libc::SYS_set_mempolicy,
            policy,
            mask.as_ptr(),
            64 * mask.len(),
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
