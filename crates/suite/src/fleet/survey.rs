//! Asks each node what it has, and copies the programs to the nodes if one lacks them.

use super::transport::{self, NoReply};
use super::{Fleet, environment, inherited};
use crate::agent::{Order, Reply};
use anyhow::{Context, Result, ensure};
use launch::{Process, Word, builds, quote};
use record::NodeInfo;
use record::folder::NODE_INFO;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::NamedTempFile;

const SURVEY_SECONDS: u64 = 60;

/// What a node says of itself.
type Answer = Result<NodeInfo, NoReply>;

/// Whether a node was reached, and has another build or none.
fn needs_copy(answer: &Answer) -> bool {
    match answer {
        Ok(info) => info.shakedown != record::build(),
        Err(no_reply) => no_reply.was_reached,
    }
}

/// The order to run `shakedown node info`, still without a token.
fn info_order(flags: &[&str]) -> Order {
    let mut process = Process::default();
    process.words.push(Word::Program("shakedown".to_owned()));
    process.args(["node", "info"]);
    process.args(flags.iter().copied());
    process.output("--output-dir=", "");
    Order {
        environment: environment(inherited().iter().map(String::as_str)),
        processes: vec![process],
        timeout: SURVEY_SECONDS,
        ..Order::default()
    }
}

fn info_in(reply: &Reply) -> Option<NodeInfo> {
    let text = reply.ended.first()?.outputs.get(NODE_INFO)?;
    serde_json::from_str(text).ok()
}

impl Fleet {
    /// Asks every node what it has. If any lacks this build of these programs, copies them under
    /// `spare` on all.
    pub fn survey(&mut self, programs: &[&str], spare: &Path) -> Result<()> {
        for name in programs {
            ensure!(
                self.programs.join(name).exists(),
                "{name} is not in {}: run scripts/build.sh",
                self.programs.display()
            );
        }
        let mut answers = self.ask_all(programs);
        if answers.iter().any(needs_copy) && !self.is_stopping() {
            for (node, answer) in answers.iter().enumerate() {
                if let Err(no_reply) = answer
                    && !no_reply.was_reached
                {
                    self.lose(node, no_reply.reason.clone());
                }
            }
            self.copy(programs, spare)?;
            answers = self.ask_all(programs);
        }
        for (node, answer) in answers.iter().enumerate() {
            if let Err(no_reply) = answer {
                self.lose(node, no_reply.reason.clone());
            }
        }
        self.infos = answers.into_iter().map(Result::ok).collect();
        Ok(())
    }

    fn ask_all(&self, programs: &[&str]) -> Vec<Answer> {
        self.start_steps(programs);
        let order = info_order(&[]);
        self.each(self.hosts.len(), |node| {
            if self.lacks_relay(node) {
                return Err(NoReply {
                    was_reached: true,
                    reason: format!("the programs do not start from {}", self.programs.display()),
                });
            }
            self.ask(node, &order, programs)
        })
    }

    /// What a node says of itself now, with its GPUs under load. A lost one says nothing.
    pub fn read_again(&self, node: usize) -> Option<NodeInfo> {
        self.ask(node, &info_order(&["--load-gpus"]), &[]).ok()
    }

    fn ask(&self, node: usize, order: &Order, programs: &[&str]) -> Answer {
        let unreached = |reason: &str| NoReply {
            was_reached: false,
            reason: reason.to_owned(),
        };
        if let Some(reason) = self.lost(node) {
            return Err(unreached(reason));
        }
        if self.is_stopping() {
            return Err(unreached("interrupted"));
        }
        let order = Order {
            token: self.token(),
            ..order.clone()
        };
        let asked = record::health::clock();
        let reply = self.exchange(node, &order, programs, &|_| false)?;
        let answered = record::health::clock();
        if reply.ended.iter().any(|ended| ended.timed_out) {
            let reason = format!("`shakedown node info` hung there for {SURVEY_SECONDS} s");
            return Err(unreached(&reason));
        }
        let mut info = info_in(&reply).ok_or_else(|| NoReply {
            was_reached: true,
            reason: "`shakedown node info` failed there".to_owned(),
        })?;
        if let Some(health) = &mut info.health {
            health.set_clock_offset(asked, answered);
        }
        Ok(info)
    }

    fn copy(&mut self, programs: &[&str], spare: &Path) -> Result<()> {
        let archive = self.pack(programs)?;
        self.programs = spare.join(format!("shakedown-{}", self.run_token));
        self.is_copy = true;
        eprintln!(
            "shakedown: a node lacks this build, so it is copied to {} on each",
            self.programs.display()
        );
        let folder = quote(&self.programs.to_string_lossy());
        let script =
            format!("(mkdir -m 700 {folder} || test -O {folder}) && tar -C {folder} -xf -");
        // Where this fails on one node of a step, the next survey shows which.
        let groups = self.groups();
        self.each(groups.len(), |index| {
            let _ = self.unpack(self.step_on(&groups[index].nodes, &script), &archive);
        });
        self.each(self.hosts.len(), |node| {
            if self.lost(node).is_none()
                && self.step_of(node).is_none()
                && let Err(cause) = self.unpack(self.shell(node, &script), &archive)
            {
                self.lose(node, format!("cannot copy the programs: {cause}"));
            }
        });
        Ok(())
    }

    fn pack(&self, programs: &[&str]) -> Result<NamedTempFile> {
        let archive = NamedTempFile::new()?;
        let mut files: Vec<PathBuf> = programs.iter().map(PathBuf::from).collect();
        for family in builds::FAMILIES {
            let folder = Path::new(builds::FOLDER).join(family.name);
            for name in programs.iter().chain(family.libraries) {
                files.push(folder.join(name));
            }
        }
        files.retain(|file| self.programs.join(file).exists());
        let status = Command::new("tar")
            .arg("-C")
            .arg(&self.programs)
            .arg("-chf")
            .arg(archive.path())
            .arg("shakedown")
            .args(files)
            .status()
            .context("cannot start tar")?;
        ensure!(status.success(), "cannot pack the programs for the nodes");
        Ok(archive)
    }

    fn unpack(&self, mut command: Command, archive: &NamedTempFile) -> Result<()> {
        // The command shares the file's position, which shows whether the copy is moving.
        let mut file = archive.reopen()?;
        command.stdin(file.try_clone()?);
        let mut position = 0;
        let mut last_move = Duration::ZERO;
        let gives_up = |waited: Duration| {
            let now = file.stream_position().unwrap_or(position);
            if now != position {
                position = now;
                last_move = waited;
            }
            self.is_stopping() || waited > last_move + transport::SILENCE
        };
        transport::run(command, gives_up).map_err(anyhow::Error::msg)
    }
}
