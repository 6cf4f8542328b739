#!/bin/bash
# From the repository's root: sbatch --nodes 16 --ntasks-per-node 64 batch/slurm.sh
# Under srun the benchmarks take the topology from Slurm.
#SBATCH --job-name shakedown
#SBATCH --exclusive
#SBATCH --time 15
JOB=$SLURM_JOB_ID
# shellcheck source=batch/benchmarks.sh
source batch/benchmarks.sh || exit 2

launch=(srun --cpu-bind=cores)
# Open MPI starts only through PMIx. For another MPI, set SLURM_MPI_TYPE if the site's default is not its own.
if [[ -z ${SLURM_MPI_TYPE:-} && $(mpirun --version 2>&1) == *"Open MPI"* ]]; then launch+=(--mpi=pmix); fi
run_benchmarks "${launch[@]}"
