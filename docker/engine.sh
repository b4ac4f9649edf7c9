#!/bin/bash
# A real, private container engine, with registries and small images. Needs root.
#
#   docker/engine.sh up DIR [KIND]      starts it, with its state in DIR, and prints its DOCKER_HOST
#   docker/engine.sh exec DIR COMMAND   runs COMMAND beside it, with DOCKER_HOST set
#   docker/engine.sh down DIR           stops it and all that it started, and deletes DIR
#   docker/engine.sh with KIND COMMAND  all three, in a temporary folder
#
# KIND is docker (the installed dockerd; the default), docker26 or podman. docs/testing.md lists
# the addresses, images and passwords.
set -euo pipefail
umask 022
PATH=$PATH:/usr/sbin:/sbin

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=docker/sandbox.sh
. "$here/sandbox.sh"

readonly GAUDI_IMAGE=vault.habana.ai/gaudi-docker/1.17.0/ubuntu22.04/habanalabs/pytorch-installer-2.3.1:latest
# The login tester, with the password correct-horse.
# shellcheck disable=SC2016
readonly HTPASSWD='tester:$2b$04$mhIPl/8rSmJQl2zuuOdK4O4xhoeq/pmTncNYbZLQpN/d0p7p/9hTu'
# No account has this group, so only a process that root gives it to can use the socket.
readonly SOCKET_GROUP=64242

api() {
  curl --silent --show-error --fail --noproxy '*' --unix-socket "$dir/docker.sock" \
    "http://engine/$1" "${@:2}"
}

# certificate NAME CERTIFICATE KEY OPTION...
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -subj "/CN=$1" -out "$2" -keyout "$3" "${@:4}" 2>>"$dir/openssl.log"
}

# The layout is that of docker:dind: ca, server and client folders.
make_certificates() {
  local certs=$dir/certs role
  mkdir -p "$certs"/{ca,server,client}
  certificate ca "$certs/ca/cert.pem" "$certs/ca/key.pem"
  for role in server client; do
    certificate "$role" "$certs/$role/cert.pem" "$certs/$role/key.pem" \
      -CA "$certs/ca/cert.pem" -CAkey "$certs/ca/key.pem" \
      -addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=${role}Auth" \
      -addext subjectAltName=DNS:docker,DNS:localhost,IP:127.0.0.1
    cp "$certs/ca/cert.pem" "$certs/$role/ca.pem"
  done
  chmod 644 "$certs/client/key.pem"
}

# start_registry NAME PORT [YAML]
start_registry() {
  cat >"$dir/$1.yml" <<YAML
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: "$dir/$1"}}
http: {addr: "127.0.0.1:$2", secret: test}
${3-}
YAML
  sandbox_daemon "$dir" "$1" docker-registry serve "$dir/$1.yml"
}

start_registries() {
  echo "127.0.0.1 localhost $HOSTNAME docker vault.habana.ai registry.test private.test" >"$dir/hosts"
  sandbox_run "$dir" mount --bind "$dir/hosts" /etc/hosts
  echo "$HTPASSWD" >"$dir/htpasswd"
  start_registry registry 80
  start_registry private-registry 5000 "auth: {htpasswd: {realm: test, path: \"$dir/htpasswd\"}}"
}

start_dockerd() {
  mkdir "$dir"/{bin,specs}
  # Old engines write a key there, and all read registry certificates from it.
  sandbox_run "$dir" mount -t tmpfs -o X-mount.mkdir tmpfs /etc/docker
  install "$here/habana-runtime.sh" "$dir/bin/habana-runtime"
  # The engine accepts --gpus when it finds a program of this name.
  ln -s /bin/true "$dir/bin/nvidia-container-runtime-hook"
  make_certificates
  cat >"$dir/daemon.json" <<JSON
{
  "hosts": ["unix://$dir/docker.sock", "tcp://127.0.0.1:2376"],
  "group": "$SOCKET_GROUP",
  "data-root": "$dir/data",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "cgroup-parent": "/$cgroup",
  "tlsverify": true,
  "tlscacert": "$dir/certs/server/ca.pem",
  "tlscert": "$dir/certs/server/cert.pem",
  "tlskey": "$dir/certs/server/key.pem",
  "insecure-registries": ["vault.habana.ai", "registry.test", "private.test:5000"],
  "default-address-pools": [{"base": "10.200.0.0/16", "size": 26}],
  "bip": "172.17.0.1/16",
  "runtimes": {
    "habana": {"path": "$dir/bin/habana-runtime"},
    "nvidia": {"path": "$dir/bin/habana-runtime"}
  }
}
JSON
  PATH=$dir/bin:$PATH sandbox_daemon "$dir" engine dockerd --config-file "$dir/daemon.json"
}

