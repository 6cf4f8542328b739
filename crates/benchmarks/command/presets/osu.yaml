# The OSU micro-benchmarks. A table's header says what its columns hold.
reject: 'DATA VALIDATION ERROR|^\d+ .* Fail'
figures:
  latency:
    after: '^# Size +(Avg )?Latency ?\(us\)'
    until: '^# OSU'
    pattern: '^(?<size>\d+) +(?<value>\d+\.\d+)'
    unit: us
    better: lower
  barrier: {after: '^# Avg Latency ?\(us\)', until: '^# OSU', pattern: '^ +(\d+\.\d+)', unit: us, better: lower}
  bandwidth:
    after: '^# Size +(Bandwidth \()?MB/s'
    until: '^# OSU'
    pattern: '^(?<size>\d+) +(?<value>\d+\.\d+)'
    unit: MB/s
    better: higher
    omit_zero: true
  message_rate:
    after: '^# Size +MB/s +Messages/s'
    until: '^# OSU'
    pattern: '^(?<size>\d+) +\d+\.\d+ +(?<value>\d+\.\d+)'
    unit: msg/s
    better: higher
  overall:
    after: '^# Size +Overall\(us\)'
    until: '^# OSU'
    pattern: '^(?<size>\d+) +(?<value>\d+\.\d+)'
    unit: us
    better: lower
