#!/usr/bin/env bash
# A PySpark script with a rank on each node. Rank 0 runs it, with the python3 on the PATH, while all of them execute.
# usage: [BCJOIN_SUBMIT=PROGRAM] sbatch -N NODES pyspark.sbatch [OPTION...] SCRIPT [ARGUMENT...]
#SBATCH --job-name=bcjoin --ntasks-per-node=1 --exclusive --mem=0
set -euo pipefail

# The site's plugin if it has one; SLURM_MPI_TYPE=pmi2 chooses another.
[[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ pmi|cray ]] || export SLURM_MPI_TYPE=pmix
exec srun --kill-on-bad-exit --cpu-bind=none "${BCJOIN_SUBMIT:-bcjoin-submit}" "$@"
