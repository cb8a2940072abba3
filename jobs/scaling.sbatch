#!/usr/bin/env bash
# Strong and weak scaling on 1, 2, 4 ... of the job's nodes. SWEEP is the path of bench/scaling/sweep.sh, whose variables
# apply. FOLDER, which every node must see, gets the data and the results.
# usage: [BCJOIN=PROGRAM] [LAUNCHER=mpirun] sbatch -N NODES scaling.sbatch SWEEP FOLDER
#SBATCH --job-name=bcjoin-scaling --ntasks-per-node=1 --exclusive --mem=0
set -euo pipefail
(($# == 2)) || { sed -n 's/^# usage/usage/p' "$0" >&2; exit 2; }

counts=()
for ((n = 1; n < SLURM_JOB_NUM_NODES; n *= 2)); do counts+=("$n"); done
# The site's plugin if it has one; SLURM_MPI_TYPE=pmi2 chooses another.
[[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ pmi|cray ]] || export SLURM_MPI_TYPE=pmix
export LAUNCH='srun --kill-on-bad-exit --cpu-bind=none --nodes={} --ntasks={}'
[[ ${LAUNCHER:-srun} == srun ]] || LAUNCH='mpirun --map-by ppr:1:node --bind-to none -n {}'
exec "$1" "$2" "${counts[@]}" "$SLURM_JOB_NUM_NODES"
