#!/bin/bash
# From the repository's root: FLAGS="--topology FILE" bsub -n 1024 -R "span[ptile=64]" <batch/lsf.sh
# On a machine with jsrun, ask with -nnodes 16 instead.
#BSUB -J shakedown
#BSUB -x
#BSUB -W 15
#BSUB -o shakedown-%J.out
cd "$LS_SUBCWD" || exit 2
JOB=$LSB_JOBID
# shellcheck source=batch/benchmarks.sh
source batch/benchmarks.sh || exit 2

if command -v jsrun >/dev/null; then
    run_benchmarks jsrun --tasks_per_rs 1 --cpu_per_rs 1
else
    run_benchmarks mpirun -n "$LSB_DJOB_NUMPROC" --bind-to core
fi
