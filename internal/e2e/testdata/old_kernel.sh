# Runs in the guest. Each case leaves the job's answers, and gtrace's events and messages.

ask() {
	echo "$*" >&3
	read -r answer <&4
	echo "$answer" >>"$name.answers"
}

start_job() {
	name=$1
	mkfifo "/tmp/$name.in" "/tmp/$name.out"
	job "load /bin/libcuda.so.1" <"/tmp/$name.in" >"/tmp/$name.out" &
	job=$!
	exec 3>"/tmp/$name.in" 4<"/tmp/$name.out"
	read -r answer <&4
}

start_trace() {
	: >"$name.log"
	gtrace -p $job --buffer 1M -o "$name.jsonl" -o "/tmp/$name.gtrace" >>"$name.log" 2>&1 3>&- &
	tracer=$!
	until grep -q ^Tracing "$name.log"; do
		kill -0 $tracer || { cat "$name.log"; exit 1; }
		sleep 0.2
	done
}

# Keeps the job calling while the probes change. The gap is recorded once the new ones are in.
launch_until_traced() {
	for _ in $(seq 100); do
		for _ in $(seq 50); do ask launch 1; done
		if gtrace export "/tmp/$name.gtrace" -o jsonl=- 2>/dev/null | grep -q '"kind":"lost"'; then break; fi
	done
}

finish() {
	kill -TERM $tracer
	wait $tracer || { cat "$name.log"; exit 1; }
	echo "launch 1" >&3
	exec 3>&-
	wait $job
}

start_job threads
gtrace check -p $job >check.txt
start_trace
ask old-thread 20
ask new-thread 30
ask new-thread 10
ask old-thread 5
finish

start_job fork
start_trace
ask launch 5
ask fork
launch_until_traced
ask new-thread 5
finish

start_job exec
start_trace
ask exec load /bin/libcuda.so.1
launch_until_traced
ask new-thread 5
finish

start_job main-ends
start_trace
ask old-thread 5
ask end-main-thread
ask old-thread 5
finish

export SLOW_AGENT_LOG=agent.states
start_job agent
ask load /bin/libslow-agent.so
start_trace
kill -KILL $tracer
for _ in $(seq 300); do grep -q asleep agent.states || sleep 0.2; done
start_trace
finish
cp /tmp/agent.gtrace .
