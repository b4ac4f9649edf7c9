#!/bin/bash
# Makes a small image from this machine's own programs, with no registry, and writes it to stdout
# as a tar file for `docker import`.
#
#   docker/image.sh [PROGRAM...]   busybox, bash and the user `tester` (1000), with each PROGRAM
#   docker/image.sh --scratch      one file, /busybox
set -euo pipefail
umask 022

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

# copy_program PATH FOLDER: with the libraries that it needs, if it is not static.
copy_program() {
  local library
  cp -L "$1" "$root$2/"
  for library in $(ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do
    install -D "$library" "$root$library"
  done
}

add_shells() {
  local applet
  mkdir -p "$root"/{bin,etc,home/tester,root,usr/bin,var}
  mkdir -m 1777 "$root/tmp" "$root/var/tmp"
  copy_program /bin/busybox /bin
  cp /bin/bash-static "$root/bin/bash"
  for applet in $(/bin/busybox --list); do
    [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
  done
  ln -s /bin/env /bin/bash "$root/usr/bin/"
  printf '%s\n' root:x:0:0::/root:/bin/sh tester:x:1000:1000::/home/tester:/bin/sh \
    nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: video:x:44: tester:x:1000: nogroup:x:65534: >"$root/etc/group"
}

if [[ ${1-} == --scratch ]]; then
  copy_program /bin/busybox /
else
  add_shells
  for program; do
    copy_program "$(PATH=/usr/bin:/bin:$PATH command -v "$program")" /usr/bin
  done
fi
tar -C "$root" --owner=0 --group=0 --exclude=./home/tester -c . >"$root.tar"
[[ ! -d $root/home/tester ]] || tar -C "$root" --owner=1000 --group=1000 -rf "$root.tar" ./home/tester
cat "$root.tar"
rm "$root.tar"
