# nccl-tests and rccl-tests, out of place. The first columns differ between releases, so these count from the last.
expect: '^ *# Out of bounds values : 0 OK'
reject: '^ *# Out of bounds values .* FAILED'
figures:
  busbw:
    pattern: '^ *(?<size>\d+) +\d+ +[a-z].* (?<value>[\d.]+)(?: +(?:N/A|[\d.e+-]+)){5} *$'
    unit: GB/s
    better: higher
    omit_zero: true
  time:
    pattern: '^ *(?<size>\d+) +\d+ +[a-z].* (?<value>[\d.e+]+)(?: +(?:N/A|[\d.e+-]+)){7} *$'
    unit: us
    better: lower
  average_busbw: {pattern: '^ *# Avg bus bandwidth *: *([\d.e+-]+)', unit: GB/s, better: higher, omit_zero: true}
