//go:build linux

package xe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// events are opened for each engine, in this order. The total is the time that the firmware has
// allotted to a function, and not the time that has passed.
var events = [...]string{"engine-active-ticks", "engine-total-ticks"}

// A pmu is what sysfs says of one GPU's PMU.
type pmu struct {
	kind uint32
	cpu  int
	// ids holds the config of each of events.
	ids                           [len(events)]uint64
	gt, class, instance, function field
}

// A field is a run of bits in an event's config. One that the PMU lacks has no width.
type field struct{ shift, width uint }

func readField(folder, name string) field {
	var low, high uint
	n, _ := fmt.Sscanf(source.Text(folder, "format", name), "config:%d-%d", &low, &high) // one bit has no second number
	if high = max(high, low); n == 0 || high > 63 {
		return field{}
	}
	return field{low, high - low + 1}
}

func (f field) with(value uint64) uint64 { return value << f.shift }

func readPMU(sysfs, address string) (p pmu, ok bool) {
	folder := filepath.Join(sysfs, "bus/event_source/devices", "xe_"+strings.ReplaceAll(address, ":", "_"))
	kind, ok := source.Number(folder, "type")
	p = pmu{
		kind: uint32(kind), gt: readField(folder, "gt"), class: readField(folder, "engine_class"),
		instance: readField(folder, "engine_instance"), function: readField(folder, "function"),
	}
	_, _ = fmt.Sscanf(source.Text(folder, "cpumask"), "%d", &p.cpu) // without a mask, any will do
	event := readField(folder, "event")
	for i, name := range events {
		id, err := strconv.ParseUint(strings.TrimPrefix(source.Text(folder, "events", name), "event="), 0, 64)
		p.ids[i], ok = event.with(id), ok && err == nil
	}
	return p, ok && event.width > 0 && p.gt.width > 0 && p.class.width > 0 && p.instance.width > 0
}

// openGroups opens a group for the physical function and for each virtual one. It may return a problem beside them.
func openGroups(machine source.Machine, address string, virtual int) (groups []*group, remark error) {
	p, ok := readPMU(machine.Sysfs, address)
	if !ok {
		return nil, &counter.Problem{
			Code: "xe_no_pmu", Message: "xe has no PMU that counts the engine use of " + address,
			Cure: "run gtrace on the host and not in a guest, with a newer kernel and GuC firmware",
		}
	}
	if p.function.width == 0 && virtual > 0 {
		virtual, remark = 0, &counter.Problem{
			Code: "xe_no_functions", Message: "xe's PMU cannot split the engine use of " + address + " by function",
			Cure: "boot a newer kernel, or use --vgpu global",
		}
	}
	engines, err := findEngines(machine.Device(address))
	for function := 0; function <= virtual && err == nil; function++ {
		g := &group{engines: engines}
		groups = append(groups, g)
		err = g.open(p, function)
	}
	if err == nil {
		return groups, remark
	}
	closeGroups(groups)
	if errors.Is(err, os.ErrPermission) {
		return nil, &counter.Problem{
			Code: "needs_root", Message: "the engine use of " + address + " needs root",
			Cure: "run gtrace with sudo or CAP_PERFMON, or set the sysctl kernel.perf_event_paranoid to 0",
		}
	}
	return nil, fmt.Errorf("open the PMU of %s: %w", address, err)
}

func closeGroups(groups []*group) {
	for _, g := range groups {
		for _, fd := range g.fds {
			unix.Close(fd)
		}
	}
}

// A group is the events of one function, which are read at one instant.
type group struct {
	engines []engine
	fds     []int
	// last is the previous reading: a count, the nanoseconds enabled, and each event's ticks.
	last []byte
}

// use sums, over the engines of a class, percentages of the time that has passed.
type use struct {
	engines     int
	busy, quota float64
}

func (g *group) open(p pmu, function int) (err error) {
	leader := -1
	for _, e := range g.engines {
		for _, id := range p.ids {
			attributes := unix.PerfEventAttr{
				Type: p.kind, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
				Config:      id | p.gt.with(uint64(e.gt)) | p.class.with(uint64(e.class)) | p.instance.with(uint64(e.instance)) | p.function.with(uint64(function)),
				Read_format: unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_TOTAL_TIME_ENABLED,
			}
			fd, err := unix.PerfEventOpen(&attributes, -1, p.cpu, leader, unix.PERF_FLAG_FD_CLOEXEC)
			if err != nil {
				return err
			}
			g.fds = append(g.fds, fd)
			leader = g.fds[0]
		}
	}
	g.last, err = g.counts()
	return err
}

func (g *group) counts() ([]byte, error) {
	counts := make([]byte, 8*(2+len(g.fds)))
	n, err := unix.Read(g.fds[0], counts)
	if err == nil && n != len(counts) {
		err = errors.New("the PMU gave too few counts")
	}
	return counts, err
}

func (g *group) read() (uses [len(classNames)]use, _ error) {
	now, err := g.counts()
	if err != nil {
		return uses, err
	}
	before := g.last
	g.last = now
	gain := func(word int) float64 {
		return float64(int64(native.Uint64(now[8*word:]) - native.Uint64(before[8*word:])))
	}
	for i, e := range g.engines {
		passed, active, total := gain(1)*float64(e.hz)/1e9, gain(2+2*i), gain(3+2*i)
		if passed <= 0 || active < 0 || total < 0 {
			return uses, errors.New("its counters stood still or were reset")
		}
		u := &uses[e.class]
		u.engines, u.busy, u.quota = u.engines+1, u.busy+100*active/passed, u.quota+100*total/passed
	}
	return uses, nil
}
