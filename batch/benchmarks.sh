# shellcheck shell=bash
# What the batch scripts share: runs the five network benchmarks with the launcher that is given as arguments.
#
#   SHAKEDOWN_BIN  the folder of the programs [the folder that the job was submitted from, or else PATH]
#   RESULTS        where records and output go [results-JOB there]
#   FLAGS          more flags for every benchmark, such as "--topology topology.conf"

run_benchmarks() {
    local program path flags status=0 results=${RESULTS:-results-$JOB}
    read -r -a flags <<<"${FLAGS:-}"
    mkdir -p "$results"
    set -o pipefail
    for program in pingpong mmps aggregate bisection collectives; do
        path=$(PATH=${SHAKEDOWN_BIN:-$PWD}:$PATH type -P "$program") || { echo "$program was not found: set SHAKEDOWN_BIN" >&2; return 2; }
        "$@" "$path" --json "$results/$program.json" "${flags[@]}" |
            tee "$results/$program.txt" || status=1
    done
    return "$status"
}
