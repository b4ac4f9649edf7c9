#!/bin/bash
# Cross-builds for arm64 in build-arm64, and runs the unit tests there under qemu-user. The arm64
# libraries are unpacked into that folder, so the machine's own packages stay as they are.
set -euo pipefail
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/../docker/setup.sh"

folder=$root/build-arm64
sysroot=$folder/sysroot
install_missing "${BUILD_PACKAGES[@]}" gcc-aarch64-linux-gnu qemu-user

mapfile -t libraries < <(printf '%s\n' "${BUILD_PACKAGES[@]}" libcmocka-dev | grep ^lib)
if [[ $(cat "$sysroot/.unpacked" 2>/dev/null) != "${libraries[*]}" ]]; then
  say "unpacking the arm64 libraries"
  apt=$folder/apt
  mkdir -p "$apt"/{lists,archives}/partial "$sysroot"
  options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$apt"
    -o "Dir::State::Lists=$apt/lists" -o Dir::State::Status=/dev/null -o Debug::NoLocking=true
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none)
  apt-get "${options[@]}" update
  quietly apt-get "${options[@]}" install --download-only --no-install-recommends "${libraries[@]}"
  for package in "$apt"/archives/*.deb; do
    dpkg-deb -x "$package" "$sysroot"
  done
  rm -r "$apt"
  # An absolute link would lead to the machine's own libraries.
  find "$sysroot" -lname '/*' -printf '%l\n%p\n' | while read -r goal && read -r link; do
    ln -sfn "$sysroot$goal" "$link"
  done
  echo "${libraries[*]}" >"$sysroot/.unpacked"
fi

cat >"$folder/cross.ini" <<INI
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '$sysroot']
[built-in options]
c_args = ['--sysroot=$sysroot']
c_link_args = ['--sysroot=$sysroot']
[properties]
sys_root = '$sysroot'
pkg_config_libdir = '$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
INI
build "$folder" --cross-file "$folder/cross.ini" -Dtests=true -Dwerror=true

# The session's tests start the arm64 supervisor, which the kernel must hand to qemu. Since Linux 6.7
# that rule can be made in a user namespace, where it ends with the tests.
rule=':arm64:M:16:\x02\x00\xb7\x00::'$(command -v qemu-aarch64):OF
# shellcheck disable=SC2016
unshare --map-root-user --mount bash -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf %s "$1" >/proc/sys/fs/binfmt_misc/register
  meson test -C "$2" --no-rebuild --print-errorlogs' - "$rule" "$folder"
