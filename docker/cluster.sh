#!/bin/bash
# A real, private one-node Kubernetes whose node advertises 8 habana.ai/gaudi. Needs root.
#
#   docker/cluster.sh up [DIR]       starts it, and prints the KUBECONFIG and the test image's name
#   docker/cluster.sh restart [DIR]  kills its API server and starts it again
#   docker/cluster.sh down [DIR]     stops it and all that it started, and deletes DIR
#
# It runs in namespaces of its own, with no route out; only its API and its registry are
# relayed to 127.0.0.1.
# docs/kubernetes.md lists what it holds.
set -euo pipefail
umask 022
PATH=$PATH:/usr/sbin:/sbin

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=docker/sandbox.sh
. "$here/sandbox.sh"
# shellcheck source=docker/setup.sh
. "$here/setup.sh"

readonly NODE=localhost NODE_ADDRESS=192.0.2.1

# api PATH [CURL OPTION...]
api() {
  curl --silent --show-error --fail --noproxy '*' --cacert "$dir/server.crt" \
    -H "@$dir/authorization" --unix-socket "$dir/api.sock" "https://localhost/$1" "${@:2}"
}

# create PATH JSON
create() {
  api "$1" -H 'Content-Type: application/json' -d "$2" >/dev/null
}

# write_kubeconfig FILE PORT
write_kubeconfig() {
  cat >"$1" <<YAML
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin, namespace: default}}]
clusters:
- name: test
  cluster:
    server: https://127.0.0.1:$2
    certificate-authority-data: $(base64 -w0 "$dir/server.crt")
users: [{name: admin, user: {token: "$token"}}]
YAML
}

# One self-signed certificate is the authority, the server's, and the server's login at the kubelet.
make_logins() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -subj /CN=kubernetes/O=system:masters -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
    -out "$dir/server.crt" -keyout "$dir/server.key" 2>"$dir/openssl.log"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
  echo "Authorization: Bearer $token" >"$dir/authorization"
  write_kubeconfig "$dir/inner.kubeconfig" 6443
}

# The kubelet writes kernel settings and state folders that are not namespaced: it gets stand-ins.
isolate_node() {
  mkdir -p "$dir"/{lib,log,sysctl,workspace}
  chmod 1777 "$dir/workspace"
  local setting
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} \
    kernel/keys/root_max{keys,bytes}; do
    [[ -e /proc/sys/$setting ]] || continue
    cat "/proc/sys/$setting" >"$dir/sysctl/${setting//\//.}"
    sandbox_run "$dir" mount --bind "$dir/sysctl/${setting//\//.}" "/proc/sys/$setting"
  done
  sandbox_run "$dir" sh -ec "
    mount --bind '$dir/lib' /var/lib
    mount --bind '$dir/log' /var/log
    mount --make-rshared /
    ip address add $NODE_ADDRESS/32 dev lo"
}

# make_image NAME COMMAND [ENTRYPOINT] (JSON lists): the layout of `docker save`, around $dir/image/layer.tar.
make_image() {
  local digest
  digest=$(sha256sum <"$dir/image/layer.tar" | cut -d' ' -f1)
  cat >"$dir/image/config.json" <<JSON
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Cmd": $2, "Entrypoint": ${3-null}, "Env": ["PATH=/usr/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" \
    >"$dir/image/manifest.json"
  tar -C "$dir/image" -c config.json manifest.json layer.tar |
    sandbox_run "$dir" ctr -n k8s.io images import - >/dev/null
}

start_containerd() {
  mkdir -p "$dir"/{cni,image}
  echo '{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "loopback"},
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/22"}}]}' >"$dir/cni/pods.conflist"
  cat >"$dir/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "jobexec.test/pause:latest"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$dir/cni"
TOML
  sandbox_daemon "$dir" containerd containerd --config "$dir/containerd.toml"
  "$here/image.sh" >"$dir/image/layer.tar"
  wait_for containerd "$dir/containerd.log" sandbox_run "$dir" test -S /run/containerd/containerd.sock
  make_image jobexec.test/busybox:latest '["sh"]'
  make_image jobexec.test/pause:latest '["sh", "-c", "trap exit TERM; while :; do sleep 86400 & wait; done"]'
}

