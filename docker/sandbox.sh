# shellcheck shell=bash
# Private network, mount, process and IPC namespaces for real servers. Sourced by other scripts.
#
# A sandbox has only a loopback interface, and a /run and /dev of its own, so nothing in it can
# reach the machine's engine or another host, and tests may add device nodes. Its state is one
# folder; killing its first process ends it all.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# wait_for WHAT LOG COMMAND...: retries COMMAND for a minute, then fails with the end of LOG.
wait_for() {
  local what=$1 log=$2 deadline=$((SECONDS + 60))
  shift 2
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      tail -n 20 "$log" >&2
      die "$what did not start"
    fi
    sleep 0.05
  done
}

# sandbox_pid DIR: prints the sandbox's first process, or fails if it is not running.
sandbox_pid() {
  local pid
  read -r pid 2>/dev/null <"$1/sandbox.pid" &&
    grep -qzxF "sandbox:$1" "/proc/$pid/cmdline" 2>/dev/null &&
    echo "$pid"
}

# sandbox_start DIR. With `tied` set, the sandbox ends when this shell does, even by SIGKILL.
sandbox_start() {
  local dir=$1
  # The shell records its id before it mounts its own /proc, then stays to reap orphans.
  # shellcheck disable=SC2016
  setsid ${tied:+setpriv --pdeathsig KILL} \
    unshare --net --mount --ipc --pid --kill-child --propagation slave bash -ec '
    read -r pid _ </proc/self/stat
    mount -t proc proc /proc
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -m 1777 /run/lock
    mount -t tmpfs -o mode=755,X-mount.mkdir tmpfs /run/dev
    cp -ax /dev/. /run/dev
    mount --bind /dev/pts /run/dev/pts
    mount -t tmpfs tmpfs /run/dev/shm
    mount --move /run/dev /dev
    resolver=$(readlink -m /etc/resolv.conf)
    [[ $resolver != /run/* ]] || install -D -m 644 /dev/null "$resolver"
    ip link set lo up
    echo "$pid" >"$1/sandbox.pid"
    while :; do sleep infinity || :; done' "sandbox:$dir" "$dir" </dev/null >"$dir/sandbox.log" 2>&1 &
  disown # Otherwise bash reports the kill that ends it.
  wait_for "a private namespace" "$dir/sandbox.log" sandbox_pid "$dir"
}

# sandbox_command DIR: sets the array `enter` to the words that run a command in the sandbox.
sandbox_command() {
  local pid
  pid=$(sandbox_pid "$1") || die "nothing is running in $1"
  enter=(nsenter --target "$pid" --net --mount --ipc --pid --wd="$PWD")
  # Changing folder by name keeps the command's idea of it inside the sandbox's own mounts. A shell
  # makes its background commands ignore SIGINT, which must not be handed down.
  enter+=(env --chdir="$PWD" --default-signal)
}

# sandbox_run DIR COMMAND...
sandbox_run() {
  local enter
  sandbox_command "$1"
  "${enter[@]}" "${@:2}"
}

# sandbox_daemon DIR NAME [VARIABLE=VALUE...] COMMAND...: starts a server that logs to DIR/NAME.log.
sandbox_daemon() {
  (cd / && sandbox_run "$1" setsid --fork env -i PATH="$PATH" HOME="$1" "${@:3}") \
    </dev/null >"$1/$2.log" 2>&1
}

sandbox_stop() {
  local pid
  pid=$(sandbox_pid "$1") || return 0
  kill -KILL "$pid"
  wait_for "the shutdown" "$1/sandbox.log" test ! -e "/proc/$pid"
}
