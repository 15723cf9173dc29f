#!/usr/bin/env bash
# Usage: version.sh DESCRIPTION COMMIT_TIME
# Turns what git describe prints into a version that dpkg and rpm both take, and sort in the order of the history.
set -euo pipefail
description=$1 dirty='' since=''
if [[ $description == *-dirty ]]; then
  description=${description%-dirty} dirty=+dirty
fi
if [[ $description =~ ^(.*)-([0-9]+)-(g[0-9a-f]+)$ ]]; then
  description=${BASH_REMATCH[1]} since=+git${BASH_REMATCH[2]}.${BASH_REMATCH[3]}
fi
if [[ $description =~ ^v?([0-9]+(\.[0-9]+)+)(-([0-9A-Za-z.-]+))?$ ]]; then
  # A tilde sorts a candidate before its release.
  candidate=${BASH_REMATCH[4]//-/.}
  echo "${BASH_REMATCH[1]}${candidate:+~$candidate}$since$dirty"
else
  name=${description//[^0-9A-Za-z]/}
  echo "0.0.0+git$(date -u -d "@$2" +%Y%m%d%H%M%S)${name:+.$name}$since$dirty"
fi