start_podman() {
  # Podman writes to fixed places, which become the sandbox's own.
  local path
  for path in /var/lib/{containers,cni}; do
    sandbox_run "$dir" mount -t tmpfs -o X-mount.mkdir tmpfs "$path"
  done
  printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' \
    vault.habana.ai registry.test private.test:5000 >"$dir/registries.conf"
  # Podman's own default limits cannot be set by a root that lacks CAP_SYS_RESOURCE.
  cat >"$dir/containers.conf" <<TOML
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[network]
network_config_dir = "$dir/networks"
firewall_driver = "iptables" # Docker brings it, and the machine may have no nft.
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
TOML
  sandbox_daemon "$dir" engine TMPDIR="$dir" CONTAINERS_CONF="$dir/containers.conf" \
    CONTAINERS_REGISTRIES_CONF="$dir/registries.conf" \
    podman --root "$dir/data" --runroot /run/podman-storage system service -t 0 "unix://$dir/docker.sock"
}

# import_image NAME COMMAND [OPTIONS OF image.sh]
import_image() {
  "$here/image.sh" "${@:3}" >"$dir/image.tar"
  api "images/create?fromSrc=-&repo=$1&changes=CMD%20%5B%22$2%22%5D" -X POST \
    -H 'Content-Type: application/x-tar' -T "$dir/image.tar" >/dev/null
  api "images/$1/json" >/dev/null || die "the engine did not import $1"
  rm "$dir/image.tar"
}

make_images() {
  import_image jobexec-busybox sh
  import_image jobexec-scratch /busybox --scratch
  if command -v git >/dev/null; then
    import_image jobexec-git sh git
  fi
  if command -v redis-server >/dev/null; then
    import_image jobexec-redis redis-server redis-server redis-cli
  fi
}

# Leaves the image in the registry alone, so that a job has to pull it.
publish_gaudi_image() {
  local name=${GAUDI_IMAGE%:*} reply
  wait_for "the registry" "$dir/registry.log" sandbox_run "$dir" curl -f --noproxy '*' 127.0.0.1/v2/
  # Two jobs of that workflow call make. This one leaves the work to a script in the workspace.
  printf '#!/bin/sh\nexec sh ./make.sh "$@"\n' | install /dev/stdin "$dir/make"
  import_image "$name" sh "$dir/make"
  reply=$(api "images/$name/push?tag=latest" -X POST -H 'X-Registry-Auth: e30=')
  [[ $reply != *'"error"'* ]] || die "could not push $name: $reply"
  api "images/$GAUDI_IMAGE" -X DELETE >/dev/null
}

up() {
  local kind=${1:-docker} programs
  [[ ! -d $dir || -z $(ls -A "$dir") ]] || die "$dir is not empty"
  trap down EXIT
  mkdir -p "$dir"
  chmod 755 "$dir"
  echo "$kind" >"$dir/kind"
  sandbox_start "$dir"
  start_registries
  case $kind in
  docker) start_dockerd ;;
  docker26)
    programs=$("$here/tools.sh" path docker26) || die "first run: docker/tools.sh install docker26"
    PATH=$programs:$PATH start_dockerd
    ;;
  podman) start_podman ;;
  *) die "unknown kind of engine: $kind" ;;
  esac
  # The engine's own listeners are all TLS or all plain, so the plain one is a relay.
  sandbox_daemon "$dir" relay socat -t 86400 -b 65536 \
    TCP-LISTEN:2375,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=256 "UNIX:$dir/docker.sock"
  wait_for "the engine" "$dir/engine.log" api _ping
  chgrp "$SOCKET_GROUP" "$dir/docker.sock"
  chmod 660 "$dir/docker.sock"
  make_images
  publish_gaudi_image
}

down() {
  [[ -e $dir ]] || return 0
  [[ -f $dir/kind ]] || die "$dir is not an engine's folder"
  sandbox_stop "$dir"
  # Podman names its own group. The kernel removes only the groups that nothing uses.
  [[ $(<"$dir/kind") != podman ]] || cgroup=libpod_parent
  find /sys/fs/cgroup -depth -type d \( -name "$cgroup" -o -path "*/$cgroup/*" \) -delete 2>/dev/null || :
  rm -rf --one-file-system "$dir"
}

# Sets the array `enter`, as sandbox_command does, with this engine as the only one.
engine_command() {
  sandbox_command "$dir"
  enter+=(-u DOCKER_CONTEXT -u DOCKER_TLS_VERIFY -u DOCKER_CERT_PATH
    "DOCKER_HOST=unix://$dir/docker.sock" "JOBEXEC_TEST_ENGINE=$dir")
}

(($# >= 2)) || die "usage: $0 up DIR [KIND] | exec DIR COMMAND | down DIR | with KIND COMMAND"
((EUID == 0)) || die "a private engine needs root: run this with sudo"
if [[ $1 == with ]]; then
  dir=$(mktemp -d /var/tmp/jobexec-engine.XXXXXX)
else
  dir=$(readlink -m "$2")
fi
cgroup=jobexec-test-$(cksum <<<"$dir" | cut -d' ' -f1)
case $1 in
up)
  up "${@:3}"
  trap - EXIT
  echo "unix://$dir/docker.sock"
  ;;
down) down ;;
exec)
  engine_command
  exec "${enter[@]}" "${@:3}"
  ;;
with)
  tied=yes up "$2"
  engine_command
  "${enter[@]}" "${@:3}"
  ;;
*) die "unknown command: $1" ;;
esac
