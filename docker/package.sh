#!/bin/bash
# Builds a Debian package of jobexec for this machine's release, and prints its path.
set -euo pipefail
umask 022
# shellcheck source=docker/setup.sh
. "$(dirname "$0")/setup.sh"

install_missing "${BUILD_PACKAGES[@]}" dpkg-dev
folder=$root/build-package
build_release "$folder" --prefix=/usr -Dstrip=true
cd "$folder"

tree=debian/jobexec
rm -rf debian
meson install --quiet --no-rebuild --destdir "$PWD/$tree" >&2
find "$tree/usr/share/man" -type f -exec gzip -9n {} +
# Debian's zsh looks in site-functions only below /usr/local.
mv "$tree"/usr/share/zsh/{site-functions,vendor-completions}
install -D -m 644 -t "$tree/usr/share/doc/jobexec" "$root/README.md"
cp -r --no-preserve=mode "$root/docs" "$tree/usr/share/doc/jobexec/"

# dpkg-shlibdeps reads the package's name from a source package's control file. It does not see
# libcurl and libarchive, which are loaded when first needed.
mkdir "$tree/DEBIAN"
printf 'Source: jobexec\n\nPackage: jobexec\nArchitecture: any\n' >debian/control
depends=$(find "$tree/usr/bin" "$tree/usr/lib" -type f \( -name jobexec -o -name '*.so*' \) \
  -exec dpkg-shlibdeps --warnings=0 -O {} +)
version=$(meson introspect --projectinfo . | sed 's/.*"version": "\([^"]*\)".*/\1/')
architecture=$(dpkg --print-architecture)

cat >"$tree/DEBIAN/control" <<CONTROL
Package: jobexec
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@localhost}>
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}, libcurl4t64 | libcurl4 (>= 7.81), libarchive13t64 | libarchive13
Recommends: git, ca-certificates, openssh-client
Suggests: docker.io | docker-ce | podman, nodejs
Section: devel
Priority: optional
Description: container job executor for accelerator machines
 Runs jobs, batches and GitHub Actions workflows in containers, shares a
 machine's cards among them, and leaves nothing running when its caller ends.
CONTROL
echo 'activate-noawait ldconfig' >"$tree/DEBIAN/triggers"

package=$folder/jobexec_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$tree" "$package" >/dev/null
echo "$package"
