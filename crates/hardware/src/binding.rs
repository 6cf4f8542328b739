//! Where the calling thread runs and takes its memory. Threads and programs that it starts inherit
//! both.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io;
use std::os::unix::fs::FileExt;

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

/// The NUMA node of the page at one of this process's addresses, if the kernel will say.
pub fn numa_node_of(address: usize) -> Option<usize> {
    /// `MPOL_F_NODE | MPOL_F_ADDR`.
    const NODE_OF_ADDRESS: usize = 3;
    let mut node: libc::c_int = -1;
    // SAFETY: with no mask, the kernel writes only the node's number.
    unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut node,
            0_usize,
            0_usize,
            address,
            NODE_OF_ADDRESS,
        )
    };
    node.try_into().ok()
}

/// The physical address behind one of this process's. Only root is told.
pub fn physical_address(address: usize) -> Option<u64> {
    const FRAME_BITS: u32 = 55;
    let page = rustix::param::page_size() as u64;
    let mut entry = [0; 8];
    let map = std::fs::File::open("/proc/self/pagemap").ok()?;
    map.read_exact_at(&mut entry, address as u64 / page * 8)
        .ok()?;
    let entry = u64::from_ne_bytes(entry);
    let (is_present, frame) = (entry >> 63 == 1, entry % (1 << FRAME_BITS));
    (is_present && frame > 0).then_some(frame * page + address as u64 % page)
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
