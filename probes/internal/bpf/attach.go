//go:build linux

package bpf

import (
	"fmt"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/gtrace/gtrace/probes/internal/library"
)

// Links are probes that were attached together.
type Links []link.Link

// closers bounds the threads that are closing links. A large job has tens of thousands of perf events.
var closers = make(chan struct{}, 64)

// Close takes the probes out. Each link waits for the kernel's readers to finish, and those waits
// overlap.
func (links Links) Close() {
	var closing sync.WaitGroup
	for _, l := range links {
		closers <- struct{}{}
		closing.Go(func() {
			l.Close()
			<-closers
		})
	}
	closing.Wait()
}

// sites are the places of one program in one file, and their rows.
type sites struct {
	offsets, semaphores, cookies []uint64
	// onReturn says that the program runs when the function there returns.
	onReturn bool
}

func (s *sites) add(offset, semaphore uint64, in Process, row uint32) {
	s.offsets, s.semaphores = append(s.offsets, offset), append(s.semaphores, semaphore)
	s.cookies = append(s.cookies, uint64(in.Handle)<<32|uint64(in.slot)<<16|uint64(row))
}

// Attach puts probes on a file, for one process alone, which must not have been dismissed. It is
// safe for concurrent use.
func (p *Programs) Attach(process Process, file *os.File, probes []library.Probe) (Links, error) {
	var entries, exits, signals sites
	returns := sites{onReturn: true}
	for _, probe := range probes {
		if probe.Return != nil && (process.Returns || len(probe.Exits) > 0) {
			row, err := p.rows.returnRow(process.Handle, probe)
			if err != nil {
				return nil, err
			}
			for _, offset := range probe.Exits {
				exits.add(offset, 0, process, row)
			}
			if len(probe.Exits) == 0 {
				returns.add(probe.Offset(), probe.Semaphore, process, row)
			}
		}
		if probe.Entry != nil || probe.SetsSignal || process.Returns {
			row, err := p.rows.entryRow(process.Handle, probe)
			if err != nil {
				return nil, err
			}
			if probe.SetsSignal {
				signals.add(probe.Offset(), probe.Semaphore, process, row)
			} else {
				entries.add(probe.Offset(), probe.Semaphore, process, row)
			}
		}
	}
	executable, err := link.OpenExecutable(pathOf(file))
	if err != nil {
		return nil, err
	}
	// Returns go in first, or a call in between would seem never to end.
	links, err := p.attach(nil, executable, process.PID, returns, p.objects.OnReturn)
	if err == nil {
		links, err = p.attach(links, executable, process.PID, exits, p.objects.OnReturn)
	}
	if err == nil {
		links, err = p.attach(links, executable, process.PID, entries, p.objects.OnEntry)
	}
	if err == nil {
		links, err = p.attach(links, executable, process.PID, signals, p.objects.OnSignal)
	}
	if err != nil {
		links.Close()
		return nil, fmt.Errorf("attach uprobes: %w", err)
	}
	return links, nil
}

// attach adds to links, and returns them even when it fails part of the way.
func (p *Programs) attach(links Links, file *link.Executable, pid int, s sites, program *ebpf.Program) (Links, error) {
	attachAll, attachOne := file.UprobeMulti, file.Uprobe
	if s.onReturn {
		attachAll, attachOne = file.UretprobeMulti, file.Uretprobe
	}
	if p.multi && len(s.offsets) > 0 {
		l, err := attachAll(nil, program, &link.UprobeMultiOptions{
			Addresses: s.offsets, RefCtrOffsets: s.semaphores, Cookies: s.cookies, PID: uint32(pid),
		})
		if err != nil {
			return links, err
		}
		return append(links, l), nil
	}
	for i, offset := range s.offsets {
		l, err := attachOne("gtrace", program, &link.UprobeOptions{Address: offset, RefCtrOffset: s.semaphores[i], Cookie: s.cookies[i], PID: pid})
		if err != nil {
			return links, err
		}
		links = append(links, l)
	}
	return links, nil
}
