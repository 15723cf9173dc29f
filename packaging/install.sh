#!/bin/sh
# Usage: install.sh BINARY PREFIX [DESTDIR]
# Installs a built gtrace with its manual page, completions and systemd unit. It needs no Go, which sudo's PATH may lack.
# If BINARY is for another processor, HOST_BINARY names a gtrace that runs here.
set -eu
binary=$1 prefix=$2 top=${3:-}$2
if [ ! -f "$binary" ]; then
  echo "$binary is missing: run make build first" >&2
  exit 1
fi
gtrace=$(realpath "${HOST_BINARY:-$binary}")
if ! "$gtrace" --version >/dev/null; then
  echo "$gtrace does not run here: set HOST_BINARY to a gtrace that does" >&2
  exit 1
fi
text=$(mktemp)
trap 'rm -f "$text"' EXIT

# put installs what a command prints.
put() {
  path=$1
  shift
  "$@" >"$text"
  install -D -m 644 "$text" "$top/$path"
}

install -D -m 755 "$binary" "$top/bin/gtrace"
put share/man/man1/gtrace.1 "$gtrace" man
put share/bash-completion/completions/gtrace "$gtrace" completion bash
put share/zsh/site-functions/_gtrace "$gtrace" completion zsh
put share/fish/vendor_completions.d/gtrace.fish "$gtrace" completion fish
put lib/systemd/system/gtrace-watch.service \
  sed "s|/usr/local/bin/gtrace|$prefix/bin/gtrace|" "$(dirname "$0")/../deploy/gtrace-watch.service"
