//! The reading that the last check left, against which counters have grown.

use anyhow::{Context, Result, ensure};
use record::NodeInfo;
use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// A file in a folder that only this user can write. Each node and each sysfs tree has its own.
pub fn default_path(host: &str) -> Result<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let folder = std::env::temp_dir().join(format!("shakedown-check-{user}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let metadata = folder.symlink_metadata()?;
    ensure!(
        metadata.is_dir() && metadata.uid() == user,
        "{} is another user's",
        folder.display()
    );
    let mut hasher = DefaultHasher::new();
    let tree = hardware::Sysfs::here().path("");
    (host, std::path::absolute(tree)?).hash(&mut hasher);
    Ok(folder.join(format!("{:016x}.json", hasher.finish())))
}

/// Puts this reading in the file, and gives the one that was there.
pub fn exchange(path: &Path, now: &NodeInfo) -> Result<Option<NodeInfo>> {
    let mut earlier = None;
    if path.exists() {
        let text = base::text::read(path)?;
        if !text.trim().is_empty() {
            // Any other file is left as it is, since it may have been named by mistake.
            let parsed = serde_json::from_str::<NodeInfo>(&text).ok();
            let state = parsed.filter(|info| info.health.is_some());
            earlier =
                Some(state.with_context(|| {
                    format!("{} is not a state file; remove it", path.display())
                })?);
        }
    }
    record::replace(path, serde_json::to_string(now)?)?;
    Ok(earlier.filter(|earlier| earlier.hostname == now.hostname))
}
