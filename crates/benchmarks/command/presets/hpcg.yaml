# The reference code writes its result to a file, and the vendors' builds also print it.
files: [HPCG-Benchmark*.txt, HPCG-Benchmark*.yaml]
reject: HPCG result is INVALID
figures:
  HPCG: {pattern: 'HPCG result is VALID with a GFLOP/s rating of *[=:]? *([\d.e+-]+)', unit: Gflop/s, better: higher}
