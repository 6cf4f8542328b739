//! The system's ssh.

use base::hosts::Host;
use std::process::Command;

/// The status with which ssh says that it did not reach the node.
pub const UNREACHED: i32 = 255;
const OPTIONS: [&str; 4] = [
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
];

/// A command whose next argument is shell text for the host.
pub(crate) fn shell(host: &Host) -> Command {
    let mut command = Command::new("ssh");
    // ssh takes the first value of each option, so the inventory's override ours.
    command.arg("-T").args(&host.ssh_options);
    for option in OPTIONS {
        command.args(["-o", option]);
    }
    if let Some(user) = &host.user {
        command.args(["-l", user]);
    }
    if let Some(port) = host.port {
        command.args(["-p", &port.to_string()]);
    }
    if let Some(key) = &host.key {
        command.args(["-i", key]);
    }
    command.args(["--", &host.address]);
    command
}
