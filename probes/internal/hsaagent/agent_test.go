package hsaagent

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
)

func describe(place Place, ok bool) string {
	switch {
	case !ok:
		return "unknown"
	case place.Host:
		return "host"
	}
	return place.GPU.String()
}

// Where the objects of a made-up process are.
const (
	heapStart = 0x10000
	cpuAt     = heapStart + 0x800*iota
	gpuAt
	otherGPUAt
	poolAt
	coreQueueAt
	runtimeAt
	vectorsAt
	libraryAt
	ringAt
	queueAt
	heapEnd = queueAt + 0x1000
)

// A heap is a process's memory from heapStart on.
type heap []byte

func (h heap) ReadAt(into []byte, address int64) (int, error) {
	if address < heapStart {
		return 0, io.ErrUnexpectedEOF
	}
	return bytes.NewReader(h).ReadAt(into, address-heapStart)
}

func (h heap) put(address uint64, words ...uint64) {
	for i, word := range words {
		binary.LittleEndian.PutUint64(h[address-heapStart+uint64(i)*wordSize:], word)
	}
}

func (h heap) put32(address uint64, value uint32) {
	binary.LittleEndian.PutUint32(h[address-heapStart:], value)
}

func (h heap) object(address uint64, c class, fields ...uint64) {
	h.put(address, append([]uint64{0, (address + wordSize) ^ uint64(c)}, fields...)...)
}

// newestLayout follows ROCr's development source, of which there is no build to test with.
func newestLayout() heap {
	h := make(heap, heapEnd-heapStart)
	h.object(cpuAt, agentClass, cpuAt, 0, 0, 0, cpuDevice<<32)
	for i, agent := range []uint64{gpuAt, otherGPUAt} {
		h.object(agent, agentClass, agent, vectorsAt+64, vectorsAt+80, vectorsAt+80, uint64(i+1))
		properties := agent + 88
		h.put32(properties+52, 64)          // WaveFrontSize
		h.put32(properties+84, 0x74a1_1002) // DeviceId and VendorId
		h.put32(properties+88, 0x0500+uint32(i))
		h.put32(properties+108, 128+uint32(i)) // DrmRenderMinor
		h.put32(properties+336, 2)             // Domain
	}
	h.object(poolAt, regionClass, 0x0101, otherGPUAt)
	h.put(queueAt+8, ringAt)
	h.put(queueAt+2304, coreQueueAt)
	h.object(coreQueueAt, queueClass, queueAt, 0, queueAt, otherGPUAt, queueAt)
	h.put(vectorsAt, cpuAt, otherGPUAt, gpuAt)
	h.put(runtimeAt+400, vectorsAt, vectorsAt+8, vectorsAt+8, vectorsAt+8, vectorsAt+24, vectorsAt+24)
	h.put(libraryAt+16, runtimeAt, poolAt, 0xdead0000)
	return h
}

func (h heap) finder() *Finder { return NewFinder(h, [][2]uint64{{libraryAt, libraryAt + 100}}) }

func TestNewestLayoutIsRead(t *testing.T) {
	f := newestLayout().finder()
	got := []string{describe(f.Agent(cpuAt)), describe(f.Agent(gpuAt)), describe(f.Pool(poolAt)), describe(f.Queue(queueAt))}
	if want := []string{"host", "0002:05:00.0", "0002:05:00.1", "0002:05:00.1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := f.GPUs(), []uint64{otherGPUAt, gpuAt}; !slices.Equal(got, want) {
		t.Errorf("GPUs are %x, want %x", got, want)
	}
}

func TestStalePointerInAQueuesPaddingIsNotItsAgent(t *testing.T) {
	h := newestLayout()
	h.object(coreQueueAt, queueClass, queueAt, queueAt, 0, 0, gpuAt, 0, ringAt, 4096, 7, 1, otherGPUAt)
	if got := describe(h.finder().Queue(queueAt)); got != "0002:05:00.1" {
		t.Errorf("the queue is on %s", got)
	}
}

func TestDamagedObjectsAreUnknown(t *testing.T) {
	for name, damage := range map[string]func(heap){
		"destroyed agent":     func(h heap) { h.put(otherGPUAt+8, 0) },
		"copied agent":        func(h heap) { copy(h[otherGPUAt-heapStart:], h[gpuAt-heapStart:otherGPUAt-heapStart]) },
		"neural engine":       func(h heap) { h.put(otherGPUAt+48, 2<<32) },
		"another vendor":      func(h heap) { h.put32(otherGPUAt+88+84, 0x10de) },
		"fields moved":        func(h heap) { h.put32(otherGPUAt+88+108, 1700); h.put32(otherGPUAt+88+52, 8) },
		"objects in a circle": func(h heap) { h.put(poolAt+24, poolAt); h.put(coreQueueAt+40, coreQueueAt); h.put(vectorsAt+8, gpuAt) },
	} {
		h := newestLayout()
		damage(h)
		f := h.finder()
		if pool, queue, gpus := describe(f.Pool(poolAt)), describe(f.Queue(queueAt)), f.GPUs(); pool != "unknown" || queue != "unknown" || gpus != nil {
			t.Errorf("%s: the pool is on %s, the queue on %s, and the GPUs are %x", name, pool, queue, gpus)
		}
	}
}

type countedMemory struct {
	io.ReaderAt
	bytes int
}

func (c *countedMemory) ReadAt(into []byte, address int64) (int, error) {
	c.bytes += len(into)
	return c.ReaderAt.ReadAt(into, address)
}

func FuzzHostileMemory(f *testing.F) {
	f.Add(uint16(coreQueueAt-heapStart+16), []byte{1}, uint64(libraryAt), uint64(1<<62), uint16(0xffff))
	f.Add(uint16(runtimeAt-heapStart+432), []byte{0xf8, 0x4f}, uint64(9), uint64(3), uint16(gpuAt-heapStart+300))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, start, end uint64, size uint16) {
		h := newestLayout()
		copy(h[int(at)%len(h):], patch)
		memory := &countedMemory{ReaderAt: h[:min(int(size), len(h))]}
		finder := NewFinder(memory, [][2]uint64{{libraryAt, libraryAt + 100}, {start, end}})
		for _, handle := range []uint64{cpuAt, gpuAt, poolAt, queueAt, start, end} {
			finder.Agent(handle)
			finder.Pool(handle)
			finder.Queue(handle)
		}
		for _, handle := range finder.GPUs() {
			if place, ok := finder.Agent(handle); !ok || place.Host {
				t.Errorf("%#x is listed as a GPU and is none", handle)
			}
		}
		if memory.bytes > 4<<20 {
			t.Errorf("read %d bytes", memory.bytes)
		}
	})
}
