//go:build linux

package smi

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	// freshFor is how long what was read from /proc is trusted. It is read again only as lines come.
	freshFor = int64(time.Second)
	// hostNamespace has the same number on every machine.
	hostNamespace = "pid:[4026531836]"
)

// A census knows which processes a pid in a line may mean. Older drivers print the host's pid, and
// newer ones the pid in the process's own namespace, which other containers may have too.
type census struct {
	proc     string
	taken    int64
	byPID    map[int]*process
	byNumber map[int][]*process
}

type process struct {
	pid, inner int
	// threads is known for a traced process, as of the time when it began to be followed.
	threads []int

	inspected int64
	usesROCm  bool
	// cards is empty where the kernel does not say which GPUs the process has open.
	cards []string
}

func (p *process) goesBy(number int) bool { return number == p.pid || number == p.inner }

func newCensus(proc string) *census { return &census{proc: proc} }

func (c *census) path(pid int, name string) string { return fmt.Sprintf("%s/%d/%s", c.proc, pid, name) }

func (c *census) seesHost() bool {
	namespace, err := os.Readlink(c.proc + "/self/ns/pid")
	return err != nil || namespace == hostNamespace
}

// describe may be called from any goroutine.
func (c *census) describe(pid int) *process {
	p := c.identify(pid)
	p.threads = numbersIn(c.path(pid, "task"))
	return p
}

func (c *census) identify(pid int) *process {
	p := &process{pid: pid, inner: pid}
	status, _ := os.ReadFile(c.path(pid, "status")) // one that has ended keeps the pid that is known
	if pids := valuesOf(status, "NSpid:"); len(pids) > 0 {
		if inner, err := strconv.Atoi(pids[len(pids)-1]); err == nil {
			p.inner = inner
		}
	}
	return p
}

// hasThread also holds for an early thread of a process that has just died of the fault in question.
func (c *census) hasThread(p *process, tid int) bool {
	if tid == p.pid || slices.Contains(p.threads, tid) {
		return true
	}
	_, err := os.Stat(c.path(p.pid, "task/"+strconv.Itoa(tid)))
	return err == nil
}

// called returns the processes that go by a number.
func (c *census) called(number int, now int64) []*process {
	c.update(now)
	return c.byNumber[number]
}

func (c *census) update(now int64) {
	if c.byPID != nil && now-c.taken <= freshFor {
		return
	}
	known := c.byPID
	c.taken, c.byPID, c.byNumber = now, map[int]*process{}, map[int][]*process{}
	for _, pid := range numbersIn(c.proc) {
		p := known[pid]
		if p == nil {
			p = c.identify(pid)
		}
		c.byPID[pid], c.byNumber[pid] = p, append(c.byNumber[pid], p)
		if p.inner != pid {
			c.byNumber[p.inner] = append(c.byNumber[p.inner], p)
		}
	}
}

func (c *census) usesROCm(p *process, now int64) bool {
	c.inspect(p, now)
	return p.usesROCm
}

func (c *census) mayUse(p *process, gpu record.PCI, now int64) bool {
	c.inspect(p, now)
	return len(p.cards) == 0 || slices.Contains(p.cards, card(gpu.String()))
}

// inspect keeps what it knew of a process that has ended, whose last lines may still be on their way.
func (c *census) inspect(p *process, now int64) {
	if p.inspected != 0 && now-p.inspected <= freshFor {
		return
	}
	p.inspected = now
	mappings, _ := os.ReadFile(c.path(p.pid, "maps"))
	if len(mappings) == 0 {
		return
	}
	p.usesROCm = bytes.Contains(mappings, []byte("/dev/kfd")) || bytes.Contains(mappings, []byte("/libhsa-runtime64"))
	if !p.usesROCm {
		return
	}
	for _, fd := range numbersIn(c.path(p.pid, "fd")) {
		name := strconv.Itoa(fd)
		if target, _ := os.Readlink(c.path(p.pid, "fd/"+name)); !strings.HasPrefix(target, "/dev/dri/") {
			continue
		}
		info, _ := os.ReadFile(c.path(p.pid, "fdinfo/"+name))
		address := valuesOf(info, "drm-pdev:")
		if len(address) == 0 {
			p.cards = nil // it could be any GPU
			return
		}
		if !slices.Contains(p.cards, card(address[0])) {
			p.cards = append(p.cards, card(address[0]))
		}
	}
}

// card drops the function from a PCI address, since KFD numbers a GPU's partitions there.
func card(address string) string {
	card, _, _ := strings.Cut(address, ".")
	return card
}

func valuesOf(text []byte, key string) []string {
	for line := range bytes.Lines(text) {
		if values, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return strings.Fields(string(values))
		}
	}
	return nil
}

func numbersIn(folder string) (numbers []int) {
	entries, _ := os.ReadDir(folder) // a process that has ended has nothing
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
