#!/bin/bash
# From the repository's root: qsub -l select=16:mpiprocs=64 -v FLAGS="--topology FILE" batch/pbs.sh
#PBS -N shakedown
#PBS -l place=scatter:excl
#PBS -l walltime=00:15:00
#PBS -j oe
cd "$PBS_O_WORKDIR" || exit 2
JOB=${PBS_JOBID%%.*}
# shellcheck source=batch/benchmarks.sh
source batch/benchmarks.sh || exit 2

ranks=$(wc -l <"$PBS_NODEFILE") nodes=$(sort -u "$PBS_NODEFILE" | wc -l)
if [[ $(mpiexec --help 2>&1) == *--cpu-bind* ]]; then # HPE's PALS
    run_benchmarks mpiexec -n "$ranks" --ppn $((ranks / nodes)) --cpu-bind core
else
    run_benchmarks mpiexec -n "$ranks" --bind-to core
fi
