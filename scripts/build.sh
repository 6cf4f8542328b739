#!/bin/bash
# Builds the release binaries, and links the programs into the repository's root.
#
#   MPICC=...   the MPI's compiler wrapper [mpicc; on a Cray, CRAY_MPICH_DIR serves]
#   HIP=yes|no  AMD GPUs [yes where ROCm is found]
#
# Arguments go to cargo build.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$ROOT"

have cargo || die "cargo was not found: run scripts/try.sh, or install Rust"
[[ -n ${MPI_PKG_CONFIG:-}${CRAY_MPICH_DIR:-} ]] || have "${MPICC:-mpicc}" ||
    die "${MPICC:-mpicc} was not found: load your MPI's module, set MPICC, or run scripts/try.sh"

flags=()
rocm=${HIP_PATH:-${ROCM_PATH:-/opt/rocm}}
if [[ ${HIP:-} == yes || (${HIP:-} != no && -f $rocm/include/hip/hip_runtime_api.h) ]]; then
    export HIP_PATH=$rocm
    flags+=(--features gpu/hip)
    add_rpath "$rocm/lib"
fi

# Cray's MPI_Init aborts unless its library for GPU buffers is linked, once a module has asked for those.
if [[ -n ${CRAY_MPICH_DIR:-} && -n ${CRAY_ACCEL_TARGET:-} ]]; then
    folder=PE_MPICH_GTL_DIR_$CRAY_ACCEL_TARGET library=PE_MPICH_GTL_LIBS_$CRAY_ACCEL_TARGET
    if [[ -n ${!folder:-} && -n ${!library:-} ]]; then
        add_rpath "${!folder#-L}"
        export RUSTC_WORKSPACE_WRAPPER=$ROOT/scripts/link-gtl.sh GTL_FOLDER=${!folder} GTL_LIBRARY=${!library}
    fi
fi

follow_mpi release
cargo build --release --locked "${flags[@]}" "$@"
release=${CARGO_TARGET_DIR:-target}/release
touch "$release/.built"
for program in "${PROGRAMS[@]}"; do ln -sfn "$release/$program" "$program"; done
for name in exec.cpu exec.gpu; do ln -sfn "$release/sparkler" "$name"; done
