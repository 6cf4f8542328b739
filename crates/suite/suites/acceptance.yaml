# Every figure at full length, with the nodes' own figures three times over.
# The network benchmarks start a rank on each core.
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
    ib-loopback:
      parameters: {msg_size: 8388608}
    pingpong:
      modes: [{name: mpi, proc_num: 2}]
    mmps:
      <<: *every_core
      parameters: {every_node: true}
    aggregate:
      <<: *every_core
      parameters: {every_node: true}
    bisection:
      <<: *every_core
    collectives:
      <<: *every_core
      parameters: {strict: true}
    sparkler:
      modes: [{name: mpi, node_num: 1}]
      parameters: {run_count: 3, num_iterations: 10}
    linkscan: {}
    gpcnet-network-test:
      <<: *every_core
      parameters: {time: 10}
    gpcnet-network-load-test:
      <<: *every_core
      parameters: {time: 10}
