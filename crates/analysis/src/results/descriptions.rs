//! Reads what the nodes of a run said of themselves.

use super::Results;
use super::builder::read_node_info;
use crate::health::Baseline;
use anyhow::Result;
use base::hosts::Host;
use record::NodeInfo;
use record::folder::{HEALTH_BASELINE, NODE_INFO, NODE_INFO_AFTER, node_file};
use std::path::Path;

impl Results {
    /// Keeps a node's description.
    pub fn add_info(&mut self, node: &str, info: NodeInfo) {
        self.kinds.insert(node.to_owned(), info.kind());
        self.infos.insert(node.to_owned(), info);
    }

    /// Adds the descriptions of these nodes from a run's folder, and the run's baseline of health.
    /// It gives the errors of the files that cannot be read.
    pub fn read_descriptions(&mut self, folder: &Path, hosts: &[Host]) -> Vec<anyhow::Error> {
        let mut errors = Vec::new();
        let mut read = |host: &Host, name: &str| {
            let file = folder.join(node_file(&host.name, "", name));
            if !file.exists() {
                return None;
            }
            read_node_info(&file)
                .map_err(|error| errors.push(error))
                .ok()
        };
        for host in hosts {
            if let Some(info) = read(host, NODE_INFO) {
                self.add_info(&host.name, info);
            }
            if let Some(info) = read(host, NODE_INFO_AFTER) {
                self.infos_after.insert(host.name.clone(), info);
            }
        }
        errors.extend(self.read_health_baseline(folder).err());
        errors
    }

    fn read_health_baseline(&mut self, folder: &Path) -> Result<()> {
        let file = folder.join(HEALTH_BASELINE);
        if file.exists() {
            self.health_baseline = Some(Baseline::read(&file)?);
        }
        Ok(())
    }
}
