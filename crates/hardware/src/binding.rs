//! Where the calling thread runs and takes its memory. Threads and programs that it starts inherit
//! both.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io;

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    let Ok(set) = sched_getaffinity(None) else {
        return Vec::new();
    };
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.is_set(cpu))
        .collect()
}

/// Keeps this thread on these CPUs.
pub fn bind_cpus(cpus: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    for &cpu in cpus {
        if cpu < CpuSet::MAX_CPU {
            set.set(cpu);
        }
    }
    Ok(sched_setaffinity(None, &set)?)
}

/// Takes new pages from these NUMA nodes and no others.
pub fn bind_memory(nodes: &[usize]) -> io::Result<()> {
    set_policy(libc::MPOL_BIND, nodes)
}

/// Whether the kernel lets this process choose its NUMA nodes. Docker needs `CAP_SYS_NICE` for it.
pub fn may_bind_memory() -> bool {
    let on_another_thread = std::thread::spawn(|| set_policy(libc::MPOL_DEFAULT, &[]).is_ok());
    on_another_thread.join().expect("the call does not panic")
}

/// Takes new pages from this NUMA node while it has any.
pub fn prefer_memory(node: usize) -> io::Result<()> {
    set_policy(libc::MPOL_PREFERRED, &[node])
}

fn set_policy(policy: i32, nodes: &[usize]) -> io::Result<()> {
    let mut mask = [0_u64; 16];
    let mask_bits = 64 * mask.len();
    for &node in nodes {
        if node >= mask_bits {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        mask[node / 64] |= 1 << (node % 64);
    }
    // SAFETY: the kernel reads at most this many bits of the mask.
    let status =
        unsafe { libc::syscall(libc::SYS_set_mempolicy, policy, mask.as_ptr(), mask_bits) };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
