#!/usr/bin/env bash
# A PySpark script with a rank on each node. Rank 0 runs it, with the python3 on the PATH, while all of them execute.
# usage: [BCJOIN_SUBMIT=PROGRAM] sbatch -N NODES pyspark.sbatch [OPTION...] SCRIPT [ARGUMENT...]
#SBATCH --job-name=bcjoin --ntasks-per-node=1 --exclusive --mem=0
set -euo pipefail

exec srun --mpi=pmix --kill-on-bad-exit --cpu-bind=none "${BCJOIN_SUBMIT:-bcjoin-submit}" "$@"
