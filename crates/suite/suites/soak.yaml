# Each load in turn, and then all together. With --duration this repeats until the time is up.
superbench:
  var:
    one_rank: &one_rank
      modes: [{name: mpi, proc_num: 1}]
  benchmarks:
    soak:cpu:
      <<: *one_rank
      parameters: {loads: [cpu]}
    soak:memory:
      <<: *one_rank
      parameters: {loads: [memory]}
    soak:gpu:
      <<: *one_rank
      parameters: {loads: [gpu]}
    soak:network:
      modes: [{name: mpi, proc_num: adapters}]
      parameters: {loads: [network]}
    soak:together:
      <<: *one_rank
      parameters: {loads: [cpu, memory, gpu, network]}
