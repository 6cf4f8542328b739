//! The quick suite on a node of eight GPUs, one of which has a fault.

use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};

/// The suite's GPU entries, at sizes that the stand-in can compute.
const SMALL: &str = "\
    superbench.benchmarks.gpu-burn.parameters.size=16 \
    superbench.benchmarks.gpu-burn.parameters.time=1 \
    superbench.benchmarks.gpu-stream.parameters.size=2048 \
    superbench.benchmarks.gpu-stream.parameters.num_loops=1 \
    superbench.benchmarks.gpu-stream.parameters.num_warm_up=0 \
    superbench.benchmarks.gpu-copy-bw.parameters.size=256 \
    superbench.benchmarks.sparkler-gpus.parameters.num_vector=16 \
    superbench.benchmarks.sparkler-gpus.parameters.num_field=64";

#[test]
fn one_faulty_gpu_of_eight_is_named_by_its_serial_and_slot() {
    let Some(stand_in) = testkit::gpu::stand_in("cuda") else {
        return;
    };
    for (fault, entries, evidence) in [
        ("slow:5", "gpu-burn", "gpu-burn"),
        ("slow-link:5", "gpu-copy-bw", "best_peer"),
        ("wrong:5", "gpu-burn", "wrong result"),
        ("none", "gpu-burn,gpu-stream,gpu-copy-bw,sparkler-gpus", ""),
    ] {
        let dir = WorkDir::new("");
        let node = Node::new(&dir.path("node"), Vendor::Nvidia, 8, 0, 2);
        node.set("bus/pci/slots/12/address", "0000:51:00");
        let mut command = dir.command(&format!(
            "run --output-dir out -C superbench.enable=[{entries}] {SMALL}"
        ));
        node.show_to(&mut command);
        command.envs(stand_in.clone()).envs([
            ("STAND_IN_GPUS", "8"),
            ("STAND_IN_CLOCK", "1"),
            ("STAND_IN_FAULT", fault),
        ]);
        let outcome = dir.finish(&mut command);
        let lines = outcome.stdout.lines();
        let named: Vec<&str> = lines
            .filter(|line| line.starts_with("SUSPECT gpu"))
            .collect();
        if fault == "none" {
            assert!(!outcome.stdout.contains("SUSPECT"), "{outcome:?}");
            let host = dir.summary()[0]["node"].as_str().unwrap().to_owned();
            let file = format!("out/nodes/{host}/sparkler-gpus/run0-rank0.json");
            let record = record::read(&dir.path(&file)).unwrap();
            assert_eq!(record.details["gpus"][7]["bus_id"], "0000:7a:00.0");
            continue;
        }
        assert!(!named.is_empty(), "{fault}: {outcome:?}");
        for line in named {
            for text in [":5: ", evidence, "serial 165005", "slot 12"] {
                assert!(line.contains(text), "{text}: {outcome:?}");
            }
        }
    }
}
