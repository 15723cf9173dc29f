# Runs in the guest. Loading the probes is slow there, so one trace covers a job for each case. The jobs are
# one user's, and gtrace is another who has only the capabilities that it is given.

chmod 777 . /tmp
export GOGC=400 SLOW_AGENT_LOG=agent.states
least=+sys_admin,+sys_ptrace,+dac_read_search

# The shell's own setpriv cannot change the user.
with() {
	capabilities=$1
	shift
	exec /bin/setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$capabilities" --ambient-caps "$capabilities" gtrace "$@"
}

# A pipe that is opened both ways waits for no other end.
hear() {
	read -r -t 300 answer <>"/tmp/$1.out"
	echo "$answer" >>"$1.answers"
}

ask() {
	name=$1
	shift
	echo "$*" 1<>"/tmp/$name.in"
	hear "$name"
}

start_job() {
	name=$1
	shift
	mkfifo "/tmp/$name.in" "/tmp/$name.out"
	/bin/setpriv --reuid 1234 --regid 1234 --clear-groups job "load /bin/libcuda.so.1" "$@" <>"/tmp/$name.in" 1<>"/tmp/$name.out" &
	job=$! jobs="$jobs $!"
	hear "$name"
}

start_trace() {
	: >trace.log
	with $least --buffer 1M "$@" >trace.jsonl 2>>trace.log &
	tracer=$!
	until grep -q ^Tracing trace.log; do
		kill -0 $tracer || { cat trace.log; exit 1; }
		sleep 0.3
	done
}

# The gap is recorded once the new probes are in.
await_gap() {
	for _ in $(seq 300); do
		ask "$1" launch 1
		if grep '"kind":"lost"' trace.jsonl | grep -q "\"pid\":${answer%% *}[,}]"; then break; fi
		sleep 0.3
	done
}

start_job agent "load /bin/libslow-agent.so"
start_trace -p $job -o /tmp/killed.gtrace
kill -KILL $tracer
for _ in $(seq 300); do grep -q asleep agent.states || sleep 0.2; done

start_job seccomp seccomp
for name in fork exec main-ends threads; do start_job $name; done
(with $least check -p $job) >check.txt
(with $least hang -p $job -d 0.1 --json) >hang.json
(with +bpf,+perfmon,+checkpoint_restore,+sys_ptrace,+dac_read_search -p $job --buffer 1M -d 0.1 -o /tmp/narrow.gtrace) >narrow.txt 2>&1 || true

start_trace -p "$jobs" -o jsonl=- -o trace.gtrace
ask threads old-thread 20
ask threads new-thread 30
ask threads new-thread 10
ask threads old-thread 5
ask seccomp launch 5
ask seccomp new-thread 5
ask main-ends old-thread 5
ask main-ends end-main-thread
ask main-ends old-thread 5
ask fork launch 5
ask fork fork
ask exec exec load /bin/libcuda.so.1
for name in fork exec; do
	await_gap $name
	ask $name new-thread 5
done
kill -TERM $tracer
wait $tracer || { cat trace.log; exit 1; }

for pipe in /tmp/*.in; do printf 'launch 1\nexit 0\n' 1<>"$pipe"; done
for job in $jobs; do wait "$job"; done
