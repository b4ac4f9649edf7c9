#!/bin/bash
# Builds jobexec, runs a Gaudi CI step with it, and has three jobs take turns on simulated cards.
# It needs no accelerator and no registry.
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

# start_on_cards NAME COUNT: starts a job that keeps its cards until the file NAME.done exists.
start_on_cards() {
  printf '$ jobexec lease --accel habana:%s -- ./job %s &\n' "$2" "$1"
  : >"$1.log"
  "$jobexec" lease --accel "habana:$2" -- ./job "$1" >>"$1.log" 2>&1 &
  jobs+=($!)
  show_line "$1" 1
}

# show_line NAME NUMBER: prints that line of the job's output as soon as it is there.
show_line() {
  local deadline=$((SECONDS + 60))
  until sed -n "$2p" "$1.log" | grep .; do
    ((SECONDS < deadline)) || { say "the job $1 says nothing" && exit 1; }
    sleep 0.05
  done
}

# end_job NAME NUMBER: ends the job, and prints its last line, which has that number.
end_job() {
  touch "$1.done"
  show_line "$1" "$2"
}

take_turns() (
  folder=$(mktemp -d) jobs=()
  trap 'kill "${jobs[@]}" 2>/dev/null || :; wait; rm -rf "$folder"' EXIT
  cd "$folder"
  mapfile -t simulation < <(python3 -B "$root/tests/e2e/cards.py" machine habana:4)
  # With no engine to ask, a container on this machine's real cards cannot hold up the demo.
  export "${simulation[@]:?}" DOCKER_HOST="unix://$folder/no-engine"
  unset HABANA_VISIBLE_MODULES
  install /dev/stdin job <<'SCRIPT'
#!/bin/sh
echo "$1 runs on the modules $HABANA_VISIBLE_MODULES"
until [ -e "$1.done" ]; do sleep 0.05; done
echo "$1 ends"
SCRIPT
  printf 'Three jobs take turns on four simulated cards.\n\n'
  start_on_cards train 2
  start_on_cards large 4
  start_on_cards small 1
  printf '\n$ jobexec devices\n'
  "$jobexec" devices 2>/dev/null
  printf '\nThe small job got an idle card. The large one starts when all four are free.\n\n'
  end_job small 2
  end_job train 2
  show_line large 2
  end_job large 3
  for job in "${jobs[@]}"; do wait "$job"; done
  jobs=()
  echo
)

# demo.sh --in-private-engine [PROGRAM]
if [[ ${1-} == --in-private-engine ]]; then
  jobexec=${2:-$jobexec}
  run_job jobexec-busybox --runtime=habana
  take_turns
  exit
fi

install_missing "${BUILD_PACKAGES[@]}"
# Without dpkg-dev, meson would choose lib64, where neither the loader nor pkg-config looks.
build_release "$root/build" --libdir=lib
if timeout 20 docker version >/dev/null 2>&1; then
  say "using your Docker engine"
  run_on_own_engine
  take_turns
else
  say "no Docker engine answers, so a private one runs for the length of the demo"
  install_missing "${ENGINE_PACKAGES[@]}"
  as_root "$root/docker/engine.sh" with docker "$root/docker/demo.sh" --in-private-engine
fi
say "the jobs passed. The program is $jobexec; to install it: sudo meson install -C $root/build"
