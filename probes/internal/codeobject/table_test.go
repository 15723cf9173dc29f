package codeobject

import (
	"bytes"
	"io"
	"testing"
)

const bufferURI = "memory://7#offset=0x2000&size=2816"

func TestAnAddressHasTheNameOfTheSymbolThatHoldsItOrNone(t *testing.T) {
	p := newProcess(bufferURI)
	p.load(0, storedObject("one", "two"))
	table := NewTable(p, rDebugAt, nil)
	refresh(t, table, 1, 0)
	for offset, want := range map[int]string{
		-1: "outside", 0: "", 0x5fc: "", 0x600: "one", 0x640: "two", 0x680: "", codeAddress + 15: "one", codeAddress + 16: "",
		codeAddress + 64: "two", imageSize - 1: "", imageSize: "outside",
	} {
		_, symbol, found := table.Find(uint64(imageAt + offset))
		if !found {
			symbol.Name = "outside"
		}
		if symbol.Name != want {
			t.Errorf("offset %#x is %q, want %q", offset, symbol.Name, want)
		}
	}
}

func TestWhatAURINamesIsUsedOnlyIfTheImageCannotBeRead(t *testing.T) {
	p := newProcess(bufferURI, "file:///a%20b#offset=3&size=2816", "file:///whole", "file:///gone", "memory://7#offset=0x2000&size=99")
	copy(p.memory[bufferAt:], storedObject("buffer"))
	files := map[string][]byte{"/a b": append([]byte("pad"), storedObject("part")...), "/whole": storedObject("whole")}
	open := func(path string) (io.ReaderAt, bool) { return bytes.NewReader(files[path]), files[path] != nil }

	p.load(0, storedObject("image"))
	loaded, _ := refresh(t, NewTable(p, rDebugAt, open), 5, 0)
	checkNames(t, loaded[0], "image")
	checkNames(t, loaded[1])

	p.memory = p.memory[:imageAt]
	loaded, _ = refresh(t, NewTable(p, rDebugAt, open), 5, 0)
	for i, want := range [][]string{{"buffer"}, {"part"}, {"whole"}, nil, nil} {
		checkNames(t, loaded[i], want...)
	}
}

func TestAnotherObjectAtAllTheSameAddressesIsNew(t *testing.T) {
	p := newProcess(bufferURI)
	p.load(0, storedObject("one"))
	table := NewTable(p, rDebugAt, nil)
	refresh(t, table, 1, 0)
	refresh(t, table, 0, 0)
	p.load(0, storedObject("two"))
	loaded, unloaded := refresh(t, table, 1, 1)
	checkNames(t, loaded[0], "two")
	checkNames(t, unloaded[0], "one")
}

func TestRefreshReadsNoImageAgainIfTheLoaderNumbersItsExecutables(t *testing.T) {
	const executableAt = 0x1800
	p := newProcess(bufferURI)
	p.load(0, storedObject("one"))
	encode(p.memory[nodesAt-56:], uint64(executableAt))
	encode(p.memory[executableAt+200:], []uint64{5, 1 << 32, 6: 0x3f800000, 13: 0x3f800000})
	table := NewTable(p, rDebugAt, nil)
	refresh(t, table, 1, 0)
	p.reads, p.bytes = 0, 0
	if refresh(t, table, 0, 0); p.reads > 4 || p.bytes > 256 {
		t.Errorf("%d reads of %d bytes", p.reads, p.bytes)
	}
	p.memory[executableAt+200]++
	refresh(t, table, 1, 1)
}

func TestBrokenListLeavesTheTableAsItWas(t *testing.T) {
	const secondNode = nodesAt + nodeSize
	for name, damage := range map[string]func([]byte){
		"circle":       func(m []byte) { encode(m[secondNode+24:], uint64(nodesAt)) },
		"wild pointer": func(m []byte) { encode(m[secondNode+24:], uint64(1<<63)) },
		"cleared node": func(m []byte) { clear(m[nodesAt:][:40]) },
	} {
		p := newProcess(bufferURI, bufferURI)
		p.load(1, storedObject("one"))
		table := NewTable(p, rDebugAt, nil)
		refresh(t, table, 2, 0)
		damage(p.memory)
		_, unloaded, err := table.Refresh()
		if _, symbol, _ := table.Find(imageAt + imageSize + 0x600); err == nil || unloaded != nil || symbol.Name != "one" {
			t.Errorf("%s: unloaded %v, error %v, symbol %+v", name, unloaded, err, symbol)
		}
	}
}

func TestListIsReadWhileTheLoaderIsHeldAtItsBreakpoint(t *testing.T) {
	const rStateAt, rtAdd = rDebugAt + 24, 1
	p := newProcess(bufferURI)
	p.memory[rStateAt] = rtAdd
	refresh(t, NewTable(p, rDebugAt, nil), 1, 0)
}

func TestSymbolTablesHaveABoundInAll(t *testing.T) {
	p := newProcess(bufferURI, bufferURI)
	p.load(0, storedObject("one"))
	p.load(1, storedObject("two"))
	table := NewTable(p, rDebugAt, nil)
	table.allowance = 200
	loaded, _ := refresh(t, table, 2, 0)
	checkNames(t, loaded[0], "one")
	checkNames(t, loaded[1])
	p.load(0, storedObject("six"))
	loaded, _ = refresh(t, table, 1, 1)
	checkNames(t, loaded[0], "six")
}

func FuzzHostileMemory(f *testing.F) {
	f.Add(uint16(imageAt+0x104), []byte{0xff, 0xff, 0xff, 0x7f}, uint16(0xffff))
	f.Add(uint16(imageAt+0x1a30), []byte{0xf5, 0xfe, 0xff, 0x6f}, uint16(0xffff))
	f.Add(uint16(urisAt+18), []byte("7fffffffffffffff&size=9"), uint16(imageAt))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, size uint16) {
		p := newProcess(bufferURI, "file:///k")
		p.load(0, storedObject("one", "two"))
		copy(p.memory[bufferAt:], storedObject("one", "two"))
		copy(p.memory[int(at)%len(p.memory):], patch)
		p.memory = p.memory[:min(int(size), len(p.memory))]
		table := NewTable(p, rDebugAt, nil)
		loaded, _, _ := table.Refresh() // a broken list has no objects
		for _, o := range loaded {
			for _, kernel := range o.Kernels() {
				if kernel.Name == "" || kernel.Address-o.Start+kernel.Size > o.Size {
					t.Errorf("%+v is no kernel of %+v", kernel, o)
				}
				table.Find(kernel.Address)
			}
		}
		if loaded, unloaded, _ := table.Refresh(); len(loaded)+len(unloaded) > 0 {
			t.Errorf("with no change, loaded %v and unloaded %v", loaded, unloaded)
		}
	})
}
