#!/bin/bash
# Builds a release, starts a private engine, measures jobexec beside its peers and prints Markdown.
#
#   tests/bench/run.sh [--quick] [CASE...]   --help lists the cases
set -euo pipefail
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/../../docker/setup.sh"

install_missing "${BUILD_PACKAGES[@]}" "${ENGINE_PACKAGES[@]}" git pigz time task-spooler python3-pytest \
  containernetworking-plugins openssh-server rsync
# The cases that need a missing peer say so in the table.
"$root/docker/tools.sh" install peers kubernetes pueue || :
build_release "$root/build-bench"
ninja -C "$root/build-bench" simulate-queue >&2
as_root "$root/docker/engine.sh" with docker env PYTHONPATH="$root/tests/e2e" \
  /usr/bin/python3 -B "$root/tests/bench/main.py" "$root/build-bench/cmd/jobexec/jobexec" "$@"
