# Each test's sum over its GPUs, or pairs of GPUs.
reject: '^ERROR'
figures:
  bandwidths: {after: '\(GB/s\)', until: '^Running', pattern: '^SUM (?<name>\w+) (?<value>[\d.]+)', unit: GB/s, better: higher}
  latencies: {after: '\(ns\)', until: '^Running', pattern: '^SUM (?<name>\w+) (?<value>[\d.]+)', unit: ns, better: lower}
