#!/bin/bash
# Times Sparkler's CPU kernels: against OpenBLAS's SGEMM of the same vector width on one core, then on two cores.
# Needs OpenBLAS (libopenblas0), and scripts/build.sh.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"
cd "$ROOT"
cargo build --quiet --release -p bitgemm --example versus_sgemm
core=$(taskset -cp $$ | sed 's/.*: \([0-9]*\).*/\1/')

# versus METHOD CPU-FLAG OPENBLAS-CORE
versus() {
    grep -q -w "$2" /proc/cpuinfo || { echo "$1: this CPU lacks it"; return; }
    for size in "2000 9" "8000 3"; do
        OPENBLAS_CORETYPE=$3 taskset -c "$core" target/release/examples/versus_sgemm --method "$1" --rows "${size% *}" --rounds "${size#* }" \
            --l1 "$(getconf LEVEL1_DCACHE_SIZE)" --l2 "$(getconf LEVEL2_CACHE_SIZE)"
    done
}
versus avx2 avx2 Haswell
versus avx512 avx512bw SkylakeX
versus avx512-popcnt avx512_vpopcntdq SkylakeX
versus neon asimd ARMV8

echo "case 1's size for three iterations: GEMM TF/sec, and total over GEMM time"
for threads in 1 2 1 2; do
    "${MPIRUN:-mpirun}" -n 1 --bind-to none ./exec.cpu --num_vector 4000 --num_field 90000 --num_iterations 3 --threads $threads 2>/dev/null |
        awk -v threads=$threads '/^TF/ { printf "threads %d: %.3f, %.3f\n", threads, $8, $11 / $5 }'
done
