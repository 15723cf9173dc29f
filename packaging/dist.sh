#!/usr/bin/env bash
# Usage: dist.sh VERSION DIR
# Builds an archive, a .deb and an .rpm for amd64 and arm64 into DIR, with their checksums. It needs no root.
set -euo pipefail
umask 022
described=$1 out=$(realpath -m "$2")
cd "$(dirname "$0")/.."
for program in dpkg-deb rpmbuild; do
  if ! command -v "$program" >/dev/null; then
    echo "$program is missing: install the packages dpkg and rpm (on Fedora, dpkg and rpm-build)" >&2
    exit 1
  fi
done

# Every file is dated by the commit, so that one commit always gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
version=$(packaging/version.sh "$described" "$SOURCE_DATE_EPOCH")
summary='Trace the collectives and kernels of a running GPU job'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"
HOST_BINARY=$work/$(go env GOHOSTARCH)/gtrace
export HOST_BINARY

# The archive lists no folder, so that unpacking it over /usr/local leaves the modes there alone.
make_archive() {
  local arch=$1 name=gtrace_${version}_linux_$1
  packaging/install.sh "$work/$arch/gtrace" /usr/local "$work/$arch/tar"
  mv "$work/$arch/tar/usr/local" "$work/$arch/$name"
  (cd "$work/$arch" && find "$name" -type f | LC_ALL=C sort |
    tar -czf "$work/out/$name.tar.gz" --owner=root:0 --group=root:0 --mtime="@$SOURCE_DATE_EPOCH" -T -)
}

stage_package() {
  local arch=$1 tree=$2
  packaging/install.sh "$work/$arch/gtrace" /usr "$tree"
  gzip -9n "$tree/usr/share/man/man1/gtrace.1"
}

make_deb() {
  local arch=$1 tree=$work/$1/deb
  stage_package "$arch" "$tree"
  # Debian's zsh has a folder of its own for packages.
  mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"
  mkdir "$tree/DEBIAN"
  (cd "$tree" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)
  cat >"$tree/DEBIAN/control" <<END
Package: gtrace
Version: $version
Architecture: $arch
Maintainer: ${MAINTAINER:-The gtrace project}
Installed-Size: $(du -sk --apparent-size "$tree/usr" | cut -f1)
Section: devel
Priority: optional
Description: $summary
$(sed 's/^/ /' packaging/description.txt)
END
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$tree" "$work/out" >/dev/null
}

make_rpm() {
  local arch=$1 processor=$2 tree=$work/$1/rpm
  stage_package "$arch" "$tree"
  rpmbuild -bb --quiet --target "$processor-linux" packaging/gtrace.spec \
    -D "gtrace_version $version" -D "gtrace_summary $summary" -D "gtrace_tree $tree" \
    -D "gtrace_description %(cat packaging/description.txt)" \
    -D "_topdir $work/$arch/rpmbuild" -D "_tmppath $work" -D "_dbpath $work/$arch/rpmdb" -D "_rpmdir $work/out" \
    -D '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' -D '_buildhost localhost' \
    -D 'use_source_date_epoch_as_buildtime 1' -D 'clamp_mtime_to_source_date_epoch 1' >/dev/null
}

for arch in amd64 arm64; do
  GOOS=linux GOARCH=$arch make --no-print-directory build BINARY="$work/$arch/gtrace" VERSION="${described:-$version}"
done
for target in amd64:x86_64 arm64:aarch64; do
  make_archive "${target%:*}"
  make_deb "${target%:*}"
  make_rpm "${target%:*}" "${target#*:}"
done
(cd "$work/out" && sha256sum gtrace* >SHA256SUMS)

# An earlier build's files would lie beside checksums that do not cover them.
mkdir -p "$out"
rm -f "$out"/gtrace_*.tar.gz "$out"/gtrace_*.deb "$out"/gtrace-*.rpm
mv "$work"/out/* "$out"
ls -1 "$out"
