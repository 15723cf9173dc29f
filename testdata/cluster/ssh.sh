#!/bin/sh
# Usage: ssh.sh NODE WORD... Stands for ssh, through which mpirun reaches a node of start.sh's.
ns=/proc/$(cat "$(dirname "$SLURM_CONF")/$1.namespaces")/ns
shift
exec nsenter --uts="$ns/uts" --mount="$ns/mnt" --pid="$ns/pid_for_children" sh -c "$*"
