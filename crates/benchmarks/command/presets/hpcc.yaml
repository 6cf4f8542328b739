# HPC Challenge, which reads hpccinf.txt and holds netlib's HPL.
files: hpccoutf.txt
expect: '^Success=1'
reject: '^ *\|\|Ax-b\|\|_oo.* FAILED'
figures:
  HPL: {pattern: '^W[RC]\w+(?: +\d+){4} +[\d.]+ +([\d.e+-]+)', unit: Gflop/s, better: higher, take: best}
  dgemm: {pattern: '^StarDGEMM_Gflops=(.+)', unit: Gflop/s, better: higher}
  triad: {pattern: '^StarSTREAM_Triad=(.+)', unit: GB/s, better: higher}
