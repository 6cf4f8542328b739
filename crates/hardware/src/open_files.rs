//! The sockets and the network devices that this process has open.

use crate::{Sysfs, entries, text};
use itertools::Itertools;
use std::net::IpAddr;
use std::path::Path;

/// The descriptors of this process, each with what it is open on.
fn descriptors() -> Vec<(i32, String)> {
    let mut found = Vec::new();
    for (name, path) in entries(Path::new("/proc/self/fd")) {
        if let Ok(number) = name.parse()
            && let Ok(target) = path.read_link()
        {
            found.push((number, target.display().to_string()));
        }
    }
    found
}

/// The address of a socket's other end, if it is one of IP.
fn peer(descriptor: i32) -> Option<IpAddr> {
    // SAFETY: the descriptor is only asked about. If another thread has closed it, the call fails.
    let socket = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
    let address = std::net::SocketAddr::try_from(rustix::net::getpeername(socket).ok()??).ok()?;
    Some(address.ip().to_canonical())
}

/// The bytes that a TCP socket has delivered and received.
fn bytes_moved(descriptor: i32) -> Option<u64> {
    let mut length = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: the struct holds only numbers, and the kernel writes at most `length` bytes of it.
    let (status, info) = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let buffer = (&raw mut info).cast();
        let status = libc::getsockopt(
            descriptor,
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            buffer,
            &mut length,
        );
        (status, info)
    };
    if status != 0 {
        return None;
    }
    Some(info.tcpi_bytes_acked + info.tcpi_bytes_received)
}

/// The bytes that this process's open TCP connections have moved. Those on the loopback device are
/// left out, since launchers talk to their ranks there.
pub fn tcp_bytes() -> u64 {
    let mut total = 0;
    for (descriptor, target) in descriptors() {
        if target.starts_with("socket:") && peer(descriptor).is_some_and(|ip| !ip.is_loopback()) {
            total += bytes_moved(descriptor).unwrap_or(0);
        }
    }
    total
}

/// The RDMA adapters that this process has open.
pub fn rdma_devices() -> Vec<String> {
    let mut names = Vec::new();
    for (_, target) in descriptors() {
        let name = target.rsplit('/').next().unwrap_or_default();
        if target.starts_with("/dev/infiniband/uverbs") {
            let file = Sysfs::here().path(&format!("class/infiniband_verbs/{name}/ibdev"));
            names.push(text(&file).unwrap_or(name.to_owned()));
        } else if target.starts_with("/dev/cxi") || target.starts_with("/dev/hfi1") {
            names.push(name.to_owned());
        }
    }
    names.into_iter().sorted().dedup().collect()
}
