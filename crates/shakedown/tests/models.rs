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

/// Runs a config with PyTorch and ONNX Runtime on the path, and these variables.
fn run_with_python(dir: &WorkDir, variables: &[(&str, String)]) -> Option<testkit::Outcome> {
    let tools = testkit::gpu::tool("torch/bin")?;
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        dir.path("bin").display(),
        tools.display()
    );
    let mut command = dir.command("run -c config.yaml --output-dir out");
    Some(dir.finish(command.env("PATH", path).envs(variables.to_vec())))
}

#[test]
fn products_and_onnx_models_give_superbenchs_metrics() {
    let together =
        "modes: [{name: torch.distributed, proc_num: 2, node_num: 1}], frameworks: [pytorch]";
    let small = "no_gpu: yes, num_warmup: 1, num_steps: 2";
    let model = "pytorch_models: squeezenet1_1, batch_size: 1, image_size: 32";
    let dir = WorkDir::new(&format!(
        "matmul: {{modes: [{{name: local, proc_num: 2}}], parameters: {{{small}, m: 9, n: 8, k: 7}}}}
         sharding-matmul: {{{together}, parameters: {{{small}, m: 9, n: 7, k: 7}}}}
         computation-communication-overlap: {{{together}, parameters: {{{small}, m: 4, n: 4, k: 4, p: 8, q: 8, ratio: 2}}}}
         ort-inference: {{parameters: {{{small}, {model}, precision: float32}}}}
         ort-inference:int8: {{parameters: {{{small}, {model}, precision: int8}}}}"
    ));
    let Some(outcome) = run_with_python(&dir, &[]) else {
        return;
    };
    outcome.printed(0);
    let line = &dir.summary()[0];
    for name in [
        "matmul/nosharding_time",
        "sharding-matmul/allreduce_time",
        "sharding-matmul/allgather_time",
        "computation-communication-overlap/mul_time:0",
        "computation-communication-overlap/matmul_time:1",
        "ort-inference/fp32_squeezenet1_1_time",
        "ort-inference:int8/int8_squeezenet1_1_time_99.9",
    ] {
        let milliseconds = line.get(name).and_then(|value| value.as_f64());
        assert!(milliseconds > Some(0.0), "{name}: {line:?}");
    }
    let node = line["node"].as_str().unwrap();
    let own_time = |rank| {
        let file = format!("out/nodes/{node}/matmul/run0-rank{rank}.json");
        record::read(&dir.path(&file)).unwrap().results[0].value
    };
    assert_eq!(line["matmul/nosharding_time"], own_time(0).max(own_time(1)));
}

#[test]
fn trtexec_gets_a_real_onnx_file_and_its_summary_becomes_figures() {
    let Some(stand_in) = testkit::gpu::stand_in("cuda") else {
        return;
    };
    let dir = WorkDir::new(
        "tensorrt-inference: {parameters: {pytorch_models: squeezenet1_1, batch_size: 1, image_size: 32}}",
    );
    dir.write(
        "bin/trtexec",
        "#!/bin/sh
         python3 -c 'import onnx, sys; onnx.checker.check_model(sys.argv[1])' \"${1#--onnx=}\" || exit 1
         echo '[I] H2D Latency: min = 9 ms, mean = 9 ms, percentile(99%) = 9 ms'
         echo '[I] Latency: min = 1 ms, mean = 2.5 ms, median = 2 ms, percentile(99%) = 3 ms'
         echo '[I] GPU Compute Time: min = 1 ms, mean = 1.5 ms, percentile(99%) = 1.75 ms'",
    );
    let Some(outcome) = run_with_python(&dir, &stand_in) else {
        return;
    };
    outcome.printed(0);
    let line = &dir.summary()[0];
    assert_eq!(line["tensorrt-inference/squeezenet1_1_host_time_mean"], 2.5);
    assert_eq!(line["tensorrt-inference/squeezenet1_1_gpu_time_99"], 1.75);
}

#[test]
fn fp8_works_with_the_old_and_the_new_names_of_transformer_engine() {
    let Some(python) = testkit::gpu::tool("torch/bin/python3") else {
        return;
    };
    let worker = testkit::in_repository("crates/benchmarks/node/src/models");
    let mut command = Command::new(python);
    command.arg(testkit::in_repository("tests/fp8_names.py"));
    WorkDir::new("")
        .finish(command.env("PYTHONPATH", worker))
        .printed(0);
}
