#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests.
# usage: [BUILD=FOLDER] [PYTHON=PROGRAM] tests/run.sh [unit|cases|ranks|shuffle|e2e|cluster|peers|python|threads]...
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"

install_missing "${build_packages[@]}" python3 iproute2
build_project test-programs
allow_mpirun_as_root
cd "$root"

python=${PYTHON:-python3}
export BCJOIN=$build/bcjoin MPIRUN=${MPIRUN:-mpirun --oversubscribe --mca pml ob1} PYTHONDONTWRITEBYTECODE=1
export LSAN_OPTIONS=suppressions=$root/tests/leaks.supp:print_suppressions=0
export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1

run_group() {
    # MPI unloads its plugins, so only a whole stack shows that a leak is theirs. That is too slow for the groups that
    # start MPI many times. There, only the fault injection looks for leaks, by counting them itself.
    case $1 in
    ranks | shuffle) export ASAN_OPTIONS=fast_unwind_on_malloc=0 ;;
    e2e | cluster | peers) export ASAN_OPTIONS=detect_leaks=0 ;;
    esac
    case $1 in
    unit) "$build/unit-tests" ;;
    cases) "$python" tests/run_cases.py tests/cases ;;
    ranks) "$python" tests/run_cases.py --ranks 3 tests/cases ;;
    shuffle) "$python" tests/run_cases.py --ranks 3 --conf spark.sql.autoBroadcastJoinThreshold=-1 tests/cases ;;
    e2e | cluster | peers | python) "$python" tests/run_unittests.py "tests/$1" ;;
    # The part of e2e that keeps many threads busy without MPI, whose own locks ThreadSanitizer cannot see.
    threads) "$python" tests/run_unittests.py tests/e2e 'test_threads.*' '*.test_large_tables' ;;
    *) echo "there is no group of tests named $1" ;;
    esac
}

# add_if_importable GROUP MODULES
add_if_importable() {
    if "$python" -c "import $2" 2>/dev/null; then
        groups+=("$1")
    else
        echo "Leaving out tests/$1, as $python lacks one of $2"
    fi
}

groups=("$@")
if (($# == 0)); then
    groups=(unit cases ranks shuffle e2e cluster)
    add_if_importable peers duckdb,polars,pyarrow
    add_if_importable python pyspark,grpc_status,pandas,polars,mpi4py
fi

passed=0 failed=0
for group in "${groups[@]}"; do
    status=0 start=$SECONDS group_passed=0 group_failed=1
    output=$(run_group "$group" 2>&1) || status=$?
    last=${output##*$'\n'}
    if [[ $last =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed ]]; then
        group_passed=${BASH_REMATCH[1]} group_failed=${BASH_REMATCH[2]}
    fi
    ((status == 0 || group_failed > 0)) || group_failed=1
    ((group_failed == 0)) || echo "$output"
    printf '%-8s %s (%d s)\n' "$group" "$last" $((SECONDS - start))
    passed=$((passed + group_passed)) failed=$((failed + group_failed))
done
echo "$passed passed, $failed failed"
((failed == 0))
