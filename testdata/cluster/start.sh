#!/bin/sh
# Usage: start.sh DIR BIN, as the first process of new pid, network, mount and UTS namespaces.
# Runs a controller and two nodes until standard input closes. BIN's programs are on sudo's PATH.
set -eu
dir=$1
here=$(dirname "$0")

hostname login
ip link set lo up
# getaddrinfo finds nothing on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
printf '%s\n' '127.0.0.1 localhost login' '127.0.1.10 node0' '127.0.1.11 node1' >"$dir/hosts"
mount --bind "$dir/hosts" /etc/hosts
mount --bind "$2" /usr/local/sbin

sed "s|@DIR@|$dir|g" "$here/slurm.conf" >"$dir/slurm.conf"
mkdir "$dir/state"
mungekey --create --keyfile "$dir/munge.key"
munged --force --key-file "$dir/munge.key" --socket "$dir/munge.socket" --pid-file "$dir/munge.pid" \
	--log-file "$dir/munge.log" --seed-file "$dir/munge.seed"
slurmctld -D &
for node in node0 node1; do
	mkdir "$dir/$node"
	# The shell stays, to reap orphans.
	unshare --uts --pid --fork --mount-proc sh -c 'hostname "$0"; slurmd -D -N "$0" & wait' "$node" &
	echo $! >"$dir/$node.namespaces"
done
until [ "$(sinfo --noheader --states idle --format %D)" = 2 ]; do
	sleep 0.1
done
echo ready
read -r _
