#!/usr/bin/env bash
# A run that outlives its time limit: shortly before it, the job puts itself back in the queue, and then continues from
# its finished parts. So it does after preemption or a node's failure. The output must be a folder (-o FOLDER/).
# usage: [BCJOIN=PROGRAM] [LAUNCHER=mpirun] [MAX_RESTARTS=10] sbatch -N NODES -t LIMIT resume.sbatch BCJOIN_OPTION...
#SBATCH --job-name=bcjoin-resume --ntasks-per-node=1 --exclusive --mem=0
#SBATCH --requeue --open-mode=append --signal=B:USR1@90
set -euo pipefail

# The id of an array's last task is also that of the whole array.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# A plan that cannot resume would otherwise start afresh for ever.
trap '((${SLURM_RESTART_COUNT:-0} >= ${MAX_RESTARTS:-10})) || scontrol requeue "$job"' USR1

# The site's plugin if it has one; SLURM_MPI_TYPE=pmi2 chooses another.
[[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ pmi|cray ]] || export SLURM_MPI_TYPE=pmix
launch=(srun --kill-on-bad-exit --cpu-bind=none)
[[ ${LAUNCHER:-srun} == srun ]] || launch=(mpirun --bind-to none)
# In the background, because bash runs no trap while it waits for a command in the foreground.
"${launch[@]}" "${BCJOIN:-bcjoin}" --resume "$@" &
run=$!
until wait "$run"; do
    status=$?
    kill -0 "$run" 2>/dev/null || exit "$status"
done
