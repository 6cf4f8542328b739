#!/bin/bash
# Installs what is missing, builds, and runs each benchmark briefly on two ranks.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
"$ROOT/scripts/install-build-tools.sh"
"$ROOT/scripts/build.sh"

launch=("${MPIRUN:-mpirun}" -n 2)
if is_open_mpi; then launch+=(--oversubscribe); fi
run() { echo; echo "\$ mpirun -n 2 ./$*"; "${launch[@]}" "$ROOT/$1" "${@:2}"; }
for program in pingpong mmps aggregate bisection collectives; do run "$program" --time 0.5; done
run sparkler --num_vector 1000 --num_field 20000 --num_iterations 2
