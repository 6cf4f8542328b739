# Every GPU benchmark, briefly, on the first GPU or on all that one process sees.
superbench:
  monitor: {enable: true, sample_duration: 1}
  var:
    gemm: &gemm {shapes: ["4096,4096,4096"], batch: "1:2"}
    collective: &collective {minbytes: 1K, maxbytes: 256M, stepfactor: 64}
    model: &model {num_warmup: 4, num_steps: 16, batch_size: 8, sample_count: 32, seq_len: 128, num_workers: 0}
  benchmarks:
    kernel-launch: {parameters: {num_steps: 50000, interval: 0}}
    gemm-flops: {parameters: {m: 8192, n: 8192, k: 8192}}
    cublaslt-gemm: {parameters: {<<: *gemm, in_types: [fp64, fp32, fp16, bf16, fp8e4m3, fp8e5m2, int8], enable_autotune: true}}
    hipblaslt-gemm: {parameters: {<<: *gemm, in_types: [fp32, fp16, bf16, fp8]}}
    mem-bw: {}
    gpu-copy-bw: {parameters: {num_warm_up: 2, num_loops: 10}}
    gpu-copy-bw:both: {parameters: {num_warm_up: 2, num_loops: 10, bidirectional: true}}
    gpu-burn: {parameters: {time: 4, tensor_core: true}}
    gpu-burn:doubles: {parameters: {time: 4, doubles: true}}
    nccl-bw: {parameters: {<<: *collective, graph_iters: 2}}
    nccl-bw:alltoall: {parameters: {<<: *collective, operation: alltoall, data_type: half}}
    nccl-bw:allgather: {parameters: {<<: *collective, operation: allgather, in_place: true}}
    dist-inference: {parameters: {num_layers: 10, num_steps: 200, precision: float16, use_cuda_graph: true}}
    model-benchmarks:
      models: [resnet18, bert-base]
      modes: [{name: torch.distributed, node_num: 1}]
      parameters: {<<: *model, precision: [float32, float16, bfloat16, fp8_hybrid], model_action: [train, inference]}
