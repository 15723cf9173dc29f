//go:build linux

package tracepoint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	job, stranger, worker = 100, 200, 9

	restoreStart, restoreEnd = "kfd_restore_process_worker_start", "kfd_restore_process_worker_end"
	mapStart, move           = "kfd_map_memory_to_gpu_start", "amdgpu_bo_move"
)

// A bench follows one process from time 1, and keeps a line for each record that is written.
type bench struct {
	forwarder
	points  []*point
	full    bool
	written []string
}

func newBench(t *testing.T, onHost bool) *bench {
	b := &bench{points: findIn(eventsWith(map[string]string{
		"amdkfd/" + restoreStart: pidField, "amdkfd/" + restoreEnd: pidField, "amdkfd/" + mapStart: pidField, "amdgpu/" + move: sizeField,
	})).points}
	b.forwarder = forwarder{out: b, owners: owners{sysfs: t.TempDir(), onHost: onHost, served: map[uint64]*process{}}}
	b.owners.add(&process{handle: 1, pid: job, since: 1})
	return b
}

func (b *bench) Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool {
	if !b.full {
		b.Post(kind, handle, fields, tail)
	}
	return !b.full
}

func (b *bench) Post(kind record.Kind, handle uint32, fields record.Fields, _ []byte) {
	line := fmt.Sprintf("hit at %d", fields[record.TracepointTime])
	if kind == record.TracepointBreak {
		line = fmt.Sprintf("break until %d", fields[record.TracepointUntil])
	} else if count, counted := fields[record.TracepointCount]; counted {
		line = fmt.Sprintf("%d lost %d since %d", handle, count, fields[record.TracepointTime])
	} else if kind == record.TracepointLost {
		line = fmt.Sprintf("%d lost some since %d", handle, fields[record.TracepointTime])
	}
	b.written = append(b.written, line)
}

// fire sends a hit from a task of the process with this pid, with a value for its one field.
func (b *bench) fire(time int64, name string, pid, value uint32) {
	p := b.points[slices.IndexFunc(b.points, func(p *point) bool { return strings.HasSuffix(p.name, name) })]
	b.forward([]sample{{time: time, pid: pid, tid: pid + 1, point: p, raw: rawHit(pid+1, value)}})
}

func (b *bench) want(t *testing.T, lines ...string) {
	t.Helper()
	if diff := cmp.Diff(lines, b.written); diff != "" {
		t.Error(diff)
	}
}

func TestHitsFromBeforeAProcessWasFollowedAreDropped(t *testing.T) {
	b := newBench(t, true)
	b.fire(0, move, job, 0)
	b.fire(0, restoreStart, worker, job)
	b.fire(2, move, job, 0)
	b.want(t, "hit at 2")
}

func TestInANamespaceAPidOfTheHostIsNotTakenForOurs(t *testing.T) {
	const onHost = 5000
	b := newBench(t, false)
	b.fire(1, restoreEnd, 0, job)
	b.fire(2, mapStart, stranger, job)
	b.fire(3, mapStart, job, onHost)
	b.fire(4, restoreEnd, 0, job)
	b.fire(5, restoreEnd, 0, onHost)
	b.want(t, "hit at 3", "hit at 5")
}

func TestAWorkerIsNotTrustedAcrossAnOverflow(t *testing.T) {
	b := newBench(t, true)
	b.fire(1, restoreStart, worker, job)
	b.fire(2, move, worker, 0)
	b.forward([]sample{{time: 3, overflow: &overflow{until: 6}}})
	b.fire(4, move, worker, 0)
	b.fire(5, restoreStart, worker, job)
	b.fire(7, move, worker, 0)
	b.fire(8, restoreStart, worker, job)
	b.fire(9, move, worker, 0)
	b.want(t, "hit at 1", "hit at 2", "0 lost some since 3", "break until 6", "hit at 5", "hit at 8", "hit at 9")
}

func TestRefusedHitsAreCounted(t *testing.T) {
	b := newBench(t, true)
	b.full = true
	b.fire(1, move, job, 0)
	b.fire(2, move, stranger, 0)
	b.fire(3, move, job, 0)
	b.full = false
	b.fire(4, move, job, 0)
	b.full = true
	b.fire(5, move, job, 0)
	b.forward([]sample{{time: 6, overflow: &overflow{7, 10, true}}, {time: 7, overflow: &overflow{8, 20, true}}})
	b.forget(b.owners.processes[0])
	b.want(t, "break until 3", "1 lost 2 since 1", "hit at 4", "break until 8", "1 lost 1 since 5", "0 lost 30 since 6")
}
