//! Model benchmarks, through a real PyTorch on the CPU.

use std::process::Command;
use testkit::driver::WorkDir;

const SMALL: &str = "no_gpu: yes, num_warmup: 1, num_steps: 2, batch_size: 2, sample_count: 4, \
                     num_workers: 0, seq_len: 8, image_size: 32";

#[test]
fn models_train_under_ddp_and_a_failure_or_a_skip_stays_with_its_own() {
    let Some(tools) = testkit::gpu::tool("torch/bin") else {
        return;
    };
    let dir = WorkDir::new(&format!(
        "a_models: {{models: resnet18, modes: [{{name: torch.distributed, proc_num: 2, node_num: 1}}], parameters: {{{SMALL}, precision: [float32, fp8_hybrid], model_action: [train, inference]}}}}
         model-benchmarks:huge: {{models: lstm, parameters: {{{SMALL}, hidden_size: 10000000}}}}
         model-benchmarks:b: {{models: gpt2-small, parameters: {{{SMALL}, num_hidden_layers: 1, hidden_size: 24, precision: bfloat16, duration: 100}}}}
         gpu_models: {{models: [vgg11, llama2-7b]}}"
    ));
    let outcome = dir.finish(
        dir.command("run -c config.yaml --output-dir out")
            .env("PATH", format!("{}:/usr/bin:/bin", tools.display())),
    );
    for line in [
        "FAILED model-benchmarks:huge/pytorch-lstm on ",
        "allocate memory",
        "fp8_hybrid_train skipped: resnet18 has no fp8_hybrid form",
        "SKIPPED gpu_models/pytorch-llama2-7b: not implemented",
        "SKIPPED gpu_models/pytorch-vgg11: no GPU",
    ] {
        assert!(outcome.printed(1).contains(line), "{line}: {outcome:?}");
    }
    let line = &dir.summary()[0];
    for (stem, rank) in [
        ("a_models/pytorch-resnet18/fp32_train", ""),
        ("a_models/pytorch-resnet18/fp32_inference", ":1"),
        ("model-benchmarks:b/pytorch-gpt2-small/bf16_train", ""),
    ] {
        let figure = |name| line[&format!("{stem}_{name}{rank}")].as_f64().unwrap();
        // A step's time is in milliseconds, and it has a batch of two samples.
        let samples_per_step = figure("step_time") / 1000.0 * figure("throughput");
        assert!((samples_per_step - 2.0).abs() < 1e-9);
    }
    assert!(line.contains_key("a_models/pytorch-resnet18/fp32_inference_step_time_99.9:0"));
}

#[test]
fn every_model_has_its_published_number_of_parameters() {
    let Some(python) = testkit::gpu::tool("torch/bin/python3") else {
        return;
    };
    let worker = testkit::in_repository("crates/benchmarks/node/src/models");
    let known = catalog::find("model-benchmarks").unwrap();
    let settings = declare::Settings::read(known.node().unwrap().parameters, &[]).unwrap();
    let defaults = record::json!(settings.all()).to_string();
    let mut command = Command::new(python);
    command
        .arg(testkit::in_repository("tests/model_sizes.py"))
        .arg(defaults)
        .args(nodebench::MODELS)
        .env("PYTHONPATH", worker);
    let outcome = WorkDir::new("").finish(&mut command);
    assert_eq!(outcome.printed(0).lines().count(), nodebench::MODELS.len());
}

#[test]
fn without_pytorch_a_model_is_skipped() {
    let dir = WorkDir::new(&format!(
        "a_models: {{models: lstm, parameters: {{{SMALL}}}}}"
    ));
    dir.write(
        "bin/python3",
        "#!/bin/sh\nexec /usr/bin/python3 -S \"$@\"\n",
    );
    assert!(
        dir.run("")
            .printed(0)
            .contains("SKIPPED a_models/pytorch-lstm: Python has no torch")
    );
}
