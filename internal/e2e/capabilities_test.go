//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The least sets with which gtrace traces another user's job, as setpriv spells them.
var (
	readingSet = []string{"checkpoint_restore", "sys_ptrace", "dac_read_search"}
	narrowSet  = append([]string{"bpf", "perfmon"}, readingSet...)
	adminSet   = []string{"sys_admin", "sys_ptrace", "dac_read_search"}
)

func startStrangersPuppet(t *testing.T) *puppet {
	t.Helper()
	const stranger = 1234
	command := exec.Command(caseFile(t, "job"), loadTinyDriver(t))
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: stranger, Gid: stranger}}
	return startPuppetWith(t, command)
}

// gtraceWith runs as nobody, with only these capabilities.
func gtraceWith(t *testing.T, capabilities []string, arguments ...string) *exec.Cmd {
	list, id := "+"+strings.Join(capabilities, ",+"), strconv.Itoa(nobodyID)
	command := exec.Command("setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps", list, "--ambient-caps", list, gtrace)
	command.Args, command.Dir = append(command.Args, arguments...), openFolder(t)
	return command
}

// leastSets leaves out the narrow one where the kernel is known to ask for more.
func leastSets(t *testing.T) map[string][]string {
	sets := map[string][]string{"admin": adminSet}
	paranoia, err := strconv.Atoi(strings.TrimSpace(string(contentOf(t, "/proc/sys/kernel/perf_event_paranoid"))))
	must(t, err)
	if paranoia <= 2 && strings.Contains(runWell(t, gtraceIn("", "check", "-p", startPuppet(t).pidText())).stdout, "with uprobe_multi") {
		sets["narrow"] = narrowSet
	}
	return sets
}

func without(set []string, member string) []string {
	return thoseThat(set, func(c string) bool { return c != member })
}

func TestLeastCapabilitiesTraceAnotherUsersJob(t *testing.T) {
	t.Parallel()
	for name, set := range leastSets(t) {
		t.Run(name, func(t *testing.T) {
			p := startStrangersPuppet(t)
			wantPhrases(t, runWell(t, gtraceWith(t, set, "check", "-p", p.pidText())).stdout, "libcuda.so.1")
			tr := startTraceWith(t, gtraceWith(t, set, "-p", p.pidText(), "-o", eventsFile))
			p.do("launch 3", "new-thread 3")
			all := tr.stop()
			wantLaunches(t, all, p.made)
			for _, e := range all.of("kernel") {
				wantPhrases(t, e.Name, "launch_batch")
			}
			wantWatchDumps(t, p, gtraceWith(t, set, watchArguments("-p", p.pidText())...))
			p.finish()
		})
	}
}

func wantWatchDumps(t *testing.T, p *puppet, command *exec.Cmd) {
	t.Helper()
	w := startWatchWith(t, command)
	made := p.do("launch 3")
	w.await(3, "kernel_launches_total")
	w.signal()
	wantLaunches(t, wantWholeDump(t, w.awaitDump(1)), made)
	must(t, w.Stop())
}

func TestEachCapabilityIsNeededAndNamed(t *testing.T) {
	t.Parallel()
	p := startStrangersPuppet(t)
	for _, missing := range narrowSet {
		t.Run(missing, func(t *testing.T) {
			set, named := without(narrowSet, missing), "or else CAP_"+strings.ToUpper(missing)+":"
			if slices.Contains(adminSet, missing) {
				set = without(adminSet, missing)
			} else if missing == "checkpoint_restore" && leastSets(t)["narrow"] == nil {
				return
			}
			wantRefusal(t, gtraceWith(t, set, "-p", p.pidText(), "-d", "1ms"), 1, named)
			if r := run(t, gtraceWith(t, set, "check", "-p", p.pidText())); r.status != 1 || !strings.Contains(r.stderr, named) {
				t.Errorf("check: %v", r)
			}
			if slices.Contains(readingSet, missing) {
				wantRefusal(t, gtraceWith(t, without(readingSet, missing), "hang", "-p", p.pidText()), 1, named)
			}
		})
	}
	p.finish()
}

func TestWatchOfAllRefusesToRunBlind(t *testing.T) {
	t.Parallel()
	box := newSandbox(t)
	command := box.command(gtraceWith(t, without(adminSet, "sys_ptrace"), watchArguments("--all", "-d", "1", "--dumps", openFolder(t))...).Args...)
	if r := run(t, command); r.status != 1 || !strings.Contains(r.stderr, "or else CAP_SYS_PTRACE:") {
		t.Error(r)
	}
}

func TestHangNeedsOnlyTheCapabilitiesToRead(t *testing.T) {
	t.Parallel()
	p := startStrangersPuppet(t)
	p.do("hang")
	r := hangReportOf(t, gtraceWith(t, readingSet, "hang", "--json", "-d", shortWatch, "-p", p.pidText()))
	if len(r.Stacks) == 0 || !r.Stacks[0].Waiting {
		t.Errorf("want a thread that waits for the GPU:\n%s", r.printed)
	}
}

func TestInjectAlsoNeedsToWriteAndUnderSeccompToBeAdmin(t *testing.T) {
	t.Parallel()
	for name, set := range leastSets(t) {
		t.Run(name, func(t *testing.T) {
			p := startStrangersPuppet(t)
			wantInjectionToLack(t, p, set, "CAP_DAC_OVERRIDE")
			writing := append(without(set, "dac_read_search"), "dac_override")
			wantInjection(t, p, writing)

			p = startStrangersPuppet(t)
			if p.do("seccomp"); name == "narrow" {
				wantInjectionToLack(t, p, writing, "CAP_SYS_ADMIN")
			} else {
				wantInjection(t, p, writing)
			}
		})
	}
}

func wantInjectionToLack(t *testing.T, p *puppet, set []string, missing string) {
	t.Helper()
	tr := startTraceWith(t, gtraceWith(t, set, "-p", p.pidText(), "--inject", "-o", eventsFile))
	pollUntil(t, "gtrace names "+missing, func() bool {
		p.do("launch 1")
		return strings.Contains(tr.Stderr(), missing)
	})
	wantLaunches(t, tr.stop(), p.made)
}

func wantInjection(t *testing.T, p *puppet, set []string) {
	t.Helper()
	tr := startTraceWith(t, gtraceWith(t, set, "-p", p.pidText(), "--inject", "-o", eventsFile))
	pollUntil(t, "the agent wakes", func() bool {
		p.do("launch 1")
		view := agentIn(t, p.pid)
		return view != nil && *view == agentAwake
	})
	tr.stop()
	p.finish()
}

func TestSystemdUnitsCapabilitiesAreEnoughForWatch(t *testing.T) {
	t.Parallel()
	p := startStrangersPuppet(t)
	bound := regexp.MustCompile(`(?m)^CapabilityBoundingSet=(.*)$`).FindSubmatch(readDeployed(t, "gtrace-watch.service"))[1]
	list := strings.NewReplacer("cap_", ",+", " ", "").Replace(strings.ToLower(string(bound)))
	command := exec.Command("setpriv", append([]string{"--no-new-privs", "--bounding-set=-all" + list, gtrace}, watchArguments("-p", p.pidText())...)...)
	command.Dir, command.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	wantWatchDumps(t, p, command)
}
