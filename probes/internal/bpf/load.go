//go:build linux

package bpf

import (
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

// Programs are the loaded programs and their maps.
type Programs struct {
	objects gtraceObjects
	multi   bool
	onExec  link.Link
	rows    *rowTable
	costs   costs
	slots   slotTable
}

// Load loads the programs, with a ring of this many bytes, which must be a power of two. It
// attaches nothing.
func Load(ringSize int) (*Programs, error) {
	// Kernels that have a BPF ring with cookies count its memory by cgroup, so a limit that cannot
	// be raised does no harm.
	_ = rlimit.RemoveMemlock()
	if err := checkFeatures(); err != nil {
		return nil, err
	}
	p, err := load(ringSize, features.HaveBPFLinkUprobeMulti() == nil)
	if err != nil || !p.multi || p.multiFiltersByProcess() {
		return p, err
	}
	p.Close()
	return load(ringSize, false)
}

// checkFeatures names what is missing. All else that the programs use is older than cookies.
func checkFeatures() error {
	for _, feature := range []struct {
		name string
		err  error
	}{
		{"BPF ring buffer (BPF_MAP_TYPE_RINGBUF)", features.HaveMapType(ebpf.RingBuf)},
		{"BPF programs for uprobes (CONFIG_BPF_EVENTS)", features.HaveProgramType(ebpf.Kprobe)},
		{"BPF cookies (bpf_get_attach_cookie)", features.HaveProgramHelper(ebpf.Kprobe, asm.FnGetAttachCookie)},
	} {
		if errors.Is(feature.err, ebpf.ErrNotSupported) || errors.Is(feature.err, unix.ENOSYS) {
			return fmt.Errorf("this kernel has no %s: use a distribution's Linux 5.15 or later, or RHEL 9", feature.name)
		}
		if feature.err != nil {
			return fmt.Errorf("use BPF: %w", feature.err)
		}
	}
	return nil
}

func load(ringSize int, multi bool) (*Programs, error) {
	spec, err := loadGtrace()
	if err != nil {
		return nil, err
	}
	spec.Maps[gtraceMapRing].MaxEntries = uint32(ringSize)
	processors, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, fmt.Errorf("count the processors: %w", err)
	}
	spec.Maps[gtraceMapWalks].MaxEntries *= uint32(processors)
	if multi {
		for _, name := range []string{gtraceProgOnEntry, gtraceProgOnReturn, gtraceProgOnSignal} {
			spec.Programs[name].AttachType = ebpf.AttachTraceUprobeMulti
		}
	}
	p := &Programs{multi: multi}
	if err := spec.LoadAndAssign(&p.objects, nil); err != nil {
		if _, missing := btf.LoadKernelSpec(); missing != nil {
			return nil, fmt.Errorf("read the kernel's BTF: %w; gtrace needs CONFIG_DEBUG_INFO_BTF and a mounted /sys", missing)
		}
		return nil, fmt.Errorf("load BPF programs: %w", err)
	}
	p.rows = newRowTable(p.objects.Rows)
	if _, err := p.objects.FindNamespace.Run(&ebpf.RunOptions{}); err != nil {
		p.Close()
		return nil, fmt.Errorf("find gtrace's pid namespace: %w", err)
	}
	return p, nil
}

// multiFiltersByProcess reports whether uprobe_multi's pid filter covers all of a process's
// threads. The commit that mended the filter also made a negative pid invalid, and not just absent.
func (p *Programs) multiFiltersByProcess() bool {
	self, err := link.OpenExecutable("/proc/self/exe")
	if err != nil {
		return false
	}
	l, err := self.UprobeMulti(nil, p.objects.OnEntry, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	if err == nil {
		l.Close()
	}
	return errors.Is(err, unix.EINVAL)
}

// Multi reports whether probes are attached with uprobe_multi, and not one perf event each.
func (p *Programs) Multi() bool { return p.multi }

// OpenRing maps the ring. The caller must close the reader.
func (p *Programs) OpenRing() (*ringbuf.Reader, error) {
	reader, err := ringbuf.NewReader(p.objects.Ring)
	if err != nil {
		return nil, fmt.Errorf("map the ring: %w", err)
	}
	return reader, nil
}

// WatchExec makes a process's probes fall silent when it execs.
func (p *Programs) WatchExec() (err error) {
	p.onExec, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sched_process_exec", Program: p.objects.OnExec})
	if err != nil {
		return fmt.Errorf("attach to sched_process_exec: %w", err)
	}
	return nil
}

// A Phase says which hits are recorded.
type Phase gtracePhase

// Before and after Recording, only the records that ask for it are sent.
const (
	Preparing = Phase(gtracePhasePHASE_PREPARING)
	Recording = Phase(gtracePhasePHASE_RECORDING)
	Finishing = Phase(gtracePhasePHASE_FINISHING)
)

// SetPhase switches all probes at once.
func (p *Programs) SetPhase(phase Phase) error { return p.objects.CurrentPhase.Set(phase) }

// Close unloads the programs once their probes are closed too.
func (p *Programs) Close() {
	if p.onExec != nil {
		p.onExec.Close()
	}
	p.objects.Close()
}

// pathOf names an open file. A path of the job's own may by now lead to another file.
func pathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