start_api_server() {
  # shellcheck disable=SC2016
  sandbox_daemon "$dir" apiserver sh -c 'echo $$ >"$0" && exec "$@"' "$dir/apiserver.pid" \
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
    --service-cluster-ip-range=10.96.0.0/24 --allow-privileged \
    --tls-cert-file="$dir/server.crt" --tls-private-key-file="$dir/server.key" \
    --client-ca-file="$dir/server.crt" --token-auth-file="$dir/tokens.csv" --authorization-mode=RBAC \
    --service-account-issuer=https://localhost --service-account-key-file="$dir/server.crt" \
    --service-account-signing-key-file="$dir/server.key" \
    --kubelet-client-certificate="$dir/server.crt" --kubelet-client-key="$dir/server.key" \
    --kubelet-preferred-address-types=Hostname
}

start_node() {
  local common=(--kubeconfig="$dir/inner.kubeconfig" --leader-elect=false --secure-port=0)
  sandbox_daemon "$dir" controllers kube-controller-manager "${common[@]}" \
    --root-ca-file="$dir/server.crt" --pvclaimbinder-sync-period=1s
  sandbox_daemon "$dir" scheduler kube-scheduler "${common[@]}"
  cat >"$dir/kubelet.yml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {x509: {clientCAFile: "$dir/server.crt"}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/plugins/volume
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
YAML
  sandbox_daemon "$dir" kubelet kubelet --config "$dir/kubelet.yml" \
    --kubeconfig "$dir/inner.kubeconfig" --hostname-override=$NODE --node-ip=$NODE_ADDRESS
}

# relay NAME: from a port of 127.0.0.1, which it prints, to $dir/NAME.sock. The port is the kernel's
# choice, which socat names in its log.
relay() {
  local log=$dir/$1-relay.log
  setsid socat -b 262144 -d -d -lf "$log" TCP-LISTEN:0,bind=127.0.0.1,fork,nodelay,backlog=256 \
    "UNIX:$dir/$1.sock" </dev/null >/dev/null 2>&1 &
  echo $! >"$dir/$1-relay.pid"
  wait_for "the relay" "$log" grep -q 'listening on' "$log"
  sed -n '/listening on/{s/.*://p;q}' "$log"
}

# It has the same port inside and outside, so that an image has one name for jobexec and the node.
start_registry() {
  local port name
  port=$(relay registry)
  registry=127.0.0.1:$port
  echo "{version: 0.1, log: {level: warn}, http: {addr: '$registry', secret: test},
    storage: {filesystem: {rootdirectory: '$dir/registry'}}}" >"$dir/registry.yml"
  sandbox_daemon "$dir" registry docker-registry serve "$dir/registry.yml"
  sandbox_daemon "$dir" registry-socket socat "UNIX-LISTEN:$dir/registry.sock,fork" "TCP:$registry"
  make_image "$registry/busybox:latest" '["sh"]'
  make_image "$registry/entrypoint:latest" '["default"]' '["echo", "entrypoint"]'
  wait_for "the registry" "$dir/registry.log" curl -f --noproxy '*' "$registry/v2/"
  for name in busybox entrypoint; do
    sandbox_run "$dir" ctr -n k8s.io images push --plain-http "$registry/$name:latest" >/dev/null 2>&1
  done
}

node_takes_pods() {
  local node
  node=$(api "api/v1/nodes/$NODE") && [[ $node == *KubeletReady* && $node != *'"taints"'* ]] &&
    [[ $(tr -d ' \n' <<<"$node") == *'"allocatable":{'*'"habana.ai/gaudi":"8"'* ]] &&
    [[ $(api api/v1/namespaces/default/persistentvolumeclaims/workspace) == *'"Bound"'* ]] &&
    api api/v1/namespaces/default/serviceaccounts/default
}

