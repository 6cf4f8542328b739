#!/bin/bash
# cpu-stream's triad over a C loop's, in alternating runs on all cores. Run scripts/build.sh first.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"
cd "$ROOT"
readonly BYTES=${BYTES:-400000000}
cc -O3 -march=native -fopenmp -o target/triad scripts/bench/triad.c
for _ in {1..9}; do
    ours=$(./shakedown benchmark run cpu-stream size="$BYTES" | awk '/^triad_throughput/ { print $2 }')
    echo "$ours $(OMP_PLACES=cores OMP_PROC_BIND=true target/triad "$BYTES")"
done | awk '{ printf "%.3f = %.0f / %.0f MB/s\n", $1 / $2, $1, $2 }' | sort -n | sed '5s/$/  (the median)/'
