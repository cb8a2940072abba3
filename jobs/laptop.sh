#!/usr/bin/env bash
# Runs bcjoin as several ranks on this machine. They divide its cores and memory, and share each broadcast table.
# usage: [BCJOIN=PROGRAM] laptop.sh RANKS BCJOIN_OPTION...
set -euo pipefail
(($# >= 2)) || { sed -n 's/^# usage/usage/p' "$0" >&2; exit 2; }

# Open MPI 4 and 5 need leave to run more ranks than cores, and MPICH knows no such option.
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
exec mpirun -n "$1" --bind-to none "${BCJOIN:-bcjoin}" "${@:2}"
