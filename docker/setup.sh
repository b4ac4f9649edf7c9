# shellcheck shell=bash
# Installing Debian or Ubuntu packages, and building. Sourced by the demo, the tests and the others.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
PATH=$PATH:/usr/sbin:/sbin

# shellcheck disable=SC2034
{
  BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config
    libglib2.0-dev libjansson-dev libcurl4-openssl-dev libyaml-dev libseccomp-dev libarchive-dev
    libhttp-parser-dev)
  IMAGE_PACKAGES=(busybox-static bash-static)
  ENGINE_PACKAGES=(docker.io docker-registry iproute2 procps socat curl openssl "${IMAGE_PACKAGES[@]}")
}

say() {
  echo "${0##*/}: $*" >&2
}

# quietly COMMAND...: shows the end of its output, and only if it fails.
quietly() {
  local log
  log=$("$@" 2>&1) && return
  tail -n 60 <<<"$log" >&2
  return 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo --preserve-env=CI,JOBEXEC_TEST_TOOLS,JOBEXEC_TEST_DATA "$@"
  fi
}

# is_present PACKAGE: it is installed, or a rival that it would replace is.
is_present() {
  case $1 in
  docker.io) command -v dockerd >/dev/null && return ;;
  busybox-static) [[ -x /bin/busybox ]] && return ;;
  libcurl4-openssl-dev) pkg-config --exists libcurl 2>/dev/null && return ;;
  npm) command -v npm >/dev/null && return ;;
  esac
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Installs packages, removes none, and starts none of their services, now or at the next boot.
apt_install() (
  policy=/usr/sbin/policy-rc.d
  enabled_units() { find /etc/systemd/system -path '*.wants/*' -printf '%f\n' 2>/dev/null | sort -u; }
  before=$(enabled_units)
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
  fi
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
    --no-remove -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" </dev/null || exit
  for unit in $(comm -13 <(echo "$before") <(enabled_units)); do
    [[ $unit =~ ^(docker|containerd|redis|podman|cni) ]] || continue
    as_root find /etc/systemd/system -type l -path "*.wants/$unit" -delete
  done
)

# install_missing PACKAGE...
install_missing() {
  local package missing=()
  for package; do
    is_present "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  # One source that does not answer is no reason to do without the others.
  as_root apt-get update -qq </dev/null || :
  apt_install "${missing[@]}" && return
  say "could not install (nothing is removed to make room): ${missing[*]}"
  return 1
}

# build FOLDER [MESON OPTION...]: configures and compiles the checkout, or its $target.
build() {
  local folder=$1 again=()
  say "building in $folder"
  # Some lists of sources are found when configuring, so a build that exists is configured again.
  [[ ! -f $folder/build.ninja ]] || again=(--reconfigure)
  quietly meson setup "${again[@]}" "${@:2}" "$folder" "$root" &&
    quietly ninja -C "$folder" "${target:-all}"
}

# What users run. A newer compiler's new warning must not keep them from it.
build_release() {
  build "$1" -Dbuildtype=release -Dtests=false -Dwerror=false "${@:2}"
}
