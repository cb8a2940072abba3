#!/usr/bin/env bash
# One bcjoin run with a rank on each node. Options given to sbatch override the ones below.
# usage: [BCJOIN=PROGRAM] [LAUNCHER=mpirun] sbatch -N NODES join.sbatch BCJOIN_OPTION...
#SBATCH --job-name=bcjoin --ntasks-per-node=1 --exclusive --mem=0
set -euo pipefail

# The site's plugin if it has one; SLURM_MPI_TYPE=pmi2 chooses another.
[[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ pmi|cray ]] || export SLURM_MPI_TYPE=pmix
launch=(srun --kill-on-bad-exit --cpu-bind=none)
[[ ${LAUNCHER:-srun} == srun ]] || launch=(mpirun --bind-to none)
exec "${launch[@]}" "${BCJOIN:-bcjoin}" "$@"
