#!/bin/bash
# Programs that the tests use and the distribution does not package, kept outside the checkout in
# $JOBEXEC_TEST_TOOLS (default /var/cache/jobexec-tests).
#
#   docker/tools.sh install NAME...   installs those that are missing or out of date; fails if one
#                                     cannot be had
#   docker/tools.sh path NAME         prints the folder of its programs; fails if not installed
#
#   peers       the Docker CLI 29 with Compose and buildx, act and actionlint (conda-forge, with micromamba)
#   kubernetes  the servers, kubectl and etcd (conda-forge, with micromamba)
#   pueue       the queue that the benchmark compares submit with (conda-forge, with micromamba)
#   torch       PyTorch for the CPU, for the test of torchrun (conda-forge, with micromamba)
#   docker26    Debian 13's engine, unpacked (from the machine's Debian mirror)
#   actions     @actions/core (npm)
#   patterns    @actions/glob and minimatch (npm)
set -euo pipefail
umask 022
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/setup.sh"

tools=${JOBEXEC_TEST_TOOLS:-/var/cache/jobexec-tests}

from_conda_forge() {
  command -v micromamba || { say "micromamba is not on PATH" && return 1; }
  micromamba create --yes --quiet --prefix "$folder" --override-channels -c conda-forge "$@"
}

# A source list and state of its own keep the next release away from the machine's packages.
from_next_debian() {
  local mirror package apt=$folder/apt
  as_root apt-get update -qq || :
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
  [[ $mirror ]] || { say "this machine has no Debian mirror" && return 1; }
  mkdir -p "$apt/lists/partial" "$folder/bin"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/list"
  local options=(-qq -o "Dir::Etc::SourceList=$apt/list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Acquire::Languages=none)
  apt-get "${options[@]}" update
  (cd "$apt" && apt-get "${options[@]}" -o APT::Sandbox::User="$(id -un)" download "$@")
  for package in "$apt"/*.deb; do
    dpkg-deb -x "$package" "$folder"
  done
  rm -r "$apt"
  ln -sr "$folder"/usr/{bin,sbin}/* "$folder/bin"
  "$folder/bin/dockerd" --version
}

from_npm() {
  npm install --prefix "$folder" --no-audit --no-fund --ignore-scripts "$@"
}

# The command that installs each. A folder's .installed holds the one that made it.
declare -A recipes=(
  [peers]='from_conda_forge docker-cli=29 docker-compose docker-buildx act actionlint'
  [kubernetes]='from_conda_forge kubernetes-server=1.34 kubernetes-client=1.34 etcd'
  [pueue]='from_conda_forge pueue'
  [torch]='from_conda_forge pytorch-cpu'
  [docker26]='from_next_debian docker.io containerd'
  [actions]='from_npm @actions/core@1.11.1'
  [patterns]='from_npm @actions/glob@0.7.0 minimatch@10.2.5'
)

install_all() {
  local name folder recipe status=0
  for name; do
    folder=$tools/$name recipe=${recipes[$name]-}
    [[ $recipe ]] || { say "no such tool: $name" && return 1; }
    [[ ! -e $folder/.installed || $(<"$folder/.installed") != "$recipe" ]] || continue
    [[ -w $tools ]] || as_root install -d -o "$(id -u)" "$tools"
    say "installing $name in $folder"
    rm -rf "$folder"
    # In the background, so that its first failure ends it although its status is tested.
    {
      $recipe
      echo "$recipe" >"$folder/.installed"
    } >/dev/null &
    wait $! || { say "could not install $name" && status=1; }
  done
  return $status
}

case ${1-} in
install) install_all "${@:2}" ;;
path) [[ -e $tools/$2/.installed ]] && echo "$tools/$2/bin" ;;
*) say "usage: $0 install NAME... | path NAME" && exit 2 ;;
esac
