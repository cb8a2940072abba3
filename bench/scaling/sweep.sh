#!/usr/bin/env bash
# Strong and weak scaling of one broadcast join. Leaves each run's metrics in FOLDER/{strong,weak}-COUNT-RUN.json, for
# plot.py. Strong scaling keeps the fact table of the largest count; weak scaling gives each rank ROWS_PER_RANK.
# usage: sweep.sh FOLDER COUNT...
#
#   LAUNCH          starts {} ranks           default: mpirun --oversubscribe --bind-to none -n {}
#   OPTIONS         more options for bcjoin   on one machine, use --threads 1: else every count uses every core
#   BCJOIN          the program, with bcjoin-generate beside it
#   ROWS_PER_RANK   default 20000000;   DIMENSION_ROWS   default 200000;   KEYS   default sparse;   RUNS   default 3
set -euo pipefail
(($# >= 2)) || { sed -n '2,/^set/s/^# \?//p' "$0" >&2; exit 2; }
folder=$1
shift
program=$(realpath -s "$(command -v "${BCJOIN:-bcjoin}")")
read -ra launcher <<<"${LAUNCH:-mpirun --oversubscribe --bind-to none -n {\}}"
read -ra options <<<"${OPTIONS:-}"
mapfile -t counts < <(printf '%s\n' "$@" | sort -nu)
query='SELECT /*+ BROADCAST(s) */ s.region, count(*) AS sales, sum(f.amount) AS revenue
       FROM sales f JOIN stores s USING (store_id) GROUP BY s.region'

launch() { "${launcher[@]//'{}'/$1}" "${@:2}"; }

measure() {
    local run
    for ((run = 1; run <= ${RUNS:-3}; run++)); do
        launch "$2" "$program" "${options[@]}" -t "sales=$folder/data/sales" -t "stores=$folder/data/stores" \
            --metrics "$folder/$1-$2-$run.json" -e "$query" >/dev/null
    done
    echo "$1 scaling on $2: done"
}

mkdir -p "$folder"
for count in "${counts[@]}"; do
    launch "${counts[-1]}" "$program-generate" --fact-rows $((count * ${ROWS_PER_RANK:-20000000})) \
        --dimension-rows "${DIMENSION_ROWS:-200000}" --keys "${KEYS:-sparse}" "$folder/data"
    measure weak "$count"
done
for count in "${counts[@]}"; do measure strong "$count"; done
