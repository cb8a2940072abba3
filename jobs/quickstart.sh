#!/usr/bin/env bash
# Installs what is missing, builds, makes a fact and a dimension table, and joins them under mpirun.
# usage: jobs/quickstart.sh [RANKS [FACT_ROWS]]
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"
ranks=${1:-2}
fact_rows=${2:-20m}

install_missing "${build_packages[@]}"
build_project all
allow_mpirun_as_root

data=$build/quickstart
printf '\n== Making the tables in %s\n' "$data"
mkdir -p "$data"
"$build/bcjoin-generate" --fact-rows "$fact_rows" "$data"

query='SELECT /*+ BROADCAST(s) */ s.region, count(*) AS sales, sum(f.amount) AS revenue
FROM sales f JOIN stores s USING (store_id)
GROUP BY s.region ORDER BY revenue DESC'
# On one machine, ob1 spares mpirun its search for a fast network.
join=(mpirun -n "$ranks" --oversubscribe --mca pml ob1 "$build/bcjoin" -t "sales=$data/sales" -t "stores=$data/stores")

printf '\n== The query, on %s ranks\n%s\n\n' "$ranks" "$query"
TIMEFORMAT='%2R s, with the start of mpirun'
time "${join[@]}" --format table --report "$data/report.html" -e "$query"

printf '\n== Its plan, with measured rows, sizes and times\n'
"${join[@]}" -e "EXPLAIN ANALYZE $query"

printf '\nThe run report is %s\nThe program is %s; docs/getting-started.md goes on from here.\n' \
    "$data/report.html" "$build/bcjoin"