furnish() {
  create api/v1/persistentvolumes '{"metadata": {"name": "workspace"}, "spec": {
    "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"],
    "hostPath": {"path": "'"$dir"'/workspace"}}}'
  create api/v1/namespaces/default/persistentvolumeclaims '{"metadata": {"name": "workspace"}, "spec": {
    "resources": {"requests": {"storage": "1Gi"}}, "accessModes": ["ReadWriteMany"]}}'
  wait_for "the kubelet" "$dir/kubelet.log" api "api/v1/nodes/$NODE/status" -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"status": {"capacity": {"habana.ai/gaudi": "8"}, "allocatable": {"habana.ai/gaudi": "8"}}}'
  wait_for "the node" "$dir/kubelet.log" node_takes_pods
}

up() {
  [[ ! -d $dir || -z $(ls -A "$dir") ]] || die "$dir is not empty; '$0 down' removes a cluster"
  mkdir -p "$dir"
  chmod 700 "$dir"
  chown "${SUDO_UID:-0}" "$dir"
  touch "$dir/cluster"
  trap down EXIT
  sandbox_start "$dir"
  isolate_node
  make_logins
  sandbox_daemon "$dir" etcd etcd --data-dir /run/etcd
  sandbox_daemon "$dir" socket socat -b 262144 "UNIX-LISTEN:$dir/api.sock,fork,backlog=256" TCP:127.0.0.1:6443,nodelay
  start_api_server
  start_containerd
  start_registry
  write_kubeconfig "$dir/kubeconfig" "$(relay api)"
  wait_for "the API server" "$dir/apiserver.log" api readyz
  start_node
  furnish
  trap - EXIT
  echo "export KUBECONFIG=$dir/kubeconfig"
  echo "export IMAGE=$registry/busybox:latest"
}

restart() {
  local pid
  pid=$(<"$dir/apiserver.pid")
  sandbox_run "$dir" sh -c "kill -KILL $pid"
  wait_for "the shutdown" "$dir/apiserver.log" sandbox_run "$dir" test ! -e "/proc/$pid"
  start_api_server
  wait_for "the API server" "$dir/apiserver.log" api readyz
}

down() {
  [[ -e $dir ]] || return 0
  [[ -f $dir/cluster ]] || die "$dir is not a cluster's folder"
  local name relay id
  for name in api registry; do
    if read -r relay 2>/dev/null <"$dir/$name-relay.pid" &&
      grep -qzxF "UNIX:$dir/$name.sock" "/proc/$relay/cmdline" 2>/dev/null; then
      kill -- "-$relay"
    fi
  done
  # The cgroups of containers that still run outlast their processes.
  local containers=()
  mapfile -t containers < <(sandbox_run "$dir" ls /run/containerd/runc/k8s.io 2>/dev/null)
  sandbox_stop "$dir"
  for id in "${containers[@]}"; do
    rmdir /sys/fs/cgroup/{,*/}k8s.io/"$id" 2>/dev/null || :
  done
  rmdir /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || :
  rm -rf --one-file-system "$dir"
}

[[ ${1-} =~ ^(up|restart|down)$ ]] || die "usage: $0 up|restart|down [DIR]"
((EUID == 0)) || die "a private cluster needs root: run this with sudo"
dir=$(readlink -m "${2:-/var/tmp/jobexec-cluster}")
if [[ $1 != down ]]; then
  "$here/tools.sh" install kubernetes || die "the Kubernetes programs cannot be installed"
  PATH=$("$here/tools.sh" path kubernetes):$PATH
  # Docker's own packages bring these two under other names.
  command -v ctr >/dev/null || install_missing containerd runc
  install_missing containernetworking-plugins docker-registry iproute2 socat curl openssl "${IMAGE_PACKAGES[@]}"
fi
"$1"
