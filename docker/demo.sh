#!/bin/bash
# Builds jobexec and runs a Gaudi CI step with it, with no accelerator and no registry.
# Uses your Docker engine if one answers; otherwise starts a private one, and stops it again.
set -euo pipefail
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/setup.sh"

jobexec=$root/build/cmd/jobexec/jobexec

make_workspace() {
  mkdir -p tests/ci
  cat >tests/ci/slow_tests_1x.sh <<'SCRIPT'
set -e
echo "Testing in $PWD, with HABANA_VISIBLE_DEVICES=$HABANA_VISIBLE_DEVICES"
if renice -n -5 -p $$ >/dev/null 2>&1; then echo "SYS_NICE lets the job raise its priority"; fi
echo "The token in this log is masked: $HUB_TOKEN"
echo "Written by the job" >result.txt
SCRIPT
}

# run_job IMAGE [RUNTIME OPTION]: the step as it is written for `docker run`, plus a secret.
run_job() (
  workspace=$(mktemp -d)
  trap 'rm -rf "$workspace"' EXIT
  cd "$workspace"
  make_workspace
  step=(run -v "$PWD:/root/workspace" --workdir=/root/workspace "${@:2}"
    -e HABANA_VISIBLE_DEVICES=all -e OMPI_MCA_btl_vader_single_copy_mechanism=none -e GAUDI2_CI=1
    --cap-add=sys_nice --net=host --ipc=host --secret HUB_TOKEN
    "$1" /bin/bash tests/ci/slow_tests_1x.sh)
  printf '\n$ jobexec %s\n' "${step[*]}"
  HUB_TOKEN=not-a-real-token "$jobexec" "${step[@]}"
  printf '$ cat result.txt\n'
  cat result.txt
  echo
)

run_on_own_engine() {
  local image=jobexec-demo:$$ runtime=()
  install_missing "${IMAGE_PACKAGES[@]}"
  "$root/docker/image.sh" | docker import - "$image" >/dev/null
  # shellcheck disable=SC2064
  trap "docker rmi --force $image >/dev/null" EXIT
  if [[ $(docker info --format '{{json .Runtimes}}') == *'"habana"'* ]]; then
    runtime=(--runtime=habana)
  else
    say "your engine has no habana runtime, so the job goes without --runtime=habana"
  fi
  run_job "$image" "${runtime[@]}"
}

if [[ ${1-} == --in-private-engine ]]; then
  run_job jobexec-busybox --runtime=habana
  exit
fi

install_missing "${BUILD_PACKAGES[@]}"
# Without dpkg-dev, meson would choose lib64, where neither the loader nor pkg-config looks.
build_release "$root/build" --libdir=lib
if timeout 20 docker version >/dev/null 2>&1; then
  say "using your Docker engine"
  run_on_own_engine
else
  say "no Docker engine answers, so a private one runs for the length of the demo"
  install_missing "${ENGINE_PACKAGES[@]}"
  as_root "$root/docker/engine.sh" with docker "$root/docker/demo.sh" --in-private-engine
fi
say "the job passed. The program is $jobexec; to install it: sudo meson install -C $root/build"
