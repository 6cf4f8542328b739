//! A file system on a loop device, whose rate the kernel limits for each pretend node.

use crate::cluster::can;
use crate::{folder, succeed};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const CONTROLLER: &str = "/sys/fs/cgroup/blkio";

/// It is unmounted, and its control groups are removed, when it is dropped.
pub struct Disk {
    folder: TempDir,
    groups: Vec<PathBuf>,
}

impl Disk {
    /// An empty ext4 of so many MiB.
    pub fn new(mebibytes: usize) -> Option<Self> {
        let probe = format!("losetup --find && mkfs.ext4 -V && test -w {CONTROLLER}");
        if !can(
            &probe,
            "a limited disk: it needs root, a loop device and cgroup v1's blkio",
        ) {
            return None;
        }
        let folder = folder();
        let script = format!(
            "truncate -s {mebibytes}M image && mkdir mount && \
             mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 image && \
             mount -o loop image mount && rmdir mount/lost+found"
        );
        succeed(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(folder.path()),
        );
        Some(Self {
            folder,
            groups: Vec::new(),
        })
    }

    /// Where it is mounted.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("mount")
    }

    /// The start of its control groups' paths.
    fn stem(&self) -> PathBuf {
        let name = self.folder.path().file_name().unwrap().display();
        Path::new(CONTROLLER).join(format!("shakedown{name}-"))
    }

    /// The folder of a host's control group.
    pub fn group(&self, host: &str) -> PathBuf {
        format!("{}{host}", self.stem().display()).into()
    }

    /// Limits what the ranks of one host read, and what they write, to so many MB/s.
    pub fn limit(&mut self, host: &str, rate: u64) {
        let group = self.group(host);
        if !group.exists() {
            std::fs::create_dir(&group).unwrap();
            self.groups.push(group.clone());
        }
        let device = self.path().metadata().unwrap().dev();
        let minor = (device & 0xff) | ((device >> 12) & !0xff);
        let rule = format!("{}:{minor} {}", (device >> 8) & 0xfff, rate * 1_000_000);
        for way in ["read", "write"] {
            std::fs::write(
                group.join(format!("blkio.throttle.{way}_bps_device")),
                &rule,
            )
            .unwrap();
        }
    }

    /// A script that runs a program under the limit of its `SHAKEDOWN_HOST`.
    pub fn limited(&self, program: &str) -> String {
        let path = self.folder.path().join("limited");
        let group = format!("{}$SHAKEDOWN_HOST", self.stem().display());
        let script = format!("#!/bin/sh\necho $$ >{group}/cgroup.procs && exec {program} \"$@\"\n");
        std::fs::write(&path, script).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.path())
            .status();
        for group in &self.groups {
            let _ = std::fs::remove_dir(group);
        }
    }
}
