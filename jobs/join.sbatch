#!/usr/bin/env bash
# One bcjoin run with a rank on each node. Options given to sbatch override the ones below.
# usage: [BCJOIN=PROGRAM] [LAUNCHER=mpirun] sbatch -N NODES join.sbatch BCJOIN_OPTION...
#SBATCH --job-name=bcjoin --ntasks-per-node=1 --exclusive
set -euo pipefail

launch=(srun --mpi=pmix --kill-on-bad-exit --cpu-bind=none)
[[ ${LAUNCHER:-srun} == srun ]] || launch=(mpirun --bind-to none)
exec "${launch[@]}" "${BCJOIN:-bcjoin}" "$@"
