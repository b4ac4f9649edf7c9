#!/bin/bash
# Installs what is missing, builds with ASan and UBSan, and runs the tests against real engines,
# which it starts and stops. Uses sudo when it is not root.
#
#   tests/run.sh                     all tests
#   tests/run.sh --lint              all tests, and the linters
#   tests/run.sh PYTEST-ARGUMENT...  the unit tests, and those end-to-end tests on Docker alone
set -euo pipefail
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/../docker/setup.sh"
cd "$root"

packages=("${BUILD_PACKAGES[@]}" "${ENGINE_PACKAGES[@]}" libcmocka-dev openssh-server dpkg-dev git time
  python3-pytest python3-pytest-timeout python3-pytest-xdist python3-yaml python3-docker
  groff-base npm redis-server strace sudo zsh)
tools=(peers actions patterns)
werror=false # Another compiler's new warning is a finding of the linters, and stops no test.
if [[ ${1-} == --lint ]]; then
  packages+=(clang-format clang-tidy shellcheck flake8 mypy)
  werror=true
fi
install_missing "${packages[@]}"

# Tests that need one of these are skipped without it, and say so. In CI they fail instead.
if [[ ${1---lint} == --lint ]]; then
  install_missing podman uidmap containernetworking-plugins || :
  tools+=(docker26 kubernetes)
fi
docker/tools.sh install "${tools[@]}" &

folder=$root/build-test
build "$folder" -Dbuildtype=debug -Db_sanitize=address,undefined -Db_lundef=false -Dtests=true \
  -Dwerror="$werror"
wait $! || :

# suites.py reads the results, and counts them with the rest.
rm -f "$folder/meson-logs/testlog.json"
G_SLICE=always-malloc UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
  meson test -C "$folder" --no-rebuild --quiet --print-errorlogs </dev/null || :
as_root /usr/bin/python3 -Bu tests/suites.py "$folder" "$@" </dev/null
