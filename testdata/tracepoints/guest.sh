# Runs in the guest. Each case leaves gtrace's events and messages, the job's pid, and the module's log.

rocr=$(echo /bin/libhsa-runtime64.*)

ask() {
	echo "$*" >&3
	read -r answer <&4
}

# Another tenant, who has ROCr too, gives the same orders.
ask_with_stranger() {
	echo "$*" >&5
	ask "$@"
	read -r answer <&6
}

start_jobs() {
	name=$1
	mkfifo "/tmp/$name.3" "/tmp/$name.4" "/tmp/$name.5" "/tmp/$name.6"
	tracepoint-job "$rocr" <"/tmp/$name.3" >"/tmp/$name.4" &
	job=$!
	tracepoint-job "$rocr" <"/tmp/$name.5" >"/tmp/$name.6" &
	stranger=$!
	exec 3>"/tmp/$name.3" 4<"/tmp/$name.4" 5>"/tmp/$name.5" 6<"/tmp/$name.6"
	read -r answer <&4
	read -r answer <&6
	echo $job >"$name.pid"
}

start_trace() {
	: >"$name.log"
	gtrace -p $job --buffer 1M -o "$name.jsonl" -o "$name.gtrace" "$@" >>"$name.log" 2>&1 3>&- 5>&- &
	tracer=$!
	until grep -q ^Tracing "$name.log"; do
		kill -0 $tracer || { cat "$name.log"; exit 1; }
		sleep 0.2
	done
}

work() {
	ask_with_stranger map 0x7f0000000 512 Success
	ask_with_stranger evict
	ask_with_stranger map 0x7e0000000 0x140000 Failed
	ask_with_stranger allocate 0x200000
	ask_with_stranger novelty
	ask_with_stranger unmap 0x7f0000000 512
	ask_with_stranger map-badly
}

finish() {
	kill -TERM $tracer
	wait $tracer || { cat "$name.log"; exit 1; }
	exec 3>&- 5>&-
	wait $job $stranger
	dmesg -c | grep -o '{"pid".*' >"$name.truth"
}

if [ "$1" = in-namespace ]; then
	start_jobs namespace
	start_trace
	work
	finish
	exit
fi

mount -t debugfs debugfs /sys/kernel/debug
cat /proc/mounts >mounts.before
start_jobs pid
gtrace check -p $job >check.without
insmod /bin/by_pid.ko
gtrace check -p $job >check.with
start_trace
work
# No hit follows the flood, so the kernel never writes a record of the loss.
kill -STOP $tracer
ask flood 10000
kill -CONT $tracer
finish
cat /proc/mounts >mounts.after

mount -t tracefs tracefs /sys/kernel/tracing
unshare --pid --fork --mount-proc sh -e /script in-namespace

rmmod by_pid
insmod /bin/by_pasid.ko
start_jobs pasid
mkdir -p /tmp/sys
start_trace --sysfs /tmp/sys
# The jobs get their pasids after the attach, and the first hits come from a worker.
for pid in $job $stranger; do
	mkdir -p /tmp/sys/class/kfd/kfd/proc/$pid
	echo $((0x8000 + pid)) >/tmp/sys/class/kfd/kfd/proc/$pid/pasid
done
ask_with_stranger evict
work
finish
