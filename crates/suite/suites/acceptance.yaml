# Every figure at full length, three times over, as a score needs. The network benchmarks start a rank on each core.
superbench:
  monitor: {enable: true, sample_duration: 1, sample_interval: 10}
  var:
    every_core: &every_core
      modes: [{name: mpi, proc_num: cores}]
  benchmarks:
    cpu-stream:
      parameters: {run_count: 3, duration: 30}
    cpu-memory-bw-latency:
      parameters: {run_count: 3, tests: [bandwidth_matrix, latency_matrix, max_bandwidth]}
    cpu-gemm:
      parameters: {run_count: 3, duration: 20}
    cpu-burn:
      parameters: {run_count: 3, duration: 200}
    gpu-burn:
      parameters: {run_count: 3, time: 100, tensor_core: true}
    gpu-copy-bw:
      parameters: {run_count: 3, mem_type: [htod, dtoh, dtod], copy_type: [dma]}
    gpu-stream:
      parameters: {run_count: 3}
    nccl-bw:
      modes: [{name: mpi, node_num: 1, proc_num: gpus, min_proc_num: 2}]
      parameters: {run_count: 3, minbytes: 1M, maxbytes: 1G, stepfactor: 32}
    ib-loopback:
      parameters: {run_count: 3, msg_size: 8388608, every_adapter: true}
    pingpong:
      modes: [{name: mpi, proc_num: 2}]
      parameters: {run_count: 3}
    mmps:
      <<: *every_core
      parameters: {run_count: 3, every_node: true}
    aggregate:
      <<: *every_core
      parameters: {run_count: 3, every_node: true}
    aggregate:adapters:
      modes: [{name: mpi, proc_num: adapters, min_proc_num: 2}]
      parameters: {run_count: 3, every_node: true, unidirectional: true}
    aggregate-window:
      modes: [{name: mpi, proc_num: adapters}]
      parameters: {run_count: 3, every_node: true, unidirectional: true, sizes: 1M}
    bisection:
      <<: *every_core
      parameters: {run_count: 3}
    bisection-window:
      modes: [{name: mpi, proc_num: adapters}]
      parameters: {run_count: 3}
    collectives:
      <<: *every_core
      parameters: {run_count: 3, strict: true}
    sparkler:
      modes: [{name: mpi, node_num: 1}]
      parameters: {run_count: 3, num_iterations: 10}
    sparkler-gpus:
      modes: [{name: mpi, node_num: 1, proc_num: gpus, min_proc_num: 2}]
      parameters: {run_count: 3, num_vector: 32000, num_iterations: 10}
    hpl:
      <<: *every_core
      parameters: {run_count: 3, time: 1200}
    filesystem:
      <<: *every_core
      parameters: {run_count: 3, time: 30}
    linkscan:
      parameters: {run_count: 3}
    linkscan-window:
      parameters: {run_count: 3}
    linkscan:nccl:
      parameters: {run_count: 3, nccl: true}
    gpcnet-network-test:
      <<: *every_core
      parameters: {run_count: 3, time: 10}
    gpcnet-network-load-test:
      <<: *every_core
      parameters: {run_count: 3, time: 10}
