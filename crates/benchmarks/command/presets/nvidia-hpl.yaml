# NVIDIA's HPL, whose row ends with the rate of one GPU.
expect: '^ *\|\|Ax-b\|\|_oo.* PASSED'
reject: '^ *\|\|Ax-b\|\|_oo.* FAILED'
figures:
  HPL: {pattern: '^ *W[RC]\w+(?: +\d+){4} +[\d.]+ +([\d.e+-]+)', unit: Gflop/s, better: higher, take: best}
  per_gpu: {pattern: '^ *W[RC]\w+ .*\( *([\d.e+-]+)\)', unit: Gflop/s, better: higher, take: best}
