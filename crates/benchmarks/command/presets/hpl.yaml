# netlib's HPL, and the vendors' builds that print its lines. Of several rows, the best counts.
expect: '^ *\|\|Ax-b\|\|_oo.* PASSED'
reject: '^ *\|\|Ax-b\|\|_oo.* FAILED'
figures:
  HPL: {pattern: '^ *W[RC]\w+(?: +\d+){4} +[\d.]+ +([\d.e+-]+)', unit: Gflop/s, better: higher, take: best}
