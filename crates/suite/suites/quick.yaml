# About a minute on a few nodes: is anything plainly wrong?
superbench:
  var:
    two_ranks: &two_ranks
      modes: [{name: mpi, proc_num: 2}]
  benchmarks:
    cpu-stream:
      parameters: {num_loops: 10}
    cpu-memory-bw-latency:
      parameters: {tests: [bandwidth_matrix, latency_matrix], num_warm_up: 2, num_loops: 20}
    cpu-gemm:
      parameters: {duration: 1}
    gpu-burn:
      parameters: {time: 5, tensor_core: true}
    gpu-stream:
      parameters: {size: 1073741824, num_warm_up: 2, num_loops: 10}
    gpu-copy-bw:
      parameters: {mem_type: [htod, dtoh, dtod], copy_type: [dma], num_warm_up: 1, num_loops: 5}
    pingpong:
      <<: *two_ranks
      parameters: {time: 0.5}
    mmps:
      <<: *two_ranks
      parameters: {time: 0.2}
    aggregate:
      <<: *two_ranks
      parameters: {time: 1}
    aggregate:adapters:
      modes: [{name: mpi, proc_num: adapters, min_proc_num: 2}]
      parameters: {time: 1, unidirectional: true}
    aggregate-window:
      modes: [{name: mpi, proc_num: adapters}]
      parameters: {time: 0.5, unidirectional: true, sizes: 1M}
    bisection:
      <<: *two_ranks
      parameters: {time: 1}
    bisection-window:
      modes: [{name: mpi, proc_num: adapters}]
      parameters: {time: 0.5}
    collectives:
      <<: *two_ranks
      parameters: {time: 0.3}
    sparkler:
      modes: [{name: mpi, node_num: 1}]
      parameters: {num_vector: 1000, num_iterations: 4}
    sparkler-gpus:
      modes: [{name: mpi, node_num: 1, proc_num: gpus, min_proc_num: 2}]
      parameters: {num_iterations: 4}
    linkscan: {}
    linkscan-window: {}
