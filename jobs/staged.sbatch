#!/usr/bin/env bash
# Deals a table's files out to the nodes' own disks, runs bcjoin on them as table NAME, and removes them. It pays when
# the statements read the table several times. STAGE_DIR is a folder on each node's disk (default: $TMPDIR or /tmp).
# usage: [BCJOIN=PROGRAM] [LAUNCHER=mpirun] [STAGE_DIR=FOLDER] sbatch -N NODES staged.sbatch NAME=FOLDER BCJOIN_OPTION...
#SBATCH --job-name=bcjoin-staged --ntasks-per-node=1 --exclusive --mem=0
set -euo pipefail
[[ ${1:-} == *=* && -d ${1#*=} ]] || { sed -n 's/^# usage/usage/p' "$0" >&2; exit 2; }
name=${1%%=*} folder=${1#*=}
stage=$(mktemp -u "${STAGE_DIR:-${TMPDIR:-/tmp}}/bcjoin-$SLURM_JOB_ID-XXXXXXXX")

# Node k takes every n-th file. Relative paths are kept, and with them key=value folders.
copy_in() {
    set -euo pipefail
    local place
    place=$(realpath "$1-$(uname -n)") # not $HOSTNAME, which tasks inherit from the first node
    mkdir -m 700 "$place"
    cd "$2"
    find -L . -type f -print0 | LC_ALL=C sort -z | sed -zn "$((SLURM_PROCID + 1))~${SLURM_NTASKS}p" |
        xargs -0r cp --parents --no-preserve=mode -t "$place"
}
remove() { rm -rf "$1-$(uname -n)"; }
on_each_node() {
    srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --overlap --mpi=none \
        bash -c "$(declare -f "$1"); $1 \"\$@\"" "$@"
}

trap 'on_each_node remove "$stage" || true' EXIT
on_each_node copy_in "$stage" "$folder"

# The site's plugin if it has one; SLURM_MPI_TYPE=pmi2 chooses another.
[[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ pmi|cray ]] || export SLURM_MPI_TYPE=pmix
launch=(srun --kill-on-bad-exit --cpu-bind=none)
[[ ${LAUNCHER:-srun} == srun ]] || launch=(mpirun --bind-to none)
"${launch[@]}" "${BCJOIN:-bcjoin}" --local-table "$name=$stage-{host}" "${@:2}"
