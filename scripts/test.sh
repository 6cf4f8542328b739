#!/bin/bash
# Installs what is missing, and runs the tests. Arguments go to cargo test.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$ROOT"
scripts/install-build-tools.sh
scripts/install-test-tools.sh

# The hip feature adds to the default build, so one pass tests both back ends.
flags=()
for prefix in "${ROCM_PATH:-/opt/rocm}" /usr; do
    [[ -f $prefix/include/hip/hip_runtime_api.h ]] || continue
    export HIP_PATH=$prefix
    flags=(--features gpu/hip)
    break
done
((${#flags[@]})) || say "SKIPPED the HIP back end: its headers were not found"
follow_mpi dev
cargo test --workspace --locked --no-fail-fast "${flags[@]}" "$@"
