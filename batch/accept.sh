#!/bin/bash
# From an allocation to a report to sign. From the repository's root:
#
#   sbatch --nodes 64 batch/accept.sh batch/contract.toml --directory /scratch/accept --topology topology.conf
#
# The first argument is the contract, and the others go to `shakedown run`. The exit status is 0 only if the run had no
# failure and every clause passed. Under PBS, LSF or Flux, call it from a job script.
#
#   SHAKEDOWN_BIN  the folder of the programs [the folder that the job was submitted from, or else PATH]
#   RESULTS        the run's folder [results-JOB there]; one that holds a run is resumed
#   SUITE          the config [acceptance]
#   DISCLOSURE     a file of what cannot be detected, such as the sponsor
#SBATCH --job-name shakedown-accept
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time 8:00:00
set -uo pipefail
contract=${1:?usage: accept.sh CONTRACT [FLAG]...}
shift
PATH=${SHAKEDOWN_BIN:-$PWD}:$PATH
results=${RESULTS:-results-${SLURM_JOB_ID:-$(date +%F_%H-%M-%S)}}
run=(shakedown run -c "${SUITE:-acceptance}" --accept "$contract" --output-dir "$results" "$@")
[[ ! -e $results/run.json ]] || run+=(--resume)

# A wrong name in the contract ends the job here. A node that the doctor finds down is named by the run too.
"${run[@]}" --dry-run >/dev/null || exit 2
shakedown doctor || echo "accept.sh: the doctor found a problem; the run goes on" >&2
"${run[@]}"
status=$?
((status <= 1)) || exit "$status"

if [[ -n ${DISCLOSURE:-} ]]; then
    cp -- "$DISCLOSURE" "$results/disclosure.toml" || exit 2
    shakedown report "$results" >/dev/null
    (($? <= 1)) || exit 2
fi
shakedown drain "$results" >"$results/drain.sh"
# A signature on these sums covers the verdict, the contract and the figures.
(cd "$results" && sha256sum report.html report.txt results.csv accepted-contract.toml >SHA256SUMS) || exit 2
echo "To sign: $results/report.html and SHA256SUMS. To take the suspects out of service: $results/drain.sh"
exit "$status"
