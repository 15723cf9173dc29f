//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
)

// patience bounds every wait for another process. It is far above what any takes.
const patience = time.Minute

// buildCases builds testdata/cases beside gtrace, where any user can run it.
var buildCases = sync.OnceValue(func() error {
	if err := testbed.Need("gcc", "gcc", "libc6-dev"); err != nil {
		return err
	}
	for output, arguments := range map[string]string{
		"job":              "job.c -Wl,--no-as-needed -lgcc_s", // pthread_exit would load it unannounced
		"job-static":       "job.c driver.c -rdynamic",
		"libcuda.so.1":     "driver.c -shared -Wl,-soname,libcuda.so.1",
		"libbundle.so":     "driver.c -shared -Wl,-soname,libbundle.so",
		"libshim.so":       "shim.c -shared",
		"libslow-agent.so": "slow_agent.c ../../agent/probes.S -I../../agent -shared",
	} {
		gcc := exec.Command("gcc", strings.Fields("-std=gnu2x -D_GNU_SOURCE -Wall -Wextra -Werror -fPIC -pthread "+arguments)...)
		gcc.Args = append(gcc.Args, "-o", filepath.Join(filepath.Dir(gtrace), output))
		gcc.Dir = filepath.Join(testbed.Root(), "testdata", "cases")
		if messages, err := gcc.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", output, err, messages)
		}
	}
	return nil
})

func caseFile(t *testing.T, name string) string {
	t.Helper()
	must(t, buildCases())
	return filepath.Join(filepath.Dir(gtrace), name)
}

func loadTinyDriver(t *testing.T) string { return "load " + caseFile(t, "libcuda.so.1") }

// A puppet is a running testdata/cases/job.c, which makes calls only when it is told to.
type puppet struct {
	t       *testing.T
	command *exec.Cmd
	orders  io.WriteCloser
	out     *os.File
	answers *bufio.Reader
	// pid and made are what the job has said, so their ids are those of its own pid namespace.
	pid  int
	made []puppetLaunch
}

type puppetLaunch struct {
	PID, TID    int
	Grid, Block [3]uint32
}

// startPuppet starts a job that has loaded the tiny driver, and has obeyed any further orders.
func startPuppet(t *testing.T, orders ...string) *puppet {
	t.Helper()
	return startPuppetWith(t, exec.Command(caseFile(t, "job"), append([]string{loadTinyDriver(t)}, orders...)...))
}

// startPuppetWith takes any command that ends up running the job on its standard input and output.
func startPuppetWith(t *testing.T, command *exec.Cmd) *puppet {
	t.Helper()
	testbed.RequireRoot(t)
	p := wirePuppet(t, command)
	command.Stderr = os.Stderr
	must(t, command.Start())
	t.Cleanup(func() {
		p.killGroup()
		_ = command.Wait() // the test may have waited already
	})
	p.awaitStart()
	return p
}

func wirePuppet(t *testing.T, command *exec.Cmd) *puppet {
	t.Helper()
	orders, err := command.StdinPipe()
	must(t, err)
	out, jobsEnd, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { out.Close() })
	command.Stdout = jobsEnd
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.SysProcAttr.Setpgid = true
	return &puppet{t: t, command: command, orders: orders, out: out, answers: bufio.NewReader(out)}
}

func (p *puppet) awaitStart() {
	p.t.Helper()
	p.command.Stdout.(*os.File).Close()
	p.readAnswer()
}

func (p *puppet) killGroup() {
	_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // it may have ended
}

func (p *puppet) pidText() string { return strconv.Itoa(p.pid) }

// do gives orders one by one, and returns the launches that they made.
func (p *puppet) do(orders ...string) []puppetLaunch {
	p.t.Helper()
	before := len(p.made)
	for _, order := range orders {
		_, err := fmt.Fprintln(p.orders, order)
		must(p.t, err)
		p.readAnswer()
	}
	return p.made[before:]
}

func (p *puppet) readAnswer() {
	p.t.Helper()
	must(p.t, p.out.SetReadDeadline(time.Now().Add(patience)))
	line, err := p.answers.ReadString('\n')
	if err != nil {
		p.t.Fatalf("the job did not answer: %v", err)
	}
	pid, launches := parsePuppetAnswer(p.t, line)
	p.pid, p.made = pid, append(p.made, launches...)
}

func parsePuppetAnswer(t *testing.T, line string) (pid int, launches []puppetLaunch) {
	t.Helper()
	var tid int
	var first, count uint32
	if _, err := fmt.Sscan(line, &pid, &tid, &first, &count); err != nil {
		t.Fatalf("the job answered %q: %v", line, err)
	}
	for i := range count {
		launches = append(launches, puppetLaunch{pid, tid, [3]uint32{first + i, 2, 3}, [3]uint32{4, 5, 6}})
	}
	return pid, launches
}

// finish fails unless the job can still make calls, and then ends well.
func (p *puppet) finish() {
	p.t.Helper()
	p.do("launch 1")
	p.orders.Close()
	must(p.t, p.command.Wait())
}

func tracedLaunches(all events) (launches []puppetLaunch) {
	for _, e := range all.of("kernel") {
		launches = append(launches, puppetLaunch{e.PID, e.TID, e.Grid, e.Block})
	}
	return launches
}

func wantLaunches(t *testing.T, all events, want []puppetLaunch) {
	t.Helper()
	if diff := cmp.Diff(want, tracedLaunches(all)); diff != "" {
		t.Errorf("launches (-made +traced):\n%s\nremarks: %q", diff, remarksIn(all))
	}
}

// wantLaunchesOrGap allows launches to be missing only where the trace says that it has a gap.
func wantLaunchesOrGap(t *testing.T, all events, want []puppetLaunch) {
	t.Helper()
	rest := tracedLaunches(all)
	if doubled := len(rest) - len(slices.Compact(slices.Clone(rest))); doubled > 0 {
		t.Fatalf("%d of %d traced launches are doubles", doubled, len(rest))
	}
	for _, launch := range want {
		if len(rest) > 0 && rest[0] == launch {
			rest = rest[1:]
		} else if len(all.from(launch.PID).of("lost")) == 0 && len(notesNamed(all, "process_missed")) == 0 {
			t.Fatalf("launch %v is missing, and no gap is reported; remarks: %q", launch, remarksIn(all))
		}
	}
	if len(rest) > 0 {
		t.Errorf("traced, but not made in that order: %v", rest)
	}
}

func remarksIn(all events) (remarks []string) {
	for _, e := range all.of("note", "lost") {
		remarks = append(remarks, fmt.Sprintf("%s %s in pid %d: %s", e.Kind, e.Name, e.PID, e.Message))
	}
	return remarks
}

func notesNamed(all events, code string) events {
	return all.of("note").where(func(e event) bool { return e.Name == code })
}

func pollUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func contentOf(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

// wantPhrases ignores how the text is wrapped.
func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// wantLastLaunches fails unless the trace ends with these launches.
func wantLastLaunches(t *testing.T, all events, want []puppetLaunch) {
	t.Helper()
	kernels := all.of("kernel")
	wantLaunches(t, kernels[max(0, len(kernels)-len(want)):], want)
}
