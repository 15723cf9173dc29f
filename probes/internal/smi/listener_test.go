//go:build linux

package smi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kfd"
)

var gpus = []kfd.GPU{{ID: 0xa, Address: record.NewPCI(0, 0x300)}, {ID: 0xb, Address: record.NewPCI(0, 0x401)}}

// A bench is a Listener between pipes and a list, on a /proc of the test's making.
type bench struct {
	*Listener
	t       *testing.T
	proc    string
	streams map[uint32]int

	mutex sync.Mutex
	full  bool
	got   []string
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, proc: t.TempDir(), streams: map[uint32]int{}}
	var err error
	b.Listener, err = listen(b, b.proc, func(id uint32) (int, error) {
		var ends [2]int
		err := unix.Pipe2(ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC)
		b.streams[id] = ends[1]
		t.Cleanup(func() { unix.Close(ends[1]) })
		return ends[0], err
	}, gpus)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *bench) Post(kind record.Kind, handle uint32, fields record.Fields, tail []byte) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	what := string(tail)
	switch kind {
	case record.SMILoss:
		what = [...]string{"", "dropped", "full", "refused", "ambiguous", "unreadable"}[fields[record.SMICause]]
		if count, ok := fields[record.SMICount]; ok {
			what += fmt.Sprint(" ", count)
		}
	case record.SMIBreak:
		what = "break"
	}
	b.got = append(b.got, fmt.Sprintf("%d: %s", handle, what))
}

func (b *bench) Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool {
	if !b.full {
		b.Post(kind, handle, fields, tail)
	}
	return !b.full
}

func (b *bench) setFull(full bool) { b.work <- func() { b.full = full } }

// start makes a process, which uses ROCm on a card unless that is empty.
func (b *bench) start(pid, inner int, card string) {
	files := map[string]string{"status": fmt.Sprintf("NSpid:\t%d\t%d\n", pid, inner), "maps": "/bin/sh\n", fmt.Sprintf("task/%d/comm", pid+1): ""}
	if card != "" {
		files["maps"], files["fdinfo/4"], files["fd/0"] = "/dev/kfd\n", "drm-pdev:\t"+card+"\n", ""
	}
	folder := filepath.Join(b.proc, fmt.Sprint(pid))
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			b.t.Fatal(err)
		}
	}
	if card != "" {
		if err := os.Symlink("/dev/dri/renderD128", folder+"/fd/4"); err != nil {
			b.t.Fatal(err)
		}
	}
}

// send returns once the text has been routed.
func (b *bench) send(gpu uint32, text string) {
	if _, err := unix.Write(b.streams[gpu], []byte(text)); err != nil {
		b.t.Fatal(err)
	}
	b.Forget(999)
}

func (b *bench) want(records ...string) {
	b.t.Helper()
	b.Close()
	if diff := cmp.Diff(records, b.got); diff != "" {
		b.t.Error(diff)
	}
}

func TestOnlyTheTracedProcessesLinesAreRecorded(t *testing.T) {
	b := newBench(t)
	b.start(100, 7, "0000:03:00.0")
	b.start(200, 200, "0000:03:00.0")
	b.start(7, 7, "")
	b.Follow(1, 100)
	b.send(0xa, "9 1 -100 a 0\n9 2 -200 a 0\na 3 -7 a")
	b.send(0xb, "2 10:1\n1 65:ours\n1 c9:theirs\nc c8 theirs\n1f 4 -100 new\n1f 5 -200 new\n")
	b.send(0xa, "\x00\n1f secret\n")
	b.want("1: 9 1 -100 a 0", "0: 2 10:1", "1: 1 65:ours", "1: 1f 4 -100 new", "1: a 3 -7 a", "0: unreadable 1")
}

func TestAPidThatTwoContainersShareIsToldByItsGPUOrLeftOut(t *testing.T) {
	b := newBench(t)
	b.start(100, 1, "0000:03:00.0")
	b.start(200, 1, "0000:04:00.0")
	b.start(300, 2, "0000:03:00.0")
	b.start(400, 2, "0000:03:00.0")
	b.Follow(1, 100)
	b.Follow(3, 300)
	b.send(0xa, "9 1 -1 a 0\n9 2 -2 a 0\n")
	b.send(0xb, "9 3 -1 b 0\n")
	b.want("1: 9 1 -1 a 0", "3: ambiguous 1")
}

func TestForgetTakesWhatIsQueuedAndNothingLater(t *testing.T) {
	b := newBench(t)
	for handle := range uint32(200) {
		b.Follow(handle+1, 100)
		if _, err := unix.Write(b.streams[0xb], []byte("9 1 -100 b 0\n")); err != nil {
			t.Fatal(err)
		}
		b.Forget(handle + 1)
		if b.send(0xb, "a 2 -100 b\n"); len(b.got) != int(handle)+1 {
			t.Fatalf("after %d lines: %q", handle+1, b.got)
		}
	}
	b.Close()
}

func TestRefusedLinesAreCountedBeforeTheNextAndAtTheEnd(t *testing.T) {
	b := newBench(t)
	b.Follow(1, 100)
	b.setFull(true)
	b.send(0xa, "9 1 -100 a 0\na 2 -100 a\n")
	b.setFull(false)
	b.send(0xa, "9 3 -100 a 0\n")
	b.setFull(true)
	b.send(0xa, "a 4 -100 a\n")
	b.want("1: refused 2", "1: 9 3 -100 a 0", "1: refused 1")
}

func TestTheDriversLossIsSaidOnceAndBreaksEveryProcesssPairs(t *testing.T) {
	b := newBench(t)
	b.Follow(1, 100)
	others := func(bytes int) string { return strings.Repeat("9 1000 -200 a 0\n", bytes/16) }
	b.send(0xa, "9 1 -100 a 0\ne 2 -999 12\n")
	for _, held := range []int{912, 1008, 2048, 1008, 8176} {
		b.send(0xa, others(held))
	}
	b.want("1: 9 1 -100 a 0", "0: dropped 12", "1: break", "0: full", "1: break", "0: full", "1: break")
}

func TestListeningFailsOnlyIfNoStreamOpens(t *testing.T) {
	denied := func(uint32) (int, error) { return -1, unix.EINVAL }
	if _, err := listen(&bench{}, t.TempDir(), denied, gpus); !errors.Is(err, unix.EINVAL) {
		t.Error(err)
	}
	b := new(bench)
	l, err := listen(b, t.TempDir(), func(id uint32) (int, error) {
		if id == 0xa {
			return denied(id)
		}
		return unix.Open(os.DevNull, unix.O_RDONLY, 0)
	}, gpus)
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	if len(b.got) != 2 || !strings.Contains(b.got[0], "invalid argument") || !strings.Contains(b.got[1], "GPU 11: the stream has ended") {
		t.Errorf("%q", b.got)
	}
}
