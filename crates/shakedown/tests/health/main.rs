//! `shakedown check`, and the health of fleets, on pretend nodes.

mod command;
mod fleet;
mod look_alikes;
mod planted;

use serde_json::Value;
use testkit::Outcome;
use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};

const PORT: &str = "class/infiniband/mlx5_1/ports/1";

/// A pretend node with 4 GPUs and 3 adapters, and a folder to work in.
struct Bench {
    dir: WorkDir,
    node: Node,
    environment: Vec<(&'static str, String)>,
}

impl Bench {
    fn new(vendor: Vendor) -> Option<Self> {
        let dir = WorkDir::new("");
        let mut environment = vec![("SHAKEDOWN_HOST", "n1".to_owned())];
        if vendor == Vendor::Nvidia {
            environment.extend(testkit::gpu::stand_in("cuda")?);
            environment.push(("STAND_IN_GPUS", "4".to_owned()));
        }
        Some(Self {
            node: Node::new(&dir.path("node"), vendor, 4, 3, 8),
            dir,
            environment,
        })
    }

    fn amd() -> Self {
        Self::new(Vendor::Amd).unwrap()
    }

    fn shakedown(&self, arguments: &str) -> Outcome {
        let mut command = self.dir.command(arguments);
        self.node.show_to(&mut command);
        command.env("TMPDIR", self.dir.path(""));
        self.dir.finish(command.envs(self.environment.clone()))
    }

    /// Makes the node as it is the baseline, and the state of the counters.
    fn remember(&self) {
        self.shakedown("node info --output-dir good/n1").printed(0);
        self.shakedown("result generate-baseline -d good --output-dir .")
            .printed(0);
        self.shakedown("check").printed(0);
    }

    /// The JSON of a check against the baseline.
    fn check(&self, flags: &str) -> Value {
        let outcome = self.shakedown(&format!("check -b baseline.json --json out.json {flags}"));
        let json: Value = serde_json::from_str(&self.dir.read("out.json")).unwrap();
        let findings = json["findings"].as_array().unwrap().len();
        let text = outcome.printed((findings > 0).into());
        assert_eq!(text.matches("SUSPECT ").count(), findings, "{text}");
        json
    }

    /// Applies changes such as `class/net/eth0/mtu=1500; -block/sda; nvml watts:1=500`. A path can
    /// start with `@` for `bus/pci/devices/0000:`, `%` for the CPUs' folder, or `PORT`.
    fn change(&mut self, changes: &str) {
        for change in changes.split(';').map(str::trim) {
            let change = change
                .replace('@', "bus/pci/devices/0000:")
                .replace('%', "devices/system/")
                .replace("PORT", PORT);
            if let Some(settings) = change.strip_prefix("nvml ") {
                self.environment.push(("STAND_IN_NVML", settings.into()));
            } else if let Some(path) = change.strip_prefix('-') {
                self.node.remove(path);
            } else if let Some((path, text)) = change.split_once('=') {
                self.node.set(path, text);
            }
        }
    }

    fn edit_json(&self, file: &str, edit: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_str(&self.dir.read(file)).unwrap();
        edit(&mut json);
        self.dir.write(file, &json.to_string());
    }
}

/// Each finding, as `check | kind name | evidence`.
fn findings(json: &Value) -> Vec<String> {
    let line = |one: &Value| {
        let [check, kind, name, evidence] =
            ["check", "kind", "name", "evidence"].map(|key| one[key].as_str().unwrap());
        format!("{check} | {kind} {name} | {evidence}")
    };
    let all = json["findings"].as_array().unwrap();
    all.iter().map(line).collect()
}
