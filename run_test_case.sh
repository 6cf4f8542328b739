#!/bin/bash
# Runs one of Sparkler's competition cases, and checks its hash.
#
#   run_test_case.sh 0|1|2|3|4 [SPARKLER-FLAGS...]
#
#   USE_GPU=NO   on the CPU;  USE_GPU=YES  on GPUs, or not at all;  unset  on GPUs if there are any
#   LAUNCHER=... the command before the program, in place of the one chosen here; it must give the number of ranks
#   DRY_RUN=1    print the command and the expected hash, and run nothing
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(realpath "$0")")/scripts/common.sh"

for argument; do
    if [[ $argument == -h || $argument == --help ]]; then
        sed -n '2,8s/^# \?//p' "$0"
        exit
    fi
done
case ${1:-} in
    0) vectors=4000 iterations=1 ranks=2 ;;
    1) vectors=4000 iterations=400 ranks=1 ;;
    2) vectors=18000 iterations=350 ranks=2 ;;
    3) vectors=27000 iterations=1600 ranks=3 ;;
    4) vectors=54000 iterations=3000 ranks=6 ;;
    *) die "usage: [USE_GPU=NO] run_test_case.sh 0|1|2|3|4 [SPARKLER-FLAGS...]" ;;
esac
sizes=(--num_vector "$vectors" --num_field 90000 --num_iterations "$iterations")

use_gpu=${USE_GPU:-}
case ${use_gpu^^} in
    NO) device=host ;;
    YES) device=gpu ;;
    "") device=auto ;;
    *) die "USE_GPU is YES or NO, not $use_gpu" ;;
esac

# SHAKEDOWN_BIN names a folder of programs that are already built. A compute node often has no cargo.
[[ -f $ROOT/Cargo.toml ]] || SHAKEDOWN_BIN=${SHAKEDOWN_BIN:-$(realpath "$ROOT/../../bin")}
bin=${SHAKEDOWN_BIN:-$(cd "$ROOT" && realpath -m "${CARGO_TARGET_DIR:-target}/release")}
if [[ -z ${SHAKEDOWN_BIN:-} ]] && { [[ ! -x $bin/sparkler-plan ]] || { have cargo && [[ -n $(find "$ROOT/crates" "$ROOT/getranks" -type f -newer "$bin/.built" -print -quit 2>&1) ]]; }; }; then
    "$ROOT/scripts/install-build-tools.sh" >&2
    "$ROOT/scripts/build.sh" >&2
fi

# Each launcher is told to give every rank its share of the cores. Unbound ranks divide a node among themselves.
nodes=1 node_cores=$(cores)
spread() {
    nodes=$(($1 < ranks ? $1 : ranks)) node_cores=$2
    per_node=$(((ranks + nodes - 1) / nodes))
    share=$((node_cores > per_node ? node_cores / per_node : 1))
}
if [[ -n ${LAUNCHER:-} ]]; then
    read -r -a launch <<<"$LAUNCHER"
elif [[ -n ${LSB_JOBID:-} ]] && have jsrun; then
    # The first entry is the launch node.
    read -r -a slots <<<"${LSB_MCPU_HOSTS:-}"
    ((${#slots[@]} >= 4)) || slots=(launch 1 node "$node_cores")
    spread $((${#slots[@]} / 2 - 1)) "${slots[3]}"
    launch=(jsrun --nrs "$ranks" --tasks_per_rs 1 --cpu_per_rs "$share" --bind rs)
    [[ $device == host ]] || launch+=(--gpu_per_rs 1)
elif [[ -n ${SLURM_JOB_ID:-} ]] && have srun; then
    fewest=$(tr , '\n' <<<"${SLURM_JOB_CPUS_PER_NODE:-$node_cores}" | sed 's/(.*//' | sort -n | head -1)
    spread "${SLURM_JOB_NUM_NODES:-1}" "$fewest"
    launch=(srun --nodes "$nodes" --ntasks "$ranks" --ntasks-per-node "$per_node" --cpus-per-task "$share")
    ((per_node <= node_cores)) || launch+=(--overcommit)
    if [[ -z ${SLURM_MPI_TYPE:-} ]] && is_open_mpi && [[ $(srun --mpi=list 2>&1) == *pmix* ]]; then launch+=(--mpi=pmix); fi
else
    [[ ! -r ${PBS_NODEFILE:-} ]] || spread "$(sort -u "$PBS_NODEFILE" | wc -l)" "$node_cores"
    launch=("${MPIRUN:-mpirun}" -n "$ranks")
    if is_open_mpi; then launch+=(--oversubscribe --map-by node --bind-to none); fi
fi

plan=("$bin/sparkler-plan" "${sizes[@]}" --ranks "$ranks" --nodes "$nodes")
[[ $device == gpu ]] || plan+=(--cores $((nodes * node_cores)))
[[ $device != auto ]] || plan+=(--gpu-if-any)
expected=$("${plan[@]}")
command=("${launch[@]}" "$bin/sparkler" "${sizes[@]}" --device "$device" "${@:2}")
say "${command[*]}"
say "expected hash $expected"
[[ ${DRY_RUN:-0} == 0 ]] || exit 0

log=$(mktemp)
trap 'rm -f "$log"' EXIT
"${command[@]}" | tee "$log"
found=$(sed -n 's/^TF .* hash //p' "$log")
[[ $found == "$expected" ]] || { say "WRONG HASH: ${found:-none}, not $expected"; exit 1; }
say "the hash is right"
