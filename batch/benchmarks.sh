# shellcheck shell=bash
# What the batch scripts share: runs the five network benchmarks with the launcher that is given as arguments.
#
#   SHAKEDOWN_BIN  the folder of the programs [the folder that the job was submitted from]
#   RESULTS        where records and output go [results-JOB there]
#   FLAGS          more flags for every benchmark, such as "--topology topology.conf"

run_benchmarks() {
    local program flags status=0 results=${RESULTS:-results-$JOB}
    read -r -a flags <<<"${FLAGS:-}"
    mkdir -p "$results"
    set -o pipefail
    for program in pingpong mmps aggregate bisection collectives; do
        "$@" "${SHAKEDOWN_BIN:-$PWD}/$program" --json "$results/$program.json" "${flags[@]}" |
            tee "$results/$program.txt" || status=1
    done
    return "$status"
}
