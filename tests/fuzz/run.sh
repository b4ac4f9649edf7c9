#!/bin/bash
# Builds the fuzz targets with Clang, libFuzzer, ASan and UBSan, and runs each for a time.
#
#   tests/fuzz/run.sh [SECONDS [NAME...]]   default: 600 seconds, every target, one on each core
#
# An input that fails is saved in corpus/NAME, where the unit tests replay it. The inputs that only
# reach new code stay in build-fuzz, and the next run goes on from them.
set -euo pipefail
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/../../docker/setup.sh"
cd "$root/tests/fuzz"

export seconds=${1:-600} folder=$root/build-fuzz
names=("${@:2}")
((${#names[@]})) || mapfile -t names < <(printf '%s\n' fuzz_*.c | sed 's/^fuzz_//; s/\.c$//')

install_missing "${BUILD_PACKAGES[@]}" libcmocka-dev clang libclang-rt-dev
CC=clang target=fuzzers build "$folder" -Dfuzz=true \
  -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1

fuzz() {
  local log=$folder/$1.log
  mkdir -p "$folder/corpus/$1"
  if G_SLICE=always-malloc G_DEBUG=fatal-criticals UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    "$folder/tests/fuzz/fuzz_$1" -max_total_time="$seconds" -timeout=20 \
    -artifact_prefix="corpus/$1/" "$folder/corpus/$1" "corpus/$1" >"$log" 2>&1; then
    echo "$1: $(tail -n 1 "$log")"
  else
    echo "$1: FAILED, see $log"
    grep -E 'SUMMARY|Test unit written' "$log"
    return 1
  fi
}
export -f fuzz
# shellcheck disable=SC2016
printf '%s\n' "${names[@]}" | xargs -P "${JOBS:-$(nproc)}" -n 1 bash -c 'fuzz "$1"' fuzz
