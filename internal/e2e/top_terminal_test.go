//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
)

// A pane is a terminal of 80x24 in a tmux server of the test's own.
type pane struct {
	t           *testing.T
	socket, dir string
}

// startTop runs top between two readings of the terminal's settings.
func startTop(t *testing.T, arguments string) pane {
	t.Helper()
	must(t, testbed.Need("tmux", "tmux"))
	p := pane{t, filepath.Join(t.TempDir(), "s"), t.TempDir()}
	script := fmt.Sprintf(`echo earlier output; before=$(stty -g); sh -c 'echo $$ >%s.pid; exec %s top %s'; status=$?
		[ "$before" = "$(stty -g)" ] && echo "restored with status $status"; read line`, p.socket, gtrace, arguments)
	p.tmux("-f", os.DevNull, "-u", "new-session", "-d", "-x", "80", "-y", "24", "-c", p.dir, "sh", "-c", script)
	t.Cleanup(func() { p.tmux("kill-server") })
	return p
}

func (p pane) tmux(arguments ...string) string {
	p.t.Helper()
	return outputOf(p.t, exec.Command("tmux", slices.Concat([]string{"-S", p.socket}, arguments)...))
}

// await returns the screen once it matches all the patterns.
func (p pane) await(patterns ...string) (screen string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		screen = p.tmux("capture-pane", "-p")
		if !slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(screen) }) {
			return screen
		}
	}
	p.t.Fatalf("the screen does not match %q:\n%s", patterns, screen)
	return ""
}

func (p pane) awaitRestored() {
	p.t.Helper()
	if screen := p.await("earlier output", "restored with status 0"); strings.Contains(screen, "q quit") {
		p.t.Errorf("top is still on the screen:\n%s", screen)
	}
	if state := p.tmux("display", "-p", "#{alternate_on} #{cursor_flag}"); state != "0 1\n" {
		p.t.Errorf("the alternate screen and the cursor are %q", state)
	}
	if files, _ := os.ReadDir(p.dir); len(files) > 0 {
		p.t.Errorf("top has written %v", files)
	}
}

func TestTopNamesAPlantedStragglerInATerminal(t *testing.T) {
	testbed.RequireRoot(t)
	job := parallel.Start(t, parallel.Options{
		Options: testbed.Options{Steps: testbed.UntilStopped}, Fault: parallel.Fault{Kind: parallel.DataLoader, Rank: 2, Delay: 100 * time.Millisecond},
	})
	p := startTop(t, fmt.Sprint("-p ", job.PID))
	p.await("No GPU call yet")
	must(t, job.Go())
	t.Log("\n" + p.await(`(?i)Straggler +rank 2\b`, "DataLoader", fmt.Sprintf(`\n +2 +%d .* [1-9]\d%% +\S+train\.py:\d+`, job.RankPIDs[2]),
		`AllReduce tp \w+ +2 +[1-9]`, `\nKernel .*\n +ncclDevKernel`, `\nq quit.*\n$`))

	p.tmux("resize-window", "-x", "140", "-y", "40")
	p.await(`^(.*\n){39}q quit`, parallel.SlowKernel)
	p.tmux("resize-window", "-x", "80", "-y", "16")
	p.await(`^(.*\n){15}q quit`, `\(1-\d of 4\)\nCollective`)
	p.tmux("send-keys", "End")
	p.await(`\(\d-4 of 4\)\nCollective`)

	must(t, job.Stop())
	must(t, job.Done())
	p.await(`Quiet +Ranks 0-3`, `QUIET \ds`)
	p.tmux("send-keys", "q")
	p.awaitRestored()
}

func TestTopRestoresTheTerminalHoweverItEnds(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Workload: testbed.CUDA, Ranks: 1})
	signal := func(s syscall.Signal) func(pane) {
		return func(p pane) {
			pid, err := strconv.Atoi(strings.TrimSpace(string(contentOf(t, p.socket+".pid"))))
			must(t, err)
			must(t, syscall.Kill(pid, s))
		}
	}
	for _, end := range []func(pane){
		func(p pane) { p.tmux("send-keys", "C-c") }, signal(syscall.SIGTERM), signal(syscall.SIGQUIT),
		func(p pane) { must(t, job.Kill()); p.await("The job has ended") },
	} {
		p := startTop(t, fmt.Sprint("-p ", job.PID))
		p.await("q quit")
		end(p)
		p.awaitRestored()
	}
}

func TestTopPrintsPlainFramesWithGPUTimes(t *testing.T) {
	testbed.RequireRoot(t)
	job := parallel.Start(t, parallel.Options{Options: testbed.Options{Ranks: 2, Steps: testbed.UntilStopped, Env: agentSettings(t)}})
	must(t, job.Go())
	top := gtraceIn(t.TempDir(), "top", "-p", strconv.Itoa(job.PID))
	frames, err := top.StdoutPipe()
	must(t, err)
	must(t, top.Start())
	defer time.AfterFunc(time.Minute, func() { _ = top.Process.Kill() }).Stop()
	timed := regexp.MustCompile(`data +GPU +at\n(.*\n)+ +AllReduce tp \w+ +2 +\d.* [MG]iB +[\d.]+ [mµ]s +[\d.]+\n(.*\n)+.*` +
		parallel.SlowKernel + `.* [\d.]+ ms +[\d.]+%\n`)
	var shown string
	for lines := bufio.NewScanner(frames); !timed.MatchString(shown) && lines.Scan(); {
		shown += lines.Text() + "\n"
	}
	must(t, frames.Close())
	if err := top.Wait(); err != nil || !timed.MatchString(shown) || strings.Contains(shown, "\x1b") {
		t.Errorf("top ended with %v once its output was closed, and had printed:\n%s", err, shown)
	}

	wantPhrases(t, outputOf(t, exec.Command(gtrace, "top", "-p", strconv.Itoa(job.PID), "-d", "0.3")), "gtrace top", "2 processes")
}
