//! What fio is pointed at: a file of our own, or a block device that is safe to overwrite.

use anyhow::{Context, Result, bail, ensure};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

const MEBIBYTE: usize = 1 << 20;
/// blkid's exit status when it recognises nothing or, with a message, when it can read nothing.
const NOTHING_FOUND: i32 = 2;

/// An unnamed file, which no crash can leave behind, full of data that does not compress.
pub fn file_in(folder: &Path, bytes: usize) -> Result<File> {
    let space = rustix::fs::statvfs(folder)?;
    let free = space.f_bavail * space.f_frsize;
    ensure!(
        bytes as u64 <= free,
        "file_size is {bytes}, and {free} bytes are free"
    );
    let mut file = tempfile::tempfile_in(folder)?;
    let mut block = vec![0; MEBIBYTE];
    let mut rng = StdRng::seed_from_u64(0);
    for _ in 0..bytes / MEBIBYTE {
        rng.fill_bytes(&mut block);
        file.write_all(&block)?;
    }
    file.sync_all()?;
    Ok(file)
}

/// Opens a device that may be overwritten, so that nothing can mount it meanwhile.
pub fn claim(device: &Path) -> Result<File> {
    let flags = OFlags::RDWR | OFlags::EXCL | OFlags::CLOEXEC;
    let claimed = match rustix::fs::open(device, flags, Mode::empty()) {
        Ok(descriptor) => File::from(descriptor),
        Err(Errno::BUSY) => bail!("it is mounted or in use, so it will not be written"),
        Err(error) => return Err(error.into()),
    };
    require_blank(device)?;
    Ok(claimed)
}

fn require_blank(device: &Path) -> Result<()> {
    let blkid = which::which("blkid").unwrap_or("/sbin/blkid".into());
    let probe = Command::new(blkid)
        .args(["--probe", "--"])
        .arg(device)
        .output()
        .context("cannot start blkid")?;
    let printed = [probe.stdout, probe.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let found = printed.trim();
    let is_blank_disk = probe.status.code() == Some(NOTHING_FOUND) && found.is_empty();
    // A blank partition has an entry in its disk's table, and nothing else.
    let is_blank_partition =
        probe.status.success() && !found.contains(" TYPE=") && !found.contains(" PTTYPE=");
    ensure!(
        is_blank_disk || is_blank_partition,
        "it holds a file system or partitions, so it will not be written: {found}"
    );
    Ok(())
}
